//! Finds the parts of a toolkit in a folder, by file names and symbol tables. Nothing is run.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::format::host::HostElf;
use crate::format::{ByteRegion, search};
use crate::model::Version;
use crate::platform::{NAMES, PlatformNames, RealPath};
use crate::store::CacheKey;

/// These prefixes of NVIDIA's installer and conda hold `bin`, `include` or a library folder. pip's
/// packages use `nvidia/cu13` instead, or `nvidia/<component>` for CUDA 12.
const PREFIXES: [&str; 3] = ["targets/*", "Library", ""];
/// Every release of nvJitLink adds an entry point of this name, followed by `<major>_<minor>`.
const VERSIONED_ENTRY: &str = "__nvJitLinkCreate_";

/// The parts of one CUDA release that were found in one place. Any of them may be missing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ToolkitFolder {
    pub root: PathBuf,
    pub origin: ToolkitOrigin,
    pub linker: Option<VersionedTool>,
    pub nvrtc: Option<VersionedTool>,
    pub nvfatbin: Option<PathBuf>,
    pub nvcc: Option<PathBuf>,
    pub nvdisasm: Option<PathBuf>,
    pub ptxas: Option<PathBuf>,
    pub tileiras: Option<PathBuf>,
    pub tileirdisasm: Option<PathBuf>,
    pub cudadevrt: Option<PathBuf>,
    /// The include folders. This is empty unless they have runtime headers like `cuda_fp16.h`.
    pub includes: Vec<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct VersionedTool {
    pub path: PathBuf,
    pub version: Version,
}

impl VersionedTool {
    /// Starts a cache key for this tool's output.
    pub fn key(&self, purpose: &str) -> CacheKey {
        CacheKey::new(purpose).with_tool(&self.path)
    }
}

impl ToolkitFolder {
    /// Finds the toolkits in a toolkit root, a conda or Python environment, or pip's target.
    pub(super) fn all_in(root: &Path, origin: ToolkitOrigin) -> Vec<Self> {
        Self::all_in_with_names(root, origin, NAMES)
    }

    fn all_in_with_names(root: &Path, origin: ToolkitOrigin, names: &PlatformNames) -> Vec<Self> {
        let gather = |root, prefixes: &[PathBuf]| Self::gather(root, origin, prefixes, names);
        let mut prefixes = expand(root, &PREFIXES);
        prefixes.retain(|prefix| !is_for_another_processor(prefix));
        let mut toolkits = vec![gather(root, &prefixes)];
        let mut pip_folders = expand(root, &[&["nvidia"], names.site_packages].concat());
        if root.ends_with("nvidia") {
            pip_folders.push(root.to_owned());
        }
        for nvidia in &pip_folders {
            let root = nvidia.parent().unwrap_or(root);
            let mut components = expand(nvidia, &["nvjitlink", "nvfatbin", "cuda_*"]);
            for prefix in expand(nvidia, &["cu[0-9][0-9]"]) {
                // A CUDA 12 install gets its nvdisasm from a CUDA 13 package with no libraries.
                match prefix.join("lib").is_dir() || prefix.join("bin/x86_64").is_dir() {
                    true => toolkits.push(gather(root, &[prefix])),
                    false => components.push(prefix),
                }
            }
            toolkits.push(gather(root, &components));
            // Triton bundles its own ptxas, which is needed to replay its compiles.
            toolkits.push(gather(root, &expand(root, &["triton/backends/nvidia"])));
        }
        toolkits.retain(|toolkit| toolkit.parts().iter().any(Option::is_some));
        toolkits
    }

    fn gather(
        root: &Path,
        origin: ToolkitOrigin,
        prefixes: &[PathBuf],
        names: &PlatformNames,
    ) -> Self {
        let under = |bases: &[PathBuf], patterns: &[&str]| -> Vec<PathBuf> {
            let paths = bases.iter().flat_map(|base| expand(base, patterns));
            paths.collect()
        };
        let libraries = under(prefixes, names.library_folders);
        // Of equal versions the last wins, so this puts the preferred folder last.
        let candidates = |pattern| under(&libraries, &[pattern]).into_iter().rev().collect();
        // conda links nvcc into `targets`, where it would not find its own tools.
        let program = |name| under(prefixes, &[name]).pop();
        let include_folders = ["include", "include/cccl", "include/targets/x64"];
        let mut includes = under(prefixes, &include_folders);
        let has_runtime_headers = |folder: &PathBuf| folder.join("cuda_fp16.h").is_file();
        if !includes.iter().any(has_runtime_headers) {
            includes.clear();
        }
        Self {
            root: root.to_owned(),
            origin,
            linker: newest_library(candidates(names.nvjitlink), linker_version),
            nvrtc: newest_library(candidates(names.nvrtc), |path| {
                Some(nvrtc_builtins(path, names)?.version)
            }),
            nvfatbin: under(&libraries, &[names.nvfatbin]).pop(),
            nvcc: program(names.nvcc),
            nvdisasm: program(names.nvdisasm),
            ptxas: program(names.ptxas),
            tileiras: program(names.tileiras),
            tileirdisasm: program(names.tileirdisasm),
            cudadevrt: under(&libraries, &[names.cudadevrt]).into_iter().next(),
            includes,
        }
    }

    /// Returns the real paths of the tools, which identify a toolkit that is found twice.
    pub(super) fn parts(&self) -> [Option<PathBuf>; 7] {
        let linker = self.linker.as_ref().map(|library| &library.path);
        let nvrtc = self.nvrtc.as_ref().map(|library| &library.path);
        let [nvcc, nvdisasm, ptxas] = [&self.nvcc, &self.nvdisasm, &self.ptxas].map(Option::as_ref);
        let [tileiras, tileirdisasm] = [&self.tileiras, &self.tileirdisasm].map(Option::as_ref);
        let parts = [linker, nvrtc, nvcc, nvdisasm, ptxas, tileiras, tileirdisasm];
        parts.map(|part| part?.real_path().ok())
    }

