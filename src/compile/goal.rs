//! The target, output format and link context of a compilation.

use std::path::PathBuf;

use crate::model::{Arch, Options};
use crate::project::Target;
use crate::toolkit::LinkerLibrary;
use crate::toolkit::linker::Output;

#[derive(Clone, Copy)]
pub(crate) struct Goal<'a> {
    pub arch: Arch,
    pub output: Output,
    /// The linker that will read the output, if it is known.
    pub linker: Option<&'a LinkerLibrary>,
    /// The options of the link that will take the output.
    pub link_options: Option<&'a Options>,
    /// Whether that link has other sources.
    pub has_company: bool,
    /// The targets to pack into a fatbin with the build's nvcc. Empty means one bare output.
    pub packed: &'a [Target],
    /// Whether to add line information and a spill report, which changes no instruction.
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
