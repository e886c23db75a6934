//! Writes the fix for a failed device link or assembly in the terms of the user's build system.

use std::path::{Path, PathBuf};

use crate::explain::facts::readable;
use crate::explain::inputs::LINK_RESULT_NOTE;
use crate::model::capture::CommandCapture;
use crate::model::capture_origin::BuildSystem;
use crate::model::{Arch, CodeSymbols, Diagnostic, DiagnosticCode, SuggestedFix, name, text};

/// A source of the build that defines a device function or variable.
pub(crate) struct DeviceDefinition {
    pub source: PathBuf,
    /// The step that compiled it, if one did during the command.
    pub step: Option<usize>,
    pub object: Option<PathBuf>,
}

fn target_or_placeholder(target: &str) -> &str {
    if target.is_empty() { "TARGET" } else { target }
}

/// Returns the CMake target that an object or a static library belongs to.
fn target_of_file(path: &Path) -> Option<String> {
    let text = path.to_string_lossy();
    let of_object = text
        .split_once("CMakeFiles/")
        .and_then(|(_, it)| it.split_once(".dir/"));
    let of_library = || {
        path.file_name()?
            .to_str()?
            .strip_prefix("lib")?
            .strip_suffix(".a")
    };
    of_object
        .map(|(target, _)| target)
        .or_else(of_library)
        .map(str::to_owned)
}

impl DeviceDefinition {
    fn cmake_target(&self, capture: &CommandCapture) -> Option<String> {
        match capture.build_system(self.step?) {
            BuildSystem::CMake(target) if !target.is_empty() => Some(target),
            _ => None,
        }
    }
}

fn relocatable_help(system: &BuildSystem, files: &str, targets: &str) -> String {
    match system {
        BuildSystem::CMake(_) => format!(
            "add `set_target_properties({} PROPERTIES CUDA_SEPARABLE_COMPILATION ON)`, which compiles {files} with -rdc=true",
            target_or_placeholder(targets)
        ),
        BuildSystem::Setuptools => format!(
            "add \"-rdc=true\" to extra_compile_args[\"nvcc\"] for {files}, and pass dlink=True to the CUDAExtension"
        ),
        BuildSystem::Make | BuildSystem::Command => {
            format!("compile {files} with -rdc=true (nvcc -dc instead of -c)")
        }
    }
}

/// Explains a ptxas that failed on PTX that calls another file's functions. `find` looks for the
/// source of the build that defines a symbol.
pub(crate) fn unresolved_in_whole_program(
    capture: &CommandCapture,
    step: usize,
    caller: &Path,
    symbols: &CodeSymbols,
    find: &dyn Fn(&str) -> Option<DeviceDefinition>,
) -> Option<Diagnostic> {
    let mut names = Vec::new();
    for need in &symbols.undefined {
        // The driver provides the functions of device graphs, too.
        let is_provided = name::is_runtime_name(&need.name) || need.name.starts_with("cudaGraph");
        if need.is_required() && need.variable.is_none() && !is_provided {
            names.push(need.name.clone());
        }
    }
    let definition = find(names.first()?);
    let functions = text::list(names.iter().map(|name| readable(name)), 3);
    let shown = caller.display();
    let message =
        format!("{shown} calls {functions} in another file, but is compiled without -rdc");
    let mut diagnostic = Diagnostic::error(DiagnosticCode::NotRelocatable, message)
        .note("without -rdc=true, device code can call only what its own source and headers define")
        .about(caller);

    let system = capture.build_system(step);
    let mut targets = match &system {
        BuildSystem::CMake(target) => vec![target.clone()],
        _ => Vec::new(),
    };
    let first = readable(&names[0]);
    let files = match &definition {
        Some(found) => {
            let source = found.source.display();
            diagnostic.notes.push(format!("{source} defines {first}"));
            targets.extend(found.cmake_target(capture));
            format!("{shown} and {source}")
        }
        None => {
            let note =
                format!("no source that defines {first} was found; if there is none, define it");
            diagnostic.notes.push(note);
            format!("{shown} and the source that defines the function")
        }
    };
    targets.dedup();
    let mut help = relocatable_help(&system, &files, &targets.join(" "));
    if matches!(system, BuildSystem::Make | BuildSystem::Command) {
        help += ", and link with nvcc, or add the object of `nvcc -dlink` to the link";
    }
    diagnostic.symbols = names;
    Some(diagnostic.help(help))
}

