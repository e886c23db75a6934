//! What the user asks to have linked.

use std::path::{Path, PathBuf};

use super::Options;
use super::options::{Setting, Takes};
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
    /// Of an archive, link only the members that have kernels or that others need.
    pub only_needed: bool,
    /// Compiler options for this source, on top of those of the set.
    pub options: Options,
}

impl Input {
    pub fn new(path: PathBuf) -> Self {
        Self {
            path,
            enabled: true,
            only_needed: false,
            options: Options::default(),
        }
    }
}

impl LinkSet {
    pub fn enabled_inputs(&self) -> impl Iterator<Item = &Input> {
        self.inputs.iter().filter(|input| input.enabled)
    }

    /// The options for compiling one source.
    pub fn options_for(&self, source: &Path) -> Options {
        let own = self.enabled_inputs().find(|input| input.path == source);
        own.map_or_else(
            || self.options.clone(),
            |input| self.options.overlaid(&input.options),
        )
    }

    /// The `fatscope link` command that does the same, if one can.
    pub fn command_line(&self) -> Option<Vec<String>> {
        let mut words = vec!["fatscope".to_owned(), "link".to_owned()];
        words.extend(
            self.arch
                .into_iter()
                .flat_map(|arch| ["--arch".to_owned(), arch.to_string()]),
        );
        words.extend(
            self.lto
                .map(|on| if on { "--lto" } else { "--no-lto" }.to_owned()),
        );
        for setting in Setting::all() {
            for value in self.options.values(setting.name) {
                words.push(format!("--{}", setting.name));
                words.extend((setting.takes != Takes::Nothing).then(|| value.clone()));
            }
        }
        for input in self.enabled_inputs() {
            let lead = if input.path.to_string_lossy().starts_with('-') {
                "./"
            } else {
                ""
            };
            let is_plain = *input == Input::new(input.path.clone());
            words.push(is_plain.then(|| format!("{lead}{}", input.path.display()))?);
        }
        Some(words)
    }

    /// Whether the two differ at most in inputs that are switched off.
    pub fn links_like(&self, other: &Self) -> bool {
        self.enabled_inputs().eq(other.enabled_inputs())
            && (self.arch, self.lto, &self.options) == (other.arch, other.lto, &other.options)
    }
}
