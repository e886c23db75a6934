//! Walking containers entry by entry, and finding the way again after damage.

use std::ops::Range;

use super::header::{read_entry, read_start};
use super::{Entry, SIGNATURE};
use crate::format::fields::Fields;
use crate::format::limits::{MOST_ENTRIES, MOST_FAULTS};
use crate::format::{FormatError, Region, Result, search};

const CONTAINER_HEADER: u64 = 16;

/// A container's readable entries, and the damage between them.
pub(crate) struct Container {
    pub extent: Range<u64>,
    pub entries: Vec<Entry>,
    /// Each with the offset of the entry that it spoils.
    pub faults: Vec<(u64, FormatError)>,
}

/// Reads the containers that fill `within`, end to end or with zeros between them. It stops
/// just past the limits, for the caller to refuse.
pub(crate) fn read_containers(region: &Region, within: Range<u64>) -> Vec<Container> {
    let mut containers = Vec::new();
    let (mut at, mut entries, mut faults) = (within.start, 0, 0);
    while at < within.end && entries.max(containers.len()) <= MOST_ENTRIES && faults <= MOST_FAULTS
    {
        let container = match next_nonzero(region, at..within.end) {
            Ok(None) => break,
            Ok(Some(start)) => read_container(region, start, within.end)
                .unwrap_or_else(|fault| skip_damage(region, start..within.end, fault)),
            Err(fault) => Container::spoiled(at..within.end, fault),
        };
        at = container.extent.end;
        entries += container.entries.len();
        faults += container.faults.len();
        containers.push(container);
    }
    containers
}

/// The container at `offset`, if its entries fill it exactly. That rules out chance matches.
/// Otherwise the entries that were read in vain are added to `wasted`.
pub(in crate::format) fn read_intact_container(
    region: &Region,
    offset: u64,
    wasted: &mut usize,
) -> Option<Container> {
    let end = container_end(region, offset).ok()?;
    let (mut at, mut entries) = (offset + CONTAINER_HEADER, Vec::new());
    while at < end && entries.len() <= MOST_ENTRIES {
        at = read_entry(region, at, end, &mut entries)
            .inspect_err(|_| *wasted += entries.len())
            .ok()?;
    }
    let container = Container {
        extent: offset..end,
        entries,
        faults: Vec::new(),
    };
    (!container.entries.is_empty()).then_some(container)
}

impl Container {
    fn spoiled(extent: Range<u64>, fault: FormatError) -> Self {
        Self {
            faults: vec![(extent.start, fault)],
            entries: Vec::new(),
            extent,
        }
    }
}

fn skip_damage(region: &Region, rest: Range<u64>, fault: FormatError) -> Container {
    let next = search::find_all(region, rest.start + 1..rest.end, &SIGNATURE).next();
    Container::spoiled(rest.start..next.unwrap_or(rest.end), fault)
}

fn next_nonzero(region: &Region, mut within: Range<u64>) -> Result<Option<u64>> {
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

fn container_end(region: &Region, offset: u64) -> Result<u64> {
    let header = region.read(offset, CONTAINER_HEADER, "a fatbin header")?;
    if !header.starts_with(&SIGNATURE) {
        return Err(FormatError::malformed("no fatbin header starts there"));
    }
    Ok((offset + CONTAINER_HEADER).saturating_add(header.u64_at(8)))
}

fn read_container(region: &Region, offset: u64, limit: u64) -> Result<Container> {
    let claimed_end = container_end(region, offset)?;
    let end = claimed_end.min(limit).max(offset + CONTAINER_HEADER);
    let mut container = Container {
        extent: offset..end,
        entries: Vec::new(),
        faults: Vec::new(),
    };
    let mut at = offset + CONTAINER_HEADER;
    while at < end
        && container.entries.len() <= MOST_ENTRIES
        && container.faults.len() <= MOST_FAULTS
    {
        match read_entry(region, at, end, &mut container.entries) {
            Ok(next) => at = next,
            Err(fault) => {
                // Running into the next container means that this one's size is wrong.
                if container_end(region, at).is_ok() {
                    let fault = FormatError::malformed("the fatbin claims more than it holds");
                    container.faults.push((offset, fault));
                    container.extent.end = at;
                    return Ok(container);
                }
                let Some(next) = next_entry(region, at + 8..end) else {
                    if claimed_end <= limit {
                        container.faults.push((at, fault));
                    }
                    break;
                };
                container.faults.push((at, fault));
                at = next;
            }
        }
    }
    if claimed_end > limit {
        let fault = FormatError::Truncated {
            what: "the fatbin",
            needed: claimed_end,
            available: limit,
        };
        container.faults.push((at, fault));
    }
    Ok(container)
}

/// Finds the next sound entry after a damaged one, by the constant 0x0101 in its header.
fn next_entry(region: &Region, within: Range<u64>) -> Option<u64> {
    let is_entry = |mark: u64| {
        let at = mark - 2;
        let aligned = (at - within.start).is_multiple_of(8);
        aligned && read_start(region, at, within.end).is_ok()
    };
    let marks = within.start + 2..within.end;
    let mark = search::find_all(region, marks, &[1, 1]).find(|&mark| is_entry(mark))?;
    Some(mark - 2)
}
