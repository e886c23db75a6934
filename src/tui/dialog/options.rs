//! The dialog that edits compiler and linker options. Each change relinks at once.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::Frame;
use ratatui::layout::{Position, Rect};
use tui_input::Input;

use super::widgets::{self, DialogList};
use super::{Dialog, DialogOutcome};
use crate::model::options::{OptionValueKind, ToolOption};
use crate::model::text;
use crate::platform;
use crate::tui::draw::parts::{self, span};
use crate::tui::keys::{self, UserAction};
use crate::tui::theme;
use crate::workbench::Workbench;

const NAME_WIDTH: usize = 28;
const VALUE_WIDTH: usize = 16;
const LIST_HINTS: &[(&str, &str)] = &[
    ("↑↓", "move"),
    ("Enter", "change"),
    ("Del", "unset"),
    ("Esc", "close"),
];
const EDITING_HINTS: &[(&str, &str)] = &[
    ("space", "between values"),
    ("Enter", "set"),
    ("Esc", "cancel"),
];

struct Options {
    settings: Vec<&'static ToolOption>,
    list: DialogList,
    editing: Option<Input>,
    error: Option<String>,
}

pub(in crate::tui) fn options() -> Box<dyn Dialog> {
    Box::new(Options {
        settings: ToolOption::all().collect(),
        list: DialogList::default(),
        editing: None,
        error: None,
    })
}

/// Joins values with shell quoting, so that a value may contain spaces.
fn joined(values: &[String]) -> String {
    let quoted = values.iter().map(
        |value| match platform::join_command_line([value.as_str()]) {
            Some(quoted) if value.contains([' ', '\'', '"', '\\']) => quoted,
            _ => value.clone(),
        },
    );
    quoted.collect::<Vec<_>>().join(" ")
}

impl Options {
    fn selected(&self) -> &'static ToolOption {
        self.settings[self.list.scroll.cursor]
    }

    fn set_selected(&self, values: Vec<String>, workbench: &mut Workbench) {
        let options = &mut workbench.session_mut().set_mut().options;
        options.set(self.selected().name, values);
    }

    /// Selects the option's next value, or starts editing if it has no fixed list of values.
    fn change(&mut self, workbench: &mut Workbench) {
        let setting = self.selected();
        let values = workbench.session().set().options.values(setting.name);
        let choices = match setting.takes {
            OptionValueKind::Nothing => &[""],
            OptionValueKind::OneOf(choices) => choices,
            OptionValueKind::Number | OptionValueKind::List(_) => {
                return self.editing = Some(Input::new(joined(values)));
            }
        };
        let current = choices
            .iter()
            .position(|choice| values.iter().any(|value| value == choice));
        let next = choices.get(current.map_or(0, |index| index + 1));
        self.set_selected(next.iter().map(ToString::to_string).collect(), workbench);
    }

    fn finish_editing(&mut self, typed: &str, workbench: &mut Workbench) -> Result<(), String> {
        let setting = self.selected();
        let arguments = platform::split_command_line(typed).ok_or("a quote is not closed")?;
        if setting.takes == OptionValueKind::Number && arguments.len() > 1 {
            return Err(format!("{} takes one number", setting.name));
        }
        let values = arguments.iter().map(|word| setting.parse(word));
        self.set_selected(values.collect::<Result<_, _>>()?, workbench);
        self.editing = None;
        Ok(())
    }
}

impl Dialog for Options {
    fn press(&mut self, key: KeyEvent, workbench: &mut Workbench) -> DialogOutcome {
        self.error = None;
        match (&mut self.editing, key.code, keys::action_for(key)) {
            (Some(_), KeyCode::Esc, _) => self.editing = None,
            (Some(input), KeyCode::Enter, _) => {
                let typed = input.value().to_owned();
                self.error = self.finish_editing(&typed, workbench).err();
            }
            (Some(input), ..) => drop(widgets::edit(input, key)),
            (None, KeyCode::Enter | KeyCode::Char(' '), _) => self.change(workbench),
            (None, KeyCode::Backspace | KeyCode::Delete, _) => {
                self.set_selected(Vec::new(), workbench)
            }
            (None, _, Some(UserAction::Move(motion))) => {
                self.list.scroll.apply(motion, self.settings.len())
            }
            (None, _, Some(UserAction::Back | UserAction::Options | UserAction::Quit)) => {
                return DialogOutcome::Close;
            }
            (None, ..) => {}
        }
        DialogOutcome::Stay
    }

    fn click(&mut self, position: Position, workbench: &mut Workbench) -> DialogOutcome {
        self.editing = None;
        let key = self.list.click(position);
        self.press(key, workbench)
    }

    fn takes_text(&self) -> bool {
        self.editing.is_some()
    }

    fn draw(&mut self, frame: &mut Frame, body: Rect, footer: Rect, workbench: &Workbench) {
        let inner = widgets::popup(frame, body, "Options", (104, self.settings.len() + 2));
        let linker = workbench.session().linker();
        let mut rows = inner;
        rows.height = inner.height.saturating_sub(2);
        self.list.draw(frame, rows, self.settings.len(), |index| {
            let setting = self.settings[index];
            let (value, style) = match workbench.session().set().options.values(setting.name) {
                [] => ("-".to_owned(), theme::FAINT),
                _ if setting.takes == OptionValueKind::Nothing => ("on".to_owned(), theme::ACCENT),
                values => (joined(values), theme::ACCENT),
            };
            let value = text::truncate(&value, VALUE_WIDTH - 1);
            let left = vec![
                span(format!("{:<NAME_WIDTH$}", setting.spelling()), theme::PLAIN),
                span(format!("{value:<VALUE_WIDTH$}"), style),
                span(setting.about, theme::FAINT),
            ];
            let too_old = linker.as_ref().filter(|it| it.version < setting.since);
            let warning = too_old.map(|_| span(format!("needs {}", setting.since), theme::WARNING));
            (left, warning)
        });

        let remark = match &self.error {
            Some(error) => span(error, theme::ERROR),
            None => span(self.selected().about, theme::FAINT),
        };
        let last = usize::from(inner.height).saturating_sub(1);
        if let Some(input) = &self.editing {
            let prompt = format!("{} ", self.selected().spelling());
            frame.render_widget(remark, parts::row(inner, last.saturating_sub(1)));
            widgets::field(frame, parts::row(inner, last), &prompt, input);
            widgets::hints(frame, footer, EDITING_HINTS);
        } else {
            frame.render_widget(remark, parts::row(inner, last));
            widgets::hints(frame, footer, LIST_HINTS);
        }
    }
}
