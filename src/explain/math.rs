//! Checks compile options of LTO inputs that take effect only if the link repeats them.

use std::collections::{BTreeMap, BTreeSet};

use super::facts::LinkFacts;
use crate::link::InputModule;
use crate::model::{CodeKind, Diagnostic, DiagnosticCode, SuggestedFix, text};

/// The name of each option, its spelling in a fatbin entry's header, and the linker's default.
const MODES: [(&str, &str, &str); 5] = [
    ("ftz", "-ftz=", "0"),
    ("prec-div", "-prec_div=", "1"),
    ("prec-sqrt", "-prec_sqrt=", "1"),
    ("fma", "-fmad=", "1"),
    ("maxrregcount", "-maxreg ", "none"),
];

/// Returns the value that a module was compiled with. Only a fatbin header records it, so bare
/// LTO-IR gives `None`.
fn recorded<'a>(module: &'a InputModule, flag: &str, default: &'a str) -> Option<&'a str> {
    let entry = &module.file.entries[*module.picked().first()?];
    if entry.kind != CodeKind::LtoIr || entry.options.is_empty() {
        return None;
    }
    match entry.options.split_once(flag) {
        Some((_, rest)) => rest.split(' ').next(),
        None => Some(default),
    }
}

pub(super) fn explain(facts: &LinkFacts) -> Vec<Diagnostic> {
    let in_force = facts.plan.options.with_implied();
    let mut conflicts = Vec::new();
    let mut lost = Vec::new();
    let mut culprits = Vec::new();
    // An option that is given to the link overrides the inputs.
    for (option, flag, default) in MODES
        .into_iter()
        .filter(|(option, ..)| !in_force.has(option))
    {
        let mut by_value: BTreeMap<&str, Vec<&InputModule>> = BTreeMap::new();
        for module in &facts.plan.modules {
            if let Some(value) = recorded(module, flag, default) {
                by_value.entry(value).or_default().push(module);
            }
        }
        let mut sides = Vec::new();
        for (&value, modules) in &by_value {
            sides.push(format!("{value} in {}", labels(modules)));
            if value != default {
                culprits.extend(modules);
                if by_value.len() == 1 {
                    lost.push((option, vec![value.to_owned()]));
                }
            }
        }
        if sides.len() > 1 {
            conflicts.push(format!("{option}: {}", sides.join(", but ")));
        }
    }
    let Some(first) = culprits.first() else {
        return Vec::new();
    };
    let who = labels(&culprits);
    let mut diagnostics = Vec::new();
    if let Some((conflict, others)) = conflicts.split_first() {
        let message = format!("the LTO inputs disagree on {conflict}");
        let mut diagnostic = Diagnostic::warning(DiagnosticCode::MathFlagsConflict, message);
        diagnostic.notes = others.iter().map(|c| format!("and on {c}")).collect();
        let note =
            "nvJitLink mixes them in one kernel silently, whereas nvlink would report an error";
        let help = format!(
            "compile all inputs with the same options: rebuild {who} without --use_fast_math and \
             these options, or the others with them"
        );
        diagnostics.push(diagnostic.note(note).help(help).about(&first.file.path));
    }
    // Some options act at compile time, or do not affect this code, so a trial link decides.
    if !lost.is_empty()
        && let Some(product) = facts.product
        && facts.lookup.depends_on(facts.prepared, &lost, product)
    {
        let flags = lost
            .iter()
            .map(|(option, values)| format!("--{option} {}", values[0]));
        let flags = flags.collect::<Vec<_>>().join(" ");
        let message = format!("the link drops options that {who} had at compile time: {flags}");
        let diagnostic = Diagnostic::warning(DiagnosticCode::MathFlagsLost, message)
            .note("under LTO the code is generated at link time, and only the link's options apply")
            .help(format!("link with {flags}"))
            .fix(SuggestedFix::Options(lost));
        diagnostics.push(diagnostic.about(&first.file.path));
    }
    diagnostics
}

fn labels(modules: &[&InputModule]) -> String {
    let labels: BTreeSet<&str> = modules.iter().map(|module| module.label.as_str()).collect();
    text::list(labels, 3)
}
