//! Finds bank conflicts in shared memory, and a layout that removes them.
//!
//! Each candidate layout is tried on the addresses of all known accesses to the same array. A conflict
//! that no layout removes is not reported.

use std::collections::HashMap;
use std::ops::Range;

use super::work::WAVEFRONT_WEIGHT;
use super::{BankCure, CodeFinding, RoutineFacts, SlowPattern};
use crate::code::lanes::{
    AccessAction, AccessKind, AccessSpace, AddressSample, MemoryAccess, WAVEFRONT_SIZE, lanes_of,
};

/// The higher bits of a shared address name a block of the cluster.
const OFFSET_MASK: u32 = 0xff_ffff;
/// These bound the time that one routine takes.
const MAX_SEARCHES: usize = 16;
const MAX_CHECKED_PATTERNS: usize = 48;

/// The accesses whose addresses overlap, which are taken to be those of one array.
struct SharedArray<'a> {
    bytes: Range<u32>,
    accesses: Vec<(&'a MemoryAccess, &'a AddressSample)>,
}

pub(super) fn find(facts: &RoutineFacts) -> Vec<CodeFinding> {
    let mut findings = Vec::new();
    let has_conflict = |access: &MemoryAccess| {
        access.kind.space == AccessSpace::Shared
            && !matches!(
                access.kind.action,
                AccessAction::Atomic | AccessAction::Count
            )
            && access.cost.is_some_and(|cost| cost.waste().is_some())
    };
    if !facts.accesses().any(has_conflict) {
        return findings;
    }
    let mut searches = 0;
    for array in shared_arrays(facts) {
        let mut cures = HashMap::new();
        for &(access, sample) in array.accesses.iter().filter(|(it, _)| has_conflict(it)) {
            let Some(cost) = access.cost else { continue };
            let rows = likely_rows(sample);
            let key = (rows.clone(), access.kind.bytes, cost.least.actual);
            let cure = *cures.entry(key).or_insert_with(|| {
                searches += 1;
                (searches <= MAX_SEARCHES).then(|| array.cure(facts, access, sample, &rows))?
            });
            if let Some(cure) = cure {
                let extra = cost.least.per_request() - cost.least.ideal_per_request();
                let work = extra * WAVEFRONT_WEIGHT * facts.work.frequency(access.instruction);
                let kind = access.kind;
                let pattern = SlowPattern::BankConflict { kind, cost, cure };
                findings.push(CodeFinding::new(pattern, access.instruction, work));
            }
        }
    }
    findings
}

fn shared_arrays<'a>(facts: &RoutineFacts<'a>) -> Vec<SharedArray<'a>> {
    let mut single = Vec::new();
    for access in facts
        .accesses()
        .filter(|it| it.kind.space == AccessSpace::Shared)
    {
        let samples = facts.lanes.samples(access).iter().filter(|it| it.is_round);
        let offsets = samples.clone().flat_map(AddressSample::addresses);
        let offsets = offsets.map(|address| address & OFFSET_MASK);
        let (first, last) = offsets.fold((u32::MAX, 0), |(a, b), it| (a.min(it), b.max(it)));
        // The pass with the worst conflict stands for the access.
        let worst = samples.max_by_key(|it| it.count_with(access.kind, |address| address).actual);
        single.extend(worst.map(|sample| SharedArray {
            bytes: first..last + access.kind.bytes,
            accesses: vec![(access, sample)],
        }));
    }
    single.sort_by_key(|array| array.bytes.start);
    let mut arrays: Vec<SharedArray> = Vec::new();
    for next in single {
        match arrays
            .last_mut()
            .filter(|last| next.bytes.start < last.bytes.end)
        {
            Some(last) => {
                last.bytes.end = last.bytes.end.max(next.bytes.end);
                last.accesses.extend(next.accesses);
            }
            None => arrays.push(next),
        }
    }
    arrays
}

/// Returns the lengths that the array's rows may have, the likeliest first. The first is the least
/// distance between lanes that are not neighbours in memory.
fn likely_rows(sample: &AddressSample) -> Vec<u32> {
    let mut addresses = Vec::new();
    if let Some((all, lanes)) = sample.warps().next() {
        addresses.extend(lanes_of(lanes).map(|lane| all[lane]));
    }
    addresses.sort_unstable();
    let mut distances = Vec::new();
    let mut run_start = addresses.first().copied().unwrap_or(0);
    for pair in addresses.windows(2).filter(|pair| pair[1] - pair[0] > 16) {
        distances.push(pair[1] - std::mem::replace(&mut run_start, pair[1]));
    }
    let mut rows = Vec::from_iter(distances.into_iter().min());
    if rows != [WAVEFRONT_SIZE] {
        rows.push(WAVEFRONT_SIZE);
    }
    rows
}

