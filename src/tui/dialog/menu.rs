//! Choosing one of a few things, by arrows or by typing: an architecture, a toolkit.

use std::collections::BTreeSet;

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::Frame;
use ratatui::layout::Rect;
use tui_input::Input;

use super::chrome::{self, List};
use super::{Dialog, Reaction};
use crate::engine::environment::known_gpu;
use crate::model::{Arch, Backend, Suffix, text};
use crate::toolkit::{Choice, architectures_of, packages};
use crate::tui::draw::parts::{self, words};
use crate::tui::theme;
use crate::workbench::Workbench;

struct Item<T> {
    label: String,
    detail: String,
    caveat: String,
    value: T,
}

struct Menu<T> {
    title: &'static str,
    items: Vec<Item<T>>,
    filter: Input,
    list: List,
    apply: fn(&mut Workbench, T),
    /// For text that matches no item.
    parse: fn(&str) -> Option<T>,
}

pub(in crate::tui) fn architectures(workbench: &Workbench) -> Box<dyn Dialog> {
    let latest = workbench.link().latest();
    let linker = workbench.session().linker();
    let mut known: BTreeSet<Arch> = linker
        .iter()
        .flat_map(|linker| linker.architectures())
        .collect();
    if !workbench.files().has_link() {
        // The choice is then of a GPU to check, which no toolkit has to know.
        let releases = packages::RELEASES
            .iter()
            .flat_map(|release| architectures_of(release.version));
        let catalogs = workbench
            .files()
            .list()
            .iter()
            .filter_map(|file| file.catalog());
        let held = catalogs.flat_map(|file| file.entries.iter().map(|entry| entry.arch));
        known = releases
            .chain(held)
            .filter(|arch| arch.suffix == Suffix::None)
            .collect();
    }
    known.extend(
        workbench
            .session()
            .set()
            .arch
            .into_iter()
            .chain(latest.map(|output| output.arch)),
    );

    let built = latest.and_then(|output| Some(output.build_targets()?.architectures()));
    known.extend(built.iter().flatten());
    let reason = latest
        .and_then(|output| Some(format!("{}: {}", output.arch, output.arch_reason.as_ref()?)));
    let automatic = Item {
        label: "automatic".to_owned(),
        detail: reason.unwrap_or_else(|| "one that the inputs fit".to_owned()),
        caveat: String::new(),
        value: None,
    };
    let item = |arch: Arch| {
        let plan = latest.and_then(|output| output.plan());
        let misfits = plan.iter().flat_map(|plan| plan.misfits(arch));
        let names: BTreeSet<_> = misfits
            .filter_map(|module| module.file.path.file_name())
            .collect();
        let names = text::list(names.into_iter().map(|name| name.display()), 1);
        Item {
            label: arch.to_string(),
            detail: match known_gpu().filter(|gpu| gpu.arch == arch) {
                Some(gpu) => format!("this machine's {}", gpu.name),
                None => arch.products().to_owned(),
            },
            caveat: if built.as_ref().is_some_and(|built| !built.contains(&arch)) {
                "not in the build".to_owned()
            } else if names.is_empty() {
                names
            } else {
                format!("not in {names}")
            },
            value: Some(arch),
        }
    };
    let items = [automatic]
        .into_iter()
        .chain(known.into_iter().map(item))
        .collect();
    Menu::open(
        "Architecture",
        items,
        &workbench.session().set().arch,
        Workbench::choose_arch,
        |text| text.parse().ok().map(Some),
    )
}

