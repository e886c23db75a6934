//! Small extra links, which ask the linker what it takes and what it would do.

use std::time::Duration;

use super::plan::target_flags;
use super::resolve::{Knowledge, Resolution};
use super::unit::unit_from_entry;
use super::{Pick, Prepared, Unit, log};
use crate::format::cubin::Cubin;
use crate::model::options::{LINKER_OPTIONS, Options};
use crate::model::{Arch, Backend, CodeKind, Version};
use crate::platform::parallel;
use crate::toolkit::linker::{LinkerInput, Reply, Stage};
use crate::toolkit::{Context, Limits};

/// The first nvJitLink with `-r`, under which a unit links without those that it calls.
const LINKS_RELOCATABLY: Version = Version::new(13, 0);
/// Looking for further faults must not hold up the report of the first.
const SPARE_TIME: Duration = Duration::from_secs(3);
const MOST_RETRIED: usize = 32;

impl Prepared {
    pub fn link_alone(
        &self,
        input: &LinkerInput,
        is_lto: bool,
        arch: Arch,
        context: Context,
    ) -> Option<Reply> {
        let linker = &self.plan.linker;
        let mut flags = target_flags(arch, is_lto);
        if linker.backend == Backend::NvJitLink && linker.version >= LINKS_RELOCATABLY {
            flags.push("-r".to_owned());
        }
        let inputs = std::slice::from_ref(input);
        self.call_linker(&flags, inputs, context).ok()
    }

    /// Of these units, those that the linker will not read, each with its answer.
    pub(super) fn refusals_among(
        &self,
        units: impl Iterator<Item = usize>,
        context: Context,
    ) -> Vec<(usize, Reply)> {
        let units: Vec<usize> = units.take(MOST_RETRIED).collect();
        let refusals = parallel::map(&units, |&unit| {
            let Unit { input, kind, .. } = &self.units[unit];
            let is_lto = *kind == CodeKind::LtoIr;
            let reply = self.link_alone(input, is_lto, self.plan.arch, context)?;
            let is_refused = reply.refusal.is_some_and(|r| r.stage == Stage::Input(0));
            (is_refused || self.cannot_parse(&reply, unit)).then_some((unit, reply))
        });
        refusals.into_iter().flatten().collect()
    }

    pub(super) fn cannot_parse(&self, reply: &Reply, unit: usize) -> bool {
        let Unit { input, kind, .. } = &self.units[unit];
        // LTO-IR that lacks only its last few bytes is not named.
        let is_cut = *kind == CodeKind::LtoIr && reply.error_log.contains("end of file");
        is_cut || reply.error_log.contains(&format!("{}: parse ", input.name))
    }

    /// For a set that cannot be linked as a whole. Listing has tried the LTO-IR already.
    pub fn refusals_without_a_link(
        &self,
        resolution: &Resolution,
        context: Context,
    ) -> Vec<(usize, Reply)> {
        let limits = &Limits {
            timeout: context.limits.timeout.min(SPARE_TIME),
            ..context.limits.clone()
        };
        let doubtful = resolution
            .linked()
            .filter(|holder| !holder.is_lto || matches!(holder.knowledge, Knowledge::Nothing(_)));
        let units = doubtful
            .filter_map(|holder| holder.unit)
            .filter(|_| self.conflict.is_none());
        self.refusals_among(units, Context { limits, ..context })
    }

    /// Our rules of what fits are the documented ones. A linker may take more, such as code for an
    /// architecture that has been renamed.
    pub(super) fn offer_misfits(&mut self, context: Context) {
        let target = self.plan.arch;
        let modules = &self.plan.modules;
        let misfits = (0..modules.len()).filter(|&index| modules[index].pick == Pick::NoFit);
        let misfits: Vec<usize> = misfits.take(MOST_RETRIED).collect();
        let taken = parallel::map(&misfits, |&index| {
            let module = &modules[index];
            let older = module.offers.iter().filter(|offer| {
                offer.arch.sm < target.sm
                    && matches!(offer.kind, CodeKind::Sass | CodeKind::Ptx)
                    && !module.finals.contains(&offer.entry)
            });
            let best = older.max_by_key(|offer| (offer.arch, offer.kind == CodeKind::Ptx));
            let entry = best?.entry;
            let unit = unit_from_entry(index, &module.label, module.file.entry(entry)).ok()?;
            let reply = self.link_alone(&unit.input, false, target, context);
            let output = reply.filter(log::succeeded)?.output;
            // It passes over a fatbin with nothing that it likes.
            let made = Cubin::parse(&output).ok()?.symbols().ok()?;
            let is_in_it = made.exported().next().is_some() || !made.functions.is_empty();
            is_in_it.then_some((index, entry))
        });
        for (index, entry) in taken.into_iter().flatten() {
            self.plan.modules[index].pick = Pick::Entries(vec![entry]);
        }
    }

    /// The cubin that the link gives with these options added, or `None` if it fails.
    pub fn link_with_options(
        &self,
        options: &[(&'static str, Vec<String>)],
        context: Context,
    ) -> Option<Vec<u8>> {
        let mut added = Options::default();
        for (name, values) in options {
            added.set(name, values.clone());
        }
        let flags = [self.analysis_flags(), added.flags(&LINKER_OPTIONS)].concat();
        let inputs = self.inputs_with_probes(context).ok()?;
        let reply = self.call_linker(&flags, &inputs, context);
        Some(reply.ok().filter(log::succeeded)?.output)
    }
}