impl SharedArray<'_> {
    /// Returns the simplest layout that removes most of a conflict, and adds little elsewhere.
    fn cure(
        &self,
        facts: &RoutineFacts,
        access: &MemoryAccess,
        sample: &AddressSample,
        rows: &[u32],
    ) -> Option<BankCure> {
        let patterns = self.patterns(facts)?;
        let weigh = |layout: Option<BankCure>| -> f64 {
            let each = patterns.iter();
            each.map(|&(kind, sample, frequency)| frequency * self.excess(kind, sample, layout))
                .sum()
        };
        let mut least_excess = weigh(None);
        let mut best = None;
        for mut layout in self.layouts(access.kind, rows) {
            let after = sample.count_with(access.kind, |it| self.moved(it, Some(layout)));
            if after.ratio() >= 2.0 {
                continue;
            }
            let excess = weigh(Some(layout));
            if excess < least_excess / 2.0 {
                layout.wavefronts = after.per_request();
                least_excess = excess;
                best = Some(layout);
            }
        }
        best
    }

    /// Returns the wavefronts beyond the ideal that a request takes in a layout. A vector that the
    /// layout no longer aligns takes several requests.
    fn excess(&self, kind: AccessKind, sample: &AddressSample, layout: Option<BankCure>) -> f64 {
        let bytes = layout.map_or(kind.bytes, |layout| layout.unit.min(kind.bytes));
        let count = sample.count_with(AccessKind { bytes, ..kind }, |it| self.moved(it, layout));
        f64::from(kind.bytes / bytes) * (count.per_request() - count.ideal_per_request())
    }

    /// Returns one access for each pattern of lanes, with the frequency of all that it stands for.
    /// Returns `None` if there are too many to check.
    fn patterns(&self, facts: &RoutineFacts) -> Option<Vec<(AccessKind, &AddressSample, f64)>> {
        let mut patterns = Vec::new();
        let mut positions = HashMap::new();
        for &(access, sample) in &self.accesses {
            let first = sample.addresses().next()?;
            let distances: Vec<_> = sample
                .addresses()
                .take(32)
                .map(|it| it.wrapping_sub(first))
                .collect();
            let position = *positions
                .entry((distances, access.kind.bytes))
                .or_insert(patterns.len());
            if position == patterns.len() {
                patterns.push((access.kind, sample, 0.0));
            }
            patterns[position].2 += facts.work.frequency(access.instruction);
        }
        (patterns.len() <= MAX_CHECKED_PATTERNS).then_some(patterns)
    }

    /// Returns the layouts to try: paddings first, since they take the smallest edit.
    fn layouts(&self, conflicting: AccessKind, rows: &[u32]) -> Vec<BankCure> {
        let kinds = self.accesses.iter().map(|(access, _)| access.kind);
        // The compiler splits the vectors that it has made, but a matrix or a copy must stay whole.
        let whole = kinds
            .clone()
            .filter(|it| it.matrices.is_some() || it.action == AccessAction::Copy);
        let least_unit = whole
            .map(|it| it.bytes)
            .fold(conflicting.bytes.max(4), u32::max);
        let elements = kinds.map(|kind| {
            if kind.matrices.is_some() {
                2
            } else {
                kind.bytes
            }
        });
        let element = elements.min().unwrap_or(4);
        let layout = |row, padding, unit| BankCure {
            row,
            padding,
            unit,
            element,
            wavefronts: 0.0,
            checked: self.accesses.len(),
        };
        let mut layouts = Vec::new();
        for &row in rows.iter().filter(|&row| row % least_unit == 0) {
            for padding in [4, 8, 16, 32] {
                if padding >= least_unit && 2 * padding <= row {
                    layouts.push(layout(row, Some(padding), padding));
                }
            }
        }
        for &row in rows.iter().filter(|&row| row % WAVEFRONT_SIZE == 0) {
            layouts.push(layout(row, None, least_unit));
        }
        layouts
    }

    /// Returns where an address would be in another layout.
    fn moved(&self, address: u32, layout: Option<BankCure>) -> u32 {
        let Some(layout) = layout else { return address };
        let offset = (address & OFFSET_MASK).wrapping_sub(self.bytes.start);
        let row = offset / layout.row;
        self.bytes.start.wrapping_add(match layout.padding {
            Some(padding) => offset.wrapping_add(row.wrapping_mul(padding)),
            None => offset ^ (row.wrapping_mul(layout.unit) % WAVEFRONT_SIZE),
        })
    }
}
