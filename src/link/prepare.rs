//! Prepares a plan's code for the linker: compiles the sources, and unpacks and checks the entries.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use rayon::prelude::*;

use super::plan::target_flags;
use super::unit::{LinkerModule, unit_from_entry};
use super::{
    EntryChoice, InputModule, LinkPlan, compile_source, members, probe, python, recorded, skipped,
};
use crate::compile::{CompileGoal, CompiledSource};
use crate::format::{cubin, fatbin, ptx};
use crate::inspect::{self, ReadError};
use crate::model::{Backend, CodeKind, text};
use crate::platform::{RealPath, parallel};
use crate::project::{GencodeTarget, LinkSet, SetInput, is_device_runtime};
use crate::toolkit::ToolContext;
use crate::toolkit::linker::{LinkerInput, LinkerInputKind, OutputKind};

pub(crate) struct PreparedLink {
    pub plan: LinkPlan,
    pub compiled: Vec<CompiledSource>,
    /// The linker's inputs, in link order.
    pub units: Vec<LinkerModule>,
    /// The read errors of picked entries that turned out to be damaged.
    pub faults: Vec<ReadError>,
    pub conflict: Option<OptionConflict>,
}

/// A source to compile before the others, and who gets it if they are still to come.
#[derive(Clone, Copy)]
pub(crate) struct FirstSource<'a> {
    pub path: &'a Path,
    pub on_compiled: &'a (dyn Fn(&CompiledSource) + Sync),
}

/// Settings that the linker would accept, and then not honour.
pub(crate) enum OptionConflict {
    LtoWithDriver,
    /// nvJitLink 13.0 generates non-relocatable code from LTO inputs, even with `-r`.
    RelocatableLto,
}

impl PreparedLink {
    /// Prepares the link. `is_for_analysis` allows a build's sources to be compiled with
    /// `-lineinfo`.
    pub fn new(
        plan: LinkPlan,
        is_for_analysis: bool,
        first: Option<FirstSource>,
        context: ToolContext,
    ) -> Self {
        let mut prepared = Self {
            plan,
            compiled: Vec::new(),
            units: Vec::new(),
            faults: Vec::new(),
            conflict: None,
        };
        prepared.compile_python_sources(context);
        prepared.try_incompatible_modules(context);
        // The archive members that a source needs are known only once it is compiled.
        prepared.compile_sources(is_for_analysis, first, context);
        prepared.select_modules(context);
        prepared.unpack_entries();
        prepared.conflict = prepared.find_conflict(context);
        prepared
    }

    /// Python sources come first, since they add further inputs.
    fn compile_python_sources(&mut self, context: ToolContext) {
        for index in 0..self.plan.modules.len() {
            if self.plan.modules[index].file.is_python() {
                let part = python::compile(&mut self.plan, index, context);
                self.add_part(part);
            }
        }
    }

    fn add_part(&mut self, part: Result<(CompiledSource, Option<LinkerModule>), ReadError>) {
        match part {
            Ok((compiled, unit)) => {
                self.compiled.push(compiled);
                self.units.extend(unit);
            }
            Err(fault) => self.faults.push(fault),
        }
    }

    fn compile_sources(
        &mut self,
        is_for_analysis: bool,
        first: Option<FirstSource>,
        context: ToolContext,
    ) {
        let plan = &self.plan;
        let mut sources: Vec<usize> = (0..plan.modules.len()).collect();
        sources.retain(|&index| {
            plan.modules[index].is_source() && !plan.modules[index].file.is_python()
        });
        let wanted = first.and_then(|first| first.path.real_path().ok());
        let is_first = |index: usize| {
            wanted.is_some() && plan.modules[index].file.path.real_path().ok() == wanted
        };
        sources.sort_by_cached_key(|&index| !is_first(index));
        let report = |unfinished: &[usize]| {
            if !unfinished.is_empty() {
                let labels = unfinished.iter().map(|&index| &plan.modules[index].label);
                context.stage(format!("compiling {}", text::list(labels, 2)));
            }
        };
        report(&sources);
        let unfinished = Mutex::new(sources.clone());
        let mut parts = parallel::map(&sources, |&index| {
            let part = compile_module(plan, index, is_for_analysis, context);
            let mut unfinished = unfinished.lock().unwrap_or_else(PoisonError::into_inner);
            unfinished.retain(|&other| other != index);
            report(&unfinished);
            if let (Some(first), Ok((compiled, _))) = (first, &part)
                && is_first(index)
                && !unfinished.is_empty()
            {
                (first.on_compiled)(compiled);
            }
            (index, part)
        });
        parts.sort_by_key(|&(index, _)| index);
        for (_, part) in parts {
            self.add_part(part);
        }
    }

