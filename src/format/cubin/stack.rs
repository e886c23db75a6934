//! Finds the functions whose stack has no bound. ptxas records 0 or one frame for most of them.

use foldhash::HashMap;

use super::Cubin;
use crate::format::fields::ByteFields;
use crate::model::FunctionSymbol;

/// From this architecture on, an instruction is one 16-byte word whose low 12 bits are its opcode.
const MIN_SM: u32 = 70;
const WORD_SIZE: usize = 16;
const CALL_RELATIVE: u16 = 0x944;
const STACK_POINTER: u8 = 1;
/// These are `IADD3`, `IADD`, `VIADD` and `IMAD` with a register that is not known at compile time.
const ADD_REGISTER: [u16; 9] = [
    0x210, 0xC10, 0x235, 0xC35, 0x236, 0xC36, 0x224, 0x824, 0xE24,
];

/// `functions` has one function for each code section, in order. `starts` has the offsets of the
/// callees inside each section.
pub(super) fn mark_unbounded(
    cubin: &Cubin,
    mut starts: HashMap<usize, Vec<usize>>,
    functions: &mut [FunctionSymbol],
) {
    for index in reaching_a_cycle(&call_graph(functions)) {
        functions[index].resources.stack = None;
    }
    let sm = cubin.arch().sm;
    if sm < MIN_SM {
        return;
    }
    for ((index, section), function) in cubin.sections_starting(b".text.").zip(functions) {
        let callees = starts.remove(&index);
        if calls_alloca(section.bytes)
            || callees.is_some_and(|starts| has_inner_recursion(section.bytes, starts, sm))
        {
            function.resources.stack = None;
        }
    }
}

fn call_graph(functions: &[FunctionSymbol]) -> Vec<Vec<usize>> {
    if functions.iter().all(|function| function.callees.is_empty()) {
        return Vec::new();
    }
    let names = functions.iter().map(|function| &function.name);
    let indices: HashMap<_, _> = names.zip(0..).collect();
    let mut graph = Vec::new();
    for function in functions {
        let callees = function.callees.iter();
        graph.push(callees.filter_map(|it| indices.get(it).copied()).collect());
    }
    graph
}

/// Returns the functions that call themselves, or that call one that does.
fn reaching_a_cycle(callees: &[Vec<usize>]) -> Vec<usize> {
    let mut callers = vec![Vec::new(); callees.len()];
    for (caller, own) in callees.iter().enumerate() {
        for &callee in own {
            callers[callee].push(caller);
        }
    }
    // A function is bounded once all of its callees are.
    let mut open_calls: Vec<_> = callees.iter().map(Vec::len).collect();
    let mut bounded = Vec::from_iter((0..callees.len()).filter(|&it| open_calls[it] == 0));
    while let Some(function) = bounded.pop() {
        for &caller in &callers[function] {
            open_calls[caller] -= 1;
            if open_calls[caller] == 0 {
                bounded.push(caller);
            }
        }
    }
    Vec::from_iter((0..callees.len()).filter(|&it| open_calls[it] > 0))
}

fn calls_alloca(code: &[u8]) -> bool {
    code.chunks_exact(WORD_SIZE).any(|word| {
        word[2..4] == [STACK_POINTER; 2] && ADD_REGISTER.contains(&(word.u16_at(0) & 0xFFF))
    })
}

/// Without `-rdc`, the callees lie inside the kernel's section, at `starts`, and no table lists their calls.
fn has_inner_recursion(code: &[u8], mut starts: Vec<usize>, sm: u32) -> bool {
    starts.push(0);
    starts.sort_unstable();
    let mut callees = vec![Vec::new(); starts.len()];
    for (number, word) in code.chunks_exact(WORD_SIZE).enumerate() {
        let offset = number * WORD_SIZE;
        if word.u16_at(0) & 0xFFF == CALL_RELATIVE
            && let Some(target) = (offset + WORD_SIZE).checked_add_signed(call_distance(word, sm))
            && let Ok(callee) = starts.binary_search(&target)
        {
            let caller = starts.partition_point(|&start| start <= offset) - 1;
            callees[caller].push(callee);
        }
    }
    reaching_a_cycle(&callees).contains(&0)
}

/// The distance is in bits 34 and up, in units of 4 bytes. From `sm_90` on, its low byte is in bits 16 to 23.
fn call_distance(word: &[u8], sm: u32) -> isize {
    let high = word.u32_at(4).cast_signed() as isize >> 2;
    match sm {
        ..90 => high * 4,
        _ => (high << 8 | isize::from(word[2])) * 4,
    }
}
