//! The colours that a frame is drawn in, by their use. A palette replaces them before it is shown.

use ratatui::style::Color;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ink {
    Blue,
    Teal,
    Green,
    Amber,
    Orange,
    Red,
    Purple,
    Grey,
    Border,
}

/// A background that leaves the colours of the text as they are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tint {
    /// The row under the cursor, in the pane with the focus.
    Cursor,
    /// The row under the cursor of another pane.
    Selected,
    /// A row that belongs to the one under the cursor. It also has a mark of its own.
    Related,
    Match,
    Written,
}

impl Ink {
    const ALL: [Self; 9] = [
        Self::Blue,
        Self::Teal,
        Self::Green,
        Self::Amber,
        Self::Orange,
        Self::Red,
        Self::Purple,
        Self::Grey,
        Self::Border,
    ];

    /// Returns what stands for this ink in a frame's cells.
    pub const fn placeholder(self) -> Color {
        Color::Indexed(self as u8)
    }

    pub fn of(placeholder: Color) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|it| it.placeholder() == placeholder)
    }
}

impl Tint {
    const ALL: [Self; 5] = [
        Self::Cursor,
        Self::Selected,
        Self::Related,
        Self::Match,
        Self::Written,
    ];

    pub const fn placeholder(self) -> Color {
        Color::Indexed(self as u8)
    }

    pub fn of(placeholder: Color) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|it| it.placeholder() == placeholder)
    }
}
