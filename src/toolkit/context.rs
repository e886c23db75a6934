//! The toolchain, limits and progress callback that every compile and link uses.

use std::path::PathBuf;

use super::{ToolLimits, Toolchain};
use crate::store::FileStamp;

/// Everything that a compile or link step needs, other than its inputs.
#[derive(Clone, Copy)]
pub(crate) struct ToolContext<'a> {
    pub toolchain: &'a Toolchain,
    pub limits: &'a ToolLimits,
    pub observer: &'a (dyn Fn(ToolProgress) + Sync),
}

pub(crate) enum ToolProgress {
    /// A description of the step that has just begun.
    Stage(String),
    /// The files that the result depends on, with their stamps at the time of reading. Missing
    /// files are included, because creating one would change the result.
    Read(Vec<(PathBuf, FileStamp)>),
    /// A source, and the headers that it includes.
    Headers(PathBuf, Vec<PathBuf>),
    /// A source, and the PTX of it that nvcc has begun to assemble.
    Ptx(PathBuf, String),
}

impl<'a> ToolContext<'a> {
    /// Creates a context that discards progress reports.
    pub fn quiet(toolchain: &'a Toolchain, limits: &'a ToolLimits) -> Self {
        Self {
            toolchain,
            limits,
            observer: &|_| {},
        }
    }

    pub fn stage(&self, description: impl Into<String>) {
        (self.observer)(ToolProgress::Stage(description.into()));
    }
}
