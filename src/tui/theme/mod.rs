//! The styles of the screen. Plain text keeps the terminal's own colours, and a selection is a tint.

mod background;
mod ink;
mod palette;

use ratatui::style::{Color, Modifier, Style};
use ratatui::text::{Line, Span};

use crate::listing::{self, TextRole};
use crate::model::Severity;
use ink::{Ink, Tint};

pub(super) use background::{BACKGROUND_QUERY, BackgroundReader};
pub(super) use palette::TerminalPalette;
pub(crate) use palette::ThemeChoice;

const fn written_in(ink: Ink) -> Style {
    Style::new().fg(ink.placeholder())
}

const fn on(tint: Tint) -> Style {
    Style::new().bg(tint.placeholder())
}

pub(super) const PLAIN: Style = Style::new().fg(Color::Reset);
pub(super) const STRONG: Style = PLAIN.add_modifier(Modifier::BOLD);
pub(super) const FAINT: Style = written_in(Ink::Grey);
pub(super) const ACCENT: Style = written_in(Ink::Blue).add_modifier(Modifier::BOLD);
pub(super) const GOOD: Style = written_in(Ink::Green);
pub(super) const WARNING: Style = written_in(Ink::Amber);
pub(super) const ERROR: Style = written_in(Ink::Red).add_modifier(Modifier::BOLD);

pub(super) const SELECTED: Style = on(Tint::Cursor);
pub(super) const SELECTED_UNFOCUSED: Style = on(Tint::Selected);
pub(super) const RELATED: Style = on(Tint::Related);
pub(super) const UNSELECTED: Style = Style::new().bg(Color::Reset);
pub(super) const MATCH: Style = on(Tint::Match);
/// The chosen one of several tabs or buttons.
pub(super) const CHOSEN: Style = ACCENT.bg(Tint::Cursor.placeholder());

pub(super) const BORDER: Style = written_in(Ink::Border);
pub(super) const FOCUSED_BORDER: Style = written_in(Ink::Blue);
pub(super) const BEHIND_DIALOG: Style = BORDER.bg(Color::Reset).remove_modifier(Modifier::all());

pub(super) fn style(role: TextRole) -> Style {
    match role {
        TextRole::Plain => PLAIN,
        TextRole::Faint | TextRole::Comment => FAINT,
        TextRole::Strong => STRONG,
        TextRole::Heading | TextRole::Keyword => ACCENT,
        TextRole::Directive => written_in(Ink::Purple),
        TextRole::Type => written_in(Ink::Blue),
        TextRole::Register => written_in(Ink::Teal),
        TextRole::Number => written_in(Ink::Orange),
        TextRole::Text | TextRole::Good => GOOD,
        TextRole::Label | TextRole::Warning => WARNING,
        TextRole::Error => ERROR,
        TextRole::Removed => written_in(Ink::Red),
        TextRole::Highlighted => STRONG.patch(MATCH),
        TextRole::Written => STRONG.patch(on(Tint::Written)),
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
