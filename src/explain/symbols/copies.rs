//! Copies of an inline function, a template or an inline variable that differ. The first serves all.

use crate::explain::facts::{Facts, readable};
use crate::link::resolve::{Clash, Difference};
use crate::model::text;
use crate::model::{Code, Diagnostic, Severity};
use crate::source::MentionKind;

/// One for each pair of inputs.
pub(super) fn explain(facts: &Facts) -> Vec<Diagnostic> {
    let pairs = facts
        .resolution
        .clashes
        .chunk_by(|a, b| a.holders == b.holders);
    pairs.map(|clashes| of_pair(facts, clashes)).collect()
}

fn of_pair(facts: &Facts, clashes: &[Clash]) -> Diagnostic {
    let worst = &clashes[0];
    let [first, other] = worst
        .holders
        .map(|holder| &facts.resolution.holders[holder]);
    let mut names = Vec::from_iter(clashes.iter().map(|clash| readable(&clash.name)));
    names.dedup();
    let message = format!(
        "{} and {} have different copies of {}",
        facts.label(first),
        facts.label(other),
        text::list(names, 3)
    );
    let same_name = "two types of one name are the usual cause: rename one, or put it into an unnamed namespace";
    let own_copy =
        "build both with the same macros, or give each its own: make it static, or rename one";
    let (severity, how, help) = match worst.difference {
        Difference::KernelParameters => (
            Severity::Error,
            "their parameters have different sizes",
            same_name,
        ),
        Difference::Prototype => (
            Severity::Warning,
            "their parameters or results have different sizes",
            same_name,
        ),
        Difference::Size => (Severity::Warning, "they have different sizes", own_copy),
        Difference::Value => (
            Severity::Warning,
            "they start with different values",
            own_copy,
        ),
        Difference::Code => (Severity::Warning, "their PTX differs", own_copy),
    };
    let rebuild = match facts.labels(
        [first, other]
            .into_iter()
            .filter(|holder| facts.source(holder).is_none()),
    ) {
        none if none.is_empty() => none,
        labels => format!("; then rebuild {labels}"),
    };
    let mut diagnostic = Diagnostic::new(severity, Code::WeakDefinitionsDiffer, message)
        .note(format!(
            "{how}, and the linker keeps one copy for both inputs"
        ))
        .help(format!("{help}{rebuild}"));
    diagnostic
        .symbols
        .extend(clashes[1..].iter().map(|clash| clash.name.clone()));
    facts.pin(diagnostic, other, &worst.name, MentionKind::Definition)
}
