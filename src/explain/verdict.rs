//! All the rules, in order.

use std::collections::HashSet;

use super::facts::Facts;
use super::{build, compiler, dropped, inputs, instances, linker, lto, math, resources, symbols};
use crate::link::Outcome;
use crate::model::{Code, Diagnostic};

pub(crate) fn diagnose(facts: &Facts, outcome: Option<&Outcome>) -> Vec<Diagnostic> {
    // With no link, a name that is missing is the compiler's to report, or is for a later link.
    let rules: &[fn(&Facts) -> Vec<Diagnostic>] = match facts.plan.is_unlinked() {
        true => &[],
        false => &[
            symbols::explain,
            resources::explain,
            math::explain,
            dropped::explain,
        ],
    };
    let causes: Vec<Diagnostic> = rules.iter().flat_map(|rule| rule(facts)).collect();

    let mut all = inputs::explain(facts.prepared);
    // A final input that has broken the link needs no warning that it might.
    let is_echo = |warning: &Diagnostic| {
        warning.code == Code::NotRelocatable
            && causes
                .iter()
                .any(|cause| (cause.code, &cause.input) == (warning.code, &warning.input))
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
    let unexplained = linked.map(|outcome| linker::explain(facts, outcome, &causes));
    all.extend(causes.into_iter().chain(unexplained.unwrap_or_default()));
    all.extend(lto::explain(facts.prepared, facts.product));
    all.extend(build::explain(facts.prepared));
    all.extend(instances::explain(facts));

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
