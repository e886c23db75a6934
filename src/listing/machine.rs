//! Maps the rows of a SASS listing to instructions, for the gutter, branch targets and register uses.

use std::collections::BTreeMap;
use std::iter::zip;
use std::ops::Range;

use super::arrows::BranchArrows;
use super::{TextRole, TextSpan};
use crate::code::{
    self, CodeLoop, CodeSourceLine, DataFlow, Instruction, RegisterAccess, Routine, TermMeaning,
    WaitFinder,
};
use crate::model::name;

/// No instruction has more rows than this before it, of labels and of the gap between functions.
const MAX_LABEL_ROWS: usize = 6;

pub(crate) struct SassRows {
    routines: Vec<ListedRoutine>,
    arrows: BranchArrows,
    /// The first row of each loop that is no spin-wait or issue loop.
    pub loop_rows: Vec<usize>,
    pub spill_rows: Vec<usize>,
}

/// A routine, with the listing's row and the number of live registers for each instruction.
pub(super) struct ListedRoutine {
    pub routine: Routine,
    pub rows: Vec<usize>,
    live: Option<Vec<u16>>,
    waits: WaitFinder,
    main_loop: Option<usize>,
}

/// Where one value of a register is written and read.
pub(crate) struct RegisterUses {
    pub name: String,
    /// For each row, the byte ranges of the line that name the register.
    pub uses: BTreeMap<usize, Vec<(Range<usize>, RegisterAccess)>>,
}

/// Formats an instruction for the screen.
pub(super) fn row(instruction: &Instruction) -> String {
    let rest = &instruction.text[instruction.opcode.start..];
    format!(
        "{:04x} {:>5} {rest}",
        instruction.offset,
        instruction.guard()
    )
}

/// Formats an instruction as nvdisasm does.
pub(super) fn line(instruction: &Instruction) -> String {
    let rest = &instruction.text[instruction.opcode.start..];
    let guard = instruction.guard();
    format!("  /*{:04x}*/{guard:>7} {rest} ;", instruction.offset)
}

/// Formats what an instruction waits for, like `waits for LDG at 01a0 and 3 more`.
pub(super) fn describe_wait(routine: &Routine, waits: &WaitFinder, at: usize) -> Option<String> {
    let awaited = waits.awaited_by(routine, at)?;
    let producer = &routine.instructions[awaited.producer];
    let mut note = format!(
        "waits for {} at {:04x}",
        producer.mnemonic(),
        producer.offset
    );
    if awaited.others > 0 {
        note += &format!(" and {} more", awaited.others);
    }
    if awaited.only_reads {
        note += " to read operands";
    }
    Some(note)
}

impl ListedRoutine {
    pub fn new(routine: Routine, rows: Vec<usize>) -> Self {
        let live = DataFlow::new(&routine).live_counts();
        Self {
            waits: WaitFinder::new(&routine),
            main_loop: code::main_loop(&routine, &code::findings::cold_instructions(&routine)),
            routine,
            rows,
            live,
        }
    }

    /// Returns the row of the label before an instruction, or else the instruction's own row.
    fn target_row(&self, at: usize) -> Option<usize> {
        Some(self.rows.get(at)? - usize::from(!self.routine.labels_at(at).is_empty()))
    }

    pub fn row_of_loop(&self, loop_info: &CodeLoop) -> Option<usize> {
        self.target_row(self.routine.loop_header(loop_info))
    }

    fn branches(&self) -> impl Iterator<Item = (usize, usize)> {
        let body = self.routine.body().iter().zip(&self.rows);
        let branches = body.filter(|(it, _)| matches!(it.mnemonic(), "BRA" | "JMP"));
        branches
            .filter_map(|(branch, &row)| Some((row, self.target_row(branch.targets().next()?)?)))
    }
}

impl SassRows {
    pub(super) fn new(routines: Vec<ListedRoutine>, rows: usize) -> Self {
        let arrows = BranchArrows::new(rows, routines.iter().flat_map(ListedRoutine::branches));
        let mut loop_rows = Vec::new();
        let mut spill_rows = Vec::new();
        for listed in &routines {
            let routine = &listed.routine;
            let loops = routine.loops.iter();
            let loops = loops
                .filter(|it| !code::is_spin_wait(routine, it) && !code::is_issue_loop(routine, it));
            loop_rows.extend(loops.filter_map(|loop_info| listed.row_of_loop(loop_info)));
            let spills = zip(&listed.rows, &routine.instructions).filter(|(_, it)| it.is_spill);
            spill_rows.extend(spills.map(|(&row, _)| row));
        }
        Self {
            routines,
            arrows,
            loop_rows,
            spill_rows,
        }
    }

    fn instruction(&self, row: usize) -> Option<(&ListedRoutine, usize, &Instruction)> {
        let ends_before =
            |listed: &ListedRoutine| listed.rows.last().is_none_or(|&last| last < row);
        let index = self.routines.partition_point(ends_before);
        let listed = self.routines.get(index)?;
        let at = listed.rows.binary_search(&row).ok()?;
        Some((listed, at, &listed.routine.instructions[at]))
    }

    /// Returns every instruction with its row.
    pub(super) fn instructions(&self) -> impl Iterator<Item = (usize, &Instruction)> {
        let all = self.routines.iter();
        all.flat_map(|listed| zip(listed.rows.iter().copied(), &listed.routine.instructions))
    }

