//! All the rules, in order.

use std::collections::HashSet;

use super::facts::Facts;
use super::{assembler, debug, unused_options};
use super::{build, compiler, dropped, inputs, instances, linker, lto, math, resources, symbols};
use crate::link::Outcome;
use crate::model::{Code, Diagnostic};

pub(crate) fn diagnose(facts: &Facts, outcome: Option<&Outcome>) -> Vec<Diagnostic> {
    // With no link, a name that is missing is the compiler's to report, or is for a later link.
    let rules: &[fn(&Facts) -> Vec<Diagnostic>] = match facts.plan.is_unlinked() {
        true => &[assembler::remarks],
        false => &[
            symbols::explain,
            resources::explain,
            math::explain,
            dropped::explain,
            assembler::explain,
            assembler::remarks,
            debug::explain,
        ],
    };
    let causes: Vec<Diagnostic> = rules.iter().flat_map(|rule| rule(facts)).collect();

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
    let linked = outcome.filter(|outcome| !facts.plan.is_unlinked() || outcome.reply.is_err());
    let unexplained = linker::explain(facts, linked, &causes);
    all.extend(causes.into_iter().chain(unexplained));
    // That an input has no LTO-IR does not matter if it has no place in the link.
    let covers = |cause: &Diagnostic, warning: &Diagnostic| {
        cause.input == warning.input
            && matches!(cause.code, Code::OptixCode | Code::SharedLibraryInput)
    };
    let mut opaque = lto::explain(facts);
    opaque.retain(|warning| !all.iter().any(|cause| covers(cause, warning)));
    all.extend(opaque);
    all.extend(build::explain(facts.prepared));
    all.extend(instances::explain(facts));
    all.extend(unused_options::explain(facts));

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
