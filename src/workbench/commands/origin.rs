//! Loads the link set from a set file or a project, and reloads it when that changes.

use std::path::{Path, PathBuf};

use crate::engine::inputs::{ChosenProject, OpenedSet};
use crate::platform::RealPath;
use crate::project::{self, CompileMode, ProjectChoice, ProjectSelection, SetInput, set_file};
use crate::toolkit::ToolError;
use crate::workbench::Workbench;
use crate::workbench::background::ObjectId;
use crate::workbench::project::{DeclineOutcome, OpenProject};
use crate::workbench::subject::ViewerTab;

impl Workbench {
    pub fn save_set(&mut self, path: PathBuf) -> Result<(), String> {
        set_file::save(self.session.set(), &path).map_err(|error| error.to_string())?;
        // The set is reloaded as the file spells it, so that the next reload finds no change.
        self.switch_to_set(path.clone())?;
        self.show_message(format!("Saved {}", path.display()));
        Ok(())
    }

    /// Replaces the open files and settings with those of a set file, and drops what the command
    /// line added.
    pub(super) fn switch_to_set(&mut self, path: PathBuf) -> Result<(), String> {
        let opened = OpenedSet::open(path).map_err(|error| error.message_with_location())?;
        self.session.drop_overrides();
        self.files.additional_mut().clear();
        self.take_set_file(opened);
        self.show_edit_result();
        Ok(())
    }

    pub(in crate::workbench) fn take_set_file(&mut self, opened: OpenedSet) {
        self.project = None;
        self.files.replace_all(&opened.set.inputs);
        self.session.use_toolkit_of(&opened.set);
        self.session.take_set_file(opened);
    }

    /// Returns whether quitting would lose edits to the link set.
    pub fn has_unsaved_edits(&self) -> bool {
        self.session.is_edited()
            && (self.files.has_link() || self.session.set_file().is_some())
            && self.project.is_none()
    }

    pub fn is_open_set_file(&self, path: &Path) -> bool {
        let open = self.session.set_file();
        open.is_some_and(|open| open.real_path().ok() == path.real_path().ok())
    }

    pub fn suggested_set_file(&self) -> PathBuf {
        match self.session.set_file() {
            Some(path) => path.to_owned(),
            None => Path::new(&self.first_stem()).with_added_extension("toml"),
        }
    }

    pub(in crate::workbench) fn reload_origin(&mut self) {
        self.is_dirty = true;
        if self.session.reload_set_file() {
            self.files.replace_all(&self.session.set().inputs);
            self.show_edit_result();
        }
        match &mut self.project {
            Some(open) if open.project().is_pasted() => self.apply_choice(),
            Some(open) => open.reread(&self.jobs),
            None => {}
        }
    }

    pub(in crate::workbench) fn open_project(&mut self, start: ChosenProject) {
        if start.was_found {
            self.show_message(format!("Using {}", start.project.description()));
        }
        self.viewer.set_link_tab(ViewerTab::Source);
        self.functions.await_kernel_of(start.file.clone());
        self.project = Some(OpenProject::new(start));
        self.apply_project();
    }

    /// Watches the build files of a project that has just been read, and reapplies the user's
    /// choice.
    pub(in crate::workbench) fn apply_project(&mut self) {
        let projects = self.project.iter().map(OpenProject::project);
        let read = projects.flat_map(|project| &project.steps.read);
        self.session.watch_origin(read.cloned());
        let subject = self.viewer.subject().clone();
        self.apply_choice();
        self.viewer.set_subject(subject);
    }

    /// Opens the selected row of the project tree. Returns false if that only folded or unfolded a
    /// group.
    pub fn choose_in_project(&mut self) -> bool {
        let Some(chosen) = self.project.as_mut().and_then(OpenProject::enter_row) else {
            return false;
        };
        let file = match &chosen {
            ProjectChoice::Source { path, .. } => Some(path.clone()),
            _ => None,
        };
        self.choose(chosen, file);
        true
    }

    /// Chooses the project's source that is `path` or includes it. Returns false if there is none.
    pub(super) fn choose_file(&mut self, path: &Path) -> bool {
        let Some(chosen) = self.project_mut().and_then(|open| open.reveal_file(path)) else {
            return false;
        };
        self.choose(chosen, Some(path.to_owned()));
        true
    }

