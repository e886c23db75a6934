//! The link set: the inputs and options of one link.

use std::path::PathBuf;
use std::sync::Arc;

use super::command::InMemoryHeaders;
use super::recorded::{RecordedResult, RecordedTool};
use super::{CompileCommand, CompileMode, DeviceLink};
use crate::inspect::{self, CodeFile};
use crate::model::options::{LINKER_OPTIONS, OptionValueKind, ToolOption};
use crate::model::{Arch, Backend, OptionValues, Version, text};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct LinkSet {
    pub inputs: Vec<SetInput>,
    /// The target architecture. `None` lets the inputs decide.
    pub arch: Option<Arch>,
    /// Whether to use LTO. `None` turns it on if there is LTO-IR or a source.
    pub lto: Option<bool>,
    pub backend: Backend,
    pub options: OptionValues,
    /// The build's device link that this set replays. It supplies defaults for the fields above.
    pub device_link: Option<Arc<DeviceLink>>,
    /// Whether nvlink's rules apply although there is no `device_link`, as in an imported set.
    pub nvlink_rules: bool,
    pub recorded: Option<Arc<RecordedResult>>,
}

/// The settings from the command line, which override a set file and a build.
#[derive(Clone, Debug, Default)]
pub(crate) struct LinkOverrides {
    pub arch: Option<Arch>,
    pub lto: Option<bool>,
    pub backend: Option<Backend>,
    pub options: OptionValues,
}

impl LinkOverrides {
    pub fn applied_to(&self, set: LinkSet) -> LinkSet {
        LinkSet {
            arch: self.arch.or(set.arch),
            lto: self.lto.or(set.lto),
            backend: self.backend.unwrap_or(set.backend),
            options: set.options.overlaid(&self.options),
            ..set
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct SetInput {
    pub path: PathBuf,
    /// What messages call the input, if `path` is only a copy of it.
    pub name: Option<String>,
    pub enabled: bool,
    /// Whether this is a library. Only the members that have kernels or that other modules need are
    /// linked, unless the set follows nvlink.
    pub only_needed: bool,
    /// Compiler options for this source, on top of those of the set.
    pub options: OptionValues,
    /// The command with which a build compiles this source. All other options go on top of it.
    pub command: Option<Arc<CompileCommand>>,
    /// The content, if the input is in memory. Then `path` is only a name.
    pub memory: Option<MemoryInput>,
}

/// An input that is in memory. Equality is by identity, not by content.
#[derive(Clone)]
pub(crate) struct MemoryInput {
    pub file: Arc<CodeFile>,
    /// For a source, the header texts to use in place of the files on disk.
    pub headers: Arc<[(PathBuf, String)]>,
    pub given_headers: InMemoryHeaders,
}

impl PartialEq for MemoryInput {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.file, &other.file)
    }
}

impl Eq for MemoryInput {}

impl std::fmt::Debug for MemoryInput {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} bytes of {}", self.file.size, self.file.kind)
    }
}

impl SetInput {
    pub fn in_memory(file: Arc<CodeFile>) -> Self {
        let named = Self::new(file.path.clone());
        Self {
            memory: Some(MemoryInput {
                file,
                headers: Arc::default(),
                given_headers: InMemoryHeaders::new(),
            }),
            ..named
        }
    }

    pub fn is_python(&self) -> bool {
        match &self.memory {
            Some(held) => held.file.is_python(),
            None => inspect::is_python_source(&self.path),
        }
    }

    pub fn new(path: PathBuf) -> Self {
        Self {
            path,
            name: None,
            enabled: true,
            only_needed: false,
            options: OptionValues::default(),
            command: None,
            memory: None,
        }
    }
}

impl LinkSet {
    pub fn enabled_inputs(&self) -> impl Iterator<Item = &SetInput> {
        self.inputs.iter().filter(|input| input.enabled)
    }

    /// Returns the build commands of the enabled sources.
    pub fn commands(&self) -> impl Iterator<Item = &CompileCommand> {
        self.enabled_inputs()
            .filter_map(|input| input.command.as_deref())
            .filter(|command| command.is_from_build())
    }

