//! Searching a region for device code that no table points to.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use memchr::memmem::Finder;
use rayon::prelude::*;

use super::fatbin::{self, Container};
use super::limits::MOST_ENTRIES;
use super::search::{CHUNK, OVERLAP, matches, read_chunk};
use super::{Region, frame};

const NEARBY: u64 = 4 << 10;

/// What one thread searches at a time.
const STRIPE: u64 = 8 << 20;

/// The code that a library keeps among its data and loads by itself: fatbins, and cubins packed
/// with zstd that have no fatbin around them.
pub(crate) fn hidden_containers(region: &Region, within: Range<u64>) -> Vec<Container> {
    let stripes = (within.end.saturating_sub(within.start)).div_ceil(STRIPE);
    // Stripes that begin inside one container can count its payloads too, hence the margin.
    let found = AtomicUsize::new(0);
    let search = |stripe: usize| {
        if found.load(Relaxed) > 2 * MOST_ENTRIES {
            return Vec::new();
        }
        let containers = search_stripe(region, within.start + stripe as u64 * STRIPE..within.end);
        found.fetch_add(
            containers
                .iter()
                .map(|container| container.entries.len())
                .sum(),
            Relaxed,
        );
        containers
    };
    let mut containers: Vec<Container> = (0..stripes as usize)
        .into_par_iter()
        .flat_map_iter(search)
        .collect();
    // A stripe that begins inside a container takes its payloads for bare frames.
    containers.dedup_by(|later, earlier| later.extent.start < earlier.extent.end);
    containers
}

/// The containers that begin in the first stripe of `rest`. Their insides are never read, which
/// saves most of the reading in a library that is mostly device code.
fn search_stripe(region: &Region, rest: Range<u64>) -> Vec<Container> {
    let (fatbins, frames) = (Finder::new(&fatbin::SIGNATURE), Finder::new(&frame::MAGIC));
    let (mut containers, mut buffer) = (Vec::new(), Vec::new());
    let (mut at, mut step, end) = (rest.start, CHUNK, rest.end.min(rest.start + STRIPE));
    // False starts can all lead into one long chain of entries or blocks.
    let mut wasted = 0;
    while at < end {
        let length = step.min(end - at);
        let chunk = read_chunk(region, at..rest.end.min(at + length + OVERLAP), &mut buffer);
        let mut hits = [matches(&fatbins, chunk, at), matches(&frames, chunk, at)].concat();
        hits.sort_unstable();
        let (chunk_end, mut read_to) = (at + length, at);
        for hit in hits.into_iter().filter(|&hit| hit < chunk_end) {
            let is_worth_reading = hit >= read_to && wasted <= MOST_ENTRIES;
            let read = || {
                fatbin::read_intact_container(region, hit, &mut wasted)
                    .or_else(|| frame::packed_cubin(region, hit..rest.end, &mut wasted))
            };
            if let Some(container) = is_worth_reading.then(read).flatten() {
                read_to = container.extent.end;
                containers.push(container);
            }
        }
        // After one container the next is usually near.
        (at, step) = if read_to > chunk_end {
            (read_to, NEARBY)
        } else {
            (chunk_end, CHUNK)
        };
    }
    containers
}
