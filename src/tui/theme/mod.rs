//! The colours. All are mid-tones that read on both a dark and a light background, and plain text
//! keeps the terminal's own, so nothing has to be detected or configured.

use ratatui::buffer::Buffer;
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::{Line, Span};

use crate::listing::{self, TextRole};
use crate::model::Severity;

const BLUE: Color = Color::Indexed(32);
const TEAL: Color = Color::Indexed(30);
const GREEN: Color = Color::Indexed(64);
const AMBER: Color = Color::Indexed(136);
const ORANGE: Color = Color::Indexed(166);
const RED: Color = Color::Indexed(167);
const PURPLE: Color = Color::Indexed(133);
const GREY: Color = Color::Indexed(244);

pub(super) const PLAIN: Style = Style::new().fg(Color::Reset);
pub(super) const STRONG: Style = PLAIN.add_modifier(Modifier::BOLD);
pub(super) const FAINT: Style = Style::new().fg(GREY);
pub(super) const ACCENT: Style = STRONG.fg(BLUE);
pub(super) const GOOD: Style = Style::new().fg(GREEN);
pub(super) const WARNING: Style = Style::new().fg(AMBER);
pub(super) const ERROR: Style = STRONG.fg(RED);

/// Selections use reverse video, which also works without colour.
pub(super) const SELECTED: Style = Style::new().fg(BLUE).add_modifier(Modifier::REVERSED);
pub(super) const SELECTED_UNFOCUSED: Style = Style::new().fg(GREY).add_modifier(Modifier::REVERSED);
pub(super) const UNSELECTED: Style = Style::new().remove_modifier(Modifier::REVERSED);
pub(super) const MATCH: Style = Style::new().fg(AMBER).add_modifier(Modifier::REVERSED);

pub(super) const FOCUSED_BORDER: Style = PLAIN.fg(BLUE);
pub(super) const BEHIND_DIALOG: Style = FAINT.remove_modifier(Modifier::all());

pub(super) fn style(role: TextRole) -> Style {
    match role {
        TextRole::Plain => PLAIN,
        TextRole::Faint | TextRole::Comment => FAINT,
        TextRole::Strong => STRONG,
        TextRole::Heading | TextRole::Keyword => ACCENT,
        TextRole::Directive => PLAIN.fg(PURPLE),
        TextRole::Type => PLAIN.fg(BLUE),
        TextRole::Register => PLAIN.fg(TEAL),
        TextRole::Number => PLAIN.fg(ORANGE),
        TextRole::Text | TextRole::Good => GOOD,
        TextRole::Label | TextRole::Warning => WARNING,
        TextRole::Error => ERROR,
        TextRole::Removed => PLAIN.fg(RED),
        TextRole::Highlighted => MATCH,
        TextRole::Written => MATCH.fg(GREEN).add_modifier(Modifier::BOLD),
    }
}

pub(super) fn severity_role(severity: Severity) -> TextRole {
    match severity {
        Severity::Error => TextRole::Error,
        Severity::Warning => TextRole::Warning,
        Severity::Note => TextRole::Type,
    }
}

pub(super) fn line(spans: Vec<listing::TextSpan>) -> Line<'static> {
    spans
        .into_iter()
        .map(|span| Span::styled(span.text, style(span.role)))
        .collect()
}

/// Removes all colours, as `NO_COLOR` asks. Bold and reverse video stay.
pub(super) fn remove_colours(buffer: &mut Buffer) {
    for cell in &mut buffer.content {
        cell.set_fg(Color::Reset).set_bg(Color::Reset);
    }
}
