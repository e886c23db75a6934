//! Names the source that has a missing host function, and that the build leaves out.

use std::path::Path;

use crate::explain::host_names::NO_DEFINITION_NOTE;
use crate::model::Diagnostic;
use crate::model::capture::CommandCapture;
use crate::model::capture_origin::BuildSystem;

pub(crate) fn has_no_definition(error: &Diagnostic) -> bool {
    error.notes.iter().any(|note| note == NO_DEFINITION_NOTE)
}

/// `step` is the link or the program that failed.
pub(crate) fn name_uncompiled_source(
    error: &mut Diagnostic,
    capture: &CommandCapture,
    step: usize,
    source: &Path,
) {
    let name = source.display();
    let path = capture.processes[0].absolute(source);
    error.notes.retain(|note| note != NO_DEFINITION_NOTE);
    error.notes.push(format!(
        "{name} seems to have a definition, and the command did not compile it"
    ));

    let has_same_stem = capture.processes.iter().any(|process| {
        let mut sources = process.sources().map(|it| process.absolute(it));
        sources.any(|other| other != path && other.with_extension("") == path.with_extension(""))
    });
    let has_run_nvcc = capture.processes.iter().any(|it| it.name() == "nvcc");
    error.help = Some(match build_system_of(error, capture, step) {
        BuildSystem::CMake(target) if !target.is_empty() => {
            let language = match source.extension().is_some_and(|it| it == "cu") && !has_run_nvcc {
                true => "; CMake ignores a .cu file unless the project has enable_language(CUDA)",
                false => "",
            };
            format!(
                "add target_sources({target} PRIVATE \"{}\"){language}",
                path.display()
            )
        }
        _ if has_same_stem => format!(
            "rename {name}, whose object would have the name of another source's, and add it to the build"
        ),
        BuildSystem::Setuptools => {
            format!("add \"{name}\" to the extension's sources, or its object to extra_objects")
        }
        _ => format!("compile {name}, and add its object to the link"),
    });
}

/// After a failed load, the build that counts is the one that linked the file.
fn build_system_of(error: &Diagnostic, capture: &CommandCapture, step: usize) -> BuildSystem {
    let file_name = error.input.as_deref().and_then(Path::file_name);
    let mut processes = capture.processes.iter();
    let link =
        processes.rposition(|it| it.output().is_some_and(|own| own.file_name() == file_name));
    let is_link = capture.processes[step].role().is_toolchain();
    capture.build_system(link.filter(|_| !is_link).unwrap_or(step))
}