    fn choose(&mut self, chosen: ProjectChoice, file: Option<PathBuf>) {
        if !self.project_mut().is_some_and(|open| open.choose(chosen)) {
            return self.show_output();
        }
        self.functions.await_kernel_of(file);
        // The Log tab was opened by the typed command, and the user now asks for code.
        if self.command.is_some() && self.viewer.link_tab() == ViewerTab::Log {
            let tab = self.tab_before_run.take();
            self.viewer.set_link_tab(tab.unwrap_or(ViewerTab::Source));
        }
        let options = &mut self.session.set_mut().options;
        options.set("instantiate", Vec::new());
        self.files.additional_mut().clear();
        self.apply_choice();
    }

    /// Replaces the link set with what is chosen in the project.
    pub(in crate::workbench) fn apply_choice(&mut self) {
        let Some(ProjectSelection { set, read, .. }) =
            self.project.as_mut().map(OpenProject::select)
        else {
            return;
        };
        self.session.watch_origin_also(read);
        let earlier = self.session.set().inputs.iter().map(|input| &input.path);
        let paths = set.inputs.iter().map(|input| &input.path);
        let is_same_code = earlier.take(set.inputs.len()).eq(paths);
        if !is_same_code || set.inputs.is_empty() {
            self.session.link_mut().forget();
            self.functions.forget();
        }
        let source = match self.project.as_ref().and_then(OpenProject::chosen) {
            Some(ProjectChoice::Source { path, .. }) => Some(path.as_path()),
            _ => None,
        };
        self.session.link_mut().set_chosen_source(source);
        // Showing source lines for LTO-IR would need a second compile of every source.
        if self.viewer.link_tab() == ViewerTab::Source
            && set
                .commands()
                .any(|command| command.mode == CompileMode::Lto)
        {
            self.viewer.set_link_tab(ViewerTab::Ptx);
        }
        self.session.use_toolkit_of(&set);
        self.files.replace_all(&set.inputs);
        self.session.set_mut().device_link = set.device_link;
        self.is_dirty = true;
        self.show_output();
    }

    /// Returns the Python source that the last build may not import, unless the user has answered.
    pub fn untrusted_python(&self) -> Option<&Path> {
        let latest = self.link().latest()?;
        if self.answered_build == Some(ObjectId::of(latest)) {
            return None;
        }
        latest
            .sources()
            .iter()
            .find_map(|source| match &source.failure {
                Some(ToolError::UntrustedPython(path)) => Some(path.as_path()),
                _ => None,
            })
    }

    fn answer_python_trust(&mut self, source: &Path, agrees: bool) {
        self.answered_build = self.link().latest().map(ObjectId::of);
        if !agrees {
            return self.show_message("Nothing was run. r asks again");
        }
        if let Err(error) = project::remember_python_trust(source) {
            self.show_error(format!("You will be asked again, as fatscope {error}"));
        }
        self.session.link_mut().restart();
    }

    pub fn answer_trust(&mut self, agrees: bool) {
        if let Some(source) = self.untrusted_python().map(Path::to_owned) {
            return self.answer_python_trust(&source, agrees);
        }
        let Some(open) = self
            .project_mut()
            .filter(|open| open.pending_review().is_some())
        else {
            return;
        };
        if agrees {
            if let Err(error) = open.agree() {
                self.show_error(format!("You will be asked again, as fatscope {error}"));
            }
            return self.apply_choice();
        }
        match open.decline() {
            DeclineOutcome::Source(source) => {
                self.project = None;
                let input = SetInput::new(source);
                self.files.additional_mut().insert(0, (input, None));
                self.files.replace_all(&[]);
                self.viewer.set_link_tab(ViewerTab::Ptx);
                self.show_message("Opened standalone, without its build's flags");
            }
            DeclineOutcome::BuiltObjects => {}
            DeclineOutcome::Nothing => {
                self.show_message("Nothing was run. Enter on a source asks again")
            }
        }
        self.apply_choice();
    }
}