    /// Returns the number of live registers and the branch arrows of a row.
    pub(super) fn gutter(&self, row: usize) -> Vec<TextSpan> {
        let instruction = self
            .instruction(row)
            .filter(|(listed, at, _)| *at < listed.routine.body().len());
        let live =
            instruction.and_then(|(listed, at, _)| Some(listed.live.as_ref()?[at].to_string()));
        let mut spans = vec![TextRole::Register.span(format!("{:>3} ", live.unwrap_or_default()))];
        spans.extend(self.arrows.spans(row));
        spans
    }

    /// Returns the function and the offset of a row's instruction.
    pub fn address(&self, row: usize) -> Option<(&str, u32)> {
        let (listed, _, instruction) = self.instruction(row)?;
        Some((&listed.routine.name, instruction.offset))
    }

    pub fn row_of(&self, function: &str, offset: u32) -> Option<usize> {
        let wanted = name::stable(function);
        let mut routines = self.routines.iter();
        let listed = routines.find(|listed| name::stable(&listed.routine.name) == wanted)?;
        let instructions = &listed.routine.instructions;
        let at = instructions.binary_search_by_key(&offset, |instruction| instruction.offset);
        Some(listed.rows[at.ok()?])
    }

    /// Returns the row of a function's main loop.
    pub fn main_loop_row(&self, function: &str) -> Option<usize> {
        let listed = self
            .routines
            .iter()
            .find(|it| it.routine.name == function)?;
        listed.row_of_loop(&listed.routine.loops[listed.main_loop?])
    }

    /// Returns the source lines of the instruction on a row or, for a label, just after it.
    pub fn source_lines_near(&self, row: usize) -> &[CodeSourceLine] {
        let found = (row..row + MAX_LABEL_ROWS).find_map(|row| self.instruction(row));
        found.map_or(&[], |(.., instruction)| &instruction.source_lines)
    }

    /// Describes a row's opcode, like `FFMA: multiplies and adds floats`.
    pub fn meaning(&self, row: usize) -> Option<String> {
        let mnemonic = self.instruction(row)?.2.mnemonic();
        Some(match code::describe_opcode(mnemonic) {
            Some(description) => format!("{mnemonic}: {description}"),
            None => format!("{mnemonic}: an opcode that fatscope does not know"),
        })
    }

    /// Describes what a row's instruction waits for.
    pub fn wait_at(&self, row: usize) -> Option<String> {
        let (listed, at, _) = self.instruction(row)?;
        describe_wait(&listed.routine, &listed.waits, at)
    }

    /// Returns the row that a branch or a call leads to, if it is in this listing.
    pub fn target(&self, row: usize) -> Option<usize> {
        let (listed, _, instruction) = self.instruction(row)?;
        match instruction.targets().next() {
            Some(_) if instruction.mnemonic() == "RET" => None,
            Some(target) => listed.target_row(target),
            None => self.row_of(callee(instruction)?, 0),
        }
    }

    /// Finds the writes and reads of the value in the `nth` register of a row.
    pub fn register_uses(&self, row: usize, nth: usize) -> Option<RegisterUses> {
        let (listed, at, instruction) = self.instruction(row)?;
        let terms = instruction.terms.iter();
        let mut named = terms.filter_map(|term| match term.meaning {
            TermMeaning::Register {
                register, access, ..
            } => Some((term, register, access)),
            _ => None,
        });
        let (term, register, access) = named.nth(nth)?;
        let name = instruction.text[term.range.clone()].to_owned();
        let mut uses = BTreeMap::<_, Vec<_>>::new();
        let users = DataFlow::new(&listed.routine).def_use_chain(at, register, access);
        for (users, access) in users
            .into_iter()
            .zip([RegisterAccess::Write, RegisterAccess::Read])
        {
            for at in users {
                let row = listed.rows[at];
                let user = &listed.routine.instructions[at];
                // The row ends with the instruction's text.
                let start = self::row(user).len() - user.text.len();
                for term in &user.terms {
                    if term.registers(access).any(|other| other == register) {
                        let range = start + term.range.start..start + term.range.end;
                        uses.entry(row).or_default().push((range, access));
                    }
                }
            }
        }
        Some(RegisterUses { name, uses })
    }
}

/// Returns the function outside its routine that an instruction calls. The name is empty for an
/// indirect call.
pub(super) fn callee(instruction: &Instruction) -> Option<&str> {
    let first = instruction.terms_of(0).next()?;
    match first.meaning {
        _ if !instruction.is_call() => None,
        TermMeaning::Symbol => Some(&instruction.text[first.range.clone()]),
        TermMeaning::Register { .. } => Some(""),
        TermMeaning::Target(_) => None,
    }
}

impl RegisterUses {
    /// Highlights the register in the spans of a row.
    pub fn highlight(&self, row: usize, spans: &mut [TextSpan]) {
        let Some(uses) = self.uses.get(&row) else {
            return;
        };
        let mut start = 0;
        for span in spans {
            let bytes = start..start + span.text.len();
            start = bytes.end;
            span.role = match uses.iter().find(|(range, _)| bytes.contains(&range.start)) {
                Some((_, RegisterAccess::Write)) => TextRole::Written,
                Some((_, RegisterAccess::Read)) => TextRole::Highlighted,
                None => span.role,
            };
        }
    }
}
