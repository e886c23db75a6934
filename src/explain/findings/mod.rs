//! Turns performance findings into diagnostics with a source line, evidence and a change to try.
//!
//! Only the machine code can raise a finding. The source can only place or suppress one.

mod access_messages;
mod messages;
mod placement;
mod suppression;

use crate::code::CodeSourceLine;
use crate::code::findings::{CodeFinding, RoutineFacts, SlowPattern};
use crate::model::launch::BlockShapes;
use crate::model::{Diagnostic, text};

/// A finding that stands for a smaller share of its function's work is only counted.
const MIN_SHARE: f64 = 0.05;

pub(crate) struct ExplainedFinding {
    pub diagnostic: Diagnostic,
    /// The offsets of the instructions that are the evidence.
    pub offsets: Vec<u32>,
    /// The estimated share of the function's work that is at stake, by which findings are ranked.
    pub share: f64,
}

/// What the explanations need to know of the source files.
pub(crate) trait FindingSources {
    /// Returns the text of a source line, or `None` if the source is not available.
    fn line(&self, place: &CodeSourceLine) -> Option<String>;
    /// Returns the position, in a chain of inlined calls, of the innermost line that is the user's.
    fn innermost_own(&self, chain: &[CodeSourceLine]) -> usize;
}

pub(crate) struct FindingExplainer<'a> {
    pub facts: &'a RoutineFacts<'a>,
    pub shapes: &'a BlockShapes,
    pub sources: &'a dyn FindingSources,
}

impl ExplainedFinding {
    pub fn is_minor(&self) -> bool {
        self.share < MIN_SHARE
    }
}

impl FindingExplainer<'_> {
    /// Returns one diagnostic for each kind of finding and source line, the heaviest first.
    pub fn explain(&self, mut findings: Vec<CodeFinding>) -> Vec<ExplainedFinding> {
        findings.retain(|finding| !self.is_suppressed(finding));
        findings.sort_by(|one, other| other.work.total_cmp(&one.work));
        let mut merged: Vec<CodeFinding> = Vec::new();
        let mut positions = std::collections::HashMap::new();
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
        ExplainedFinding {
            diagnostic,
            offsets: offsets.map(|&at| routine.instructions[at].offset).collect(),
            share: (finding.work / self.facts.total_work()).min(1.0),
        }
    }
}
