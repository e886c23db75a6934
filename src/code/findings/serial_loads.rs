//! Finds loads that cannot overlap, because each must wait for a store or for a test before it.

use std::collections::HashSet;

use super::{CodeFinding, RoutineFacts, SlowPattern};
use crate::code::lanes::AccessKind;
use crate::code::{CodeLoop, Instruction, OpcodeClass, RegisterAccess, is_spin_wait};

/// Unrolled code must store to one address at least this often.
const MIN_REPEATS: usize = 4;
/// With more instructions than this for each test, a loop has other work to hide its loads behind.
const MAX_INSTRUCTIONS_PER_TEST: usize = 32;

fn is_plain(instruction: &Instruction, mnemonic: &str) -> bool {
    instruction.mnemonic() == mnemonic && !instruction.has("STRONG") && !instruction.has("MMIO")
}

/// Returns true if other threads or functions may see memory at this instruction.
fn orders_memory(instruction: &Instruction) -> bool {
    let is_atomic = matches!(instruction.mnemonic(), "ATOM" | "ATOMG" | "RED" | "REDG");
    is_atomic
        || instruction.is_call()
        || OpcodeClass::of(instruction.mnemonic()) == OpcodeClass::Sync
}

/// Finds a running result that is stored each time it changes.
pub(super) fn repeated_stores(facts: &RoutineFacts) -> Vec<CodeFinding> {
    let mut findings = Vec::new();
    for cycle in facts.innermost_loops() {
        findings.extend(store_on_every_pass(facts, cycle));
    }
    for block in facts.routine.blocks.iter() {
        if block.innermost_loop.is_none_or(|_| findings.is_empty()) {
            findings.extend(unrolled_stores(facts, block.instructions.clone()));
        }
    }
    findings
}

fn store_on_every_pass(facts: &RoutineFacts, cycle: &CodeLoop) -> Option<CodeFinding> {
    let all = &facts.routine.instructions;
    let body = facts
        .routine
        .loop_instructions(cycle)
        .filter(|&at| !facts.is_cold[at]);
    let is_slow_path = |at: usize| facts.routine.callee(at).is_some_and(super::is_library);
    if !body
        .clone()
        .any(|at| is_plain(&all[at], "LDG") && !all[at].has("CONSTANT"))
        || body
            .clone()
            .any(|at| orders_memory(&all[at]) && !is_slow_path(at))
    {
        return None;
    }
    let written: HashSet<_> = body
        .clone()
        .flat_map(|at| facts.values.results(at))
        .collect();
    let stores = body.clone().filter(|&at| {
        is_plain(&all[at], "STG")
            && !all[at].is_guarded()
            && !all[at]
                .address_registers()
                .any(|register| written.contains(&register))
            && facts.is_unavoidable(cycle, at)
    });
    let instructions: Vec<_> = stores.collect();
    (!instructions.is_empty()).then(|| CodeFinding {
        pattern: SlowPattern::RepeatedStore,
        instructions,
        work: facts.work.of(body) / 2.0,
    })
}

fn unrolled_stores(facts: &RoutineFacts, block: std::ops::Range<usize>) -> Option<CodeFinding> {
    let all = &facts.routine.instructions;
    let mut stores: Vec<usize> = Vec::new();
    let mut has_loaded = false;
    for at in block {
        let instruction = &all[at];
        let last = stores.last().map(|&last| &all[last]);
        let is_store = is_plain(instruction, "STG") && !instruction.is_guarded();
        if is_store && has_loaded && last.is_some_and(|it| it.operand(0) == instruction.operand(0))
        {
            stores.push(at);
        } else if is_store || last.is_some_and(|last| ends_run(instruction, last)) {
            if stores.len() >= MIN_REPEATS {
                break;
            }
            stores = Vec::from_iter(is_store.then_some(at));
        }
        has_loaded = !is_store && (has_loaded || is_plain(instruction, "LDG"));
    }
    let span = *stores.first()?..*stores.last()?;
    (stores.len() >= MIN_REPEATS).then(|| CodeFinding {
        pattern: SlowPattern::RepeatedStore,
        instructions: stores,
        work: facts.work.of(span) / 2.0,
    })
}

