//! Reports undefined symbols.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::missing::{MissingSymbol, names_of, point_at_all};
use super::{near_miss, providers};
use crate::explain::facts::LinkFacts;
use crate::inspect::ReadError;
use crate::link::resolve::{ResolvedModule, SymbolCoverage};
use crate::link::{EntryChoice, log};
use crate::model::name::is_runtime_name;
use crate::model::{Diagnostic, DiagnosticCode, Severity, SuggestedFix, text};
use crate::source::MentionKind;

/// Symbols beyond this count share one diagnostic, as a whole library is probably missing.
const MAX_EXPLAINED: usize = 25;

/// Returns the undefined symbols that the linker reports. It stops at the first, so this adds all
/// those that a kernel reaches.
pub(crate) fn unresolved_names<'a>(facts: &'a LinkFacts) -> BTreeSet<&'a str> {
    let mut names = facts.reply.map(log::undefined_names).unwrap_or_default();
    let is_open_ended = facts.plan.options.has("relocatable");
    if facts.product.is_some() || is_open_ended {
        return names;
    }
    let wanted = facts.plan.options.values("kernels-used");
    let is_kept = |name: &str| wanted.is_empty() || wanted.iter().any(|part| name.contains(part));
    let reached = facts
        .resolution
        .reached_from(|function| function.kernel && is_kept(&function.name));
    for module in facts.linked() {
        let is_live = module.function_names().any(|name| reached.contains(name));
        for need in module.required_symbols() {
            let name = need.name.as_str();
            let matters = match need.variable {
                Some(_) => is_live,
                None => reached.contains(name),
            };
            let is_defined = facts.exports.contains_key(name) || is_runtime_name(name);
            if matters && !is_defined && !may_be_hidden(facts, name) {
                names.insert(name);
            }
        }
    }
    names
}

/// Returns true if the symbol may be defined by an input that has its own error or cannot be
/// listed.
fn may_be_hidden(facts: &LinkFacts, name: &str) -> bool {
    let hides = |module: &ResolvedModule| match (&module.coverage, &facts.input(module).pick) {
        (_, EntryChoice::NotRelocatable) => false,
        _ if module.required_symbols().any(|need| need.name == name) => false,
        (SymbolCoverage::Complete, _) => {
            module.unit.is_none() && module.definitions().any(|d| d.name() == name)
        }
        (SymbolCoverage::Only(asked), _) => !asked.contains(name),
        (SymbolCoverage::Unlisted(_), EntryChoice::Source) => facts
            .mentions(module, name)
            .iter()
            .any(|m| m.role == MentionKind::Definition),
        (SymbolCoverage::Unlisted(_), _) => true,
    };
    facts.resolution.modules.iter().any(hides)
}

pub(super) fn explain(facts: &LinkFacts) -> Vec<Diagnostic> {
    let mut names = unresolved_names(facts);
    // The assembler's rules report unsupported functions.
    let refusals = facts.refused.iter().map(|(_, reply)| &reply.error_log);
    let assembler_errors = facts.linked().map(|module| &module.assembler_errors);
    for log in refusals.chain(assembler_errors).chain([&facts.log]) {
        names.retain(|name| !log.contains(&format!("Unsupported Function '{name}'")));
    }
    let mut missing: BTreeMap<&str, MissingSymbol> = BTreeMap::new();
    for module in facts.linked() {
        for need in &module.symbols.undefined {
            if names.contains(need.name.as_str()) {
                let referrers = Vec::new();
                let entry = missing
                    .entry(&need.name)
                    .or_insert(MissingSymbol { need, referrers });
                entry.referrers.push(module);
            }
        }
    }
    let mut by_provider: BTreeMap<&str, (&providers::KnownProvider, Vec<MissingSymbol>)> =
        BTreeMap::new();
    let mut diagnostics = Vec::new();
    let mut unexplained = Vec::new();
    let near_misses = near_miss::NearMissSearch::new(facts);
    for missing in missing.into_values() {
        if diagnostics.len() < MAX_EXPLAINED
            && let Some(diagnostic) = near_misses.explain(&missing)
        {
            diagnostics.push(diagnostic);
        } else if let Some(provider) = providers::of(&missing.need.name, facts.arch) {
            let (_, group) = by_provider
                .entry(provider.what)
                .or_insert((provider, Vec::new()));
            group.push(missing);
        } else {
            unexplained.push(missing);
        }
    }
    for (provider, group) in by_provider.into_values() {
        diagnostics.push(provider.explain(facts, &group));
    }

    let mut rest = unexplained.split_off(unexplained.len().min(MAX_EXPLAINED));
    let sought: Vec<&str> = unexplained
        .iter()
        .map(|missing| &*missing.need.name)
        .collect();
    let providers = facts.lookup.providers(facts.plan, &sought);
    let mut found: Vec<_> = unexplained.into_iter().zip(providers).collect();
    if let Some(fault) = facts.prepared.all_faults().next() {
        let doubtful = found.extract_if(.., |(_, provider)| provider.is_none());
        let mut doubtful: Vec<_> = doubtful.map(|(missing, _)| missing).collect();
        doubtful.append(&mut rest);
        diagnostics.extend(maybe_in_unreadable_input(facts, &doubtful, fault));
    }
    for (missing, provider) in found {
        let typo = near_misses.likely_typo(&missing);
        diagnostics.push(undefined_error(facts, &missing, provider, typo));
    }
    if !rest.is_empty() {
        let names = names_of(&rest);
        let message = format!("{} more are not defined either: {names}", rest.len());
        let error = Diagnostic::error(DiagnosticCode::MissingDefinition, message)
            .help("a whole library is probably missing from the inputs");
        diagnostics.push(point_at_all(facts, error, &rest));
    }
    diagnostics
}

/// Returns only a note, because the symbols may be in the input that could not be read.
fn maybe_in_unreadable_input(
    facts: &LinkFacts,
    group: &[MissingSymbol],
    fault: &ReadError,
) -> Option<Diagnostic> {
    let referrer = facts.label(group.first()?.first());
    let names = names_of(group);
    let path = fault.path.display();
    let message = format!("{referrer} needs {names}, which no readable input defines");
    let help = format!("if {path} does not define it, add the input that does");
    let note =
        Diagnostic::new(Severity::Note, DiagnosticCode::MissingDefinition, message).help(help);
    Some(point_at_all(facts, note, group))
}

fn undefined_error(
    facts: &LinkFacts,
    missing: &MissingSymbol,
    provider: Option<PathBuf>,
    typo: Option<String>,
) -> Diagnostic {
    let message = format!("{}, which no input defines", missing.describe_use(facts));
    let mut diagnostic = Diagnostic::error(DiagnosticCode::MissingDefinition, message);
    diagnostic.notes.extend(typo);
    if missing.need.variable.is_some() && facts.passing_linker.is_some() {
        diagnostic = diagnostic
            .note("under LTO the linker would create a zero-initialized variable of that name");
    }
    if let Some(link) = &facts.plan.set.device_link
        && !link.missing_libraries.is_empty()
    {
        let flags = link
            .missing_libraries
            .iter()
            .map(|name| format!("-l{name}"));
        let flags = text::list(flags, 8);
        let note = format!("nvlink ignores {flags}, for which no -L folder has a static library");
        diagnostic.notes.push(note);
    }
    let help = match &provider {
        Some(path) => &format!(
            "add {} to the inputs: it has the definition",
            path.display()
        ),
        None => "add the source, object or library that defines it to the inputs",
    };
    diagnostic.fix = provider.map(SuggestedFix::Link);
    missing.point_at(facts, diagnostic.help(help), MentionKind::Use)
}
