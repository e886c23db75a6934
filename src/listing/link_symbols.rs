//! The report of which modules define and use each symbol of a link.

use std::collections::{BTreeMap, HashSet};

use super::{TextPage, TextRole};
use crate::engine::BuildOutput;
use crate::link::resolve::{SymbolCoverage, SymbolRef};
use crate::model::name::is_runtime_name;
use crate::model::{Linkage, name, text};

/// The status of a symbol. The report has a section for each, in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum SymbolStatus {
    Unresolved,
    Diagnosed,
    Shared,
    Unused,
    External,
}

#[derive(Default)]
struct SymbolModules {
    definers: Vec<String>,
    users: Vec<String>,
}

pub(crate) fn fill(page: &mut TextPage, output: &BuildOutput) {
    let mut names: BTreeMap<&str, SymbolModules> = BTreeMap::new();
    for symbols in output.resolution.linked() {
        let label = &output.modules()[symbols.index].label;
        for definition in symbols.definitions() {
            let weak = match definition.linkage() {
                Linkage::Local => continue,
                Linkage::Weak if symbols.coverage == SymbolCoverage::Complete => "weak ",
                _ => "",
            };
            let what = match definition.symbol {
                SymbolRef::Function(function) if function.kernel => "kernel".to_owned(),
                SymbolRef::Function(function) => match &function.prototype {
                    Some(prototype) => prototype.to_string(),
                    None => "function".to_owned(),
                },
                SymbolRef::Variable(variable) => {
                    format!("{}, {} B", variable.space.keyword(), variable.size)
                }
            };
            let modules = names.entry(definition.name()).or_default();
            modules.definers.push(format!("{label}: {weak}{what}"));
        }
        for undefined in symbols.required_symbols() {
            let user = match (undefined.variable, &undefined.prototype) {
                (Some((space, size)), _) => format!("{label}: {}, {size} B", space.keyword()),
                (None, Some(prototype)) => format!("{label}: {prototype}"),
                (None, None) => label.to_string(),
            };
            names.entry(&undefined.name).or_default().users.push(user);
        }
    }

    let diagnosed = output.diagnostics.iter().flat_map(|it| &it.symbols);
    let diagnosed: HashSet<&str> = diagnosed.map(String::as_str).collect();
    let mut groups: BTreeMap<SymbolStatus, Vec<(&str, SymbolModules)>> = BTreeMap::new();
    for (name, modules) in names {
        let status = match (modules.definers.is_empty(), modules.users.is_empty()) {
            _ if output.unresolved.contains(name) => SymbolStatus::Unresolved,
            _ if diagnosed.contains(name) => SymbolStatus::Diagnosed,
            (true, _) => SymbolStatus::External,
            (false, true) => SymbolStatus::Unused,
            (false, false) => SymbolStatus::Shared,
        };
        groups.entry(status).or_default().push((name, modules));
    }
    if groups.is_empty() {
        page.paragraph(TextRole::Faint, "No input defines or uses a symbol.");
    }
    for (status, names) in groups {
        describe(page, status, &names);
    }
}

fn describe(page: &mut TextPage, status: SymbolStatus, names: &[(&str, SymbolModules)]) {
    let (title, role) = match status {
        SymbolStatus::Unresolved => ("Unresolved", TextRole::Error),
        SymbolStatus::Diagnosed => ("With a problem", TextRole::Warning),
        SymbolStatus::Shared => ("Shared between inputs", TextRole::Strong),
        SymbolStatus::Unused => ("Used by no other input", TextRole::Strong),
        SymbolStatus::External => ("From the driver, or never reached", TextRole::Strong),
    };
    page.heading(&format!("{title} ({})", text::number(names.len())));
    for (symbol, modules) in names {
        page.anchor(symbol);
        page.paragraph(role, &name::shorten(&name::demangle(symbol), 300));
        let definers = match &modules.definers[..] {
            [] if is_runtime_name(symbol) => "the driver".to_owned(),
            [] => "no input".to_owned(),
            definers => text::list(definers, 6),
        };
        page.field("  defined by", definers);
        page.field("  used by", text::list(&modules.users, 6));
    }
}
