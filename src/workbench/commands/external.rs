//! Text for the clipboard, and locations for the editor.

use crate::model::{DiagnosticLocation, FileKind, text};
use crate::platform;
use crate::project::{self, LinkSet, ProjectChoice, SetInput};
use crate::workbench::Workbench;
use crate::workbench::node::FilePart;
use crate::workbench::subject::ViewerTab;

impl Workbench {
    /// Returns the raw PTX of the selected function, even if the screen shows it reformatted.
    pub fn ptx_to_copy(&self) -> Option<String> {
        let output = self.link().last_good()?;
        let name = self.functions.selected_name()?;
        output
            .preview
            .is_none()
            .then(|| output.function_ptx(name))?
    }

    /// Returns the command line that builds the same code, quoted for a shell.
    pub fn command_to_copy(&self) -> Result<String, &'static str> {
        let arguments = self
            .project_command()
            .or_else(|| self.inputs_command())
            .or_else(|| self.set_file_command())
            .ok_or("These settings need a link set: save one with Ctrl-s")?;
        let can_be_pasted = arguments
            .iter()
            .all(|argument| platform::can_be_pasted(argument));
        // A shell acts on a pasted control character even between quotes.
        platform::join_command_line(arguments.iter().map(String::as_str))
            .filter(|command| can_be_pasted && text::printable(command) == *command)
            .ok_or("A name contains shell special characters, so the command is not safe to paste")
    }

    fn project_command(&self) -> Option<Vec<String>> {
        let open = self.project().filter(|open| !open.project().is_pasted())?;
        let chosen = open.chosen()?;
        let mut settings = self.session.set().clone();
        settings.inputs.clear();
        let mut arguments = settings.command_line()?;
        arguments.extend(["--project".to_owned(), text::operand(&open.project().path)]);
        let configuration = open.project().configuration.as_deref().unwrap_or_default();
        for (flag, name) in [("--config", configuration), ("--target", chosen.target())] {
            if !name.is_empty() {
                arguments.extend([flag, name].map(str::to_owned));
            }
        }
        match chosen {
            ProjectChoice::Source { path, .. } => {
                arguments.push(text::operand(&project::shortest_path(path)))
            }
            ProjectChoice::Built(_) => arguments.push("--built-objects".to_owned()),
            ProjectChoice::Link(_) => {}
        }
        Some(arguments)
    }

    fn inputs_command(&self) -> Option<Vec<String>> {
        let mut arguments = self.session.set().command_line()?;
        if self.session.is_compile() {
            arguments.splice(1..2, ["show", "--ptx"].map(str::to_owned));
        }
        let only = self.session.set().only_input();
        let has_build = |path| {
            project::builds_above(path)
                .chain(project::remembered_folders(path))
                .next()
                .is_some()
        };
        if only.is_some_and(|input| has_build(&input.path)) {
            arguments.push("--no-project".to_owned());
        }
        Some(arguments)
    }

    /// Returns a command that names the saved link set. Per-input settings need it, since they have
    /// no flags.
    fn set_file_command(&self) -> Option<Vec<String>> {
        let is_saved = !self.has_unsaved_edits();
        let path = self.session.set_file().filter(|_| is_saved)?;
        let mut set = LinkSet::default();
        set.inputs.push(SetInput::new(path.to_owned()));
        set.command_line()
    }

    /// Returns the file and line that the editor should open.
    pub fn location_to_edit(&self, at_problem: bool) -> Option<DiagnosticLocation> {
        let problem = || self.problems.selected()?.location.clone();
        let visible = || {
            let node = self.viewer.subject().node()?;
            let file = self.files.get(node.file)?;
            let path = match &node.part {
                FilePart::Header(path) => path,
                _ => matches!(file.catalog()?.kind, FileKind::Source | FileKind::Ptx)
                    .then_some(&file.path)?,
            };
            let shows_file = matches!(self.viewer.tab(), ViewerTab::Source | ViewerTab::Ptx);
            let document = self.viewer.document().filter(|_| shows_file);
            let row = document.map_or(0, |document| document.scroll.cursor);
            Some(DiagnosticLocation::line(path, row + 1))
        };
        let link = self.link();
        let function = self.functions.selected_name();
        let has_failed = link.latest().is_some_and(|output| !output.is_successful());
        (at_problem.then(problem).flatten())
            .or_else(|| self.holder_location())
            .or_else(visible)
            .or_else(|| has_failed.then(problem).flatten())
            .or_else(|| self.viewer.columns()?.location())
            .or_else(|| link.last_good()?.definition_of(function?))
    }
}
