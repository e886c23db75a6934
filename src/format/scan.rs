//! Searching a region for device code that no table points to.

use std::ops::Range;

use memchr::memmem::Finder;
use rayon::prelude::*;

use super::fatbin::{self, Container};
use super::{Region, frame};

/// Small enough to stay in the processor's cache between the read and the search.
const CHUNK: u64 = 128 << 10;

/// The longest needle, less one: what a chunk must read of the next.
const OVERLAP: u64 = 7;

/// The code that a library keeps among its data and loads by itself: fatbins, and cubins packed
/// with zstd that have no fatbin around them.
pub(crate) fn hidden_containers(region: &Region, within: Range<u64>) -> Vec<Container> {
    let finders = [&fatbin::SIGNATURE[..], &frame::MAGIC].map(Finder::new);
    let chunks = (within.end.saturating_sub(within.start)).div_ceil(CHUNK);
    let (fatbins, frames): (Vec<Vec<u64>>, Vec<Vec<u64>>) = (0..chunks as usize)
        .into_par_iter()
        .with_min_len(16)
        .map_init(Vec::new, |buffer, index| {
            let start = within.start + index as u64 * CHUNK;
            let chunk = read_chunk(region, start..within.end, buffer);
            finders
                .each_ref()
                .map(|finder| matches(finder, chunk, start))
                .into()
        })
        .unzip();

    let mut containers: Vec<Container> = Vec::new();
    for hit in fatbins.concat() {
        if containers.last().is_none_or(|last| last.extent.end <= hit) {
            containers.extend(fatbin::read_intact_container(region, hit));
        }
    }
    let is_free = |hit: &u64| {
        let next = containers.partition_point(|container| container.extent.end <= *hit);
        containers
            .get(next)
            .is_none_or(|container| container.extent.start > *hit)
    };
    let free_frames = frames.concat().into_par_iter().filter(is_free);
    let bare: Vec<Container> = free_frames
        .filter_map(|hit| frame::packed_cubin(region, hit..within.end))
        .collect();
    containers.extend(bare);
    containers.sort_by_key(|container| container.extent.start);
    containers.dedup_by(|later, earlier| later.extent.start < earlier.extent.end);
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
        .flat_map(|start| {
            matches(
                &finder,
                read_chunk(region, start..within.end, &mut buffer),
                start,
            )
        })
        .find(|&hit| accept(hit))
}

/// Empty if it cannot be read.
fn read_chunk<'a>(region: &Region, rest: Range<u64>, buffer: &'a mut Vec<u8>) -> &'a [u8] {
    buffer.resize((CHUNK + OVERLAP).min(rest.end - rest.start) as usize, 0);
    match region.read_into(rest.start, buffer, "a section") {
        Ok(()) => buffer,
        Err(_) => &[],
    }
}

/// Those that begin in the overlap belong to the next chunk.
fn matches(finder: &Finder, chunk: &[u8], start: u64) -> Vec<u64> {
    let indices = finder.find_iter(chunk).map(|index| index as u64);
    indices
        .filter(|&index| index < CHUNK)
        .map(|index| start + index)
        .collect()
}
