//! Finds loads from global memory that wider ones could replace.
//!
//! Four loads of neighbouring elements are as fast as one of a vector, as long as all four are in
//! flight together. Time is lost if stores keep them apart, or if a thread has only a few bytes in
//! flight at all.

use std::collections::{BTreeMap, HashMap};

use super::{CodeFinding, RoutineFacts, SlowPattern};
use crate::code::lanes::{AccessAction, AccessSpace, AddressSample, MemoryAccess};
use crate::code::{Instruction, RegisterAccess};

/// Elements of up to this size are narrow.
const MAX_NARROW_SIZE: u32 = 2;
/// With more narrow loads than this, a thread has enough of them in flight.
const MAX_NARROW_LOADS: usize = 3;

/// The loads through one pointer: the index of the instruction at each offset.
type Loads = BTreeMap<i64, usize>;

/// Finds neighbouring loads at an aligned address that stores keep apart.
pub(super) fn pieces(facts: &RoutineFacts) -> Vec<CodeFinding> {
    let routine = facts.routine;
    let mut groups = Vec::new();
    for block in &routine.blocks {
        let mut open: HashMap<(&str, &str, u32), Loads> = HashMap::new();
        for at in block.instructions.clone() {
            let instruction = &routine.instructions[at];
            let is_plain_load = instruction.mnemonic() == "LDG"
                && !instruction.has("STRONG")
                && instruction.operands.len() == 2;
            if let Some((base, offset)) = instruction.address().filter(|_| is_plain_load) {
                let key = (base, instruction.guard(), instruction.bytes_moved());
                open.entry(key).or_default().insert(offset, at);
            }
            let is_invalidated = |_: &_, loads: &mut Loads| {
                let mut loads = loads.values().take(1).map(|&at| &routine.instructions[at]);
                loads.any(|load| separates(instruction, load))
            };
            groups.extend(open.extract_if(is_invalidated));
        }
        groups.extend(open);
    }
    groups.retain(|(_, loads)| loads.len() > 1);
    let mut findings: Vec<_> = groups
        .into_iter()
        .filter_map(|((_, _, each), loads)| widest(facts, each, &loads))
        .collect();
    findings.sort_by_key(|finding| finding.instructions[0]);
    findings
}

/// Returns true if loads after an instruction cannot be merged with this one before it.
fn separates(instruction: &Instruction, load: &Instruction) -> bool {
    let mut written = instruction.registers(RegisterAccess::Write);
    matches!(instruction.mnemonic(), "BAR" | "MEMBAR")
        || written.any(|register| load.accesses(register, RegisterAccess::Read))
}

fn widest(facts: &RoutineFacts, each: u32, loads: &Loads) -> Option<CodeFinding> {
    for whole in [16, 8, 4].into_iter().filter(|&whole| whole > each) {
        for &start in loads.keys().filter(|&start| start % i64::from(whole) == 0) {
            let offsets = (start..start + i64::from(whole)).step_by(each as usize);
            let Some(at) = offsets
                .map(|it| loads.get(&it).copied())
                .collect::<Option<Vec<_>>>()
            else {
                continue;
            };
            let between = &facts.routine.instructions[*at.iter().min()?..*at.iter().max()?];
            let is_split_by_stores = between.iter().any(|it| it.mnemonic() == "STG")
                && !facts.routine.instructions[at[0]].has("CONSTANT");
            if is_split_by_stores && is_aligned(facts, at[0], whole) {
                return Some(CodeFinding {
                    pattern: SlowPattern::NarrowLoads { each, whole },
                    work: facts.work.of(at[1..].iter().copied()) / 2.0,
                    instructions: at,
                });
            }
        }
    }
    None
}

/// Returns true if each lane has an aligned address of its own, whatever the parameters are. The
/// neighbours in a stencil do not qualify, nor do a few values that all threads read.
fn is_aligned(facts: &RoutineFacts, at: usize, size: u32) -> bool {
    facts.lanes.accesses_at(at).iter().any(|access| {
        let mut addresses = facts
            .lanes
            .samples(access)
            .iter()
            .flat_map(AddressSample::addresses);
        access
            .cost
            .is_some_and(|cost| !cost.has_unknown_stride && cost.least.per_request() > 1.0)
            && addresses.all(|address| address % size == 0)
    })
}

/// Finds a kernel that only streams elements of one or two bytes, one for each thread.
pub(super) fn narrow_elements(facts: &RoutineFacts) -> Vec<CodeFinding> {
    let global = facts
        .accesses()
        .filter(|it| it.kind.space == AccessSpace::Global);
    let is_narrow_stream = |access: &&MemoryAccess| {
        let count = access.cost.and_then(|cost| cost.exact());
        access.kind.bytes <= MAX_NARROW_SIZE
            && count.is_some_and(|it| it.per_request() == f64::from(access.kind.bytes))
            && facts
                .lanes
                .samples(access)
                .iter()
                .any(|it| it.addresses().max() > it.addresses().min())
    };
    let narrow = global.clone().filter(is_narrow_stream);
    let loads = narrow
        .clone()
        .filter(|it| it.kind.action == AccessAction::Load);
    let mut by_block: HashMap<usize, usize> = HashMap::new();
    for load in loads.clone() {
        *by_block
            .entry(facts.routine.block_index(load.instruction))
            .or_default() += 1;
    }
    let work = facts.work.of(narrow.clone().map(|it| it.instruction));
    let is_whole_kernel = 2.0 * work >= facts.total_work();
    let has_few_in_flight = by_block.values().all(|&count| count <= MAX_NARROW_LOADS);
    let first = loads
        .clone()
        .next()
        .filter(|_| is_whole_kernel && has_few_in_flight);
    Vec::from_iter(first.map(|first| CodeFinding {
        pattern: SlowPattern::NarrowElements(first.kind.bytes),
        instructions: loads.map(|it| it.instruction).collect(),
        work: work / 2.0,
    }))
}
