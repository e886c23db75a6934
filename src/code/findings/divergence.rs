//! Finds branches that split every warp around heavy work, so that a warp runs the sides in turn.

use std::collections::BTreeSet;

use super::{CodeFinding, RoutineFacts, SlowPattern};
use crate::code::OpcodeClass;
use crate::code::lanes::BranchSplit;

/// A side is heavy if its arithmetic outweighs this many additions, each time the branch runs.
const MIN_SIDE_WEIGHT: f64 = 48.0;
/// A branch with one heavy side must leave out at least this share of the lanes, and take as many.
/// One that picks a single lane is meant to.
const MIN_SIDE_SHARE: f32 = 0.25;
/// These bound the time that one routine takes.
const MAX_BRANCHES: usize = 256;
const MAX_SIDE_BLOCKS: usize = 512;

pub(super) fn find(facts: &RoutineFacts) -> Vec<CodeFinding> {
    let mut splits = Vec::new();
    for block in 0..facts.routine.blocks.len() {
        if let BranchSplit::Always(share) = facts.lanes.split(block) {
            splits.push((block, share));
        }
    }
    let splits = splits.into_iter().take(MAX_BRANCHES);
    splits
        .filter_map(|(block, share)| judge(facts, block, share))
        .collect()
}

fn judge(facts: &RoutineFacts, block: usize, smaller_share: f32) -> Option<CodeFinding> {
    let routine = facts.routine;
    let branch = routine.blocks[block].instructions.end - 1;
    let successors = &routine.blocks[block].successors;
    let frequency = facts.work.frequency(branch);
    let leaves_loop = routine.loop_at(branch).is_some_and(|cycle| {
        (successors.iter()).any(|next| cycle.blocks.binary_search(next).is_err())
    });
    if leaves_loop || frequency == 0.0 {
        return None;
    }
    let sides = successors.iter().map(|&first| side(facts, block, first));
    let sides: Vec<_> = sides.collect::<Option<_>>()?;
    let mut weighed = Vec::new();
    for side in &sides {
        let own = side
            .iter()
            .filter(|it| sides.iter().filter(|side| side.contains(it)).count() == 1);
        let instructions = own.flat_map(|&block| routine.blocks[block].instructions.clone());
        let arithmetic = instructions.clone().filter(|&at| {
            use OpcodeClass::{Conversion, Double, Float, Half, Integer, Special};
            let class = OpcodeClass::of(routine.instructions[at].mnemonic());
            matches!(
                class,
                Float | Double | Half | Special | Integer | Conversion
            )
        });
        weighed.push((facts.work.of(arithmetic), instructions.count()));
    }
    weighed.sort_by(|one, other| other.0.total_cmp(&one.0));
    weighed.resize(weighed.len().max(2), (0.0, 0));
    let is_heavy = |side: usize| weighed[side].0 >= MIN_SIDE_WEIGHT * frequency;
    let work = if is_heavy(1) {
        weighed[1..].iter().map(|(work, _)| work).sum()
    } else if is_heavy(0) && smaller_share >= MIN_SIDE_SHARE {
        weighed[0].0 * f64::from(MIN_SIDE_SHARE)
    } else {
        return None;
    };
    let sides = [weighed[0].1, weighed[1].1];
    Some(CodeFinding::new(
        SlowPattern::DivergentBranch { sides },
        branch,
        work,
    ))
}

/// Returns the blocks from one successor of a branch up to the block where its sides join.
fn side(facts: &RoutineFacts, branch: usize, first: usize) -> Option<BTreeSet<usize>> {
    let join = facts.lanes.join(branch);
    let mut blocks = BTreeSet::new();
    let mut pending = vec![first];
    while let Some(block) = pending.pop() {
        if Some(block) != join && block != branch && blocks.insert(block) {
            pending.extend(&facts.routine.blocks[block].successors);
        }
        if blocks.len() > MAX_SIDE_BLOCKS {
            return None;
        }
    }
    Some(blocks)
}
