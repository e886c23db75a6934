//! Runs all the rules, in order.

use std::collections::HashSet;

use super::{LinkFacts, ModuleFacts, RuleLookup, extension_warning};
use super::{assembler, debug, misfits, tile_code, unused_options, unused_tables};
use super::{build, compiler, dropped, inputs, instances, linker, lto, math, resources, symbols};
use crate::link::LinkOutcome;
use crate::model::{Diagnostic, DiagnosticCode};
use crate::project::LinkSet;

pub(crate) fn diagnose_compile(
    facts: &ModuleFacts,
    set: &LinkSet,
    lookup: &dyn RuleLookup,
) -> Vec<Diagnostic> {
    let mut all = assembler::warnings(facts, "");
    for source in facts.sources {
        all.extend(extension_warning(&source.file));
        all.extend(compiler::explain(source, lookup));
        all.extend(tile_code::explain_compile(source));
    }
    all.extend(build::explain_compile(set, facts.sources));
    sort_and_dedup(all)
}

pub(crate) fn diagnose_link(facts: &LinkFacts, outcome: Option<&LinkOutcome>) -> Vec<Diagnostic> {
    let causes = [
        symbols::explain(facts),
        resources::explain(facts),
        math::explain(facts),
        dropped::explain(facts),
        assembler::explain(facts),
        assembler::warnings(facts, &facts.log),
        debug::explain(facts),
    ]
    .concat();

    let mut all = inputs::explain(facts);
    all.extend(misfits::explain(facts));
    // An input that is skipped needs no warning if there is already an error about that.
    let is_skipped = |diagnostic: &Diagnostic| {
        matches!(
            diagnostic.code,
            DiagnosticCode::NotRelocatable
                | DiagnosticCode::LlvmOffloadInput
                | DiagnosticCode::HostLtoObject
                | DiagnosticCode::SharedLibraryInput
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
    // A lack of LTO-IR does not matter in an input that should not be linked at all.
    let mut non_lto = lto::explain(facts);
    for cause in &all {
        if matches!(
            cause.code,
            DiagnosticCode::OptixCode | DiagnosticCode::SharedLibraryInput
        ) {
            non_lto.retain(|warning| warning.input != cause.input);
        }
    }
    all.extend(non_lto);
    all.extend(build::explain_link(facts.prepared));
    all.extend(tile_code::explain_linked_sources(facts));
    all.extend(instances::explain(facts));
    all.extend(unused_options::explain(facts));
    all.extend(unused_tables::explain(facts));
    sort_and_dedup(all)
}

fn sort_and_dedup(mut all: Vec<Diagnostic>) -> Vec<Diagnostic> {
    let mut seen = HashSet::new();
    all.retain(|diagnostic| {
        let location = diagnostic.location.as_ref().map(ToString::to_string);
        seen.insert((diagnostic.message.clone(), location))
    });
    all.sort_by_key(|diagnostic| diagnostic.severity);
    all
}
