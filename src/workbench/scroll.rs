//! A cursor and a window over a list of rows.

/// The number of rows that stay visible beyond the cursor.
const MARGIN: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Motion {
    Rows(isize),
    HalfPages(isize),
    Start,
    End,
    To(usize),
    /// Moves the window, as a mouse wheel does. The cursor stays inside it.
    Window(isize),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Scroll {
    pub cursor: usize,
    pub top: usize,
    /// The number of columns scrolled off to the left.
    pub left: usize,
    /// The height of the window when it was last drawn.
    height: usize,
}

impl Scroll {
    pub fn apply(&mut self, motion: Motion, len: usize) {
        let last = len.saturating_sub(1);
        let max_top = len.saturating_sub(self.height).max(self.top);
        match motion {
            Motion::Rows(by) => self.cursor = self.cursor.saturating_add_signed(by),
            Motion::HalfPages(halves) => {
                let by = halves * (self.height / 2).max(1).cast_signed();
                self.cursor = self.cursor.saturating_add_signed(by);
                self.top = self.top.saturating_add_signed(by).min(max_top);
            }
            Motion::Start => self.cursor = 0,
            Motion::End => self.cursor = last,
            Motion::To(row) => self.cursor = row,
            Motion::Window(by) => {
                self.top = self.top.saturating_add_signed(by).min(max_top);
                let bottom = self.top + self.height.saturating_sub(1);
                self.cursor = self.cursor.clamp(self.top, bottom);
            }
        }
        self.cursor = self.cursor.min(last);
        // Only the edge that the cursor moves towards keeps a margin.
        if let Motion::Rows(by) = motion {
            let margin = MARGIN.min(self.height / 3);
            self.reveal(if by < 0 { (margin, 0) } else { (0, margin) }, len);
        }
    }

    /// Scrolls text that has no cursor, so a motion by rows moves the window.
    pub fn slide(&mut self, motion: Motion, len: usize) {
        let window = match motion {
            Motion::Rows(by) => Motion::Window(by),
            other => other,
        };
        self.apply(window, len);
    }

    /// Puts the cursor on `row`, with `above` rows of context over it.
    pub fn jump(&mut self, row: usize, above: usize) {
        (self.cursor, self.top, self.left) = (row, row.saturating_sub(above), 0);
    }

    /// Moves the cursor to `row`, and moves the window only if `row` is outside it.
    pub fn show(&mut self, row: usize) {
        if (self.top..self.top + self.height).contains(&row) {
            self.cursor = row;
        } else {
            self.jump(row, (self.height / 3).max(3));
        }
    }

    /// Returns the rows to draw in a window of this height.
    pub fn window(&mut self, len: usize, height: usize) -> std::ops::Range<usize> {
        self.height = height;
        self.cursor = self.cursor.min(len.saturating_sub(1));
        if len <= height {
            self.top = 0;
        }
        self.reveal((0, 0), len);
        self.top..len.min(self.top + height)
    }

    /// Scrolls so that the row below the cursor is also visible.
    pub fn reveal_next(&mut self, len: usize) {
        self.reveal((0, usize::from(self.height > 1)), len);
    }

    fn reveal(&mut self, (above, below): (usize, usize), len: usize) {
        let end = (self.cursor + below + 1).min(len);
        let min_top = end.saturating_sub(self.height.max(1));
        self.top = self.top.min(self.cursor.saturating_sub(above)).max(min_top);
    }
}
