//! The tabs of the build's output, which comes from a link or a plain compile.

use std::sync::Arc;

use super::context::{ViewContext, source_file};
use super::{analysis, targets, variants};
use crate::engine::{BuildOutput, DeviceCode, SMALL_CUBIN};
use crate::listing::{self, Role, build_overview, link_symbols};
use crate::model::{Fix, Function, name};
use crate::toolkit::ToolError;
use crate::workbench::subject::{Tab, build_noun};
use crate::workbench::viewer::documents::{DocumentRequest, DocumentTopic};
use crate::workbench::viewer::view::{View, Wanted};

const TABS: [Tab; 8] = [
    Tab::Overview,
    Tab::Source,
    Tab::Ptx,
    Tab::Sass,
    Tab::Log,
    Tab::Symbols,
    Tab::Diff,
    Tab::Analysis,
];

pub(super) fn view(scene: &ViewContext) -> View {
    let function = scene.functions.selected();
    let mut view = View {
        title: match function {
            Some(function) => name::demangle(&function.name),
            None if scene.project.is_some() || scene.session.is_compile() => "Code".to_owned(),
            None => "Link".to_owned(),
        },
        tabs: TABS.to_vec(),
        tab: scene.viewer.link_tab,
        banner: None,
        wanted: nothing_yet(scene),
    };
    if !TABS.contains(&view.tab) {
        view.tabs.push(view.tab);
    }
    let width = scene.viewer.width;
    let latest = scene.session.link().latest();
    let good = scene.session.link().last_good();
    match (view.tab, latest, good) {
        (Tab::Source | Tab::Ptx | Tab::Sass, _, Some(report))
            if report.functions().is_empty() && !report.sources().is_empty() =>
        {
            without_code(report, &mut view);
        }
        (Tab::Log, Some(report), _) => view.wanted = log(report, width),
        (Tab::Symbols, Some(report), _) => {
            let modules = report.resolution.holders.iter();
            let functions: usize = modules.map(|m| m.symbols.functions.len()).sum();
            let size = functions as u64 * 1000;
            let request = DocumentRequest::page(report, width, |page, report, _| {
                link_symbols::fill(page, report);
                Ok(())
            });
            let symbol = scene.viewer.chosen_symbol.as_deref();
            view.wanted = Wanted::Document(request.without_tools(size).aimed_at(symbol));
        }
        (Tab::Overview, Some(latest), _) => {
            let report = good.unwrap_or(latest);
            let topic = function.map_or(DocumentTopic::Whole, |own| {
                DocumentTopic::Function(own.name.clone())
            });
            let function = function.cloned();
            let request = DocumentRequest::page(report, width, move |page, report, _| {
                build_overview::fill(page, report, function.as_ref());
                Ok(())
            });
            view.wanted = Wanted::Document(request.about(topic).without_tools(0));
        }
        (Tab::Source, Some(latest), good) => {
            view.wanted = source(scene, good.unwrap_or(latest), function)
        }
        (Tab::Architectures, Some(report), _) => {
            view.title = "Architectures".to_owned();
            view.wanted = targets::architectures(scene, report);
        }
        (Tab::Loaded, _, Some(report)) => {
            view.title = "On the GPU".to_owned();
            view.wanted = targets::on_gpu(report, width);
        }
        (Tab::Analysis, _, Some(_)) => view.wanted = analysis::of_link(scene),
        (Tab::Sweep, _, Some(_)) => analysis::sweep(scene, &mut view),
        (Tab::Diff, _, Some(report)) => variants::diff(scene, report, &mut view),
        (Tab::Ptx, _, Some(report)) => ptx(report, function, scene.viewer.shows_raw_ptx, &mut view),
        (Tab::Sass, _, Some(report)) => view.wanted = sass(report, function),
        _ => {}
    }
    view
}

