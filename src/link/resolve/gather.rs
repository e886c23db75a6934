//! Getting each module's symbols: from its own tables, or for LTO-IR by asking the linker.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::{Knowledge, ModuleSymbols, Resolution};
use crate::format::ptx;
use crate::inspect::{Purpose, choose};
use crate::link::Unit;
use crate::link::probe;
use crate::link::query::Query;
use crate::link::symbols::{LARGEST_LISTED, list, query_limits, symbols_of};
use crate::link::{Module, Outcome, Pick, Prepared, log};
use crate::model::CodeKind;
use crate::model::name::is_runtime_name;
use crate::model::{Arch, Linkage, Symbols, name};
use crate::platform::parallel;
use crate::toolkit::Context;

/// Past this, asking about a function can cost as much as the link itself.
const LARGEST_ASKED_FREELY: u64 = 4 << 20;
const MOST_NAMES_ASKED: usize = 400;

impl Resolution {
    /// Holds the symbols of one cubin that was compiled with no link.
    pub fn of_module(symbols: Symbols, ptx: Option<Arc<str>>) -> Self {
        let holder = ModuleSymbols {
            module: 0,
            unit: Some(0),
            is_lto: false,
            symbols,
            knowledge: Knowledge::Everything,
            ptx,
            complaints: String::new(),
        };
        Self {
            holders: vec![holder],
            clashes: Vec::new(),
        }
    }

    pub fn new(prepared: &Prepared, context: Context) -> Self {
        let limits = query_limits(context.limits);
        let context = Context {
            limits: &limits,
            ..context
        };
        let modules = &prepared.plan.modules;
        let in_link = prepared
            .units
            .iter()
            .enumerate()
            .map(|(unit, known)| (known.module, Some(unit)));
        let has_unit: HashSet<usize> = prepared.units.iter().map(|unit| unit.module).collect();
        let outside = (0..modules.len())
            .filter(|module| !has_unit.contains(module))
            .map(|module| (module, None));
        let mut places: Vec<_> = in_link.chain(outside).collect();
        places.sort_unstable();

        let holders = parallel::map(&places, |&(module, unit)| {
            holder(prepared, module, unit, context)
        });
        let mut resolution = Self {
            holders,
            clashes: Vec::new(),
        };
        resolution.clashes = resolution.differing_copies(prepared);
        resolution
    }

    /// Optimizing even a few of a very large module's functions can take longer than the link, so
    /// it is asked only about what the link leaves in doubt: a call that became indirect, as most
    /// with the wrong prototype do; the C spelling of an undefined name; and what non-LTO inputs
    /// define, which the linker would let it define again in silence.
    pub fn question_large_modules(
        &mut self,
        prepared: &Prepared,
        outcome: Option<&Outcome>,
        context: Context,
    ) {
        let limits = query_limits(context.limits);
        let context = Context {
            limits: &limits,
            ..context
        };
        let is_large = |holder: &&mut ModuleSymbols| matches!(holder.knowledge, Knowledge::Only(_));
        if !self.holders.iter_mut().any(|holder| is_large(&holder)) {
            return;
        }
        let exports = self.exports();
        let needs = self
            .linked()
            .flat_map(ModuleSymbols::needs)
            .filter(|need| need.variable.is_none() && !need.kernel);
        let lacking = needs
            .map(|need| &need.name)
            .filter(|name| !exports.contains_key(name.as_str()));
        let ptx = outcome
            .and_then(|outcome| outcome.product.as_ref()?.ptx.as_deref())
            .unwrap_or_default();
        let has_indirect_call = ptx::has_indirect_call(ptx);
        let is_indirect = |name: &&String| has_indirect_call && ptx.contains(&format!(", {name};"));
        let undefined = outcome
            .into_iter()
            .flat_map(|outcome| &outcome.reply)
            .flat_map(log::undefined_names)
            .map(name::identifier);
        let is_cheap = prepared.largest_lto_ir() <= LARGEST_ASKED_FREELY;
        let in_doubt =
            lacking.filter(|name| !is_runtime_name(name) && (is_cheap || is_indirect(name)));
        let lacking = in_doubt.cloned().chain(undefined);
        let opaque = self
            .linked()
            .filter(|holder| !holder.is_lto)
            .flat_map(|holder| &holder.symbols.functions);
        let strong = opaque
            .filter(|f| f.linkage == Linkage::Global && !f.kernel)
            .map(|f| f.name.clone());
        let asked: BTreeSet<String> = lacking.chain(strong).take(MOST_NAMES_ASKED).collect();
        let names = Vec::from_iter(asked.iter().cloned());

        // With no link, only a module that the assembler refused is worth the time.
        let is_due = |holder: &&mut ModuleSymbols| {
            !names.is_empty() && (outcome.is_some() || !holder.complaints.is_empty())
        };
        for holder in self.holders.iter_mut().filter(is_large).filter(is_due) {
            let Some(unit) = holder.unit else { continue };
            let input = prepared.units[unit].input.clone();
            let query = Query {
                input,
                arch: prepared.plan.arch,
                toolchain: context.toolchain,
                limits: context.limits,
            };
            match query.about(&names) {
                Ok(text) => {
                    let (mut functions, is_refused) =
                        (ptx::symbols(&text).functions, !holder.complaints.is_empty());
                    functions.retain(|function| {
                        asked.contains(&function.name)
                            || (is_refused && !probe::is_generated(&function.name))
                    });
                    holder.ptx = Some(text.into());
                    // Optimized as a whole program, they have lost their linkage.
                    for function in &mut functions {
                        function.linkage = if asked.contains(&function.name) {
                            Linkage::Weak
                        } else {
                            Linkage::Local
                        };
                    }
                    (holder.symbols.functions, holder.knowledge) =
                        (functions, Knowledge::Only(asked.clone()));
                }
                Err(error) => holder.knowledge = Knowledge::Nothing(error.to_string()),
            }
        }
    }
}

