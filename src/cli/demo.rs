//! `fatscope demo`: a link set and a small project that are built into the program.

use std::path::Path;

use super::args::DemoArgs;
use super::link::{self, OutputRequest};
use super::result::CommandResult;
use super::signals::InterruptListener;
use super::{messages, open, setup};
use crate::engine::EmitFormat;
use crate::model::{Diagnostic, DiagnosticCode, text};
use crate::project::is_cmake_folder;
use crate::store::{self, SaveError};
use crate::toolkit::install::ToolkitInstall;
use crate::toolkit::{Toolchain, ToolkitChoice, packages};

macro_rules! demo_files {
    ($($name:literal),*) => { [$(($name, include_bytes!(concat!("../../assets/demo/", $name)))),*] };
}

const FILES: [(&str, &[u8]); 13] = demo_files![
    "advance.cu",
    "drag.fatbin",
    "wind.o",
    "physics.cuh",
    "prebuilt/drag.cu",
    "prebuilt/wind.cu",
    "CMakeLists.txt",
    "project/CMakeLists.txt",
    "project/src/gemm.cuh",
    "project/src/norm.cuh",
    "project/src/dense.cu",
    "project/src/blur.cu",
    "project/src/transpose.cu"
];

/// The number of files at the start of [`FILES`] that are the inputs of the demo's link.
const LINK_INPUTS: usize = 3;

/// The nvcc flags that `project/CMakeLists.txt` results in.
const PROJECT_FLAGS: &str = "-DNDEBUG -std=c++17 -gencode=arch=compute_80,code=[compute_80,sm_80] \
                             -gencode=arch=compute_90,code=[compute_90,sm_90] -O3 --use_fast_math";

pub(super) fn run(arguments: DemoArgs) -> CommandResult {
    let dir = &arguments.dir;
    for (name, bytes) in FILES {
        write_if_missing(&dir.join(name), bytes)?;
    }
    let inputs: Vec<_> = FILES[..LINK_INPUTS]
        .iter()
        .map(|(name, _)| dir.join(name))
        .collect();

    let tools = &arguments.linking.tools;
    let toolchain = Toolchain::find(&tools.choice())?;
    let opens_project = arguments.sample && open::has_terminal();
    let missing = missing_tools(&toolchain, opens_project);
    let mut installation = None;
    if !missing.is_empty() && tools.choice() == ToolkitChoice::Newest {
        let missing = text::list(&missing, 3);
        let heading = format!("The demo needs NVIDIA's {missing}. It can install this toolkit:");
        messages::status(messages::STRONG, &heading, "\n");
        let newest = ToolkitInstall::of(&packages::RELEASES[0])?;
        installation = setup::ask_to_install(&newest, arguments.yes)?.then_some(newest);
    }
    let interrupt = InterruptListener::listen()?;
    if let Some(installation) = installation {
        setup::install(&installation, &interrupt)?;
    }

    let project = dir.join("project");
    let is_generated = write_compile_commands(&project, &Toolchain::find(&tools.choice())?)?;
    if opens_project {
        let Some(is_generated) = is_generated else {
            let message = "the sample project needs nvcc, and none was found";
            let help = "install it with `fatscope setup`, or leave out --sample";
            return Err(Diagnostic::error(DiagnosticCode::MissingTool, message)
                .help(help)
                .into());
        };
        let kernel = project.join("src/transpose.cu");
        let greeting = format!("Edit {} and save", kernel.display());
        let mut linking = arguments.linking;
        linking.build.project = Some(project.join("build"));
        linking.build.trust |= is_generated;
        return open::workbench(&[kernel], &linking, Some(greeting), &interrupt);
    }
    if open::has_terminal() {
        let header = dir.join("physics.cuh");
        let greeting = format!(
            "Edit {} and save · `demo --sample` opens a project",
            header.display()
        );
        let status = open::workbench(&inputs, &arguments.linking, Some(greeting), &interrupt)?;
        messages::note(
            "`fatscope demo --sample` opens a sample project, on a bank conflict to remove",
        );
        return Ok(status);
    }
    let dir = dir.display();
    messages::note(format!(
        "the demo is in {dir}; with no terminal, it is linked once\n"
    ));
    let request = OutputRequest {
        emit: Some(EmitFormat::Ptx),
        ..OutputRequest::default()
    };
    let (_, build) = arguments.linking.resolve(&inputs)?;
    let toolkit = tools.find_toolkit(&tools.choice(), &interrupt)?;
    link::link_once(&build, &toolkit, &request)
}

/// Names the tools that the demo needs and that no toolkit has.
fn missing_tools(toolchain: &Toolchain, opens_project: bool) -> Vec<&'static str> {
    let mut missing = Vec::new();
    if toolchain.nvjitlink().is_err() {
        missing.push("linker");
    }
    if opens_project && toolchain.toolkits().all(|it| it.nvcc.is_none()) {
        missing.push("nvcc");
    } else if toolchain.compiler().is_err() {
        missing.push("compiler");
    }
    missing
}

/// Writes the commands that CMake would, so that the demo does not need CMake. Returns whether the
/// build holds only those commands, or `None` if nvcc is not installed.
fn write_compile_commands(
    project: &Path,
    toolchain: &Toolchain,
) -> Result<Option<bool>, SaveError> {
    let Some(nvcc) = toolchain.toolkits().find_map(|t| t.nvcc.as_ref()) else {
        return Ok(None);
    };
    let entries = ["dense.cu", "blur.cu", "transpose.cu"].map(|name| {
        let source = format!("../src/{name}");
        let object = format!("CMakeFiles/layers.dir/src/{name}.o");
        let line = format!("{PROJECT_FLAGS} -c {source} -o {object}");
        let program = nvcc.to_string_lossy();
        let command: Vec<_> = [&*program].into_iter().chain(line.split(' ')).collect();
        serde_json::json!({"directory": ".", "file": source, "arguments": command})
    });
    let build = project.join("build");
    let text = format!("{:#}\n", serde_json::json!(entries));
    let database = build.join("compile_commands.json");
    write_if_missing(&database, text.as_bytes())?;
    let is_unchanged = store::read_text(&database).is_ok_and(|found| found == text);
    Ok(Some(is_unchanged && !is_cmake_folder(&build)))
}

/// Writes a file unless it exists, because an existing file may hold the user's edits.
fn write_if_missing(path: &Path, bytes: &[u8]) -> Result<(), SaveError> {
    if path.symlink_metadata().is_ok() {
        return Ok(());
    }
    store::save_in_folder(path, bytes)
}
