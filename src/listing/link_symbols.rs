//! Who defines and who uses each name of the link.

use std::collections::{BTreeMap, HashSet};

use super::{Page, Role};
use crate::engine::BuildOutput;
use crate::link::resolve::{Knowledge, ModuleSymbols, Symbol};
use crate::model::name::is_runtime_name;
use crate::model::{Linkage, name, text};

/// In the order of the page.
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
    let label = |holder: &ModuleSymbols| &report.modules()[holder.module].label;
    let mut names: BTreeMap<&str, Parties> = BTreeMap::new();
    for holder in report.resolution.linked() {
        for definition in holder
            .definitions()
            .filter(|d| d.linkage() != Linkage::Local)
        {
            let what = match definition.symbol {
                Symbol::Function(function) if function.kernel => "kernel".to_owned(),
                Symbol::Function(function) => function
                    .prototype
                    .as_ref()
                    .map_or("function".to_owned(), ToString::to_string),
                Symbol::Variable(variable) => {
                    format!("{}, {} B", variable.space.keyword(), variable.size)
                }
            };
            let weak = if definition.linkage() == Linkage::Weak
                && holder.knowledge == Knowledge::Everything
            {
                "weak "
            } else {
                ""
            };
            names
                .entry(definition.name())
                .or_default()
                .definers
                .push(format!("{}: {weak}{what}", label(holder)));
        }
        for need in holder.needs() {
            let declared = match (need.variable, &need.prototype) {
                (Some((space, size)), _) => format!(": {}, {size} B", space.keyword()),
                (None, prototype) => prototype
                    .as_ref()
                    .map(|prototype| format!(": {prototype}"))
                    .unwrap_or_default(),
            };
            names
                .entry(&need.name)
                .or_default()
                .users
                .push(format!("{}{declared}", label(holder)));
        }
    }

    let disputed = report
        .diagnostics
        .iter()
        .flat_map(|problem| &problem.symbols);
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
        page.paragraph(Role::Faint, "No input defines or needs any name.");
    }
    groups
        .into_iter()
        .for_each(|(standing, names)| describe(page, standing, &names));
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
        let nowhere = if is_runtime_name(symbol) {
            "the driver"
        } else {
            "no input"
        };
        let definers = if parties.definers.is_empty() {
            nowhere.to_owned()
        } else {
            text::list(&parties.definers, 6)
        };
        page.field("  defined by", definers);
        page.field("  used by", text::list(&parties.users, 6));
    }
}
