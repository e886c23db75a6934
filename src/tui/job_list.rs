//! The screen that lists the jobs of a recording. Enter opens one in the workbench.

use crossterm::event::{Event, KeyCode, KeyEventKind, KeyModifiers, MouseEventKind};
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::{Line, Text};

use super::draw::parts::{self, span};
use super::draw::table::ScreenTable;
use super::keys::{self, UserAction};
use super::theme;
use crate::listing::recording::summary;
use crate::model::text;
use crate::workbench::job_list::JobList;
use crate::workbench::{CursorMotion, Placeholder};

/// The number of rows under the list that describe the selected job in full.
const DETAIL_ROWS: usize = 2;

/// An action that the job list leaves to the event loop.
pub(super) enum JobListRequest {
    Open,
    Suspend,
    Quit,
}

pub(super) struct JobScreen {
    pub list: JobList,
    pub error: Option<String>,
    is_typing: bool,
}

impl JobScreen {
    pub fn new(list: JobList) -> Self {
        Self {
            list,
            error: None,
            is_typing: false,
        }
    }

    pub fn handle(&mut self, event: Event) -> Option<JobListRequest> {
        let key = match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => key,
            Event::Mouse(mouse) => {
                let by = match mouse.kind {
                    MouseEventKind::ScrollDown => 3,
                    MouseEventKind::ScrollUp => -3,
                    _ => return None,
                };
                self.list.move_cursor(CursorMotion::Window(by));
                return None;
            }
            _ => return None,
        };
        let mut filter = self.list.filter().to_owned();
        self.error = None;
        let is_plain = key.modifiers.difference(KeyModifiers::SHIFT).is_empty();
        match (key.code, keys::action_for(key)) {
            (KeyCode::Char(letter), _) if self.is_typing && is_plain => filter.push(letter),
            (KeyCode::Backspace, _) if self.is_typing => drop(filter.pop()),
            (KeyCode::Enter, _) if self.is_typing => self.is_typing = false,
            (KeyCode::Tab | KeyCode::BackTab, _) => self.list.switch_table(),
            (_, Some(UserAction::Back)) => (self.is_typing, filter) = (false, String::new()),
            (_, Some(UserAction::Search | UserAction::GoTo)) => self.is_typing = true,
            (_, Some(UserAction::Help | UserAction::Palette)) => {
                let help =
                    "Only Enter, Tab, s, / and q work here. In an open job, : and ? list more";
                self.error = Some(help.to_owned());
            }
            (_, Some(UserAction::Move(motion))) => self.list.move_cursor(motion),
            (_, Some(UserAction::Sort)) => self.list.toggle_order(),
            (_, Some(UserAction::Enter | UserAction::Right)) => return Some(JobListRequest::Open),
            (_, Some(UserAction::Suspend)) => return Some(JobListRequest::Suspend),
            (_, Some(UserAction::Quit)) => return Some(JobListRequest::Quit),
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
        let width = usize::from(area.width).saturating_sub(2).max(1);
        let mut remarks = Vec::new();
        let mut add_remark = |remark: &str, style| {
            for line in textwrap::wrap(&text::printable(remark), width) {
                remarks.push(Line::from(span(format!(" {line}"), style)));
            }
        };
        add_remark(&summary(recording, rows), theme::PLAIN);
        for note in &recording.notes {
            add_remark(&note.message, theme::WARNING);
        }
        let heights = [
            Length(1),
            Length(remarks.len().min(4) as u16),
            Fill(1),
            Length(1),
        ];
        let [header, above, body, footer] = Layout::vertical(heights).areas(area);
        let name = format!(" {} · {}", recording.folder.display(), recording.program);
        let title = vec![span(" fatscope ", theme::ACCENT), span(name, theme::STRONG)];
        let state = recording
            .is_live
            .then(|| span("● recording ", theme::WARNING));
        frame.render_widget(parts::spread(title, state, area.width.into()), header);
        frame.render_widget(Text::from(remarks), above);
        self.draw_jobs(frame, body);
        frame.render_widget(self.footer(), footer);
    }

    fn empty_message(&self) -> &'static str {
        let (recording, rows) = self.list.recording();
        if !rows.is_empty() {
            "No job matches. Esc clears the filter."
        } else if recording.is_live {
            "Nothing has been compiled or linked yet. This list fills as the program runs."
        } else {
            "The program compiled and linked nothing. If its caches were warm, clear them and record again."
        }
    }

    fn draw_jobs(&mut self, frame: &mut Frame, body: Rect) {
        let title = match self.list.is_by_time() {
            _ if self.list.shows_kernels() => "Kernels, by total time",
            true => "Jobs, slowest first",
            false => "Jobs, in order",
        };
        let pane = parts::pane(title, true);
        let inside = pane.inner(body);
        frame.render_widget(pane, body);
        let len = self.list.len();
        let mut rows = usize::from(inside.height).saturating_sub(1);
        if let Some(detail) = self.list.detail()
            && inside.height > 8
        {
            rows -= DETAIL_ROWS;
            for (line, row) in text::fold(&detail, inside.width.into(), DETAIL_ROWS)
                .iter()
                .zip(1 + rows..)
            {
                frame.render_widget(span(line, theme::FAINT), parts::row(inside, row));
            }
        }
        let visible = self.list.scroll.window(len, rows);
        let layout = ScreenTable::new(self.list.columns(), inside.width.into(), 2);
        frame.render_widget(layout.heading(), parts::row(inside, 0));
        for (offset, row) in visible.clone().enumerate() {
            let selection = parts::selection(row == self.list.scroll.cursor, false);
            let place = parts::row(inside, offset + 1);
            parts::list_row(frame, place, layout.row(row), selection);
        }
        if len == 0 {
            parts::empty_state(frame, inside, &Placeholder::new(self.empty_message(), ""));
        }
        parts::scrollbar(frame, body, &visible, len);
    }

    fn footer(&self) -> Line<'static> {
        if let Some(error) = &self.error {
            return span(format!(" {error}"), theme::ERROR).into();
        }
        let mut line = Line::default();
        if !self.list.filter().is_empty() || self.is_typing {
            line.push_span(span(format!(" /{} ", self.list.filter()), theme::MATCH));
        }
        if self.is_typing {
            return line;
        }
        if !self.list.recording().1.is_empty() {
            let order = match self.list.is_by_time() {
                true => "in order",
                false => "slowest first",
            };
            let mut hints = vec![("Enter", "open"), ("s", order), ("/", "filter")];
            if self.list.shows_kernels() {
                hints[1] = ("Tab", "jobs");
            } else if !self.list.recording().0.kernels.is_empty() {
                hints.push(("Tab", "kernels"));
            }
            for (key, label) in hints {
                line.extend(parts::hint(key, label));
            }
        }
        line.extend(parts::hint("q", "quit"));
        line
    }
}
