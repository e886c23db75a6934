//! The tabs of a file, a member or an entry.

use std::sync::Arc;

use super::context::{ViewContext, source_file};
use super::{comparison, input_overview};
use crate::engine::{CodeUsage, DeviceCode, tile_assembly};
use crate::inspect::{CodeFile, EntryPurpose, choose};
use crate::listing;
use crate::model::{CodeKind, FileKind, text};
use crate::workbench::node::{FilePart, InputNode};
use crate::workbench::subject::ViewerTab;
use crate::workbench::tables::{OpcodeMatches, TableSource};
use crate::workbench::viewer::documents::{DocumentKey, DocumentRequest};
use crate::workbench::viewer::view::{TabView, ViewContent};

const BINARY_TABS: [ViewerTab; 7] = [
    ViewerTab::Overview,
    ViewerTab::Functions,
    ViewerTab::Ptx,
    ViewerTab::Sass,
    ViewerTab::Size,
    ViewerTab::Gpu,
    ViewerTab::Variables,
];

/// nvdisasm takes about a second and a half per megabyte.
const MAX_WHOLE_CUBIN: u64 = 8 << 20;

pub(super) fn view(context: &ViewContext, node: &InputNode) -> TabView {
    let file = context.files.get(node.file);
    let mut view = TabView {
        title: file.map(|file| file.name()).unwrap_or_default(),
        tabs: vec![ViewerTab::Overview],
        tab: ViewerTab::Overview,
        banner: None,
        content: ViewContent::empty("Reading…", ""),
    };
    if let FilePart::Header(path) = &node.part {
        view.title = path.display().to_string();
        view.tabs = vec![ViewerTab::Source];
        view.tab = ViewerTab::Source;
        view.content = source_file(path);
    } else if let Some(catalog) = file.and_then(|file| file.catalog()) {
        fill_view(context, catalog, node, &mut view);
    } else if let Some(fault) = file.and_then(|file| file.read_error()) {
        let diagnostic = fault.to_diagnostic();
        let help = diagnostic.help.unwrap_or_default();
        view.content =
            ViewContent::empty(diagnostic.message, format!("{help}\nPress d to close it."));
    }
    view
}

