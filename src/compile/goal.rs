//! What a source is to be compiled to, and for which link.

use std::path::PathBuf;

use crate::model::{Arch, Options};
use crate::project::Target;
use crate::toolkit::LinkerLibrary;
use crate::toolkit::linker::Output;

/// What to make of a source.
#[derive(Clone, Copy)]
pub(crate) struct Goal<'a> {
    pub arch: Arch,
    pub output: Output,
    /// The linker that has to read it, if that is known.
    pub linker: Option<&'a LinkerLibrary>,
    /// What that link is given.
    pub link_options: Option<&'a Options>,
    /// Whether that link has other sources.
    pub has_company: bool,
    /// With any, a build's nvcc makes a fatbin of these.
    pub packed: &'a [Target],
    /// Has nvcc add lines and report spills, which changes no instruction.
    pub is_for_reading: bool,
    pub held_headers: &'a [(PathBuf, String)],
}

impl Goal<'_> {
    pub fn new(arch: Arch, output: Output) -> Self {
        Self {
            arch,
            output,
            linker: None,
            link_options: None,
            has_company: false,
            packed: &[],
            is_for_reading: false,
            held_headers: &[],
        }
    }
}
