//! Decides what goes into a link, from file headers alone.

use std::sync::Arc;

use super::{EntryChoice, InputModule, OpenedInputs, pick, target};
use crate::inspect::{CodeFile, ReadError};
use crate::model::options::LINKER_OPTIONS;
use crate::model::{Arch, Backend, CodeKind, OptionValues};
use crate::project::LinkSet;
use crate::toolkit::{LinkerLibrary, ToolContext, ToolError};

pub(crate) struct LinkPlan {
    pub set: LinkSet,
    /// The set's linker options, merged with those of the build's own device link.
    pub options: OptionValues,
    pub linker: LinkerLibrary,
    pub arch: Arch,
    /// The reason for the architecture, if the user named none.
    pub arch_reason: Option<String>,
    /// Whether LTO is requested or implied. `lto` is true only if there is also compatible LTO-IR.
    pub wants_lto: bool,
    pub lto: bool,
    /// The enabled inputs that could be opened, in order. `unreadable` has the others.
    pub files: Vec<Arc<CodeFile>>,
    pub unreadable: Vec<ReadError>,
    pub modules: Vec<InputModule>,
    /// The files that a build's link skips, but that know a symbol which it lacks.
    pub skipped_definers: Vec<Arc<CodeFile>>,
}

impl LinkPlan {
    /// Plans a link. Fails if the linker, or a build's compiler, is missing.
    pub fn new(set: &LinkSet, context: ToolContext) -> Result<Self, ToolError> {
        // A recorded link that used the driver must also open on a machine with no GPU.
        let mut set = set.clone();
        if set.recorded.is_some()
            && set.backend == Backend::Driver
            && context.toolchain.linker(set.backend).is_err()
        {
            set.backend = Backend::NvJitLink;
        }
        let linker = context.toolchain.linker(set.backend)?;
        let mut inputs = OpenedInputs::open(&set, context)?;
        target::resolve_link_targets(&mut set, context);
        let modules = &mut inputs.modules;
        let stated_lto = set.lto.or(set.device_link.as_ref().map(|link| link.lto));
        let wants_lto = set.backend != Backend::Driver
            && stated_lto.unwrap_or_else(|| modules.iter().any(InputModule::has_lto_ir));
        let (arch, arch_reason) = target::choose_arch(&set, modules, wants_lto, &linker);
        // For an architecture or a mode that the user has chosen, a source is compiled to fit.
        let is_as_built = set.device_link.as_ref().is_some_and(|link| {
            link.lto == wants_lto && link.targets.architectures().contains(&arch)
        });
        for module in modules {
            module.choose_code(arch, wants_lto, is_as_built);
        }
        let mut plan = Self {
            options: set.linker_options(),
            set,
            linker,
            arch,
            arch_reason,
            wants_lto,
            lto: false,
            files: inputs.files,
            unreadable: inputs.unreadable,
            modules: inputs.modules,
            skipped_definers: Vec::new(),
        };
        plan.update_lto();
        Ok(plan)
    }

    /// Updates `lto`. This must be called whenever modules are removed.
    pub(super) fn update_lto(&mut self) {
        let mut kinds = self.modules.iter().map(InputModule::picked_kind);
        self.lto = self.wants_lto && kinds.any(|kind| kind == Some(CodeKind::LtoIr));
    }

    /// Returns the prebuilt modules that have no code for `arch`.
    pub fn incompatible_modules(&self, arch: Arch) -> impl Iterator<Item = &InputModule> {
        let binaries = self.modules.iter().filter(|module| !module.is_source());
        binaries.filter(move |module| {
            pick::pick(&module.candidates, &module.non_relocatable, arch, true)
                == EntryChoice::Incompatible
        })
    }

    /// Describes whether LTO is on, and why.
    pub fn lto_state(&self) -> &'static str {
        match (self.lto, self.set.lto) {
            _ if self.set.backend == Backend::Driver => "off, as the driver's linker has none",
            (true, None) if self.set.device_link.is_some() => "on, as in the build",
            (false, None) if self.set.device_link.is_some() && !self.wants_lto => {
                "off, as in the build"
            }
            (true, Some(_)) => "on",
            (true, None) => "on, as the set has LTO-IR or a source",
            (false, _) if self.wants_lto => "off, as no input has usable LTO-IR",
            (false, Some(_)) => "off",
            (false, None) => "off, as no input has LTO-IR",
        }
    }

    /// Returns all the linker's flags, with nothing added for analysis.
    pub fn flags(&self) -> Vec<String> {
        let mut flags = target_flags(self.arch, self.lto);
        flags.extend(self.options.with_implied().flags(&LINKER_OPTIONS));
        flags
    }
}

/// Returns the flags that every link starts with.
pub(super) fn target_flags(arch: Arch, lto: bool) -> Vec<String> {
    let mut flags = vec![format!("-arch={arch}")];
    if lto {
        flags.push("-lto".to_owned());
    }
    flags
}
