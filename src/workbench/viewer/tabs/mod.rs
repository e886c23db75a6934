//! The content of the viewer for each subject and tab.

mod analysis;
mod comparison;
mod context;
mod function;
mod input;
mod input_overview;
mod link;
mod targets;
mod variants;

pub(in crate::workbench) use context::ViewContext;
pub(in crate::workbench) use function::entry_with_function;

use super::view::TabView;
use crate::workbench::subject::Subject;

pub(in crate::workbench) fn view(context: &ViewContext) -> TabView {
    match &context.viewer.subject {
        Subject::Input(node) => input::view(context, node),
        Subject::Function(node, name) => function::view(context, node, name),
        Subject::Change(node, key) => comparison::of_function(context, node, key),
        Subject::Link => link::view(context),
    }
}
