//! `fatscope completions` and `fatscope man`, generated from the definition of the arguments.

use std::path::Path;

use clap::{Command, CommandFactory};
use clap_mangen::Man;

use super::args::{CliArgs, CompletionsArgs, ManArgs};
use super::messages;
use super::result::{CommandResult, CommandStatus, EarlyExit};
use crate::store;

pub(super) fn completions(arguments: &CompletionsArgs) -> CommandResult {
    // The script is buffered, because the generator panics on a closed pipe.
    let mut script = Vec::new();
    let mut command = CliArgs::command();
    clap_complete::generate(arguments.shell, &mut command, "fatscope", &mut script);
    messages::print_code(&script)?;
    Ok(CommandStatus::Success)
}

pub(super) fn man(arguments: &ManArgs) -> CommandResult {
    let command = CliArgs::command();
    if let Some(folder) = &arguments.output {
        let mut command = command.disable_help_subcommand(true);
        command.build();
        write_pages(&command, folder)?;
    } else {
        let mut page = Vec::new();
        Man::new(command).render(&mut page)?;
        messages::print_code(&page)?;
    }
    Ok(CommandStatus::Success)
}

fn write_pages(command: &Command, folder: &Path) -> Result<(), EarlyExit> {
    for subcommand in command.get_subcommands().filter(|sub| !sub.is_hide_set()) {
        write_pages(subcommand, folder)?;
    }
    let manual = Man::new(command.clone());
    let mut page = Vec::new();
    manual.render(&mut page)?;
    store::save_in_folder(&folder.join(manual.get_filename()), &page)?;
    Ok(())
}
