//! Adds up what the walks of a kernel see: the costs of accesses, and the paths that threads take.

use std::collections::BTreeMap;

use super::access::{AccessCost, AddressSample, MemoryAccess};
use super::machine::StepMachine;
use super::mask::ThreadMask;
use super::sample::SampleLaunch;
use super::traffic::{AccessKind, AccessSpace, RequestCount, WAVEFRONT_SIZE};
use super::value::{LaneNumbers, ThreadValue, ValueSources};
use crate::code::Routine;

/// Each walk keeps the addresses of this many executions of an access.
const MAX_SAMPLES: usize = 3;

/// How a branch divides the warps that reach it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum BranchSplit {
    #[default]
    NotSeen,
    /// Every warp goes both ways each time. The smaller side has at least this share of the lanes.
    Always(f32),
    NotAlways,
}

#[derive(Default)]
pub(super) struct AccessTally {
    is_unknown: bool,
    has_uncertain_lanes: bool,
    has_unknown_stride: bool,
    /// The counts of the walk in progress, in first passes and in sampled passes.
    current: [RequestCount; 2],
    extremes: Option<[RequestCount; 2]>,
    pub samples: Vec<AddressSample>,
}

pub(super) struct LaneTally {
    pub accesses: BTreeMap<(usize, AccessSpace), AccessTally>,
    /// The largest share of the block's warps that has run each basic block at once.
    pub warp_shares: Vec<f32>,
    pub splits: Vec<BranchSplit>,
    /// The most passes that each loop has made, or `None` if its end is not known.
    pub passes: Vec<Option<u32>>,
    /// Only the first shape of the block leaves its addresses.
    pub keeps_samples: bool,
    /// Unrolled code repeats one pattern of lanes at many offsets.
    recent: Vec<(AccessKind, AddressSample, RequestCount)>,
}

impl LaneTally {
    pub fn new(routine: &Routine) -> Self {
        Self {
            accesses: BTreeMap::new(),
            warp_shares: vec![0.0; routine.blocks.len()],
            splits: vec![BranchSplit::NotSeen; routine.blocks.len()],
            passes: vec![Some(0); routine.loops.len()],
            keeps_samples: true,
            recent: Vec::new(),
        }
    }

    pub fn count_block(&mut self, block: usize, threads: &ThreadMask, sample: &SampleLaunch) {
        let share = threads.warps().count() as f32 / sample.warps as f32;
        self.warp_shares[block] = self.warp_shares[block].max(share);
    }

    pub fn count_passes(&mut self, cycle: usize, passes: Option<u32>) {
        self.passes[cycle] = self.passes[cycle].zip(passes).map(|(a, b)| a.max(b));
    }

    pub fn count_branch(&mut self, block: usize, sides: Option<[ThreadMask; 2]>, all: &ThreadMask) {
        let warps = all.warps().count();
        let sides = sides.filter(|[one, other]| one.warps_shared_with(other) == warps);
        let smaller = sides.map(|[one, other]| one.threads().min(other.threads()));
        let share = smaller.map(|threads| threads as f32 / all.threads() as f32);
        self.splits[block] = match (self.splits[block], share) {
            (BranchSplit::NotSeen, Some(share)) => BranchSplit::Always(share),
            (BranchSplit::Always(earlier), Some(share)) => BranchSplit::Always(share.min(earlier)),
            _ => BranchSplit::NotAlways,
        };
    }

    pub fn count_access(
        &mut self,
        at: usize,
        kind: AccessKind,
        machine: &StepMachine,
        is_sampled: bool,
    ) {
        let mut destination: Option<AddressSample> = None;
        for (position, kind) in kind.sides().enumerate() {
            let mut threads = machine.threads;
            let mut are_lanes_certain = machine.are_threads_certain();
            // A copy whose own predicate fails writes zeros, and reads nothing.
            if kind.space == AccessSpace::Global && !machine.step.conditions.is_empty() {
                let condition = machine.condition(0);
                are_lanes_certain &= !condition.depends_on_data(&threads);
                threads = threads & condition.may_hold;
            }
            threads = ThreadMask(threads.0.map(|lanes| kind.used_lanes(lanes)));
            if threads.is_empty() {
                continue;
            }
            let address = machine
                .step
                .addresses
                .get(position)
                .and_then(Option::as_ref);
            let base = address.map_or(ThreadValue::Unknown, |it| machine.address(it));
            let has_unknown_stride =
                base.sources().has_any(ValueSources::STRIDED) && base.varies_in(&threads);
            let sample = known_base(base, kind, &threads).map(|base| AddressSample {
                base,
                offset: address.map_or(0, |address| address.offset),
                threads,
                is_round: machine.sample.is_round,
            });
            let count = sample.as_ref().map(|sample| self.count(kind, sample));
            let tally = self.accesses.entry((at, kind.space)).or_default();
            let Some((sample, mut count)) = sample.zip(count) else {
                tally.is_unknown = true;
                continue;
            };
            let instruction = machine.step.instruction;
            if instruction.has("BYPASS")
                && let Some(destination) = destination.replace(sample.clone())
            {
                count.actual += sample.sectors_split_by(&destination);
            }
            // A compare-and-swap is repeated by the lanes that lost, so its first try stands for it.
            if is_sampled
                && !are_lanes_certain
                && (instruction.has("SPIN") || instruction.has("CAS"))
            {
                continue;
            }
            // It reads and then writes.
            if instruction.has("SPIN") {
                count.actual *= 2;
                count.ideal *= 2;
            }
            tally.has_uncertain_lanes |= !are_lanes_certain;
            tally.has_unknown_stride |= has_unknown_stride;
            tally.current[usize::from(is_sampled)].add(count);
            let same_walk = tally
                .samples
                .iter()
                .filter(|it| it.is_round == sample.is_round);
            if self.keeps_samples && same_walk.count() < MAX_SAMPLES {
                tally.samples.push(sample);
            }
        }
    }

