//! `fatscope import`.

use std::path::Path;

use serde::Serialize;

use super::args::ImportArgs;
use super::{Outcome, Status, Stop, json, output};
use crate::link::import;
use crate::model::{Arch, text};
use crate::project::set_file;
use crate::toolkit::{Context, Limits, Toolchain};

#[derive(Serialize)]
struct Body {
    inputs: Vec<String>,
    arch: Option<Arch>,
    lto: bool,
}

pub(super) fn run(arguments: &ImportArgs) -> Outcome {
    let (toolchain, limits) = (Toolchain::find(&arguments.tools.choice())?, Limits::none());
    let context = Context::quiet(&toolchain, &limits);
    let import::Import { mut set, note } = match (&arguments.build, &arguments.command[..]) {
        (Some(folder), []) => import::from_build(folder, arguments.target.as_deref(), context)?,
        // A command may be pasted as one quoted word.
        (None, [line]) => import::from_command(
            &shlex::split(line).unwrap_or_default(),
            Path::new(""),
            context,
        )?,
        (None, words @ [_, ..]) => import::from_command(words, Path::new(""), context)?,
        _ => {
            return Err(Stop::usage(
                "import takes a build folder or a command",
                "see `fatscope import --help`",
            ));
        }
    };
    set.arch = arguments.arch.or(set.arch);
    set_file::save(&set, &arguments.output)?;

    let lto = set.lto == Some(true);
    if arguments.json {
        let inputs = set
            .inputs
            .iter()
            .map(|input| input.path.display().to_string())
            .collect();
        json::print(
            note.as_slice(),
            Body {
                inputs,
                arch: set.arch,
                lto,
            },
        )?;
    } else {
        output::report(note.as_slice());
        let (path, inputs) = (
            arguments.output.display(),
            text::count(set.inputs.len(), "input"),
        );
        let arch = set
            .arch
            .map_or_else(|| "any architecture".to_owned(), |arch| arch.to_string());
        output::status(
            output::GOOD,
            "Wrote",
            format!(
                " {path}: {inputs} for {arch}, LTO {}",
                if lto { "on" } else { "off" }
            ),
        );
    }
    Ok(Status::Done)
}