fn fill_view(context: &ViewContext, file: &Arc<CodeFile>, node: &InputNode, view: &mut TabView) {
    let part = &node.part;
    let scope = part.entries(file);
    let only_entry = (scope.len() == 1).then(|| file.entry(scope.start));
    if let Some(name) = part.member(file).and_then(|member| member.name.as_ref()) {
        view.title += &format!("({name})");
    } else if let (FilePart::Entry(_), Some(entry)) = (part, only_entry) {
        view.title += &format!(" · {} {}", entry.kind, entry.arch);
    }
    let default_tab = match (file.kind, only_entry.map(|entry| entry.kind)) {
        (FileKind::Source, _) => ViewerTab::Source,
        (_, Some(CodeKind::Ptx)) => ViewerTab::Ptx,
        (_, Some(CodeKind::TileIr)) => ViewerTab::TileIr,
        // When nothing is linked, a whole file opens on its functions.
        _ if !context.files.has_link() && !scope.is_empty() && *part == FilePart::Whole => {
            ViewerTab::Functions
        }
        _ => ViewerTab::Overview,
    };
    view.tabs = match file.kind {
        FileKind::Source => vec![ViewerTab::Overview, ViewerTab::Source],
        _ => BINARY_TABS.to_vec(),
    };
    let around = only_entry.map_or(scope, |entry| entry.fatbin.entries.clone());
    add_tile_ir_tab(
        &mut view.tabs,
        file.entries[around].iter().map(|it| it.kind),
    );
    if context.files.pinned().is_some() && *part == FilePart::Whole && file.kind != FileKind::Source
    {
        view.tabs.push(ViewerTab::Diff);
    }
    let chosen = context.viewer.input_tab;
    let available = chosen.filter(|tab| view.tabs.contains(tab));
    view.tab = available.unwrap_or(default_tab);

    match view.tab {
        ViewerTab::Source => view.content = source_file(&file.path),
        ViewerTab::Functions | ViewerTab::Variables | ViewerTab::Size | ViewerTab::Gpu => {
            let mut indexed = context.files.indexed(node.file).cloned();
            if matches!(view.tab, ViewerTab::Functions | ViewerTab::Variables) {
                indexed = context.files.indexed_with_lto_ir(node.file);
                view.banner = context.files.lto_ir_status(node.file);
            }
            if let Some(indexed) = indexed {
                let gpu = context.session.gpu();
                let gpu_check = &context.analyses.gpu_check;
                view.content = ViewContent::Table(TableSource {
                    gpu_check: (view.tab == ViewerTab::Gpu)
                        .then(|| gpu_check.result(&indexed, part, gpu)),
                    indexed,
                    part: part.clone(),
                    gpu,
                    comparison: None,
                    opcode_matches: match context.viewer.opcode_query() {
                        Some(_) => context.analyses.opcode_matches(),
                        None => OpcodeMatches::NotRequested,
                    },
                });
            }
        }
        ViewerTab::Diff => comparison::of_files(context, node, view),
        ViewerTab::Ptx => code(context, file, part, CodeKind::Ptx, view),
        ViewerTab::TileIr => code(context, file, part, CodeKind::TileIr, view),
        ViewerTab::Sass => code(context, file, part, CodeKind::Sass, view),
        _ => {
            let part = part.clone();
            let headers = context.session.link().headers_of(&file.path).to_vec();
            let header_count = headers.len();
            let size = only_entry.map_or(0, |entry| entry.size());
            let mut request =
                DocumentRequest::page(file, context.viewer.width, move |page, file, _| {
                    input_overview::fill(page, file, &part, &headers)
                });
            request.inputs.setting = header_count;
            view.content = ViewContent::Document(request.without_tools(size));
        }
    }
}

/// Adds the tab of Tile IR if that is among `kinds`. It takes the place of a PTX tab with no code.
pub(super) fn add_tile_ir_tab(
    tabs: &mut Vec<ViewerTab>,
    mut kinds: impl Iterator<Item = CodeKind> + Clone,
) {
    if !kinds.clone().any(|kind| kind == CodeKind::TileIr) {
        return;
    }
    let has_ptx = kinds.any(|kind| matches!(kind, CodeKind::Ptx | CodeKind::LtoIr));
    match tabs.iter_mut().find(|tab| **tab == ViewerTab::Ptx) {
        Some(tab) if !has_ptx => *tab = ViewerTab::TileIr,
        _ => tabs.push(ViewerTab::TileIr),
    }
}

/// Shows an entry of this kind: the selected one, its sibling in the same fatbin, or the one
/// nearest to the link's architecture.
fn code(
    context: &ViewContext,
    file: &Arc<CodeFile>,
    part: &FilePart,
    kind: CodeKind,
    view: &mut TabView,
) {
    let scope = part.entries(file);
    let selected = (scope.len() == 1).then(|| file.entry(scope.start));
    let link_arch = context.session.link().latest().map(|output| output.arch);
    let near = selected.map(|entry| entry.arch).or(link_arch);
    let candidates = file.entries_in(selected.map_or(scope, |entry| entry.fatbin.entries.clone()));

    // An LTO-IR entry has PTX too, once the linker has optimized it.
    let exact = selected.filter(|entry| {
        entry.kind == kind || (entry.kind, kind) == (CodeKind::LtoIr, CodeKind::Ptx)
    });
    let of_kind = |kind| choose(candidates.clone(), EntryPurpose::Show(kind, near));
    let optimized =
        || of_kind(CodeKind::LtoIr).filter(|_| kind == CodeKind::Ptx && selected.is_some());
    let Some(entry) = exact.or_else(|| of_kind(kind)).or_else(optimized) else {
        if let Some(entry) = of_kind(CodeKind::TileIr).filter(|_| kind == CodeKind::Sass) {
            return assembled_code(context, file, entry.index, None, view);
        }
        let hint = match kind {
            CodeKind::Sass => "Press space to link it and see its SASS.",
            _ => "Machine code cannot be turned back into PTX. Press 4 for the SASS.",
        };
        view.content = ViewContent::empty(format!("There is no {kind} here"), hint);
        return;
    };
    if kind == CodeKind::Sass && entry.size() > MAX_WHOLE_CUBIN {
        let size = text::size(entry.size());
        let title = format!("At {size}, this cubin is too large to disassemble whole");
        view.content = ViewContent::empty(title, "Press 2 and then Enter on one of its functions.");
        return;
    }
    let label = entry.label();
    if entry.kind == CodeKind::LtoIr {
        view.banner = Some(format!("What nvJitLink makes of {label} alone"));
    } else if selected.is_none_or(|selected| selected.index != entry.index) {
        let entries = text::count(file.entries.len(), "entry");
        view.banner = Some(format!("{label}, one of {entries}"));
    }
    view.content = entry_code(file, entry.index, None, context.viewer.shows_raw_ptx);
}

