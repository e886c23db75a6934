//! The viewer's subjects and tabs.

use std::path::PathBuf;
use std::sync::Arc;

use super::node::InputNode;
use crate::live::LinkSession;
use crate::model::{Arch, DiagnosticLocation};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum ViewerSubject {
    #[default]
    Link,
    Input(InputNode),
    /// One function of an entry, by its mangled name.
    Function(InputNode, Arc<str>),
    /// The difference in one function between the pinned file and this file.
    Change(InputNode, ChangeKey),
    /// A problem of the typed command, by its index among those.
    Problem(usize),
    /// A line of a source that such a problem leads to.
    SourceLine(DiagnosticLocation),
    /// A file with no source that such a problem leads to, and its symbol.
    Binary(PathBuf, Arc<str>),
}

/// The key of a function in a comparison. It stays valid when the comparison is recomputed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ChangeKey {
    pub position: usize,
    pub name: String,
    pub arch: Arch,
}

impl ViewerSubject {
    pub fn node(&self) -> Option<&InputNode> {
        match self {
            Self::Link | Self::Problem(_) | Self::SourceLine(_) | Self::Binary(..) => None,
            Self::Input(node) | Self::Function(node, _) | Self::Change(node, _) => Some(node),
        }
    }
}

/// Returns the screen's word for one build of the session's inputs.
pub(super) fn build_noun(session: &LinkSession) -> &'static str {
    match session.is_compile() {
        true => "compile",
        false => "link",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ViewerTab {
    Overview,
    Source,
    Ptx,
    TileIr,
    TritonIr,
    Sass,
    Log,
    Symbols,
    Diff,
    Analysis,
    Sweep,
    Architectures,
    Loaded,
    Functions,
    Variables,
    Size,
    Gpu,
}

impl ViewerTab {
    pub fn title(self) -> &'static str {
        match self {
            Self::Overview => "Overview",
            Self::Source => "Source",
            Self::Ptx => "PTX",
            Self::TileIr => "Tile IR",
            Self::TritonIr => "IR",
            Self::Sass => "SASS",
            Self::Log => "Log",
            Self::Symbols => "Symbols",
            Self::Diff => "Diff",
            Self::Analysis => "Analysis",
            Self::Sweep => "Sweep",
            Self::Functions => "Functions",
            Self::Variables => "Data",
            Self::Size => "Size",
            Self::Gpu | Self::Loaded => "GPU",
            Self::Architectures => "Archs",
        }
    }
}
