//! Names that some input needs and the link does not provide.

use std::collections::{BTreeMap, BTreeSet};

use super::missing::{Missing, names_of, pin_all};
use super::{near_miss, providers};
use crate::explain::facts::Facts;
use crate::inspect::Fault;
use crate::link::resolve::{Knowledge, ModuleSymbols};
use crate::link::{Pick, log};
use crate::model::Severity;
use crate::model::name::is_runtime_name;
use crate::model::{Code, Diagnostic, Fix, Need};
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
    for holder in facts.resolution.linked() {
        let is_live = holder
            .symbols
            .functions
            .iter()
            .any(|function| reached.contains(function.name.as_str()));
        let matters = |need: &&Need| {
            if need.variable.is_some() {
                is_live
            } else {
                reached.contains(need.name.as_str())
            }
        };
        let lacking = holder
            .needs()
            .filter(matters)
            .map(|need| need.name.as_str());
        names.extend(lacking.filter(|name| {
            !facts.exports.contains_key(name)
                && !is_runtime_name(name)
                && !may_be_hidden(facts, name)
        }));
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
    let names = unresolved_names(facts);
    // The assembler's rules speak of these.
    let is_refused = |name: &&str| {
        let logs = facts
            .refused
            .iter()
            .map(|(_, reply)| &reply.error_log)
            .chain(facts.resolution.linked().map(|holder| &holder.complaints));
        logs.chain([&facts.log])
            .any(|log| log.contains(&format!("Unsupported Function '{name}'")))
    };
    let names = BTreeSet::from_iter(names.into_iter().filter(|name| !is_refused(name)));
    let mut missing: BTreeMap<&str, Missing> = BTreeMap::new();
    for holder in facts.resolution.linked() {
        for need in holder
            .symbols
            .undefined
            .iter()
            .filter(|need| names.contains(need.name.as_str()))
        {
            missing
                .entry(&need.name)
                .or_insert(Missing {
                    need,
                    needers: Vec::new(),
                })
                .needers
                .push(holder);
        }
    }
    let mut by_home: BTreeMap<&str, (&providers::Provider, Vec<Missing>)> = BTreeMap::new();
    let (mut diagnostics, mut homeless) = (Vec::new(), Vec::new());
    let surroundings = near_miss::Surroundings::new(facts);
    for missing in missing.into_values() {
        let explained = (diagnostics.len() < MOST_EXPLAINED)
            .then(|| surroundings.explain(&missing))
            .flatten();
        match (
            explained,
            providers::of(&missing.need.name, facts.plan.arch),
        ) {
            (Some(diagnostic), _) => diagnostics.push(diagnostic),
            (None, Some(home)) => by_home
                .entry(home.what)
                .or_insert((home, Vec::new()))
                .1
                .push(missing),
            (None, None) => homeless.push(missing),
        }
    }
    diagnostics.extend(
        by_home
            .into_values()
            .map(|(home, group)| home.explain(facts, &group)),
    );

    let sought = homeless
        .iter()
        .take(MOST_EXPLAINED)
        .map(|missing| &*missing.need.name);
    let providers = facts.lookup.providers(facts.plan, &Vec::from_iter(sought));
    let mut rest = homeless.split_off(providers.len());
    let mut found = Vec::from_iter(homeless.into_iter().zip(providers));
    if let Some(fault) = facts.prepared.all_faults().next() {
        let doubtful = found
            .extract_if(.., |(_, provider)| provider.is_none())
            .map(|(missing, _)| missing);
        diagnostics.extend(perhaps_unread(
            facts,
            &Vec::from_iter(doubtful.chain(rest.drain(..))),
            fault,
        ));
    }
    diagnostics.extend(found.into_iter().map(|(missing, provider)| {
        plainly_missing(
            facts,
            &missing,
            provider,
            surroundings.likely_typo(&missing),
        )
    }));
    diagnostics.extend((!rest.is_empty()).then(|| {
        let message = format!(
            "{} more are not defined either: {}",
            rest.len(),
            names_of(&rest)
        );
        let help = "a whole library is probably missing from the inputs";
        pin_all(
            facts,
            Diagnostic::error(Code::MissingDefinition, message).help(help),
            &rest,
        )
    }));
    diagnostics
}

/// These may well be in the input that could not be read, so they are no fault of their own yet.
fn perhaps_unread(facts: &Facts, group: &[Missing], fault: &Fault) -> Option<Diagnostic> {
    let needers = facts.labels(group.first().map(Missing::first));
    let message = format!(
        "{needers} needs {}, which no readable input defines",
        names_of(Some(group).filter(|group| !group.is_empty())?)
    );
    let help = format!(
        "if {} is not where it is defined, add the input that has it",
        fault.path.display()
    );
    Some(pin_all(
        facts,
        Diagnostic::new(Severity::Note, Code::MissingDefinition, message).help(help),
        group,
    ))
}

fn plainly_missing(
    facts: &Facts,
    missing: &Missing,
    provider: Option<std::path::PathBuf>,
    typo: Option<String>,
) -> Diagnostic {
    let message = format!("{}, which no input defines", missing.demand(facts));
    let mut diagnostic = Diagnostic::error(Code::MissingDefinition, message);
    diagnostic.notes.extend(typo);
    if missing.need.variable.is_some() && facts.linker_passed() {
        diagnostic = diagnostic
            .note("under LTO the linker would make up a variable of that name, filled with zeros");
    }
    let diagnostic = match provider {
        Some(path) => diagnostic
            .help(format!(
                "add {} to the inputs: it defines it",
                path.display()
            ))
            .fix(Fix::Link(path)),
        None => diagnostic.help("add the source, object or library that defines it to the inputs"),
    };
    missing.pin(facts, diagnostic, MentionKind::Use)
}
