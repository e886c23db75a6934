//! Builds a routine's control flow graph: its basic blocks and its loops.

use std::collections::HashSet;

use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;

use super::{BasicBlock, CodeLanguage, CodeLoop, Instruction, OperandTerm, Routine};

/// No compiler nests loops deeper than this, and each level costs a pass over its blocks.
const MAX_LOOP_DEPTH: usize = 64;

/// The branch targets of an instruction that ends a block, and whether it can also fall through.
type BlockExit = (Vec<usize>, bool);

pub(super) fn build(routine: &mut Routine) {
    routine.blocks = blocks(routine);
    let predecessors = predecessors(&routine.blocks);
    let mut pending = find_loops(&routine.blocks, &reachable(routine), None, 1);
    while let Some(mut cycle) = pending.pop() {
        let is_entry = |&&block: &&usize| {
            let mut from = predecessors[block].iter();
            from.any(|from| cycle.blocks.binary_search(from).is_err())
        };
        cycle.header = *cycle.blocks.iter().find(is_entry).unwrap_or(&cycle.header);
        for &block in &cycle.blocks {
            routine.blocks[block].innermost_loop = Some(routine.loops.len());
        }
        if cycle.depth < MAX_LOOP_DEPTH {
            let header = Some(cycle.header);
            let inner = find_loops(&routine.blocks, &cycle.blocks, header, cycle.depth + 1);
            pending.extend(inner);
        }
        routine.loops.push(cycle);
    }
}

fn blocks(routine: &Routine) -> Vec<BasicBlock> {
    let instructions = &routine.instructions;
    let exits: Vec<_> = instructions.iter().map(|it| exit(routine, it)).collect();
    let mut starts = vec![0, exits.len()];
    // Labels that only debug information uses start no block. A jump table names its own branch.
    let named: HashSet<usize> = instructions.iter().flat_map(Instruction::targets).collect();
    let is_switch = |at: usize| {
        let mnemonic = instructions.get(at).map(Instruction::mnemonic);
        matches!(mnemonic, Some("BRX" | "BRXU" | "JMX" | "JMXU"))
    };
    for label in &routine.labels {
        if label.starts_function || named.contains(&label.at) || is_switch(label.at) {
            starts.push(label.at);
        }
    }
    for (index, exit) in exits.iter().enumerate() {
        if let Some((targets, _)) = exit {
            starts.extend(targets);
            starts.push(index + 1);
        }
    }
    starts.sort_unstable();
    starts.dedup();

    let mut blocks = Vec::new();
    for bounds in starts.windows(2) {
        let next = bounds[1];
        let last = &exits[next - 1];
        let falls_through = !routine.starts_function(next) && !matches!(last, Some((_, false)));
        let targets = last.iter().flat_map(|(targets, _)| targets);
        let mut successors: Vec<_> = targets
            .chain(falls_through.then_some(&next))
            .filter(|&&target| target < exits.len())
            .filter_map(|target| starts.binary_search(target).ok())
            .collect();
        successors.sort_unstable();
        successors.dedup();
        blocks.push(BasicBlock {
            instructions: bounds[0]..next,
            successors,
            innermost_loop: None,
        });
    }
    blocks
}

fn exit(routine: &Routine, instruction: &Instruction) -> Option<BlockExit> {
    let is_guarded = instruction.is_guarded();
    let targets = || instruction.targets().collect();
    if routine.language == CodeLanguage::Ptx {
        return match instruction.mnemonic() {
            "bra" => Some((targets(), is_guarded)),
            // `brx` names a `.branchtargets` list, which holds its targets.
            "brx" => {
                let lists = instruction.targets();
                let lists = lists.filter_map(|at| routine.instructions.get(at));
                Some((lists.flat_map(Instruction::targets).collect(), is_guarded))
            }
            "ret" | "exit" | "trap" => Some((Vec::new(), is_guarded)),
            _ => None,
        };
    }
    // A predicate, a mask or a condition code can precede the target.
    let is_conditional = is_guarded
        || instruction.operands.len() > 1
        || instruction.has("DIV")
        || instruction.has("CONV");
    match instruction.mnemonic() {
        "BRA" | "JMP" => Some((targets(), is_conditional)),
        "BRX" | "BRXU" | "JMX" | "JMXU" => Some((listed_targets(instruction), is_guarded)),
        "SYNC" | "BRK" | "CONT" => Some((targets(), is_guarded)),
        "EXIT" | "KILL" => Some((Vec::new(), is_guarded || !instruction.operands.is_empty())),
        "RET" => Some((Vec::new(), is_conditional)),
        // As in nvdisasm's graph, an indirect call does not end a block.
        "CALL" if instruction.operand(0).starts_with(['R', 'U']) => None,
        // A call to a label that starts no function is a long jump.
        "CALL" | "CAL" | "JCAL" => {
            let mut jumps: Vec<_> = targets();
            jumps.retain(|&at| !routine.starts_function(at));
            let comes_back = jumps.is_empty() || is_guarded;
            Some((jumps, comes_back))
        }
        _ => None,
    }
}

/// Returns the targets that nvdisasm's comment lists, without the jump table's base address.
fn listed_targets(instruction: &Instruction) -> Vec<usize> {
    let annotation = instruction.text.find("(*").unwrap_or(0);
    let terms = instruction.terms.iter();
    let listed = terms.filter(|term| term.range.start > annotation);
    listed.filter_map(OperandTerm::target).collect()
}

pub(super) fn predecessors(blocks: &[BasicBlock]) -> Vec<Vec<usize>> {
    let mut all = vec![Vec::new(); blocks.len()];
    for (from, block) in blocks.iter().enumerate() {
        for &to in &block.successors {
            all[to].push(from);
        }
    }
    all
}

/// Returns the reachable blocks in ascending order. This excludes the padding's branch to itself.
fn reachable(routine: &Routine) -> Vec<usize> {
    let starts_function = |block: &BasicBlock| {
        let first = block.instructions.start;
        first == 0 || routine.starts_function(first)
    };
    let mut is_reached: Vec<_> = routine.blocks.iter().map(starts_function).collect();
    let mut pending: Vec<_> = (0..is_reached.len()).filter(|&at| is_reached[at]).collect();
    while let Some(block) = pending.pop() {
        for &next in &routine.blocks[block].successors {
            if !std::mem::replace(&mut is_reached[next], true) {
                pending.push(next);
            }
        }
    }
    (0..is_reached.len()).filter(|&at| is_reached[at]).collect()
}

/// Finds the outermost loops among these blocks, last first, ignoring edges back to `header`.
fn find_loops(
    blocks: &[BasicBlock],
    subset: &[usize],
    header: Option<usize>,
    depth: usize,
) -> Vec<CodeLoop> {
    let edges = subset
        .iter()
        .flat_map(|&from| blocks[from].successors.iter().map(move |&to| (from, to)));
    let inner = edges.filter(|&(_, to)| Some(to) != header && subset.binary_search(&to).is_ok());
    let graph = DiGraphMap::<usize, ()>::from_edges(inner);
    let mut loops = Vec::new();
    for mut blocks in kosaraju_scc(&graph) {
        if blocks.len() > 1 || graph.contains_edge(blocks[0], blocks[0]) {
            blocks.sort_unstable();
            loops.push(CodeLoop {
                header: blocks[0],
                blocks,
                depth,
            });
        }
    }
    loops.sort_by_key(|cycle| std::cmp::Reverse(cycle.header));
    loops
}
