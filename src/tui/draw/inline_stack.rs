//! Formats the chain of inlined calls that leads to an instruction, like `k.cu:40 › tile.cuh:12`.

use ratatui::text::Span;

use super::parts::{self, span};
use crate::tui::theme;
use crate::workbench::InlineStack;

const SEPARATOR: &str = " › ";

/// Returns the frames from the kernel inwards. If they do not fit, those nearest the current one stay.
pub(super) fn spans(stack: &InlineStack, width: usize) -> Vec<Span<'static>> {
    let count = stack.frames.len();
    let mut shown = 0..count;
    loop {
        let mut spans = Vec::new();
        if shown.start > 0 {
            spans.push(span(format!("{}…{SEPARATOR}", shown.start), theme::FAINT));
        }
        for index in shown.clone() {
            if index > shown.start {
                spans.push(span(SEPARATOR, theme::FAINT));
            }
            let style = if index == stack.current {
                theme::STRONG
            } else {
                theme::FAINT
            };
            spans.push(span(&stack.frames[index], style));
        }
        if shown.end < count {
            spans.push(span(
                format!("{SEPARATOR}…{}", count - shown.end),
                theme::FAINT,
            ));
        }
        if parts::width_of(&spans) <= width || shown.len() <= 1 {
            return spans;
        } else if stack.current - shown.start >= shown.end - stack.current {
            shown.start += 1;
        } else {
            shown.end -= 1;
        }
    }
}
