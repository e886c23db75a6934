//! Commands that write the build's output or a file's entries to disk.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::engine::{EmitFormat, bug_report};
use crate::inspect::{CodeFile, ParallelScan, extract};
use crate::model::text;
use crate::store;
use crate::toolkit::ToolContext;
use crate::workbench::Workbench;

/// The entries of one file that are to be extracted.
#[derive(Clone)]
pub(crate) struct EntriesToExtract {
    pub file: Arc<CodeFile>,
    pub entries: Range<usize>,
}

impl EntriesToExtract {
    /// Returns the first file in `folder` that the extraction would overwrite.
    pub fn existing_file(&self, folder: &Path) -> Option<PathBuf> {
        let names = extract::EntryNamer::default().names(&self.file);
        let chosen = names[self.entries.clone()].iter();
        chosen.map(|name| folder.join(name)).find(|p| p.is_file())
    }
}

impl Workbench {
    /// Returns the entries of the viewer's subject, or else those of the selected row of the input
    /// tree.
    pub fn selected_entries(&self) -> Option<EntriesToExtract> {
        let node = self.viewer.subject().node();
        let node = node.or_else(|| Some(&self.tree.current()?.node))?;
        let file = Arc::clone(self.files.catalog(node.file)?);
        let entries = node.part.entries(&file);
        (!entries.is_empty()).then_some(EntriesToExtract { file, entries })
    }

    pub fn extract(
        &mut self,
        EntriesToExtract { file, entries }: EntriesToExtract,
        folder: PathBuf,
    ) {
        self.show_message(format!("Extracting into {}…", folder.display()));
        let job = self.jobs.spawn(move |outbox| {
            let chosen: Vec<_> = entries.collect();
            let names = extract::EntryNamer::default().names(&file);
            let scan = ParallelScan::quiet(&outbox.limits.cancel);
            let Ok(results) = extract::write(&file, &chosen, &names, &folder, scan) else {
                return;
            };
            let written: Result<Vec<PathBuf>, _> = results.into_iter().collect();
            outbox.send(match written.as_deref() {
                Ok([only]) => Ok(format!("Wrote {}", only.display())),
                Ok(all) => {
                    let files = text::count(all.len(), "file");
                    Ok(format!("Wrote {files} into {}", folder.display()))
                }
                Err(problem) => Err(problem.message.clone()),
            });
        });
        self.write_jobs.push(job);
    }

    /// Writes a bug report in the background, into the first unused folder `bug-report-N`.
    pub(super) fn write_bug_report(&mut self) {
        let toolchain = self.session.toolchain().cloned();
        let (Some(output), Some(toolchain)) = (self.link().latest().cloned(), toolchain) else {
            return;
        };
        self.show_message("Writing a bug report…");
        let job = self.jobs.run(move |limits| {
            let mut folders = (1..).map(|number| PathBuf::from(format!("bug-report-{number}")));
            let folder = folders.find(|folder| !folder.exists()).unwrap_or_default();
            let result =
                bug_report::write(&output, &folder, ToolContext::quiet(&toolchain, limits));
            match result.is_error() {
                true => Err(result.message),
                false => Ok(result.message),
            }
        });
        self.write_jobs.push(job);
    }

    /// Suggests an output file name, based on the first input.
    pub fn suggested_output(&self, emit: EmitFormat) -> PathBuf {
        let stage = match self.session.is_compile() {
            true => "compiled",
            false => "linked",
        };
        format!("{}.{stage}.{}", self.first_stem(), emit.extension()).into()
    }

    pub(in crate::workbench) fn first_stem(&self) -> String {
        let first = self.files.list().iter().find(|file| file.is_enabled());
        first
            .and_then(|file| file.path.file_stem())
            .map_or("link".to_owned(), |stem| stem.display().to_string())
    }

    /// Checks that the visible output can be written. The error is a message for the status line.
    pub fn check_result(&self) -> Result<(), String> {
        let link = self.link();
        let reason = if link.last_good().is_none() {
            "Nothing has been built yet, so there is nothing to write"
        } else if link.preview().is_some() {
            "This is a preview, so it is not written: nvcc is still running"
        } else if link.is_checking() {
            "The result on screen is still being checked"
        } else if link.is_stale() {
            "The result on screen is stale, so it is not written"
        } else {
            return Ok(());
        };
        Err(reason.to_owned())
    }

    pub fn check_output(&self, path: &Path) -> Result<(), String> {
        self.check_result()?;
        store::check_output(path).map_err(|error| error.to_string())
    }

    /// Writes the output in the background, and reports the result on the status line.
    pub fn write_output(&mut self, emit: EmitFormat, path: PathBuf) {
        if let Err(reason) = self.check_output(&path) {
            return self.show_error(reason);
        }
        let toolchain = self.session.toolchain().cloned();
        let (Some(output), Some(toolchain)) = (self.link().last_good().cloned(), toolchain) else {
            return;
        };
        self.show_message(format!("Writing {}…", path.display()));
        let job = self.jobs.run(move |limits| {
            let bytes = output.emit(emit, ToolContext::quiet(&toolchain, limits));
            let bytes = bytes.map_err(|error| error.to_string())?;
            store::save(&path, &bytes).map_err(|error| error.to_string())?;
            let size = text::size(bytes.len() as u64);
            Ok(format!("Wrote {} ({size})", path.display()))
        });
        self.write_jobs.push(job);
    }
}
