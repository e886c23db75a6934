//! All the rules, in order.

use std::collections::HashSet;

use super::{Facts, Lookup, ModuleFacts, misleading_name};
use super::{assembler, debug, unused_options};
use super::{build, compiler, dropped, inputs, instances, linker, lto, math, resources, symbols};
use crate::link::Outcome;
use crate::model::{Code, Diagnostic};
use crate::project::LinkSet;

pub(crate) fn diagnose_compile(
    facts: &ModuleFacts,
    set: &LinkSet,
    lookup: &dyn Lookup,
) -> Vec<Diagnostic> {
    let mut all = assembler::remarks(facts, "");
    for source in facts.sources {
        all.extend(misleading_name(&source.file));
        all.extend(compiler::explain(source, lookup));
    }
    all.extend(build::explain_compile(set, facts.sources));
    sorted_without_repeats(all)
}

pub(crate) fn diagnose_link(facts: &Facts, outcome: Option<&Outcome>) -> Vec<Diagnostic> {
    let causes = [
        symbols::explain(facts),
        resources::explain(facts),
        math::explain(facts),
        dropped::explain(facts),
        assembler::explain(facts),
        assembler::remarks(facts, &facts.log),
        debug::explain(facts),
    ]
    .concat();

    let mut all = inputs::explain(facts);
    // A final input that has broken the link needs no warning that it might.
    let is_skipped = |diagnostic: &Diagnostic| {
        matches!(
            diagnostic.code,
            Code::NotRelocatable | Code::LlvmOffloadInput | Code::SharedLibraryInput
        )
    };
    for cause in causes.iter().filter(|cause| is_skipped(cause)) {
        all.retain(|warning| !is_skipped(warning) || warning.input != cause.input);
    }
    for source in facts.sources {
        all.extend(compiler::explain(source, facts.lookup));
    }
    let unexplained = linker::explain(facts, outcome, &causes);
    all.extend(causes.into_iter().chain(unexplained));
    // That an input has no LTO-IR does not matter if it has no place in the link.
    let mut opaque = lto::explain(facts);
    for cause in &all {
        if matches!(cause.code, Code::OptixCode | Code::SharedLibraryInput) {
            opaque.retain(|warning| warning.input != cause.input);
        }
    }
    all.extend(opaque);
    all.extend(build::explain_link(facts.prepared));
    all.extend(instances::explain(facts));
    all.extend(unused_options::explain(facts));
    sorted_without_repeats(all)
}

fn sorted_without_repeats(mut all: Vec<Diagnostic>) -> Vec<Diagnostic> {
    let mut seen = HashSet::new();
    all.retain(|diagnostic| {
        let location = diagnostic.location.as_ref().map(ToString::to_string);
        seen.insert((diagnostic.message.clone(), location))
    });
    all.sort_by_key(|diagnostic| diagnostic.severity);
    all
}