    fn select_modules(&mut self, context: ToolContext) {
        let mut selection = members::select(&self.plan, &self.units, context);
        for (index, misfit) in selection.misfits {
            self.plan.modules[index].misfit = Some(misfit);
        }
        for (index, module) in self.plan.modules.iter_mut().enumerate() {
            if let Some(pick) = module.pick_of_object.take() {
                module.pick = pick;
                module.compile_target = None;
                self.units.retain(|unit| unit.module != index);
            }
            // A library's non-relocatable member stays only to explain a missing symbol.
            if !selection.kept[index] {
                selection.kept[index] = skipped::may_define(module, &selection.missing);
            }
        }
        self.retain_modules(&selection.kept);
        skipped::add_skipped_definers(&mut self.plan, &selection.missing, context);
    }

    fn retain_modules(&mut self, kept: &[bool]) {
        let survivors: Vec<usize> = (0..kept.len()).filter(|&index| kept[index]).collect();
        self.units.retain(|unit| kept[unit.module]);
        for unit in &mut self.units {
            unit.module = survivors.partition_point(|&index| index < unit.module);
        }
        let mut kept = kept.iter();
        self.plan.modules.retain(|_| kept.next() == Some(&true));
        self.plan.update_lto();
    }

    fn unpack_entries(&mut self) {
        let modules = self.plan.modules.par_iter().enumerate();
        let unpacked = modules.map(|(index, module)| {
            let unpack = |&entry| unit_from_entry(index, &module.label, module.file.entry(entry));
            module.picked().iter().map(unpack).collect()
        });
        for part in unpacked.collect::<Vec<Result<Vec<LinkerModule>, ReadError>>>() {
            match part {
                Ok(units) => self.units.extend(units),
                Err(fault) => self.faults.push(fault),
            }
        }
        self.units.sort_by_key(|unit| unit.module);
    }

    fn find_conflict(&self, context: ToolContext) -> Option<OptionConflict> {
        let plan = &self.plan;
        if plan.linker.backend == Backend::Driver {
            return (plan.set.lto == Some(true)).then_some(OptionConflict::LtoWithDriver);
        }
        let is_asked = plan.lto && plan.options.has("relocatable");
        (is_asked && !self.keeps_lto_relocatable(context)).then_some(OptionConflict::RelocatableLto)
    }

    /// Tests with a trial link whether the linker honours `-r` under LTO. Returns true if no trial
    /// is possible.
    fn keeps_lto_relocatable(&self, context: ToolContext) -> bool {
        let lto_units = self.units.iter().filter(|u| u.kind == CodeKind::LtoIr);
        let smallest = lto_units.min_by_key(|unit| unit.lto_ir_size);
        let probe = probe::keep_functions_kernel(self.plan.arch, context).ok();
        let Some(input) = probe.or_else(|| Some(smallest?.input.clone())) else {
            return true;
        };
        let mut flags = target_flags(self.plan.arch, true);
        flags.push("-r".to_owned());
        let reply = self.call_linker(&flags, &[input], context).ok();
        reply.is_none_or(|reply| cubin::is_relocatable(&reply.output) == Some(true))
    }

    /// Returns true if every input is usable. Otherwise a link would only add misleading errors.
    pub fn is_ready(&self) -> bool {
        let is_unlinkable = |module: &InputModule| match module.pick {
            EntryChoice::Incompatible => module.misfit.as_ref().is_none_or(|own| own.is_fatal),
            EntryChoice::NeedsLto => true,
            _ => false,
        };
        !self.units.is_empty()
            && self.conflict.is_none()
            && self.all_faults().next().is_none()
            && !self.compiled.iter().any(CompiledSource::has_failed)
            && !self.plan.modules.iter().any(is_unlinkable)
    }

    pub fn all_faults(&self) -> impl Iterator<Item = &ReadError> {
        let in_files = self.plan.files.iter().flat_map(|file| &file.read_errors);
        let unreadable = self.plan.unreadable.iter();
        unreadable.chain(in_files).chain(&self.faults)
    }

