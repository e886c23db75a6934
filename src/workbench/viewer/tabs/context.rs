//! The context and the helpers that all tabs share.

use std::path::Path;
use std::sync::Arc;

use crate::listing;
use crate::live::LinkSession;
use crate::model::{Diagnostic, DiagnosticCode};
use crate::store::{self, FileStamp};
use crate::workbench::analyses::BackgroundAnalyses;
use crate::workbench::background::BackgroundValue;
use crate::workbench::files::OpenFiles;
use crate::workbench::functions::FunctionList;
use crate::workbench::project::OpenProject;
use crate::workbench::typed_command::TypedCommand;
use crate::workbench::viewer::ViewerState;
use crate::workbench::viewer::documents::{DocumentKey, DocumentRequest};
use crate::workbench::viewer::view::{Placeholder, ViewContent};

/// A read-only view of the workbench's parts.
pub(in crate::workbench) struct ViewContext<'a> {
    pub command: Option<&'a TypedCommand>,
    pub session: &'a LinkSession,
    pub files: &'a OpenFiles,
    pub functions: &'a FunctionList,
    pub project: Option<&'a OpenProject>,
    pub viewer: &'a ViewerState,
    pub analyses: &'a BackgroundAnalyses,
    pub is_starting: bool,
}

/// Requests a source or header as it is on disk now.
pub(super) fn source_file(path: &Path) -> ViewContent {
    let owned = path.to_owned();
    let size = path.metadata().map_or(0, |metadata| metadata.len());
    let mut request = DocumentRequest::new(move |_| match store::read_text(&owned) {
        Ok(text) => Ok(listing::source(&owned, &text)),
        Err(error) => {
            let message = format!("cannot read {}: {error}", owned.display());
            Err(Diagnostic::error(DiagnosticCode::UnreadableFile, message))
        }
    });
    request.inputs.stamp = Some(FileStamp::of(path));
    let topic = DocumentKey::File(path.to_owned());
    ViewContent::Document(request.without_tools(size).about(topic))
}

/// Returns the finished value, or the placeholder to show instead.
pub(super) fn outcome<'a, K: Clone + PartialEq, T: Send + Sync + 'static>(
    value: &'a BackgroundValue<K, T>,
    busy: &str,
) -> Result<&'a Arc<T>, Placeholder> {
    match value.outcome() {
        Some(Ok(result)) => Ok(result),
        Some(Err(problem)) => {
            let help = problem.help.clone().unwrap_or_default();
            Err(Placeholder::new(problem.message_with_location(), help))
        }
        None => Err(Placeholder::new(busy, value.stage())),
    }
}