    /// Returns a folder for `--toolkit` that selects this toolkit, even if `root` holds several.
    pub fn linker_root(&self) -> &Path {
        let linker = self.linker.iter();
        let mut above = linker.flat_map(|linker| linker.path.ancestors().skip(2).take(2));
        let pip_prefix =
            above.find(|path| is_child_of(path, "nvidia") && !path.ends_with("nvjitlink"));
        pip_prefix.unwrap_or(&self.root)
    }

    /// Returns the version of nvJitLink, or else that of NVRTC.
    pub fn version(&self) -> Option<Version> {
        let library = self.linker.as_ref().or(self.nvrtc.as_ref());
        library.map(|library| library.version)
    }
}

/// A toolkit that can cross-compile has a folder in `targets` for each processor.
fn is_for_another_processor(prefix: &Path) -> bool {
    let name = prefix.file_name().unwrap_or_default().to_string_lossy();
    let processor = name.split('-').next().unwrap_or_default();
    is_child_of(prefix, "targets") && processor.replace("sbsa", "aarch64") != std::env::consts::ARCH
}

fn is_child_of(path: &Path, folder_name: &str) -> bool {
    matches!(path.parent(), Some(parent) if parent.ends_with(folder_name))
}

/// Returns the existing paths under `base` that match any of `patterns`.
pub(super) fn expand(base: &Path, patterns: &[&str]) -> Vec<PathBuf> {
    let escaped = glob::Pattern::escape(&base.to_string_lossy());
    let matches = |pattern: &&str| -> Vec<PathBuf> {
        if !pattern.contains(['*', '[']) {
            let path: PathBuf = base.join(pattern).components().collect();
            return path.exists().then_some(path).into_iter().collect();
        }
        let full = Path::new(&escaped).join(pattern);
        let paths = glob::glob(&full.to_string_lossy()).into_iter().flatten();
        paths.flatten().collect()
    };
    patterns.iter().flat_map(matches).collect()
}

/// Reads nvJitLink's version from the names of its entry points. This avoids loading 100 MB, and
/// also works for 12.1, which has no version function.
fn linker_version(path: &Path) -> Option<Version> {
    let region = ByteRegion::open(path).ok()?;
    let names = match HostElf::parse(&region) {
        Ok(elf) => elf.defined_names().ok()?,
        Err(_) => search::strings_starting(&region, VERSIONED_ENTRY),
    };
    let version = |name: &String| {
        let numbers = name.strip_prefix(VERSIONED_ENTRY)?;
        numbers.replace('_', ".").parse().ok()
    };
    names.iter().filter_map(version).max()
}

/// Finds NVRTC's builtins library. Only its file name shows the minor version.
pub(super) fn nvrtc_builtins(nvrtc: &Path, names: &PlatformNames) -> Option<VersionedTool> {
    let major = version_in_name(nvrtc)?.major;
    let real = nvrtc.real_path().ok()?;
    let files = expand(real.parent()?, &[names.nvrtc_builtins]);
    newest_library(files, |path| {
        version_in_name(path).filter(|version| version.major == major)
    })
}

fn newest_library(
    files: Vec<PathBuf>,
    version_of: impl Fn(&Path) -> Option<Version>,
) -> Option<VersionedTool> {
    let library = |path: PathBuf| version_of(&path).map(|version| VersionedTool { path, version });
    let libraries = files.into_iter().filter_map(library);
    libraries.max_by_key(|library| library.version)
}

/// Linux writes 12.4 as `.so.12.4`, and Windows as `_124`.
fn version_in_name(path: &Path) -> Option<Version> {
    let name = path.file_name()?.to_str()?;
    if let Some((_, numbers)) = name.split_once(".so.") {
        return format!("{numbers}.0").parse().ok();
    }
    let number: u16 = name.split(['_', '.']).nth(1)?.parse().ok()?;
    Some(Version::new(number / 10, number % 10))
}

/// How a toolkit was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ToolkitOrigin {
    Requested,
    Variable(&'static str),
    Conda,
    Python,
    OwnEnvironment,
    System,
    Setup,
}

impl fmt::Display for ToolkitOrigin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Requested => "--toolkit or FATSCOPE_TOOLKIT",
            Self::Variable(name) => name,
            Self::Conda => "the conda environment",
            Self::Python => "the Python environment",
            Self::OwnEnvironment => "the environment of fatscope itself",
            Self::System => "the system",
            Self::Setup => "fatscope setup",
        })
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    /// This test uses NVIDIA's real Windows packages, which install on any system.
    #[test]
    fn a_windows_toolkit_is_discovered() {
        let folder = tempfile::tempdir().unwrap();
        let pip = "-m pip install --quiet --no-deps --only-binary :all: --platform win_amd64 \
                   nvidia-nvjitlink-cu12==12.4.127 nvidia-cuda-nvrtc-cu12==12.4.127 --target";
        let mut install = Command::new("python3");
        install.args(pip.split_whitespace());
        install.arg(folder.path().join("Lib/site-packages"));
        assert!(install.status().unwrap().success());

        let find =
            |names| ToolkitFolder::all_in_with_names(folder.path(), ToolkitOrigin::Python, names);
        let [toolkit] = &find(&PlatformNames::WINDOWS)[..] else {
            panic!("there should be one toolkit");
        };
        for library in [&toolkit.linker, &toolkit.nvrtc] {
            assert_eq!(library.as_ref().unwrap().version, Version::new(12, 4));
        }
        assert_eq!(find(&PlatformNames::LINUX), []);
    }
}
