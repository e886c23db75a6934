//! Words the findings about the addresses of a warp's lanes.

use super::FindingExplainer;
use crate::code::findings::{BankCure, LaneSpread};
use crate::code::lanes::{AccessCost, AccessKind, AccessSpace, WAVEFRONT_SIZE};
use crate::model::text;

/// The message, the evidence and the help of a finding.
pub(super) struct FindingText {
    pub message: String,
    pub notes: Vec<String>,
    pub help: String,
}

fn verb(kind: AccessKind) -> &'static str {
    if kind.is_store() { "writes" } else { "reads" }
}

impl FindingExplainer<'_> {
    fn cost_note(&self, kind: AccessKind, cost: AccessCost) -> String {
        format!(
            "each request takes {}, where {} would do, for {}",
            cost.describe(kind.space),
            text::decimal(cost.least.ideal_per_request()),
            self.shapes
        )
    }

    pub(super) fn uncoalesced(
        &self,
        name: &str,
        kind: AccessKind,
        cost: AccessCost,
        spread: LaneSpread,
    ) -> FindingText {
        let distance = match spread {
            LaneSpread::Sparse(stride) => format!(
                "neighbouring lanes are {stride} bytes apart, and most of the bytes between are not used"
            ),
            LaneSpread::Rows { length: Some(stride), .. } => {
                format!("neighbouring lanes are {} bytes apart", text::number(stride as usize))
            }
            LaneSpread::Rows { .. } => {
                "neighbouring lanes are a row apart; its length is a parameter, which is taken to be large".to_owned()
            }
        };
        let help = match spread {
            LaneSpread::Sparse(_) => {
                "if the elements are fields of a struct, or interleaved channels, give each an array of its own"
            }
            LaneSpread::Rows { is_swept: true, .. } => {
                "let neighbouring threads work along one row: give each row to a warp, or swap the roles of `threadIdx.x` and `threadIdx.y`"
            }
            LaneSpread::Rows { .. } => {
                "make `threadIdx.x` the index that runs along a row; if the data must be transposed, do that in a shared tile"
            }
        };
        FindingText {
            message: format!("{name} {} global memory without coalescing", verb(kind)),
            notes: vec![self.cost_note(kind, cost), distance],
            help: help.to_owned(),
        }
    }

    pub(super) fn bank_conflict(
        &self,
        name: &str,
        kind: AccessKind,
        cost: AccessCost,
        cure: BankCure,
    ) -> FindingText {
        let BankCure {
            row, unit, element, ..
        } = cure;
        let change = match cure.padding {
            Some(padding) => {
                let [length, extra] = [row, padding].map(|bytes| bytes / element);
                let times = if extra > 1 {
                    format!(" * {extra}")
                } else {
                    String::new()
                };
                format!(
                    "add {padding} bytes of padding after every {row}: for elements of {}, rows of `[{}]` in place of `[{length}]`, or the index `i + i / {length}{times}`",
                    text::count(element as usize, "byte"),
                    length + extra
                )
            }
            None => format!(
                "swizzle the array: with `i` as the index of a piece of {unit} bytes, use `i ^ i / {} % {}` in every access",
                row / unit,
                WAVEFRONT_SIZE / unit
            ),
        };
        let checked = match cure.checked {
            1 => "the array's one known access".to_owned(),
            count => format!("the array's {count} known accesses"),
        };
        let unit = AccessSpace::Shared.unit();
        let after = text::decimal_count(cure.wavefronts, unit);
        let shape = match self.shapes.shapes.len() {
            1 => String::new(),
            _ => format!(" for {}", self.shapes.first_name()),
        };
        FindingText {
            message: format!("{name} {} shared memory with a bank conflict", verb(kind)),
            notes: vec![self.cost_note(kind, cost)],
            help: format!("{change}; checked on {checked}{shape}, this one then takes {after}"),
        }
    }

    pub(super) fn contended_atomic(&self, name: &str, kind: AccessKind, lanes: u32) -> FindingText {
        let space = kind.space.slug();
        FindingText {
            message: format!("{name} has the lanes of a warp change one {space} address atomically"),
            notes: vec![format!("{lanes} lanes take turns in each request, for {}", self.shapes)],
            help: "combine the values first, with `__shfl_down_sync` or `cub::BlockReduce`, and let one thread do the atomic".to_owned(),
        }
    }
}
