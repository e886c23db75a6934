//! Writing the link's result, or a file's entries.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::engine::Emit;
use crate::engine::bug_report;
use crate::inspect::{CodeFile, ParallelScan, extract};
use crate::model::text;
use crate::store;
use crate::toolkit::Context;
use crate::workbench::Workbench;

/// Some entries of one file.
#[derive(Clone)]
pub(crate) struct Extraction {
    pub file: Arc<CodeFile>,
    pub entries: Range<usize>,
}

impl Extraction {
    /// The first file in `folder` that extracting would replace.
    pub fn existing_file(&self, folder: &Path) -> Option<PathBuf> {
        let names = extract::Namer::default().names(&self.file);
        let mut paths = names[self.entries.clone()]
            .iter()
            .map(|name| folder.join(name));
        paths.find(|path| path.is_file())
    }
}

impl Workbench {
    /// The entries under what the viewer shows, or else under the cursor in the tree.
    pub fn selected_entries(&self) -> Option<Extraction> {
        let node = self
            .viewer
            .subject()
            .node()
            .or_else(|| Some(&self.tree.current()?.node))?;
        let file = Arc::clone(self.files.get(node.file)?.catalog()?);
        let entries = node.part.entries(&file);
        (!entries.is_empty()).then_some(Extraction { file, entries })
    }

    pub fn extract(&mut self, Extraction { file, entries }: Extraction, folder: PathBuf) {
        self.inform(format!("Extracting into {}…", folder.display()));
        let job = self.jobs.spawn(move |outbox| {
            let (chosen, names) = (
                Vec::from_iter(entries),
                extract::Namer::default().names(&file),
            );
            let scan = ParallelScan::quiet(&outbox.limits.cancel);
            let Ok(results) = extract::write(&file, &chosen, &names, &folder, scan) else {
                return;
            };
            let written: Result<Vec<PathBuf>, _> = results.into_iter().collect();
            outbox.send(match written.as_deref() {
                Ok([only]) => Ok(format!("Wrote {}", only.display())),
                Ok(all) => Ok(format!(
                    "Wrote {} into {}",
                    text::count(all.len(), "file"),
                    folder.display()
                )),
                Err(problem) => Err(problem.message.clone()),
            });
        });
        self.errands.push(job);
    }

    /// Into the first free folder `bug-report-N`, in the background.
    pub(super) fn write_bug_report(&mut self) {
        let (Some(report), Some(toolchain)) = (
            self.session.link().latest().cloned(),
            self.session.toolchain().cloned(),
        ) else {
            return;
        };
        self.inform("Writing a bug report…");
        let job = self.jobs.spawn(move |outbox| {
            let mut folders = (1..).map(|number| PathBuf::from(format!("bug-report-{number}")));
            let folder = folders.find(|folder| !folder.exists()).unwrap_or_default();
            let answer =
                bug_report::write(&report, &folder, Context::quiet(&toolchain, &outbox.limits));
            outbox.send(if answer.is_error() {
                Err(answer.message)
            } else {
                Ok(answer.message)
            });
        });
        self.errands.push(job);
    }

    /// A name for the result, after its first input.
    pub fn suggested_output(&self, emit: Emit) -> PathBuf {
        format!("{}.linked.{}", self.first_stem(), emit.extension()).into()
    }

    pub(in crate::workbench) fn first_stem(&self) -> String {
        let first = self.files.list().iter().find(|file| file.is_enabled());
        first
            .and_then(|file| file.path.file_stem())
            .map_or("link".to_owned(), |stem| stem.display().to_string())
    }

    /// Fails with the reason, in words for the status line.
    pub fn check_result(&self) -> Result<(), String> {
        if self.session.link().last_good().is_none() {
            return Err("Nothing has linked yet, so there is nothing to write".to_owned());
        }
        if self.session.link().preview().is_some() {
            return Err(
                "This is a preview, so it is not written: nvcc's code is on its way".to_owned(),
            );
        }
        if self.session.link().is_checking() {
            return Err("The result on screen is still being checked".to_owned());
        }
        if self.session.link().is_stale() {
            return Err("The result on screen is stale, so it is not written".to_owned());
        }
        Ok(())
    }

    pub fn check_output(&self, path: &Path) -> Result<(), String> {
        self.check_result()?;
        store::check_output(path).map_err(|error| error.to_string())
    }

    /// Writes in the background, and reports on the status line.
    pub fn write_output(&mut self, emit: Emit, path: PathBuf) {
        if let Err(reason) = self.check_output(&path) {
            return self.complain(reason);
        }
        let (Some(report), Some(toolchain)) = (
            self.session.link().last_good().cloned(),
            self.session.toolchain().cloned(),
        ) else {
            return;
        };
        self.inform(format!("Writing {}…", path.display()));
        let job = self.jobs.spawn(move |outbox| {
            let context = Context::quiet(&toolchain, &outbox.limits);
            let bytes = report
                .emit(emit, context)
                .map_err(|error| error.to_string());
            let written = bytes.and_then(|bytes| {
                store::save(&path, &bytes).map_err(|error| error.to_string())?;
                Ok(format!(
                    "Wrote {} ({})",
                    path.display(),
                    text::size(bytes.len() as u64)
                ))
            });
            outbox.send(written);
        });
        self.errands.push(job);
    }
}