/// Shows the text of a source that compiles to no device code, with the reason as a banner.
fn without_code(report: &BuildOutput, view: &mut View) {
    let mut problems = report.diagnostics.iter();
    let template = problems.find(|problem| matches!(problem.fix, Some(Fix::Instantiate(_))));
    view.banner = Some(match template {
        Some(_) => "No code yet: press I to instantiate one of its kernels".into(),
        None => "This source compiles to no device code".into(),
    });
    let defining = template.and_then(|problem| Some(&problem.location.as_ref()?.path));
    if let Some(path) = defining.or(report.sources().first().map(|first| &first.file.path)) {
        view.title = path.file_name().unwrap_or_default().display().to_string();
        view.wanted = source_file(path);
    }
}

fn nothing_yet(scene: &ViewContext) -> Wanted {
    let link = scene.session.link();
    if let Some(open) = scene.project.filter(|_| scene.files.list().is_empty()) {
        return match open.obstacle() {
            Some(obstacle) => {
                Wanted::empty(&obstacle.message, obstacle.help.clone().unwrap_or_default())
            }
            None => Wanted::empty(
                "Choose a source",
                "Enter compiles the one under the cursor, as its build would. / filters the tree.",
            ),
        };
    }
    if scene.files.list().is_empty() {
        let next = "Press o to open a source, a fatbin, an object or a library.\n\
                    For a Makefile, quit and paste its command: `fatscope -- nvcc …`.\n\
                    For a tour, quit and run `fatscope demo`.";
        return Wanted::empty("No file is open", next);
    }
    if scene.is_starting || link.is_busy() {
        let stage = link.running().filter(|_| scene.project.is_some());
        return match stage {
            Some(run) => Wanted::empty("Compiling…", &run.stage),
            None if scene.session.is_compile() => Wanted::empty("Compiling…", ""),
            None => Wanted::empty("Linking…", ""),
        };
    }
    if let Some(obstacle @ ToolError::NoGpu(_)) = link.obstacle() {
        let next = "The driver's linker needs one. Press T to link with a toolkit.";
        return Wanted::empty(format!("Nothing is linked: {obstacle}"), next);
    }
    if let Some(obstacle) = link.obstacle() {
        let stage = match scene.session.is_compile() {
            true => "compiled",
            false => "linked",
        };
        let next = if scene.session.never_links() {
            "Press r to try again."
        } else {
            "Run `fatscope setup` in another terminal (it needs no GPU and no root), \
             then press r here. Or press T for another toolkit, or the driver.\n\
             Browsing works without it: press Tab and pick an input."
        };
        return Wanted::empty(format!("Nothing is {stage}: {obstacle}"), next);
    }
    match link.latest() {
        Some(report) if report.has_failed_to_compile() => Wanted::empty(
            "The compile failed",
            "Enter on a problem below goes to its line. Fix it and save to recompile.",
        ),
        Some(_) => Wanted::empty(
            "The link failed",
            "The problems are listed below. Fix one and save to relink.",
        ),
        None if scene.files.has_link() => {
            let noun = build_noun(scene.session);
            Wanted::empty(
                format!("The {noun} was cancelled"),
                format!("Press r to {noun} again."),
            )
        }
        None => Wanted::empty(
            "Nothing is in the link",
            "Press space on an input to link it, or o to open another file.",
        ),
    }
}

fn log(report: &Arc<BuildOutput>, width: usize) -> Wanted {
    if report.log.is_empty() {
        let next = "What they print appears here, unchanged.";
        return Wanted::empty("NVIDIA's tools printed nothing", next);
    }
    let request = DocumentRequest::page(report, width, |page, report, _| {
        for line in report.log.lines() {
            page.paragraph(Role::Plain, &line.replace('\t', "    "));
        }
        Ok(())
    });
    Wanted::Document(request.without_tools(report.log.len() as u64))
}

