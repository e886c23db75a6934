//! The Analysis and Sweep tabs.

use std::sync::Arc;

use super::context::{ViewContext, outcome};
use crate::engine::analysis::{Insight, Launch};
use crate::engine::sweep;
use crate::listing::{self, Role};
use crate::model::Diagnostic;
use crate::workbench::viewer::documents::{DocumentRequest, DocumentTopic};
use crate::workbench::viewer::view::{Empty, View, Wanted};

pub(super) fn of_link(scene: &ViewContext) -> Wanted {
    let Some(function) = scene.functions.selected() else {
        return Wanted::empty("There is no function to analyze", "Add a kernel.");
    };
    let insight = match scene.insights.last_of_link() {
        Some(last) if last.study(&function.name).is_some() => Ok(last),
        _ => outcome(scene.insights.of_link(), "Analyzing…"),
    };
    report(insight, &function.name, scene.viewer.width)
}

pub(super) fn of_function(scene: &ViewContext, function: &str) -> Wanted {
    let insight = outcome(scene.insights.of_function(), "Analyzing…");
    report(insight, function, scene.viewer.width)
}

fn report(insight: Result<&Arc<Insight>, Empty>, function: &str, width: usize) -> Wanted {
    let insight = match insight {
        Ok(insight) => insight,
        Err(empty) => return Wanted::Empty(empty),
    };
    if insight.study(function).is_none() {
        let next = "It is part of the kernels that call it, or is unused. Select a kernel.";
        return Wanted::empty("This function has no machine code of its own", next);
    }
    let name = function.to_owned();
    let request = DocumentRequest::page(insight, width, move |page, insight, _| {
        if let Some(study) = insight.study(&name) {
            listing::analysis::report(page, study, Launch::default(), &|place| insight.line(place));
            listing::analysis::findings(page, study);
        }
        page.gap();
        page.paragraph(Role::Faint, listing::analysis::STATIC_COUNTS);
        Ok(())
    });
    let topic = DocumentTopic::Function(function.to_owned());
    Wanted::Document(request.about(topic).without_tools(0))
}

pub(super) fn sweep(scene: &ViewContext, view: &mut View) {
    let width = scene.viewer.width;
    let variants = match outcome(scene.insights.sweep(), "Building the variants…") {
        Ok(variants) => variants,
        Err(empty) => return view.wanted = Wanted::Empty(empty),
    };
    let pinned = scene.viewer.sweep.pinned;
    let compared = scene.viewer.sweep.compared;
    let Some(compared) = compared.filter(|&row| row.max(pinned) < variants.len()) else {
        // Two columns are left for the cursor.
        let width = width.saturating_sub(2);
        let mut request = DocumentRequest::page(variants, width, move |page, variants, _| {
            listing::analysis::sweep(page, variants, Launch::default(), Some(pinned));
            Ok(())
        });
        request.inputs.setting = pinned;
        return view.wanted = Wanted::Document(request.without_tools(0));
    };
    let [old, new] = [pinned, compared].map(|row| variants[row].label());
    view.banner = Some(format!("{new} against {old}"));
    let request = DocumentRequest::page(variants, width, move |page, variants, context| {
        let [old, new] =
            [pinned, compared].map(|at| variants[at].outcome.as_ref().map_err(Diagnostic::clone));
        let (comparison, shown) = sweep::compare([old?, new?], context)?;
        listing::diff::of_link(page, &comparison, &shown);
        Ok(())
    });
    view.wanted = Wanted::Document(request.about(DocumentTopic::Variants(pinned, compared)));
}
