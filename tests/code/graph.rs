//! Blocks and loops against nvdisasm's graph of basic blocks.

use std::collections::{BTreeSet, HashMap};

use petgraph::algo::dominators;
use petgraph::graphmap::DiGraphMap;
use rayon::prelude::*;
use regex::Regex;

use super::corpus;
use crate::code::{Routine, sass};
use crate::model::CodeKind;

/// Blocks go by the offsets of their instructions.
#[derive(Debug, Default, PartialEq)]
struct Graph {
    blocks: BTreeSet<Vec<u32>>,
    edges: BTreeSet<(u32, u32)>,
    /// Each as its header and its blocks.
    loops: BTreeSet<(u32, BTreeSet<u32>)>,
}

/// One graph for each function, with its name.
fn graphs_of_nvdisasm(dot: &str) -> Vec<(String, Graph)> {
    let node = Regex::new(r#"(?m)^"([^"]+)"\n\[label="(.*)"\]$"#).unwrap();
    let edge = Regex::new(r#"(?m)^"([^"]+)":\S+ -> "([^"]+)""#).unwrap();
    let offset = Regex::new(r"(?:\\l|>)([0-9a-f]{4,}):\\ ").unwrap();
    let read = |cluster: &str| {
        let (mut graph, mut starts) = (Graph::default(), HashMap::new());
        for (_, [name, label]) in node.captures_iter(cluster).map(|found| found.extract()) {
            let offsets = offset
                .captures_iter(label)
                .map(|found| u32::from_str_radix(&found[1], 16).unwrap());
            let offsets = Vec::from_iter(offsets);
            if let Some(&first) = offsets.first() {
                starts.insert(name, first);
                graph.blocks.insert(offsets);
            }
        }
        let edges = edge.captures_iter(cluster).map(|found| found.extract().1);
        graph
            .edges
            .extend(edges.filter_map(|[from, to]| Some((*starts.get(from)?, *starts.get(to)?))));
        // It draws a call of the function by itself too, which is no loop.
        let entry = graph.blocks.first().unwrap()[0];
        let calls = |from: u32| {
            cluster
                .lines()
                .any(|line| line.contains(&format!(">{from:04x}:")) && line.contains("CALL"))
        };
        graph.edges.retain(|&(from, to)| {
            to != entry
                || !graph
                    .blocks
                    .iter()
                    .any(|block| block[0] == from && calls(*block.last().unwrap()))
        });
        graph.loops = natural_loops(&graph);
        (cluster.split('"').next().unwrap().to_owned(), graph)
    };
    dot.split("subgraph \"cluster_").skip(1).map(read).collect()
}

/// By dominators, as the textbooks have it, and not as the product does.
fn natural_loops(graph: &Graph) -> BTreeSet<(u32, BTreeSet<u32>)> {
    let flow = DiGraphMap::<u32, ()>::from_edges(graph.edges.iter().copied());
    let entry = graph.blocks.first().unwrap()[0];
    let dominators = dominators::simple_fast(&flow, entry);
    let mut loops: HashMap<u32, BTreeSet<u32>> = HashMap::new();
    for &(latch, header) in &graph.edges {
        if dominators
            .dominators(latch)
            .is_some_and(|mut all| all.any(|block| block == header))
        {
            let (body, mut pending) = (loops.entry(header).or_insert([header].into()), vec![latch]);
            while let Some(block) = pending.pop() {
                if dominators.dominators(block).is_some() && body.insert(block) {
                    pending.extend(flow.neighbors_directed(block, petgraph::Incoming));
                }
            }
        }
    }
    loops.into_iter().collect()
}

/// Of the blocks that start where one of `theirs` does: nvdisasm leaves out the padding.
fn our_graph(routine: &Routine, theirs: &Graph) -> Graph {
    let offset = |at: usize| routine.instructions[at].offset;
    let start = |block: usize| offset(routine.blocks[block].instructions.start);
    let drawn = BTreeSet::from_iter(theirs.blocks.iter().flatten().copied());
    let mut graph = Graph::default();
    for (index, block) in routine
        .blocks
        .iter()
        .enumerate()
        .filter(|&(index, _)| drawn.contains(&start(index)))
    {
        graph
            .blocks
            .insert(block.instructions.clone().map(offset).collect());
        graph.edges.extend(
            block
                .successors
                .iter()
                .map(|&next| (start(index), start(next))),
        );
    }
    for cycle in routine
        .loops
        .iter()
        .filter(|cycle| drawn.contains(&start(cycle.header)))
    {
        graph.loops.insert((
            start(cycle.header),
            cycle.blocks.iter().map(|&block| start(block)).collect(),
        ));
    }
    graph
}

#[test]
fn blocks_and_loops_are_those_of_nvdisasm() {
    let checked = corpus(CodeKind::Sass)
        .into_par_iter()
        .flat_map_iter(|sample| {
            let routines = sass::parse(&sample.disassembled());
            let dot = sample.analyzed(&[
                "--output-control-flow-graph-with-basic-blocks",
                "--print-instr-offsets-cfg",
            ]);
            graphs_of_nvdisasm(&dot.unwrap_or_default())
                .into_iter()
                .map(move |(name, theirs)| {
                    let holds_it =
                        |routine: &&Routine| routine.labels.iter().any(|label| label.name == name);
                    let routine = routines.iter().find(holds_it).unwrap();
                    let ours = our_graph(routine, &theirs);
                    let last = |start: u32| {
                        theirs
                            .blocks
                            .iter()
                            .find(|block| block[0] == start)
                            .map(|block| {
                                &routine.instructions[*block.last().unwrap() as usize / 16].text
                            })
                    };
                    let fault = (ours != theirs).then(|| {
                        let block =
                            ours.blocks
                                .symmetric_difference(&theirs.blocks)
                                .next()
                                .map(|block| {
                                    &routine.instructions[*block.last().unwrap() as usize / 16].text
                                });
                        let edge = ours
                            .edges
                            .symmetric_difference(&theirs.edges)
                            .next()
                            .map(|edge| (last(edge.0), ours.edges.contains(edge)));
                        format!(
                            "block {block:?}, edge {edge:?} of {name} in {}",
                            sample.label
                        )
                    });
                    (theirs.blocks.len(), theirs.loops.len(), fault)
                })
        });
    let checked: Vec<_> = checked.collect();
    let (blocks, loops) = checked
        .iter()
        .fold((0, 0), |sums, one| (sums.0 + one.0, sums.1 + one.1));
    println!(
        "{} functions, {blocks} blocks, {loops} loops",
        checked.len()
    );
    let faults = Vec::from_iter(checked.into_iter().filter_map(|(.., fault)| fault));
    assert!(
        faults.is_empty(),
        "{} differ:\n{}",
        faults.len(),
        faults.join("\n")
    );
    assert!(loops > 0);
}
