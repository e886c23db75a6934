//! Handing text or a place to another program.

use crate::model::{FileKind, Location, text};
use crate::platform;
use crate::project::ProjectChoice;
use crate::project::{self, LinkSet, SetInput};
use crate::workbench::Workbench;
use crate::workbench::node::Part;
use crate::workbench::subject::Tab;

impl Workbench {
    /// The raw PTX of the selected function, however the screen shows it.
    pub fn ptx_to_copy(&self) -> Option<String> {
        let report = self
            .session
            .link()
            .last_good()
            .filter(|report| report.preview.is_none())?;
        report.function_ptx(&self.functions.selected()?.name)
    }

    /// The command that makes the same code, quoted for a shell.
    pub fn command_to_copy(&self) -> Result<String, &'static str> {
        // Settings for single inputs have no flags, so then the set's file stands for them.
        let by_file = || {
            let stored = self
                .session
                .set_file()
                .filter(|_| !self.has_unsaved_edits())?;
            let inputs = vec![SetInput::new(stored.to_owned())];
            LinkSet {
                inputs,
                ..LinkSet::default()
            }
            .command_line()
        };
        let by_project = || {
            let open = self
                .project
                .as_ref()
                .filter(|open| !open.project().is_pasted())?;
            let chosen = open.chosen()?;
            let settings = LinkSet {
                inputs: Vec::new(),
                ..self.session.set().clone()
            };
            let mut words = settings.command_line()?;
            words.extend(["--project".to_owned(), text::operand(&open.project().path)]);
            let named = [
                (
                    "--config",
                    open.project().configuration.as_deref().unwrap_or_default(),
                ),
                ("--target", chosen.target()),
            ];
            for (flag, name) in named.into_iter().filter(|(_, name)| !name.is_empty()) {
                words.extend([flag, name].map(str::to_owned));
            }
            match chosen {
                ProjectChoice::Source { path, .. } => {
                    words.push(text::operand(&project::shortest(path)))
                }
                ProjectChoice::Built(_) => words.push("--built-objects".to_owned()),
                ProjectChoice::Link(_) => {}
            }
            Some(words)
        };
        let by_inputs = || {
            let mut words = self.session.set().command_line()?;
            if self.session.is_compile() {
                words.splice(1..2, ["show", "--ptx"].map(str::to_owned));
            }
            let only = self.session.set().only_input();
            if only.is_some_and(|input| project::builds_above(&input.path).next().is_some()) {
                words.push("--no-project".to_owned());
            }
            Some(words)
        };
        let words = by_project()
            .or_else(by_inputs)
            .or_else(by_file)
            .ok_or("Only a link set can say this: save one first, with Ctrl-s")?;
        // A shell acts on a pasted control character even between quotes.
        let command = platform::join_words(words.iter().map(String::as_str));
        command
            .filter(|command| text::printable(command) == *command).filter(|_| words.iter().all(|word| platform::can_be_pasted(word)))
            .ok_or("A name has characters that a shell would act on, so the command is not safe to paste")
    }

    /// The file and the line that an editor should open.
    pub fn place_to_edit(&self, at_problem: bool) -> Option<Location> {
        let problem = || self.problems.selected()?.location.clone();
        let in_view = || {
            let node = self.viewer.subject().node()?;
            let file = self.files.get(node.file)?;
            let path = match &node.part {
                Part::Header(path) => path,
                _ => matches!(file.catalog()?.kind, FileKind::Source | FileKind::Ptx)
                    .then_some(&file.path)?,
            };
            let document = self
                .viewer
                .document()
                .filter(|_| matches!(self.viewer.tab(), Tab::Source | Tab::Ptx));
            Some(Location::line(
                path,
                document.map_or(0, |document| document.scroll.cursor) + 1,
            ))
        };
        let definition = || {
            self.session
                .link()
                .last_good()?
                .definition_of(&self.functions.selected()?.name)
        };
        let has_failed = self
            .session
            .link()
            .latest()
            .is_some_and(|report| !report.is_successful());
        (at_problem.then(problem).flatten())
            .or_else(in_view)
            .or_else(|| has_failed.then(problem).flatten())
            .or_else(|| self.viewer.columns()?.location())
            .or_else(definition)
    }
}
