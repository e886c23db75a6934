//! `fatscope completions` and `fatscope man`, made from the definition of the arguments.

use std::fs;

use clap::CommandFactory;

use super::args::{Arguments, CompletionsArgs, ManArgs};
use super::messages;
use super::result::{CommandResult, Status};
use crate::store::SaveError;

pub(super) fn completions(arguments: &CompletionsArgs) -> CommandResult {
    // Into memory first, as the generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(
        arguments.shell,
        &mut Arguments::command(),
        "fatscope",
        &mut script,
    );
    messages::code(&script)?;
    Ok(Status::Done)
}

pub(super) fn man(arguments: &ManArgs) -> CommandResult {
    let command = Arguments::command();
    if let Some(folder) = &arguments.output {
        let written =
            fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(command, folder));
        let path = folder.clone();
        written.map_err(|source| SaveError::Io { path, source })?;
    } else {
        let mut page = Vec::new();
        clap_mangen::Man::new(command).render(&mut page)?;
        messages::code(&page)?;
    }
    Ok(Status::Done)
}
