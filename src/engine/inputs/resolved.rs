//! The result of resolving the named paths.

use std::path::PathBuf;

use crate::engine::BuildRequest;
use crate::inspect::{CodeFile, ReadError};
use crate::model::Diagnostic;
use crate::project::{LinkSet, Project, ProjectChoice, SetInput, TrustReview, set_file};
use crate::store::FileStamp;
use crate::toolkit::ToolkitChoice;

#[derive(Default)]
pub(crate) struct ResolvedInputs {
    /// There is one group for each path, or a single group if the paths make up one link.
    pub groups: Vec<Vec<ResolvedInput>>,
    /// Whether the inputs of that one link could also be taken separately.
    pub is_link_optional: bool,
    pub project: Option<ChosenProject>,
    pub set_file: Option<OpenedSet>,
    /// The files named in addition to a link set or a build. The flag says whether each is linked,
    /// and is `None` if its content decides.
    pub files: Vec<(SetInput, Option<bool>)>,
    /// The files of the link set or the build, with stamps taken before they were read.
    pub origin_files: Vec<(PathBuf, FileStamp)>,
    /// The toolkit that the user chose, or else the one that the inputs require.
    pub toolkit: ToolkitChoice,
    /// The commands that the user must approve before any request is built.
    pub untrusted: Option<TrustReview>,
    /// Notes on what was chosen or left out.
    pub notes: Vec<Diagnostic>,
}

pub(crate) enum ResolvedInput {
    Binary(Result<CodeFile, ReadError>),
    /// The path names the request's code in the output.
    Build(PathBuf, BuildRequest),
}

/// A build, and the sources or the device link that are chosen in it.
pub(crate) struct ChosenProject {
    pub project: Project,
    /// The configuration that the user named.
    pub configuration: Option<String>,
    pub is_trusted: bool,
    /// Whether the build was found by a search rather than named.
    pub was_found: bool,
    pub choices: Vec<ProjectChoice>,
    /// The first source or header that the user named.
    pub file: Option<PathBuf>,
    /// Notes on how the choices were made.
    pub remarks: Vec<Diagnostic>,
}

/// A link set with the file that it was read from.
pub(crate) struct OpenedSet {
    pub path: PathBuf,
    /// The stamp of the file, taken before it was read.
    pub stamp: FileStamp,
    pub set: LinkSet,
}

impl OpenedSet {
    pub fn open(path: PathBuf) -> Result<Self, Diagnostic> {
        let stamp = FileStamp::of(&path);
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
