//! The order in which a walk visits a kernel's blocks, and where its branches join again.

use petgraph::algo::dominators;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{DfsPostOrder, Reversed};

use crate::code::Routine;

pub(super) struct BlockOrder {
    /// The blocks that the kernel can reach, each before its successors but for loops.
    pub blocks: Vec<usize>,
    /// The position of each block in that order.
    pub ranks: Vec<usize>,
    /// The nearest block that every path from each block passes through.
    pub joins: Vec<Option<usize>>,
    innermost_loops: Vec<Option<usize>>,
    outer_loops: Vec<Option<usize>>,
}

impl BlockOrder {
    pub fn new(routine: &Routine) -> Self {
        let count = routine.blocks.len();
        let mut graph = DiGraph::<(), ()>::with_capacity(count + 1, 2 * count);
        for _ in 0..=count {
            graph.add_node(());
        }
        let end = NodeIndex::new(count);
        for (index, block) in routine.blocks.iter().enumerate() {
            let from = NodeIndex::new(index);
            for &successor in &block.successors {
                graph.add_edge(from, NodeIndex::new(successor), ());
            }
            let last = &routine.instructions[block.instructions.end - 1];
            if block.successors.is_empty() || last.mnemonic() == "EXIT" {
                graph.add_edge(from, end, ());
            }
        }
        let mut blocks = Vec::new();
        let mut search = DfsPostOrder::new(&graph, NodeIndex::new(0));
        while let Some(node) = search.next(&graph) {
            blocks.extend((node != end).then(|| node.index()));
        }
        blocks.reverse();
        let mut ranks = vec![usize::MAX; count];
        for (rank, &block) in blocks.iter().enumerate() {
            ranks[block] = rank;
        }
        let post_dominators = dominators::simple_fast(Reversed(&graph), end);
        let join = |block| {
            let join = post_dominators.immediate_dominator(NodeIndex::new(block));
            join.filter(|&join| join != end).map(NodeIndex::index)
        };
        Self {
            blocks,
            ranks,
            joins: (0..count).map(join).collect(),
            innermost_loops: routine.blocks.iter().map(|it| it.innermost_loop).collect(),
            outer_loops: routine.outer_loops(),
        }
    }

    /// Returns the rank of the block at which the sides of a branch have joined again.
    pub fn join_rank(&self, block: usize) -> usize {
        self.joins[block].map_or(usize::MAX, |join| self.ranks[join])
    }

    fn loops_around(&self, block: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.innermost_loops[block], |&it| self.outer_loops[it])
    }

    /// Returns true if a loop contains the block. `None` stands for the whole kernel.
    pub fn contains(&self, cycle: Option<usize>, block: usize) -> bool {
        cycle.is_none_or(|cycle| self.loops_around(block).any(|other| other == cycle))
    }

    /// Returns the loop directly inside `outer` that contains the block.
    pub fn loop_inside(&self, outer: Option<usize>, block: usize) -> Option<usize> {
        let inner = self.loops_around(block).take_while(|&it| Some(it) != outer);
        inner.last()
    }
}
