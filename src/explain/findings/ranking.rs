//! Merges the findings of one line, and ranks them by their share of the function's work.

use std::collections::HashMap;

use super::{ExplainedFinding, FindingExplainer, MIN_SHARE, messages};
use crate::code::findings::{CodeFinding, SlowPattern};
use crate::model::text;

/// A loop with this many spills is always named, since the kernel has then run far out of registers.
const MANY_SPILLS: usize = 16;

impl FindingExplainer<'_> {
    /// Returns one diagnostic for each kind of finding and source line, the heaviest first.
    pub fn explain(&self, mut findings: Vec<CodeFinding>) -> Vec<ExplainedFinding> {
        findings.retain(|finding| !self.is_suppressed(finding));
        findings.sort_by(|one, other| other.work.total_cmp(&one.work));
        let mut merged: Vec<CodeFinding> = Vec::new();
        let mut positions = HashMap::new();
        for mut finding in findings {
            if matches!(finding.pattern, SlowPattern::SpillInLoop(_)) {
                self.put_heaviest_line_first(&mut finding.instructions);
            }
            let key = (
                messages::code_of(&finding.pattern),
                self.place(finding.instructions[0]),
            );
            let position = *positions.entry(key).or_insert(merged.len());
            match merged.get_mut(position) {
                Some(heavier) => {
                    heavier.work += finding.work;
                    heavier.instructions.append(&mut finding.instructions);
                }
                None => merged.push(finding),
            }
        }
        merged.sort_by(|one, other| other.work.total_cmp(&one.work));
        merged.iter().map(|it| self.explain_one(it)).collect()
    }

    fn explain_one(&self, finding: &CodeFinding) -> ExplainedFinding {
        let routine = self.facts.routine;
        let at = finding.instructions[0];
        let first = &routine.instructions[at];
        let mut position = format!("`{}` at {:#x}", first.text, first.offset);
        if let Some(cycle) = routine.loop_at(at) {
            let length = text::count(routine.loop_instructions(cycle).count(), "instruction");
            position += &format!(", in a loop of {length} at depth {}", cycle.depth);
        }
        let mut diagnostic = self.describe(finding).note(position);
        diagnostic.notes.extend(self.call_chain(at));
        diagnostic.location = self.location(finding);
        diagnostic.symbols.push(self.facts.function.name.clone());
        let offsets = finding.instructions.iter();
        let mut share = (finding.work / self.facts.total_work()).min(1.0);
        if matches!(finding.pattern, SlowPattern::SpillInLoop(_))
            && finding.instructions.len() >= MANY_SPILLS
        {
            share = share.max(MIN_SHARE);
        }
        ExplainedFinding {
            diagnostic,
            offsets: offsets.map(|&at| routine.instructions[at].offset).collect(),
            share,
        }
    }
}
