//! Finds global accesses whose lanes lie far apart.
//!
//! Extra sectors alone are no fault: four loads of one `float4`'s fields take four times the ideal,
//! and cost nothing. Time is lost if most of each sector is never used, or if a request touches so
//! many cache lines that L1 needs a cycle for every lane.

use foldhash::{HashMap, HashSet};

use super::work::SECTOR_WEIGHT;
use super::{CodeFinding, LaneSpread, RoutineFacts, SlowPattern};
use crate::code::lanes::{AccessSpace, AddressSample, MemoryAccess, SECTOR_SIZE, lanes_of};

const LINE_SIZE: u32 = 128;
/// With fewer active lanes, an access is a detail of its kernel.
const MIN_LANES: usize = 16;
const MIN_SCATTERED_LINES: usize = 16;
const MIN_SCATTERED_RATIO: f64 = 4.0;

/// The bytes of each cache line that the wasteful accesses of one block touch, as a bit mask.
/// They are listed for all accesses together under the size 0, and for those of each size.
type LineUsage = HashMap<(u32, u32), u128>;

pub(super) fn find(facts: &RoutineFacts) -> Vec<CodeFinding> {
    let wasteful = facts.accesses().filter(|access| {
        access.kind.space == AccessSpace::Global
            && access.cost.is_some_and(|it| it.waste().is_some())
    });
    let mut usage = LineUsage::default();
    for access in wasteful.clone() {
        let bytes = u128::MAX >> (LINE_SIZE - access.kind.bytes);
        for sample in facts.lanes.samples(access).iter().filter(|it| it.is_round) {
            for address in sample.addresses() {
                for size in [0, access.kind.bytes] {
                    *usage.entry((address / LINE_SIZE, size)).or_default() |=
                        bytes << (address % LINE_SIZE);
                }
            }
        }
    }
    wasteful.filter_map(|it| judge(facts, it, &usage)).collect()
}

fn judge(facts: &RoutineFacts, access: &MemoryAccess, usage: &LineUsage) -> Option<CodeFinding> {
    let cost = access.cost?;
    let samples = facts.lanes.samples(access);
    let first = samples.first()?;
    let (addresses, lanes) = first.warps().next()?;
    let addresses: Vec<_> = lanes_of(lanes).map(|lane| addresses[lane]).collect();
    let count = first.count_with(access.kind, |address| address);
    if addresses.len() < MIN_LANES {
        return None;
    }
    let lines: HashSet<_> = addresses.iter().map(|it| it / LINE_SIZE).collect();
    let sectors: HashSet<_> = addresses.iter().map(|it| it / SECTOR_SIZE).collect();
    let used_of_sector = |sector: &u32| {
        let line = usage.get(&(sector / 4, 0)).copied().unwrap_or(0);
        ((line >> (sector % 4 * SECTOR_SIZE)) as u32).count_ones()
    };
    let used: u32 = sectors.iter().map(used_of_sector).sum();
    let step = step_of(samples);
    let is_swept = step.is_some_and(|step| step < SECTOR_SIZE);
    let is_stepped = step.is_some_and(|step| step <= LINE_SIZE);
    let is_sparse = !is_swept && 2 * used <= sectors.len() as u32 * SECTOR_SIZE;
    let is_scattered = count.ratio() >= MIN_SCATTERED_RATIO && lines.len() >= MIN_SCATTERED_LINES;

    let gaps = addresses.windows(2).map(|pair| pair[0].abs_diff(pair[1]));
    let stride = gaps.filter(|&gap| gap > 0).min()?;
    let spread = if cost.has_unknown_stride {
        // In `x[i * incx]` the stride may well be 1. It is a row's length only if some other index
        // runs along the row.
        let line = usage.get(&(addresses[0] / LINE_SIZE, access.kind.bytes))?;
        let is_row_used = line.count_ones() >= 4 * access.kind.bytes;
        let is_moved_along = is_stepped || moves_with_block(samples);
        (is_scattered && (is_row_used || is_moved_along)).then_some(LaneSpread::Rows {
            length: None,
            is_swept: is_stepped,
        })?
    } else if is_sparse && stride <= LINE_SIZE {
        LaneSpread::Sparse(stride)
    } else {
        (is_scattered || is_sparse).then_some(LaneSpread::Rows {
            length: Some(stride),
            is_swept: is_stepped,
        })?
    };
    // Sectors that are used later on are in L1 by then.
    let weight = if is_sparse { 1.0 } else { 0.5 } * SECTOR_WEIGHT;
    let extra = cost.least.per_request() - cost.least.ideal_per_request();
    let work = extra * weight * facts.work.frequency(access.instruction);
    let kind = access.kind;
    let pattern = SlowPattern::Uncoalesced { kind, cost, spread };
    Some(CodeFinding::new(pattern, access.instruction, work))
}

/// Returns how far an access moves from one pass of its loop to the next.
fn step_of(samples: &[AddressSample]) -> Option<u32> {
    let round = samples.iter().filter(|sample| sample.is_round);
    let mut starts = round.filter_map(|sample| sample.addresses().next());
    let first = starts.next()?;
    starts
        .map(|start| start.abs_diff(first))
        .find(|&step| step > 0)
}

/// Returns true if the block's index moves an access within a cache line.
fn moves_with_block(samples: &[AddressSample]) -> bool {
    let [round, odd] = [true, false].map(|is_round| {
        let sample = samples.iter().find(|sample| sample.is_round == is_round)?;
        Some(sample.addresses().next()? % LINE_SIZE)
    });
    round != odd
}
