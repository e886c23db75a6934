//! Selects a linker and matching tools from the toolkits that were found.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::discover::discover;
use super::{
    LinkerLibrary, ToolError, ToolkitFolder, ToolkitOrigin, VersionedTool, driver, packages,
};
use crate::model::{Arch, Backend, Suffix, Version, text};
use crate::platform::{NAMES, RealPath};

/// The toolkit that `--toolkit` selects.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum ToolkitChoice {
    #[default]
    Newest,
    Folder(PathBuf),
    /// The toolkit of this nvcc from a build if it has a linker, or else the newest.
    OfNvcc(PathBuf),
    /// The release that a recorded program used if it is installed, or else the newest.
    Preferring(Version),
    /// A version like `12`, `12.4` or `12.4.127`.
    Version(String),
    /// No toolkit is used.
    Disabled,
}

impl ToolkitChoice {
    /// Keeps the user's choice, or else selects the toolkit of the build's nvcc.
    pub fn or_of_nvcc(&self, nvcc: Option<PathBuf>) -> Self {
        match (self, nvcc) {
            (Self::Newest | Self::OfNvcc(_) | Self::Preferring(_), Some(nvcc)) => {
                Self::OfNvcc(nvcc)
            }
            _ => self.clone(),
        }
    }

    /// Keeps the user's choice, or else prefers the release that a recorded program used.
    pub fn or_preferring(&self, release: Option<Version>) -> Self {
        match (self, release) {
            (Self::Newest | Self::Preferring(_), Some(release)) => Self::Preferring(release),
            _ => self.clone(),
        }
    }
}

impl From<&Path> for ToolkitChoice {
    fn from(argument: &Path) -> Self {
        let text = argument.to_string_lossy();
        let is_number = text.split('.').all(|part| part.parse::<u16>().is_ok());
        match &*text {
            "" => Self::Newest,
            "none" => Self::Disabled,
            _ if is_number
                && ToolkitFolder::all_in(argument, ToolkitOrigin::Requested).is_empty() =>
            {
                Self::Version(text.into_owned())
            }
            _ => Self::Folder(argument.to_owned()),
        }
    }
}

/// The toolkit in use. A tool that it lacks is borrowed from another, where that is safe.
#[derive(Debug)]
pub(crate) struct Toolchain {
    choice: ToolkitChoice,
    primary: Option<ToolkitFolder>,
    /// All toolkits. The search is lazy, because a complete toolkit given by path needs none.
    discovered: OnceLock<Vec<ToolkitFolder>>,
}

/// An NVRTC library with matching include folders.
#[derive(Clone, Debug)]
pub(crate) struct NvrtcCompiler {
    pub library: VersionedTool,
    pub includes: Vec<PathBuf>,
}

type ToolPath = fn(&ToolkitFolder) -> &Option<PathBuf>;

impl Toolchain {
    /// Fails only if a specific toolkit was requested and is missing.
    pub fn find(choice: &ToolkitChoice) -> Result<Self, ToolError> {
        let mut toolchain = Self::empty();
        toolchain.choice = choice.clone();
        toolchain.primary = match choice {
            ToolkitChoice::Disabled => None,
            ToolkitChoice::Newest => newest(toolchain.discovered()),
            ToolkitChoice::Folder(folder) => Some(in_folder(folder)?),
            ToolkitChoice::OfNvcc(nvcc) => {
                let real = nvcc.real_path().unwrap_or_default();
                // The folder above a wrapper script is the project's, and not a toolkit.
                let is_in_toolkit = real.ends_with(NAMES.nvcc);
                let root = real.ancestors().nth(2).filter(|_| is_in_toolkit);
                match root.and_then(|root| in_folder(root).ok()) {
                    Some(toolkit) if toolkit.linker.is_some() => Some(toolkit),
                    toolkit => newest(toolchain.discovered()).or(toolkit),
                }
            }
            ToolkitChoice::Preferring(release) => {
                let preferred = toolchain.with_version(&release.to_string());
                preferred.ok().or_else(|| newest(toolchain.discovered()))
            }
            ToolkitChoice::Version(wanted) => Some(toolchain.with_version(wanted)?),
        };
        Ok(toolchain)
    }

    /// Returns a toolchain with no tools.
    pub fn empty() -> Self {
        Self {
            choice: ToolkitChoice::Disabled,
            primary: None,
            discovered: OnceLock::new(),
        }
    }

    pub fn choice(&self) -> &ToolkitChoice {
        &self.choice
    }

    pub fn primary(&self) -> Option<&ToolkitFolder> {
        self.primary.as_ref()
    }

