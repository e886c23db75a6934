//! Finding a function by whatever name a person has for it, without indexing the file.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::index::{Name, Words};
use super::kept::Kept;
use super::{CodeFile, Fault, ParallelScan};
use crate::model::{Cancelled, name};

/// A function, and the entries that have it, as indices of a file and of an entry in it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Match {
    pub name: Name,
    pub places: Vec<(usize, usize)>,
}

/// The functions that `wanted` names best, among the given entries of each file.
pub(crate) fn functions(
    files: &[(&CodeFile, Vec<usize>)],
    wanted: &str,
    scan: ParallelScan,
    faults: &mut Vec<Fault>,
) -> Result<Vec<Match>, Cancelled> {
    let kept = match files {
        [(file, entries)] => Kept::of(file, entries, &format!("find {wanted}")),
        _ => None,
    };
    if let Some(found) = kept.as_ref().and_then(Kept::load) {
        return Ok(found);
    }
    let found = search(files, wanted, scan, faults)?;
    kept.filter(|_| faults.is_empty())
        .inspect(|kept| kept.store(&found));
    Ok(found)
}

fn search(
    files: &[(&CodeFile, Vec<usize>)],
    wanted: &str,
    scan: ParallelScan,
    faults: &mut Vec<Fault>,
) -> Result<Vec<Match>, Cancelled> {
    // A mangled name matches itself or nothing, so the others need not be kept.
    let is_mangled = wanted.starts_with("_Z") && name::demangle(wanted) != wanted;
    let mut places: BTreeMap<String, Vec<(usize, usize)>> = BTreeMap::new();
    for (file_index, (file, entries)) in files.iter().enumerate() {
        let lists = scan.map(file, entries, |entry, unpacker| {
            let mut names = entry.function_names(unpacker)?;
            names.retain(|name| !is_mangled || name == wanted);
            Ok(names)
        })?;
        for (&entry, names) in entries.iter().zip(lists) {
            match names {
                Ok(names) => names
                    .into_iter()
                    .for_each(|name| places.entry(name).or_default().push((file_index, entry))),
                Err(fault) => faults.push(fault),
            }
        }
    }
    let named = places
        .into_iter()
        .map(|(name, places)| (Name::new(name.into()), places));
    let found = closest(named.collect(), wanted).into_iter();
    Ok(found.map(|(name, places)| Match { name, places }).collect())
}

/// Those that `wanted` names best.
pub(crate) fn closest<T: Send>(mut all: Vec<(Name, T)>, wanted: &str) -> Vec<(Name, T)> {
    if let Some(exact) = all.iter().position(|(name, _)| &*name.mangled == wanted) {
        return vec![all.swap_remove(exact)];
    }
    let (words, compact) = (Words::new(wanted), without_spaces(wanted));
    let grade = |item: (Name, T)| Some((closeness(&item.0, &compact, &words)?, item));
    let graded: Vec<_> = all.into_par_iter().filter_map(grade).collect();
    let best = graded.iter().map(|(grade, _)| *grade).min();
    let winners = graded.into_iter().filter(|(grade, _)| Some(*grade) == best);
    winners.map(|(_, item)| item).collect()
}

/// Lower is closer: the whole signature, then the name without parameters, with or without its
/// namespace and template arguments, then any name that has the words.
fn closeness(name: &Name, compact: &str, words: &Words) -> Option<u8> {
    let ends_with_it = |text: &str| {
        text.strip_suffix(compact)
            .is_some_and(|rest| rest.is_empty() || rest.ends_with("::"))
    };
    if compact.contains('(') && ends_with_it(&without_spaces(name.readable())) {
        return Some(0);
    }
    let is_instance = || {
        compact.contains('<')
            && ends_with_it(&without_spaces(&name::without_parameters(&name.mangled)))
    };
    if ends_with_it(name.family()) || is_instance() {
        return Some(1);
    }
    words.are_in(name).then_some(2)
}

fn without_spaces(text: &str) -> String {
    text.replace(' ', "")
}
