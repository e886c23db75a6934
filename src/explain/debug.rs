//! Warns about an input that is left over from a debug build.

use std::collections::BTreeSet;

use super::facts::{LinkFacts, short_name};
use crate::link::resolve::ResolvedModule;
use crate::model::{Diagnostic, DiagnosticCode, text};
use crate::project::is_device_runtime;

pub(super) fn explain(facts: &LinkFacts) -> Vec<Diagnostic> {
    let has_code = |module: &&ResolvedModule| {
        (!module.symbols.functions.is_empty() || !module.is_known())
            && !is_device_runtime(facts.path(module))
    };
    let units = &facts.prepared.units;
    let is_debug = |module: &&ResolvedModule| module.unit.is_some_and(|unit| units[unit].is_debug);
    let (debug, release): (Vec<_>, Vec<_>) = facts.linked().filter(has_code).partition(is_debug);
    if debug.is_empty() || release.is_empty() || facts.plan.options.has("debug") {
        return Vec::new();
    }
    let reached = facts.resolution.reached_from(|function| function.kernel);
    let is_reach_known = !reached.is_empty() && facts.linked().all(ResolvedModule::is_known);
    let mut diagnostics = Vec::new();
    for module in debug {
        let functions = module.function_names();
        let used = functions.filter(|name| !is_reach_known || reached.contains(name));
        let names = text::list(used.map(short_name).collect::<BTreeSet<_>>(), 2);
        if names.is_empty() {
            continue;
        }
        let label = facts.label(module);
        let message =
            format!("{label} was built with -G, unlike other inputs, so {names} is not optimized");
        let help = format!(
            "rebuild {label} without -G; -lineinfo gives line numbers without the slowdown"
        );
        let warning = Diagnostic::warning(DiagnosticCode::DebugInput, message)
            .note("debug code has two to three times the instructions");
        diagnostics.push(warning.help(help).about(facts.path(module)));
    }
    diagnostics
}