    pub fn module_of(&self, unit: &LinkerModule) -> &InputModule {
        &self.plan.modules[unit.module]
    }

    /// Returns the module's compilation, or `None` if it is not a source.
    pub fn compiled_from(&self, module: &InputModule) -> Option<&CompiledSource> {
        let mut sources = self.compiled.iter().filter(|_| module.is_source());
        sources.find(|compiled| Arc::ptr_eq(&compiled.file, &module.file))
    }

    pub fn inputs(&self) -> Vec<LinkerInput> {
        self.units.iter().map(|unit| unit.input.clone()).collect()
    }

    /// Concatenates the PTX of the inputs, each under a comment with its name.
    pub fn inputs_ptx(&self) -> String {
        let mut listing = String::new();
        for unit in self.units.iter().filter(|u| u.kind != CodeKind::LtoIr) {
            let module = self.module_of(unit);
            for text in unit.ptx_or_sibling(module) {
                let name = text::printable(&module.label);
                listing += &format!("// ---- {name} ----\n{}\n", ptx::indent(&text));
            }
        }
        listing
    }
}

fn compile_module(
    plan: &LinkPlan,
    index: usize,
    is_for_analysis: bool,
    context: ToolContext,
) -> Result<(CompiledSource, Option<LinkerModule>), ReadError> {
    let module = &plan.modules[index];
    let command = module.command.clone().unwrap_or_default();
    let form = module
        .compile_target
        .unwrap_or(GencodeTarget::new(CodeKind::Ptx, plan.arch));
    let output = recorded::output_of(form.kind);
    // As in the build, a fatbin's header carries the source's options to the link.
    let is_packed = command.is_from_build() && output != OutputKind::Cubin;
    let sources = plan.modules.iter().filter(|other| other.is_source());
    let goal = CompileGoal {
        linker: Some(&plan.linker),
        link_options: Some(&plan.options),
        has_other_sources: sources.count() > 1,
        fatbin_targets: if is_packed { &[form] } else { &[] },
        is_for_analysis: is_for_analysis
            && output == OutputKind::Cubin
            && command.recorded().is_none(),
        ..CompileGoal::new(form.arch, output)
    };
    let compiled = compile_source(module, goal, context)?;
    let Some(bytes) = &compiled.output else {
        return Ok((compiled, None));
    };
    let name = &module.label;
    let unit = if bytes.starts_with(&fatbin::SIGNATURE) || output == OutputKind::Cubin {
        let file = inspect::open_bytes(&module.file.path, Arc::new(bytes.clone()))?;
        let entry = file.all_entries().find(|entry| entry.kind == form.kind);
        let unit = entry.map(|entry| unit_from_entry(index, name, entry));
        unit.transpose()?
    } else if output == OutputKind::LtoIr {
        let input = LinkerInput::new(name, LinkerInputKind::LtoIr, bytes.clone());
        Some(LinkerModule::lto_ir(index, input))
    } else {
        Some(LinkerModule::from_ptx(index, name, text::decode(bytes)))
    };
    Ok((compiled, unit))
}

/// Moves the device runtime to the end of the inputs, or removes it if nothing calls it: nvJitLink
/// would link all of it, and grow a 7 KB cubin to 195 KB.
pub(crate) fn add_device_runtime_if_needed(set: &mut LinkSet, context: ToolContext) {
    let mut paths = set.inputs.iter().map(|input| &input.path);
    let named = paths.find(|path| is_device_runtime(path)).cloned();
    set.inputs.retain(|input| !is_device_runtime(&input.path));
    let mut toolkits = context.toolchain.toolkits();
    let Some(path) = named.or_else(|| toolkits.find_map(|toolkit| toolkit.cudadevrt.clone()))
    else {
        return;
    };
    set.inputs.push(SetInput {
        only_needed: true,
        ..SetInput::new(path.clone())
    });
    let is_wanted = LinkPlan::new(set, context).is_ok_and(|plan| {
        let plan = PreparedLink::new(plan, true, None, context).plan;
        !plan.unreadable.is_empty() || plan.modules.iter().any(|module| module.file.path == path)
    });
    if !is_wanted {
        set.inputs.pop();
    }
}
