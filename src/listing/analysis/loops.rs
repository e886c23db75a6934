//! Summarizes a function's loops.

use super::{MAX_ROWS, place_or_offset};
use crate::code::{InstructionMix, LoopProfile, OpcodeClass};
use crate::listing::{TextPage, TextRole};
use crate::model::text;

/// Formats a summary like `156 instructions · 36 FFMA · 12 global loads · 46 spill instructions`.
pub(in crate::listing) fn loop_summary(mix: &InstructionMix) -> String {
    let main = mix.by_opcode().into_iter().find(|(opcode, _)| {
        let class = OpcodeClass::of(opcode);
        matches!(
            class,
            OpcodeClass::Float | OpcodeClass::Double | OpcodeClass::Half | OpcodeClass::Tensor
        )
    });
    let counts = [
        (mix.count("LDG") + mix.count("LDGSTS"), "global load"),
        (mix.count("LDS") + mix.count("LDSM"), "shared load"),
        (mix.count("CALL"), "call"),
        (mix.spills, "spill instruction"),
    ];
    let mut parts = vec![text::count(mix.instructions, "instruction")];
    parts.extend(main.map(|(opcode, count)| format!("{count} {opcode}")));
    for (count, noun) in counts {
        if count > 0 {
            parts.push(text::count(count, noun));
        }
    }
    parts.join(" · ")
}

pub(super) fn report(page: &mut TextPage, all: &[LoopProfile]) {
    let hot: Vec<_> = (1..).zip(all).filter(|(_, it)| !it.is_cold).collect();
    if !hot.is_empty() {
        page.blank_line();
    }
    for (number, loop_info) in hot.iter().take(MAX_ROWS * 2) {
        let place = place_or_offset(loop_info.source_line.as_ref(), loop_info.offset);
        let lead = format!("{}loop {number}", "  ".repeat(loop_info.depth.min(8) - 1));
        let lead = TextRole::Faint.span(format!("{lead:<14} {place}  "));
        let role = TextRole::warning_if(loop_info.mix.spills > 0, TextRole::Plain);
        page.hanging(lead, role, &loop_summary(&loop_info.mix));
    }
    if let rest @ 1.. = hot.len().saturating_sub(MAX_ROWS * 2) {
        let rest = text::count(rest, "loop");
        page.paragraph(TextRole::Faint, &format!("and {rest} more"));
    }
}
