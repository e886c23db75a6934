//! The tabs of the build's output, which comes from a link or a plain compile.

use std::sync::Arc;

use super::context::{ViewContext, source_file};
use super::{analysis, command, python, targets, variants};
use crate::engine::{BuildOutput, DeviceCode, SMALL_CUBIN};
use crate::listing::{self, TextRole, build_overview, link_symbols};
use crate::model::{FunctionSymbol, SuggestedFix, name};
use crate::toolkit::ToolError;
use crate::workbench::subject::{ViewerTab, build_noun};
use crate::workbench::viewer::documents::{DocumentKey, DocumentRequest};
use crate::workbench::viewer::view::{TabView, ViewContent};

/// The others, such as the log, have a key each, and join these while they are shown.
const TABS: [ViewerTab; 6] = [
    ViewerTab::Overview,
    ViewerTab::Source,
    ViewerTab::Ptx,
    ViewerTab::Sass,
    ViewerTab::Diff,
    ViewerTab::Analysis,
];

pub(super) fn view(context: &ViewContext) -> TabView {
    let has_obstacle = context
        .project
        .is_some_and(|it| it.choice_error().is_some());
    if let Some(command) = context.command
        && context.files.list().is_empty()
        && (command.is_busy() || !has_obstacle)
    {
        return command::only_log(context, command);
    }
    let function = context.functions.selected();
    let mut view = TabView {
        title: match function {
            Some(function) => name::demangle(&function.name),
            None if context.project.is_some() || context.session.is_compile() => "Code".to_owned(),
            None => "Link".to_owned(),
        },
        tabs: TABS.to_vec(),
        tab: context.viewer.link_tab,
        banner: None,
        content: placeholder(context),
    };
    if context
        .session
        .link()
        .last_good()
        .is_some_and(|it| python::has_stages(it))
    {
        view.tabs.push(ViewerTab::TritonIr);
    }
    if !view.tabs.contains(&view.tab) {
        view.tabs.push(view.tab);
    }
    if let Some(command) = context.command.filter(|_| view.tab == ViewerTab::Log) {
        view.content = command::log(context, command);
        return view;
    }
    let width = context.viewer.width;
    let latest = context.session.link().latest();
    let last_good = context.session.link().last_good();
    match (view.tab, latest, last_good) {
        (ViewerTab::Source | ViewerTab::Ptx | ViewerTab::Sass, _, Some(output))
            if output.functions().is_empty() && !output.sources().is_empty() =>
        {
            without_code(output, &mut view);
        }
        (ViewerTab::Log, Some(output), _) => view.content = log(output, width),
        (ViewerTab::Symbols, Some(output), _) => {
            let modules = output.resolution.modules.iter();
            let functions: usize = modules.map(|m| m.symbols.functions.len()).sum();
            let size = functions as u64 * 1000;
            let request = DocumentRequest::page(output, width, |page, output, _| {
                link_symbols::fill(page, output);
                Ok(())
            });
            let symbol = context.viewer.chosen_symbol.as_deref();
            view.content = ViewContent::Document(request.without_tools(size).scrolled_to(symbol));
        }
        (ViewerTab::Overview, Some(latest), _) => {
            let output = last_good.unwrap_or(latest);
            let topic = function.map_or(DocumentKey::Whole, |function| {
                DocumentKey::Function(function.name.clone())
            });
            let function = function.cloned();
            let request = DocumentRequest::page(output, width, move |page, output, _| {
                build_overview::fill(page, output, function.as_ref());
                Ok(())
            });
            view.content = ViewContent::Document(request.about(topic).without_tools(0));
        }
        (ViewerTab::Source, _, Some(output)) | (ViewerTab::Source, Some(output), None) => {
            view.content = source(context, output, function)
        }
        (ViewerTab::Architectures, Some(output), _) => {
            view.title = "Architectures".to_owned();
            view.content = targets::architectures(context, output);
        }
        (ViewerTab::Loaded, _, Some(output)) => {
            view.title = "On the GPU".to_owned();
            view.content = targets::on_gpu(output, width);
        }
        (ViewerTab::TritonIr, _, Some(output)) => python::stage(context, output, &mut view),
        (ViewerTab::Analysis, _, Some(_)) => view.content = analysis::of_link(context),
        (ViewerTab::Sweep, _, Some(_)) => analysis::sweep(context, &mut view),
        (ViewerTab::Diff, _, Some(output)) => variants::diff(context, output, &mut view),
        (ViewerTab::Ptx, _, Some(output)) => {
            ptx(output, function, context.viewer.shows_raw_ptx, &mut view)
        }
        (ViewerTab::Sass, _, Some(output)) => view.content = sass(output, function),
        _ => {}
    }
    view
}