    fn count(&mut self, kind: AccessKind, sample: &AddressSample) -> RequestCount {
        let is_equal = |other: &AddressSample| {
            let is_same_base = match (&sample.base, &other.base) {
                (LaneNumbers::PerThread(one), LaneNumbers::PerThread(two)) => {
                    std::rc::Rc::ptr_eq(one, two)
                }
                (LaneNumbers::Same(_), LaneNumbers::Same(_)) => true,
                _ => false,
            };
            let period = match kind.space {
                AccessSpace::Global => WAVEFRONT_SIZE / 4,
                AccessSpace::Shared => kind.bytes.max(4),
            };
            is_same_base
                && sample.offset % period == other.offset % period
                && sample.threads == other.threads
        };
        let mut recent = self.recent.iter();
        if let Some(found) = recent.rfind(|(other, sample, _)| *other == kind && is_equal(sample)) {
            return found.2;
        }
        let count = sample.count_with(kind, |address| address);
        if self.recent.len() == 16 {
            self.recent.remove(0);
        }
        self.recent.push((kind, sample.clone(), count));
        count
    }

    /// Ends one walk, whose mean costs become cases of their own.
    pub fn finish_walk(&mut self) {
        for tally in self.accesses.values_mut() {
            for count in std::mem::take(&mut tally.current) {
                if count.requests > 0 {
                    let [least, most] = tally.extremes.get_or_insert([count; 2]);
                    if count.per_request() < least.per_request() {
                        *least = count;
                    } else if count.per_request() > most.per_request() {
                        *most = count;
                    }
                }
            }
        }
    }

    /// Returns every access of the routine, known or not.
    pub fn all_accesses(&self, routine: &Routine) -> Vec<MemoryAccess> {
        let mut accesses = Vec::new();
        for (at, instruction) in routine.body().iter().enumerate() {
            // ptxas uses loads that never run to keep a copy and its barrier apart.
            let kind = AccessKind::of(instruction).filter(|_| instruction.guard() != "@!PT");
            for kind in kind.into_iter().flat_map(AccessKind::sides) {
                let tally = self.accesses.get(&(at, kind.space));
                accesses.push(MemoryAccess {
                    instruction: at,
                    kind,
                    cost: tally.and_then(AccessTally::cost),
                });
            }
        }
        accesses
    }
}

/// Returns the addresses, if a sample of them says how the lanes differ.
fn known_base(base: ThreadValue, kind: AccessKind, threads: &ThreadMask) -> Option<LaneNumbers> {
    let has_single_lanes = threads.warps().all(|(_, lanes)| lanes.is_power_of_two());
    let ThreadValue::Known(numbers, sources) = base else {
        return has_single_lanes.then_some(LaneNumbers::Same(0));
    };
    // A large stride always gives new sectors, but its banks depend on its exact value.
    let has_unknown_banks = kind.space == AccessSpace::Shared
        && sources.has_any(ValueSources::STRIDED)
        && numbers.varies_in(threads);
    let is_unknown = has_unknown_banks || sources.has_any(ValueSources::IRREGULAR);
    (has_single_lanes || !is_unknown).then_some(numbers)
}

impl AccessTally {
    fn cost(&self) -> Option<AccessCost> {
        let [least, most] = self.extremes.filter(|_| !self.is_unknown)?;
        Some(AccessCost {
            least,
            most,
            are_lanes_certain: !self.has_uncertain_lanes,
            has_unknown_stride: self.has_unknown_stride,
        })
    }
}
