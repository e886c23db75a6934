//! Getting each module's symbols: from its own tables, or for LTO-IR by asking the linker.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::{Knowledge, ModuleSymbols, Resolution};
use crate::format::ptx;
use crate::inspect::{Purpose, choose};

use crate::link::query::Query;
use crate::link::symbols::{LARGEST_LISTED, list, query_limits, symbols_of};
use crate::link::{Module, Outcome, Pick, Prepared, log, probe};

use crate::model::name::is_runtime_name;
use crate::model::{Arch, CodeKind, Linkage, Symbols, name};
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
        let limits = &query_limits(context.limits);
        let context = Context { limits, ..context };
        let modules = prepared.units.iter().map(|unit| unit.module);
        let mut places: Vec<_> = modules.clone().zip((0..).map(Some)).collect();
        let has_unit: HashSet<usize> = modules.collect();
        let outside = (0..prepared.plan.modules.len()).filter(|module| !has_unit.contains(module));
        places.extend(outside.map(|module| (module, None)));
        places.sort_unstable();

        let holders = parallel::map(&places, |&(module, unit)| {
            read_symbols(prepared, module, unit, context)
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
        let limits = &query_limits(context.limits);
        let context = Context { limits, ..context };
        let is_large = |holder: &ModuleSymbols| matches!(holder.knowledge, Knowledge::Only(_));
        if !self.holders.iter().any(is_large) {
            return;
        }
        let asked = self.names_in_doubt(prepared, outcome);
        let names: Vec<String> = asked.iter().cloned().collect();
        for holder in self.holders.iter_mut().filter(|holder| is_large(holder)) {
            let Some(unit) = holder.unit else { continue };
            // With no link, only a module that the assembler refused is worth the time.
            let is_refused = !holder.complaints.is_empty();
            if names.is_empty() || (outcome.is_none() && !is_refused) {
                continue;
            }
            let input = prepared.units[unit].input.clone();
            match Query::new(input, prepared.plan.arch, context).about(&names) {
                Ok(text) => {
                    let mut functions = ptx::symbols(&text).functions;
                    functions.retain(|function| {
                        asked.contains(&function.name)
                            || (is_refused && !probe::is_generated(&function.name))
                    });
                    // Optimized as a whole program, they have lost their linkage.
                    for function in &mut functions {
                        function.linkage = match asked.contains(&function.name) {
                            true => Linkage::Weak,
                            false => Linkage::Local,
                        };
                    }
                    holder.ptx = Some(text.into());
                    holder.symbols.functions = functions;
                    holder.knowledge = Knowledge::Only(asked.clone());
                }
                Err(error) => holder.knowledge = Knowledge::Nothing(error.to_string()),
            }
        }
    }

    fn names_in_doubt(&self, prepared: &Prepared, outcome: Option<&Outcome>) -> BTreeSet<String> {
        let exports = self.exports();
        let product = outcome.and_then(|outcome| outcome.product.as_ref());
        let ptx = product.and_then(|code| code.ptx.as_deref()).unwrap_or("");
        let has_indirect_call = ptx::has_indirect_call(ptx);
        let is_cheap = prepared.largest_lto_ir() <= LARGEST_ASKED_FREELY;
        let mut names = Vec::new();
        for need in self.linked().flat_map(ModuleSymbols::needs) {
            let name = need.name.as_str();
            let is_device_function = need.variable.is_none() && !need.kernel;
            let is_unresolved = !exports.contains_key(name) && !is_runtime_name(name);
            let is_indirect = || has_indirect_call && ptx.contains(&format!(", {name};"));
            if is_device_function && is_unresolved && (is_cheap || is_indirect()) {
                names.push(name.to_owned());
            }
        }
        if let Some(Ok(reply)) = outcome.map(|outcome| &outcome.reply) {
            let undefined = log::undefined_names(reply);
            names.extend(undefined.into_iter().map(name::identifier));
        }
        for holder in self.linked().filter(|holder| !holder.is_lto) {
            let functions = holder.symbols.functions.iter();
            let strong = functions.filter(|f| f.linkage == Linkage::Global && !f.kernel);
            names.extend(strong.map(|f| f.name.clone()));
        }
        names.into_iter().take(MOST_NAMES_ASKED).collect()
    }
}

fn read_symbols(
    prepared: &Prepared,
    module: usize,
    index: Option<usize>,
    context: Context,
) -> ModuleSymbols {
    let plan = &prepared.plan;
    let unit = index.map(|index| &prepared.units[index]);
    let ptx_unit = unit.filter(|unit| unit.kind == CodeKind::Ptx);
    let mut ptx = ptx_unit.and_then(|unit| unit.ptx.first().cloned());
    let mut complaints = String::new();
    let found = if let Some(unit) = unit {
        unit.symbols.clone().map(Ok).unwrap_or_else(|| {
            let (symbols, listed) = list(unit.input.clone(), unit.opaque_size, plan.arch, context)?;
            ptx = Some(listed.ptx.into());
            complaints = listed.complaints;
            Ok(symbols)
        })
    } else {
        outside_the_link(&plan.modules[module], plan.arch, context)
    };
    let (symbols, knowledge) = match found {
        Ok(symbols) if complaints.is_empty() => (symbols, Knowledge::Everything),
        Ok(symbols) => (symbols, Knowledge::Only(BTreeSet::new())),
        Err(knowledge) => (Symbols::default(), knowledge),
    };
    ModuleSymbols {
        module,
        unit: index,
        is_lto: unit.is_some_and(|unit| unit.kind == CodeKind::LtoIr),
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
