//! The screen of a recording: its jobs, of which Enter opens one in the workbench.

use crossterm::event::{Event, KeyCode, KeyEventKind, MouseEventKind};
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Layout;
use ratatui::text::{Line, Span};

use super::draw::parts::{self, words};
use super::draw::table::ScreenLayout;
use super::keys::{self, Action};
use super::theme;
use crate::listing::recording::{description, summary};
use crate::model::text;
use crate::workbench::Empty;
use crate::workbench::Motion;
use crate::workbench::job_list::JobList;

/// Under the list, for the selected job in full.
const DETAIL_ROWS: usize = 2;

pub(super) enum Wish {
    Open,
    Suspend,
    Quit,
}

pub(super) struct JobScreen {
    pub list: JobList,
    pub complaint: Option<String>,
    is_typing: bool,
}

impl JobScreen {
    pub fn new(list: JobList) -> Self {
        Self {
            list,
            complaint: None,
            is_typing: false,
        }
    }

    pub fn handle(&mut self, event: Event) -> Option<Wish> {
        let key = match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => key,
            Event::Mouse(mouse) => {
                let by = match mouse.kind {
                    MouseEventKind::ScrollDown => 3,
                    MouseEventKind::ScrollUp => -3,
                    _ => return None,
                };
                self.list.move_cursor(Motion::Window(by));
                return None;
            }
            _ => return None,
        };
        let mut filter = self.list.filter().to_owned();
        self.complaint = None;
        match (key.code, keys::action_for(key)) {
            (KeyCode::Char(letter), _)
                if self.is_typing
                    && key
                        .modifiers
                        .difference(crossterm::event::KeyModifiers::SHIFT)
                        .is_empty() =>
            {
                filter.push(letter)
            }
            (KeyCode::Backspace, _) if self.is_typing => drop(filter.pop()),
            (KeyCode::Enter, _) if self.is_typing => self.is_typing = false,
            (_, Some(Action::Back)) => (self.is_typing, filter) = (false, String::new()),
            (_, Some(Action::Search | Action::GoTo)) => self.is_typing = true,
            (_, Some(Action::Help | Action::Palette)) => {
                self.complaint = Some(
                    "Here are only Enter, s, / and q. In an open job, : and ? list the rest"
                        .to_owned(),
                )
            }
            (_, Some(Action::Move(motion))) => self.list.move_cursor(motion),
            (_, Some(Action::Sort)) => self.list.toggle_order(),
            (_, Some(Action::Enter | Action::Right)) => return Some(Wish::Open),
            (_, Some(Action::Suspend)) => return Some(Wish::Suspend),
            (_, Some(Action::Quit)) => return Some(Wish::Quit),
            _ => {}
        }
        if filter != self.list.filter() {
            self.list.set_filter(filter);
        }
        None
    }

    pub fn draw(&mut self, frame: &mut Frame) {
        let area = frame.area();
        let (recording, rows) = self.list.recording();
        let mut remarks = vec![words(summary(recording, rows), theme::PLAIN)];
        remarks.extend(
            recording
                .notes
                .iter()
                .map(|note| words(&note.message, theme::WARNING)),
        );
        let wrapped = remarks.iter().flat_map(|span| {
            textwrap::wrap(
                &span.content,
                usize::from(area.width).saturating_sub(2).max(1),
            )
            .into_iter()
            .map(|line| Span::styled(format!(" {line}"), span.style))
        });
        let remarks = Vec::from_iter(wrapped.map(Line::from));
        let [header, above, body, footer] = Layout::vertical([
            Length(1),
            Length(remarks.len().min(4) as u16),
            Fill(1),
            Length(1),
        ])
        .areas(area);
        let title = vec![
            words(" fatscope ", theme::ACCENT),
            words(
                format!(" {} · {}", recording.folder.display(), recording.program),
                theme::STRONG,
            ),
        ];
        let state = Vec::from_iter(
            recording
                .is_live
                .then(|| words("● recording ", theme::WARNING)),
        );
        frame.render_widget(parts::spread(title, state, area.width.into()), header);
        frame.render_widget(ratatui::text::Text::from(remarks), above);
        let nothing = match () {
            () if !rows.is_empty() => "No job has these words. Esc shows all.",
            () if recording.is_live => {
                "Nothing has been compiled or linked yet. This list fills as the program runs."
            }
            () => {
                "The program compiled and linked nothing. If its caches were warm, empty them and record again."
            }
        };

        let pane = parts::pane(
            if self.list.is_by_time() {
                "Jobs, the slowest first"
            } else {
                "Jobs, in order"
            },
            true,
        );
        let (inside, len) = (pane.inner(body), self.list.len());
        frame.render_widget(pane, body);
        let detail = self
            .list
            .selected()
            .filter(|_| inside.height > 8)
            .map(|job| {
                let what = description(self.list.row(self.list.scroll.cursor));
                let line = format!("{}: {what}", job.tool.with(job.version));
                text::fold(&line, inside.width.into(), DETAIL_ROWS)
            });
        let rows = usize::from(inside.height)
            .saturating_sub(1 + detail.as_ref().map_or(0, |_| DETAIL_ROWS));
        for (offset, line) in detail.into_iter().flatten().enumerate() {
            frame.render_widget(
                words(line, theme::FAINT),
                parts::row(inside, 1 + rows + offset),
            );
        }
        let visible = self.list.scroll.window(len, rows);
        let layout = ScreenLayout::new(self.list.columns(), inside.width.into(), 2);
        frame.render_widget(layout.heading(), parts::row(inside, 0));
        for (offset, row) in visible.clone().enumerate() {
            let selection = parts::selection(row == self.list.scroll.cursor, false);
            parts::list_row(
                frame,
                parts::row(inside, offset + 1),
                layout.row(row),
                selection,
            );
        }
        if len == 0 {
            parts::empty_state(frame, inside, &Empty::new(nothing, ""));
        }
        parts::scrollbar(frame, body, &visible, len);
        frame.render_widget(self.footer(), footer);
    }

    fn footer(&self) -> Line<'static> {
        let order = if self.list.is_by_time() {
            "in order"
        } else {
            "slowest first"
        };
        let hints = [
            ("Enter", "open"),
            ("s", order),
            ("/", "filter"),
            ("q", "quit"),
        ]
        .into_iter()
        .filter(|(key, _)| *key == "q" || !self.list.recording().1.is_empty())
        .flat_map(|(key, word)| parts::hint(key, word));
        let filter = (!self.list.filter().is_empty() || self.is_typing)
            .then(|| words(format!(" /{} ", self.list.filter()), theme::MATCH));
        match &self.complaint {
            Some(complaint) => words(format!(" {complaint}"), theme::ERROR).into(),
            None => filter
                .into_iter()
                .chain(hints.filter(|_| !self.is_typing))
                .collect(),
        }
    }
}