/// Shows the text of a source that compiles to no device code, with the reason as a banner.
fn without_code(output: &BuildOutput, view: &mut TabView) {
    let mut problems = output.diagnostics.iter();
    let template =
        problems.find(|problem| matches!(problem.fix, Some(SuggestedFix::Instantiate(_))));
    view.banner = Some(match template {
        Some(_) => "No code yet: press I to instantiate one of its kernels".into(),
        None => "This source compiles to no device code".into(),
    });
    let defining = template.and_then(|problem| Some(&problem.location.as_ref()?.path));
    if let Some(path) = defining.or(output.sources().first().map(|first| &first.file.path)) {
        view.title = path.file_name().unwrap_or_default().display().to_string();
        view.content = source_file(path);
    }
}

fn placeholder(context: &ViewContext) -> ViewContent {
    let link = context.session.link();
    if let Some(open) = context.project.filter(|_| context.files.list().is_empty()) {
        return match open.choice_error() {
            Some(obstacle) => {
                ViewContent::empty(&obstacle.message, obstacle.help.clone().unwrap_or_default())
            }
            None => ViewContent::empty(
                "Choose a source",
                "Enter compiles the one under the cursor, as its build would. / filters the tree.",
            ),
        };
    }
    if context.files.list().is_empty() {
        let hint = "Press o to open a source, a fatbin, an object or a library.\n\
                    For a Makefile, quit and run `fatscope -- make`.\n\
                    For a tour, quit and run `fatscope demo`.";
        return ViewContent::empty("No file is open", hint);
    }
    if context.is_starting || link.is_busy() {
        let stage = link.running().filter(|_| context.project.is_some());
        return match stage {
            Some(run) => ViewContent::empty("Compiling…", &run.stage),
            None if context.session.is_compile() => ViewContent::empty("Compiling…", ""),
            None => ViewContent::empty("Linking…", ""),
        };
    }
    if let Some(obstacle @ ToolError::NoGpu(_)) = link.start_error() {
        let hint = "The driver's linker needs one. Press T to link with a toolkit.";
        return ViewContent::empty(format!("Nothing is linked: {obstacle}"), hint);
    }
    if let Some(obstacle) = link.start_error() {
        let stage = match context.session.is_compile() {
            true => "compiled",
            false => "linked",
        };
        let hint = if context.session.never_links() {
            "Press r to try again."
        } else {
            "Run `fatscope setup` in another terminal (it needs no GPU and no root), \
             then press r here. Or press T for another toolkit, or the driver.\n\
             Browsing works without it: press Tab and pick an input."
        };
        return ViewContent::empty(format!("Nothing is {stage}: {obstacle}"), hint);
    }
    match link.latest() {
        Some(output) if output.has_failed_to_compile() => ViewContent::empty(
            "The compile failed",
            "Enter on a problem below goes to its line. Fix it and save to recompile.",
        ),
        Some(_) => ViewContent::empty(
            "The link failed",
            "The problems are listed below. Fix one and save to relink.",
        ),
        None if context.files.has_link() => {
            let noun = build_noun(context.session);
            ViewContent::empty(
                format!("The {noun} was cancelled"),
                format!("Press r to {noun} again."),
            )
        }
        None => ViewContent::empty(
            "Nothing is in the link",
            "Press space on an input to link it, or o to open another file.",
        ),
    }
}

fn log(output: &Arc<BuildOutput>, width: usize) -> ViewContent {
    if output.log.is_empty() {
        let hint = "What they print appears here, unchanged.";
        return ViewContent::empty("NVIDIA's tools printed nothing", hint);
    }
    let request = DocumentRequest::page(output, width, |page, output, _| {
        for line in output.log.lines() {
            page.paragraph(TextRole::Plain, &line.replace('\t', "    "));
        }
        Ok(())
    });
    ViewContent::Document(request.without_tools(output.log.len() as u64))
}

