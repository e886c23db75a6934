//! For each subject and tab, what the viewer shows.

mod input;
mod input_overview;
mod link;
mod link_overview;

use std::path::Path;
use std::sync::Arc;

use super::Workbench;
use super::recipe::Recipe;
use super::viewer::{Subject, View, Wanted};
use crate::format::cubin::Cubin;
use crate::inspect::Stamp;
use crate::listing::{self, Listing};
use crate::model::{Code, Diagnostic, text};
use crate::toolkit::{Limits, Toolchain, nvdisasm};

pub(super) fn view(workbench: &Workbench) -> View {
    match &workbench.viewer.subject {
        Subject::Input(node) => input::view(workbench, node),
        Subject::Link => link::view(workbench),
    }
}

/// A source or a header as it is on disk now.
fn source_file(path: &Path) -> Wanted {
    let owned = path.to_owned();
    let size = path.metadata().map_or(0, |metadata| metadata.len());
    let recipe = Recipe::sized(size, move || match std::fs::read(&owned) {
        Ok(bytes) => Ok(listing::source(&text::decode(&bytes))),
        Err(error) => {
            let message = format!("cannot read {}: {error}", owned.display());
            Err(Diagnostic::error(Code::UnreadableFile, message))
        }
    });
    Wanted::document(path.display(), recipe.stamped(Stamp::of(path)))
}

fn ptx_text(text: Arc<str>) -> Recipe {
    Recipe::sized(text.len() as u64, move || Ok(listing::ptx(text)))
}

/// The SASS of one function, by its symbol index, or of all.
fn disassembly(
    cubin: &[u8],
    symbol_index: Option<u32>,
    toolchain: &Toolchain,
    limits: &Limits,
) -> Result<Listing, Diagnostic> {
    let parsed = Cubin::parse(cubin);
    let damaged =
        |error| Diagnostic::error(Code::DamagedFile, format!("the cubin is damaged: {error}"));
    let arch = parsed.map_err(damaged)?.arch();
    let text = nvdisasm::disassemble(toolchain, cubin, arch, symbol_index.as_slice(), limits);
    Ok(listing::sass(&text.map_err(|error| error.to_diagnostic())?))
}
