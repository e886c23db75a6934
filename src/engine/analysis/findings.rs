//! Removes duplicates from the findings of many functions.

use std::collections::HashMap;

use super::FunctionAnalysis;
use crate::model::{Diagnostic, DiagnosticCode, name, text};

/// Returns each finding once, warnings first, with the index of the first analysis that has it.
///
/// One edit fixes a line for every architecture, template instance and caller, so these share one
/// finding. Spills, which depend on the whole function, and findings with no line are per function.
pub(crate) fn distinct_findings<'a>(
    analyses: impl IntoIterator<Item = &'a FunctionAnalysis>,
) -> Vec<(usize, Diagnostic)> {
    let mut distinct: Vec<(usize, Diagnostic)> = Vec::new();
    let mut seen = HashMap::new();
    for (index, analysis) in analyses.into_iter().enumerate() {
        let symbol = &analysis.function.name;
        for finding in analysis.findings.iter().map(|found| &found.diagnostic) {
            let line = finding.location.as_ref().map(ToString::to_string);
            let is_per_function = line.is_none() || finding.code == DiagnosticCode::SpillInLoop;
            let function = is_per_function.then(|| name::demangle(symbol));
            let key = (finding.code, line, function);
            let first = *seen.entry(key).or_insert(distinct.len());
            match distinct.get_mut(first) {
                None => distinct.push((index, finding.clone())),
                Some((_, earlier)) if is_per_function || earlier.symbols.contains(symbol) => {}
                Some((_, earlier)) => earlier.symbols.push(symbol.clone()),
            }
        }
    }
    for (_, finding) in &mut distinct {
        if finding.symbols.len() > 1 {
            let others = finding.symbols[1..].iter();
            let names = others.map(|symbol| name::shorten(&name::without_parameters(symbol), 60));
            let note = format!("also in {}", text::list(names, 3));
            finding.notes.push(note);
        }
    }
    distinct.sort_by_key(|(_, finding)| finding.severity);
    distinct
}