pub(in crate::tui) fn toolkits(workbench: &mut Workbench) -> Option<Box<dyn Dialog>> {
    let toolchain = workbench.session().toolchain().cloned()?;
    let newest = Item {
        label: "automatic".to_owned(),
        detail: "the newest linker".to_owned(),
        caveat: String::new(),
        value: Some(Choice::Newest),
    };
    let found = toolchain.toolkits().filter_map(|toolkit| {
        Some(Item {
            label: toolkit.linker.as_ref()?.version.to_string(),
            detail: toolkit.root.display().to_string(),
            caveat: String::new(),
            value: Some(Choice::Folder(toolkit.linker_root().to_owned())),
        })
    });
    let driver = Item {
        label: "driver".to_owned(),
        detail: "the GPU driver's own linker, with no LTO".to_owned(),
        caveat: known_gpu().map_or("no GPU", |_| "").to_owned(),
        value: None,
    };
    let items = [newest].into_iter().chain(found).chain([driver]).collect();
    let current =
        (workbench.session().set().backend != Backend::Driver).then(|| toolchain.choice().clone());
    let parse = |text: &str| Some(Some(Choice::from(&*super::picker::expand(text))));
    Some(Menu::open(
        "Linker",
        items,
        &current,
        Workbench::choose_linker,
        parse,
    ))
}

impl<T: Clone + PartialEq + 'static> Menu<T> {
    fn open(
        title: &'static str,
        items: Vec<Item<T>>,
        current: &T,
        apply: fn(&mut Workbench, T),
        parse: fn(&str) -> Option<T>,
    ) -> Box<dyn Dialog> {
        let mut list = List::default();
        list.scroll.cursor = items
            .iter()
            .position(|item| item.value == *current)
            .unwrap_or(0);
        let filter = Input::default();
        Box::new(Self {
            title,
            items,
            filter,
            list,
            apply,
            parse,
        })
    }
}

/// The items whose label has the text, or failing those, whose detail has.
fn matching<'a, T>(items: &'a [Item<T>], filter: &Input) -> Vec<&'a Item<T>> {
    let wanted = filter.value().trim().to_lowercase();
    let by = |field: fn(&Item<T>) -> &String| -> Vec<_> {
        items
            .iter()
            .filter(|item| field(item).to_lowercase().contains(&wanted))
            .collect()
    };
    let by_label = by(|item| &item.label);
    if by_label.is_empty() {
        by(|item| &item.detail)
    } else {
        by_label
    }
}

impl<T: Clone> Dialog for Menu<T> {
    fn press(&mut self, key: KeyEvent, workbench: &mut Workbench) -> Reaction {
        let items = matching(&self.items, &self.filter);
        // No label starts with j or k, so until something is typed they can move.
        let key = match key.code {
            KeyCode::Char('j') if self.filter.value().is_empty() => KeyCode::Down.into(),
            KeyCode::Char('k') if self.filter.value().is_empty() => KeyCode::Up.into(),
            _ => key,
        };
        match key.code {
            KeyCode::Esc => return Reaction::Close,
            KeyCode::Enter => {
                let listed = items
                    .get(self.list.scroll.cursor)
                    .map(|item| item.value.clone());
                if let Some(value) = listed.or_else(|| (self.parse)(self.filter.value())) {
                    (self.apply)(workbench, value);
                    return Reaction::Close;
                }
            }
            _ if self.list.navigate(key, items.len()) => {}
            _ if chrome::edit(&mut self.filter, key) => self.list.scroll.cursor = 0,
            _ => {}
        }
        Reaction::Stay
    }

    fn list(&mut self) -> Option<&mut List> {
        Some(&mut self.list)
    }

    fn draw(&mut self, frame: &mut Frame, body: Rect, footer: Rect, _: &Workbench) {
        let inner = chrome::popup(frame, body, self.title, (72, self.items.len().max(2) + 1));
        chrome::field(frame, parts::row(inner, 0), "> ", &self.filter);
        let items = matching(&self.items, &self.filter);
        if items.is_empty() {
            let usable = (self.parse)(self.filter.value()).is_some();
            let remark = if usable {
                "Not in the list. Enter tries it all the same."
            } else {
                "Nothing matches."
            };
            frame.render_widget(words(remark, theme::FAINT), parts::row(inner, 1));
        }
        self.list
            .draw(frame, chrome::below(inner, 1), items.len(), |index| {
                let item = items[index];
                let left = vec![
                    words(format!("{:<11}", item.label), theme::STRONG),
                    words(&item.detail, theme::FAINT),
                ];
                parts::spread(
                    left,
                    vec![words(&item.caveat, theme::WARNING)],
                    inner.width.into(),
                )
            });
        chrome::hints(frame, footer, chrome::FILTERED_LIST_HINTS);
    }
}
