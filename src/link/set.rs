//! What the user asks to have linked.

use std::path::PathBuf;

use super::Options;
use crate::model::Arch;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct LinkSet {
    pub inputs: Vec<Input>,
    /// `None` lets the inputs decide.
    pub arch: Option<Arch>,
    /// `None` means on if there is LTO-IR or a source.
    pub lto: Option<bool>,
    pub options: Options,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Input {
    pub path: PathBuf,
    pub enabled: bool,
}

impl Input {
    pub fn new(path: PathBuf) -> Self {
        Self {
            path,
            enabled: true,
        }
    }
}

impl LinkSet {
    pub fn enabled_inputs(&self) -> impl Iterator<Item = &Input> {
        self.inputs.iter().filter(|input| input.enabled)
    }

    /// Whether the two differ at most in inputs that are switched off.
    pub fn links_like(&self, other: &Self) -> bool {
        self.enabled_inputs().eq(other.enabled_inputs())
            && (self.arch, self.lto, &self.options) == (other.arch, other.lto, &other.options)
    }
}
