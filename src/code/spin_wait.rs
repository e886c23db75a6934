//! Recognizes the loops that only wait: for an mbarrier, a flag, a lock or the clock.

use std::collections::HashSet;

use super::{CodeLoop, Instruction, OpcodeClass, Register, RegisterAccess, Routine};

/// This leaves room for a backoff or a timeout beside the poll.
const MAX_SPIN_LENGTH: usize = 32;

/// Returns true if a loop does nothing but repeat the same poll, and branch on its result.
/// A walk along a list or an array is no wait, and nor is the retry of a compare-and-swap.
pub(crate) fn is_spin_wait(routine: &Routine, cycle: &CodeLoop) -> bool {
    let indices = routine.loop_instructions(cycle).take(MAX_SPIN_LENGTH + 1);
    let mut indices: Vec<usize> = indices.collect();
    if indices.len() > MAX_SPIN_LENGTH {
        return false;
    }
    let header = routine.loop_header(cycle);
    indices.sort_by_key(|&at| at < header);
    let pass: Vec<_> = indices
        .iter()
        .map(|&at| &routine.instructions[at])
        .collect();

    // A register that the loop writes can differ between passes, until it gets a fixed value.
    let written = pass
        .iter()
        .flat_map(|it| it.registers(RegisterAccess::Write));
    let mut varying: HashSet<Register> = written.collect();
    let mut polled = HashSet::new();
    let mut branches_on_poll = false;
    for instruction in pass {
        let is_poll = is_poll(instruction);
        let mut inputs = instruction.registers(RegisterAccess::Read);
        let has_varying_input = inputs.any(|it| it.holds_data() && varying.contains(&it));
        if is_poll && has_varying_input || !is_poll && does_work(instruction) {
            return false;
        }
        let mut inputs = instruction.registers(RegisterAccess::Read);
        let is_from_poll = is_poll || inputs.any(|it| polled.contains(&it));
        branches_on_poll |= is_from_poll && matches!(instruction.mnemonic(), "BRA" | "EXIT");
        for result in instruction.registers(RegisterAccess::Write) {
            if is_from_poll {
                polled.insert(result);
            } else if !instruction.is_guarded() {
                polled.remove(&result);
            }
            if is_from_poll || has_varying_input {
                varying.insert(result);
            } else {
                varying.remove(&result);
            }
        }
    }
    branches_on_poll
}

/// Returns true if the instruction reads something that can change while the thread stands still.
fn is_poll(instruction: &Instruction) -> bool {
    match instruction.mnemonic() {
        "LD" | "LDG" | "LDS" | "ATOM" | "ATOMG" | "ATOMS" => true,
        "SYNCS" | "SYNCSU" | "USYNCS" => instruction.has("PHASECHK"),
        "CS2R" | "CS2UR" | "S2R" | "S2UR" => {
            let source = instruction.operand(1);
            source.starts_with("SR_CLOCK") || source.starts_with("SR_GLOBALTIMER")
        }
        _ => false,
    }
}

fn does_work(instruction: &Instruction) -> bool {
    match OpcodeClass::of(instruction.mnemonic()) {
        // An acquiring load invalidates the cache, and ptxas makes constants with `HFMA2`.
        _ if matches!(instruction.mnemonic(), "CCTL" | "HFMA2" | "FSETP" | "DSETP") => false,
        OpcodeClass::Control => instruction.is_call(),
        OpcodeClass::Integer
        | OpcodeClass::Move
        | OpcodeClass::Constant
        | OpcodeClass::Warp
        | OpcodeClass::Sync
        | OpcodeClass::Other => false,
        _ => true,
    }
}