    /// Returns whether the set stands for a run of nvlink, and so takes its inputs as nvlink does.
    pub fn follows_nvlink(&self) -> bool {
        let tool = self.recorded.as_ref().map(|job| job.tool);
        self.nvlink_rules || self.device_link.is_some() || tool == Some(RecordedTool::Nvlink)
    }

    /// Returns the build's own nvcc, if a source has one.
    pub fn build_compiler(&self) -> Option<PathBuf> {
        self.commands().find_map(CompileCommand::named_compiler)
    }

    /// Returns the release of the tool that a recorded program used.
    pub fn recorded_release(&self) -> Option<Version> {
        self.recorded.as_ref()?.version
    }

    /// Returns an input's command: the build's, then the set's options, then the input's own.
    pub fn command_for(&self, input: &SetInput) -> CompileCommand {
        let lone = CompileCommand::standalone(&input.path);
        let base = input.command.as_deref().unwrap_or(&lone);
        let mut options = self.options.clone();
        // The recorded program gave these options only to its linker. A `-lineinfo` that was added
        // later also applies to the source.
        if let Some(recorded) = &self.recorded
            && base.recorded().is_some()
            && self.unlinked_source().is_none()
        {
            let had_lineinfo = recorded.flags.iter().any(|flag| flag == "-lineinfo");
            for option in LINKER_OPTIONS.iter() {
                if option.name != "lineinfo" || had_lineinfo {
                    options.set(option.name, Vec::new());
                }
            }
        }
        base.overlaid(&options.overlaid(&input.options))
    }

    pub fn only_input(&self) -> Option<&SetInput> {
        let mut inputs = self.enabled_inputs();
        inputs.next().filter(|_| inputs.next().is_none())
    }

    /// Returns whether the set has an option that only a linker takes.
    pub fn has_link_options(&self) -> bool {
        let is_for_compiler = |name| ToolOption::for_compiling().any(|option| option.name == name);
        self.lto.is_some()
            || self.backend != Backend::default()
            || !self.options.settings().all(|set| is_for_compiler(set.name))
    }

    /// Returns the only input, if the build's compiler generates its code without a link.
    pub fn unlinked_source(&self) -> Option<&SetInput> {
        let only = self.only_input()?;
        let asks_for_link = self.lto.is_some() || self.device_link.is_some();
        let command = only.command.as_ref()?;
        match command.mode {
            _ if command.recorded().is_some() => (!asks_for_link).then_some(only),
            CompileMode::WholeProgram => Some(only),
            CompileMode::Relocatable => (!asks_for_link).then_some(only),
            CompileMode::Lto => None,
        }
    }

    /// Returns the set's options on top of those of the build's device link.
    pub fn linker_options(&self) -> OptionValues {
        match &self.device_link {
            Some(link) => link.options.overlaid(&self.options),
            None => self.options.clone(),
        }
    }

    /// Returns the equivalent `fatscope link` command, if there is one.
    pub fn command_line(&self) -> Option<Vec<String>> {
        if self.nvlink_rules {
            return None;
        }
        let mut words = vec!["fatscope".to_owned(), "link".to_owned()];
        if let Some(arch) = self.arch {
            words.extend(["--arch".to_owned(), arch.to_string()]);
        }
        if let Some(on) = self.lto {
            words.push(if on { "--lto" } else { "--no-lto" }.to_owned());
        }
        if self.backend != Backend::default() {
            words.extend(["--linker", self.backend.slug()].map(str::to_owned));
        }
        for setting in ToolOption::all() {
            for value in self.options.values(setting.name) {
                words.push(format!("--{}", setting.name));
                if setting.takes != OptionValueKind::Nothing {
                    words.push(value.clone());
                }
            }
        }
        for input in self.enabled_inputs() {
            let is_plain = *input == SetInput::new(input.path.clone());
            words.push(is_plain.then(|| text::operand(&input.path))?);
        }
        Some(words)
    }

    /// Returns whether the two sets differ at most in disabled inputs.
    pub fn links_like(&self, other: &Self) -> bool {
        self.enabled_inputs().eq(other.enabled_inputs())
            && (self.arch, self.lto, self.backend) == (other.arch, other.lto, other.backend)
            && self.options == other.options
            && self.device_link == other.device_link
            && self.nvlink_rules == other.nvlink_rules
    }
}
