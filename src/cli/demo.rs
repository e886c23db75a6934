//! `fatscope demo`: a small project that is built into the program.

use std::fs;
use std::path::{Path, PathBuf};

use super::args::DemoArgs;
use super::link::{self, Delivery};
use super::signals::Interrupt;
use super::{Outcome, open, output, setup};
use crate::api::Linker;
use crate::link::Emit;
use crate::store::{self, SaveError};
use crate::toolkit::{Choice, Toolchain, packages};

macro_rules! demo_files {
    ($($name:literal),*) => { [$(($name, include_bytes!(concat!("../../assets/demo/", $name)))),*] };
}

const FILES: [(&str, &[u8]); 7] = demo_files![
    "advance.cu",
    "drag.fatbin",
    "wind.o",
    "physics.cuh",
    "prebuilt/drag.cu",
    "prebuilt/wind.cu",
    "CMakeLists.txt"
];

/// The first of [`FILES`] make up the link.
const INPUTS: usize = 3;

pub(super) fn run(arguments: DemoArgs) -> Outcome {
    write_missing(&arguments.dir)?;
    let inputs: Vec<PathBuf> = FILES[..INPUTS]
        .iter()
        .map(|(name, _)| arguments.dir.join(name))
        .collect();

    let tools = &arguments.linking.tools;
    let toolchain = Toolchain::find(&tools.choice())?;
    let is_lacking = toolchain.nvjitlink().is_err() || toolchain.compiler().is_err();
    let mut installation = None;
    if is_lacking && tools.choice() == Choice::Newest {
        output::status(
            output::STRONG,
            "The demo needs NVIDIA's linker and compiler, and they were not found.",
            "\n",
        );
        installation = setup::offer(&packages::RELEASES[0], arguments.yes)?;
    }
    let interrupt = Interrupt::listen()?;
    if let Some(installation) = installation {
        setup::install(&installation, &interrupt)?;
    }

    if open::has_terminal() {
        let greeting = format!(
            "Edit {} and save",
            arguments.dir.join("physics.cuh").display()
        );
        return open::workbench(
            &inputs,
            &arguments.linking,
            false,
            Some(greeting),
            &interrupt,
        );
    }
    let place = arguments.dir.display();
    output::status(
        output::STRONG,
        "note",
        format!(": the demo is in {place}; with no terminal, it is linked once\n"),
    );
    let delivery = Delivery {
        emit: Some(Emit::Ptx),
        ..Delivery::default()
    };
    let set = super::inputs::gather(&inputs, &arguments.linking)?.set;
    link::once(&Linker::of(&tools.toolkit(&interrupt)?, set), &delivery)
}

/// Never touches a file that is there: it may hold the user's edits.
fn write_missing(folder: &Path) -> Result<(), SaveError> {
    for (name, bytes) in FILES {
        let path = folder.join(name);
        if path.symlink_metadata().is_err() {
            let made = path.parent().map_or(Ok(()), fs::create_dir_all);
            made.map_err(|source| SaveError::Io {
                path: path.clone(),
                source,
            })?;
            store::save(&path, bytes)?;
        }
    }
    Ok(())
}
