//! The sources and device links that the user can choose in a project.

use std::path::PathBuf;

use super::build::TranslationUnit;
use super::{Project, ProjectError, ProjectSelection};

/// A source or device link. It is identified by name, so it stays valid after reconfiguring.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum ProjectChoice {
    Source {
        path: PathBuf,
        target: String,
        /// The index among this target's commands for this path.
        place: usize,
    },
    /// A target's device link, from its sources.
    Link(String),
    /// A target's device link, from its built objects. This runs none of the build's commands.
    Built(String),
}

impl ProjectChoice {
    pub fn unit(project: &Project, index: usize) -> Self {
        let units = &project.steps.units;
        let TranslationUnit { source, step, .. } = &units[index];
        let earlier = units[..index].iter().filter(|unit| unit.source == *source);
        Self::Source {
            path: source.clone(),
            target: step.target.clone(),
            place: earlier
                .filter(|unit| unit.step.target == step.target)
                .count(),
        }
    }

    pub fn index_in(&self, project: &Project) -> Option<usize> {
        let Self::Source { path, place, .. } = self else {
            return None;
        };
        let units = &project.steps.units;
        let candidates = project.units_of(path);
        let mut same = candidates
            .iter()
            .filter(|&&index| units[index].step.target == self.target());
        same.nth(*place).or(candidates.first()).copied()
    }

    pub fn target(&self) -> &str {
        let (Self::Source { target, .. } | Self::Link(target) | Self::Built(target)) = self;
        target
    }

    fn select(&self, project: &Project) -> Result<ProjectSelection, ProjectError> {
        match self {
            Self::Link(target) => project.select_link(project.link_of(Some(target))?),
            Self::Built(target) => project.select_built(project.link_of(Some(target))?),
            Self::Source { path, .. } => project.select(
                self.index_in(project)
                    .ok_or_else(|| project.not_in_project_error(path))?,
            ),
        }
    }
}

impl Project {
    /// Joins the sets of several choices into one.
    pub fn select_all(&self, choices: &[ProjectChoice]) -> Result<ProjectSelection, ProjectError> {
        let Some((first, rest)) = choices.split_first() else {
            return Ok(ProjectSelection::default());
        };
        let mut selection = first.select(self)?;
        for choice in rest {
            let other = choice.select(self)?;
            selection.read.extend(other.read);
            let inputs = &mut selection.set.inputs;
            for input in other.set.inputs {
                if inputs.iter().all(|existing| existing.path != input.path) {
                    inputs.push(input);
                }
            }
        }
        Ok(selection)
    }
}
