//! The signatures with which a recorded program compiled its Python kernels.

use std::path::Path;

use crate::store;

/// This file of a recording has one signature on each line.
pub(crate) const SIGNATURES_FILE: &str = "signatures.txt";

/// Returns `None` unless `folder` is a folder. A recording of no Python kernel has no signatures.
pub(crate) fn signatures_in(folder: &Path) -> Option<Vec<String>> {
    let text = || store::read_text(&folder.join(SIGNATURES_FILE)).unwrap_or_default();
    folder
        .is_dir()
        .then(|| text().lines().map(str::to_owned).collect())
}
