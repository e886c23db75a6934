//! Finds warpgroup products that ptxas has serialized: it then waits for each before the next starts.

use super::{CodeFinding, RoutineFacts, SlowPattern};

pub(super) fn find(facts: &RoutineFacts) -> Vec<CodeFinding> {
    let mut products: Vec<usize> = Vec::new();
    let mut is_in_flight = false;
    let mut has_neighbours = false;
    for (at, instruction) in facts.instructions() {
        if instruction.mnemonic().ends_with("GMMA") {
            if is_in_flight {
                return Vec::new();
            }
            is_in_flight = true;
            has_neighbours |= products
                .last()
                .is_some_and(|&last| is_chain(facts, last, at));
            products.push(at);
        } else if instruction.opcode_text() == "WARPGROUP.DEPBAR.LE" {
            is_in_flight &= instruction.operand(1) != "0x0";
        }
    }
    if !has_neighbours {
        return Vec::new();
    }
    let has_call = facts
        .routine
        .body()
        .iter()
        .any(|it| it.is_call() && it.has("ABS"));
    vec![CodeFinding {
        pattern: SlowPattern::SerializedWgmma { has_call },
        work: facts.work.of(products.iter().copied()),
        instructions: products,
    }]
}

/// Returns true if nothing between two products waits for the data of the second.
fn is_chain(facts: &RoutineFacts, first: usize, second: usize) -> bool {
    let mut between = facts.routine.instructions[first + 1..second].iter();
    facts.routine.block_index(first) == facts.routine.block_index(second)
        && !between.any(|instruction| matches!(instruction.mnemonic(), "BAR" | "SYNCS"))
}