/// Replaces the help of a device link's error, which is written for a link set. `definition` is the
/// source that defines the error's symbol.
pub(crate) fn fit_to_build(
    mut error: Diagnostic,
    capture: &CommandCapture,
    step: usize,
    arch: Arch,
    definition: Option<DeviceDefinition>,
) -> Diagnostic {
    let system = capture.build_system(step);
    let target = match &system {
        BuildSystem::CMake(target) => Some(target_or_placeholder(target)),
        _ => None,
    };
    let input = error.input.clone().unwrap_or_default();
    let input_target = target_of_file(&input).unwrap_or_default();
    let help = match (error.code, error.fix.take(), definition) {
        _ if error.notes.iter().any(|note| note == LINK_RESULT_NOTE) => return error,
        (DiagnosticCode::NotRelocatable, _, Some(found)) => {
            let targets = found.cmake_target(capture).unwrap_or(input_target);
            relocatable_help(&system, &found.source.display().to_string(), &targets)
        }
        (DiagnosticCode::NotRelocatable, ..) => {
            let files = format!("the source of {}", input.display());
            relocatable_help(&system, &files, &input_target)
        }
        (DiagnosticCode::MissingDefinition, _, Some(found)) => {
            let source = found.source.display();
            error
                .notes
                .push(format!("{source} defines it, but is not part of this link"));
            left_out_help(capture, &system, &found)
        }
        (DiagnosticCode::MissingCudadevrt, ..) => match target {
            Some(target) => format!("add `target_link_libraries({target} PRIVATE cudadevrt)`"),
            None => "add -lcudadevrt to the device link, and remove any -cudadevrt none".to_owned(),
        },
        (DiagnosticCode::NoCodeForArch, ..) => match target {
            Some(_) => format!(
                "add {} to the CUDA_ARCHITECTURES of {}, or set CMAKE_CUDA_ARCHITECTURES once for all targets",
                arch.to_string().trim_start_matches("sm_"),
                target_or_placeholder(&input_target)
            ),
            None => format!(
                "rebuild {} with -arch={arch}: every object needs the -arch or -gencode flags of the link",
                input.display()
            ),
        },
        (_, Some(SuggestedFix::Lto(true)), _) => match target {
            Some(target) => format!(
                "add `set_target_properties({target} PROPERTIES INTERPROCEDURAL_OPTIMIZATION ON)`"
            ),
            None => "add -dlto to the nvcc command that links".to_owned(),
        },
        (_, Some(SuggestedFix::Link(path)), _) => match target {
            Some(target) => format!(
                "add `target_link_libraries({target} PRIVATE {})`",
                path.display()
            ),
            None => format!("add {} to the nvcc command that links", path.display()),
        },
        _ => return error,
    };
    error.help(help)
}

fn left_out_help(
    capture: &CommandCapture,
    system: &BuildSystem,
    found: &DeviceDefinition,
) -> String {
    let source = found.source.display();
    match (system, &found.object) {
        (BuildSystem::CMake(target), _) => {
            let target = target_or_placeholder(target);
            match found.cmake_target(capture).filter(|other| other != target) {
                Some(other) => format!(
                    "add `target_link_libraries({target} PRIVATE {other})`; {other} must be a static or object library with CUDA_SEPARABLE_COMPILATION"
                ),
                None => format!("add `target_sources({target} PRIVATE {source})`"),
            }
        }
        (BuildSystem::Setuptools, _) => format!("add \"{source}\" to the extension's sources"),
        (_, Some(object)) => format!(
            "add {}, compiled from {source} with -dc, to the objects of the link",
            object.display()
        ),
        (_, None) => {
            format!("compile {source} with -dc, and add its object to the objects of the link")
        }
    }
}
