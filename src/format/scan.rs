//! Searches a region for device code that no table points to.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use memchr::memmem::Finder;
use rayon::prelude::*;

use super::fatbin::{self, FatbinContainer};
use super::limits::MAX_ENTRIES;
use super::search::{CHUNK, OVERLAP, matches, read_chunk};
use super::{ByteRegion, frame};

const NEARBY: u64 = 4 << 10;

/// Each thread searches this many bytes at a time.
const STRIPE: u64 = 8 << 20;

/// Finds the code that a library stores in its data and loads by itself: fatbins, and
/// zstd-compressed cubins without a fatbin.
pub(crate) fn embedded_containers(region: &ByteRegion, within: Range<u64>) -> Vec<FatbinContainer> {
    let stripes = (within.end.saturating_sub(within.start)).div_ceil(STRIPE);
    // A stripe that begins inside a container can count its payloads again, hence the margin.
    let found = AtomicUsize::new(0);
    let search = |stripe: usize| {
        if found.load(Relaxed) > 2 * MAX_ENTRIES {
            return Vec::new();
        }
        let containers = search_stripe(region, within.start + stripe as u64 * STRIPE..within.end);
        let entries = containers.iter().map(|it| it.entries.len()).sum();
        found.fetch_add(entries, Relaxed);
        containers
    };
    let stripes = (0..stripes as usize).into_par_iter();
    let mut containers: Vec<FatbinContainer> = stripes.flat_map_iter(search).collect();
    // A stripe that begins inside a container mistakes its payloads for bare frames.
    containers.dedup_by(|later, earlier| later.extent.start < earlier.extent.end);
    containers
}

/// Finds the containers that begin in the first stripe of `rest`. Their contents are skipped, which
/// saves most of the reading in a library that is mostly device code.
fn search_stripe(region: &ByteRegion, rest: Range<u64>) -> Vec<FatbinContainer> {
    let fatbins = Finder::new(&fatbin::SIGNATURE);
    let frames = Finder::new(&frame::MAGIC);
    let end = rest.end.min(rest.start + STRIPE);
    let mut containers = Vec::new();
    let mut buffer = Vec::new();
    let mut at = rest.start;
    let mut step = CHUNK;
    // Many false matches can lead into one long chain of entries or blocks.
    let mut wasted = 0;
    while at < end {
        let length = step.min(end - at);
        let chunk = read_chunk(region, at..rest.end.min(at + length + OVERLAP), &mut buffer);
        let mut hits = [matches(&fatbins, chunk, at), matches(&frames, chunk, at)].concat();
        hits.sort_unstable();
        let chunk_end = at + length;
        let mut read_to = at;
        for hit in hits.into_iter().filter(|&hit| hit < chunk_end) {
            if hit >= read_to
                && wasted <= MAX_ENTRIES
                && let Some(container) = fatbin::read_intact_container(region, hit, &mut wasted)
                    .or_else(|| frame::packed_cubin(region, hit..rest.end, &mut wasted))
            {
                read_to = container.extent.end;
                containers.push(container);
            }
        }
        // The next container usually follows closely.
        step = if read_to > chunk_end { NEARBY } else { CHUNK };
        at = read_to.max(chunk_end);
    }
    containers
}
