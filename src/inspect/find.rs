//! Finds a function by any form of its name, without indexing the file.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::cache::IndexCache;
use super::index::{FunctionIndex, SymbolName, WordFilter};
use super::{CodeFile, ParallelScan, ReadError};
use crate::model::{Cancelled, name};

/// A function that was found, with the (file, entry) indices of the entries that contain it.
#[derive(Serialize, Deserialize)]
pub(crate) struct FunctionMatch {
    pub name: SymbolName,
    pub locations: Vec<(usize, usize)>,
}

/// Returns the functions that best match `query`, among the given entries of each file.
pub(crate) fn functions(
    files: &[(&CodeFile, Vec<usize>)],
    query: &str,
    scan: ParallelScan,
    faults: &mut Vec<ReadError>,
) -> Result<Vec<FunctionMatch>, Cancelled> {
    let cache = match files {
        [(file, entries)] => IndexCache::of(file, entries, &format!("find {query}")),
        _ => None,
    };
    if let Some(found) = cache.as_ref().and_then(IndexCache::load) {
        return Ok(found);
    }
    let found = search(files, query, scan, faults)?;
    if let Some(cache) = cache.filter(|_| faults.is_empty()) {
        cache.store(&found);
    }
    Ok(found)
}

fn search(
    files: &[(&CodeFile, Vec<usize>)],
    query: &str,
    scan: ParallelScan,
    faults: &mut Vec<ReadError>,
) -> Result<Vec<FunctionMatch>, Cancelled> {
    // A mangled name matches only itself, so all other names can be dropped early.
    let is_mangled = query.starts_with("_Z") && name::demangle(query) != query;
    let mut places: BTreeMap<String, Vec<(usize, usize)>> = BTreeMap::new();
    for (file_index, (file, entries)) in files.iter().enumerate() {
        let lists = scan.map(file, entries, |entry, unpacker| {
            let mut names = entry.function_names(unpacker)?;
            names.retain(|name| !is_mangled || name == query);
            Ok(names)
        })?;
        for (&entry, names) in entries.iter().zip(lists) {
            match names {
                Ok(names) => {
                    for name in names {
                        places.entry(name).or_default().push((file_index, entry));
                    }
                }
                Err(fault) => faults.push(fault),
            }
        }
    }
    Ok(best_matches(places, query))
}

/// Returns the best matches among the functions of each file's index and the `earlier` matches.
/// An earlier match keeps its own locations.
pub(crate) fn in_indices(
    indices: &[FunctionIndex],
    earlier: Vec<FunctionMatch>,
    query: &str,
) -> Vec<FunctionMatch> {
    let mut places: BTreeMap<String, Vec<(usize, usize)>> = BTreeMap::new();
    for (file, index) in indices.iter().enumerate() {
        for row in &index.rows {
            let name = index.name(row.name).mangled.to_string();
            places
                .entry(name)
                .or_default()
                .push((file, row.entry as usize));
        }
    }
    for found in earlier {
        places.insert(found.name.mangled.to_string(), found.locations);
    }
    best_matches(places, query)
}

fn best_matches(places: BTreeMap<String, Vec<(usize, usize)>>, query: &str) -> Vec<FunctionMatch> {
    let named = places.into_iter();
    let named = named.map(|(name, places)| (SymbolName::new(name.into()), places));
    let found = closest(named.collect(), query).into_iter();
    found
        .map(|(name, places)| FunctionMatch {
            name,
            locations: places,
        })
        .collect()
}

/// Keeps the items whose names best match `query`.
pub(crate) fn closest<T: Send>(mut all: Vec<(SymbolName, T)>, query: &str) -> Vec<(SymbolName, T)> {
    if let Some(exact) = all.iter().position(|(name, _)| &*name.mangled == query) {
        return vec![all.swap_remove(exact)];
    }
    let words = WordFilter::new(query);
    let compact = without_spaces(query);
    let score = |item: (SymbolName, T)| Some((match_rank(&item.0, &compact, &words)?, item));
    let scored: Vec<_> = all.into_par_iter().filter_map(score).collect();
    let best = scored.iter().map(|(score, _)| *score).min();
    let winners = scored.into_iter().filter(|(score, _)| Some(*score) == best);
    winners.map(|(_, item)| item).collect()
}

/// Scores a match, lower being closer: the whole signature, then the name without parameters (with
/// or without its namespace and template arguments), then any name that contains the words.
fn match_rank(name: &SymbolName, compact: &str, words: &WordFilter) -> Option<u8> {
    let ends_with_it = |text: &str| {
        text.strip_suffix(compact)
            .is_some_and(|rest| rest.is_empty() || rest.ends_with("::"))
    };
    if compact.contains('(') && ends_with_it(&without_spaces(name.demangled())) {
        return Some(0);
    }
    let is_instance = || {
        compact.contains('<')
            && ends_with_it(&without_spaces(&name::without_parameters(&name.mangled)))
    };
    if ends_with_it(name.family()) || is_instance() {
        return Some(1);
    }
    words.matches(name).then_some(2)
}

fn without_spaces(text: &str) -> String {
    text.replace(' ', "")
}
