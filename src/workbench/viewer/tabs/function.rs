//! The tabs of one function of a file.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::analysis;
use super::context::ViewContext;
use super::input::{add_tile_ir_tab, assembled_code, entry_code};
use crate::inspect::index::FunctionRow;
use crate::inspect::{EntryPurpose, EntryRef, choose};
use crate::listing::build_overview::describe_function;
use crate::listing::{TableBuilder, TextPage, TextRole};
use crate::model::{CodeKind, Diagnostic, MetricVisibility, name};
use crate::workbench::files::IndexedFile;
use crate::workbench::node::{FilePart, InputNode};
use crate::workbench::subject::ViewerTab;
use crate::workbench::viewer::documents::{DocumentKey, DocumentRequest};
use crate::workbench::viewer::view::{TabView, ViewContent};

pub(super) fn view(context: &ViewContext, node: &InputNode, function: &Arc<str>) -> TabView {
    let missing = "The file no longer has this function";
    let mut view = TabView {
        title: name::demangle(function),
        tabs: vec![
            ViewerTab::Overview,
            ViewerTab::Ptx,
            ViewerTab::Sass,
            ViewerTab::Analysis,
        ],
        tab: context.viewer.function_tab,
        banner: None,
        content: ViewContent::empty(missing, "Press Esc to go back."),
    };
    let indexed = context.files.indexed_with_lto_ir(node.file);
    let indexed = indexed.as_ref();
    if let Some(indexed) = indexed {
        let rows = rows_of(indexed, function);
        let kinds = rows.map(|row| indexed.file.entries[row.entry as usize].kind);
        add_tile_ir_tab(&mut view.tabs, Vec::from_iter(kinds).into_iter());
    }
    // The tabs of PTX and of Tile IR stand in for each other.
    if matches!(view.tab, ViewerTab::Ptx | ViewerTab::TileIr) && !view.tabs.contains(&view.tab) {
        view.tab = view.tabs[1];
    }
    let (Some(indexed), &FilePart::Entry(entry)) = (indexed, &node.part) else {
        return view;
    };
    let Some(header) = indexed.file.entries.get(entry) else {
        return view;
    };
    if view.tab == ViewerTab::Overview {
        let shown = indexed.clone();
        let name = Arc::clone(function);
        let width = context.viewer.width;
        let request = DocumentRequest::page(&indexed.index, width, move |page, _, _| {
            details(page, &shown, entry, &name)
        });
        let topic = DocumentKey::Function(function.to_string());
        view.content = ViewContent::Document(request.about(topic).without_tools(header.size()));
        return view;
    }

    let kind = match view.tab {
        ViewerTab::Ptx => CodeKind::Ptx,
        ViewerTab::TileIr => CodeKind::TileIr,
        _ => CodeKind::Sass,
    };
    let mut found = entry_with_function(indexed, entry, function, kind);
    // LTO-IR has PTX too, once the linker has optimized it.
    if kind == CodeKind::Ptx && header.kind == CodeKind::LtoIr {
        found = Some(indexed.file.entry(entry));
    }
    if found.is_none() && view.tab == ViewerTab::Sass && header.kind == CodeKind::TileIr {
        assembled_code(context, &indexed.file, entry, Some(function), &mut view);
        return view;
    }
    view.content = match found {
        Some(_) if view.tab == ViewerTab::Analysis => analysis::of_function(context, function),
        Some(found) => {
            view.banner = Some(match found.kind {
                CodeKind::LtoIr => format!("What nvJitLink makes of {} alone", found.label()),
                _ => found.label(),
            });
            let is_raw = context.viewer.shows_raw_ptx;
            entry_code(&indexed.file, found.index, Some(function), is_raw)
        }
        None => ViewContent::empty(
            format!("This function has no {kind} here"),
            "Press [ or ] for its other tabs.",
        ),
    };
    view
}

/// Returns an entry of this kind that has the function: `entry` itself, or else the closest match.
pub(in crate::workbench) fn entry_with_function<'a>(
    indexed: &'a IndexedFile,
    entry: usize,
    function: &str,
    kind: CodeKind,
) -> Option<EntryRef<'a>> {
    let arch = indexed.file.entries.get(entry)?.arch;
    let entries = rows_of(indexed, function).map(|row| indexed.file.entry(row.entry as usize));
    let mut candidates: Vec<_> = entries.collect();
    candidates.sort_by_key(|found| found.index.abs_diff(entry));
    match candidates.first() {
        Some(&found) if found.index == entry && found.kind == kind => Some(found),
        _ => choose(candidates, EntryPurpose::Show(kind, Some(arch))),
    }
}

/// Returns the function's index row in every entry that contains it.
fn rows_of<'a>(indexed: &'a IndexedFile, function: &str) -> impl Iterator<Item = &'a FunctionRow> {
    let names = &indexed.index.names;
    let id = names.iter().position(|name| &*name.mangled == function);
    let rows = indexed.index.rows.iter();
    rows.filter(move |row| Some(row.name as usize) == id)
}

fn details(
    page: &mut TextPage,
    indexed: &IndexedFile,
    entry: usize,
    symbol: &str,
) -> Result<(), Diagnostic> {
    let entry = indexed.file.entry(entry);
    let functions = entry.symbols()?.functions;
    let mut rows: Vec<_> = rows_of(indexed, symbol).collect();
    rows.sort_by_key(|row| indexed.file.entries[row.entry as usize].arch);
    page.heading("On each architecture");
    let table = TableBuilder::new(&rows)
        .text("  entry", |row| {
            let found = indexed.file.entry(row.entry as usize);
            let is_selected = found.index == entry.index;
            let mark = if is_selected { '●' } else { ' ' };
            let copy = if found.is_relocatable_copy() {
                ", copy"
            } else {
                ""
            };
            format!("{mark} {}{copy}", found.label())
        })
        .metrics(MetricVisibility::Wide, |row, metric| {
            (metric.of)(&row.resources)
        });
    page.table(table);

    if let Some(function) = functions.iter().find(|function| function.name == symbol) {
        describe_function(page, function);
    }
    let callers = functions
        .iter()
        .filter(|caller| caller.callees.iter().any(|callee| callee == symbol));
    let callers: BTreeSet<String> = callers.map(|caller| name::demangle(&caller.name)).collect();
    for (index, caller) in callers.iter().enumerate() {
        let label = if index == 0 { "called by" } else { "" };
        page.field_as(TextRole::Plain, label, caller);
    }
    Ok(())
}
