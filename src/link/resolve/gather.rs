//! Reads each module's symbols from its symbol table, or for LTO-IR by querying the linker.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::{ResolvedModule, SymbolCoverage, SymbolResolution};
use crate::format::ptx;
use crate::inspect::{EntryPurpose, choose};
use crate::link::query::LtoQuery;
use crate::link::symbols::{MAX_LISTED_SIZE, list, query_limits, symbols_of};
use crate::link::{EntryChoice, InputModule, LinkOutcome, PreparedLink, log, probe};
use crate::model::name::is_runtime_name;
use crate::model::{Arch, CodeKind, CodeSymbols, Linkage, name};
use crate::platform::parallel;
use crate::toolkit::ToolContext;

/// Beyond this size, querying one function can cost as much as the link itself.
const MAX_CHEAP_QUERY_SIZE: u64 = 4 << 20;
const MAX_NAMES_QUERIED: usize = 400;

impl SymbolResolution {
    /// Wraps the symbols of one cubin that was compiled without a link.
    pub fn of_module(symbols: CodeSymbols, ptx: Option<Arc<str>>) -> Self {
        let module = ResolvedModule {
            index: 0,
            unit: Some(0),
            is_lto: false,
            symbols,
            coverage: SymbolCoverage::Complete,
            ptx,
            assembler_errors: String::new(),
        };
        Self {
            modules: vec![module],
            clashes: Vec::new(),
        }
    }

    pub fn new(prepared: &PreparedLink, context: ToolContext) -> Self {
        let limits = &query_limits(context.limits);
        let context = ToolContext { limits, ..context };
        let modules = prepared.units.iter().map(|unit| unit.module);
        let mut places: Vec<_> = modules.clone().zip((0..).map(Some)).collect();
        let has_unit: HashSet<usize> = modules.collect();
        let outside = (0..prepared.plan.modules.len()).filter(|module| !has_unit.contains(module));
        places.extend(outside.map(|module| (module, None)));
        places.sort_unstable();

        let modules = parallel::map(&places, |&(module, unit)| {
            read_symbols(prepared, module, unit, context)
        });
        let mut resolution = Self {
            modules,
            clashes: Vec::new(),
        };
        resolution.clashes = resolution.differing_copies(prepared);
        resolution
    }

    /// Queries the modules that are too large to list. Optimizing even a few of their functions can
    /// take longer than the link, so only the names in doubt are queried.
    pub fn query_large_modules(
        &mut self,
        prepared: &PreparedLink,
        outcome: Option<&LinkOutcome>,
        context: ToolContext,
    ) {
        let limits = &query_limits(context.limits);
        let context = ToolContext { limits, ..context };
        let is_large = |module: &ResolvedModule| matches!(module.coverage, SymbolCoverage::Only(_));
        if !self.modules.iter().any(is_large) {
            return;
        }
        let queried = self.names_in_doubt(prepared, outcome);
        let names: Vec<String> = queried.iter().cloned().collect();
        for module in self.modules.iter_mut().filter(|module| is_large(module)) {
            let Some(unit) = module.unit else { continue };
            // If there was no link, only a module that the assembler rejected is worth the time.
            let is_refused = !module.assembler_errors.is_empty();
            if names.is_empty() || (outcome.is_none() && !is_refused) {
                continue;
            }
            let input = prepared.units[unit].input.clone();
            match LtoQuery::new(input, prepared.plan.arch, context).optimize_only(&names) {
                Ok(text) => {
                    let CodeSymbols {
                        mut functions,
                        mut undefined,
                        ..
                    } = ptx::symbols(&text);
                    // The assembler's first error hides what else the module needs.
                    if is_refused {
                        let known = &mut module.symbols.undefined;
                        undefined.retain(|need| {
                            let is_new = known.iter().all(|own| own.name != need.name);
                            is_new
                                && !queried.contains(&need.name)
                                && !probe::is_generated(&need.name)
                        });
                        known.append(&mut undefined);
                    }
                    functions.retain(|function| {
                        queried.contains(&function.name)
                            || (is_refused && !probe::is_generated(&function.name))
                    });
                    // Whole-program optimization has erased the functions' real linkage.
                    for function in &mut functions {
                        function.linkage = match queried.contains(&function.name) {
                            true => Linkage::Weak,
                            false => Linkage::Local,
                        };
                    }
                    module.ptx = Some(text.into());
                    module.symbols.functions = functions;
                    module.coverage = SymbolCoverage::Only(queried.clone());
                }
                Err(error) => module.coverage = SymbolCoverage::Unlisted(error.to_string()),
            }
        }
    }

