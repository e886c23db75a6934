//! The tools, limits and progress that all work with NVIDIA's code shares.

use std::path::PathBuf;

use super::{Limits, Toolchain};
use crate::store::Stamp;

/// What every step of a compile or a link needs besides its inputs.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub toolchain: &'a Toolchain,
    pub limits: &'a Limits,
    pub observer: &'a (dyn Fn(Progress) + Sync),
}

pub(crate) enum Progress {
    /// The step that has just begun, in words.
    Stage(String),
    /// Files that the result depends on, as they were when read. Those that do not exist count
    /// too: creating one would change the result.
    Read(Vec<(PathBuf, Stamp)>),
    /// The headers of one source.
    Headers(PathBuf, Vec<PathBuf>),
}

impl<'a> Context<'a> {
    /// With nobody following the progress.
    pub fn quiet(toolchain: &'a Toolchain, limits: &'a Limits) -> Self {
        Self {
            toolchain,
            limits,
            observer: &|_| {},
        }
    }

    pub fn stage(&self, words: impl Into<String>) {
        (self.observer)(Progress::Stage(words.into()));
    }
}
