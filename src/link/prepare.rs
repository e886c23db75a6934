//! Getting a plan's code ready for the linker: sources compiled, entries unpacked and checked.

use std::sync::Arc;

use super::{Module, Pick, Plan, parallel};
use crate::compile::{Compiled, Goal, compile};
use crate::format::cubin::Cubin;
use crate::format::{fatbin, ptx};
use crate::inspect::{EntryRef, Fault};
use crate::model::{CodeKind, Symbols, text};
use crate::toolkit::Context;
use crate::toolkit::linker::{Input, InputKind, Output};

pub(crate) struct Prepared {
    pub plan: Plan,
    pub compiled: Vec<Compiled>,
    /// In link order.
    pub units: Vec<Unit>,
    /// Picked entries that turned out to be damaged.
    pub faults: Vec<Fault>,
}

/// One input of the linker.
pub(crate) struct Unit {
    /// The index of its module in the plan.
    pub module: usize,
    pub kind: CodeKind,
    pub input: Input,
    /// Of LTO-IR, unpacked: `input` may be a tenth of that. Otherwise 0.
    pub opaque_size: u64,
    /// `None` for LTO-IR, which is opaque.
    pub symbols: Option<Symbols>,
    /// Its PTX: all of it, or what a cubin built with line information carries.
    pub ptx: Vec<Arc<str>>,
}

impl Prepared {
    pub fn new(plan: Plan, context: Context) -> Self {
        let sources = plan.modules.iter().filter(|module| module.is_source());
        let sources = text::list(sources.map(|module| &module.label), 2);
        if !sources.is_empty() {
            context.stage(format!("compiling {sources}"));
        }
        let modules = Vec::from_iter(0..plan.modules.len());
        let parts = parallel(&modules, |&index| prepare_module(&plan, index, context));

        let mut prepared = Self {
            plan,
            compiled: Vec::new(),
            units: Vec::new(),
            faults: Vec::new(),
        };
        for part in parts {
            match part {
                Ok((compiled, units)) => {
                    prepared.compiled.extend(compiled);
                    prepared.units.extend(units);
                }
                Err(fault) => prepared.faults.push(fault),
            }
        }
        prepared
    }

    /// Whether every input is usable. If not, a link would only add misleading errors.
    pub fn is_ready(&self) -> bool {
        let plan = &self.plan;
        let is_stuck = |module: &Module| matches!(module.pick, Pick::NoFit | Pick::NeedsLto);

        !self.units.is_empty()
            && plan.conflict().is_none()
            && self.all_faults().next().is_none()
            && self
                .compiled
                .iter()
                .all(|compiled| compiled.output.is_some())
            && !plan.modules.iter().any(is_stuck)
    }

    pub fn all_faults(&self) -> impl Iterator<Item = &Fault> {
        let in_files = self.plan.files.iter().flat_map(|file| &file.faults);
        self.plan
            .unreadable
            .iter()
            .chain(in_files)
            .chain(&self.faults)
    }

    pub fn module_of(&self, unit: &Unit) -> &Module {
        &self.plan.modules[unit.module]
    }

    /// `None` unless the module is a source.
    pub fn compiled_from(&self, module: &Module) -> Option<&Compiled> {
        let mut sources = self.compiled.iter().filter(|_| module.is_source());
        sources.find(|compiled| Arc::ptr_eq(&compiled.file, &module.file))
    }

    pub fn inputs(&self) -> Vec<Input> {
        self.units.iter().map(|unit| unit.input.clone()).collect()
    }

    /// The PTX inputs one after another, each under a comment with its name.
    pub fn inputs_ptx(&self) -> String {
        let mut listing = String::new();
        for unit in self
            .units
            .iter()
            .filter(|unit| unit.kind != CodeKind::LtoIr)
        {
            let module = self.module_of(unit);
            for text in unit.ptx_or_sibling(module) {
                let name = text::printable(&module.label);
                listing += &format!("// ---- {name} ----\n{}\n", ptx::indent(&text));
            }
        }
        listing
    }
}

