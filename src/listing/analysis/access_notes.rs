//! Words the cost of an access for the places beside code: a SASS row, and a source line's gutter.

use super::accesses::{cost_of, role};
use crate::engine::analysis::AnalyzedAccess;
use crate::listing::{TextRole, TextSpan};
use crate::model::launch::BlockShapes;
use crate::model::text;

/// Returns the notes of the instruction at this offset. The first instruction names the assumed block.
pub(crate) fn access_notes(
    shapes: &BlockShapes,
    accesses: &[AnalyzedAccess],
    offset: u32,
) -> Vec<TextSpan> {
    let mut notes = Vec::new();
    if offset == 0 && accesses.iter().any(|access| access.cost.is_some()) {
        notes.push(TextRole::Faint.span(format!("{shapes} are assumed")));
    }
    let first = accesses.partition_point(|access| access.offset < offset);
    for access in &accesses[first..] {
        if access.offset != offset {
            break;
        }
        let words = match access.cost {
            Some(_) => cost_of(access),
            None => format!("? {}s", access.kind.space.unit()),
        };
        notes.push(role(access, TextRole::Faint).span(words));
    }
    notes
}

/// Ranks accesses for a line's gutter. An unknown one is worse than any that is not wasteful.
pub(crate) fn is_worse_access(one: &AnalyzedAccess, other: &AnalyzedAccess) -> bool {
    let rank = |access: &AnalyzedAccess| match access.certain_cost() {
        Some(cost) if cost.waste().is_some() => (2, cost.least.ratio()),
        Some(cost) => (0, cost.least.ratio()),
        None => (1, 0.0),
    };
    rank(one) > rank(other)
}

/// Formats how many times the ideal an access takes, like `32×`.
pub(crate) fn access_factor(access: &AnalyzedAccess) -> TextSpan {
    let factor = match access.certain_cost().map(|cost| cost.least.ratio()) {
        Some(ratio) if ratio < 10.0 => format!("{}×", text::decimal((ratio * 10.0).round() / 10.0)),
        Some(ratio) => format!("{ratio:.0}×"),
        None => "?".to_owned(),
    };
    role(access, TextRole::Faint).span(factor)
}

/// Explains the factor in a line's gutter.
pub(crate) fn describe_worst_access(access: &AnalyzedAccess) -> String {
    match access.cost {
        Some(_) => format!("cost: the worst access takes {}", cost_of(access)),
        None => "cost: an access has addresses that are not known".to_owned(),
    }
}