fn ends_run(instruction: &Instruction, store: &Instruction) -> bool {
    let is_written = |register| instruction.accesses(register, RegisterAccess::Write);
    orders_memory(instruction) || store.address_registers().any(is_written)
}

/// Finds a loop that ends on a value which it has just loaded, although the next addresses are known.
pub(super) fn load_chains(facts: &RoutineFacts) -> Vec<CodeFinding> {
    let loops = facts.innermost_loops();
    loops.filter_map(|cycle| load_chain(facts, cycle)).collect()
}

fn load_chain(facts: &RoutineFacts, cycle: &CodeLoop) -> Option<CodeFinding> {
    let routine = facts.routine;
    let all = &routine.instructions;
    let body = routine.loop_instructions(cycle);
    if is_spin_wait(routine, cycle) || body.clone().any(|at| orders_memory(&all[at])) {
        return None;
    }
    let mut tested = Vec::new();
    for &block in &cycle.blocks {
        let block = &routine.blocks[block];
        let branch = block.instructions.end - 1;
        let is_outside = |next| cycle.blocks.binary_search(next).is_err();
        if !block.successors.iter().any(is_outside) && all[branch].mnemonic() != "EXIT" {
            continue;
        }
        let follows = |at: usize| facts.is_in(cycle, at) && AccessKind::of(&all[at]).is_none();
        let inputs = facts.inputs_of(branch, all[branch].registers(RegisterAccess::Read), follows);
        let is_streamed = |&at: &usize| facts.is_in(cycle, at) && is_streamed(facts, at);
        tested.extend(inputs.into_iter().filter(is_streamed));
    }
    tested.sort_unstable();
    tested.dedup();
    // Loads that are tested together already overlap.
    let blocks: HashSet<_> = tested.iter().map(|&at| routine.block_index(at)).collect();
    let is_serial = !tested.is_empty() && tested.len() <= 2 * blocks.len();
    let is_short = body.clone().count() <= MAX_INSTRUCTIONS_PER_TEST * blocks.len();
    (is_serial && is_short).then(|| CodeFinding {
        pattern: SlowPattern::LoadChain,
        instructions: tested,
        work: facts.work.of(body) / 2.0,
    })
}

/// Returns true for a load whose address moves on in each pass, and does not come from data.
fn is_streamed(facts: &RoutineFacts, at: usize) -> bool {
    let accesses = facts.lanes.accesses_at(at);
    is_plain(&facts.routine.instructions[at], "LDG")
        && accesses.iter().any(|access| {
            let round = facts.lanes.samples(access).iter().filter(|it| it.is_round);
            let starts: Vec<_> = round.filter_map(|it| it.addresses().next()).collect();
            let is_loop_loaded = facts.routine.loop_at(at).is_some_and(|cycle| {
                let is_inside = |at: usize| facts.is_in(cycle, at);
                let registers = facts.routine.instructions[at].address_registers();
                let mut inputs = facts.inputs_of(at, registers, is_inside).into_iter();
                inputs.any(|at| {
                    is_inside(at) && !is_index_arithmetic(&facts.routine.instructions[at])
                })
            });
            starts.windows(2).any(|pair| pair[0] != pair[1]) && !is_loop_loaded
        })
}

/// A binary search, for one, picks its next address by a comparison.
fn is_index_arithmetic(instruction: &Instruction) -> bool {
    let class = OpcodeClass::of(instruction.mnemonic());
    matches!(
        class,
        OpcodeClass::Integer | OpcodeClass::Move | OpcodeClass::Constant
    ) && !instruction.is_guarded()
        && !instruction.mnemonic().ends_with("SEL")
}
