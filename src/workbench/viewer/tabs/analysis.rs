//! The Analysis and Sweep tabs.

use std::sync::Arc;

use super::context::{ViewContext, outcome};
use crate::engine::analysis::CodeAnalysis;
use crate::engine::sweep;
use crate::listing::{self, TextRole};
use crate::model::Diagnostic;
use crate::workbench::viewer::documents::{DocumentKey, DocumentRequest};
use crate::workbench::viewer::view::{TabView, ViewContent};

pub(super) fn of_link(context: &ViewContext) -> ViewContent {
    let Some(function) = context.functions.selected() else {
        return ViewContent::empty("There is no function to analyze", "Add a kernel.");
    };
    let last = context.analyses.last_link_analysis();
    let last = last.filter(|last| last.function(&function.name).is_some());
    match last.map_or_else(|| outcome(context.analyses.of_link(), "Analyzing…"), Ok) {
        Ok(analysis) => function_page(analysis, &function.name, context.viewer.width),
        Err(empty) => ViewContent::Empty(empty),
    }
}

pub(super) fn of_function(context: &ViewContext, function: &str) -> ViewContent {
    match outcome(context.analyses.of_function(), "Analyzing…") {
        Ok(analysis) => function_page(analysis, function, context.viewer.width),
        Err(empty) => ViewContent::Empty(empty),
    }
}

fn function_page(analysis: &Arc<CodeAnalysis>, function: &str, width: usize) -> ViewContent {
    if analysis.function(function).is_none() {
        let hint = "It is part of the kernels that call it, or is unused. Select a kernel.";
        return ViewContent::empty("This function has no machine code of its own", hint);
    }
    let name = function.to_owned();
    let request = DocumentRequest::page(analysis, width, move |page, analysis, _| {
        if let Some(analyzed) = analysis.function(&name) {
            listing::analysis::report(page, analyzed, &|at| analysis.line(at));
            listing::analysis::findings(page, analyzed);
        }
        page.blank_line();
        page.paragraph(TextRole::Faint, listing::analysis::STATIC_COUNTS);
        Ok(())
    });
    let topic = DocumentKey::Function(function.to_owned());
    ViewContent::Document(request.about(topic).without_tools(0))
}

pub(super) fn sweep(context: &ViewContext, view: &mut TabView) {
    let width = context.viewer.width;
    let variants = match outcome(context.analyses.sweep(), "Building the variants…") {
        Ok(variants) => variants,
        Err(empty) => return view.content = ViewContent::Empty(empty),
    };
    let pinned = context.viewer.sweep.pinned;
    let compared = context.viewer.sweep.compared;
    let Some(compared) = compared.filter(|&row| row.max(pinned) < variants.len()) else {
        // Two columns are left for the cursor.
        let width = width.saturating_sub(2);
        let mut request = DocumentRequest::page(variants, width, move |page, variants, _| {
            listing::analysis::sweep(page, variants, Some(pinned));
            Ok(())
        });
        request.inputs.setting = pinned;
        return view.content = ViewContent::Document(request.without_tools(0));
    };
    let [old, new] = [pinned, compared].map(|row| variants[row].label());
    view.banner = Some(format!("{new} against {old}"));
    let request = DocumentRequest::page(variants, width, move |page, variants, tools| {
        let [old, new] =
            [pinned, compared].map(|at| variants[at].outcome.as_ref().map_err(Diagnostic::clone));
        let (comparison, shown) = sweep::compare([old?, new?], tools)?;
        listing::diff::link_changes(page, &comparison, &shown);
        Ok(())
    });
    view.content = ViewContent::Document(request.about(DocumentKey::Variants(pinned, compared)));
}
