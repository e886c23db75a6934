//! The analysis of one function, and the sweep of one.

use std::sync::Arc;

use super::context::{ViewContext, outcome};
use crate::engine::analysis::{Insight, Launch};
use crate::engine::sweep;
use crate::listing::{self, Role};
use crate::model::Diagnostic;
use crate::workbench::viewer::documents::{DocumentRequest, DocumentTopic};
use crate::workbench::viewer::view::{View, Wanted};

pub(super) fn of_link(scene: &ViewContext) -> Wanted {
    let Some(function) = scene.functions.selected() else {
        return Wanted::empty("There is no function to analyze", "Add a kernel.");
    };
    let has_it = |insight: &&Arc<Insight>| insight.study(&function.name).is_some();
    let last = scene.insights.last_of_link().filter(has_it);
    let insight = last.map_or_else(|| outcome(scene.insights.of_link(), "Analyzing…"), Ok);
    insight.map_or_else(Wanted::Empty, |insight| {
        report(insight, &function.name, scene.viewer.width)
    })
}

pub(super) fn of_function(scene: &ViewContext, function: &str) -> Wanted {
    let insight = outcome(scene.insights.of_function(), "Analyzing…");
    insight.map_or_else(Wanted::Empty, |insight| {
        report(insight, function, scene.viewer.width)
    })
}

fn report(insight: &Arc<Insight>, function: &str, width: usize) -> Wanted {
    if insight.study(function).is_none() {
        let next = "It lies inside the kernels that call it, or none does. Select a kernel.";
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
    let (choice, width) = (&scene.viewer.sweep, scene.viewer.width);
    let variants = match outcome(scene.insights.sweep(), "Building the variants…") {
        Ok(variants) => variants,
        Err(empty) => return view.wanted = Wanted::Empty(empty),
    };
    let pinned = choice.pinned;
    let Some(compared) = choice
        .compared
        .filter(|&compared| compared.max(pinned) < variants.len())
    else {
        // Two columns are left for the cursor.
        let width = width.saturating_sub(2);
        let mut request = DocumentRequest::page(variants, width, move |page, variants, _| {
            listing::analysis::sweep(page, variants, Launch::default(), Some(pinned));
            Ok(())
        });
        request.inputs.setting = pinned;
        return view.wanted = Wanted::Document(request.without_tools(0));
    };
    view.banner = Some(format!(
        "{} against {}",
        variants[compared].label(),
        variants[pinned].label()
    ));
    let request = DocumentRequest::page(variants, width, move |page, variants, context| {
        let [old, new] =
            [pinned, compared].map(|at| variants[at].outcome.as_ref().map_err(Diagnostic::clone));
        let (comparison, shown) = sweep::compare([old?, new?], context)?;
        listing::diff::of_link(page, &comparison, &shown);
        Ok(())
    });
    view.wanted = Wanted::Document(request.about(DocumentTopic::Variants(pinned, compared)));
}
