//! The Diff tab of a file against the pinned file, as a table or for one function.

use std::sync::Arc;

use super::context::{ViewContext, outcome};
use crate::engine::compare::CodeComparison;
use crate::listing::diff;
use crate::model::name;
use crate::workbench::node::{FilePart, InputNode};
use crate::workbench::subject::{ChangeKey, ViewerTab};
use crate::workbench::tables::{OpcodeMatches, TableSource};
use crate::workbench::viewer::documents::{DocumentKey, DocumentRequest};
use crate::workbench::viewer::view::{Placeholder, TabView, ViewContent};

/// Returns the comparison, or the placeholder to show instead.
fn comparison<'a>(
    context: &ViewContext<'a>,
    node: &InputNode,
) -> Result<&'a Arc<CodeComparison>, Placeholder> {
    let Some(pinned) = context.files.pinned() else {
        return Err(Placeholder::new(
            "No file is pinned",
            "Press b on the old one.",
        ));
    };
    if pinned.file() == node.file {
        let hint = "Select another file, or open one with o, to compare it with this one.";
        return Err(Placeholder::new("This is the pinned file", hint));
    }
    if let Some(fault) = context
        .files
        .get(pinned.file())
        .and_then(|old| old.read_error())
    {
        return Err(Placeholder::new(fault.to_diagnostic().message, ""));
    }
    let catalog = context.files.catalog(node.file);
    match catalog.and_then(|new| pinned.compared_with(new)) {
        Some(comparison) => outcome(comparison, "Comparing…"),
        None => Err(Placeholder::new("Comparing…", "")),
    }
}

pub(super) fn of_files(context: &ViewContext, node: &InputNode, view: &mut TabView) {
    let comparison = match comparison(context, node) {
        Ok(comparison) => comparison,
        Err(empty) => return view.content = ViewContent::Empty(empty),
    };
    let old = comparison.files[0].path.display();
    view.banner = Some(format!(
        "Against {old}. {}",
        diff::scope_summary(comparison)
    ));
    if comparison
        .functions
        .iter()
        .all(|change| change.is_unchanged())
    {
        let width = context.viewer.width;
        let request = DocumentRequest::page(comparison, width, |page, comparison, _| {
            diff::summary(page, comparison, &[], 0);
            Ok(())
        });
        view.content = ViewContent::Document(request.without_tools(0));
    } else if let Some(indexed) = context.files.indexed(node.file).cloned() {
        view.content = ViewContent::Table(TableSource {
            indexed,
            part: FilePart::Whole,
            gpu: context.session.gpu(),
            comparison: Some(Arc::clone(comparison)),
            gpu_check: None,
            opcode_matches: OpcodeMatches::NotRequested,
        });
    }
}

pub(super) fn of_function(context: &ViewContext, node: &InputNode, key: &ChangeKey) -> TabView {
    TabView {
        title: name::demangle(&key.name),
        tabs: vec![ViewerTab::Diff],
        tab: ViewerTab::Diff,
        banner: None,
        content: comparison(context, node).map_or_else(ViewContent::Empty, |comparison| {
            function_diff(comparison, key, context.viewer.width)
        }),
    }
}

fn function_diff(comparison: &Arc<CodeComparison>, key: &ChangeKey, width: usize) -> ViewContent {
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
        diff::function(page, &comparison.change_with_diff(position, tools)?);
        Ok(())
    });
    ViewContent::Document(request.about(DocumentKey::Change(position)))
}
