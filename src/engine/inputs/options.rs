//! The options that control how the named paths are interpreted.

use std::path::{Path, PathBuf};

use crate::inspect::LooseCodeSearch;
use crate::model::{Diagnostic, DiagnosticCode};
use crate::project::{CommandFilter, LinkOverrides, Project, ProjectError};
use crate::toolkit::ToolkitChoice;

/// What the caller does with its inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum InputUse {
    /// The workbench opens the inputs together, and lets the user change the choice later.
    Workbench,
    /// The inputs are linked together.
    Link,
    /// Each input means the code that the workbench would show for it. With `may_link`, files that
    /// can be linked together form one link.
    Analysis { may_link: bool },
    /// Each input is read separately, and a source means its object file. With `needs_machine_code`,
    /// a source whose object has only LTO-IR means its device link.
    Inspection { needs_machine_code: bool },
}

#[derive(Clone)]
pub(crate) struct InputOptions {
    pub usage: InputUse,
    /// The build that `--project` names.
    pub project: Option<PathBuf>,
    /// The nvcc command that follows `--`.
    pub command: Option<Vec<String>>,
    /// Whether to search for a build near a source or in a folder, if the user named none.
    pub finds_project: bool,
    /// Whether a build's device link takes its built objects in place of its sources.
    pub uses_built_objects: bool,
    /// Whether it also takes them if the build is not trusted, provided that they are up to date.
    pub falls_back_to_objects: bool,
    /// Whether the build's commands may run without confirmation.
    pub is_trusted: bool,
    pub target: Option<String>,
    pub configuration: Option<String>,
    pub overrides: LinkOverrides,
    pub toolkit: ToolkitChoice,
    pub search: LooseCodeSearch,
}

impl InputOptions {
    /// Opens the project that `--project` or a pasted command names.
    pub(super) fn named_project(&self) -> Result<Option<Project>, Diagnostic> {
        match (&self.project, &self.command) {
            (Some(_), Some(_)) => Err(usage_error(
                "--project cannot be combined with a command after --",
                "leave out --project, or the command",
            )),
            (Some(path), None) => Ok(Some(self.open_project(path)?)),
            (None, Some(words)) => Ok(Some(Project::pasted(words)?)),
            (None, None) => Ok(None),
        }
    }

    pub(super) fn open_project(&self, path: &Path) -> Result<Project, ProjectError> {
        match Project::open(path, self.configuration.as_deref()) {
            Err(error @ ProjectError::NoBuild(_)) => Project::remembered(path)?.ok_or(error),
            opened => opened,
        }
    }

    pub(super) fn unit_filter(&self) -> CommandFilter<'_> {
        CommandFilter {
            target: self.target.as_deref(),
            arch: self.overrides.arch,
        }
    }
}

pub(super) fn usage_error(message: impl Into<String>, help: &str) -> Diagnostic {
    Diagnostic::error(DiagnosticCode::Usage, message).help(help)
}
