//! The tabs of one function of a file.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::analysis;
use super::context::ViewContext;
use super::input::entry_code;
use crate::inspect::index::Row;
use crate::inspect::{EntryRef, Purpose, choose};
use crate::listing::build_overview::describe_function;
use crate::listing::{Page, Role, Table};
use crate::model::{CodeKind, Diagnostic, Reach, name};
use crate::workbench::files::Indexed;
use crate::workbench::node::{Node, Part};
use crate::workbench::subject::Tab;
use crate::workbench::viewer::documents::{DocumentRequest, DocumentTopic};
use crate::workbench::viewer::view::{View, Wanted};

pub(super) fn view(scene: &ViewContext, node: &Node, function: &Arc<str>) -> View {
    let missing = "The file no longer has this function";
    let mut view = View {
        title: name::demangle(function),
        tabs: vec![Tab::Overview, Tab::Ptx, Tab::Sass, Tab::Analysis],
        tab: scene.viewer.function_tab,
        banner: None,
        wanted: Wanted::empty(missing, "Press Esc to go back."),
    };
    let indexed = scene.files.indexed(node.file);
    let (Some(indexed), &Part::Entry(entry)) = (indexed, &node.part) else {
        return view;
    };
    let Some(header) = indexed.file.entries.get(entry) else {
        return view;
    };
    if view.tab == Tab::Overview {
        let shown = indexed.clone();
        let name = Arc::clone(function);
        let width = scene.viewer.width;
        let request = DocumentRequest::page(&indexed.index, width, move |page, _, _| {
            details(page, &shown, entry, &name)
        });
        let topic = DocumentTopic::Function(function.to_string());
        view.wanted = Wanted::Document(request.about(topic).without_tools(header.size()));
        return view;
    }

    let kind = match view.tab {
        Tab::Ptx => CodeKind::Ptx,
        _ => CodeKind::Sass,
    };
    view.wanted = match home(indexed, entry, function, kind) {
        Some(_) if view.tab == Tab::Analysis => analysis::of_function(scene, function),
        Some(home) => {
            view.banner = Some(home.label());
            let is_raw = scene.viewer.shows_raw_ptx;
            entry_code(&indexed.file, home.index, Some(function), is_raw)
        }
        None => Wanted::empty(
            format!("This function has no {kind} here"),
            "Press [ or ] for its other tabs.",
        ),
    };
    view
}

/// Returns the entry of this kind that contains the function: `entry` itself, or else the closest
/// match.
pub(in crate::workbench) fn home<'a>(
    indexed: &'a Indexed,
    entry: usize,
    function: &str,
    kind: CodeKind,
) -> Option<EntryRef<'a>> {
    let arch = indexed.file.entries.get(entry)?.arch;
    let entries = homes(indexed, function).map(|row| indexed.file.entry(row.entry as usize));
    let mut homes: Vec<_> = entries.collect();
    homes.sort_by_key(|home| home.index.abs_diff(entry));
    match homes.first() {
        Some(&home) if home.index == entry && home.kind == kind => Some(home),
        _ => choose(homes, Purpose::Show(kind, Some(arch))),
    }
}

/// Returns the function's index row in every entry that contains it.
fn homes<'a>(indexed: &'a Indexed, function: &str) -> impl Iterator<Item = &'a Row> {
    let names = &indexed.index.names;
    let id = names.iter().position(|name| &*name.mangled == function);
    let rows = indexed.index.rows.iter();
    rows.filter(move |row| Some(row.name as usize) == id)
}

fn details(
    page: &mut Page,
    indexed: &Indexed,
    entry: usize,
    wanted: &str,
) -> Result<(), Diagnostic> {
    let entry = indexed.file.entry(entry);
    let functions = entry.symbols()?.functions;
    let mut homes: Vec<_> = homes(indexed, wanted).collect();
    homes.sort_by_key(|row| indexed.file.entries[row.entry as usize].arch);
    page.heading("On each architecture");
    let table = Table::new(&homes)
        .text("  entry", |row| {
            let home = indexed.file.entry(row.entry as usize);
            let is_selected = home.index == entry.index;
            let mark = if is_selected { '●' } else { ' ' };
            let copy = if home.is_spare_copy() { ", copy" } else { "" };
            format!("{mark} {}{copy}", home.label())
        })
        .metrics(Reach::Wide, |row, metric| (metric.of)(&row.resources));
    page.table(table);

    if let Some(function) = functions.iter().find(|function| function.name == wanted) {
        describe_function(page, function);
    }
    let callers = functions
        .iter()
        .filter(|caller| caller.callees.iter().any(|callee| callee == wanted));
    let callers: BTreeSet<String> = callers.map(|caller| name::demangle(&caller.name)).collect();
    for (index, caller) in callers.iter().enumerate() {
        let label = if index == 0 { "called by" } else { "" };
        page.field_as(Role::Plain, label, caller);
    }
    Ok(())
}