impl Unit {
    /// Where the link takes SASS, the PTX beside it in the fatbin is the same code.
    fn ptx_or_sibling(&self, module: &Module) -> Vec<Arc<str>> {
        if !self.ptx.is_empty() {
            return self.ptx.clone();
        }
        let siblings = module
            .offers
            .iter()
            .filter(|offer| offer.kind == CodeKind::Ptx);
        let picked = module
            .picked()
            .first()
            .map(|&entry| module.file.entries[entry].arch.sm);
        let nearest = siblings.min_by_key(|offer| offer.arch.sm.abs_diff(picked.unwrap_or(0)));
        let text = nearest.and_then(|offer| module.file.entry(offer.entry).text().ok());
        text.into_iter().map(Arc::from).collect()
    }

    fn lto_ir(module: usize, input: Input) -> Self {
        Self {
            module,
            kind: CodeKind::LtoIr,
            opaque_size: input.bytes.len() as u64,
            input,
            symbols: None,
            ptx: Vec::new(),
        }
    }

    fn from_ptx(module: usize, name: &str, text: String) -> Self {
        Self {
            module,
            kind: CodeKind::Ptx,
            input: Input::ptx(name, &text),
            opaque_size: 0,
            symbols: Some(ptx::symbols(&text)),
            ptx: vec![text.into()],
        }
    }
}

type Part = (Option<Compiled>, Vec<Unit>);

fn prepare_module(plan: &Plan, index: usize, context: Context) -> Result<Part, Fault> {
    let module = &plan.modules[index];
    let name = &module.label;
    if !module.is_source() {
        let entries = module
            .picked()
            .iter()
            .map(|&entry| module.file.entry(entry));
        let units = entries.map(|entry| unit_from_entry(index, name, entry));
        return Ok((None, units.collect::<Result<_, _>>()?));
    }
    let goal = Goal {
        arch: plan.arch,
        output: if plan.lto { Output::LtoIr } else { Output::Ptx },
        linker: Some(&plan.linker),
    };
    let options = plan.set.options.overlaid(&module.input.options);
    let compiled = compile(&module.file, &options, goal, context)?;
    let unit = compiled.output.as_ref().map(|output| {
        if plan.lto {
            let kind = if output.starts_with(&fatbin::SIGNATURE) {
                InputKind::Fatbin
            } else {
                InputKind::LtoIr
            };
            Unit::lto_ir(index, Input::new(name, kind, output.clone()))
        } else {
            Unit::from_ptx(index, name, text::decode(output))
        }
    });
    Ok((Some(compiled), unit.into_iter().collect()))
}

fn unit_from_entry(module: usize, name: &str, entry: EntryRef) -> Result<Unit, Fault> {
    let mut unit = match entry.kind {
        CodeKind::Ptx => Unit::from_ptx(module, name, entry.text()?),
        CodeKind::Sass => {
            let bytes = entry.bytes()?;
            let cubin = Cubin::parse(&bytes).map_err(|error| entry.fault(error))?;
            Unit {
                module,
                kind: CodeKind::Sass,
                opaque_size: 0,
                symbols: Some(cubin.symbols().map_err(|error| entry.fault(error))?),
                ptx: cubin.embedded_ptx().into_iter().map(Arc::from).collect(),
                input: Input::new(name, InputKind::Cubin, bytes),
            }
        }
        _ => {
            let unit = Unit::lto_ir(module, lto_ir_input(name, entry)?);
            return Ok(Unit {
                opaque_size: entry.size(),
                ..unit
            });
        }
    };
    // In a fatbin of its own, an entry keeps the options and flags that its header records.
    if let Some(fatbin) = entry.as_fatbin()? {
        unit.input = Input::new(name, InputKind::Fatbin, fatbin);
    }
    Ok(unit)
}

pub(super) fn lto_ir_input(name: &str, entry: EntryRef) -> Result<Input, Fault> {
    Ok(match entry.as_fatbin()? {
        Some(fatbin) => Input::new(name, InputKind::Fatbin, fatbin),
        None => Input::new(name, InputKind::LtoIr, entry.bytes()?),
    })
}
