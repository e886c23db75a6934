//! The toolchain, limits and progress callback that every compile and link uses.

use std::path::PathBuf;

use super::{Limits, Toolchain};
use crate::store::Stamp;

/// Everything that a compile or link step needs, other than its inputs.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub toolchain: &'a Toolchain,
    pub limits: &'a Limits,
    pub observer: &'a (dyn Fn(Progress) + Sync),
}

pub(crate) enum Progress {
    /// A description of the step that has just begun.
    Stage(String),
    /// The files that the result depends on, with their stamps at the time of reading. Missing
    /// files are included, because creating one would change the result.
    Read(Vec<(PathBuf, Stamp)>),
    /// A source, and the headers that it includes.
    Headers(PathBuf, Vec<PathBuf>),
}

impl<'a> Context<'a> {
    /// Creates a context that discards progress reports.
    pub fn quiet(toolchain: &'a Toolchain, limits: &'a Limits) -> Self {
        Self {
            toolchain,
            limits,
            observer: &|_| {},
        }
    }

    pub fn stage(&self, description: impl Into<String>) {
        (self.observer)(Progress::Stage(description.into()));
    }
}
