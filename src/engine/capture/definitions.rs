//! Finds the source of a captured build that defines a symbol. This only words a diagnostic.

use std::cell::OnceCell;
use std::collections::{HashSet, VecDeque};
use std::path::{Path, PathBuf};

use crate::explain::capture::DeviceDefinition;
use crate::model::capture::CommandCapture;
use crate::model::capture_roles::ProcessRole;
use crate::model::name;
use crate::project::has_extension;
use crate::project::shortest_path;
use crate::source::{MentionKind, ScannedSource};
use crate::{inspect, source, store};

/// These limits keep the search short in a large tree.
const MAX_FOLDER_ENTRIES: usize = 20_000;
const MAX_TOTAL_SIZE: usize = 64 << 20;
const MAX_SOURCE_SIZE: u64 = 4 << 20;

/// The number of missing functions whose definitions are looked for.
pub(super) const MAX_SOUGHT: usize = 8;

struct BuildSource {
    path: PathBuf,
    step: Option<usize>,
    text: String,
    object: Option<PathBuf>,
    host_stubs: OnceCell<HashSet<String>>,
}

impl BuildSource {
    /// nvcc gives each device function a host symbol of the same name.
    fn host_stubs(&self) -> &HashSet<String> {
        self.host_stubs.get_or_init(|| {
            let opened = self
                .object
                .as_ref()
                .and_then(|path| inspect::open_with(path, inspect::LooseCodeSearch::Nowhere).ok());
            let members = opened
                .iter()
                .filter(|file| !file.entries.is_empty())
                .flat_map(|file| &file.members);
            let symbols = members.flat_map(|member| member.host_symbols());
            symbols
                .filter(|it| it.is_exported())
                .map(|it| it.name)
                .collect()
        })
    }
}

pub(super) struct DefinitionSearch<'a> {
    capture: &'a CommandCapture,
    sources: OnceCell<Vec<BuildSource>>,
}

impl<'a> DefinitionSearch<'a> {
    pub fn new(capture: &'a CommandCapture) -> Self {
        Self {
            capture,
            sources: OnceCell::new(),
        }
    }

    /// Returns the sources that seem to define the symbol, first those that the command compiled.
    pub fn find_all(&self, symbol: &str) -> impl Iterator<Item = DeviceDefinition> {
        let sources = self.sources.get_or_init(|| self.read_sources()).iter();
        let in_text = sources
            .clone()
            .filter(move |it| source::seems_to_export(&it.text, &[symbol]) == [true]);
        // A macro or a template can hide a function from the scan, but not from the object.
        let in_object = sources.filter(move |it| it.host_stubs().contains(symbol));
        in_text.chain(in_object).map(|found| DeviceDefinition {
            source: shortest_path(&found.path),
            step: found.step,
            object: found.object.as_deref().map(shortest_path),
        })
    }

    /// Returns a source that the command did not compile, and that seems to define one of these
    /// host functions.
    pub fn find_uncompiled(&self, symbols: &[String]) -> Option<PathBuf> {
        let mut compiled = HashSet::new();
        let mut folders = vec![self.capture.processes[0].directory.clone()];
        for process in &self.capture.processes {
            if process.role() == ProcessRole::Compiler {
                for path in process.sources().map(|name| process.absolute(name)) {
                    folders.extend(path.parent().map(Path::to_owned));
                    compiled.insert(path);
                }
            }
        }
        // Every program has a `main` of its own.
        let sought = symbols.iter().filter(|it| *it != "main").take(MAX_SOUGHT);
        let is_source = |path: &Path| has_extension(path, &["cu", "c", "cc", "cpp", "cxx"]);
        let mut total_size = 0;
        for path in files_below(folders, |it| is_source(it) && !compiled.contains(it)) {
            let bytes = store::read_at_most(&path, MAX_SOURCE_SIZE).unwrap_or_default();
            let text = String::from_utf8_lossy(&bytes);
            if sought.clone().any(|it| seems_to_define_function(&text, it)) {
                return Some(shortest_path(&path));
            }
            total_size += bytes.len();
            if total_size > MAX_TOTAL_SIZE {
                break;
            }
        }
        None
    }

    fn read_sources(&self) -> Vec<BuildSource> {
        let mut paths = Vec::new();
        let mut folders = Vec::new();
        for (step, process) in self.capture.processes.iter().enumerate() {
            if process.role() == ProcessRole::Compiler && process.name() == "nvcc" {
                for path in process.sources().map(|name| process.absolute(name)) {
                    folders.extend(path.parent().map(Path::to_owned));
                    paths.push((path, Some(step)));
                }
                folders.push(process.directory.clone());
            }
        }
        folders.push(self.capture.processes[0].directory.clone());
        let nearby = files_below(folders, |path| has_extension(path, &["cu"]));
        paths.extend(nearby.into_iter().map(|path| (path, None)));

        let mut seen = HashSet::new();
        let mut sources = Vec::new();
        let mut total_size = 0;
        for (path, step) in paths {
            if total_size < MAX_TOTAL_SIZE
                && seen.insert(path.clone())
                && let Ok(bytes) = store::read_at_most(&path, MAX_SOURCE_SIZE)
            {
                total_size += bytes.len();
                let text = String::from_utf8_lossy(&bytes).into_owned();
                let output = step.and_then(|step| self.capture.processes[step].output());
                let object = output.filter(|path| path.extension().is_some_and(|it| it == "o"));
                sources.push(BuildSource {
                    path,
                    step,
                    text,
                    object,
                    host_stubs: OnceCell::new(),
                });
            }
        }
        sources
    }
}

fn seems_to_define_function(text: &str, symbol: &str) -> bool {
    let identifier = name::identifier(symbol);
    if !text.contains(&*identifier) {
        return false;
    }
    let mentions = ScannedSource::new(text).mentions(Path::new(""), text, &identifier);
    mentions.iter().any(|mention| {
        mention.role == MentionKind::Definition
            && mention.parameters.is_some()
            && !mention.in_unnamed_namespace
            && !mention.has(&["static", "inline"])
            && (mention.has(&["__host__"]) || !mention.has(&["__device__"]))
            && mention.may_be(&name::demangle(symbol))
    })
}

/// Lists the nearest files first. Hidden folders and links are not followed.
pub(super) fn files_below(
    folders: Vec<PathBuf>,
    is_wanted: impl Fn(&Path) -> bool,
) -> Vec<PathBuf> {
    let mut pending = VecDeque::from(folders);
    let mut visited = HashSet::new();
    let mut sources = Vec::new();
    let mut entries_left = MAX_FOLDER_ENTRIES;
    while let Some(folder) = pending.pop_front() {
        if entries_left == 0 || !visited.insert(folder.clone()) {
            continue;
        }
        let entries = folder.read_dir().into_iter().flatten().flatten();
        let mut entries = Vec::from_iter(entries.take(entries_left));
        entries_left -= entries.len();
        entries.sort_by_cached_key(|entry| entry.file_name());
        for entry in entries {
            let path = entry.path();
            let is_hidden = entry.file_name().to_string_lossy().starts_with('.');
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) && !is_hidden {
                pending.push_back(path);
            } else if is_wanted(&path) && path.is_file() {
                sources.push(path);
            }
        }
    }
    sources
}
