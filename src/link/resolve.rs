//! Who defines and who needs each name, worked out by ourselves: the linker's log blames the wrong
//! file, stops at the first fault, and passes over several.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use super::prepare::lto_ir_input;
use super::query::Query;
use super::{Context, Module, Outcome, Pick, Prepared, log, parallel, probe};
use crate::format::ptx;
use crate::inspect::EntryRef;
use crate::model::{Arch, CodeKind, Function, Linkage, Need, Space, Symbols, Variable, name};
use crate::toolkit::Limits;
use crate::toolkit::linker::Input;

/// A larger module is not listed, only asked about names: listing NVSHMEM's 9.6 MB ran past 7 GB.
const LARGEST_LISTED: u64 = 1 << 20;
/// Past this, asking about a function can cost as much as the link itself.
const LARGEST_ASKED_FREELY: u64 = 4 << 20;
const MOST_NAMES_ASKED: usize = 400;
const QUERY_TIME: Duration = Duration::from_secs(60);
const QUERY_MEMORY: u64 = 4 << 30;

/// The driver provides these when the code is loaded.
const RUNTIME_NAMES: [&str; 6] = [
    "vprintf",
    "malloc",
    "free",
    "__assertfail",
    "__profile",
    "vfprintf",
];
const RUNTIME_PREFIXES: [&str; 4] = ["__cuda_syscall", "cnp", "__cuda_sm", "__nv_reservedSMEM"];

/// Whether no input has to define this name.
pub(crate) fn is_runtime_name(name: &str) -> bool {
    RUNTIME_NAMES.contains(&name)
        || RUNTIME_PREFIXES
            .iter()
            .any(|prefix| name.starts_with(prefix))
}

/// What is known of one module's symbols.
pub(crate) struct Holder {
    pub module: usize,
    /// `None` if the module is not in the link, being final, unfit or broken.
    pub unit: Option<usize>,
    pub is_lto: bool,
    pub symbols: Symbols,
    pub knowledge: Knowledge,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Knowledge {
    Everything,
    /// Whether it defines these functions, and no more.
    Only(BTreeSet<String>),
    /// With the reason.
    Nothing(String),
}

#[derive(Clone, Copy)]
pub(crate) enum Symbol<'a> {
    Function(&'a Function),
    Variable(&'a Variable),
}

#[derive(Clone, Copy)]
pub(crate) struct Definition<'a> {
    pub holder: &'a Holder,
    pub symbol: Symbol<'a>,
}

impl<'a> Definition<'a> {
    pub fn name(&self) -> &'a str {
        match self.symbol {
            Symbol::Function(function) => &function.name,
            Symbol::Variable(variable) => &variable.name,
        }
    }

    pub fn linkage(&self) -> Linkage {
        match self.symbol {
            Symbol::Function(function) => function.linkage,
            Symbol::Variable(variable) => variable.linkage,
        }
    }
}

#[derive(Default)]
pub(crate) struct Resolution {
    /// In link order.
    pub holders: Vec<Holder>,
}

impl Holder {
    pub fn definitions(&self) -> impl Iterator<Item = Definition<'_>> {
        let functions = self.symbols.functions.iter().map(Symbol::Function);
        let symbols = functions.chain(self.symbols.variables.iter().map(Symbol::Variable));
        symbols.map(|symbol| Definition {
            holder: self,
            symbol,
        })
    }

    /// What it expects another input to define. An unsized `extern __shared__` array is not that.
    pub fn needs(&self) -> impl Iterator<Item = &Need> {
        let is_dynamic_shared = |need: &Need| need.variable == Some((Space::Shared, 0));
        self.symbols
            .undefined
            .iter()
            .filter(move |need| !need.weak && !is_dynamic_shared(need))
    }
}

impl Resolution {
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

