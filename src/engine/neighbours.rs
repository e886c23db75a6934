//! Searches the files near a link's inputs for the definitions of undefined symbols.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::inspect::{self, CodeFile, EntryPurpose, choose};
use crate::link::{self, LinkPlan};
use crate::model::{Arch, FileKind};
use crate::project::LinkSet;
use crate::toolkit::ToolContext;
use crate::{source, store};

/// The time limit of the search, which only improves a hint and must not delay the diagnostics.
const SEARCH_TIME: Duration = Duration::from_secs(2);

const MAX_NEIGHBOURS: usize = 300;

const MAX_FILE_SIZE: u64 = 16 << 20;

/// The extensions of the files to search, in order. Sources come first, as LTO can optimize them.
const EXTENSIONS: [&str; 8] = ["cu", "ltoir", "fatbin", "o", "obj", "a", "cubin", "ptx"];

/// Finds a file that defines each name, among the disabled inputs and the files next to any input.
pub(super) fn providers(
    plan: &LinkPlan,
    names: &[&str],
    context: ToolContext,
) -> Vec<Option<PathBuf>> {
    if names.is_empty() {
        return Vec::new();
    }
    let started = Instant::now();
    let mut searched = Vec::new();
    for path in candidates(&plan.set) {
        if started.elapsed() >= SEARCH_TIME {
            break;
        }
        let defined = store::search_without_inputs(|| defines(&path, names, plan.arch, context));
        let count = defined.iter().filter(|&&is_defined| is_defined).count();
        searched.push((Reverse(count), path, defined));
        if count == names.len() {
            break;
        }
    }
    // One file that defines every name is better than two, which may define some names twice.
    searched.sort_by_key(|(count, ..)| *count);
    let providers = (0..names.len()).map(|index| {
        let mut files = searched.iter();
        let (_, path, _) = files.find(|(.., defined)| defined.get(index) == Some(&true))?;
        Some(path.clone())
    });
    providers.collect()
}

/// Returns whether the file defines each name. The list is empty if the file is not linkable.
fn defines(path: &Path, names: &[&str], arch: Arch, context: ToolContext) -> Vec<bool> {
    let opened = inspect::open_with(path, inspect::LooseCodeSearch::Nowhere);
    let Some(file) = opened.ok().filter(CodeFile::is_linkable) else {
        return Vec::new();
    };
    if file.kind == FileKind::Source {
        return source::seems_to_export(&file.text().unwrap_or_default(), names);
    }
    let mut exported = BTreeSet::new();
    for bundle in &file.fatbins {
        let entries = file.entries_in(bundle.entries.clone());
        let fitting = entries.filter(|entry| entry.arch.ir_fits(arch));
        let symbols = choose(fitting, EntryPurpose::Symbols(arch))
            .and_then(|entry| link::symbols_of(entry, context));
        exported.extend(symbols.unwrap_or_default().exported().map(str::to_owned));
    }
    names.iter().map(|&name| exported.contains(name)).collect()
}

/// Lists the files to search. A file with the same stem as a linked input is skipped, because it
/// probably has the same definitions.
fn candidates(set: &LinkSet) -> Vec<PathBuf> {
    let linked = set.enabled_inputs().map(|input| &input.path);
    let linked: BTreeSet<PathBuf> = linked.map(|path| path.with_extension("")).collect();
    let folders = set.inputs.iter().filter_map(|input| input.path.parent());
    let is_small = |path: &Path| {
        path.metadata()
            .is_ok_and(|file| file.len() <= MAX_FILE_SIZE)
    };
    let mut neighbours = Vec::new();
    for folder in folders.collect::<BTreeSet<_>>() {
        let Ok(entries) = Path::new(".").join(folder).read_dir() else {
            continue;
        };
        for entry in entries.flatten().take(10 * MAX_NEIGHBOURS) {
            let path = folder.join(entry.file_name());
            let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
            if let Some(rank) = EXTENSIONS.iter().position(|known| extension == *known)
                && !linked.contains(&path.with_extension(""))
                && is_small(&path)
            {
                neighbours.push((rank, path));
            }
        }
    }
    neighbours.sort();
    let disabled = set.inputs.iter().filter(|input| !input.enabled);
    let mut paths: Vec<_> = disabled.map(|input| input.path.clone()).collect();
    paths.retain(|path| is_small(path));
    paths.extend(neighbours.into_iter().map(|(_, path)| path));
    paths.truncate(MAX_NEIGHBOURS);
    paths
}
