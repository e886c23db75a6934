//! What the user can ask of the workbench.

use std::path::PathBuf;

use super::files::FileId;
use super::{Event, LinkedRow, Motion, Node, Part, Subject, Tab, Workbench};
use crate::explain;
use crate::model::{Arch, Backend, FileKind, Fix, Location};
use crate::project::{SetInput, set_file};
use crate::toolkit::{Choice, Toolchain};

impl Workbench {
    /// Looks for toolkits again, which also links again.
    pub fn refresh(&mut self) {
        let choice = self.toolkit.clone();
        let search = move |outbox: &super::jobs::Outbox| {
            outbox.send(Event::Toolchain(Toolchain::find(&choice)));
        };
        self.toolkit_search = Some(self.jobs.spawn(search));
    }

    pub(super) fn use_toolkit(&mut self, choice: Choice) {
        self.toolkit = choice;
        self.refresh();
    }

    /// Opens a file and, if it can be linked, links it.
    pub fn open(&mut self, path: PathBuf) {
        if set_file::is_set_file(&path) {
            return match self.has_unsaved_edits() {
                true => self.complain("Save this link set first, with Ctrl-s"),
                false => self.open_set(path),
            };
        }
        if self.choose_file(&path) {
            return;
        }
        let id = match self.files.find(&path).map(|file| file.id) {
            Some(id) => {
                self.inform(format!("{} is open already", path.display()));
                id
            }
            None => self.files.add(SetInput::new(path), None),
        };
        self.files.read_changed(&mut self.jobs);
        self.tree.select(Node::whole(id));
        self.viewer.look_at(Subject::Link);
        (self.has_landed, self.is_dirty) = (false, true);
    }

    pub fn toggle_input(&mut self) {
        let Some(file) = self.selected_file().and_then(|id| self.files.get(id)) else {
            return;
        };
        self.files.set_enabled(file.id, !file.is_enabled());
        self.show_effect();
    }

    pub fn close_input(&mut self) {
        if let Some(id) = self.selected_file() {
            self.tree.select(Node::whole(id));
            self.files.remove(id);
            self.tree.rebuild(&self.files, &self.link);
            self.tree.remember_cursor();
            self.show_effect();
        }
    }

    pub fn shift_input(&mut self, by: isize) {
        if let Some(id) = self.selected_file() {
            self.tree.remember_cursor();
            self.files.shift(id, by);
            self.is_dirty = true;
        }
    }

    /// For the link, and for the table of what runs on that GPU.
    pub fn choose_arch(&mut self, arch: Option<Arch>) {
        self.set.arch = arch;
        if self.has_link() && self.viewer.tab != Tab::Gpu {
            self.show_effect();
        }
    }

    /// Switches LTO to the opposite of what it is, by choice or by default.
    pub fn toggle_lto(&mut self) {
        if self.is_unlinked() {
            return self
                .complain("The build compiles this source with no link, so there is no LTO");
        }
        let by_default = self
            .link
            .latest()
            .is_none_or(|report| report.plan().wants_lto);
        self.set.lto = Some(!self.set.lto.unwrap_or(by_default));
        self.show_effect();
    }

    /// After an edit to the set, the thing to look at is the link.
    pub fn show_effect(&mut self) {
        self.is_dirty = true;
        if self.has_link() || self.project.is_some() {
            self.look_at_link();
        } else {
            self.look_at_tree();
        }
    }

    fn selected_file(&self) -> Option<FileId> {
        self.tree.current().map(|row| row.node.file)
    }

    pub fn look_at_tree(&mut self) {
        if let Some(row) = self.tree.current() {
            self.viewer.look_at(Subject::Input(row.node.clone()));
        }
    }

    pub fn look_at_link(&mut self) {
        self.viewer.look_at(Subject::Link);
    }

    /// Shows a tab of the link that is in the row of tabs only while it is on show.
    pub fn call_up(&mut self, tab: Tab) {
        self.look_at_link();
        self.viewer.choose_tab(tab);
    }

    /// `None` stands for the driver's linker.
    pub fn choose_linker(&mut self, toolkit: Option<Choice>) {
        self.set.backend = toolkit
            .as_ref()
            .map_or(Backend::Driver, |_| Backend::NvJitLink);
        toolkit
            .into_iter()
            .for_each(|choice| self.use_toolkit(choice));
        self.is_dirty = true;
    }

    pub fn move_in_tree(&mut self, motion: Motion) {
        self.tree.scroll.apply(motion, self.tree.rows.len());
        self.tree.remember_cursor();
        self.look_at_tree();
    }

    /// Returns false if the row has nothing under it, or is that way already.
    pub fn set_unfolded(&mut self, unfolded: bool) -> bool {
        let Some(row) = self
            .tree
            .current()
            .filter(|row| row.unfolded == Some(!unfolded))
        else {
            return false;
        };
        let node = row.node.clone();
        self.tree.flip(&node);
        self.tree.remember_cursor();
        self.tree.rebuild(&self.files, &self.link);
        true
    }

    pub fn fold_or_ascend(&mut self) {
        if !self.set_unfolded(false)
            && let Some(parent) = self.tree.parent()
        {
            self.move_in_tree(Motion::To(parent));
        }
    }

