//! Whether the inputs of `analyze` and `sweep` are files that each have machine code, or make up a link.

use std::path::Path;
use std::sync::Arc;

use super::inputs;
use super::inspect_args::Report;
use super::link_args::Linking;
use super::result::Stop;
use crate::inspect::CodeFile;
use crate::model::{Arch, CodeKind, FileKind};
use crate::project::{self, set_file};

/// A link, and whether its inputs mean anything apart.
pub(super) struct Link {
    pub gathered: inputs::Gathered,
    pub is_optional: bool,
}

/// A link set and a build are links. So are several files that can all be linked, and code that has
/// no SASS yet.
pub(super) fn link_of(report: &Report, arch: Option<Arch>) -> Result<Option<Link>, Stop> {
    let paths = report.sources.build.files(&report.files);
    let is_origin = |path: &Path| {
        !inputs::is_dash(path) && (project::is_project(path) || set_file::is_set_file(path))
    };
    let is_stated = paths.iter().any(|path| is_origin(path));
    let is_quick_to_open =
        |path: &Path| !path.is_dir() && path.extension().is_none_or(|extension| extension != "whl");
    let open = |path: &Path| {
        is_quick_to_open(path)
            .then(|| inputs::open(path).ok().map(Arc::new))
            .flatten()
    };
    let files: Option<Vec<Arc<CodeFile>>> = paths.iter().map(|path| open(path)).collect();
    let files = files
        .filter(|files| !files.is_empty() && files.iter().all(|file| file.is_linkable()))
        .unwrap_or_default();
    let has_own_code = |file: &Arc<CodeFile>| {
        file.kind == FileKind::Source
            || file
                .entries
                .iter()
                .any(|entry| entry.kind == CodeKind::Sass)
    };
    let is_optional = !is_stated && files.iter().all(has_own_code);
    let is_loose_set = files.len() > 1 && report.sources.build.project.is_none();
    if is_optional && !is_loose_set {
        return Ok(None);
    }
    let gathered = inputs::gather(&report.files, &Linking::of(&report.sources, arch))?;
    Ok(Some(Link {
        gathered,
        is_optional,
    }))
}
