//! The Diff tab of a file against the pinned file, as a table or for one function.

use std::sync::Arc;

use super::context::{ViewContext, outcome};
use crate::engine::compare::Comparison;
use crate::listing::diff;
use crate::model::name;
use crate::workbench::node::{Node, Part};
use crate::workbench::subject::{ChangeKey, Tab};
use crate::workbench::tables::{Answer, Source};
use crate::workbench::viewer::documents::{DocumentRequest, DocumentTopic};
use crate::workbench::viewer::view::{Empty, View, Wanted};

/// Returns the comparison, or the placeholder to show instead.
fn comparison<'a>(scene: &ViewContext<'a>, node: &Node) -> Result<&'a Arc<Comparison>, Empty> {
    let Some(pinned) = scene.files.pinned() else {
        return Err(Empty::new("No file is pinned", "Press b on the old one."));
    };
    if pinned.file() == node.file {
        let next = "Select another file, or open one with o, to compare it with this one.";
        return Err(Empty::new("This is the pinned file", next));
    }
    if let Some(fault) = scene.files.get(pinned.file()).and_then(|old| old.fault()) {
        return Err(Empty::new(fault.to_diagnostic().message, ""));
    }
    let catalog = scene.files.catalog(node.file);
    match catalog.and_then(|new| pinned.compared_with(new)) {
        Some(comparison) => outcome(comparison, "Comparing…"),
        None => Err(Empty::new("Comparing…", "")),
    }
}

pub(super) fn of_files(scene: &ViewContext, node: &Node, view: &mut View) {
    let comparison = match comparison(scene, node) {
        Ok(comparison) => comparison,
        Err(empty) => return view.wanted = Wanted::Empty(empty),
    };
    let old = comparison.files[0].path.display();
    view.banner = Some(format!("Against {old}. {}", diff::reach(comparison)));
    if comparison.functions.iter().all(|change| change.is_quiet()) {
        let width = scene.viewer.width;
        let request = DocumentRequest::page(comparison, width, |page, comparison, _| {
            diff::summary(page, comparison, &[], 0);
            Ok(())
        });
        view.wanted = Wanted::Document(request.without_tools(0));
    } else if let Some(indexed) = scene.files.indexed(node.file).cloned() {
        view.wanted = Wanted::Table(Source {
            indexed,
            part: Part::Whole,
            gpu: scene.session.gpu(),
            comparison: Some(Arc::clone(comparison)),
            answer: Answer::Unasked,
        });
    }
}

pub(super) fn of_function(scene: &ViewContext, node: &Node, key: &ChangeKey) -> View {
    View {
        title: name::demangle(&key.name),
        tabs: vec![Tab::Diff],
        tab: Tab::Diff,
        banner: None,
        wanted: comparison(scene, node).map_or_else(Wanted::Empty, |comparison| {
            drawing(comparison, key, scene.viewer.width)
        }),
    }
}

fn drawing(comparison: &Arc<Comparison>, key: &ChangeKey, width: usize) -> Wanted {
    let mut places = std::iter::once(key.place).chain(0..comparison.functions.len());
    let place = places.find(|&place| {
        let item = comparison.functions.get(place).map(|change| change.item());
        item.is_some_and(|item| item.name == key.name && item.arch == key.arch)
    });
    let Some(place) = place else {
        let message = "Neither file has this function now";
        return Wanted::empty(message, "Press Esc to go back.");
    };
    let request = DocumentRequest::page(comparison, width, move |page, comparison, context| {
        diff::function(page, &comparison.drawn(place, context)?);
        Ok(())
    });
    Wanted::Document(request.about(DocumentTopic::Change(place)))
}