        let holders = parallel(&places, |&(module, unit)| {
            holder(prepared, module, unit, context)
        });
        Self { holders }
    }

    pub fn linked(&self) -> impl Iterator<Item = &Holder> {
        self.holders.iter().filter(|holder| holder.unit.is_some())
    }

    /// The definitions in the link that other inputs can use, by name, in link order.
    pub fn exports(&self) -> HashMap<&str, Vec<Definition<'_>>> {
        let mut exports: HashMap<_, Vec<_>> = HashMap::new();
        for definition in self
            .linked()
            .flat_map(Holder::definitions)
            .filter(|d| d.linkage() != Linkage::Local)
        {
            exports
                .entry(definition.name())
                .or_default()
                .push(definition);
        }
        exports
    }

    /// The functions that some kernel calls, directly or not, and the kernels themselves.
    pub fn reached_from(&self, is_root: impl Fn(&Function) -> bool) -> HashSet<&str> {
        let mut callees: HashMap<&str, Vec<&str>> = HashMap::new();
        let mut pending = Vec::new();
        for function in self.linked().flat_map(|holder| &holder.symbols.functions) {
            callees
                .entry(&function.name)
                .or_default()
                .extend(function.callees.iter().map(String::as_str));
            pending.extend(is_root(function).then_some(function.name.as_str()));
        }
        let mut reached = HashSet::new();
        while let Some(name) = pending.pop() {
            if reached.insert(name) {
                pending.extend(callees.get(name).into_iter().flatten());
            }
        }
        reached
    }

    /// Optimizing even a few of a very large module's functions can take longer than the link, so
    /// it is asked only about what the link leaves in doubt: a call that became indirect, as most
    /// with the wrong prototype do; the C spelling of an undefined name; and what non-LTO inputs
    /// define, which the linker would let it define again in silence.
    pub fn question_large_modules(
        &mut self,
        prepared: &Prepared,
        outcome: &Outcome,
        context: Context,
    ) {
        let limits = query_limits(context.limits);
        let context = Context {
            limits: &limits,
            ..context
        };
        let is_large = |holder: &&mut Holder| matches!(holder.knowledge, Knowledge::Only(_));
        if !self.holders.iter_mut().any(|holder| is_large(&holder)) {
            return;
        }
        let exports = self.exports();
        let needs = self
            .linked()
            .flat_map(Holder::needs)
            .filter(|need| need.variable.is_none() && !need.kernel);
        let lacking = needs
            .map(|need| &need.name)
            .filter(|name| !exports.contains_key(name.as_str()));
        let ptx = outcome
            .product
            .as_ref()
            .and_then(|product| product.ptx.as_deref())
            .unwrap_or_default();
        let has_indirect_call = ptx::has_indirect_call(ptx);
        let is_indirect = |name: &&String| has_indirect_call && ptx.contains(&format!(", {name};"));
        let undefined = outcome
            .reply
            .iter()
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

        for holder in self
            .holders
            .iter_mut()
            .filter(is_large)
            .filter(|_| !names.is_empty())
        {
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
                    let mut functions = ptx::symbols(&text).functions;
                    functions.retain(|function| asked.contains(&function.name));
                    // Optimized as a whole program, they have lost their linkage.
                    functions
                        .iter_mut()
                        .for_each(|function| function.linkage = Linkage::Weak);
                    (holder.symbols.functions, holder.knowledge) =
                        (functions, Knowledge::Only(asked.clone()));
                }
                Err(error) => holder.knowledge = Knowledge::Nothing(error.to_string()),
            }
        }
    }
}

fn query_limits(limits: &Limits) -> Limits {
    Limits {
        timeout: limits.timeout.min(QUERY_TIME),
        memory: Some(QUERY_MEMORY),
        ..limits.clone()
    }
}

fn holder(prepared: &Prepared, module: usize, unit: Option<usize>, context: Context) -> Holder {
    let (is_lto, found) = match unit.map(|unit| &prepared.units[unit]) {
        Some(unit) => match &unit.symbols {
            Some(symbols) => (false, Ok(symbols.clone())),
            None => (
                true,
                list(
                    unit.input.clone(),
                    unit.opaque_size,
                    prepared.plan.arch,
                    context,
                ),
            ),
        },
        None => (
            false,
            outside_the_link(&prepared.plan.modules[module], context),
        ),
    };
    let (symbols, knowledge) = match found {
        Ok(symbols) => (symbols, Knowledge::Everything),
        Err(knowledge) => (Symbols::default(), knowledge),
    };
    Holder {
        module,
        unit,
        is_lto,
        symbols,
        knowledge,
    }
}

/// A module that cannot be linked as it is still shows, by any of its entries, what it would bring.
fn outside_the_link(module: &Module, context: Context) -> Result<Symbols, Knowledge> {
    let unknown = || Knowledge::Nothing("it could not be read".to_owned());
    let entries = module
        .offers
        .iter()
        .map(|offer| module.file.entry(offer.entry));
    let easiest = entries
        .min_by_key(|entry| (entry.kind == CodeKind::LtoIr, entry.size()))
        .ok_or_else(unknown)?;
    if module.pick == Pick::NotRelocatable && easiest.size() > LARGEST_LISTED {
        return Err(unknown());
    }
    symbols_of(easiest, context).ok_or_else(unknown)
}

/// The symbols of any entry, if they can be had at a bounded cost.
pub(crate) fn symbols_of(entry: EntryRef, context: Context) -> Option<Symbols> {
    match entry.kind {
        CodeKind::LtoIr => {
            let limits = query_limits(context.limits);
            list(
                lto_ir_input("input", entry).ok()?,
                entry.size(),
                entry.arch,
                Context {
                    limits: &limits,
                    ..context
                },
            )
            .ok()
        }
        _ => entry.symbols().ok(),
    }
}

fn list(input: Input, size: u64, arch: Arch, context: Context) -> Result<Symbols, Knowledge> {
    if size > LARGEST_LISTED {
        return Err(Knowledge::Only(BTreeSet::new()));
    }
    let query = Query {
        input,
        arch,
        toolchain: context.toolchain,
        limits: context.limits,
    };
    let text = query
        .everything()
        .map_err(|error| Knowledge::Nothing(error.to_string()))?;
    let mut symbols = ptx::symbols(&text);
    symbols
        .functions
        .retain(|function| !probe::is_generated(&function.name));
    symbols
        .undefined
        .retain(|need| !probe::is_generated(&need.name));
    Ok(symbols)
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
