//! Names files, and writes the changes to a link or a compile for each build system.

use std::path::Path;

use crate::explain::host_names::readable_host_names;
use crate::host_link::facts::{BuildFile, HostLinkFacts, LibraryLocation, push_new};
use crate::model::capture_origin::BuildSystem;
use crate::model::text::{self, quoted};
use crate::model::{Diagnostic, DiagnosticCode};

const MAX_NAMED_FILES: usize = 4;

/// Undefined names with one cause, and the files that need them.
pub(super) struct MissingNames<'a> {
    pub symbols: Vec<&'a str>,
    pub users: Vec<&'a BuildFile>,
}

impl<'a> MissingNames<'a> {
    pub fn new(references: impl IntoIterator<Item = &'a (String, BuildFile)>) -> Self {
        let mut symbols = Vec::new();
        let mut users = Vec::new();
        for (symbol, user) in references {
            push_new(&mut symbols, symbol.as_str());
            push_new(&mut users, user);
        }
        // The user's own calls say more than those that nvcc generated.
        symbols.sort_by_key(|symbol| symbol.starts_with("__"));
        Self { symbols, users }
    }

    /// Starts an error about these names and their first user.
    pub fn error(&self, code: DiagnosticCode, message: String) -> Diagnostic {
        let mut error = Diagnostic::error(code, message);
        error.symbols = self.symbols.iter().map(|it| it.to_string()).collect();
        error.input = self.users.first().map(|user| user.path.clone());
        error
    }

    pub fn names(&self) -> String {
        readable_host_names(&self.symbols)
    }

    /// Formats `a.o needs f()`.
    pub fn need(&self) -> String {
        let verb = agree(self.users.len(), "needs", "need");
        format!(
            "{} {verb} {}",
            file_list(self.users.iter().copied()),
            self.names()
        )
    }

    pub fn them(&self) -> &'static str {
        agree(self.symbols.len(), "it", "them")
    }
}

pub(super) fn agree(count: usize, one: &'static str, several: &'static str) -> &'static str {
    if count == 1 { one } else { several }
}

/// Names a file, with its source unless the name shows that already.
pub(super) fn with_source(file: &BuildFile) -> String {
    let is_shown = |source: &&String| file.name.contains(file_name(Path::new(source)).as_str());
    match file.source.as_ref().filter(|source| !is_shown(source)) {
        Some(source) => format!("{} (from {source})", file.name),
        None => file.name.clone(),
    }
}

pub(super) fn file_list<'a>(files: impl IntoIterator<Item = &'a BuildFile>) -> String {
    text::list(files.into_iter().map(with_source), MAX_NAMED_FILES)
}

/// Returns what the user passes to a linker for this file: its library, or else itself.
pub(super) fn link_name(file: &BuildFile) -> &str {
    file.library.as_ref().unwrap_or(&file.name)
}

pub(super) fn source_name(file: &BuildFile) -> &str {
    file.source.as_ref().unwrap_or(&file.name)
}

pub(super) fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().display().to_string()
}

pub(super) fn folder_of(path: &Path) -> String {
    path.parent().unwrap_or(path).display().to_string()
}

/// Returns the CMake target of the link, or `None` in any other build.
pub(super) fn link_target(facts: &HostLinkFacts) -> Option<&str> {
    match &facts.build_system {
        BuildSystem::CMake(target) if !target.is_empty() => Some(target),
        BuildSystem::CMake(_) => Some(facts.output.cmake_target.as_deref().unwrap_or("TARGET")),
        _ => None,
    }
}

/// Returns the CMake target that a file of this link belongs to.
pub(super) fn target_of<'a>(facts: &'a HostLinkFacts, file: &'a BuildFile) -> Option<&'a str> {
    let own = file.cmake_target.as_deref();
    link_target(facts).and(own.or(link_target(facts).filter(|_| file.library.is_none())))
}

