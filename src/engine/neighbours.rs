//! The search for a missing definition among the files near a link.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::inspect::{self, CodeFile, Purpose, choose};
use crate::link::{self, Plan};
use crate::model::{Arch, FileKind};
use crate::project::LinkSet;
use crate::source;
use crate::toolkit::Context;

/// The search for a neighbour is a courtesy, and must not hold up the verdict.
const SEARCH_TIME: Duration = Duration::from_secs(2);

const MOST_NEIGHBOURS: usize = 300;

const LARGEST_NEIGHBOUR: u64 = 16 << 20;

/// For each name, a file that defines it: one that is open but not linked, or one beside an input.
pub(super) fn providers(plan: &Plan, names: &[&str], context: Context) -> Vec<Option<PathBuf>> {
    let (mut offers, started) = (Vec::new(), Instant::now());
    for path in candidates(&plan.set)
        .into_iter()
        .take_while(|_| started.elapsed() < SEARCH_TIME)
    {
        let defined = defines(&path, names, plan.arch, context);
        let count = defined.iter().filter(|&&is_there| is_there).count();
        offers.push((Reverse(count), path, defined));
        if count == names.len() {
            break;
        }
    }
    // One file for all beats two that may then define some of them twice.
    offers.sort_by_key(|(count, ..)| *count);
    let provider = |place| {
        offers
            .iter()
            .find(|(.., defined)| defined.get(place) == Some(&true))
    };
    (0..names.len())
        .map(|place| Some(provider(place)?.1.clone()))
        .collect()
}

fn defines(path: &Path, names: &[&str], arch: Arch, context: Context) -> Vec<bool> {
    let Some(file) = inspect::open_with(path, inspect::Search::Nowhere)
        .ok()
        .filter(CodeFile::is_linkable)
    else {
        return Vec::new();
    };
    if file.kind == FileKind::Source {
        return source::seems_to_export(&file.text().unwrap_or_default(), names);
    }
    let mut exported = BTreeSet::new();
    for bundle in &file.bundles {
        let fitting = file
            .entries_in(bundle.entries.clone())
            .filter(|entry| entry.arch.portable_fits(arch));
        let symbols = choose(fitting, Purpose::Symbols(arch))
            .and_then(|entry| link::symbols_of(entry, context));
        exported.extend(symbols.unwrap_or_default().exported().map(str::to_owned));
    }
    names.iter().map(|&name| exported.contains(name)).collect()
}

/// Sources come first, as LTO sees into them. The source of a linked object would only repeat it.
fn candidates(set: &LinkSet) -> Vec<PathBuf> {
    let linked: BTreeSet<PathBuf> = set
        .enabled_inputs()
        .map(|input| input.path.with_extension(""))
        .collect();
    let folders: BTreeSet<&Path> = set
        .inputs
        .iter()
        .filter_map(|input| input.path.parent())
        .collect();
    let listed = folders.into_iter().flat_map(|folder| {
        let entries = Path::new(".")
            .join(folder)
            .read_dir()
            .into_iter()
            .flatten()
            .flatten();
        entries
            .take(10 * MOST_NEIGHBOURS)
            .map(|entry| folder.join(entry.file_name()))
    });
    let rank = |path: &PathBuf| {
        let extension = path.extension()?.to_ascii_lowercase();
        ["cu", "ltoir", "fatbin", "o", "obj", "a", "cubin", "ptx"]
            .iter()
            .position(|known| extension == *known)
    };
    let is_small = |path: &PathBuf| {
        path.metadata()
            .is_ok_and(|metadata| metadata.len() <= LARGEST_NEIGHBOUR)
    };
    let is_new = |path: &PathBuf| !linked.contains(&path.with_extension(""));
    let mut neighbours: Vec<_> = listed
        .filter(is_new)
        .filter(is_small)
        .filter_map(|path| Some((rank(&path)?, path)))
        .collect();
    neighbours.sort();
    let open = set
        .inputs
        .iter()
        .filter(|input| !input.enabled)
        .map(|input| input.path.clone())
        .filter(is_small);
    open.chain(neighbours.into_iter().map(|(_, path)| path))
        .take(MOST_NEIGHBOURS)
        .collect()
}
