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
    let is_echo = |warning: &Diagnostic| {
        let is_left_out = |code| {
            matches!(
                code,
                Code::NotRelocatable | Code::LlvmOffloadInput | Code::SharedLibraryInput
            )
        };
        is_left_out(warning.code)
            && causes
                .iter()
                .any(|cause| is_left_out(cause.code) && cause.input == warning.input)
    };
    all.retain(|diagnostic| !is_echo(diagnostic));
    all.extend(
        facts
            .prepared
            .compiled
            .iter()
            .flat_map(|compiled| compiler::explain(compiled, facts.lookup)),
    );
    let unexplained = linker::explain(facts, outcome, &causes);
    all.extend(causes.into_iter().chain(unexplained));
    // That an input has no LTO-IR does not matter if it has no place in the link.
    let covers = |cause: &Diagnostic, warning: &Diagnostic| {
        cause.input == warning.input
            && matches!(cause.code, Code::OptixCode | Code::SharedLibraryInput)
    };
    let mut opaque = lto::explain(facts);
    opaque.retain(|warning| !all.iter().any(|cause| covers(cause, warning)));
    all.extend(opaque);
    all.extend(build::explain_link(facts.prepared));
    all.extend(instances::explain(facts));
    all.extend(unused_options::explain(facts));
    sorted_without_repeats(all)
}

fn sorted_without_repeats(mut all: Vec<Diagnostic>) -> Vec<Diagnostic> {
    let mut seen = HashSet::new();
    all.retain(|diagnostic| {
        seen.insert((
            diagnostic.message.clone(),
            diagnostic.location.as_ref().map(ToString::to_string),
        ))
    });
    all.sort_by_key(|diagnostic| diagnostic.severity);
    all
}
