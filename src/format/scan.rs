//! Searching a region for device code that no table points to.

use std::ops::Range;

use memchr::memmem::Finder;
use rayon::prelude::*;

use super::Region;
use super::fatbin::{self, Container};

/// Small enough to stay in the processor's cache between the read and the search.
const CHUNK: u64 = 128 << 10;

/// The containers that a library keeps among its data and loads by itself.
pub(crate) fn hidden_containers(region: &Region, within: Range<u64>) -> Vec<Container> {
    let finder = Finder::new(&fatbin::SIGNATURE);
    let chunks = (within.end.saturating_sub(within.start)).div_ceil(CHUNK);
    let hits: Vec<u64> = (0..chunks as usize)
        .into_par_iter()
        .with_min_len(16)
        .map_init(Vec::new, |buffer, index| {
            let start = within.start + index as u64 * CHUNK;
            matches_in_chunk(region, start..within.end, &finder, buffer)
        })
        .flatten_iter()
        .collect();

    let mut containers: Vec<Container> = Vec::new();
    for hit in hits {
        if containers.last().is_none_or(|last| last.extent.end <= hit) {
            containers.extend(fatbin::read_intact_container(region, hit));
        }
    }
    containers
}

/// The first place where `needle` stands and `accept` agrees.
pub(super) fn find(
    region: &Region,
    within: Range<u64>,
    needle: &[u8],
    accept: impl Fn(u64) -> bool,
) -> Option<u64> {
    let finder = Finder::new(needle);
    let mut buffer = Vec::new();
    let starts = within.clone().step_by(CHUNK as usize);
    starts
        .flat_map(|start| matches_in_chunk(region, start..within.end, &finder, &mut buffer))
        .find(|&hit| accept(hit))
}

/// The matches that begin in the first chunk of `rest`.
fn matches_in_chunk(
    region: &Region,
    rest: Range<u64>,
    finder: &Finder,
    buffer: &mut Vec<u8>,
) -> Vec<u64> {
    let overlap = finder.needle().len() as u64 - 1;
    buffer.resize((CHUNK + overlap).min(rest.end - rest.start) as usize, 0);
    if region.read_into(rest.start, buffer, "a section").is_err() {
        return Vec::new();
    }
    let hits = finder.find_iter(buffer);
    hits.map(|index| rest.start + index as u64).collect()
}
