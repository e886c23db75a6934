//! The dialogs that find an action or a place in the code by its name.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Text;
use tui_input::Input;

use super::chrome::{self, List};
use super::{Dialog, Reaction};
use crate::inspect::index::Words;
use crate::model::options::Setting;
use crate::model::{name, text};
use crate::tui::draw::parts::{self, words};
use crate::tui::keys::{self, Action};
use crate::tui::theme;
use crate::workbench::{Destination, Tab, Workbench};

const ROWS: usize = 16;
/// The number of rows under the list that show the selected name if it is truncated.
const NAME_ROWS: usize = 3;

/// A match: its name, a remark (its key, or its kind and location), and the value that choosing it gives.
type Found<T> = (String, String, T);

struct Finder<T> {
    title: &'static str,
    width: usize,
    input: Input,
    list: List,
    found: Vec<Found<T>>,
    /// Whether files are still being read, so that more matches may appear.
    is_partial: bool,
    find: fn(&Workbench, &str) -> Vec<Found<T>>,
    take: fn(&mut Workbench, T) -> Reaction,
}

pub(in crate::tui) fn palette(workbench: &Workbench) -> Box<dyn Dialog> {
    Finder::open(("Actions", 64), workbench, actions, |_, action| {
        Reaction::Perform(action)
    })
}

pub(in crate::tui) fn go_to(workbench: &mut Workbench) -> Box<dyn Dialog> {
    workbench.prepare_destinations();
    let title = "Go to a kernel, source or symbol";
    let take = |workbench: &mut Workbench, destination: Destination| {
        workbench.go_to(destination);
        Reaction::Reveal
    };
    Finder::open((title, 110), workbench, Workbench::destinations, take)
}

/// Returns the actions that match `text`. Matches by name come before matches by hint or group,
/// and within each, the actions that currently apply come first.
fn actions(workbench: &Workbench, text: &str) -> Vec<Found<Action>> {
    let mut all = Vec::new();
    for (group, bindings) in &keys::GROUPS {
        for binding in *bindings {
            if matches!(binding.action, Action::Tab | Action::Palette) {
                continue;
            }
            let hints: Vec<_> = binding.hints.iter().flatten().map(|it| it.word).collect();
            let found = (binding.help.into(), binding.keys.into(), binding.action);
            all.push((found, format!("{group} {}", hints.join(" "))));
        }
    }
    for (number, &tab) in (1..).zip(workbench.viewer().tabs()) {
        let name = format!("Show the {} tab", tab.title());
        all.push(((name, number.to_string(), Action::Show(tab)), String::new()));
    }
    let wanted = Words::literal(text);
    let has_words = |text: &str| wanted.are_in_text(&text.to_ascii_lowercase());
    all.retain(|((name, keys, action), more)| {
        has_words(&format!("{name} {more} {} {keys}", other_words(*action)))
    });
    all.sort_by_key(|((name, _, action), _)| (!has_words(name), keys::is_idle(*action, workbench)));
    all.into_iter().map(|(found, _)| found).collect()
}

/// Returns more search terms for an action, as the command line and the diagnostics use them.
fn other_words(action: Action) -> String {
    let words = match action {
        Action::Options => {
            let flags = Setting::all().map(|option| format!("--{} ", option.name));
            return flags.collect::<String>() + "registers flags";
        }
        Action::Sweep => "--vary maxrregcount registers",
        Action::Architecture => "--arch compat",
        Action::Show(Tab::Gpu) => "compat",
        Action::Show(Tab::Analysis) => "analyze findings occupancy spills",
        Action::Show(Tab::Functions) | Action::Search => "grep",
        Action::Show(Tab::Variables) => "variables",
        Action::Toolkit => "--linker",
        _ => "",
    };
    words.to_owned()
}

impl<T: 'static> Finder<T> {
    fn open(
        (title, width): (&'static str, usize),
        workbench: &Workbench,
        find: fn(&Workbench, &str) -> Vec<Found<T>>,
        take: fn(&mut Workbench, T) -> Reaction,
    ) -> Box<dyn Dialog> {
        Box::new(Self {
            title,
            width,
            input: Input::default(),
            list: List::default(),
            found: find(workbench, ""),
            is_partial: true,
            find,
            take,
        })
    }
}

impl<T> Dialog for Finder<T> {
    fn press(&mut self, key: KeyEvent, workbench: &mut Workbench) -> Reaction {
        let cursor = self.list.scroll.cursor;
        match key.code {
            KeyCode::Esc => return Reaction::Close,
            KeyCode::Enter if cursor < self.found.len() => {
                let (.., value) = self.found.swap_remove(cursor);
                return (self.take)(workbench, value);
            }
            _ if self.list.navigate(key, self.found.len()) => {}
            _ if chrome::edit(&mut self.input, key) => {
                self.found = (self.find)(workbench, self.input.value());
                self.list = List::default();
            }
            _ => {}
        }
        Reaction::Stay
    }

    fn list(&mut self) -> Option<&mut List> {
        Some(&mut self.list)
    }

    fn draw(&mut self, frame: &mut Frame, body: Rect, footer: Rect, workbench: &Workbench) {
        let is_reading = workbench.files().is_indexing() || workbench.link().is_busy();
        if std::mem::replace(&mut self.is_partial, is_reading) || is_reading {
            self.found = (self.find)(workbench, self.input.value());
        }
        let inner = chrome::popup(frame, body, self.title, (self.width, 1 + ROWS));
        chrome::field(frame, parts::row(inner, 0), "> ", &self.input);
        let mut rows = chrome::below(inner, 1);
        let width = usize::from(inner.width);
        if self.found.is_empty() {
            let remark = if is_reading {
                "Nothing yet. The files are still being read."
            } else {
                "Nothing matches. Try fewer or other words."
            };
            frame.render_widget(words(remark, theme::FAINT), rows);
        }
        let room = |remark: &str| width.saturating_sub(remark.len().min(width / 2) + 2);
        if let Some((name, remark, _)) = self.found.get(self.list.scroll.cursor)
            && name.len() > room(remark)
        {
            rows.height = rows.height.saturating_sub(NAME_ROWS as u16);
            let whole = text::fold(&name::shorten(name, NAME_ROWS * width), width, NAME_ROWS);
            let whole: Text = whole.iter().map(|line| words(line, theme::FAINT)).collect();
            frame.render_widget(whole, chrome::below(inner, 1 + rows.height));
        }
        self.list.draw(frame, rows, self.found.len(), |index| {
            let (name, remark, _) = &self.found[index];
            let name = name::shorten(&name::without_casts(name), room(remark));
            let remark = words(text::truncate(remark, width / 2), theme::ACCENT);
            (vec![words(name, theme::PLAIN)], Some(remark))
        });
        chrome::hints(frame, footer, chrome::FILTERED_LIST_HINTS);
    }
}
