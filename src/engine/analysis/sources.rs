//! Reads the source files that line information names, and tells the user's from the toolkit's.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};

use regex::Regex;

use crate::code::{CodeSourceLine, InstructionOwner, Routine};
use crate::engine::BuildOutput;
use crate::explain::findings::{FindingSources, PythonFramework};
use crate::format::detect;
use crate::inspect::{CubinNotes, EntryRef};
use crate::model::instances::InstanceNames;
use crate::project::{self, includes};
use crate::{recording, source, store};

/// Matches the paths of toolkit and system headers, including those from another machine.
static INSTALLED: LazyLock<Regex> = LazyLock::new(|| {
    let folders = r"^/usr/include/|/targets/[\w-]+/include/|/cuda[\d.-]*/(bin/\.\./+)?include/|/nvidia/\w+/(bin/\.\./+)?include/|/include/(crt|cccl)/";
    let built_in = r"(^|/)(sm_\d+_\w+\.h(pp)?|__nv_nvrtc_builtin_header\.h)$";
    Regex::new(&format!("{folders}|{built_in}")).expect("the pattern is valid")
});

/// Matches the paths of the toolkit's template libraries.
static TOOLKIT_LIBRARY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"/(cub|thrust|cooperative_groups)[/.]|/include/(cccl/)?cuda/")
        .expect("the pattern is valid")
});

/// Matches a path up to the folder that holds someone else's library.
static THIRD_PARTY: LazyLock<Regex> = LazyLock::new(|| {
    let vendored = r"(third[-_]?party|3rd[-_]?party|external|extern|vendor|_deps|deps)/[^/]+";
    let installed = r"(site|dist)-packages/[^/]+|cutlass|cute|kittens|ThunderKittens/include";
    Regex::new(&format!(r"^.*?(^|/)({vendored}|{installed})/")).expect("the pattern is valid")
});

struct SourceFile {
    /// The path, relative to the current folder if it is below that.
    name: Arc<str>,
    is_installed: bool,
    is_toolkit_library: bool,
    lines: OnceLock<Vec<String>>,
    launches: OnceLock<Vec<source::SourceLaunch>>,
    framework: OnceLock<Option<PythonFramework>>,
}

#[derive(Default)]
pub(crate) struct SourceTexts<'a> {
    /// The build output, whose source texts take precedence over the files on disk.
    output: Option<&'a BuildOutput>,
    /// The functions that are being analyzed together, if the caller knows more than one cubin's.
    instances: OnceLock<InstanceNames>,
    /// The inputs that may lie in a recording, which has copies of its Python sources.
    inputs: Vec<PathBuf>,
    known: Mutex<HashMap<Arc<str>, Arc<SourceFile>>>,
}

impl<'a> SourceTexts<'a> {
    pub fn of(output: &'a BuildOutput) -> Self {
        Self {
            output: Some(output),
            inputs: Vec::from_iter(
                output
                    .request
                    .set
                    .recorded
                    .iter()
                    .flat_map(|it| it.output.clone()),
            ),
            ..Self::default()
        }
    }

    /// Has the analyzed functions told apart from these others, and not only from their cubin's.
    pub fn among(instances: InstanceNames) -> Self {
        Self {
            instances: instances.into(),
            ..Self::default()
        }
    }

    /// Has the sources of these entries taken from their recordings, if they are in any.
    pub fn near(mut self, entries: &[EntryRef]) -> Self {
        self.inputs
            .extend(entries.iter().map(|entry| entry.file.path.clone()));
        self.inputs.dedup();
        self
    }

    /// Returns the names among which a function is labelled, unless those are just its cubin's.
    pub(super) fn instances(&self) -> Option<&InstanceNames> {
        match self.output {
            Some(output) => Some(self.instances.get_or_init(|| output.instance_names())),
            None => self.instances.get(),
        }
    }

    pub(super) fn cubin_notes(&self) -> CubinNotes {
        self.output
            .map(BuildOutput::cubin_notes)
            .unwrap_or_default()
    }

    fn source(&self, file: &Arc<str>) -> Arc<SourceFile> {
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        let source = known.entry(Arc::clone(file)).or_insert_with(|| {
            let path = Path::new(&**file);
            let is_installed = INSTALLED.is_match(file)
                || path.ancestors().skip(1).take(6).any(|folder| {
                    folder.is_absolute() && includes::is_installed(folder, Path::new(""))
                });
            let mut inputs = self
                .inputs
                .iter()
                .filter(|_| detect::is_python(path, String::new));
            let name = match inputs.find_map(|input| recording::kept_source(input, file)) {
                Some(copy) => copy,
                None if path.is_absolute() => {
                    project::shortest_path(&project::build::normalize_path(path))
                }
                None => path.to_owned(),
            };
            Arc::new(SourceFile {
                name: name.to_string_lossy().into(),
                is_installed,
                is_toolkit_library: is_installed && TOOLKIT_LIBRARY.is_match(file),
                lines: OnceLock::new(),
                launches: OnceLock::new(),
                framework: OnceLock::new(),
            })
        });
        Arc::clone(source)
    }