    /// Returns the names that the link leaves in doubt: calls that became indirect, as most with
    /// a wrong prototype do; the C spelling of undefined symbols; and the definitions of non-LTO
    /// inputs, which the linker would silently let a large module define again.
    fn names_in_doubt(
        &self,
        prepared: &PreparedLink,
        outcome: Option<&LinkOutcome>,
    ) -> BTreeSet<String> {
        let exports = self.exports();
        let product = outcome.and_then(|outcome| outcome.product.as_ref());
        let ptx = product.and_then(|code| code.ptx.as_deref()).unwrap_or("");
        let has_indirect_call = ptx::has_indirect_call(ptx);
        let is_cheap = prepared.largest_lto_ir() <= MAX_CHEAP_QUERY_SIZE;
        let mut names = Vec::new();
        for need in self.linked().flat_map(ResolvedModule::required_symbols) {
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
        for module in self.linked().filter(|module| !module.is_lto) {
            let functions = module.symbols.functions.iter();
            let strong = functions.filter(|f| f.linkage == Linkage::Global && !f.kernel);
            names.extend(strong.map(|f| f.name.clone()));
        }
        names.into_iter().take(MAX_NAMES_QUERIED).collect()
    }
}

fn read_symbols(
    prepared: &PreparedLink,
    module: usize,
    index: Option<usize>,
    context: ToolContext,
) -> ResolvedModule {
    let plan = &prepared.plan;
    let unit = index.map(|index| &prepared.units[index]);
    let ptx_unit = unit.filter(|unit| unit.kind == CodeKind::Ptx);
    let mut ptx = ptx_unit.and_then(|unit| unit.ptx.first().cloned());
    let mut assembler_errors = String::new();
    let found = if let Some(unit) = unit {
        unit.symbols.clone().map(Ok).unwrap_or_else(|| {
            let (symbols, listed) = list(unit.input.clone(), unit.lto_ir_size, plan.arch, context)?;
            ptx = Some(listed.ptx.into());
            assembler_errors = listed.assembler_errors;
            Ok(symbols)
        })
    } else {
        unlinked_symbols(&plan.modules[module], plan.arch, context)
    };
    let (symbols, coverage) = match found {
        Ok(symbols) if assembler_errors.is_empty() => (symbols, SymbolCoverage::Complete),
        Ok(symbols) => (symbols, SymbolCoverage::Only(BTreeSet::new())),
        Err(coverage) => (CodeSymbols::default(), coverage),
    };
    ResolvedModule {
        index: module,
        unit: index,
        is_lto: unit.is_some_and(|unit| unit.kind == CodeKind::LtoIr),
        symbols,
        coverage,
        ptx,
        assembler_errors,
    }
}

/// Reads the symbols of a module that cannot be linked, from whichever entry is cheapest.
fn unlinked_symbols(
    module: &InputModule,
    arch: Arch,
    context: ToolContext,
) -> Result<CodeSymbols, SymbolCoverage> {
    let unknown = || SymbolCoverage::Unlisted("it could not be read".to_owned());
    let easiest = choose(
        module.candidates.iter().copied(),
        EntryPurpose::Symbols(arch),
    );
    let easiest = module.file.entry(easiest.ok_or_else(unknown)?.entry);
    if module.pick == EntryChoice::NotRelocatable && easiest.size() > MAX_LISTED_SIZE {
        return Err(unknown());
    }
    symbols_of(easiest, context).ok_or_else(unknown)
}

impl PreparedLink {
    pub fn has_large_lto_ir(&self) -> bool {
        self.largest_lto_ir() > MAX_LISTED_SIZE
    }

    fn largest_lto_ir(&self) -> u64 {
        let sizes = self.units.iter().map(|unit| unit.lto_ir_size);
        sizes.max().unwrap_or(0)
    }
}
