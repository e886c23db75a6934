//! Walks fatbin containers entry by entry, and resynchronizes after damage.

use std::ops::Range;

use super::header::{read_entry, read_start};
use super::{FatbinEntry, SIGNATURE};
use crate::format::fields::ByteFields;
use crate::format::limits::{MAX_ENTRIES, MAX_READ_ERRORS};
use crate::format::{ByteRegion, FormatError, Result, search};

const CONTAINER_HEADER: u64 = 16;

/// The readable entries of one fatbin container, and the errors between them.
pub(crate) struct FatbinContainer {
    pub extent: Range<u64>,
    pub entries: Vec<FatbinEntry>,
    /// Each error comes with the offset of the entry that it affects.
    pub errors: Vec<(u64, FormatError)>,
}

/// Reads the containers that fill `within`, back to back or with zeros between them. It stops just
/// past the limits, so that the caller notices and rejects the file.
pub(crate) fn read_containers(region: &ByteRegion, within: Range<u64>) -> Vec<FatbinContainer> {
    let mut containers = Vec::new();
    let (mut at, mut entries, mut faults) = (within.start, 0, 0);
    while at < within.end
        && entries.max(containers.len()) <= MAX_ENTRIES
        && faults <= MAX_READ_ERRORS
    {
        let container = match next_nonzero(region, at..within.end) {
            Ok(None) => break,
            Ok(Some(start)) => read_container(region, start, within.end)
                .unwrap_or_else(|error| skip_damage(region, start..within.end, error)),
            Err(error) => FatbinContainer::damaged(at..within.end, error),
        };
        at = container.extent.end;
        entries += container.entries.len();
        faults += container.errors.len();
        containers.push(container);
    }
    containers
}

/// Reads the container at `offset` only if its entries fill it exactly, which rules out chance
/// matches. On failure, the number of entries that were read is added to `wasted`.
pub(in crate::format) fn read_intact_container(
    region: &ByteRegion,
    offset: u64,
    wasted: &mut usize,
) -> Option<FatbinContainer> {
    let end = container_end(region, offset).ok()?;
    let mut at = offset + CONTAINER_HEADER;
    let mut entries = Vec::new();
    while at < end && entries.len() <= MAX_ENTRIES {
        at = read_entry(region, at, end, &mut entries)
            .inspect_err(|_| *wasted += entries.len())
            .ok()?;
    }
    (!entries.is_empty()).then(|| FatbinContainer::new(offset..end, entries))
}

impl FatbinContainer {
    pub(in crate::format) fn new(extent: Range<u64>, entries: Vec<FatbinEntry>) -> Self {
        Self {
            extent,
            entries,
            errors: Vec::new(),
        }
    }

    fn damaged(extent: Range<u64>, error: FormatError) -> Self {
        let mut container = Self::new(extent, Vec::new());
        container.errors.push((container.extent.start, error));
        container
    }
}

fn skip_damage(region: &ByteRegion, rest: Range<u64>, error: FormatError) -> FatbinContainer {
    let next = search::find_all(region, rest.start + 1..rest.end, &SIGNATURE).next();
    FatbinContainer::damaged(rest.start..next.unwrap_or(rest.end), error)
}

fn next_nonzero(region: &ByteRegion, mut within: Range<u64>) -> Result<Option<u64>> {
    let mut step = 16;
    while !within.is_empty() {
        let len = step.min(within.end - within.start);
        let bytes = region.read(within.start, len, "a fatbin")?;
        if let Some(index) = bytes.iter().position(|&byte| byte != 0) {
            return Ok(Some(within.start + index as u64));
        }
        within.start += len;
        step = 64 << 10;
    }
    Ok(None)
}

fn container_end(region: &ByteRegion, offset: u64) -> Result<u64> {
    let header = region.read(offset, CONTAINER_HEADER, "a fatbin header")?;
    if !header.starts_with(&SIGNATURE) {
        return Err(FormatError::malformed("expected a fatbin header"));
    }
    Ok((offset + CONTAINER_HEADER).saturating_add(header.u64_at(8)))
}

fn read_container(region: &ByteRegion, offset: u64, limit: u64) -> Result<FatbinContainer> {
    let claimed_end = container_end(region, offset)?;
    let end = claimed_end.min(limit).max(offset + CONTAINER_HEADER);
    let mut container = FatbinContainer::new(offset..end, Vec::new());
    let mut at = offset + CONTAINER_HEADER;
    while at < end
        && container.entries.len() <= MAX_ENTRIES
        && container.errors.len() <= MAX_READ_ERRORS
    {
        let error = match read_entry(region, at, end, &mut container.entries) {
            Ok(next) => {
                at = next;
                continue;
            }
            Err(error) => error,
        };
        // Running into the next container means that this one's size is wrong.
        if container_end(region, at).is_ok() {
            let error = FormatError::malformed("the fatbin's size field is too large");
            container.errors.push((offset, error));
            container.extent.end = at;
            return Ok(container);
        }
        let next = next_entry(region, at + 8..end);
        if next.is_some() || claimed_end <= limit {
            container.errors.push((at, error));
        }
        let Some(next) = next else { break };
        at = next;
    }
    if claimed_end > limit {
        let error = FormatError::Truncated {
            what: "the fatbin",
            needed: claimed_end,
            available: limit,
        };
        container.errors.push((at, error));
    }
    Ok(container)
}

/// Finds the next valid entry after a damaged one, by the constant 0x0101 in its header.
fn next_entry(region: &ByteRegion, within: Range<u64>) -> Option<u64> {
    let marks = search::find_all(region, within.start + 2..within.end, &[1, 1]);
    marks.map(|mark| mark - 2).find(|&at| {
        (at - within.start).is_multiple_of(8) && read_start(region, at, within.end).is_ok()
    })
}
