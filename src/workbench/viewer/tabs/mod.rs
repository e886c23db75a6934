//! The content of the viewer for each subject and tab.

mod analysis;
mod command;
mod comparison;
mod context;
mod function;
mod input;
mod input_overview;
mod link;
mod python;
mod targets;
mod variants;

pub(in crate::workbench) use context::ViewContext;
pub(in crate::workbench) use function::entry_with_function;

use super::view::TabView;
use crate::workbench::subject::ViewerSubject;

pub(in crate::workbench) fn view(context: &ViewContext) -> TabView {
    match &context.viewer.subject {
        ViewerSubject::Input(node) => input::view(context, node),
        ViewerSubject::Function(node, name) => function::view(context, node, name),
        ViewerSubject::Change(node, key) => comparison::of_function(context, node, key),
        ViewerSubject::Problem(index) => command::problem(context, *index),
        ViewerSubject::SourceLine(location) => command::source(&location.path),
        ViewerSubject::Binary(path, symbol) => command::binary(context, path, symbol),
        ViewerSubject::Link => link::view(context),
    }
}
