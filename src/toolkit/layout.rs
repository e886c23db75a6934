//! What one folder holds of a toolkit. Looks at names and symbol tables, and runs nothing.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::Origin;
use crate::format::Region;
use crate::format::host::HostElf;
use crate::model::Version;

/// The prefixes, under a root, that have `bin`, `include` or a library folder: NVIDIA's installer
/// and conda first, then pip's packages (`nvidia/cu13`, or `nvidia/<component>` for CUDA 12).
const PREFIXES: [&str; 2] = ["targets/*", ""];
const LIBRARY_FOLDERS: [&str; 4] = ["lib64", "lib", "lib/*-linux-gnu", ""];

/// The parts of one CUDA release that were found in one place. Any of them may be missing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Toolkit {
    pub root: PathBuf,
    pub origin: Origin,
    pub linker: Option<Library>,
    pub nvrtc: Option<Library>,
    pub nvcc: Option<PathBuf>,
    pub nvdisasm: Option<PathBuf>,
    pub cudadevrt: Option<PathBuf>,
    /// Empty unless they hold the runtime's headers, such as `cuda_fp16.h`.
    pub includes: Vec<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Library {
    pub path: PathBuf,
    pub version: Version,
}

impl Toolkit {
    /// The toolkits in a toolkit root, a conda or Python environment, or pip's target folder.
    pub(super) fn all_in(root: &Path, origin: Origin) -> Vec<Self> {
        let mut toolkits = vec![Self::gather(root, origin, &expand(root, &PREFIXES))];
        let mut pip_folders = expand(root, &["nvidia", "lib*/python3*/*-packages/nvidia"]);
        pip_folders.extend(root.ends_with("nvidia").then(|| root.to_owned()));
        for nvidia in pip_folders {
            let unified = expand(&nvidia, &["cu[0-9][0-9]"]);
            let mut components = expand(&nvidia, &["nvjitlink", "cuda_*"]);
            // A lone nvdisasm from CUDA 13 is how a CUDA 12 install gets one.
            let (whole, tools): (Vec<_>, Vec<_>) = unified
                .into_iter()
                .partition(|prefix| prefix.join("lib").is_dir());
            components.extend(tools);
            let root = nvidia.parent().unwrap_or(root);
            toolkits.extend(whole.into_iter().map(|p| Self::gather(root, origin, &[p])));
            toolkits.push(Self::gather(root, origin, &components));
        }
        toolkits.retain(|toolkit| toolkit.parts().iter().any(Option::is_some));
        toolkits
    }

    fn gather(root: &Path, origin: Origin, prefixes: &[PathBuf]) -> Self {
        let under = |bases: &[PathBuf], patterns: &[&str]| -> Vec<PathBuf> {
            bases
                .iter()
                .flat_map(|base| expand(base, patterns))
                .collect()
        };
        let libraries = under(prefixes, &LIBRARY_FOLDERS);
        let newest = |pattern, version_of: fn(&Path) -> Option<Version>| {
            let mut files = under(&libraries, &[pattern]);
            files.reverse();
            let versioned = files.into_iter().filter_map(|path| {
                let version = version_of(&path)?;
                Some(Library { path, version })
            });
            versioned.max_by_key(|library| library.version)
        };
        // conda links nvcc into `targets`, where it would not find its own tools.
        let program = |name| under(prefixes, &[name]).pop();
        let mut includes = under(prefixes, &["include", "include/cccl"]);
        if !includes
            .iter()
            .any(|folder| folder.join("cuda_fp16.h").is_file())
        {
            includes.clear();
        }
        Self {
            root: root.to_owned(),
            origin,
            linker: newest("libnvJitLink.so.1[0-9]", linker_version),
            nvrtc: newest("libnvrtc.so.1[2-9]", |path| {
                Some(nvrtc_builtins(path)?.version)
            }),
            nvcc: program("bin/nvcc"),
            nvdisasm: program("bin/nvdisasm"),
            cudadevrt: under(&libraries, &["libcudadevrt.a"]).into_iter().next(),
            includes,
        }
    }

    /// The files by which two finds are told to be the same toolkit.
    pub(super) fn parts(&self) -> [Option<PathBuf>; 4] {
        let linker = self.linker.as_ref().map(|library| &library.path);
        let nvrtc = self.nvrtc.as_ref().map(|library| &library.path);
        let parts = [linker, nvrtc, self.nvcc.as_ref(), self.nvdisasm.as_ref()];
        parts.map(|part| part?.canonicalize().ok())
    }

    /// A folder for `--toolkit` that leads to this toolkit, even if `root` holds several.
    pub fn linker_root(&self) -> &Path {
        let prefix = self
            .linker
            .as_ref()
            .and_then(|linker| linker.path.ancestors().nth(2));
        let is_unified_pip_prefix = |prefix: &&Path| {
            prefix
                .parent()
                .is_some_and(|parent| parent.ends_with("nvidia"))
                && !prefix.ends_with("nvjitlink")
        };
        prefix.filter(is_unified_pip_prefix).unwrap_or(&self.root)
    }

    /// The linker's version, or failing that the compiler's.
    pub fn version(&self) -> Option<Version> {
        let library = self.linker.as_ref().or(self.nvrtc.as_ref());
        library.map(|library| library.version)
    }
}

/// The existing paths under `base` that match any of `patterns`.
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

/// Every release adds an entry point `__nvJitLinkCreate_<major>_<minor>`. That tells the version
/// without loading 100 MB, and also for 12.1, which has no function to ask.
fn linker_version(path: &Path) -> Option<Version> {
    let region = Region::from_file(File::open(path).ok()?).ok()?;
    let names = HostElf::parse(&region).ok()?.defined_names().ok()?;
    let version = |name: &String| {
        let numbers = name.strip_prefix("__nvJitLinkCreate_")?;
        numbers.replace('_', ".").parse().ok()
    };
    names.iter().filter_map(version).max()
}

/// NVRTC's companion library, whose name is the only place that shows the minor version.
pub(super) fn nvrtc_builtins(nvrtc: &Path) -> Option<Library> {
    let major = nvrtc.extension()?.to_str()?;
    let pattern = format!("libnvrtc-builtins.so.{major}.*");
    let real = nvrtc.canonicalize().ok()?;
    let versioned = expand(real.parent()?, &[&pattern])
        .into_iter()
        .filter_map(|path| {
            let (_, version) = path.file_name()?.to_str()?.split_once(".so.")?;
            let version = version.parse().ok()?;
            Some(Library { path, version })
        });
    versioned.max_by_key(|library| library.version)
}
