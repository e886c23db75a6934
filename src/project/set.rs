//! What the user asks to have linked.

use std::path::PathBuf;
use std::sync::Arc;

use crate::inspect::CodeFile;
use crate::model::options::{Setting, Takes};
use crate::model::{Arch, Backend, Options, text};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct LinkSet {
    pub inputs: Vec<Input>,
    /// `None` lets the inputs decide.
    pub arch: Option<Arch>,
    /// `None` means on if there is LTO-IR or a source.
    pub lto: Option<bool>,
    pub backend: Backend,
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
    /// With this, `path` is only a name.
    pub held: Option<Held>,
}

/// An input that is in memory. Two are equal if they are the same one.
#[derive(Clone)]
pub(crate) struct Held(pub Arc<CodeFile>);

impl PartialEq for Held {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Held {}

impl std::fmt::Debug for Held {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} bytes of {}", self.0.size, self.0.kind)
    }
}

impl Input {
    pub fn held(file: Arc<CodeFile>) -> Self {
        let named = Self::new(file.path.clone());
        Self {
            held: Some(Held(file)),
            ..named
        }
    }

    pub fn new(path: PathBuf) -> Self {
        Self {
            path,
            enabled: true,
            only_needed: false,
            options: Options::default(),
            held: None,
        }
    }
}

impl LinkSet {
    pub fn enabled_inputs(&self) -> impl Iterator<Item = &Input> {
        self.inputs.iter().filter(|input| input.enabled)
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
        if self.backend != Backend::default() {
            words.extend(["--linker", self.backend.slug()].map(str::to_owned));
        }
        for setting in Setting::all() {
            for value in self.options.values(setting.name) {
                words.push(format!("--{}", setting.name));
                words.extend((setting.takes != Takes::Nothing).then(|| value.clone()));
            }
        }
        for input in self.enabled_inputs() {
            let is_plain = *input == Input::new(input.path.clone());
            words.push(is_plain.then(|| text::operand(&input.path))?);
        }
        Some(words)
    }

    /// Whether the two differ at most in inputs that are switched off.
    pub fn links_like(&self, other: &Self) -> bool {
        self.enabled_inputs().eq(other.enabled_inputs())
            && (self.arch, self.lto, self.backend) == (other.arch, other.lto, other.backend)
            && self.options == other.options
    }
}
