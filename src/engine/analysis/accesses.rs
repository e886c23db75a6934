//! The costs of a function's accesses, and their totals, which sweeps and the guard compare.

use std::sync::Arc;

use super::{AssumedLaunch, SourceTexts};
use crate::code::lanes::{AccessCost, AccessKind, AccessSpace, LaneAnalysis};
use crate::code::{CodeSourceLine, DataFlow, Routine};
use crate::explain::findings::FindingSources;
use crate::model::launch::BlockShapes;
use crate::model::{Arch, FunctionSymbol, ResourceUsage};

/// A sum of means can exceed a whole number by this much through rounding alone.
const ROUNDING_ERROR: f64 = 1e-6;

pub(crate) struct AnalyzedAccess {
    pub offset: u32,
    pub kind: AccessKind,
    pub cost: Option<AccessCost>,
    /// The innermost line of the user's own files, followed by the lines that call it.
    pub source_lines: Arc<[CodeSourceLine]>,
}

/// What all accesses to one memory space take beyond the ideal, if each runs once.
#[derive(Clone, Copy)]
pub(crate) struct AccessTotal {
    /// This is `None` if there are accesses, and the cost of none is known.
    extra: Option<u32>,
    /// The number of accesses that the total leaves out.
    pub unknown: u32,
}

#[derive(Clone, Copy)]
pub(crate) struct AccessTotals {
    pub global: AccessTotal,
    pub shared: AccessTotal,
}

impl AnalyzedAccess {
    /// Returns the cost, unless it depends on data.
    pub fn certain_cost(&self) -> Option<AccessCost> {
        self.cost
            .filter(|cost| cost.are_lanes_certain || cost.exact().is_some())
    }
}

impl AccessTotal {
    fn of(space: AccessSpace, accesses: &[AnalyzedAccess], generic: u32) -> Self {
        let mut extra = 0.0;
        let mut known = 0;
        let mut unknown = generic;
        for access in accesses.iter().filter(|it| it.kind.space == space) {
            match access.certain_cost() {
                Some(cost) => {
                    extra += (cost.least.per_request() - cost.least.ideal_per_request()).max(0.0);
                    known += 1;
                }
                None => unknown += 1,
            }
        }
        let extra = (extra - ROUNDING_ERROR).ceil() as u32;
        Self {
            extra: (known > 0 || unknown == 0).then_some(extra),
            unknown,
        }
    }
}

impl AccessTotals {
    pub fn new(routine: &Routine, accesses: &[AnalyzedAccess]) -> Self {
        // A generic access may go to either space, so it is unknown in both.
        let mnemonics = routine.body().iter().map(|it| it.mnemonic());
        let generic = mnemonics.filter(|it| matches!(*it, "LD" | "ST" | "ATOM"));
        let generic = generic.count() as u32;
        Self {
            global: AccessTotal::of(AccessSpace::Global, accesses, generic),
            shared: AccessTotal::of(AccessSpace::Shared, accesses, generic),
        }
    }

    pub fn write_to(self, resources: &mut ResourceUsage) {
        resources.extra_sectors = self.global.extra;
        resources.extra_wavefronts = self.shared.extra;
    }
}

/// Returns the assumed blocks and the accesses of a function, without the rest of its analysis.
pub(crate) fn analyze_accesses(
    function: &FunctionSymbol,
    routine: &Routine,
    arch: Arch,
    launch: AssumedLaunch,
    sources: &SourceTexts,
) -> (BlockShapes, Vec<AnalyzedAccess>) {
    let shapes = launch.block_shapes(function, routine, sources);
    let lanes = LaneAnalysis::new(&DataFlow::new(routine), arch.sm, &shapes.shapes);
    (shapes, place_accesses(routine, &lanes, sources))
}

/// Gives each access its offset and its source lines.
pub(super) fn place_accesses(
    routine: &Routine,
    lanes: &LaneAnalysis,
    sources: &SourceTexts,
) -> Vec<AnalyzedAccess> {
    let mut accesses = Vec::with_capacity(lanes.accesses.len());
    for access in &lanes.accesses {
        let instruction = &routine.instructions[access.instruction];
        let chain = &instruction.source_lines;
        accesses.push(AnalyzedAccess {
            offset: instruction.offset,
            kind: access.kind,
            cost: access.cost,
            source_lines: match sources.innermost_own(chain) {
                0 => Arc::clone(chain),
                own => chain[own..].into(),
            },
        });
    }
    accesses
}