    /// Removes toolkit headers from the start of each inlining chain, unless it has nothing else. An
    /// intrinsic is then shown at its call site.
    pub fn trim_toolkit_lines(&self, routine: &mut Routine) {
        // Consecutive instructions often share one chain, which is then trimmed only once.
        let mut original: Arc<[CodeSourceLine]> = Arc::default();
        let mut trimmed: Arc<[CodeSourceLine]> = Arc::default();
        let mut owner = InstructionOwner::User;
        for instruction in &mut routine.instructions {
            if !Arc::ptr_eq(&original, &instruction.source_lines) {
                original = Arc::clone(&instruction.source_lines);
                let mut places = original.iter();
                let first = places.position(|place| !self.source(&place.file).is_installed);
                let mut inside = original[..first.unwrap_or(original.len())].iter();
                owner = match first {
                    _ if inside.len() == 0 => InstructionOwner::User,
                    Some(_) if !inside.any(|it| self.source(&it.file).is_toolkit_library) => {
                        InstructionOwner::Intrinsic
                    }
                    _ => InstructionOwner::ToolkitLibrary,
                };
                let places = original[first.unwrap_or(0)..]
                    .iter()
                    .map(|place| CodeSourceLine {
                        file: Arc::clone(&self.source(&place.file).name),
                        line: place.line,
                    });
                trimmed = places.collect();
            }
            instruction.source_lines = Arc::clone(&trimmed);
            instruction.owner = owner;
        }
    }

    pub fn text(&self, path: &Path) -> Option<String> {
        match self.output.and_then(|output| output.text_of(path)) {
            Some(text) => Some(text.to_owned()),
            None => store::read_text(path).ok(),
        }
    }

    /// Returns true if a source of the build, or one of its headers, launches a kernel.
    pub(super) fn may_have_launches(&self) -> bool {
        let compiled = self.output.iter().flat_map(|output| output.sources());
        let mut texts = compiled.flat_map(|source| source.texts());
        texts.any(|(_, text)| text.contains("<<<"))
    }

    /// Returns the blocks with which a kernel's own file launches it, if they are all constants.
    pub fn launched_blocks(&self, kernel: &Routine) -> Option<Vec<[u32; 3]>> {
        let file = &kernel.instructions.first()?.source_lines.last()?.file;
        let source = self.source(file);
        let launches = source.launches.get_or_init(|| {
            source::launches_in(&self.text(Path::new(&**file)).unwrap_or_default())
        });
        source::launched_blocks(launches, &kernel.name)
    }

    pub fn line(&self, place: &CodeSourceLine) -> Option<String> {
        let source = self.source(&place.file);
        let lines = source.lines.get_or_init(|| {
            let text = self.text(Path::new(&*place.file)).unwrap_or_default();
            text.lines().map(str::to_owned).collect()
        });
        lines.get(place.line.checked_sub(1)?).cloned()
    }
}

impl FindingSources for SourceTexts<'_> {
    fn line(&self, place: &CodeSourceLine) -> Option<String> {
        SourceTexts::line(self, place)
    }

    fn framework(&self, place: &CodeSourceLine) -> Option<PythonFramework> {
        let source = self.source(&place.file);
        *source.framework.get_or_init(|| {
            let path = Path::new(&*place.file);
            let text = || self.text(path).unwrap_or_default();
            let text = detect::is_python(path, text).then(text)?;
            match text.contains("triton") {
                true => Some(PythonFramework::Triton),
                false => text.contains("numba").then_some(PythonFramework::Numba),
            }
        })
    }

    /// A library's files are the user's own if the kernel itself is in that library.
    fn innermost_own(&self, chain: &[CodeSourceLine]) -> usize {
        let library_of =
            |place: &CodeSourceLine| Some(THIRD_PARTY.find(&place.file)?.as_str().to_owned());
        let Some(kernel) = chain.last().filter(|_| chain.len() > 1) else {
            return 0;
        };
        let own_library = library_of(kernel);
        let is_own = |place: &CodeSourceLine| {
            let library = library_of(place);
            (library.is_none() || library == own_library) && !self.source(&place.file).is_installed
        };
        chain.iter().position(is_own).unwrap_or(0)
    }
}
