//! Writes the fix for a failed device link or assembly in the terms of the user's build system.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::explain::facts::readable;
use crate::explain::inputs::LINK_RESULT_NOTE;
use crate::model::capture::CommandCapture;
use crate::model::capture_origin::BuildSystem;
use crate::model::capture_roles::ProcessRole;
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

fn cmake_target(capture: &CommandCapture, step: usize) -> Option<String> {
    match capture.build_system(step) {
        BuildSystem::CMake(target) if !target.is_empty() => Some(target),
        _ => None,
    }
}

fn has_device_link(capture: &CommandCapture, target: &str) -> bool {
    (0..capture.processes.len()).any(|step| {
        capture.processes[step].role() == ProcessRole::DeviceLinker
            && cmake_target(capture, step).as_deref() == Some(target)
    })
}

impl DeviceDefinition {
    fn cmake_target(&self, capture: &CommandCapture) -> Option<String> {
        cmake_target(capture, self.step?)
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

/// The functions of other files that a source calls, although it is compiled as a whole program.
pub(crate) struct UnresolvedCalls {
    pub step: usize,
    pub caller: PathBuf,
    /// There is always at least one.
    pub symbols: Vec<String>,
    pub definitions: Vec<DeviceDefinition>,
}

/// Returns the functions that PTX calls, and that neither it nor the driver defines.
pub(crate) fn outside_functions(symbols: &CodeSymbols) -> Vec<String> {
    let mut names = Vec::new();
    for need in &symbols.undefined {
        // The driver provides the functions of device graphs, too.
        let is_provided = name::is_runtime_name(&need.name) || need.name.starts_with("cudaGraph");
        if need.is_required() && need.variable.is_none() && !is_provided {
            names.push(need.name.clone());
        }
    }
    names
}

fn distinct(names: impl Iterator<Item = String>) -> Vec<String> {
    let mut seen = HashSet::new();
    names.filter(|name| seen.insert(name.clone())).collect()
}

/// Returns one error for all the sources at which ptxas stopped for want of -rdc.
pub(crate) fn unresolved_in_whole_program(
    capture: &CommandCapture,
    all: &[UnresolvedCalls],
) -> Option<Diagnostic> {
    let first = all.first()?;
    let shown = |path: &PathBuf| path.display().to_string();
    let definitions = all.iter().flat_map(|calls| &calls.definitions);
    let callers = distinct(all.iter().map(|calls| shown(&calls.caller)));
    let definers = distinct(definitions.clone().map(|found| shown(&found.source)));
    let symbols = distinct(all.iter().flat_map(|calls| calls.symbols.clone()));

    let functions = text::list(symbols.iter().map(|name| readable(name)), 3);
    let message = match &callers[..] {
        [only] => format!("{only} calls {functions} in another file, but is compiled without -rdc"),
        _ => format!(
            "{} call {functions} in other files, but are compiled without -rdc",
            text::list(&callers, 3)
        ),
    };
    let mut files = distinct(callers.iter().chain(&definers).cloned());
    let note = if definers.is_empty() {
        files.push("the source of the definition".to_owned());
        "no source of the build seems to have a definition; if none has, add one".to_owned()
    } else {
        let subject = if symbols.len() == 1 {
            "the definition is"
        } else {
            "definitions are"
        };
        format!("{subject} in {}", text::list(&definers, 3))
    };

    let targets = all
        .iter()
        .filter_map(|calls| cmake_target(capture, calls.step));
    let others = definitions.filter_map(|found| found.cmake_target(capture));
    let targets = distinct(targets.chain(others)).join(" ");
    let system = capture.build_system(first.step);
    let mut help = relocatable_help(&system, &text::list(files, 8), &targets);
    if matches!(system, BuildSystem::Make | BuildSystem::Command) {
        help += "; then link with nvcc, or add the object of `nvcc -dlink` to the link";
    }
    let mut error = Diagnostic::error(DiagnosticCode::NotRelocatable, message)
        .note("without -rdc=true, device code can call only what its own source and headers define")
        .note(note)
        .help(help);
    error.symbols = symbols;
    Some(error.about(&first.caller))
}

/// Rewords the error for two objects with the same device code, of which the host link needs both.
pub(crate) fn defined_in_header(mut error: Diagnostic) -> Diagnostic {
    error.code = DiagnosticCode::DuplicateDefinition;
    error.fix = None;
    error
        .note("only their host code differs, so the device code seems to come from a header")
        .help("make the header's definitions static or inline, or move them into one .cu file and only declare them in the header")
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
                Some(other) if has_device_link(capture, &other) => format!(
                    "make {other} a static library with CUDA_RESOLVE_DEVICE_SYMBOLS OFF, and link {target} to it: it has a device link of its own, into which other device code cannot call"
                ),
                Some(other) => format!(
                    "add `target_link_libraries({target} PRIVATE {other})`; {other} must be a static or object library with CUDA_SEPARABLE_COMPILATION"
                ),
                None => {
                    // CMake would look for a relative path beside whichever file has the line.
                    let path = capture.processes[0].absolute(&found.source);
                    format!(
                        "add `target_sources({target} PRIVATE \"{}\")`",
                        path.display()
                    )
                }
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
