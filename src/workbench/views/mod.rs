//! For each subject and tab, what the viewer shows.

mod function;
mod input;
mod input_overview;
mod link;
mod link_overview;
mod symbols;
mod targets;
mod variants;

use std::path::Path;

use super::Workbench;
use super::recipe::Recipe;
use super::viewer::{Subject, View, Wanted};
use crate::listing;
use crate::model::{Code, Diagnostic};
use crate::store::{self, Stamp};

pub(super) fn view(workbench: &Workbench) -> View {
    match &workbench.viewer.subject {
        Subject::Input(node) => input::view(workbench, node),
        Subject::Function(node, name) => function::view(workbench, node, name),
        Subject::Link => link::view(workbench),
    }
}

/// A source or a header as it is on disk now.
fn source_file(path: &Path) -> Wanted {
    let owned = path.to_owned();
    let size = path.metadata().map_or(0, |metadata| metadata.len());
    let recipe = Recipe::sized(size, move || match store::read_text(&owned) {
        Ok(text) => Ok(listing::source(&text)),
        Err(error) => {
            let message = format!("cannot read {}: {error}", owned.display());
            Err(Diagnostic::error(Code::UnreadableFile, message))
        }
    });
    Wanted::document(path.display(), recipe.stamped(Stamp::of(path)))
}
