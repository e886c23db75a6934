//! The menus that choose an architecture or a toolkit, by arrow keys or by typing.

use std::collections::BTreeSet;

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::Frame;
use ratatui::layout::Rect;
use tui_input::Input;

use super::widgets::{self, DialogList};
use super::{Dialog, DialogOutcome};
use crate::engine::environment::known_gpu;
use crate::model::{Arch, Backend, Suffix, text};
use crate::toolkit::{ToolkitChoice, architectures_of, packages};
use crate::tui::draw::parts::{self, span};
use crate::tui::theme;
use crate::workbench::Workbench;

struct MenuItem<T> {
    label: String,
    detail: String,
    warning: String,
    value: T,
}

impl<T> MenuItem<T> {
    fn new(label: impl ToString, detail: impl ToString, value: T) -> Self {
        Self {
            label: label.to_string(),
            detail: detail.to_string(),
            warning: String::new(),
            value,
        }
    }
}

struct Menu<T> {
    title: &'static str,
    items: Vec<MenuItem<T>>,
    filter: Input,
    list: DialogList,
    apply: fn(&mut Workbench, T),
    /// Parses typed text that matches no item.
    parse: fn(&str) -> Option<T>,
}

pub(in crate::tui) fn architectures(workbench: &Workbench) -> Box<dyn Dialog> {
    let latest = workbench.link().latest();
    let current = workbench.session().set().arch;
    let mut known = BTreeSet::new();
    if !workbench.files().has_link() {
        // Without a link, the menu chooses a GPU to check, which the toolkit need not support.
        for release in packages::RELEASES.iter() {
            known.extend(architectures_of(release.version));
        }
        let files = workbench.files().list().iter();
        for catalog in files.filter_map(|file| file.catalog()) {
            known.extend(catalog.entries.iter().map(|entry| entry.arch));
        }
        known.retain(|arch: &Arch| arch.suffix == Suffix::None);
    } else if let Some(linker) = workbench.session().linker() {
        known.extend(linker.architectures());
    }
    known.extend(current);
    known.extend(latest.map(|output| output.arch));

    let built = latest.and_then(|output| Some(output.build_targets()?.architectures()));
    known.extend(built.iter().flatten());
    let reason = latest
        .and_then(|output| Some(format!("{}: {}", output.arch, output.arch_reason.as_ref()?)));
    let reason = reason.as_deref().unwrap_or("chosen from the inputs");
    let mut items = vec![MenuItem::new("automatic", reason, None)];
    for arch in known {
        let plan = latest.and_then(|output| output.plan());
        let misfits = plan.iter().flat_map(|plan| plan.incompatible_modules(arch));
        let names: BTreeSet<_> = misfits
            .filter_map(|module| module.file.path.file_name())
            .collect();
        let names = text::list(names.into_iter().map(|name| name.display()), 1);
        let mut item = MenuItem::new(arch, arch.products(), Some(arch));
        if let Some(gpu) = known_gpu().filter(|gpu| gpu.arch == arch) {
            item.detail = format!("this machine's {}", gpu.name);
        }
        if built.as_ref().is_some_and(|built| !built.contains(&arch)) {
            item.warning = "not in the build".to_owned();
        } else if !names.is_empty() {
            item.warning = format!("not in {names}");
        }
        items.push(item);
    }
    let apply = Workbench::choose_arch;
    let parse = |text: &str| text.parse().ok().map(Some);
    Menu::open("Architecture", items, &current, apply, parse)
}

