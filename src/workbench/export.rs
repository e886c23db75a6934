//! Writing the link's result from the workbench.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Event, Workbench};
use crate::inspect;
use crate::link::{Context, Emit};
use crate::model::text;

impl Workbench {
    /// A name for the result, after its first input.
    pub fn suggested_output(&self, emit: Emit) -> PathBuf {
        let first = self.files.list().iter().find(|file| file.is_enabled());
        let stem = first
            .and_then(|file| file.path.file_stem())
            .unwrap_or_default();
        format!("{}.linked.{}", stem.display(), emit.extension()).into()
    }

    /// Fails with the reason, in words for the status line.
    pub fn check_result(&self) -> Result<(), String> {
        if self.link.last_good().is_none() {
            return Err("Nothing has linked yet, so there is nothing to write".to_owned());
        }
        if self.link.is_stale() {
            return Err("The result on screen is stale, so it is not written".to_owned());
        }
        Ok(())
    }

    pub fn check_output(&self, path: &Path) -> Result<(), String> {
        self.check_result()?;
        let open = self.files.list().iter().map(|file| file.path.as_path());
        inspect::check_not_input(path, open.chain(self.link.watched_files()))
            .map_err(|e| e.to_string())
    }

    /// Writes in the background, and reports on the status line.
    pub fn write_output(&mut self, emit: Emit, path: PathBuf) {
        if let Err(reason) = self.check_output(&path) {
            return self.complain(reason);
        }
        let (Some(report), Some(toolchain)) =
            (self.link.last_good().cloned(), self.toolchain.clone())
        else {
            return;
        };
        let Some(product) = report.product.as_ref().map(Arc::clone) else {
            return;
        };
        self.inform(format!("Writing {}…", path.display()));
        let job = self.jobs.spawn(move |outbox| {
            let context = Context::quiet(&toolchain, &outbox.limits);
            let bytes = report
                .prepared
                .emit(emit, &product, context)
                .map_err(|error| error.to_string());
            let written = bytes.and_then(|bytes| {
                inspect::save(&path, &bytes).map_err(|error| error.to_string())?;
                Ok(format!(
                    "Wrote {} ({})",
                    path.display(),
                    text::size(bytes.len() as u64)
                ))
            });
            outbox.send(Event::Done(written));
        });
        self.errands.push(job);
    }
}