/// Shows the SASS that tileiras makes of an entry of Tile IR, or of one function in it.
pub(super) fn assembled_code(
    context: &ViewContext,
    file: &Arc<CodeFile>,
    index: usize,
    function: Option<&Arc<str>>,
    view: &mut TabView,
) {
    // Tile IR is portable, so it is compiled for the chosen GPU unless it is for a later one.
    let entry = file.entry(index);
    let arch = entry.arch.max(context.session.gpu());
    view.banner = Some(format!("What tileiras makes of the Tile IR for {arch}"));
    let topic = function.map_or(DocumentKey::Entry(index), |name| {
        DocumentKey::Function(name.to_string())
    });
    let function = function.cloned();
    let mut request = DocumentRequest::of(file, move |file, tools| {
        let cubin = tile_assembly::assemble_for_reading(file.entry(index), Some(arch), tools)?;
        let code = DeviceCode::of_cubin(&cubin);
        let functions = code.select(function.as_deref())?;
        Ok(listing::sass(code.routines(&functions, tools)?))
    });
    request.inputs.setting = index + file.entries.len() * arch.sm as usize;
    view.content = ViewContent::Document(request.about(topic));
}

/// Requests the code of an entry, or of one function in it.
pub(super) fn entry_code(
    file: &Arc<CodeFile>,
    index: usize,
    function: Option<&Arc<str>>,
    is_raw: bool,
) -> ViewContent {
    let topic = function.map_or(DocumentKey::Entry(index), |name| {
        DocumentKey::Function(name.to_string())
    });
    let is_sass = file.entries[index].kind == CodeKind::Sass;
    let scroll_target = function.filter(|_| is_sass).map(|name| &**name);
    let function = function.cloned();
    let mut request = DocumentRequest::of(file, move |file, tools| {
        let entry = file.entry(index);
        // Only this view reads a whole entry, so its routines need not stay in memory.
        let usage = match function {
            Some(_) => CodeUsage::Browsing,
            None => CodeUsage::Analysis,
        };
        let code = DeviceCode::of_entry(entry).used_for(usage);
        if entry.kind == CodeKind::Sass {
            let functions = code.select(function.as_deref())?;
            return Ok(listing::sass(code.routines(&functions, tools)?));
        }
        let text = code.readable_text(function.as_deref(), tools)?;
        if entry.kind == CodeKind::TileIr {
            return Ok(listing::tile_ir(&text));
        }
        let is_ptx_file = entry.kind == CodeKind::Ptx && !entry.has_header();
        Ok(listing::ptx(&text, &[], is_raw || is_ptx_file))
    });
    request = request.scrolled_to(scroll_target);
    request.inputs.setting = index;
    if file.entries[index].kind == CodeKind::Ptx {
        request = request.without_tools(file.entries[index].size());
    }
    ViewContent::Document(request.about(topic))
}
