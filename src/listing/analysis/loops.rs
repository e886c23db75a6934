//! Summarizes a function's loops.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use super::places::place_or_offset;
use crate::code::{InstructionMix, LoopProfile, LoopWork, OpcodeClass, RoutineProfile};
use crate::listing::{TextPage, TextRole};
use crate::model::text;

const MAX_LOOPS: usize = 24;
const MAX_INDENT: usize = 7;

/// Formats a summary like `4 HGMMA for 1 wait · 2 TMA loads · 1 barrier · 36 FFMA · 156 instructions`.
pub(in crate::listing) fn loop_summary(mix: &InstructionMix, work: &LoopWork) -> String {
    let opcodes = mix.by_opcode();
    let mut parts = Vec::new();
    let mut mmas = Vec::new();
    for (opcode, count) in &opcodes {
        if OpcodeClass::of(opcode) == OpcodeClass::Tensor {
            mmas.push(format!("{count} {opcode}"));
        }
    }
    if !mmas.is_empty() {
        let mmas = text::list(mmas, usize::MAX);
        parts.push(match work.mma_waits {
            0 => mmas,
            waits => format!("{mmas} for {}", text::count(waits, "wait")),
        });
    }
    for (operation, widths) in &work.memory {
        let (_, noun) = operation.names();
        parts.push(text::count(widths.values().sum(), noun) + &describe_widths(widths));
    }
    let counts = [
        (work.barriers, "barrier"),
        (work.mbarrier_waits, "mbarrier wait"),
        (work.spin_waits, "spin-wait"),
        (mix.spills, "spill instruction"),
        (mix.count("CALL"), "call"),
    ];
    for (count, noun) in counts {
        if count > 0 {
            parts.push(text::count(count, noun));
        }
    }
    let arithmetic = opcodes.iter().find(|(opcode, _)| {
        let class = OpcodeClass::of(opcode);
        matches!(
            class,
            OpcodeClass::Float | OpcodeClass::Double | OpcodeClass::Half
        )
    });
    parts.extend(arithmetic.map(|(opcode, count)| format!("{count} {opcode}")));
    parts.push(text::count(mix.instructions, "instruction"));
    parts.join(" · ")
}

/// Formats ` (128-bit)`, or ` (8 × 128-bit, 2 × 32-bit)` if the widths differ.
fn describe_widths(widths: &BTreeMap<Option<u32>, usize>) -> String {
    let mut parts = Vec::new();
    for (bits, count) in widths.iter().rev() {
        match bits {
            None => return String::new(),
            Some(bits) if widths.len() == 1 => parts.push(format!("{bits}-bit")),
            Some(bits) => parts.push(format!("{count} × {bits}-bit")),
        }
    }
    format!(" ({})", parts.join(", "))
}

/// Lists the main loop with its inner loops, then the others in code order, and then the folded ones.
pub(super) fn report(page: &mut TextPage, profile: &RoutineProfile) {
    let all = &profile.loops;
    let mut shown: Vec<usize> = (0..all.len())
        .filter(|&at| all[at].weight.is_some())
        .collect();
    shown.sort_by_key(|&at| Reverse(all[at].weight));
    let hidden = shown.len().saturating_sub(MAX_LOOPS);
    shown.truncate(MAX_LOOPS);
    let waits: Vec<_> = all.iter().filter(|it| it.is_spin_wait).collect();
    let issue_loops: Vec<_> = all.iter().filter(|it| it.is_issue_loop).collect();
    if all.iter().any(|it| !it.is_cold) {
        page.blank_line();
    }

    if let Some(main) = profile.main_loop_index {
        let main_depth = all[main].depth;
        let inner = all[main + 1..]
            .iter()
            .take_while(|it| it.depth > main_depth);
        let main_nest = main..=main + inner.count();
        shown.sort_by_key(|at| (!main_nest.contains(at), *at));
        for at in shown {
            let loop_info = &all[at];
            let mut summary = loop_summary(&loop_info.mix, &loop_info.work);
            if at == main {
                summary = match all[..main].iter().rposition(|it| it.depth < main_depth) {
                    Some(outer) => format!("main loop, inside loop {}: {summary}", outer + 1),
                    None => format!("main loop: {summary}"),
                };
            }
            let top = if main_nest.contains(&at) {
                main_depth
            } else {
                1
            };
            let indent = "  ".repeat((loop_info.depth - top).min(MAX_INDENT));
            let lead = format!("{indent}loop {}", at + 1);
            let lead = TextRole::Faint.span(format!("{lead:<14} {}  ", place(loop_info)));
            let role = TextRole::warning_if(loop_info.mix.spills > 0, TextRole::Plain);
            page.hanging(lead, role, &summary);
        }
    }
    if hidden > 0 {
        let rest = text::count(hidden, "lighter loop");
        page.paragraph(TextRole::Faint, &format!("and {rest}"));
    }
    fold(page, &waits, "spin-wait", "at");
    fold(
        page,
        &issue_loops,
        "issue loop",
        "around one uniform instruction, at",
    );
}

/// Adds one row for loops of a kind that says all there is to say about them.
fn fold(page: &mut TextPage, loops: &[&LoopProfile], noun: &str, lead: &str) {
    if loops.is_empty() {
        return;
    }
    let mut seen = HashSet::new();
    let places = loops.iter().map(|it| place(it));
    let places = text::list(places.filter(|place| seen.insert(place.clone())), 4);
    let label = TextRole::Faint.span(format!("{:<14} ", text::count(loops.len(), noun)));
    page.hanging(label, TextRole::Faint, &format!("{lead} {places}"));
}

fn place(loop_info: &LoopProfile) -> String {
    place_or_offset(loop_info.source_line.as_ref(), loop_info.offset)
}