fn holder(
    prepared: &Prepared,
    module: usize,
    unit: Option<usize>,
    context: Context,
) -> ModuleSymbols {
    let (own, mut contents) = (unit.map(|unit| &prepared.units[unit]), None);
    let found = match own {
        Some(Unit {
            symbols: Some(symbols),
            ..
        }) => Ok(symbols.clone()),
        Some(unit) => list(
            unit.input.clone(),
            unit.opaque_size,
            prepared.plan.arch,
            context,
        )
        .map(|(symbols, listed)| {
            contents = Some(listed);
            symbols
        }),
        None => outside_the_link(&prepared.plan.modules[module], prepared.plan.arch, context),
    };
    let (symbols, knowledge) = match found {
        Ok(symbols)
            if contents
                .as_ref()
                .is_some_and(|own| !own.complaints.is_empty()) =>
        {
            (symbols, Knowledge::Only(BTreeSet::new()))
        }
        Ok(symbols) => (symbols, Knowledge::Everything),
        Err(knowledge) => (Symbols::default(), knowledge),
    };
    let (ptx, complaints) = match contents {
        Some(contents) => (Some(contents.ptx.into()), contents.complaints),
        None => (
            own.filter(|unit| unit.kind == CodeKind::Ptx)
                .and_then(|unit| unit.ptx.first().cloned()),
            String::new(),
        ),
    };
    ModuleSymbols {
        module,
        unit,
        is_lto: own.is_some_and(|unit| unit.kind == CodeKind::LtoIr),
        symbols,
        knowledge,
        ptx,
        complaints,
    }
}

/// A module that cannot be linked as it is still shows, by any of its entries, what it would bring.
fn outside_the_link(module: &Module, arch: Arch, context: Context) -> Result<Symbols, Knowledge> {
    let unknown = || Knowledge::Nothing("it could not be read".to_owned());
    let easiest = choose(module.offers.iter().copied(), Purpose::Symbols(arch));
    let easiest = module.file.entry(easiest.ok_or_else(unknown)?.entry);
    if module.pick == Pick::NotRelocatable && easiest.size() > LARGEST_LISTED {
        return Err(unknown());
    }
    symbols_of(easiest, context).ok_or_else(unknown)
}

impl Prepared {
    pub fn has_large_lto_ir(&self) -> bool {
        self.largest_lto_ir() > LARGEST_LISTED
    }

    fn largest_lto_ir(&self) -> u64 {
        let sizes = self.units.iter().map(|unit| unit.opaque_size);
        sizes.max().unwrap_or(0)
    }
}
