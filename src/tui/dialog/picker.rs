//! The file picker. The typed path is its whole state: up to the last slash it names the folder
//! that is listed, and the rest filters that list.

use std::path::{Path, PathBuf, is_separator};

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::Frame;
use ratatui::layout::Rect;
use tui_input::Input;

use super::widgets::{self, DialogList};
use super::{Dialog, DialogOutcome};
use crate::model::text;
use crate::tui::draw::parts::{self, span};
use crate::tui::theme;
use crate::workbench::Workbench;

const PARENT: &str = "..";

struct Picker {
    input: Input,
    /// The folder as it was typed, and its entries.
    listed: (String, std::io::Result<Vec<FolderEntry>>),
    list: DialogList,
}

struct FolderEntry {
    name: String,
    path: PathBuf,
    is_folder: bool,
}

/// Opens the picker in the folder of the selected file.
pub(in crate::tui) fn picker(workbench: &Workbench) -> Box<dyn Dialog> {
    let row = workbench.tree().current();
    let selected = row.and_then(|row| workbench.files().get(row.node.file));
    let path = selected.map_or("".into(), |file| file.path.to_string_lossy());
    let folder = split(&path).0.to_owned();
    Box::new(Picker {
        input: Input::new(folder.clone()),
        listed: (folder.clone(), read_folder(&folder)),
        list: DialogList::default(),
    })
}

fn split(typed: &str) -> (&str, &str) {
    typed.split_at(typed.rfind(is_separator).map_or(0, |slash| slash + 1))
}

/// Expands a leading `~/` as a shell would.
pub(super) fn expand(typed: &str) -> PathBuf {
    match (typed.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => typed.into(),
    }
}

fn read_folder(typed: &str) -> std::io::Result<Vec<FolderEntry>> {
    let folder = expand(typed);
    let item = |name: &std::ffi::OsStr| FolderEntry {
        name: name.to_string_lossy().into_owned(),
        path: folder.join(name),
        is_folder: folder.join(name).is_dir(),
    };
    let entries = Path::new(".").join(&folder).read_dir()?.flatten();
    let mut items: Vec<FolderEntry> = entries.map(|entry| item(&entry.file_name())).collect();
    items.sort_by_cached_key(|item| (item.is_folder, item.name.to_lowercase()));
    items.push(item(PARENT.as_ref()));
    Ok(items)
}

fn matching<'a>(items: &'a std::io::Result<Vec<FolderEntry>>, typed: &str) -> Vec<&'a FolderEntry> {
    let name = split(typed).1;
    let wanted = name.to_lowercase();
    let is_hidden = |item: &FolderEntry| {
        item.name.starts_with('.') && item.name != PARENT && !name.starts_with('.')
    };
    let items = items.iter().flatten().filter(|item| !is_hidden(item));
    let mut items: Vec<_> = items
        .filter(|item| item.name.to_lowercase().contains(&wanted))
        .collect();
    items.sort_by_key(|item| {
        let is_prefix = item.name.to_lowercase().starts_with(&wanted);
        (item.name != name, !is_prefix)
    });
    items
}

impl Picker {
    fn completed(&self, item: &FolderEntry) -> String {
        let folder = &self.listed.0;
        let (above, last) = split(folder.strip_suffix(is_separator).unwrap_or(folder));
        match (item.name.as_str(), last) {
            (PARENT, "" | "." | PARENT | "~") => format!("{folder}../"),
            (PARENT, _) => above.to_owned(),
            (name, _) => format!("{folder}{name}{}", if item.is_folder { "/" } else { "" }),
        }
    }

    fn follow_input(&mut self) {
        self.list = DialogList::default();
        let folder = split(self.input.value()).0;
        if folder != self.listed.0 {
            self.listed = (folder.to_owned(), read_folder(folder));
        }
    }
}

impl Dialog for Picker {
    fn press(&mut self, key: KeyEvent, workbench: &mut Workbench) -> DialogOutcome {
        let items = matching(&self.listed.1, self.input.value());
        match (key.code, items.get(self.list.scroll.cursor)) {
            (KeyCode::Esc, _) => return DialogOutcome::Close,
            (KeyCode::Enter, Some(item)) if !item.is_folder => {
                workbench.open(item.path.clone());
                return DialogOutcome::Close;
            }
            (KeyCode::Enter | KeyCode::Tab, Some(item)) => {
                self.input = Input::new(self.completed(item));
                self.follow_input();
            }
            // A path that starts at the root or the home folder replaces the suggested folder.
            (KeyCode::Char(start @ ('/' | '~')), _)
                if self.input.value().ends_with(is_separator) =>
            {
                self.input = Input::new(start.into());
                self.follow_input();
            }
            _ if self.list.navigate(key, items.len()) => {}
            _ if widgets::edit(&mut self.input, key) => self.follow_input(),
            _ => {}
        }
        DialogOutcome::Stay
    }

    fn list(&mut self) -> Option<&mut DialogList> {
        Some(&mut self.list)
    }

    fn draw(&mut self, frame: &mut Frame, body: Rect, footer: Rect, workbench: &Workbench) {
        let inner = widgets::popup(frame, body, "Open", (72, 18));
        widgets::field(frame, parts::row(inner, 0), "> ", &self.input);
        let items = matching(&self.listed.1, self.input.value());
        if items.is_empty() {
            let remark = match &self.listed.1 {
                Ok(_) => "No name matches. Backspace to see more.".to_owned(),
                Err(error) => format!("Cannot list that folder: {error}"),
            };
            frame.render_widget(span(remark, theme::FAINT), parts::row(inner, 1));
        }
        let rows = widgets::below(inner, 1);
        self.list.draw(frame, rows, items.len(), |index| {
            let item = items[index];
            let (name, style, remark) = if item.is_folder {
                (format!("{}/", item.name), theme::ACCENT, String::new())
            } else if workbench.files().find(&item.path).is_some() {
                (item.name.clone(), theme::FAINT, "open".to_owned())
            } else {
                let size = item.path.metadata().map(|file| text::size(file.len()));
                (item.name.clone(), theme::PLAIN, size.unwrap_or_default())
            };
            (vec![span(name, style)], Some(span(remark, theme::FAINT)))
        });
        let hints = [
            ("↑↓", "move"),
            ("type", "a name or path"),
            ("Tab", "complete"),
            ("Enter", "open"),
            ("Esc", "close"),
        ];
        widgets::hints(frame, footer, &hints);
    }
}
