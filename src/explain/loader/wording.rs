//! Names files and search steps, and writes fixes in the terms of the user's build system.

use std::path::Path;

use crate::loader::{LoadFacts, LoadableFile, SearchReason};
use crate::model::capture::CommandCapture;
use crate::model::capture_origin::BuildSystem;
use crate::model::name::{REGISTRATION_PREFIX, source_in_id};
use crate::model::text::quoted;

pub(crate) struct LoaderWording<'a> {
    /// The files in this folder are named by their relative paths.
    pub directory: &'a Path,
    pub capture: Option<&'a CommandCapture>,
}

impl LoaderWording<'_> {
    pub(super) fn label(&self, path: &Path) -> String {
        match path.strip_prefix(self.directory) {
            Ok(inner) if inner.as_os_str().is_empty() => path.display().to_string(),
            Ok(inner) if self.directory.parent().is_some() => inner.display().to_string(),
            _ => path.display().to_string(),
        }
    }

    pub(super) fn folder(&self, path: &Path) -> String {
        path.parent().unwrap_or(path).display().to_string()
    }

    pub(super) fn search_step(&self, reason: &SearchReason) -> String {
        match reason {
            SearchReason::Named => "its path".to_owned(),
            SearchReason::Preload => "LD_PRELOAD".to_owned(),
            SearchReason::Rpath(owner) => format!("the RPATH of {}", self.label(owner)),
            SearchReason::LibraryPath => "LD_LIBRARY_PATH".to_owned(),
            SearchReason::Runpath(owner) => format!("the RUNPATH of {}", self.label(owner)),
            SearchReason::Cache => "/etc/ld.so.cache".to_owned(),
            SearchReason::SystemFolder => "the system's folders".to_owned(),
            SearchReason::Observed => "the loader's own search".to_owned(),
            SearchReason::Assumed => "its package, which is assumed to load it first".to_owned(),
        }
    }

    /// Says what takes a loaded copy out of the way of a `better` one.
    pub(super) fn displace(
        &self,
        facts: &LoadFacts,
        loaded: usize,
        better: Option<&Path>,
    ) -> String {
        let library = &facts.loaded[loaded];
        let folder = self.folder(&library.path);
        let better = better.map(|path| self.folder(path));
        match (&library.reason, better) {
            (SearchReason::LibraryPath, Some(better)) => {
                format!("take {folder} off LD_LIBRARY_PATH, or put {better} before it")
            }
            (SearchReason::LibraryPath, None) => format!("take {folder} off LD_LIBRARY_PATH"),
            (SearchReason::Preload, _) => {
                format!("take {} out of LD_PRELOAD", library.path.display())
            }
            (SearchReason::Rpath(owner) | SearchReason::Runpath(owner), better) => {
                let instead = better.map(|better| format!(": {}", self.add_rpath(owner, &better)));
                let owner = self.label(owner);
                format!(
                    "link {owner} without {folder} in its rpath{}",
                    instead.unwrap_or_default()
                )
            }
            (SearchReason::Named, _) => {
                format!("do not load {} by its path", self.label(&library.path))
            }
            (_, Some(better)) => format!("put {better} on LD_LIBRARY_PATH"),
            (_, None) => format!("replace {}", self.label(&library.path)),
        }
    }

    fn build_system(&self, output: &Path) -> BuildSystem {
        let name = output.file_name().unwrap_or_default().to_string_lossy();
        let step = self.capture.and_then(|capture| {
            // A library is often loaded through a link, whose name lacks the minor version.
            capture.processes.iter().rposition(|process| {
                process.output().is_some_and(|own| {
                    let own = own.file_name().unwrap_or_default().to_string_lossy();
                    own == name || own.starts_with(&format!("{name}.")) && name.contains(".so")
                })
            })
        });
        match self.capture.zip(step) {
            Some((capture, step)) => capture.build_system(step),
            None if name.contains(".cpython-") || name.contains(".abi3.") => {
                BuildSystem::Setuptools
            }
            None => BuildSystem::Command,
        }
    }

    /// Picks the wording for the build system that made `output`. `{}` stands for CMake's target.
    pub(super) fn in_build(&self, output: &Path, cmake: &str, setup: &str, other: &str) -> String {
        match self.build_system(output) {
            BuildSystem::CMake(target) if target.is_empty() => cmake.replace("{}", "TARGET"),
            BuildSystem::CMake(target) => cmake.replace("{}", &target),
            BuildSystem::Setuptools => format!("add {setup} to its Extension in setup.py"),
            BuildSystem::Make | BuildSystem::Command => other.to_owned(),
        }
    }

    pub(super) fn add_rpath(&self, output: &Path, folder: &str) -> String {
        self.in_build(
            output,
            &format!("set_property(TARGET {{}} APPEND PROPERTY BUILD_RPATH \"{folder}\")"),
            &format!("runtime_library_dirs=[\"{folder}\"]"),
            &format!("add -Xlinker -rpath={} to its link", quoted(folder)),
        )
    }

    /// `cmake_name` is the library as CMake knows it, and `name` is what follows `-l`.
    pub(super) fn add_library(&self, output: &Path, cmake_name: &str, name: &str) -> String {
        self.in_build(
            output,
            &format!("target_link_libraries({{}} PRIVATE {cmake_name})"),
            &format!("libraries=[\"{name}\"]"),
            &format!("add -l{name} to its link, after the objects"),
        )
    }

    /// Says how to link one of NVIDIA's libraries, of which `copy` was found.
    pub(super) fn add_cuda_library(
        &self,
        output: &Path,
        name: &str,
        copy: Option<&LoadableFile>,
    ) -> String {
        let is_cmake = matches!(self.build_system(output), BuildSystem::CMake(_));
        if let Some(copy) = copy.filter(|copy| !copy.is_stub && !is_cmake) {
            return self.add_dependency(output, copy);
        }
        let target = match name {
            "cuda" => "CUDA::cuda_driver".to_owned(),
            "nvidia-ml" => "CUDA::nvml".to_owned(),
            "nccl" | "cudnn" => return self.add_library(output, name, name),
            _ => format!("CUDA::{name}"),
        };
        let package = if is_cmake {
            "find_package(CUDAToolkit) and "
        } else {
            ""
        };
        format!("{package}{}", self.add_library(output, &target, name))
    }

    pub(super) fn add_dependency(&self, output: &Path, library: &LoadableFile) -> String {
        let file_name = library
            .path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        let plain = file_name
            .strip_prefix("lib")
            .and_then(|it| it.strip_suffix(".so"));
        let name = plain.map_or_else(|| format!(":{file_name}"), str::to_owned);
        let cmake_name = match self.build_system(&library.path) {
            BuildSystem::CMake(target) if !target.is_empty() => target,
            _ => format!("\"{}\"", library.path.display()),
        };
        let folder = self.folder(&library.path);
        let folders = format!("library_dirs=[\"{folder}\"], runtime_library_dirs=[\"{folder}\"]");
        let folder = quoted(&folder);
        self.in_build(
            output,
            &format!("target_link_libraries({{}} PRIVATE {cmake_name})"),
            &format!("libraries=[\"{name}\"], {folders}"),
            &format!("add -L{folder} -l{name} -Xlinker -rpath={folder} after its objects"),
        )
    }

    pub(super) fn add_definition(&self, output: &Path, name: &str, value: u8) -> String {
        self.in_build(
            output,
            &format!("target_compile_definitions({{}} PRIVATE {name}={value})"),
            &format!("define_macros=[(\"{name}\", \"{value}\")]"),
            &format!("add -D{name}={value} to its compiles"),
        )
    }

    pub(super) fn add_linker_flag(&self, output: &Path, flag: &str) -> String {
        self.in_build(
            output,
            &format!("target_link_options({{}} PRIVATE LINKER:{flag})"),
            &format!("extra_link_args=[\"-Wl,{flag}\"]"),
            &format!("add -Xlinker {flag} to its link"),
        )
    }
}

/// Returns the name of the source that a registration function belongs to.
pub(super) fn registered_source(symbol: &str) -> Option<String> {
    source_in_id(symbol.strip_prefix(REGISTRATION_PREFIX)?)
}
