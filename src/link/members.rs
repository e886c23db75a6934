//! Leaving out the archive members that would add nothing to a link but warnings and time.

use std::collections::HashSet;

use super::resolve::symbols_of;
use super::{Context, Module, Pick, import, parallel};
use crate::model::{CodeKind, Linkage, Symbols};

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
    let mut kept: Vec<bool> = modules.iter().zip(&symbols).map(is_root).collect();
    loop {
        let in_link = || {
            symbols
                .iter()
                .zip(&kept)
                .filter(|(_, kept)| **kept)
                .map(|(symbols, _)| symbols)
        };
        let defined: HashSet<&str> = in_link().flat_map(exported).collect();
        let needs = in_link()
            .flat_map(|symbols| &symbols.undefined)
            .map(|need| need.name.as_str());
        let lacking: HashSet<&str> = needs.filter(|name| !defined.contains(name)).collect();
        let provides = |&index: &usize| {
            !kept[index] && exported(&symbols[index]).any(|name| lacking.contains(name))
        };
        match (0..modules.len()).find(provides) {
            Some(index) => kept[index] = true,
            None => break,
        }
    }
    let mut kept = kept.into_iter();
    modules.retain(|_| kept.next() == Some(true));
}

fn exported(symbols: &Symbols) -> impl Iterator<Item = &str> {
    let functions = symbols
        .functions
        .iter()
        .map(|function| (function.linkage, &function.name));
    let all = functions.chain(
        symbols
            .variables
            .iter()
            .map(|variable| (variable.linkage, &variable.name)),
    );
    all.filter(|(linkage, _)| *linkage != Linkage::Local)
        .map(|(_, name)| name.as_str())
}
