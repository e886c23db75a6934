//! The tabs of a file, a member or an entry.

use std::ops::Range;
use std::sync::Arc;

use super::{disassembly, input_overview, source_file};
use crate::format::ptx;
use crate::inspect::CodeFile;
use crate::listing;
use crate::model::{CodeKind, FileKind};
use crate::workbench::recipe::Recipe;
use crate::workbench::viewer::{View, Wanted};
use crate::workbench::{Node, Part, Tab, Workbench};

pub(super) fn view(workbench: &Workbench, node: &Node) -> View {
    let file = workbench.files.get(node.file);
    let mut view = View {
        title: file.map(|file| file.name()).unwrap_or_default(),
        tabs: vec![Tab::Overview],
        tab: Tab::Overview,
        banner: None,
        wanted: Wanted::empty("Reading…", ""),
    };
    if let Part::Header(path) = &node.part {
        view.title = path.display().to_string();
        (view.tabs, view.tab, view.wanted) = (vec![Tab::Source], Tab::Source, source_file(path));
    } else if let Some(catalog) = file.and_then(|file| file.catalog()) {
        readable(workbench, catalog, &node.part, &mut view);
    } else if let Some(fault) = file.and_then(|file| file.fault()) {
        let diagnostic = fault.to_diagnostic();
        let help = diagnostic.help.unwrap_or_default();
        view.wanted = Wanted::empty(diagnostic.message, format!("{help}\nPress d to close it."));
    }
    view
}

fn readable(workbench: &Workbench, file: &Arc<CodeFile>, part: &Part, view: &mut View) {
    let scope = part.entries(file);
    let only_entry = (scope.len() == 1).then(|| file.entry(scope.start));
    match (part, only_entry) {
        (Part::Member(_), _) => view.title.extend(
            part.member(file)
                .and_then(|m| Some(format!("({})", m.name.as_ref()?))),
        ),
        (Part::Entry(_), Some(entry)) => view.title += &format!(" · {} {}", entry.kind, entry.arch),
        _ => {}
    }
    let natural = match (file.kind, only_entry.map(|entry| entry.kind)) {
        (FileKind::Source, _) => Tab::Source,
        (_, Some(CodeKind::Ptx)) => Tab::Ptx,
        _ => Tab::Overview,
    };
    view.tabs = match file.kind {
        FileKind::Source => vec![Tab::Overview, Tab::Source],
        _ => vec![Tab::Overview, Tab::Ptx, Tab::Sass],
    };
    let chosen = workbench
        .viewer
        .input_tab
        .filter(|tab| view.tabs.contains(tab));
    view.tab = chosen.unwrap_or(natural);

    match view.tab {
        Tab::Source => view.wanted = source_file(&file.path),
        Tab::Ptx => code(workbench, file, scope, CodeKind::Ptx, view),
        Tab::Sass => code(workbench, file, scope, CodeKind::Sass, view),
        _ => {
            let (shown, part, width) = (Arc::clone(file), part.clone(), workbench.viewer.width);
            let headers = workbench.link.headers_of(&file.path).to_vec();
            let detail = headers.len();
            let size = only_entry.map_or(0, |entry| entry.size());
            let recipe = Recipe::sized(size, move || {
                input_overview::page(&shown, &part, &headers, width)
            });
            view.wanted = Wanted::document(detail, recipe.of(file).for_width(width));
        }
    }
}

/// Shows the entry of this kind that the selection stands for: the one that is selected, its
/// sibling in the same fatbin, or the one nearest to the link's architecture.
fn code(
    workbench: &Workbench,
    file: &Arc<CodeFile>,
    scope: Range<usize>,
    kind: CodeKind,
    view: &mut View,
) {
    let selected = (scope.len() == 1).then(|| file.entry(scope.start));
    let link_arch = workbench.link.latest().map(|report| report.plan().arch);
    let near = selected
        .map(|entry| entry.arch)
        .or(link_arch)
        .map_or(u32::MAX, |arch| arch.sm);
    let candidates = file.entries_in(selected.map_or(scope, |entry| entry.bundle.entries.clone()));
    let is_selected = |index| selected.is_some_and(|entry| entry.index == index);
    let nearest = (candidates.filter(|entry| entry.kind == kind))
        .min_by_key(|entry| (!is_selected(entry.index), entry.arch.sm.abs_diff(near)));
    let Some(entry) = nearest else {
        let next = match (kind, selected.map(|entry| entry.kind)) {
            (_, Some(CodeKind::LtoIr)) => {
                "LTO-IR is opaque. Link it with space to see the code that it makes."
            }
            (CodeKind::Sass, _) => "Link it with space to see the SASS that it makes.",
            _ => "Machine code cannot be turned back into PTX. Press ] for the SASS.",
        };
        view.wanted = Wanted::empty(format!("There is no {kind} here"), next);
        return;
    };
    if !is_selected(entry.index) {
        let (number, count) = (entry.index + 1, file.entries.len());
        view.banner = Some(format!(
            "Entry {number} of {count}: {kind} for {}",
            entry.arch
        ));
    }

    let (shown, index) = (Arc::clone(file), entry.index);
    let recipe = if kind == CodeKind::Ptx {
        Recipe::sized(entry.size(), move || {
            let text = shown
                .entry(index)
                .text()
                .map_err(|fault| fault.to_diagnostic())?;
            // A PTX file is shown as it was written, so that line numbers in messages hold.
            let text = if shown.kind == FileKind::Ptx {
                text
            } else {
                ptx::indent(&text)
            };
            Ok(listing::ptx(text.into()))
        })
    } else {
        Recipe::with_tools(move |tools, limits| {
            let cubin = shown
                .entry(index)
                .bytes()
                .map_err(|fault| fault.to_diagnostic())?;
            disassembly(&cubin, None, tools, limits)
        })
    };
    view.wanted = Wanted::document(index, recipe.of(file));
}
