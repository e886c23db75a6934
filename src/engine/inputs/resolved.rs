//! What the named paths turned out to stand for.

use std::path::PathBuf;

use crate::engine::BuildRequest;
use crate::inspect::{CodeFile, Fault};
use crate::model::Diagnostic;
use crate::project::{LinkSet, Project, ProjectChoice, Review, SetInput, set_file};
use crate::store::Stamp;
use crate::toolkit::Choice;

#[derive(Default)]
pub(crate) struct ResolvedInputs {
    /// There is one group for each path, or a single group if the paths make up one link.
    pub groups: Vec<Vec<ResolvedInput>>,
    /// Whether the inputs of that one link could also be taken separately.
    pub is_link_optional: bool,
    pub project: Option<ChosenProject>,
    pub set_file: Option<OpenedSet>,
    /// The files that are named beside a link set or a build. Each has whether it is in the link, or
    /// `None` to let its content decide.
    pub files: Vec<(SetInput, Option<bool>)>,
    /// The link set's or the build's own files, as they were before they were read.
    pub origin_files: Vec<(PathBuf, Stamp)>,
    /// The toolkit that the user chose, or else the one that the inputs call for.
    pub toolkit: Choice,
    /// What the user must agree to before any request is built.
    pub untrusted: Option<Review>,
    /// These say what was chosen or left out.
    pub notes: Vec<Diagnostic>,
}

pub(crate) enum ResolvedInput {
    Binary(Result<CodeFile, Fault>),
    /// The path names the request's code in the output.
    Build(PathBuf, BuildRequest),
}

/// A build, and the sources or the device link that are chosen in it.
pub(crate) struct ChosenProject {
    pub project: Project,
    /// The configuration that the user named.
    pub configuration: Option<String>,
    pub is_trusted: bool,
    /// Whether the build was found by a search, and not named.
    pub was_found: bool,
    pub choices: Vec<ProjectChoice>,
    /// The first source or header that the user named.
    pub file: Option<PathBuf>,
    /// These say how the choices were made.
    pub remarks: Vec<Diagnostic>,
}

/// A link set with the file that it was read from.
pub(crate) struct OpenedSet {
    pub path: PathBuf,
    /// The stamp is from before the file was read.
    pub stamp: Stamp,
    pub set: LinkSet,
}

impl OpenedSet {
    pub fn open(path: PathBuf) -> Result<Self, Diagnostic> {
        let stamp = Stamp::of(&path);
        let set = set_file::load(&path)?;
        Ok(Self { path, stamp, set })
    }
}

impl ResolvedInputs {
    /// Returns `None` unless the inputs make up exactly one request.
    pub fn only_request(&self) -> Option<&BuildRequest> {
        let mut inputs = self.groups.iter().flatten();
        match (inputs.next(), inputs.next()) {
            (Some(ResolvedInput::Build(_, request)), None) => Some(request),
            _ => None,
        }
    }
}
