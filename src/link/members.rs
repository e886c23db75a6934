//! Selects the modules that go into a link, by the rules of nvlink or of `only-needed`.
//!
//! nvlink links every member of an archive, needed or not. It skips a module that has no code for
//! the target, and fails only if that leaves a symbol undefined.

use std::collections::{HashMap, HashSet, VecDeque};

use super::module::ArchMisfit;
use super::symbols::{symbols_of, symbols_of_unit};
use super::{EntryChoice, InputModule, LinkPlan, LinkerModule};
use crate::inspect::{EntryPurpose, choose};
use crate::model::name::is_runtime_name;
use crate::model::{CodeSymbols, UndefinedSymbol};
use crate::platform::parallel;
use crate::project::is_device_runtime;
use crate::toolkit::ToolContext;

#[derive(Default)]
pub(super) struct ModuleSelection {
    /// Whether each module stays in the plan.
    pub kept: Vec<bool>,
    /// The modules, by index, that nvlink skips for their architecture.
    pub misfits: Vec<(usize, ArchMisfit)>,
    /// The symbols that the kept modules need, and that none of them defines.
    pub missing: Vec<UndefinedSymbol>,
}

/// Selects the modules. `compiled` has the units of the sources.
pub(super) fn select(
    plan: &LinkPlan,
    compiled: &[LinkerModule],
    context: ToolContext,
) -> ModuleSelection {
    let modules = &plan.modules;
    let follows_nvlink = plan.set.follows_nvlink();
    if !follows_nvlink && !modules.iter().any(|module| module.input.only_needed) {
        return ModuleSelection {
            kept: vec![true; modules.len()],
            ..ModuleSelection::default()
        };
    }
    context.stage("choosing archive members");
    let symbols = read_symbols(plan, compiled, context);
    // The symbols of a broken source or a large LTO-IR module are unknown, so it may need anything.
    let is_all_known = symbols.iter().all(Option::is_some);
    let symbols: Vec<CodeSymbols> = symbols.into_iter().map(Option::unwrap_or_default).collect();

    let mut roots = Vec::new();
    for (module, symbols) in modules.iter().zip(&symbols) {
        let is_root = if !module.input.only_needed {
            true
        } else if module.pick == EntryChoice::NotRelocatable {
            false
        } else if is_device_runtime(&module.file.path) {
            // nvJitLink would keep all of its kernels, whereas nvlink drops them.
            !is_all_known
        } else {
            follows_nvlink || !is_all_known || has_kernel(symbols)
        };
        roots.push(is_root);
    }
    let kept = with_providers(roots, &symbols);

    let is_misfit = |index: usize| follows_nvlink && modules[index].lacks_target();
    let (misfits, linked): (Vec<usize>, Vec<usize>) = (0..modules.len())
        .filter(|&index| kept[index])
        .partition(|&index| is_misfit(index));
    let is_anything_linked = linked.iter().any(|&index| {
        let module = &modules[index];
        module.pick != EntryChoice::NotRelocatable && !is_device_runtime(&module.file.path)
    });
    let linked: Vec<&CodeSymbols> = linked.iter().map(|&index| &symbols[index]).collect();
    let mut missing = missing_symbols(&linked);
    // A link for debugging keeps dead code.
    if !plan.options.has("debug") {
        remove_dead_calls(&mut missing, &linked);
    }
    let live: HashSet<&str> = missing.iter().map(|need| need.name.as_str()).collect();
    let mut selection = ModuleSelection {
        kept,
        ..ModuleSelection::default()
    };
    for index in misfits {
        let needed = symbols[index].exported().filter(|name| live.contains(name));
        let needed: Vec<String> = needed.map(str::to_owned).collect();
        let misfit = ArchMisfit {
            is_fatal: !needed.is_empty() || !is_anything_linked,
            has_kernel: has_kernel(&symbols[index]),
            needed,
        };
        selection.misfits.push((index, misfit));
    }
    selection.missing = missing.into_iter().cloned().collect();
    selection
}

fn has_kernel(symbols: &CodeSymbols) -> bool {
    symbols.functions.iter().any(|function| function.kernel)
}

/// Returns each module's symbols, if they are known. Non-relocatable code has none.
fn read_symbols(
    plan: &LinkPlan,
    compiled: &[LinkerModule],
    context: ToolContext,
) -> Vec<Option<CodeSymbols>> {
    let units: HashMap<_, _> = compiled.iter().map(|unit| (unit.module, unit)).collect();
    let modules: Vec<_> = plan.modules.iter().enumerate().collect();
    parallel::map(&modules, |&(index, module): &(usize, &InputModule)| {
        if module.pick == EntryChoice::NotRelocatable {
            return Some(CodeSymbols::default());
        }
        if let Some(unit) = units.get(&index) {
            let own_target = module.compile_target.filter(|_| module.lacks_target());
            let arch = own_target.map_or(plan.arch, |target| target.arch);
            return symbols_of_unit(unit, arch, context);
        }
        let easiest = choose(
            module.candidates.iter().copied(),
            EntryPurpose::Symbols(plan.arch),
        )?;
        symbols_of(module.file.entry(easiest.entry), context)
    })
}

/// Keeps the first module that defines each undefined symbol, until no more can be resolved.
fn with_providers(mut kept: Vec<bool>, modules: &[CodeSymbols]) -> Vec<bool> {
    let mut providers: HashMap<&str, Vec<usize>> = HashMap::new();
    for (index, symbols) in modules.iter().enumerate() {
        for name in symbols.exported() {
            providers.entry(name).or_default().push(index);
        }
    }
    let mut pending: VecDeque<usize> = (0..modules.len()).filter(|&index| kept[index]).collect();
    while let Some(user) = pending.pop_front() {
        for need in &modules[user].undefined {
            if let Some(all) = providers.remove(need.name.as_str())
                && !all.iter().any(|&index| kept[index])
            {
                kept[all[0]] = true;
                pending.push_back(all[0]);
            }
        }
    }
    kept
}

fn missing_symbols<'a>(linked: &[&'a CodeSymbols]) -> Vec<&'a UndefinedSymbol> {
    let mut seen: HashSet<&str> = linked.iter().flat_map(|own| own.exported()).collect();
    let mut missing = Vec::new();
    for need in linked.iter().flat_map(|own| &own.undefined) {
        if need.is_required() && !is_runtime_name(&need.name) && seen.insert(&need.name) {
            missing.push(need);
        }
    }
    missing
}

/// Removes the functions that only dead code calls, which do not fail a link.
fn remove_dead_calls(missing: &mut Vec<&UndefinedSymbol>, linked: &[&CodeSymbols]) {
    if missing.is_empty() {
        return;
    }
    let reached = CodeSymbols::reached_from(linked.iter().copied(), |function| function.kernel);
    let functions = linked.iter().flat_map(|own| &own.functions);
    let callees = functions.flat_map(|function| &function.callees);
    let called: HashSet<&str> = callees.map(String::as_str).collect();
    missing.retain(|need| reached.contains(&*need.name) || !called.contains(&*need.name));
}