/// Shows the source beside its code, or alone if there is no code or no disassembler.
fn source(scene: &ViewContext, report: &Arc<BuildOutput>, function: Option<&Function>) -> Wanted {
    let toolchain = scene.session.toolchain();
    let can_disassemble = toolchain.is_some_and(|tools| tools.disassemblers().next().is_some());
    let product = report.product.as_ref();
    let has_code = product.is_some_and(|product| !product.symbols.functions.is_empty());
    if let Some(function) = function.filter(|_| can_disassemble && has_code) {
        return variants::side_by_side(report, function);
    }
    let definition = function.and_then(|function| report.definition_of(&function.name));
    let first = report.modules().iter().find(|module| module.is_source());
    let path = definition.map(|location| location.path);
    match path.or_else(|| Some(first?.file.path.clone())) {
        Some(path) => source_file(&path),
        None => Wanted::empty(
            "No input is a source",
            "Press o to open the .cu file of an input.",
        ),
    }
}

fn ptx(report: &Arc<BuildOutput>, function: Option<&Function>, is_raw: bool, view: &mut View) {
    let name = function.map(|function| function.name.as_str());
    let Some(product) = &report.product else {
        return;
    };
    let is_optimized = name.is_none_or(|name| product.optimized.contains(name));
    if let Some(text) = product.ptx.as_ref().filter(|_| is_optimized) {
        view.banner = product.ptx_origin.caveat().map(str::to_owned);
        let text = Arc::clone(text);
        let size = text.len() as u64;
        let request = DocumentRequest::of(report, move |report, _| {
            Ok(listing::ptx(&text, &report.kept_calls, is_raw))
        });
        view.wanted = Wanted::Document(request.without_tools(size).aimed_at(name));
        return;
    }

    let Some(found) = report.input_ptx(name) else {
        let message = "The cubin has no PTX of this function";
        view.wanted = Wanted::empty(message, "Press 4 for the SASS.");
        return;
    };
    let origin = found.input.unwrap_or("the toolkit");
    let lto_state = match report.is_lto() {
        true => "Not optimized by LTO",
        false => "LTO is off",
    };
    if !found.has_ptx {
        let what = match name {
            Some(_) => format!("{lto_state}: this function comes from {origin} with no PTX"),
            None => format!("{lto_state}, and no input has PTX"),
        };
        view.wanted = Wanted::empty(what, "Press 4 for the linked SASS.");
        return;
    }
    view.banner = Some(match found.input {
        Some(_) => format!("{lto_state}: this is the PTX of {origin}, from before the link"),
        None => format!("{lto_state}: this is the inputs' own PTX"),
    });
    let shown = Arc::clone(report);
    let request = DocumentRequest::new(move |_| {
        let text = shown.link().map(|link| link.inputs_ptx());
        Ok(listing::ptx(&text.unwrap_or_default(), &[], is_raw))
    });
    let request = request.without_tools(found.size).depends_on(Some(product));
    view.wanted = Wanted::Document(request.about(DocumentTopic::InputsPtx).aimed_at(name));
}

fn sass(report: &BuildOutput, function: Option<&Function>) -> Wanted {
    let product = report.product.as_ref();
    let Some(product) = product.filter(|code| !code.symbols.functions.is_empty()) else {
        return Wanted::empty(
            "The cubin has no code",
            "Only code that a kernel reaches is kept. Add a kernel, or press 3 for the PTX.",
        );
    };
    let only = function.filter(|_| product.cubin.len() > SMALL_CUBIN);
    let symbol = only
        .filter(|own| own.symbol_index.is_some())
        .map(|own| own.name.clone());
    let request = DocumentRequest::of(product, move |result, context| {
        let code = DeviceCode::of_result(result);
        let functions = code.select(symbol.as_deref())?;
        Ok(listing::sass(code.routines(&functions, context)?))
    });
    let topic = only.map_or(DocumentTopic::Whole, |own| {
        DocumentTopic::Function(name::demangle(&own.name))
    });
    let name = function.map(|function| function.name.as_str());
    Wanted::Document(request.about(topic).aimed_at(name))
}
