//! Commands that run and stop the typed command, and that walk through its problems.

use crate::engine::inputs::ChosenProject;
use crate::listing::command_problem::listed_holders;
use crate::model::{Diagnostic, DiagnosticLocation, Severity};
use crate::workbench::Workbench;
use crate::workbench::subject::{ViewerSubject, ViewerTab};
use crate::workbench::typed_command::TypedCommand;
use crate::workbench::viewer::PendingJump;
use crate::{source, store};

impl Workbench {
    pub fn command(&self) -> Option<&TypedCommand> {
        self.command.as_ref()
    }

    /// Runs the typed command again. Without one, it looks for toolkits and links again.
    pub fn run_again(&mut self) {
        self.session.find_toolkit();
        let Some(command) = &mut self.command else {
            return;
        };
        command.run_again(&self.jobs);
        if self.viewer.link_tab() != ViewerTab::Log {
            self.tab_before_run = Some(self.viewer.link_tab());
        }
        self.show_output_tab(ViewerTab::Log);
        self.is_dirty = true;
    }

    /// Stops the typed command. Returns false if none is running.
    pub fn stop_command(&mut self) -> bool {
        let running = self.command.as_mut().filter(|command| command.is_busy());
        running.map(TypedCommand::stop).is_some()
    }

    pub(in crate::workbench) fn receive_command(&mut self) {
        let command = self.command.as_mut();
        if let Some(project) = command.and_then(|command| command.receive(&self.jobs)) {
            self.finish_run(project);
        }
    }

    /// Opens the captured project, and shows its code unless the run has a problem.
    fn finish_run(&mut self, project: Option<ChosenProject>) {
        let tab = self.tab_before_run.take();
        let has_choice = self.project().is_some_and(|open| open.chosen().is_some());
        match (project, &mut self.project) {
            (Some(_), Some(open)) if has_choice => open.reread(&self.jobs),
            (Some(project), _) => self.open_project(project),
            (None, _) => {}
        }
        if self.has_command_problem() {
            self.show_output_tab(ViewerTab::Log);
            self.tab_before_run = tab;
        } else if let Some(tab) = tab.filter(|_| self.viewer.link_tab() == ViewerTab::Log) {
            self.viewer.set_link_tab(tab);
        }
    }

    /// Returns whether the last run has an error or a warning.
    pub fn has_command_problem(&self) -> bool {
        let mut problems = self
            .command
            .iter()
            .flat_map(|it| &it.problems().diagnostics);
        problems.any(|problem| problem.severity != Severity::Note)
    }

    /// Shows the page of one of the command's problems. Returns false for any other problem.
    pub(super) fn visit_command_problem(&mut self, problem: &Diagnostic) -> bool {
        let mut all = self
            .command
            .iter()
            .flat_map(|it| &it.problems().diagnostics);
        let Some(index) = all.position(|own| own == problem) else {
            return false;
        };
        self.show_output();
        self.viewer
            .go_to(ViewerSubject::Problem(index), ViewerTab::Symbols);
        // The first file is listed right under the first symbol.
        self.viewer.jump_when_ready(Some(PendingJump::Line(1)));
        true
    }

    /// Returns the file on the selected row of a problem's page, and the symbol that it has.
    fn selected_holder(&self) -> Option<ViewerSubject> {
        let ViewerSubject::Problem(index) = self.viewer.subject() else {
            return None;
        };
        let problems = self.command.as_ref()?.problems();
        let problem = problems.diagnostics.get(*index)?;
        let document = self.viewer.document()?;
        let choice = document.listing()?.choice_at(document.scroll.cursor)?;
        let Some((symbol, holder)) = listed_holders(problem, &problems.holders).nth(choice) else {
            return problem.location.clone().map(ViewerSubject::SourceLine);
        };
        let symbol = holder.other_name.as_deref().unwrap_or(symbol);
        let Some(path) = &holder.source else {
            return Some(ViewerSubject::Binary(holder.file.clone(), symbol.into()));
        };
        let text = store::read_text(path).unwrap_or_default();
        let location = source::definition_in(path, &text, symbol)
            .or_else(|| source::last_mention_in(path, &text, symbol));
        let start = || DiagnosticLocation::line(path, 1);
        Some(ViewerSubject::SourceLine(location.unwrap_or_else(start)))
    }

    /// Opens the file on the selected row of a problem's page. Returns false if there is none.
    pub(super) fn visit_holder(&mut self) -> bool {
        let Some(subject) = self.selected_holder() else {
            return false;
        };
        if let ViewerSubject::SourceLine(location) = &subject {
            let line = location.line.saturating_sub(1);
            self.viewer.jump_when_ready(Some(PendingJump::Line(line)));
        }
        self.viewer.go_to(subject, ViewerTab::Source);
        true
    }

    /// Returns the line to edit if the viewer shows a problem's page, or a source reached from one.
    pub(super) fn holder_location(&self) -> Option<DiagnosticLocation> {
        if let ViewerSubject::SourceLine(location) = self.viewer.subject() {
            let row = self.viewer.document()?.scroll.cursor;
            return Some(DiagnosticLocation::line(&location.path, row + 1));
        }
        match self.selected_holder()? {
            ViewerSubject::SourceLine(location) => Some(location),
            _ => None,
        }
    }
}
