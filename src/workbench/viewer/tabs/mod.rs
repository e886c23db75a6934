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
pub(in crate::workbench) use function::home;

use super::view::View;
use crate::workbench::subject::Subject;

pub(in crate::workbench) fn view(scene: &ViewContext) -> View {
    match &scene.viewer.subject {
        Subject::Input(node) => input::view(scene, node),
        Subject::Function(node, name) => function::view(scene, node, name),
        Subject::Change(node, key) => comparison::of_function(scene, node, key),
        Subject::Link => link::view(scene),
    }
}
