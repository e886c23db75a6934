//! Removes duplicates from the findings of many functions.

use std::collections::{HashMap, HashSet};

use super::FunctionAnalysis;
use crate::model::{Diagnostic, DiagnosticCode, name, text};

/// Counts the minor findings, each once.
pub(crate) fn count_minor_findings<'a>(
    analyses: impl Iterator<Item = &'a FunctionAnalysis>,
) -> usize {
    let mut keys = HashSet::new();
    for analysis in analyses {
        let minor = analysis.minor_findings.iter();
        keys.extend(minor.map(|found| key_of(&found.diagnostic, &analysis.function.name)));
    }
    keys.len()
}

/// Returns a finding's code, its line, and its function if it is not shared with others.
fn key_of(finding: &Diagnostic, symbol: &str) -> (DiagnosticCode, Option<String>, Option<String>) {
    let line = finding.location.as_ref().map(ToString::to_string);
    let is_per_function = line.is_none() || finding.code == DiagnosticCode::SpillInLoop;
    (
        finding.code,
        line,
        is_per_function.then(|| name::demangle(symbol)),
    )
}

/// Returns each finding once, warnings and then the heaviest first, with the index of the first analysis that has it.
///
/// One edit fixes a line for every architecture, template instance and caller, so these share one
/// finding. Spills, which depend on the whole function, and findings with no line are per function.
pub(crate) fn distinct_findings<'a>(
    analyses: impl IntoIterator<Item = &'a FunctionAnalysis>,
) -> Vec<(usize, Diagnostic)> {
    let mut distinct: Vec<(usize, Diagnostic)> = Vec::new();
    let mut shares = Vec::new();
    let mut seen = HashMap::new();
    for (index, analysis) in analyses.into_iter().enumerate() {
        let symbol = &analysis.function.name;
        for found in &analysis.findings {
            let finding = &found.diagnostic;
            let key = key_of(finding, symbol);
            let is_per_function = key.2.is_some();
            let first = *seen.entry(key).or_insert(distinct.len());
            match distinct.get_mut(first) {
                None => {
                    distinct.push((index, finding.clone()));
                    shares.push(found.share);
                }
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
    let mut ranked: Vec<_> = distinct.into_iter().zip(shares).collect();
    ranked.sort_by(|((_, one), its_share), ((_, other), other_share)| {
        (one.severity.cmp(&other.severity)).then(other_share.total_cmp(its_share))
    });
    ranked.into_iter().map(|(finding, _)| finding).collect()
}