/// Says how to link a library, which `cmake_name` names in CMake.
pub(super) fn add_library(
    facts: &HostLinkFacts,
    request: &str,
    location: Option<&LibraryLocation>,
    cmake_name: &str,
) -> String {
    let request = location.map_or(request, |location| &location.request);
    let folder = location
        .filter(|it| !it.is_searched)
        .map(|it| folder_of(&it.path));
    if let Some(target) = link_target(facts) {
        let package = match cmake_name.starts_with("CUDA::") {
            true => "find_package(CUDAToolkit) and ",
            false => "",
        };
        return format!("add {package}target_link_libraries({target} PRIVATE {cmake_name})");
    }
    if facts.build_system == BuildSystem::Setuptools {
        let folders = folder.map(|folder| format!(" and library_dirs=[\"{folder}\"]"));
        let folders = folders.unwrap_or_default();
        return format!("give the extension libraries=[\"{request}\"]{folders} in setup.py");
    }
    let folder = folder.map(|folder| format!("-L{} ", quoted(&folder)));
    let folder = folder.unwrap_or_default();
    format!(
        "add {folder}-l{request} to the link of {}, after its objects",
        facts.output.name
    )
}

/// A shared library in a new `-L` folder must also be found at run time. CMake sees to that itself.
pub(super) fn run_path_note(facts: &HostLinkFacts, library: &LibraryLocation) -> Option<String> {
    let folder = folder_of(&library.path);
    if library.is_searched
        || folder.ends_with("/stubs")
        || !file_name(&library.path).contains(".so")
    {
        return None;
    }
    let option = match facts.build_system {
        BuildSystem::CMake(_) => return None,
        BuildSystem::Setuptools => format!("runtime_library_dirs=[\"{folder}\"]"),
        _ => format!("-Xlinker -rpath={}", quoted(&folder)),
    };
    Some(format!(
        "the loader must find it too: add {option}, unless its folder is on LD_LIBRARY_PATH"
    ))
}

/// Says how to link one of NVIDIA's libraries.
pub(super) fn add_cuda_library(
    facts: &HostLinkFacts,
    stem: &str,
    location: Option<&LibraryLocation>,
) -> String {
    let cmake_name = match (stem, location) {
        // FindCUDAToolkit would not find this copy.
        (_, Some(own)) if !own.is_in_toolkit => quoted(&own.path.to_string_lossy()),
        ("cuda", _) => "CUDA::cuda_driver".to_owned(),
        ("nvidia-ml", _) => "CUDA::nvml".to_owned(),
        ("cufile", _) => "CUDA::cuFile".to_owned(),
        // FindCUDAToolkit has no targets for these.
        _ if ["cudadevrt", "nccl", "cudnn", "cutensor", "nvshmem", "nvvm"]
            .iter()
            .any(|start| stem.starts_with(start)) =>
        {
            location.map_or(stem.to_owned(), |it| quoted(&it.path.to_string_lossy()))
        }
        _ => format!("CUDA::{stem}"),
    };
    add_library(facts, stem, location, &cmake_name)
}

/// Says how to link a file that the build makes.
pub(super) fn add_file(facts: &HostLinkFacts, file: &BuildFile) -> String {
    match (link_target(facts), &file.library) {
        (Some(target), Some(library)) => {
            let name = file.cmake_target.as_ref().unwrap_or(library);
            format!(
                "add target_link_libraries({target} PRIVATE {})",
                quoted(name)
            )
        }
        (Some(target), None) => {
            let source = file_name(Path::new(source_name(file)));
            format!("add {source} to the sources of {target}")
        }
        (None, _) => {
            let name = if file.name.starts_with("-l") {
                &file.name
            } else {
                link_name(file)
            };
            format!("add {} to the link of {}", quoted(name), facts.output.name)
        }
    }
}

/// Says how to compile a file with further flags of nvcc.
pub(super) fn add_nvcc_flags(facts: &HostLinkFacts, file: &BuildFile, flags: &[&str]) -> String {
    if let Some(target) = target_of(facts, file) {
        let options = flags
            .iter()
            .map(|it| format!("$<$<COMPILE_LANGUAGE:CUDA>:{it}>"));
        let options = Vec::from_iter(options).join(" ");
        format!("add target_compile_options({target} PRIVATE {options})")
    } else if facts.build_system == BuildSystem::Setuptools {
        format!("give the extension extra_compile_args={{\"nvcc\": {flags:?}}} in setup.py")
    } else {
        let sources = match file.is_shared && file.source.is_none() {
            true => "the sources of ",
            false => "",
        };
        format!(
            "compile {sources}{} with {}",
            source_name(file),
            flags.join(" ")
        )
    }
}
