//! Reports differing copies of an inline function, template or inline variable, of which the linker
//! keeps only the first.

use crate::explain::facts::{LinkFacts, readable};
use crate::link::resolve::{CopyDifference, CopyMismatch};
use crate::model::{Diagnostic, DiagnosticCode, Severity, text};
use crate::source::MentionKind;

/// Returns one diagnostic for each pair of inputs.
pub(super) fn explain(facts: &LinkFacts) -> Vec<Diagnostic> {
    let clashes = &facts.resolution.clashes;
    let pairs = clashes.chunk_by(|a, b| a.modules == b.modules);
    pairs.map(|clashes| of_pair(facts, clashes)).collect()
}

fn of_pair(facts: &LinkFacts, clashes: &[CopyMismatch]) -> Diagnostic {
    let worst = &clashes[0];
    let [first, other] = worst.modules.map(|index| &facts.resolution.modules[index]);
    let mut names: Vec<_> = clashes.iter().map(|clash| readable(&clash.name)).collect();
    names.dedup();
    let message = format!(
        "{} and {} have different copies of {}",
        facts.label(first),
        facts.label(other),
        text::list(names, 3)
    );
    let same_name = "two types with the same name are the usual cause: rename one, or put it into an unnamed namespace";
    let own_copy =
        "build both with the same macros, or give each its own copy: make it static, or rename one";
    let (how, help) = match worst.difference {
        CopyDifference::KernelParameters => ("their parameters have different sizes", same_name),
        CopyDifference::Prototype => ("the copies differ in parameter or return size", same_name),
        CopyDifference::Size => ("they have different sizes", own_copy),
        CopyDifference::Value => ("they have different initial values", own_copy),
        CopyDifference::Code => ("their PTX differs", own_copy),
    };
    let severity = match worst.difference {
        CopyDifference::KernelParameters => Severity::Error,
        _ => Severity::Warning,
    };
    let note = format!("{how}, and the linker keeps one copy for both inputs");
    let rebuild = facts.rebuild_advice("; then", &[first, other]);
    let mut diagnostic = Diagnostic::new(severity, DiagnosticCode::WeakDefinitionsDiffer, message)
        .note(note)
        .help(format!("{help}{rebuild}"));
    diagnostic.symbols = clashes[1..].iter().map(|c| c.name.clone()).collect();
    facts.point_at(diagnostic, other, &worst.name, MentionKind::Definition)
}
