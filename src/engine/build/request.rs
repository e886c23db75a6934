//! Describes what to build, and with which options.

use std::path::Path;

use crate::model::Arch;
use crate::project::{GencodeTarget, LinkSet};
use crate::toolkit::ToolkitChoice;
use crate::toolkit::linker::OutputKind;

/// The inputs to make device code from, and how to make it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct BuildRequest {
    pub set: LinkSet,
    pub kind: BuildKind,
    /// If true, a lone source or PTX file that is complete is compiled as `nvcc -cubin` would, and
    /// `kind` applies only to other inputs.
    pub prefers_whole_program: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BuildKind {
    /// Compiles the set's one source with its command, unless an option asks for a link.
    Compile,
    /// Links the set, unless its build compiles it with no link.
    Link,
}

impl BuildRequest {
    pub fn link(set: LinkSet) -> Self {
        Self {
            set,
            kind: BuildKind::Link,
            prefers_whole_program: false,
        }
    }

    pub fn for_arch(&self, arch: Option<Arch>) -> Self {
        let mut request = self.clone();
        request.set.arch = arch.or(self.set.arch);
        request
    }

    /// Returns the request with its commands as the build has written them.
    pub fn as_written(&self) -> Self {
        let mut request = self.clone();
        for input in &mut request.set.inputs {
            let estimate = input
                .command
                .as_ref()
                .and_then(|real| real.estimate.clone());
            input.command = estimate.or(input.command.take());
        }
        request
    }

    /// Returns whether the two requests differ at most in disabled inputs.
    pub fn builds_like(&self, other: &Self) -> bool {
        self.set.links_like(&other.set)
            && self.kind == other.kind
            && self.may_be_whole_program() == other.may_be_whole_program()
    }

    /// Returns whether the request is certain to need no linker.
    pub fn is_compile(&self) -> bool {
        let is_asked_for = self.kind == BuildKind::Compile && !self.set.has_link_options();
        is_asked_for || self.set.unlinked_source().is_some()
    }

    /// Returns whether the only input is tried as a whole program first.
    pub fn may_be_whole_program(&self) -> bool {
        let only = self.set.only_input();
        self.prefers_whole_program
            && only.is_some_and(|input| input.command.is_none())
            && !self.set.has_link_options()
    }
}

#[derive(Clone, Copy)]
pub(crate) struct BuildOptions<'a> {
    /// The format that a compile produces. A link always produces a cubin.
    pub output: OutputKind,
    /// If this is not empty, a build's nvcc makes a fatbin with these targets.
    pub fatbin_targets: &'a [GencodeTarget],
    /// Whether to add line tables and spill reports, which change no instruction.
    pub is_for_analysis: bool,
    /// The source that a link compiles first, and reports early.
    pub first_source: Option<&'a Path>,
}

impl Default for BuildOptions<'_> {
    fn default() -> Self {
        Self {
            output: OutputKind::Cubin,
            fatbin_targets: &[],
            is_for_analysis: true,
            first_source: None,
        }
    }
}

/// Returns the toolkit that the user chose, or else that of the set's build or recorded program.
pub(crate) fn toolkit_for(choice: &ToolkitChoice, set: &LinkSet) -> ToolkitChoice {
    let beside_compiler = choice.or_of_nvcc(set.build_compiler());
    beside_compiler.or_preferring(set.recorded_release())
}
