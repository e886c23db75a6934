//! Finds bank conflicts in shared memory, and a layout that removes them.
//!
//! Each candidate layout is tried on the addresses of all known accesses to the same array. A conflict
//! that no layout removes is not reported.

use std::collections::HashMap;
use std::ops::Range;

use super::work::WAVEFRONT_WEIGHT;
use super::{BankCure, CodeFinding, RoutineFacts, SlowPattern};
use crate::code::lanes::{
    AccessAction, AccessSpace, AddressSample, MemoryAccess, WAVEFRONT_SIZE, lanes_of,
};

/// The higher bits of a shared address name a block of the cluster.
const OFFSET_MASK: u32 = 0xff_ffff;
/// These bound the time that one routine takes.
const MAX_SEARCHES: usize = 16;
const MAX_CHECKED_PATTERNS: usize = 24;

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
        let patterns = self.patterns(facts);
        let weigh = |layout: Option<BankCure>| -> f64 {
            let each = patterns.iter().map(|(access, sample, frequency)| {
                let count = sample.count_with(access.kind, |it| self.moved(it, layout));
                frequency * (count.per_request() - count.ideal_per_request())
            });
            each.sum()
        };
        let before = sample.count_with(access.kind, |address| address);
        let mut least_excess = weigh(None);
        let mut best = None;
        for mut layout in self.layouts(rows) {
            let after = sample.count_with(access.kind, |it| self.moved(it, Some(layout)));
            if 2 * after.actual > before.actual {
                continue;
            }
            let excess = weigh(Some(layout));
            if excess < 0.75 * least_excess {
                layout.wavefronts = after.per_request();
                least_excess = excess;
                best = Some(layout);
            }
        }
        best
    }

    /// Returns one access for each line and cost, with the frequency of all that it stands for.
    fn patterns(&self, facts: &RoutineFacts) -> Vec<(&MemoryAccess, &AddressSample, f64)> {
        let key = |access: &MemoryAccess| {
            let line = facts.routine.instructions[access.instruction]
                .source_lines
                .first();
            (line, access.kind, access.cost.map(|cost| cost.least))
        };
        let mut patterns: Vec<(&MemoryAccess, &AddressSample, f64)> = Vec::new();
        for &(access, sample) in &self.accesses {
            let frequency = facts.work.frequency(access.instruction);
            match patterns
                .iter_mut()
                .find(|(other, ..)| key(other) == key(access))
            {
                Some((.., sum)) => *sum += frequency,
                None => patterns.push((access, sample, frequency)),
            }
        }
        patterns.sort_by(|one, other| other.2.total_cmp(&one.2));
        patterns.truncate(MAX_CHECKED_PATTERNS);
        patterns
    }

    /// Returns the layouts to try: paddings first, since they take the smallest edit.
    fn layouts(&self, rows: &[u32]) -> Vec<BankCure> {
        let widths = self.accesses.iter().map(|(access, _)| access.kind.bytes);
        let unit = widths.max().unwrap_or(4).max(4);
        let layout = |row, padding| BankCure {
            row,
            padding,
            unit,
            wavefronts: 0.0,
            checked: self.accesses.len(),
        };
        let mut layouts = Vec::new();
        for &row in rows.iter().filter(|&row| row % unit == 0) {
            let paddings = [1, 2, 4, 8].map(|units| units * unit).into_iter();
            let paddings = paddings.filter(|&padding| padding <= 32 && 2 * padding <= row);
            layouts.extend(paddings.map(|padding| layout(row, Some(padding))));
        }
        for &row in rows.iter().filter(|&row| row % WAVEFRONT_SIZE == 0) {
            layouts.push(layout(row, None));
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
