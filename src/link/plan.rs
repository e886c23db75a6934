//! Deciding what a link is made of, from headers alone.

use std::path::PathBuf;
use std::sync::Arc;

use super::pick::{self, Offer};
use super::query::KEEPS_FUNCTIONS_WITH_R;
use super::{Pick, members, target};
use crate::format::host::Role;
use crate::inspect::{self, CodeFile, Fault};
use crate::model::options::LINKER_OPTIONS;
use crate::model::{Arch, Backend, CodeKind, FileKind};
use crate::project::{Input, LinkSet};
use crate::store::Stamp;
use crate::toolkit::{Context, Linker, Progress, driver};

pub(crate) struct Plan {
    pub set: LinkSet,
    pub linker: Linker,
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

/// Settings that the linker would accept, and then not honour.
pub(crate) enum Conflict {
    LtoWithDriver,
    /// 13.0 makes final code of LTO inputs, whatever `-r` says.
    RelocatableLto,
}

/// One translation unit: a source, a bare file, or one fatbin of an object or archive member.
///
/// Each goes to the linker separately. Given whole files, it skips all but the first fatbin of an
/// object, and passes over damaged members in silence.
pub(crate) struct Module {
    pub file: Arc<CodeFile>,
    pub input: Arc<Input>,
    /// The file, or `lib.a(member.o)`.
    pub label: String,
    /// Empty for a source.
    pub offers: Vec<Offer>,
    pub pick: Pick,
}

impl Plan {
    pub fn new(set: &LinkSet, linker: Linker, context: Context) -> Self {
        let (opened, unreadable) = open_inputs(set, context);
        let mut modules: Vec<Module> = opened.iter().flat_map(modules_of).collect();
        let has_lto_ir = |module: &Module| {
            let mut offers = module.offers.iter();
            module.is_source() || offers.any(|o| o.kind == CodeKind::LtoIr && !o.is_final)
        };
        let wants_lto = set.backend != Backend::Driver
            && set.lto.unwrap_or_else(|| modules.iter().any(has_lto_ir));
        let (arch, arch_reason) = match set.arch {
            Some(arch) => (arch, None),
            None => {
                let gpu = driver::find().ok().map(|driver| &driver.gpu);
                let (arch, reason) =
                    target::choose(&modules, wants_lto, &linker.architectures(), gpu);
                (arch, Some(reason))
            }
        };
        for module in modules.iter_mut().filter(|module| !module.is_source()) {
            module.pick = pick::pick(&module.offers, arch, wants_lto);
        }
        members::retain_needed(&mut modules, context);
        let is_optimized = |m: &Module| m.is_source() || m.picked_kind() == Some(CodeKind::LtoIr);
        Self {
            set: set.clone(),
            linker,
            arch,
            arch_reason,
            wants_lto,
            lto: wants_lto && modules.iter().any(is_optimized),
            files: opened.into_iter().map(|(_, file)| file).collect(),
            unreadable,
            modules,
        }
    }

    /// The compiled modules that have no code for `arch`.
    pub fn misfits(&self, arch: Arch) -> impl Iterator<Item = &Module> {
        let binaries = self.modules.iter().filter(|module| !module.is_source());
        binaries.filter(move |module| pick::pick(&module.offers, arch, true) == Pick::NoFit)
    }

    pub fn conflict(&self) -> Option<Conflict> {
        let ignores_r = self.lto && self.linker.version < KEEPS_FUNCTIONS_WITH_R;
        match self.set.backend {
            Backend::Driver => (self.set.lto == Some(true)).then_some(Conflict::LtoWithDriver),
            _ => (ignores_r && self.set.options.has("relocatable"))
                .then_some(Conflict::RelocatableLto),
        }
    }

    /// Whether LTO is on and why, in words.
    pub fn lto_state(&self) -> &'static str {
        match (self.lto, self.set.lto) {
            _ if self.set.backend == Backend::Driver => "off, as the driver's linker has none",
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
        flags.extend(self.set.options.with_implied().flags(&LINKER_OPTIONS));
        flags
    }
}

impl Module {
    pub fn is_source(&self) -> bool {
        self.pick == Pick::Source
    }

    /// The entries that go into the link.
    pub fn picked(&self) -> &[usize] {
        match &self.pick {
            Pick::Entries(entries) => entries,
            _ => &[],
        }
    }

    pub fn picked_kind(&self) -> Option<CodeKind> {
        Some(self.file.entries[*self.picked().first()?].kind)
    }
}

type Opened = (Arc<Input>, Arc<CodeFile>);

fn open_inputs(set: &LinkSet, context: Context) -> (Vec<Opened>, Vec<Fault>) {
    let (mut files, mut unreadable) = (Vec::new(), Vec::new());
    let mut stamps: Vec<(PathBuf, Stamp)> = Vec::new();
    for input in set.enabled_inputs() {
        let stamp = Stamp::of(&input.path);
        let opened = match &input.held {
            Some(held) => Ok(Arc::clone(&held.0)),
            None => inspect::open(&input.path).map(Arc::new),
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

fn modules_of((input, file): &Opened) -> Vec<Module> {
    let module = |label, offers, pick| Module {
        file: Arc::clone(file),
        input: Arc::clone(input),
        label,
        offers,
        pick,
    };
    if file.kind == FileKind::Source {
        return vec![module(
            file.path.display().to_string(),
            Vec::new(),
            Pick::Source,
        )];
    }
    // Beside its relocatable code, a library's final code is only what was linked from it.
    let mut roles = file.bundles.iter().map(|bundle| bundle.role());
    let only_relocatable = file.kind.is_finished() && roles.any(|r| r == Some(Role::Relocatable));
    let mut modules = Vec::new();
    for bundle in &file.bundles {
        let is_echo = only_relocatable && bundle.role() != Some(Role::Relocatable);
        if !is_echo && !bundle.entries.is_empty() {
            let label = file.label_of(&file.members[bundle.member]);
            modules.push(module(label, pick::offers(file, bundle), Pick::NoFit));
        }
    }
    modules
}
