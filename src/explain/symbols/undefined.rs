//! Names that some input needs and the link does not provide.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::missing::{Missing, names_of, pin_all};
use super::{near_miss, providers};
use crate::explain::facts::Facts;
use crate::inspect::Fault;
use crate::link::resolve::{Knowledge, ModuleSymbols};
use crate::link::{Pick, log};

use crate::model::name::is_runtime_name;
use crate::model::{Code, Diagnostic, Fix, Severity};
use crate::source::MentionKind;

/// Past this, the rest of the names share one diagnostic: a whole library is missing.
const MOST_EXPLAINED: usize = 25;

/// The names that matter and have no definition: those that the linker names, and since it stops
/// at the first, those that a kernel reaches.
pub(crate) fn unresolved_names<'a>(facts: &'a Facts) -> BTreeSet<&'a str> {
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
    for holder in facts.linked() {
        let is_live = holder.function_names().any(|name| reached.contains(name));
        for need in holder.needs() {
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

/// Whether an input that has its own diagnostic, or that we cannot see into, may well define it.
fn may_be_hidden(facts: &Facts, name: &str) -> bool {
    let hides = |holder: &ModuleSymbols| match (&holder.knowledge, &facts.module(holder).pick) {
        (_, Pick::NotRelocatable) => false,
        (Knowledge::Everything, _) => {
            holder.unit.is_none() && holder.definitions().any(|d| d.name() == name)
        }
        (Knowledge::Only(asked), _) => !asked.contains(name),
        (Knowledge::Nothing(_), Pick::Source) => facts
            .mentions(holder, name)
            .iter()
            .any(|m| m.role == MentionKind::Definition),
        (Knowledge::Nothing(_), _) => true,
    };
    facts.resolution.holders.iter().any(hides)
}

pub(super) fn explain(facts: &Facts) -> Vec<Diagnostic> {
    let mut names = unresolved_names(facts);
    // The assembler's rules speak of these.
    let refusals = facts.refused.iter().map(|(_, reply)| &reply.error_log);
    let complaints = facts.linked().map(|holder| &holder.complaints);
    for log in refusals.chain(complaints).chain([&facts.log]) {
        names.retain(|name| !log.contains(&format!("Unsupported Function '{name}'")));
    }
    let mut missing: BTreeMap<&str, Missing> = BTreeMap::new();
    for holder in facts.linked() {
        for need in &holder.symbols.undefined {
            if names.contains(need.name.as_str()) {
                let needers = Vec::new();
                let entry = missing
                    .entry(&need.name)
                    .or_insert(Missing { need, needers });
                entry.needers.push(holder);
            }
        }
    }
    let mut by_home: BTreeMap<&str, (&providers::Provider, Vec<Missing>)> = BTreeMap::new();
    let mut diagnostics = Vec::new();
    let mut homeless = Vec::new();
    let surroundings = near_miss::Surroundings::new(facts);
    for missing in missing.into_values() {
        if diagnostics.len() < MOST_EXPLAINED
            && let Some(diagnostic) = surroundings.explain(&missing)
        {
            diagnostics.push(diagnostic);
        } else if let Some(home) = providers::of(&missing.need.name, facts.arch) {
            let (_, group) = by_home.entry(home.what).or_insert((home, Vec::new()));
            group.push(missing);
        } else {
            homeless.push(missing);
        }
    }
    for (home, group) in by_home.into_values() {
        diagnostics.push(home.explain(facts, &group));
    }

    let mut rest = homeless.split_off(homeless.len().min(MOST_EXPLAINED));
    let sought: Vec<&str> = homeless.iter().map(|missing| &*missing.need.name).collect();
    let providers = facts.lookup.providers(facts.plan, &sought);
    let mut found: Vec<_> = homeless.into_iter().zip(providers).collect();
    if let Some(fault) = facts.prepared.all_faults().next() {
        let doubtful = found.extract_if(.., |(_, provider)| provider.is_none());
        let mut doubtful: Vec<_> = doubtful.map(|(missing, _)| missing).collect();
        doubtful.append(&mut rest);
        diagnostics.extend(perhaps_unread(facts, &doubtful, fault));
    }
    for (missing, provider) in found {
        let typo = surroundings.likely_typo(&missing);
        diagnostics.push(plainly_missing(facts, &missing, provider, typo));
    }
    if !rest.is_empty() {
        let names = names_of(&rest);
        let message = format!("{} more are not defined either: {names}", rest.len());
        let error = Diagnostic::error(Code::MissingDefinition, message)
            .help("a whole library is probably missing from the inputs");
        diagnostics.push(pin_all(facts, error, &rest));
    }
    diagnostics
}

/// These may well be in the input that could not be read, so they are no fault of their own yet.
fn perhaps_unread(facts: &Facts, group: &[Missing], fault: &Fault) -> Option<Diagnostic> {
    let needer = facts.label(group.first()?.first());
    let names = names_of(group);
    let path = fault.path.display();
    let message = format!("{needer} needs {names}, which no readable input defines");
    let help = format!("if {path} does not define it, add the input that does");
    let note = Diagnostic::new(Severity::Note, Code::MissingDefinition, message).help(help);
    Some(pin_all(facts, note, group))
}

fn plainly_missing(
    facts: &Facts,
    missing: &Missing,
    provider: Option<PathBuf>,
    typo: Option<String>,
) -> Diagnostic {
    let message = format!("{}, which no input defines", missing.demand(facts));
    let mut diagnostic = Diagnostic::error(Code::MissingDefinition, message);
    diagnostic.notes.extend(typo);
    if missing.need.variable.is_some() && facts.passing_linker.is_some() {
        diagnostic = diagnostic
            .note("under LTO the linker would create a zero-initialized variable of that name");
    }
    let help = match &provider {
        Some(path) => &format!("add {} to the inputs: it has the definition", path.display()),
        None => "add the source, object or library that defines it to the inputs",
    };
    diagnostic.fix = provider.map(Fix::Link);
    missing.pin(facts, diagnostic.help(help), MentionKind::Use)
}
