//! Turns two aligned routines into the lines of a diff.

use std::ops::Range;

use super::align::{AlignedPair, align};
use super::opcodes::{OpcodeChanges, opcode_changes};
use super::renaming::{RegisterMapping, shape_of};
use crate::code::{Instruction, Routine, TermMeaning};
use crate::model::text;

/// This many unchanged lines are shown around each change.
pub(super) const CONTEXT: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LineEdit {
    Same,
    Added,
    Removed,
    /// Lines are omitted here. The text says where the following lines are.
    Gap,
}

#[derive(Clone, Debug)]
pub(crate) struct DiffLine {
    pub edit: LineEdit,
    pub text: String,
    /// The ranges of `text` that differ from the paired line, in order.
    pub highlights: Vec<Range<usize>>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct LineDiff {
    pub lines: Vec<DiffLine>,
    pub opcodes: Vec<OpcodeChanges>,
}

impl DiffLine {
    pub(super) fn new(edit: LineEdit, text: impl Into<String>) -> Self {
        Self {
            edit,
            text: text.into(),
            highlights: Vec::new(),
        }
    }
}

impl LineDiff {
    pub fn append(&mut self, other: Self, title: &str) {
        if !other.lines.is_empty() {
            self.lines.push(DiffLine::new(LineEdit::Gap, title));
        }
        self.lines.extend(other.lines);
        self.opcodes.extend(other.opcodes);
    }

    pub fn count(&self, edit: LineEdit) -> usize {
        self.lines.iter().filter(|line| line.edit == edit).count()
    }
}

/// Makes the diff of a routine that only one side has.
pub(crate) fn diff_one_side(routine: &Routine, edit: LineEdit) -> LineDiff {
    let body = routine.body().iter();
    let lines = body.map(|it| DiffLine::new(edit, &it.text)).collect();
    LineDiff {
        lines,
        ..LineDiff::default()
    }
}

/// Makes the diff of two routines that differ by more than a renaming. At least one line differs.
pub(crate) fn diff_routines(old: &Routine, new: &Routine) -> LineDiff {
    let mut pairs = align(old, new);
    let lengths = (old.body().len(), new.body().len());
    let all_paired = lengths == (pairs.len(), pairs.len());
    if all_paired && pairs.iter().all(is_unchanged) {
        // The alignment follows text order and found no change, so ask the exact check for it.
        let mut renaming = RegisterMapping::new(old, new);
        for pair in &mut pairs {
            pair.changed_terms =
                renaming.conflicts(&old.instructions[pair.old], &new.instructions[pair.new]);
        }
    }

    // Each step is paired with the index in `new` at which it is shown.
    let mut steps: Vec<(usize, Step)> = Vec::new();
    let mut next = (0, 0);
    for pair in pairs.iter().map(Some).chain([None]) {
        let until = pair.map_or(lengths, |pair| (pair.old, pair.new));
        steps.extend((next.0..until.0).map(|at| (next.1, Step::Removed(at))));
        steps.extend((next.1..until.1).map(|at| (at, Step::Added)));
        steps.extend(pair.map(|pair| (pair.new, Step::Paired(pair))));
        next = (until.0 + 1, until.1 + 1);
    }

    let is_change =
        |(_, step): &(usize, Step)| !matches!(step, Step::Paired(pair) if is_unchanged(pair));
    let mut lines = Vec::new();
    let mut was_shown = true;
    for (index, (at, step)) in steps.iter().enumerate() {
        let near = &steps[index.saturating_sub(CONTEXT)..steps.len().min(index + CONTEXT + 1)];
        let is_shown = near.iter().any(is_change);
        if is_shown && !was_shown {
            lines.push(DiffLine::new(LineEdit::Gap, loop_heading(new, *at)));
        }
        if is_shown {
            add_step(&mut lines, [old, new], *at, step);
        }
        was_shown = is_shown;
    }
    let opcodes = opcode_changes([old, new], &pairs);
    LineDiff { lines, opcodes }
}

enum Step<'a> {
    Removed(usize),
    Added,
    Paired(&'a AlignedPair),
}

fn is_unchanged(pair: &AlignedPair) -> bool {
    pair.has_same_shape && pair.changed_terms.is_empty()
}

fn loop_heading(routine: &Routine, at: usize) -> String {
    routine.loop_at(at).map_or_else(String::new, |cycle| {
        let size = text::count(routine.loop_instructions(cycle).count(), "instruction");
        format!("in a loop of {size}, at depth {}", cycle.depth)
    })
}

fn add_step(lines: &mut Vec<DiffLine>, [old, new]: [&Routine; 2], at: usize, step: &Step) {
    if let Step::Removed(at) = *step {
        return lines.push(DiffLine::new(LineEdit::Removed, &old.instructions[at].text));
    }
    // Labels that only the line tables use are hidden.
    let labels = new.labels_at(at).iter().filter(|label| {
        at > 0 && !label.name.starts_with("$L__tmp") && !label.name.starts_with("$L__func")
    });
    lines.extend(labels.map(|label| DiffLine::new(LineEdit::Same, format!("{}:", label.name))));
    let after = &new.instructions[at];
    match step {
        Step::Paired(pair) if is_unchanged(pair) => {
            lines.push(DiffLine::new(LineEdit::Same, &after.text))
        }
        Step::Paired(pair) => {
            let before = &old.instructions[pair.old];
            lines.push(changed(LineEdit::Removed, old, before, after, pair));
            lines.push(changed(LineEdit::Added, new, after, before, pair));
        }
        _ => lines.push(DiffLine::new(LineEdit::Added, &after.text)),
    }
}

fn changed(
    edit: LineEdit,
    routine: &Routine,
    instruction: &Instruction,
    other: &Instruction,
    pair: &AlignedPair,
) -> DiffLine {
    let mut line = DiffLine::new(edit, &instruction.text);
    let parts = |it: &Instruction| {
        let head = [0..it.guard().len(), it.opcode.clone()];
        [&head[..], &it.operands].concat()
    };
    let mut others = parts(other).into_iter().map(|part| shape_of(other, part));
    line.highlights = parts(instruction);
    line.highlights
        .retain(|part| others.next() != Some(shape_of(instruction, part.clone())));
    for term in pair
        .changed_terms
        .iter()
        .map(|&term| &instruction.terms[term])
    {
        line.highlights.push(term.range.clone());
        // Show the target instruction, because the label may have the same name on both sides.
        if let TermMeaning::Target(at) = term.meaning
            && pair.changed_terms.len() == 1
            && let Some(next) = routine.instructions.get(at)
        {
            line.text += &format!("  // to {}", next.text);
        }
    }
    line
}
