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
        keys.extend(minor.map(|found| key_of(&found.diagnostic, analysis)));
    }
    keys.len()
}

/// Returns a finding's code, and the place that one edit would change.
fn key_of(finding: &Diagnostic, analysis: &FunctionAnalysis) -> (DiagnosticCode, String) {
    let symbol = &analysis.function.name;
    let place = match &finding.location {
        _ if finding.code == DiagnosticCode::SpillInLoop && analysis.variant.is_some() => {
            analysis.title(usize::MAX)
        }
        Some(_) if finding.code == DiagnosticCode::SpillInLoop => name::demangle(symbol),
        Some(location) => location.to_string(),
        None => name::family(&name::demangle(symbol)),
    };
    (finding.code, place)
}

/// Returns each finding once, warnings and then the heaviest first, with the index of the first analysis that has it.
///
/// One edit fixes a line for every architecture, template instance and caller, so these share one
/// finding. Spills, which depend on the whole function, are per function. With no line,
/// the instances of a template share a finding.
pub(crate) fn distinct_findings<'a>(
    analyses: impl IntoIterator<Item = &'a FunctionAnalysis>,
) -> Vec<(usize, Diagnostic)> {
    let mut distinct: Vec<(usize, Diagnostic)> = Vec::new();
    let mut shares = Vec::new();
    let mut seen = HashMap::new();
    let mut labels = HashMap::new();
    for (index, analysis) in analyses.into_iter().enumerate() {
        let symbol = &analysis.function.name;
        labels.insert(symbol, &analysis.label);
        for found in &analysis.findings {
            let finding = &found.diagnostic;
            let key = key_of(finding, analysis);
            let first = *seen.entry(key).or_insert(distinct.len());
            match distinct.get_mut(first) {
                None => {
                    distinct.push((index, finding.clone()));
                    shares.push(found.share);
                }
                Some((_, earlier))
                    if earlier
                        .symbols
                        .iter()
                        .any(|it| name::stable(it) == name::stable(symbol)) => {}
                Some((_, earlier)) => earlier.symbols.push(symbol.clone()),
            }
        }
    }
    for (_, finding) in &mut distinct {
        if finding.symbols.len() > 1 {
            let others = finding.symbols[1..].iter().filter_map(|it| labels.get(it));
            let names = others.map(|label| label.fit_without_parameters(60));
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