    pub fn move_in_linked(&mut self, motion: Motion) {
        let before = self.linked.cursor;
        self.linked.apply(motion, self.linked_rows.len());
        // A family's row is only a heading.
        if let Some(LinkedRow::Family(..)) = self.linked_rows.get(self.linked.cursor) {
            let goes_up =
                matches!(motion, Motion::Rows(_)) && (1..before).contains(&self.linked.cursor);
            self.linked.apply(
                Motion::Rows(if goes_up { -1 } else { 1 }),
                self.linked_rows.len(),
            );
        }
        self.call_trail.clear();
        if let (Some(&LinkedRow::Call(_, call)), Some(report)) = (
            self.linked_rows.get(self.linked.cursor),
            self.link.last_good(),
        ) {
            self.viewer.pending_call = report.kept_calls.get(call).cloned();
        }
        self.chosen_function = self
            .selected_function()
            .map(|function| function.name.clone());
        self.look_at_link();
    }

    /// The fix of the selected problem, or failing that the first on offer.
    pub fn offered_fix(&self) -> Option<(usize, &Fix)> {
        let places = std::iter::once(self.problem_cursor.cursor).chain(0..self.problems.len());
        let mut fixes =
            places.filter_map(|place| Some((place, self.problems.get(place)?.fix.as_ref()?)));
        fixes.next().filter(|_| !self.link.is_busy())
    }

    pub fn apply_fix(&mut self) {
        let Some(fix) = self.offered_fix().map(|(_, fix)| fix.clone()) else {
            return self.complain("No problem here has a fix that fatscope can make");
        };
        self.inform(format!("Applied: {fix}"));
        match fix {
            Fix::Link(path) => {
                let id = self
                    .files
                    .find(&path)
                    .map(|file| file.id)
                    .unwrap_or_else(|| self.files.add(SetInput::new(path), None));
                self.files.set_enabled(id, true);
                self.files.read_changed(&mut self.jobs);
            }
            Fix::Unlink(path) => {
                let last = self
                    .files
                    .list()
                    .iter()
                    .rfind(|file| file.path == path && file.is_enabled());
                last.map(|file| file.id)
                    .into_iter()
                    .for_each(|id| self.files.set_enabled(id, false));
            }
            Fix::Instantiate(instance) => self.instantiate(&instance),
            Fix::Lto(on) => self.set.lto = Some(on),
            Fix::Linker(backend) => self.set.backend = backend,
            Fix::Arch(arch) => self.set.arch = Some(arch),
            Fix::Toolkit(root) => self.use_toolkit(Choice::Folder(root)),
            Fix::Options(options) => options
                .into_iter()
                .for_each(|(name, values)| self.set.options.set(name, values)),
        }
        self.show_effect();
    }

    /// A guess at an instance of each template kernel in the sources, with how it is declared.
    pub fn sample_instances(&self) -> Vec<(String, String)> {
        let compiled = self
            .link
            .latest()
            .into_iter()
            .flat_map(|report| &report.prepared.compiled);
        let samples = compiled.flat_map(explain::sample_instances);
        samples
            .map(|(sample, place)| (sample, place.text.unwrap_or_default().trim().to_owned()))
            .collect()
    }

    /// In place of the last one, if that did not compile. No text only takes that back.
    pub fn instantiate(&mut self, instance: &str) {
        let mut all = self.set.options.values("instantiate").to_vec();
        all.pop_if(|_| self.link.is_stale());
        all.retain(|other| other != instance);
        all.extend(Some(instance.trim().to_owned()).filter(|text| !text.is_empty()));
        self.set.options.set("instantiate", all);
        self.awaits_instance = true;
        self.show_effect();
    }

    /// Shows the line, the symbol or the input that the selected problem is about. Returns whether
    /// it has one.
    pub fn visit_problem(&mut self) -> bool {
        let Some(problem) = self.problems.get(self.problem_cursor.cursor).cloned() else {
            return false;
        };
        if let Some(node) = problem
            .location
            .as_ref()
            .and_then(|location| self.node_of(location))
        {
            let catalog = self.files.get(node.file).and_then(|file| file.catalog());
            let is_ptx = catalog.is_some_and(|catalog| catalog.kind == FileKind::Ptx);
            self.viewer.input_tab = Some(if is_ptx { Tab::Ptx } else { Tab::Source });
            self.viewer.pending_line = problem
                .location
                .map(|location| location.line.saturating_sub(1));
            self.visit(node);
        } else if let Some(symbol) = problem.symbols.first() {
            self.chosen_symbol = Some(symbol.clone());
            self.viewer.link_tab = Tab::Symbols;
            self.look_at_link();
        } else if let Some(file) = problem.input.and_then(|path| self.files.find(&path)) {
            self.visit(Node::whole(file.id));
        } else {
            self.viewer.link_tab = Tab::Log;
            self.look_at_link();
            return self.link.latest().is_some();
        }
        true
    }

    fn visit(&mut self, node: Node) {
        self.tree.select(node.clone());
        self.viewer.look_at(Subject::Input(node));
    }

    /// An open file, or else a header, which hangs from the source that includes it.
    fn node_of(&self, location: &Location) -> Option<Node> {
        if let Some(file) = self.files.find(&location.path) {
            return Some(Node::whole(file.id));
        }
        let real = location.path.canonicalize().ok()?;
        let is_it = |header: &&PathBuf| header.canonicalize().is_ok_and(|other| other == real);
        let listed = self.files.list().iter().find_map(|file| {
            let header = self.link.headers_of(&file.path).iter().find(is_it)?;
            Some((file.id, header.clone()))
        });
        let (file, header) =
            listed.or_else(|| Some((self.files.list().first()?.id, real.clone())))?;
        let part = Part::Header(header);
        Some(Node { file, part })
    }
}
