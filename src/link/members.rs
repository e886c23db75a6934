//! Leaving out the archive members that would add nothing to a link but warnings and time.

use std::collections::{HashMap, VecDeque};

use super::resolve::symbols_of;
use super::{Module, Pick, import, parallel};
use crate::model::{CodeKind, Symbols};
use crate::toolkit::Context;

/// Keeps, of the inputs marked `only_needed`, the modules that define something that the rest use,
/// and those with kernels: nvlink keeps these too, as host code may launch them.
pub(super) fn retain_needed(modules: &mut Vec<Module>, context: Context) {
    let is_optional = |module: &Module| module.input.only_needed;
    if !modules.iter().any(is_optional) {
        return;
    }
    modules.retain(|module| !is_optional(module) || module.pick != Pick::NotRelocatable);
    context.stage("choosing archive members");
    // What a source or a large LTO-IR module needs is unknown at this point, so then all stay.
    let symbols = parallel(modules, |module| {
        let entries = module
            .offers
            .iter()
            .map(|offer| module.file.entry(offer.entry));
        let easiest = entries.min_by_key(|entry| {
            (
                entry.kind == CodeKind::LtoIr,
                !module.picked().contains(&entry.index),
            )
        });
        symbols_of(easiest?, context)
    });
    let Some(symbols) = symbols.into_iter().collect::<Option<Vec<Symbols>>>() else {
        return;
    };

    let is_root = |(module, symbols): (&Module, &Symbols)| {
        let has_kernel = symbols.functions.iter().any(|function| function.kernel);
        !is_optional(module) || (has_kernel && !import::is_device_runtime(&module.file.path))
    };
    let roots = modules.iter().zip(&symbols).map(is_root).collect();
    let mut kept = with_providers(roots, &symbols).into_iter();
    modules.retain(|_| kept.next() == Some(true));
}

/// Adds the first module that defines each name that the kept ones lack, until they lack none.
fn with_providers(mut kept: Vec<bool>, modules: &[Symbols]) -> Vec<bool> {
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
