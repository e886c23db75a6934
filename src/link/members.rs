//! Selects the archive members that a link needs. The others would add only warnings and time.

use std::collections::{HashMap, VecDeque};

use super::symbols::{symbols_of, symbols_of_unit};
use super::{EntryChoice, InputModule, LinkPlan, LinkerModule};
use crate::inspect::{EntryPurpose, choose};
use crate::model::CodeSymbols;
use crate::platform::parallel;
use crate::project::is_device_runtime;
use crate::toolkit::ToolContext;

/// Returns whether to keep each module. `compiled` has the units of the sources.
///
/// A module of an `only_needed` input is kept if it defines a symbol that is used, or has a kernel.
/// nvlink keeps those too, as host code may launch them.
pub(super) fn needed(
    plan: &LinkPlan,
    compiled: &[LinkerModule],
    context: ToolContext,
) -> Vec<bool> {
    let is_optional = |module: &InputModule| module.input.only_needed;
    let is_possible =
        |module: &InputModule| !is_optional(module) || module.pick != EntryChoice::NotRelocatable;
    let possible: Vec<bool> = plan.modules.iter().map(is_possible).collect();
    if !plan.modules.iter().any(is_optional) {
        return possible;
    }
    context.stage("choosing archive members");
    let units: HashMap<_, _> = compiled.iter().map(|unit| (unit.module, unit)).collect();
    let modules: Vec<_> = plan.modules.iter().enumerate().collect();
    let symbols = parallel::map(&modules, |&(index, module)| {
        if !possible[index] {
            return Some(CodeSymbols::default());
        }
        if let Some(unit) = units.get(&index) {
            return symbols_of_unit(unit, plan.arch, context);
        }
        let easiest = choose(
            module.candidates.iter().copied(),
            EntryPurpose::Symbols(plan.arch),
        )?;
        symbols_of(module.file.entry(easiest.entry), context)
    });
    // The symbols of a broken source or a large LTO-IR module are unknown, so all members are kept.
    let Some(symbols) = symbols.into_iter().collect::<Option<Vec<CodeSymbols>>>() else {
        return possible;
    };
    let is_root = |(module, symbols): (&InputModule, &CodeSymbols)| {
        let has_kernel = symbols.functions.iter().any(|function| function.kernel);
        !is_optional(module) || (has_kernel && !is_device_runtime(&module.file.path))
    };
    let roots = plan.modules.iter().zip(&symbols).map(is_root);
    with_providers(roots.collect(), &symbols)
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