pub(in crate::tui) fn toolkits(workbench: &mut Workbench) -> Option<Box<dyn Dialog>> {
    let toolchain = workbench.session().toolchain().cloned()?;
    let newest = MenuItem::new(
        "automatic",
        "the newest linker",
        Some(ToolkitChoice::Newest),
    );
    let mut items = vec![newest];
    for toolkit in toolchain.toolkits() {
        if let Some(linker) = &toolkit.linker {
            let folder = Some(ToolkitChoice::Folder(toolkit.linker_root().to_owned()));
            items.push(MenuItem::new(
                linker.version,
                toolkit.root.display(),
                folder,
            ));
        }
    }
    let mut driver = MenuItem::new("driver", "the GPU driver's own linker, with no LTO", None);
    driver.warning = known_gpu().map_or("no GPU", |_| "").to_owned();
    items.push(driver);
    let current =
        (workbench.session().set().backend != Backend::Driver).then(|| toolchain.choice().clone());
    let parse = |text: &str| Some(Some(ToolkitChoice::from(&*super::picker::expand(text))));
    let apply = Workbench::choose_linker;
    Some(Menu::open("Linker", items, &current, apply, parse))
}

impl<T: Clone + PartialEq + 'static> Menu<T> {
    fn open(
        title: &'static str,
        items: Vec<MenuItem<T>>,
        current: &T,
        apply: fn(&mut Workbench, T),
        parse: fn(&str) -> Option<T>,
    ) -> Box<dyn Dialog> {
        let mut list = DialogList::default();
        let position = items.iter().position(|item| item.value == *current);
        list.scroll.cursor = position.unwrap_or(0);
        Box::new(Self {
            title,
            items,
            filter: Input::default(),
            list,
            apply,
            parse,
        })
    }
}

/// Returns the items whose label contains the filter, or else those whose detail does.
fn matching<'a, T>(items: &'a [MenuItem<T>], filter: &Input) -> Vec<&'a MenuItem<T>> {
    let wanted = filter.value().trim().to_lowercase();
    let by = |field: fn(&MenuItem<T>) -> &String| -> Vec<_> {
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
    fn press(&mut self, key: KeyEvent, workbench: &mut Workbench) -> DialogOutcome {
        let items = matching(&self.items, &self.filter);
        // No label starts with j or k, so these keys move the cursor until something is typed.
        let key = match key.code {
            KeyCode::Char('j') if self.filter.value().is_empty() => KeyCode::Down.into(),
            KeyCode::Char('k') if self.filter.value().is_empty() => KeyCode::Up.into(),
            _ => key,
        };
        match key.code {
            KeyCode::Esc => return DialogOutcome::Close,
            KeyCode::Enter => {
                let listed = items.get(self.list.scroll.cursor);
                let listed = listed.map(|item| item.value.clone());
                if let Some(value) = listed.or_else(|| (self.parse)(self.filter.value())) {
                    (self.apply)(workbench, value);
                    return DialogOutcome::Close;
                }
            }
            _ if self.list.navigate(key, items.len()) => {}
            _ if widgets::edit(&mut self.filter, key) => self.list.scroll.cursor = 0,
            _ => {}
        }
        DialogOutcome::Stay
    }

    fn list(&mut self) -> Option<&mut DialogList> {
        Some(&mut self.list)
    }

    fn draw(&mut self, frame: &mut Frame, body: Rect, footer: Rect, _: &Workbench) {
        let inner = widgets::popup(frame, body, self.title, (72, self.items.len().max(2) + 1));
        widgets::field(frame, parts::row(inner, 0), "> ", &self.filter);
        let items = matching(&self.items, &self.filter);
        if items.is_empty() {
            let remark = match (self.parse)(self.filter.value()) {
                Some(_) => "Not in the list. Enter tries it anyway.",
                None => "Nothing matches.",
            };
            frame.render_widget(span(remark, theme::FAINT), parts::row(inner, 1));
        }
        let rows = widgets::below(inner, 1);
        self.list.draw(frame, rows, items.len(), |index| {
            let item = items[index];
            let label = span(format!("{:<11}", item.label), theme::STRONG);
            let left = vec![label, span(&item.detail, theme::FAINT)];
            (left, Some(span(&item.warning, theme::WARNING)))
        });
        widgets::hints(frame, footer, widgets::FILTERED_LIST_HINTS);
    }
}
