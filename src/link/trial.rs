//! Runs small trial links, to find out what the linker accepts and what an option changes.

use std::time::Duration;

use super::plan::target_flags;
use super::resolve::{SymbolCoverage, SymbolResolution};
use super::unit::unit_from_entry;
use super::{EntryChoice, LinkerModule, PreparedLink, log};
use crate::format::cubin::Cubin;
use crate::model::options::{LINKER_OPTIONS, OptionValues};
use crate::model::{Arch, Backend, CodeKind, Version};
use crate::platform::parallel;
use crate::toolkit::linker::{LinkerInput, LinkerReply, LinkerStage};
use crate::toolkit::{ToolContext, ToolLimits};

/// The first nvJitLink with `-r`, which lets a unit link without its callees.
const LINKS_RELOCATABLY: Version = Version::new(13, 0);
/// The search for further errors must not delay the report of the first.
const RETRY_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_RETRIED: usize = 32;

impl PreparedLink {
    pub fn link_alone(
        &self,
        input: &LinkerInput,
        is_lto: bool,
        arch: Arch,
        context: ToolContext,
    ) -> Option<LinkerReply> {
        let linker = &self.plan.linker;
        let mut flags = target_flags(arch, is_lto);
        if linker.backend == Backend::NvJitLink && linker.version >= LINKS_RELOCATABLY {
            flags.push("-r".to_owned());
        }
        let inputs = std::slice::from_ref(input);
        self.call_linker(&flags, inputs, context).ok()
    }

    /// Returns those of the units that the linker rejects, each with its reply.
    pub(super) fn refusals_among(
        &self,
        units: impl Iterator<Item = usize>,
        context: ToolContext,
    ) -> Vec<(usize, LinkerReply)> {
        let units: Vec<usize> = units.take(MAX_RETRIED).collect();
        let refusals = parallel::map(&units, |&unit| {
            let LinkerModule { input, kind, .. } = &self.units[unit];
            let is_lto = *kind == CodeKind::LtoIr;
            let reply = self.link_alone(input, is_lto, self.plan.arch, context)?;
            let is_refused = reply
                .failed_call
                .is_some_and(|r| r.stage == LinkerStage::Input(0));
            (is_refused || self.cannot_parse(&reply, unit)).then_some((unit, reply))
        });
        refusals.into_iter().flatten().collect()
    }

    pub(super) fn cannot_parse(&self, reply: &LinkerReply, unit: usize) -> bool {
        let LinkerModule { input, kind, .. } = &self.units[unit];
        // The log does not name LTO-IR that lacks only its last few bytes.
        let is_cut = *kind == CodeKind::LtoIr && reply.error_log.contains("end of file");
        is_cut || reply.error_log.contains(&format!("{}: parse ", input.name))
    }

    /// Finds the rejected units of a set that cannot be linked. LTO-IR that was listed is skipped.
    pub fn refusals_without_a_link(
        &self,
        resolution: &SymbolResolution,
        context: ToolContext,
    ) -> Vec<(usize, LinkerReply)> {
        let limits = &ToolLimits {
            timeout: context.limits.timeout.min(RETRY_TIMEOUT),
            ..context.limits.clone()
        };
        let doubtful = resolution.linked().filter(|module| {
            !module.is_lto || matches!(module.coverage, SymbolCoverage::Unlisted(_))
        });
        let units = doubtful
            .filter_map(|module| module.unit)
            .filter(|_| self.conflict.is_none());
        self.refusals_among(units, ToolContext { limits, ..context })
    }

    /// Tries to link the modules that the documented rules call incompatible. A linker may accept
    /// more, such as code for a renamed architecture.
    pub(super) fn try_incompatible_modules(&mut self, context: ToolContext) {
        let target = self.plan.arch;
        let modules = &self.plan.modules;
        let misfits =
            (0..modules.len()).filter(|&index| modules[index].pick == EntryChoice::Incompatible);
        let misfits: Vec<usize> = misfits.take(MAX_RETRIED).collect();
        let taken = parallel::map(&misfits, |&index| {
            let module = &modules[index];
            let older = module.candidates.iter().filter(|candidate| {
                candidate.arch.sm < target.sm
                    && matches!(candidate.kind, CodeKind::Sass | CodeKind::Ptx)
                    && !module.non_relocatable.contains(&candidate.entry)
            });
            let best =
                older.max_by_key(|candidate| (candidate.arch, candidate.kind == CodeKind::Ptx));
            let entry = best?.entry;
            let unit = unit_from_entry(index, &module.label, module.file.entry(entry)).ok()?;
            let reply = self.link_alone(&unit.input, false, target, context);
            let output = reply.filter(log::succeeded)?.output;
            // The linker silently skips a fatbin that has no compatible entry.
            let made = Cubin::parse(&output).ok()?.symbols().ok()?;
            let is_in_it = made.exported().next().is_some() || !made.functions.is_empty();
            is_in_it.then_some((index, entry))
        });
        for (index, entry) in taken.into_iter().flatten() {
            self.plan.modules[index].pick = EntryChoice::Entries(vec![entry]);
        }
    }

    /// Returns the cubin from linking with these options added, or `None` if the link fails.
    pub fn link_with_options(
        &self,
        options: &[(&'static str, Vec<String>)],
        context: ToolContext,
    ) -> Option<Vec<u8>> {
        let mut added = OptionValues::default();
        for (name, values) in options {
            added.set(name, values.clone());
        }
        let flags = [self.analysis_flags(), added.flags(&LINKER_OPTIONS)].concat();
        let inputs = self.inputs_with_probes(context).ok()?;
        let reply = self.call_linker(&flags, &inputs, context);
        Some(reply.ok().filter(log::succeeded)?.output)
    }
}
