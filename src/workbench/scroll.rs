//! A cursor and a window over a list of rows.

/// The number of rows that stay visible beyond the cursor.
const MARGIN: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CursorMotion {
    Rows(isize),
    HalfPages(isize),
    Start,
    End,
    To(usize),
    /// Moves the window, as a mouse wheel does. The cursor stays inside it.
    Window(isize),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct ScrollState {
    pub cursor: usize,
    pub top: usize,
    /// The number of columns scrolled off to the left.
    pub left: usize,
    /// The height of the window when it was last drawn.
    height: usize,
}

impl ScrollState {
    pub fn apply(&mut self, motion: CursorMotion, len: usize) {
        let last = len.saturating_sub(1);
        let max_top = len.saturating_sub(self.height).max(self.top);
        match motion {
            CursorMotion::Rows(by) => self.cursor = self.cursor.saturating_add_signed(by),
            CursorMotion::HalfPages(halves) => {
                let by = halves * (self.height / 2).max(1).cast_signed();
                self.cursor = self.cursor.saturating_add_signed(by);
                self.top = self.top.saturating_add_signed(by).min(max_top);
            }
            CursorMotion::Start => self.cursor = 0,
            CursorMotion::End => self.cursor = last,
            CursorMotion::To(row) => self.cursor = row,
            CursorMotion::Window(by) => {
                self.top = self.top.saturating_add_signed(by).min(max_top);
                let bottom = self.top + self.height.saturating_sub(1);
                self.cursor = self.cursor.clamp(self.top, bottom);
            }
        }
        self.cursor = self.cursor.min(last);
        // Only the edge that the cursor moves towards keeps a margin.
        if let CursorMotion::Rows(by) = motion {
            let margin = MARGIN.min(self.height / 3);
            self.reveal(if by < 0 { (margin, 0) } else { (0, margin) }, len);
        }
    }

    /// Scrolls text that has no cursor, so a motion by rows moves the window.
    pub fn slide(&mut self, motion: CursorMotion, len: usize) {
        let window = match motion {
            CursorMotion::Rows(by) => CursorMotion::Window(by),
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

    /// Like [`Self::window`], but leaves no blank rows at the end while others are hidden above.
    pub fn full_window(&mut self, len: usize, height: usize) -> std::ops::Range<usize> {
        self.top = self.top.min(len.saturating_sub(height));
        self.window(len, height)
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