    /// Iterates over all toolkits, the primary one first. Only going past it starts a search.
    pub fn toolkits(&self) -> impl Iterator<Item = &ToolkitFolder> {
        let others = std::iter::once_with(|| {
            let primary = self.primary.as_ref().map(ToolkitFolder::parts);
            let others = self.discovered().iter();
            others.filter(move |toolkit| Some(toolkit.parts()) != primary)
        });
        self.primary.iter().chain(others.flatten())
    }

    /// Returns the path of one tool in each toolkit that has it, in order of preference.
    pub(super) fn paths(&self, tool: ToolPath) -> impl Iterator<Item = &Path> {
        self.toolkits()
            .filter_map(move |toolkit| tool(toolkit).as_deref())
    }

    pub fn linker(&self, backend: Backend) -> Result<LinkerLibrary, ToolError> {
        if backend == Backend::Driver {
            return Ok(driver::find()?.linker());
        }
        let library = self.primary().and_then(|toolkit| toolkit.linker.clone());
        let library = library.ok_or_else(|| {
            let mut error = self.missing("linking needs NVIDIA's nvJitLink");
            if let ToolError::Missing { fix, .. } = &mut error {
                *fix += "; with a GPU, --linker driver needs no toolkit";
            }
            error
        })?;
        Ok(LinkerLibrary { backend, library })
    }

    pub fn nvjitlink(&self) -> Result<LinkerLibrary, ToolError> {
        self.linker(Backend::NvJitLink)
    }

    pub fn nvfatbin(&self) -> Result<&Path, ToolError> {
        let library = self.paths(|toolkit| &toolkit.nvfatbin).next();
        let requirement = "making a fatbin needs nvFatbin, from CUDA 12.4 or newer";
        library.ok_or_else(|| self.missing(requirement))
    }

    /// Returns an NVRTC whose output nvJitLink can read.
    pub fn compiler(&self) -> Result<NvrtcCompiler, ToolError> {
        self.compiler_for(self.nvjitlink().ok().as_ref())
    }

    /// Returns an NVRTC that is no newer than the linker, which could not read its output.
    pub fn compiler_for(&self, linker: Option<&LinkerLibrary>) -> Result<NvrtcCompiler, ToolError> {
        let usable_nvrtc = |toolkit: &ToolkitFolder| {
            let nvrtc = toolkit.nvrtc.clone();
            nvrtc.filter(|nvrtc| linker.is_none_or(|linker| nvrtc.version <= linker.version))
        };
        let usable = |toolkit| Some((toolkit, usable_nvrtc(toolkit)?));
        let found = self.primary().and_then(usable).or_else(|| {
            let others = self.toolkits().filter_map(usable);
            others.min_by_key(|(_, nvrtc)| Reverse(nvrtc.version))
        });
        let (toolkit, library) = found
            .ok_or_else(|| self.missing_compiler("compiling sources needs an NVRTC", linker))?;

        let mut candidates = std::iter::once(toolkit).chain(self.toolkits());
        let with_headers = candidates.find(|other| {
            let major = other.version().map(|version| version.major);
            !other.includes.is_empty() && major == Some(library.version.major)
        });
        let includes = with_headers.map_or(Vec::new(), |toolkit| toolkit.includes.clone());
        Ok(NvrtcCompiler { library, includes })
    }

    /// Returns the NVRTC of exactly this release, with its own headers.
    pub fn compiler_of(&self, release: Version) -> Option<NvrtcCompiler> {
        self.toolkits().find_map(|toolkit| {
            let library = toolkit.nvrtc.clone()?;
            let includes = toolkit.includes.clone();
            (library.version == release).then_some(NvrtcCompiler { library, includes })
        })
    }

    /// Returns every nvdisasm in order of preference. Each supports only some architectures.
    pub fn disassemblers(&self) -> impl Iterator<Item = &Path> {
        self.paths(|toolkit| &toolkit.nvdisasm)
    }

    pub fn missing(&self, requirement: &str) -> ToolError {
        if let Some(system) = NAMES.unsupported_system {
            let fix =
                "do this on Linux or Windows; here fatscope can only list, extract and show PTX";
            let problem = format!("{requirement}, and NVIDIA makes none for {system}");
            return ToolError::missing(problem, fix);
        }
        if self.choice == ToolkitChoice::Disabled {
            let problem = format!("{requirement}, and --toolkit none disables it");
            return ToolError::missing(problem, "remove --toolkit none");
        }
        let fix = "run `fatscope setup` to install it (no GPU or root needed), \
                   or name a toolkit with --toolkit DIR";
        ToolError::missing(format!("{requirement}, and none was found"), fix)
    }

