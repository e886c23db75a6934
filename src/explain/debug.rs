//! An input that is left over from a debug build.

use std::collections::BTreeSet;

use super::facts::{Facts, readable};
use crate::link::resolve::ModuleSymbols;
use crate::model::{Code, Diagnostic};
use crate::model::{name, text};
use crate::project::is_device_runtime;

pub(super) fn explain(facts: &Facts) -> Vec<Diagnostic> {
    let has_code = |holder: &&ModuleSymbols| {
        (!holder.symbols.functions.is_empty() || !holder.is_known())
            && !is_device_runtime(facts.path(holder))
    };
    let is_debug = |holder: &&ModuleSymbols| {
        holder
            .unit
            .is_some_and(|unit| facts.prepared.units[unit].is_debug)
    };
    let (debug, release): (Vec<_>, Vec<_>) = facts
        .resolution
        .linked()
        .filter(has_code)
        .partition(is_debug);
    if debug.is_empty() || release.is_empty() || facts.plan.options.has("debug") {
        return Vec::new();
    }
    let reached = facts.resolution.reached_from(|function| function.kernel);
    let is_used = |name: &&str| {
        reached.contains(name)
            || !facts.resolution.linked().all(ModuleSymbols::is_known)
            || reached.is_empty()
    };
    let warn = |holder: &ModuleSymbols| {
        let functions = holder
            .symbols
            .functions
            .iter()
            .map(|function| function.name.as_str())
            .filter(is_used);
        let names = BTreeSet::from_iter(
            functions.map(|function| readable(&name::without_parameters(function))),
        );
        let label = facts.label(holder);
        let message = format!(
            "{label} was built with -G, unlike other inputs, so {} is not optimized",
            text::list(Some(&names).filter(|names| !names.is_empty())?, 2)
        );
        Some(
            Diagnostic::warning(Code::DebugInput, message)
                .note("debug code has two to three times the instructions")
                .help(format!(
                    "rebuild {label} without -G; -lineinfo keeps the lines and the speed"
                ))
                .about(facts.path(holder)),
        )
    };
    debug.into_iter().filter_map(warn).collect()
}