/// Shows the source beside its code, or alone if there is no code or no disassembler.
fn source(
    context: &ViewContext,
    output: &Arc<BuildOutput>,
    function: Option<&FunctionSymbol>,
) -> ViewContent {
    let toolchain = context.session.toolchain();
    let can_disassemble = toolchain.is_some_and(|tools| tools.disassemblers().next().is_some());
    let product = output.product.as_ref();
    let has_code = product.is_some_and(|product| !product.symbols.functions.is_empty());
    if let Some(function) = function.filter(|_| can_disassemble && has_code) {
        return variants::side_by_side(output, function);
    }
    let definition = function.and_then(|function| output.definition_of(&function.name));
    let first = output.modules().iter().find(|module| module.is_source());
    let path = definition.map(|location| location.path);
    match path.or_else(|| Some(first?.file.path.clone())) {
        Some(path) => source_file(&path),
        None => ViewContent::empty(
            "No input is a source",
            "Press o to open the .cu file of an input.",
        ),
    }
}

fn ptx(
    output: &Arc<BuildOutput>,
    function: Option<&FunctionSymbol>,
    is_raw: bool,
    view: &mut TabView,
) {
    let name = function.map(|function| function.name.as_str());
    let Some(product) = &output.product else {
        return;
    };
    let is_optimized = name.is_none_or(|name| product.optimized.contains(name));
    if let Some(text) = product.ptx.as_ref().filter(|_| is_optimized) {
        view.banner = product.ptx_origin.caveat().map(str::to_owned);
        let text = Arc::clone(text);
        let size = text.len() as u64;
        let request = DocumentRequest::of(output, move |output, _| {
            Ok(listing::ptx(&text, &output.kept_calls, is_raw))
        });
        view.content = ViewContent::Document(request.without_tools(size).scrolled_to(name));
        return;
    }

    let Some(found) = output.input_ptx(name) else {
        let message = "The cubin has no PTX of this function";
        view.content = ViewContent::empty(message, "Press 4 for the SASS.");
        return;
    };
    let origin = found.input.unwrap_or("the toolkit");
    let lto_state = match output.is_lto() {
        true => "Not optimized by LTO",
        false => "LTO is off",
    };
    if !found.has_ptx {
        let title = match name {
            Some(_) => format!("{lto_state}: this function comes from {origin} with no PTX"),
            None => format!("{lto_state}, and no input has PTX"),
        };
        view.content = ViewContent::empty(title, "Press 4 for the linked SASS.");
        return;
    }
    view.banner = Some(match found.input {
        Some(_) => format!("{lto_state}: this is the PTX of {origin}, from before the link"),
        None => format!("{lto_state}: this is the inputs' own PTX"),
    });
    let shown = Arc::clone(output);
    let request = DocumentRequest::new(move |_| {
        let text = shown.link().map(|link| link.inputs_ptx());
        Ok(listing::ptx(&text.unwrap_or_default(), &[], is_raw))
    });
    let request = request.without_tools(found.size).depends_on(Some(product));
    view.content = ViewContent::Document(request.about(DocumentKey::InputsPtx).scrolled_to(name));
}

fn sass(output: &BuildOutput, function: Option<&FunctionSymbol>) -> ViewContent {
    let product = output.product.as_ref();
    let Some(product) = product.filter(|code| !code.symbols.functions.is_empty()) else {
        return ViewContent::empty(
            "The cubin has no code",
            "Only code that a kernel reaches is kept. Add a kernel, or press 3 for the PTX.",
        );
    };
    let only = function.filter(|_| product.cubin.len() > SMALL_CUBIN);
    let symbol = only
        .filter(|function| function.symbol_index.is_some())
        .map(|function| function.name.clone());
    let request = DocumentRequest::of(product, move |result, tools| {
        let code = DeviceCode::of_result(result);
        let functions = code.select(symbol.as_deref())?;
        Ok(listing::sass(code.routines(&functions, tools)?))
    });
    let topic = only.map_or(DocumentKey::Whole, |function| {
        DocumentKey::Function(name::demangle(&function.name))
    });
    let name = function.map(|function| function.name.as_str());
    ViewContent::Document(request.about(topic).scrolled_to(name))
}