    pub(super) fn missing_compiler(&self, what: &str, linker: Option<&LinkerLibrary>) -> ToolError {
        let Some(linker) = linker else {
            return self.missing(what);
        };
        let mut error = self.missing(&format!("{what} no newer than {linker}"));
        let mut releases = packages::RELEASES.iter();
        // Plain `setup` would install one that is too new for most drivers.
        if let ToolError::Missing { fix, .. } = &mut error
            && linker.backend == Backend::Driver
            && let Some(release) = releases.find(|release| release.version <= linker.version)
        {
            *fix = fix.replace("setup`", &format!("setup --cuda {}`", release.version));
        }
        error
    }

    fn discovered(&self) -> &[ToolkitFolder] {
        if self.choice == ToolkitChoice::Disabled {
            return &[];
        }
        self.discovered.get_or_init(discover)
    }

    fn with_version(&self, wanted: &str) -> Result<ToolkitFolder, ToolError> {
        let toolkits = self.discovered().iter();
        let is_wanted =
            |toolkit: &&ToolkitFolder| toolkit.version().is_some_and(|v| v.is_named_by(wanted));
        newest(toolkits.clone().filter(is_wanted)).ok_or_else(|| {
            let versions = text::list(toolkits.filter_map(ToolkitFolder::version), 8);
            let only = if versions.is_empty() { "" } else { ", only " };
            let problem = format!("no CUDA {wanted} toolkit was found{only}{versions}");
            let fix = match packages::release(Some(wanted)) {
                Ok(_) => format!("run `fatscope setup --cuda {wanted}`"),
                Err(_) => "name its folder with --toolkit DIR".to_owned(),
            };
            ToolError::missing(problem, fix)
        })
    }
}

/// Returns the toolkit with the newest linker. Ties go to the first that has a compiler.
fn newest<'a>(toolkits: impl IntoIterator<Item = &'a ToolkitFolder>) -> Option<ToolkitFolder> {
    let best = toolkits.into_iter().min_by_key(|toolkit| {
        let linker = toolkit.linker.as_ref().map(|linker| linker.version);
        let has_headers = !toolkit.includes.is_empty();
        Reverse((linker, toolkit.nvrtc.is_some(), has_headers))
    });
    best.cloned()
}

fn in_folder(folder: &Path) -> Result<ToolkitFolder, ToolError> {
    let absolute = std::path::absolute(folder).unwrap_or_else(|_| folder.to_owned());
    newest(&ToolkitFolder::all_in(&absolute, ToolkitOrigin::Requested)).ok_or_else(|| {
        let problem = format!("there is no CUDA toolkit in {}", folder.display());
        let fix = "give --toolkit a toolkit root, a conda prefix or the folder that pip installed \
                   into; or run `fatscope setup`";
        ToolError::missing(problem, fix)
    })
}

/// Groups of architectures, with the release that added them and the one that dropped them.
const ARCH_HISTORY: [(&[u32], Version, Option<Version>); 6] = {
    const ALWAYS: Version = Version::new(12, 0);
    const DROPPED: Option<Version> = Some(Version::new(13, 0));
    [
        (&[50, 52, 53, 60, 61, 62, 70, 72], ALWAYS, DROPPED),
        (&[75, 80, 86, 87, 89, 90], ALWAYS, None),
        (&[100, 120], Version::new(12, 8), None),
        (&[101], Version::new(12, 8), DROPPED),
        (&[103, 121], Version::new(12, 9), None),
        (&[88, 110], Version::new(13, 0), None),
    ]
};

impl VersionedTool {
    /// Returns the known architectures of this release, for defaults and menus. An architecture
    /// that the user names is passed to the tool even if it is not listed.
    pub fn architectures(&self) -> Vec<Arch> {
        architectures_of(self.version)
    }
}

pub(crate) fn architectures_of(release: Version) -> Vec<Arch> {
    let mut known: Vec<u32> = Vec::new();
    for (group, since, until) in ARCH_HISTORY {
        if release >= since && until.is_none_or(|until| release < until) {
            known.extend(group);
        }
    }
    known.sort_unstable();
    let mut architectures = Vec::new();
    for sm in known {
        architectures.push(Arch::plain(sm));
        if sm >= 100 && release >= Version::new(12, 9) {
            architectures.push(Arch::of(sm, Suffix::Family));
        }
        if sm >= 90 {
            architectures.push(Arch::of(sm, Suffix::Specific));
        }
    }
    architectures
}
