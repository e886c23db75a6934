//! Deciding what a link is made of, from headers alone.

use std::path::PathBuf;
use std::sync::Arc;

use super::module::{Module, Opened, modules_of};
use super::{Pick, pick, target};
use crate::compile;
use crate::inspect::Search;
use crate::inspect::{self, CodeFile, Fault};
use crate::model::options::LINKER_OPTIONS;
use crate::model::{Arch, Backend, CodeKind, Options};
use crate::project::{CompileCommand, LinkSet, Mode, Targets};
use crate::store::Stamp;
use crate::toolkit::{Context, LinkerLibrary, Progress, ToolError};

pub(crate) struct Plan {
    pub set: LinkSet,
    /// With the options of a build's own link among those of the set.
    pub options: Options,
    pub linker: LinkerLibrary,
    pub arch: Arch,
    /// Why that architecture, if the user named none.
    pub arch_reason: Option<String>,
    /// Whether LTO is asked for or implied. It happens only if some LTO-IR fits: see `lto`.
    pub wants_lto: bool,
    pub lto: bool,
    /// The enabled inputs that could be opened, in order, and why the others could not.
    pub files: Vec<Arc<CodeFile>>,
    pub unreadable: Vec<Fault>,
    pub modules: Vec<Module>,
}

impl Plan {
    /// Fails if the linker, or a build's compiler, is not there.
    pub fn new(set: &LinkSet, context: Context) -> Result<Self, ToolError> {
        // A link that a program had the driver make opens also where there is no GPU.
        let is_moved = set.recorded.is_some()
            && set.backend == Backend::Driver
            && context.toolchain.linker(set.backend).is_err();
        let set = &LinkSet {
            backend: if is_moved {
                Backend::NvJitLink
            } else {
                set.backend
            },
            ..set.clone()
        };
        let unlinked = set.unlinked_source().map(|input| set.command_for(input));
        let linker = match &unlinked {
            Some(command) => LinkerLibrary {
                backend: None,
                library: match command.recorded() {
                    Some(source) => compile::compiler_of(source, context)?,
                    None => compile::nvcc_of(command, None, context)?.library(),
                },
            },
            None => context.toolchain.linker(set.backend)?,
        };
        let (opened, unreadable) = open_inputs(set, context);
        let mut modules: Vec<Module> = opened
            .iter()
            .flat_map(|input| modules_of(input, set))
            .collect();
        for command in modules
            .iter_mut()
            .filter_map(|module| module.command.as_mut())
        {
            compile::resolve_targets(command, context)?;
        }
        let stated_lto = set.lto.or(set.device_link.as_ref().map(|link| link.lto));
        let wants_lto = set.backend != Backend::Driver
            && unlinked.is_none()
            && stated_lto.unwrap_or_else(|| modules.iter().any(Module::has_lto_ir));
        let (arch, arch_reason) = target::settle(set, &modules, wants_lto, &linker);
        for module in &mut modules {
            module.settle(arch, wants_lto, unlinked.is_some());
        }
        let mut plan = Self {
            set: set.clone(),
            options: set.linker_options(),
            linker,
            arch,
            arch_reason,
            wants_lto,
            lto: false,
            files: opened.into_iter().map(|(_, file)| file).collect(),
            unreadable,
            modules,
        };
        plan.settle_lto();
        Ok(plan)
    }

    /// Call whenever modules are left out.
    pub(super) fn settle_lto(&mut self) {
        let mut kinds = self.modules.iter().map(Module::picked_kind);
        self.lto = self.wants_lto && kinds.any(|kind| kind == Some(CodeKind::LtoIr));
    }

    /// Whether its one source is finished by the build's compiler, with no link.
    pub fn is_unlinked(&self) -> bool {
        self.linker.backend.is_none()
    }

    /// The command of a source that is not linked.
    pub fn unlinked_command(&self) -> Option<&CompileCommand> {
        let only = self.modules.first().filter(|_| self.is_unlinked());
        only?.command.as_ref()
    }

    /// How the build makes this code, if it is from one.
    pub fn build_mode(&self) -> Option<Mode> {
        let first = self.set.commands().next()?;
        Some(match self.is_unlinked() {
            true => first.mode,
            false if self.lto => Mode::Lto,
            false => Mode::Relocatable,
        })
    }

    /// The architectures that the build has, if this is from one.
    pub fn build_targets(&self) -> Option<&Targets> {
        target::of_build(&self.set, &self.modules)
    }

    /// The compiled modules that have no code for `arch`.
    pub fn misfits(&self, arch: Arch) -> impl Iterator<Item = &Module> {
        let binaries = self.modules.iter().filter(|module| !module.is_source());
        binaries.filter(move |module| {
            pick::pick(&module.offers, &module.finals, arch, true) == Pick::NoFit
        })
    }

    /// Whether LTO is on and why, in words.
    pub fn lto_state(&self) -> &'static str {
        match (self.lto, self.set.lto) {
            _ if self.set.backend == Backend::Driver => "off, as the driver's linker has none",
            _ if self.is_unlinked() => "off, as there is no link",
            (true, None) if self.set.device_link.is_some() => "on, as in the build",
            (false, None) if self.set.device_link.is_some() && !self.wants_lto => {
                "off, as in the build"
            }
            (true, Some(_)) => "on",
            (true, None) => "on, as the set has LTO-IR or a source",
            (false, _) if self.wants_lto => "off, as no input has LTO-IR that fits",
            (false, Some(_)) => "off",
            (false, None) => "off, as no input has LTO-IR",
        }
    }

    /// The linker's whole command line, with nothing added for analysis.
    pub fn flags(&self) -> Vec<String> {
        let mut flags = vec![format!("-arch={}", self.arch)];
        flags.extend(self.lto.then(|| "-lto".to_owned()));
        flags.extend(self.options.with_implied().flags(&LINKER_OPTIONS));
        flags
    }
}

fn open_inputs(set: &LinkSet, context: Context) -> (Vec<Opened>, Vec<Fault>) {
    let (mut files, mut unreadable) = (Vec::new(), Vec::new());
    let mut stamps: Vec<(PathBuf, Stamp)> = Vec::new();
    for input in set.enabled_inputs() {
        let stamp = Stamp::of(&input.path);
        let opened = match &input.held {
            Some(held) => Ok(Arc::clone(&held.file)),
            None => inspect::open_with(&input.path, Search::Nowhere).map(Arc::new),
        };
        match opened {
            Ok(file) => {
                stamps.extend(file.stamps.iter().cloned());
                files.push((Arc::new(input.clone()), file));
            }
            Err(fault) => {
                stamps.push((input.path.clone(), stamp));
                unreadable.push(fault);
            }
        }
    }
    (context.observer)(Progress::Read(stamps));
    (files, unreadable)
}
