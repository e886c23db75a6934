//! Finds calls that every pass of a loop makes. A call on a rare path is out of line on purpose.

use std::collections::HashSet;

use super::{CodeFinding, RoutineFacts, SlowPattern, is_library};
use crate::model::name;

/// The weight of a call and its return, with the moves of its arguments.
const CALL_WEIGHT: f64 = 16.0;

pub(super) fn find(facts: &RoutineFacts) -> Vec<CodeFinding> {
    let routine = facts.routine;
    let mut findings = Vec::new();
    let mut seen = HashSet::new();
    for (at, instruction) in facts.instructions().filter(|(_, it)| it.is_call()) {
        let callee = routine.callee(at);
        // Non-relocatable code calls `printf` and the like indirectly too, but by absolute call.
        let is_user_function = match callee {
            Some(callee) => !is_library(callee) && !name::is_runtime_name(callee),
            None => instruction.has("REL") && instruction.operand(0).starts_with('R'),
        };
        if is_user_function
            && !instruction.is_guarded()
            && let Some(cycle) = routine.loop_at(at)
            && seen.insert((cycle.header, callee))
            && facts.is_unavoidable(cycle, at)
        {
            // Beside a long function, its call is nothing.
            let body = instruction
                .targets()
                .next()
                .map(|it| routine.enclosing_function(it).1);
            let length = body.map_or(0, |body| body.len()) as f64;
            let weight = CALL_WEIGHT * (4.0 * CALL_WEIGHT / length).min(1.0);
            let pattern = SlowPattern::CallInLoop(callee.map(str::to_owned));
            findings.push(CodeFinding::new(
                pattern,
                at,
                weight * facts.work.frequency(at),
            ));
        }
    }
    findings
}
