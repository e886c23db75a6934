//! Writes what is known only when the program has ended: what ran, and what the recording lacks.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::files::SaveResult;
use super::index::IndexLine;
use super::job::{JobKind, NamedBytes, RecordedJob};
use super::launches::LoadedModule;
use super::python::TritonCache;
use super::signatures;
use super::writer::RecordingWriter;
use crate::inspect::{CubinNotes, KnownLaunch};
use crate::project::{RecordedStatus, RecordedTool, SIGNATURES_FILE};
use crate::store::SaveError;

/// The notes on each cubin, by its path in the recording.
type AllNotes = BTreeMap<String, CubinNotes>;

impl RecordingWriter {
    pub(super) fn write_ending(&mut self) -> SaveResult<()> {
        let mut all_notes = AllNotes::new();
        self.write_launches(&mut all_notes)?;
        self.write_signatures(&mut all_notes)?;
        for (cubin, mut notes) in all_notes {
            notes.fatscope_notes = CubinNotes::VERSION;
            let path = self.files.path(&cubin).with_extension("json");
            self.files
                .folder
                .write(&path, &serde_json::to_vec(&notes).unwrap_or_default())?;
        }
        for gap in self.launches.gaps() {
            self.note_gap(gap)?;
        }
        Ok(())
    }

    /// Adds a warning, which is shown whenever the recording is opened.
    pub fn note_gap(&mut self, lacks: String) -> SaveResult<()> {
        self.append(&IndexLine::Lacks { lacks })
    }

    fn write_launches(&mut self, all_notes: &mut AllNotes) -> SaveResult<()> {
        for (mut kernel, module) in self.launches.kernels() {
            if let Some(module) = module {
                let is_library = self.files.path_of(&module.hash).is_none();
                if is_library {
                    self.write_module(module, &kernel.name)?;
                }
                kernel.code = self.files.path_of(&module.hash);
                if let Some((code, shape)) = kernel.code.clone().zip(kernel.shapes.first()) {
                    let notes = all_notes.entry(code).or_default();
                    notes.only_launched |= is_library;
                    notes.launches.push(KnownLaunch {
                        kernel: kernel.name.clone(),
                        block: Some(shape.block),
                        shared: shape.dynamic_shared,
                    });
                }
            }
            self.append(&IndexLine::Ran { ran: kernel })?;
        }
        Ok(())
    }

    /// Stores a cubin that no job has made, as a load that is named after its slowest kernel.
    fn write_module(&mut self, module: LoadedModule, kernel: &str) -> SaveResult<()> {
        let record = self.journal.reread(module.offset);
        let Some(mut record) = record.map_err(SaveError::at(&self.journal_path))? else {
            return Ok(());
        };
        let mut job = RecordedJob::new(
            JobKind::Load,
            RecordedTool::Driver,
            record.process,
            record.nanoseconds,
        );
        job.ending = RecordedStatus::Ok;
        job.shown_kernel = Some(kernel.to_owned());
        job.inputs.push(NamedBytes {
            name: String::new(),
            bytes: Arc::new(record.take(0)),
        });
        self.write_entry(&job)
    }

    fn write_signatures(&mut self, all_notes: &mut AllNotes) -> SaveResult<()> {
        let mut signatures = BTreeSet::new();
        let cache = self.is_on_this_machine.then(TritonCache::open);
        for entry in self.known.values() {
            signatures.extend(
                entry
                    .kernels
                    .iter()
                    .filter_map(|it| signatures::of_numba(it)),
            );
            if let (Some(cache), Some(output), [kernel]) =
                (&cache, &entry.output, &entry.kernels[..])
                && let Some((metadata, signature)) = cache.find(kernel, &self.files.path(output))
            {
                signatures.extend(signature);
                let notes = all_notes.entry(output.clone()).or_default();
                if notes.launches.is_empty() {
                    notes.launches.push(KnownLaunch {
                        kernel: kernel.clone(),
                        block: None,
                        shared: metadata.shared,
                    });
                }
            }
        }
        let text: String = signatures.into_iter().map(|line| line + "\n").collect();
        match text.is_empty() {
            true => Ok(()),
            false => self
                .files
                .folder
                .write(&self.files.path(SIGNATURES_FILE), text.as_bytes()),
        }
    }
}
