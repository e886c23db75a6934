//! Searches a region for bytes, a chunk at a time.

use std::ops::Range;

use memchr::memmem::Finder;

use super::ByteRegion;
use super::fields::ByteFields;
use crate::model::text;

/// A chunk is small enough to stay in the CPU cache between the read and the search.
pub(super) const CHUNK: u64 = 128 << 10;

/// Chunks overlap by the length of the longest needle minus one.
pub(super) const OVERLAP: u64 = 31;

/// Returns the offsets at which `needle` occurs.
pub(crate) fn find_all<'a>(
    region: &'a ByteRegion,
    within: Range<u64>,
    needle: &'a [u8],
) -> impl Iterator<Item = u64> + 'a {
    let finder = Finder::new(needle);
    let mut buffer = Vec::new();
    let starts = within.clone().step_by(CHUNK as usize);
    starts.flat_map(move |start| {
        let chunk = read_chunk(region, start..within.end, &mut buffer);
        matches(&finder, chunk, start)
    })
}

/// Returns an empty chunk if the read fails.
pub(super) fn read_chunk<'a>(
    region: &ByteRegion,
    rest: Range<u64>,
    buffer: &'a mut Vec<u8>,
) -> &'a [u8] {
    buffer.resize((CHUNK + OVERLAP).min(rest.end - rest.start) as usize, 0);
    match region.read_into(rest.start, buffer, "a section") {
        Ok(()) => buffer,
        Err(_) => &[],
    }
}

/// Returns the matches in a chunk. Those that begin in the overlap belong to the next chunk.
pub(super) fn matches(finder: &Finder, chunk: &[u8], start: u64) -> Vec<u64> {
    let indices = finder.find_iter(chunk).map(|index| index as u64);
    let in_chunk = indices.filter(|&index| index < CHUNK);
    in_chunk.map(|index| start + index).collect()
}

/// Returns every short, NUL-terminated string that begins with `start`.
pub(crate) fn strings_starting(region: &ByteRegion, start: &str) -> Vec<String> {
    let read = |at| Some(text::decode(region.read_up_to(at, 64).ok()?.c_string_at(0)));
    let places = find_all(region, 0..region.len(), start.as_bytes());
    places.filter_map(read).collect()
}
