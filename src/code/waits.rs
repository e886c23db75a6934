//! Finds which earlier instructions an instruction waits for.
//!
//! An instruction with a variable latency holds one of six scoreboards until it is done, and a later
//! one waits for that scoreboard. Each question is answered by a walk back through the control flow,
//! which ends at the previous wait, so nothing is computed for code that nobody looks at.

use std::collections::HashSet;
use std::hash::Hash;

use super::{Instruction, OpcodeClass, Routine, flow};

const SCOREBOARDS: u8 = 6;
/// Warpgroup MMAs have a scoreboard of their own, `gsb0`, which shows only in the text.
const WARPGROUP_SCOREBOARD: u8 = SCOREBOARDS;
/// A walk gives up after this many instructions, which keeps a whole listing linear.
const MAX_WALK: usize = 10_000;

/// What an instruction waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct AwaitedWork {
    /// The index of the awaited instruction. Of several, it is the nearest of the slowest kind.
    pub producer: usize,
    /// This is true if the producer only has to have read its operands, which will be overwritten.
    pub only_reads: bool,
    /// The number of other instructions that are awaited in the same way.
    pub others: usize,
}

pub(crate) struct WaitFinder {
    predecessors: Vec<Vec<usize>>,
}

/// The state of a walk for one scoreboard, whose holders finish in order.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Outstanding {
    /// The wait lets this many of the newest holders go on.
    allowed: u8,
    /// An earlier wait has left at most this many holders.
    remaining: Option<u8>,
}

impl WaitFinder {
    pub fn new(routine: &Routine) -> Self {
        let predecessors = flow::predecessors(&routine.blocks);
        Self { predecessors }
    }

    /// Returns `None` if the instruction waits for nothing, or the code is older than sm_70.
    pub fn awaited_by(&self, routine: &Routine, at: usize) -> Option<AwaitedWork> {
        let instructions = &routine.instructions;
        let mut results = Vec::new();
        let mut readers = Vec::new();
        for scoreboard in 0..=WARPGROUP_SCOREBOARD {
            let Some(allowed) = allowed_holders(&instructions[at], scoreboard) else {
                continue;
            };
            for holder in self.holders(routine, at, scoreboard, allowed) {
                if instructions[holder].mnemonic() == "LDGDEPBAR" {
                    results.extend(self.copies_in_group(routine, holder));
                } else if holds_for_result(&instructions[holder], scoreboard) {
                    results.push(holder);
                } else {
                    readers.push(holder);
                }
            }
        }
        let only_reads = results.is_empty();
        let mut producers = if only_reads { readers } else { results };
        producers.sort_unstable();
        producers.dedup();
        // A producer after the instruction belongs to the previous pass of a loop, and comes last.
        let distance = |producer: usize| at.wrapping_sub(producer + 1);
        let producer = *producers
            .iter()
            .min_by_key(|&&it| (latency_rank(&instructions[it]), distance(it)))?;
        Some(AwaitedWork {
            producer,
            only_reads,
            others: producers.len() - 1,
        })
    }

    /// Returns the instructions that must release a scoreboard before instruction `at` can issue.
    fn holders(&self, routine: &Routine, at: usize, scoreboard: u8, allowed: u8) -> Vec<usize> {
        let mut holders = Vec::new();
        let start = Outstanding {
            allowed,
            remaining: None,
        };
        self.walk_back(routine, at, start, |earlier, mut state| {
            let instruction = &routine.instructions[earlier];
            if holds_for_result(instruction, scoreboard)
                || instruction.scoreboards.until_read == Some(scoreboard)
            {
                match state.allowed {
                    0 => holders.push(earlier),
                    _ => state.allowed -= 1,
                }
                state.remaining = state.remaining.map(|count| count.saturating_sub(1));
            }
            if let Some(left) = allowed_holders(instruction, scoreboard) {
                state.remaining = Some(state.remaining.map_or(left, |count| count.min(left)));
            }
            let is_settled = state.remaining.is_some_and(|count| count <= state.allowed);
            (!is_settled).then_some(state)
        });
        holders
    }

    /// Returns the `LDGSTS` instructions that the `LDGDEPBAR` at `commit` makes a group of.
    fn copies_in_group(&self, routine: &Routine, commit: usize) -> Vec<usize> {
        let mut copies = Vec::new();
        self.walk_back(routine, commit, (), |earlier, ()| {
            let mnemonic = routine.instructions[earlier].mnemonic();
            if mnemonic == "LDGSTS" {
                copies.push(earlier);
            }
            (mnemonic != "LDGDEPBAR").then_some(())
        });
        copies
    }

    /// Visits the instructions before `from` on every path. A path ends where `visit` returns `None`.
    fn walk_back<S: Copy + Eq + Hash>(
        &self,
        routine: &Routine,
        from: usize,
        start: S,
        mut visit: impl FnMut(usize, S) -> Option<S>,
    ) {
        let mut budget = MAX_WALK;
        let mut seen = HashSet::new();
        let mut pending = vec![(routine.block_index(from), from, start)];
        'paths: while let Some((block, end, mut state)) = pending.pop() {
            for at in (routine.blocks[block].instructions.start..end).rev() {
                if budget == 0 {
                    return;
                }
                budget -= 1;
                match visit(at, state) {
                    Some(next) => state = next,
                    None => continue 'paths,
                }
            }
            for &before in &self.predecessors[block] {
                if seen.insert((before, state)) {
                    pending.push((before, routine.blocks[before].instructions.end, state));
                }
            }
        }
    }
}

fn holds_for_result(instruction: &Instruction, scoreboard: u8) -> bool {
    match scoreboard {
        WARPGROUP_SCOREBOARD => instruction.text.ends_with("gsb0"),
        _ => instruction.scoreboards.until_written == Some(scoreboard),
    }
}

/// Returns how many holders of a scoreboard may be left when the instruction issues, or `None` if it
/// does not wait for that one. `DEPBAR.LE SB0, 0x2, {3,1}` leaves two of SB0, and none of 3 and 1.
fn allowed_holders(instruction: &Instruction, scoreboard: u8) -> Option<u8> {
    if instruction.scoreboards.awaited >> scoreboard & 1 == 1 {
        return Some(0);
    }
    if !matches!(
        instruction.opcode_text(),
        "DEPBAR" | "DEPBAR.LE" | "WARPGROUP.DEPBAR.LE"
    ) {
        return None;
    }
    if let Some((_, listed)) = instruction.text.split_once('{')
        && listed.contains(char::from(b'0' + scoreboard))
    {
        return Some(0);
    }
    let counted = match instruction.operand(0) {
        "gsb0" => WARPGROUP_SCOREBOARD,
        name => name.strip_prefix("SB")?.parse().ok()?,
    };
    let count = instruction.operand(1).strip_prefix("0x")?;
    u8::from_str_radix(count, 16)
        .ok()
        .filter(|_| counted == scoreboard)
}

/// Orders instructions by how long they usually take, the slowest first.
fn latency_rank(instruction: &Instruction) -> u8 {
    match OpcodeClass::of(instruction.mnemonic()) {
        OpcodeClass::Global | OpcodeClass::Generic | OpcodeClass::Texture => 0,
        OpcodeClass::Local => 1,
        OpcodeClass::Tensor => 2,
        OpcodeClass::Shared => 3,
        _ => 4,
    }
}
