//! The Diff tab of a file against the pinned file, as a table or for one function.

use std::sync::Arc;

use super::context::{ViewContext, outcome};
use crate::engine::compare::Comparison;
use crate::listing::diff;
use crate::model::name;
use crate::workbench::node::{InputNode, Part};
use crate::workbench::subject::{ChangeKey, Tab};
use crate::workbench::tables::{Answer, TableSource};
use crate::workbench::viewer::documents::{DocumentRequest, DocumentTopic};
use crate::workbench::viewer::view::{Empty, TabView, ViewContent};

/// Returns the comparison, or the placeholder to show instead.
fn comparison<'a>(
    context: &ViewContext<'a>,
    node: &InputNode,
) -> Result<&'a Arc<Comparison>, Empty> {
    let Some(pinned) = context.files.pinned() else {
        return Err(Empty::new("No file is pinned", "Press b on the old one."));
    };
    if pinned.file() == node.file {
        let hint = "Select another file, or open one with o, to compare it with this one.";
        return Err(Empty::new("This is the pinned file", hint));
    }
    if let Some(fault) = context.files.get(pinned.file()).and_then(|old| old.fault()) {
        return Err(Empty::new(fault.to_diagnostic().message, ""));
    }
    let catalog = context.files.catalog(node.file);
    match catalog.and_then(|new| pinned.compared_with(new)) {
        Some(comparison) => outcome(comparison, "Comparing…"),
        None => Err(Empty::new("Comparing…", "")),
    }
}

pub(super) fn of_files(context: &ViewContext, node: &InputNode, view: &mut TabView) {
    let comparison = match comparison(context, node) {
        Ok(comparison) => comparison,
        Err(empty) => return view.content = ViewContent::Empty(empty),
    };
    let old = comparison.files[0].path.display();
    view.banner = Some(format!("Against {old}. {}", diff::reach(comparison)));
    if comparison.functions.iter().all(|change| change.is_quiet()) {
        let width = context.viewer.width;
        let request = DocumentRequest::page(comparison, width, |page, comparison, _| {
            diff::summary(page, comparison, &[], 0);
            Ok(())
        });
        view.content = ViewContent::Document(request.without_tools(0));
    } else if let Some(indexed) = context.files.indexed(node.file).cloned() {
        view.content = ViewContent::Table(TableSource {
            indexed,
            part: Part::Whole,
            gpu: context.session.gpu(),
            comparison: Some(Arc::clone(comparison)),
            answer: Answer::NotRequested,
        });
    }
}

pub(super) fn of_function(context: &ViewContext, node: &InputNode, key: &ChangeKey) -> TabView {
    TabView {
        title: name::demangle(&key.name),
        tabs: vec![Tab::Diff],
        tab: Tab::Diff,
        banner: None,
        content: comparison(context, node).map_or_else(ViewContent::Empty, |comparison| {
            function_diff(comparison, key, context.viewer.width)
        }),
    }
}

fn function_diff(comparison: &Arc<Comparison>, key: &ChangeKey, width: usize) -> ViewContent {
    let mut positions = std::iter::once(key.position).chain(0..comparison.functions.len());
    let position = positions.find(|&position| {
        let item = comparison.functions.get(position).map(|c| c.item());
        item.is_some_and(|item| item.name == key.name && item.arch == key.arch)
    });
    let Some(position) = position else {
        let message = "Neither file has this function now";
        return ViewContent::empty(message, "Press Esc to go back.");
    };
    let request = DocumentRequest::page(comparison, width, move |page, comparison, tools| {
        diff::function(page, &comparison.drawn(position, tools)?);
        Ok(())
    });
    ViewContent::Document(request.about(DocumentTopic::Change(position)))
}
