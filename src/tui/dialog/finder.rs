//! The dialogs that find an action or a place in the code by its name.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Text;
use tui_input::Input;

use super::widgets::{self, DialogList};
use super::{Dialog, DialogOutcome};
use crate::inspect::index::WordFilter;
use crate::model::options::ToolOption;
use crate::model::{name, text};
use crate::tui::draw::parts::{self, span};
use crate::tui::keys::{self, UserAction};
use crate::tui::theme;
use crate::workbench::{FinderTarget, ViewerTab, Workbench};

const ROWS: usize = 16;
/// The number of rows under the list that show the selected name if it is truncated.
const NAME_ROWS: usize = 3;

/// A match: its name, a remark (its key, or its kind and location), and the value that choosing it gives.
type FinderRow<T> = (String, String, T);

struct Finder<T> {
    title: &'static str,
    width: usize,
    input: Input,
    list: DialogList,
    found: Vec<FinderRow<T>>,
    /// Whether files are still being read, so that more matches may appear.
    is_partial: bool,
    find: fn(&Workbench, &str) -> Vec<FinderRow<T>>,
    choose: fn(&mut Workbench, T) -> DialogOutcome,
    /// Says what the search has not covered.
    status: fn(&Workbench) -> Option<String>,
}

pub(in crate::tui) fn palette(workbench: &Workbench) -> Box<dyn Dialog> {
    Finder::open(
        ("Actions", 64),
        workbench,
        actions,
        |_| None,
        |_, action| DialogOutcome::Perform(action),
    )
}

pub(in crate::tui) fn go_to(workbench: &mut Workbench) -> Box<dyn Dialog> {
    workbench.prepare_destinations();
    let title = "Go to a kernel, source or symbol";
    let choose = |workbench: &mut Workbench, destination: FinderTarget| {
        workbench.go_to(destination);
        DialogOutcome::Reveal
    };
    Finder::open(
        (title, 110),
        workbench,
        Workbench::destinations,
        Workbench::search_status,
        choose,
    )
}

/// Returns the actions that match `text`. Matches by name come before matches by hint or group,
/// and within each, the actions that currently apply come first.
fn actions(workbench: &Workbench, text: &str) -> Vec<FinderRow<UserAction>> {
    let mut all = Vec::new();
    for (group, bindings) in &keys::GROUPS {
        for binding in *bindings {
            if matches!(binding.action, UserAction::Tab | UserAction::Palette) {
                continue;
            }
            let hints: Vec<_> = binding.hints.iter().flatten().map(|it| it.label).collect();
            let found = (binding.help.into(), binding.keys.into(), binding.action);
            all.push((found, format!("{group} {}", hints.join(" "))));
        }
    }
    for (number, &tab) in (1..).zip(workbench.viewer().tabs()) {
        let name = format!("Show the {} tab", tab.title());
        all.push((
            (name, number.to_string(), UserAction::Show(tab)),
            String::new(),
        ));
    }
    let wanted = WordFilter::literal(text);
    let has_words = |text: &str| wanted.matches_text(&text.to_ascii_lowercase());
    all.retain(|((name, keys, action), more)| {
        has_words(&format!("{name} {more} {} {keys}", search_terms(*action)))
    });
    all.sort_by_key(|((name, _, action), _)| {
        (!has_words(name), keys::is_unavailable(*action, workbench))
    });
    all.into_iter().map(|(found, _)| found).collect()
}

/// Returns more search terms for an action, as the command line and the diagnostics use them.
fn search_terms(action: UserAction) -> String {
    let terms = match action {
        UserAction::Options => {
            let flags = ToolOption::all().map(|option| format!("--{} ", option.name));
            return flags.collect::<String>() + "registers flags";
        }
        UserAction::Sweep => "--vary maxrregcount registers",
        UserAction::Architecture => "--arch compat",
        UserAction::Show(ViewerTab::Gpu) => "compat",
        UserAction::Show(ViewerTab::Analysis) => "analyze findings occupancy spills",
        UserAction::Show(ViewerTab::Functions) | UserAction::Search => "grep",
        UserAction::Show(ViewerTab::Variables) => "variables",
        UserAction::Toolkit => "--linker",
        _ => "",
    };
    terms.to_owned()
}

impl<T: 'static> Finder<T> {
    fn open(
        (title, width): (&'static str, usize),
        workbench: &Workbench,
        find: fn(&Workbench, &str) -> Vec<FinderRow<T>>,
        status: fn(&Workbench) -> Option<String>,
        choose: fn(&mut Workbench, T) -> DialogOutcome,
    ) -> Box<dyn Dialog> {
        Box::new(Self {
            title,
            width,
            input: Input::default(),
            list: DialogList::default(),
            found: find(workbench, ""),
            is_partial: true,
            find,
            choose,
            status,
        })
    }
}

impl<T> Dialog for Finder<T> {
    fn press(&mut self, key: KeyEvent, workbench: &mut Workbench) -> DialogOutcome {
        let cursor = self.list.scroll.cursor;
        match key.code {
            KeyCode::Esc => {
                workbench.end_search();
                return DialogOutcome::Close;
            }
            KeyCode::Enter if cursor < self.found.len() => {
                workbench.end_search();
                let (.., value) = self.found.swap_remove(cursor);
                return (self.choose)(workbench, value);
            }
            _ if self.list.navigate(key, self.found.len()) => {}
            _ if widgets::edit(&mut self.input, key) => {
                self.found = (self.find)(workbench, self.input.value());
                self.list = DialogList::default();
            }
            _ => {}
        }
        DialogOutcome::Stay
    }

    fn list(&mut self) -> Option<&mut DialogList> {
        Some(&mut self.list)
    }

    fn draw(&mut self, frame: &mut Frame, body: Rect, footer: Rect, workbench: &Workbench) {
        let is_reading = workbench.files().is_indexing() || workbench.link().is_busy();
        if std::mem::replace(&mut self.is_partial, is_reading) || is_reading {
            self.found = (self.find)(workbench, self.input.value());
        }
        let title = match (self.status)(workbench) {
            Some(status) => format!("{} · {status}", self.title),
            None => self.title.to_owned(),
        };
        let inner = widgets::popup(frame, body, &title, (self.width, 1 + ROWS));
        widgets::field(frame, parts::row(inner, 0), "> ", &self.input);
        let mut rows = widgets::below(inner, 1);
        let width = usize::from(inner.width);
        if self.found.is_empty() {
            let remark = if is_reading {
                "Nothing yet. The files are still being read."
            } else {
                "Nothing matches. Try fewer or other words."
            };
            frame.render_widget(span(remark, theme::FAINT), rows);
        }
        let room = |remark: &str| width.saturating_sub(remark.len().min(width / 2) + 2);
        if let Some((name, remark, _)) = self.found.get(self.list.scroll.cursor)
            && name.len() > room(remark)
        {
            rows.height = rows.height.saturating_sub(NAME_ROWS as u16);
            let whole = name::shorten(&name::without_casts(name), NAME_ROWS * width);
            let whole = text::fold(&whole, width, NAME_ROWS);
            let whole: Text = whole.iter().map(|line| span(line, theme::FAINT)).collect();
            frame.render_widget(whole, widgets::below(inner, 1 + rows.height));
        }
        self.list.draw(frame, rows, self.found.len(), |index| {
            let (name, remark, _) = &self.found[index];
            let name = workbench.fit_name(name, room(remark));
            let remark = span(text::truncate(remark, width / 2), theme::ACCENT);
            (vec![span(name, theme::PLAIN)], Some(remark))
        });
        widgets::hints(frame, footer, widgets::FILTERED_LIST_HINTS);
    }
}
