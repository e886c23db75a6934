//! The report of which modules define and use each symbol of a link.

use std::collections::{BTreeMap, HashSet};

use super::{Page, Role};
use crate::engine::BuildOutput;
use crate::link::resolve::{Knowledge, Symbol};
use crate::model::name::is_runtime_name;
use crate::model::{Linkage, name, text};

/// The status of a symbol. The report has a section for each, in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    Unresolved,
    Disputed,
    Shared,
    Unused,
    Outside,
}

#[derive(Default)]
struct Parties {
    definers: Vec<String>,
    users: Vec<String>,
}

pub(crate) fn fill(page: &mut Page, report: &BuildOutput) {
    let mut names: BTreeMap<&str, Parties> = BTreeMap::new();
    for holder in report.resolution.linked() {
        let label = &report.modules()[holder.module].label;
        for definition in holder.definitions() {
            let weak = match definition.linkage() {
                Linkage::Local => continue,
                Linkage::Weak if holder.knowledge == Knowledge::Everything => "weak ",
                _ => "",
            };
            let what = match definition.symbol {
                Symbol::Function(function) if function.kernel => "kernel".to_owned(),
                Symbol::Function(function) => match &function.prototype {
                    Some(prototype) => prototype.to_string(),
                    None => "function".to_owned(),
                },
                Symbol::Variable(variable) => {
                    format!("{}, {} B", variable.space.keyword(), variable.size)
                }
            };
            let parties = names.entry(definition.name()).or_default();
            parties.definers.push(format!("{label}: {weak}{what}"));
        }
        for need in holder.needs() {
            let user = match (need.variable, &need.prototype) {
                (Some((space, size)), _) => format!("{label}: {}, {size} B", space.keyword()),
                (None, Some(prototype)) => format!("{label}: {prototype}"),
                (None, None) => label.to_string(),
            };
            names.entry(&need.name).or_default().users.push(user);
        }
    }

    let disputed = report.diagnostics.iter().flat_map(|it| &it.symbols);
    let disputed: HashSet<&str> = disputed.map(String::as_str).collect();
    let mut groups: BTreeMap<Standing, Vec<(&str, Parties)>> = BTreeMap::new();
    for (name, parties) in names {
        let standing = match (parties.definers.is_empty(), parties.users.is_empty()) {
            _ if report.unresolved.contains(name) => Standing::Unresolved,
            _ if disputed.contains(name) => Standing::Disputed,
            (true, _) => Standing::Outside,
            (false, true) => Standing::Unused,
            (false, false) => Standing::Shared,
        };
        groups.entry(standing).or_default().push((name, parties));
    }
    if groups.is_empty() {
        page.paragraph(Role::Faint, "No input defines or uses a symbol.");
    }
    for (standing, names) in groups {
        describe(page, standing, &names);
    }
}

fn describe(page: &mut Page, standing: Standing, names: &[(&str, Parties)]) {
    let (title, role) = match standing {
        Standing::Unresolved => ("Unresolved", Role::Error),
        Standing::Disputed => ("With a problem", Role::Warning),
        Standing::Shared => ("Shared between inputs", Role::Strong),
        Standing::Unused => ("Used by no other input", Role::Strong),
        Standing::Outside => ("From the driver, or never reached", Role::Strong),
    };
    page.heading(&format!("{title} ({})", text::number(names.len())));
    for (symbol, parties) in names {
        page.anchor(symbol);
        page.paragraph(role, &name::shorten(&name::demangle(symbol), 300));
        let definers = match &parties.definers[..] {
            [] if is_runtime_name(symbol) => "the driver".to_owned(),
            [] => "no input".to_owned(),
            definers => text::list(definers, 6),
        };
        page.field("  defined by", definers);
        page.field("  used by", text::list(&parties.users, 6));
    }
}
