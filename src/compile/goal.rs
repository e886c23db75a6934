//! The target, output format and link context of a compilation.

use std::path::PathBuf;

use crate::model::{Arch, OptionValues};
use crate::project::GencodeTarget;
use crate::toolkit::LinkerLibrary;
use crate::toolkit::linker::OutputKind;

#[derive(Clone, Copy)]
pub(crate) struct CompileGoal<'a> {
    pub arch: Arch,
    pub output: OutputKind,
    /// The linker that will read the output, if it is known.
    pub linker: Option<&'a LinkerLibrary>,
    /// The options of the link that will take the output.
    pub link_options: Option<&'a OptionValues>,
    /// Whether that link has other sources.
    pub has_other_sources: bool,
    /// The targets to pack into a fatbin with the build's nvcc. Empty means one bare output.
    pub fatbin_targets: &'a [GencodeTarget],
    /// Whether to add line information and a spill report, which changes no instruction.
    pub is_for_analysis: bool,
    /// Whether a Numba kernel is compiled for LTO. `None` leaves that to its decorator.
    pub lto: Option<bool>,
    pub header_overrides: &'a [(PathBuf, String)],
}

impl CompileGoal<'_> {
    pub fn new(arch: Arch, output: OutputKind) -> Self {
        Self {
            arch,
            output,
            linker: None,
            link_options: None,
            has_other_sources: false,
            fatbin_targets: &[],
            is_for_analysis: false,
            lto: None,
            header_overrides: &[],
        }
    }
}
