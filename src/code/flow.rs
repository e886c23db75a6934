//! Blocks and loops.

use std::collections::HashSet;

use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;

use super::{Block, Instruction, Language, Loop, Meaning, Routine};

/// No compiler nests deeper, and each level costs a pass over its blocks.
const DEEPEST_LOOP: usize = 64;

/// Where control can go after an instruction that ends a block.
struct Exit {
    targets: Vec<usize>,
    falls_through: bool,
}

pub(super) fn connect(routine: &mut Routine) {
    routine.blocks = blocks(routine);
    let predecessors = predecessors(&routine.blocks);
    let mut pending = cycles(&routine.blocks, &reachable(routine), None, 1);
    while let Some(mut cycle) = pending.pop() {
        let is_entry = |&&block: &&usize| {
            let mut from = predecessors[block].iter();
            from.any(|from| cycle.blocks.binary_search(from).is_err())
        };
        cycle.header = *cycle.blocks.iter().find(is_entry).unwrap_or(&cycle.header);
        for &block in &cycle.blocks {
            routine.blocks[block].in_loop = Some(routine.loops.len());
        }
        if cycle.depth < DEEPEST_LOOP {
            pending.extend(cycles(
                &routine.blocks,
                &cycle.blocks,
                Some(cycle.header),
                cycle.depth + 1,
            ));
        }
        routine.loops.push(cycle);
    }
}

fn blocks(routine: &Routine) -> Vec<Block> {
    let instructions = routine.instructions.iter();
    let exits = Vec::from_iter(instructions.map(|instruction| exit(routine, instruction)));
    let mut starts = vec![0, exits.len()];
    // Debug information has labels that no instruction names. A jump table names its branch.
    let named =
        HashSet::<usize>::from_iter(routine.instructions.iter().flat_map(Instruction::targets));
    let is_switch = |at: usize| {
        routine
            .instructions
            .get(at)
            .is_some_and(|own| matches!(own.mnemonic(), "BRX" | "BRXU" | "JMX" | "JMXU"))
    };
    let labels = routine
        .labels
        .iter()
        .filter(|label| label.starts_function || named.contains(&label.at) || is_switch(label.at));
    starts.extend(labels.map(|label| label.at));
    for (index, exit) in exits.iter().enumerate() {
        starts.extend(
            exit.iter()
                .flat_map(|exit| exit.targets.iter().copied().chain([index + 1])),
        );
    }
    starts.sort_unstable();
    starts.dedup();

    let mut blocks = Vec::new();
    for bounds in starts.windows(2) {
        let (last, next) = (&exits[bounds[1] - 1], bounds[1]);
        let is_own = !routine.starts_function(next);
        let onward =
            (is_own && last.as_ref().is_none_or(|exit| exit.falls_through)).then_some(next);
        let targets = last
            .iter()
            .flat_map(|exit| exit.targets.iter().copied())
            .chain(onward);
        let inside = targets.filter(|&target| target < exits.len());
        let mut successors =
            Vec::from_iter(inside.filter_map(|target| starts.binary_search(&target).ok()));
        successors.sort_unstable();
        successors.dedup();
        blocks.push(Block {
            instructions: bounds[0]..next,
            successors,
            in_loop: None,
        });
    }
    blocks
}

fn exit(routine: &Routine, instruction: &Instruction) -> Option<Exit> {
    let is_guarded = instruction.is_guarded();
    let to = |targets: Vec<usize>, falls_through: bool| {
        Some(Exit {
            targets,
            falls_through,
        })
    };
    let targets = || instruction.targets().collect();
    if routine.language == Language::Ptx {
        return match instruction.mnemonic() {
            "bra" => to(targets(), is_guarded),
            // It names the list of its targets.
            "brx" => {
                let lists = instruction
                    .targets()
                    .filter_map(|at| routine.instructions.get(at));
                to(lists.flat_map(Instruction::targets).collect(), is_guarded)
            }
            "ret" | "exit" | "trap" => to(Vec::new(), is_guarded),
            _ => None,
        };
    }
    // A predicate, a mask or a condition code can stand before the target.
    let is_conditional = is_guarded
        || instruction.operands.len() > 1
        || instruction.has("DIV")
        || instruction.has("CONV");
    match instruction.mnemonic() {
        "BRA" | "JMP" => to(targets(), is_conditional),
        "BRX" | "BRXU" | "JMX" | "JMXU" => to(listed_targets(instruction), is_guarded),
        "SYNC" | "BRK" | "CONT" => to(targets(), is_guarded),
        "EXIT" | "KILL" => to(Vec::new(), is_guarded || !instruction.operands.is_empty()),
        "RET" => to(Vec::new(), is_conditional),
        // As in nvdisasm's graph, a call through a register ends no block.
        "CALL" if instruction.operand(0).starts_with(['R', 'U']) => None,
        // A call of a plain label is a long jump.
        "CALL" | "CAL" | "JCAL" => {
            let is_label = |&at: &usize| !routine.starts_function(at);
            let jumps = Vec::from_iter(instruction.targets().filter(is_label));
            let comes_back = jumps.is_empty() || is_guarded;
            to(jumps, comes_back)
        }
        _ => None,
    }
}

/// Those in nvdisasm's remark, without the base that the table's entries are added to.
fn listed_targets(instruction: &Instruction) -> Vec<usize> {
    let remark = instruction.text.find("(*").unwrap_or(0);
    let listed = instruction
        .terms
        .iter()
        .filter(|term| term.range.start > remark);
    listed
        .filter_map(|term| match term.meaning {
            Meaning::Target(at) => Some(at),
            _ => None,
        })
        .collect()
}

pub(super) fn predecessors(blocks: &[Block]) -> Vec<Vec<usize>> {
    let mut all = vec![Vec::new(); blocks.len()];
    for (from, block) in blocks.iter().enumerate() {
        block.successors.iter().for_each(|&to| all[to].push(from));
    }
    all
}

/// The blocks that can run, in rising order. The padding's branch to itself is not among them.
fn reachable(routine: &Routine) -> Vec<usize> {
    let starts_function = |block: &Block| {
        let first = block.instructions.start;
        first == 0 || routine.starts_function(first)
    };
    let mut is_reached = Vec::from_iter(routine.blocks.iter().map(starts_function));
    let mut pending = Vec::from_iter((0..is_reached.len()).filter(|&block| is_reached[block]));
    while let Some(block) = pending.pop() {
        for &next in &routine.blocks[block].successors {
            if !std::mem::replace(&mut is_reached[next], true) {
                pending.push(next);
            }
        }
    }
    (0..is_reached.len())
        .filter(|&block| is_reached[block])
        .collect()
}

/// The largest cycles among these blocks once the edges back to `header` are cut, the last first.
fn cycles(blocks: &[Block], among: &[usize], header: Option<usize>, depth: usize) -> Vec<Loop> {
    let edges = among
        .iter()
        .flat_map(|&from| blocks[from].successors.iter().map(move |&to| (from, to)));
    let inner = edges.filter(|&(_, to)| Some(to) != header && among.binary_search(&to).is_ok());
    let graph = DiGraphMap::<usize, ()>::from_edges(inner);
    let mut cycles = Vec::new();
    for mut blocks in kosaraju_scc(&graph) {
        if blocks.len() > 1 || graph.contains_edge(blocks[0], blocks[0]) {
            blocks.sort_unstable();
            cycles.push(Loop {
                header: blocks[0],
                blocks,
                depth,
            });
        }
    }
    cycles.sort_by_key(|cycle| std::cmp::Reverse(cycle.header));
    cycles
}
