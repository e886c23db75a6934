//! Reads a recording. It may come from someone else, so its paths must stay inside its folder.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::path::{Path, PathBuf};

use super::files::safe_relative_path;
use super::index::{INDEX, IndexLine, JobEntry, JobKind, RanKernel, RecordingHeader, VERSION};
use super::writer::journal_path;
use crate::inspect::{self, CodeFile, ReadError};
use crate::model::{Diagnostic, DiagnosticCode, name, text};
use crate::store::{self, FileStamp};

pub(crate) fn is_recording(path: &Path) -> bool {
    path.join(INDEX).is_file()
}

pub(crate) struct Recording {
    pub folder: PathBuf,
    pub program: String,
    /// The jobs, in the order in which they started.
    pub entries: Vec<JobEntry>,
    /// The kernels that ran, the longest total time first. Only `--time` records them.
    pub kernels: Vec<RanKernel>,
    /// The number of each cubin among those that have the same kernel, if there are several.
    variants: HashMap<String, usize>,
    /// This is true while the recorded program is still running.
    pub is_live: bool,
    /// Warnings about what is missing from the recording.
    pub notes: Vec<Diagnostic>,
    stamp: FileStamp,
}

/// A job, grouped with its identical repeats.
pub(crate) struct JobRow {
    /// The index of the first of these jobs.
    pub entry: usize,
    pub title: String,
    pub count: usize,
    pub elapsed_ms: f64,
    /// How this row differs from the previous row with the same title and tool.
    pub difference: Option<&'static str>,
    pub variant: Option<usize>,
}

impl Recording {
    pub fn open(folder: &Path) -> Result<Self, Diagnostic> {
        let path = folder.join(INDEX);
        let stamp = FileStamp::of(&path);
        let invalid = |why: String| {
            let message = format!("cannot read {}: {why}", path.display());
            Diagnostic::error(DiagnosticCode::InvalidRecording, message).about(folder)
        };
        let is_live = is_being_written(folder);
        let text = store::read_text(&path).map_err(|error| invalid(error.to_string()))?;
        let mut lines = text.lines().filter(|line| !line.trim().is_empty());
        let header: RecordingHeader = serde_json::from_str(lines.next().unwrap_or_default())
            .map_err(|_| invalid("its first line is not a valid recording header".to_owned()))?;
        let version = header.fatscope_recording;
        if !(1..=VERSION).contains(&version) {
            let why = format!(
                "it has version {version}, and this fatscope reads up to version {VERSION}"
            );
            return Err(invalid(why).help("update fatscope"));
        }
        let is_inside = |path: &String| safe_relative_path(path).is_some();
        let stays_inside = |entry: &JobEntry| {
            let paths = [&entry.set, &entry.output, &entry.log];
            paths.into_iter().flatten().all(is_inside)
        };
        let warn = |message: String| {
            Diagnostic::warning(DiagnosticCode::IncompleteRecording, message).about(folder)
        };
        let mut entries = Vec::new();
        let mut kernels = Vec::new();
        let mut notes = Vec::new();
        let mut damaged = 0;
        for line in lines {
            match serde_json::from_str(line) {
                Ok(IndexLine::Job(entry)) if stays_inside(&entry) => entries.push(*entry),
                Ok(IndexLine::Ran { ran }) if ran.code.iter().all(is_inside) => kernels.push(ran),
                Ok(IndexLine::Lacks { lacks }) => notes.push(warn(lacks)),
                _ => damaged += 1,
            }
        }
        entries.sort_by(|a, b| a.started_ms.total_cmp(&b.started_ms));
        let without_code: Vec<_> = kernels.iter().filter(|it| it.code.is_none()).collect();
        if !without_code.is_empty() {
            let names = without_code
                .iter()
                .map(|it| name::shorten(&name::without_parameters(&it.name), 60));
            notes.push(warn(format!(
                "the code of {} was not seen being loaded",
                text::list(names, 3)
            )));
        }
        if damaged > 0 && !is_live {
            let damaged = text::count(damaged, "line");
            let message = format!("{damaged} of {} cannot be read", path.display());
            notes.push(warn(message));
        }
        if !is_live && journal_path(folder).exists() {
            let folder = folder.display();
            let message = format!("{folder} is incomplete, and its last jobs may be missing");
            notes.push(warn(message).help(format!(
                "rebuild the recording from its journal: fatscope record --from {folder} -o NEW"
            )));
        }
        Ok(Self {
            folder: folder.to_owned(),
            program: header.program,
            variants: number_variants(&entries),
            entries,
            kernels,
            is_live,
            notes,
            stamp,
        })
    }

    pub fn has_changed(&self) -> bool {
        FileStamp::of(&self.folder.join(INDEX)) != self.stamp
            || self.is_live != is_being_written(&self.folder)
    }

    pub fn path(&self, inside: &Option<String>) -> Option<PathBuf> {
        Some(self.folder.join(inside.as_ref()?))
    }

    pub fn variant_of(&self, code: &Option<String>) -> Option<usize> {
        self.variants.get(code.as_ref()?).copied()
    }

    /// Returns the job that made or loaded a kernel's code.
    pub fn job_of(&self, kernel: &RanKernel) -> Option<&JobEntry> {
        let mut entries = self.entries.iter();
        entries.find(|entry| entry.output.is_some() && entry.output == kernel.code)
    }

    pub fn rows(&self) -> Vec<JobRow> {
        let mut rows: Vec<JobRow> = Vec::new();
        let mut row_of = HashMap::new();
        let mut last_with_title = HashMap::new();
        for (index, entry) in self.entries.iter().enumerate() {
            let key = (&entry.inputs_hash, &entry.options_hash, entry.status);
            let row = *row_of.entry(key).or_insert(rows.len());
            if row == rows.len() {
                let title = entry.title();
                let difference = last_with_title
                    .insert((title.clone(), entry.tool, entry.kind), entry)
                    .map(|earlier| match () {
                        () if entry.further_form => "another form of the result",
                        () if earlier.arch != entry.arch => "other architecture",
                        () if earlier.inputs_hash == entry.inputs_hash => "other options",
                        () if earlier.options_hash == entry.options_hash => "other code",
                        () => "other code and options",
                    });
                rows.push(JobRow {
                    entry: index,
                    title,
                    count: 0,
                    elapsed_ms: 0.0,
                    difference,
                    variant: self.variant_of(&entry.output),
                });
            }
            rows[row].count += 1;
            rows[row].elapsed_ms += entry.elapsed_ms;
        }
        rows
    }

    /// Returns the code that the program could run: every cubin that it built, and everything that
    /// it loaded. Each is a member named after its job.
    pub fn code(&self) -> Vec<Result<CodeFile, ReadError>> {
        let mut seen = HashSet::new();
        let mut parts = Vec::new();
        let mut faults = Vec::new();
        for entry in &self.entries {
            let Some(output) = &entry.output else {
                continue;
            };
            let can_run = entry.kind == JobKind::Load || output.ends_with(".cubin");
            if !can_run || !seen.insert(output) {
                continue;
            }
            match inspect::open(&self.folder.join(output)) {
                Ok(mut file) => {
                    let variant = self
                        .variant_of(&entry.output)
                        .map(|it| format!("variant {it}"));
                    for member in &mut file.members {
                        member.notes.variant.clone_from(&variant);
                        member.notes.replay_set = self.path(&entry.set);
                    }
                    let suffix = variant.map(|it| format!(", {it}")).unwrap_or_default();
                    parts.push((entry.title() + &suffix, file));
                }
                Err(fault) => faults.push(Err(fault)),
            }
        }
        faults.insert(0, Ok(CodeFile::of_members(&self.folder, parts)));
        faults
    }
}

fn number_variants(entries: &[JobEntry]) -> HashMap<String, usize> {
    let mut namesakes = HashMap::<_, Vec<&String>>::new();
    let mut seen = HashSet::new();
    for entry in entries.iter().filter(|entry| !entry.kernels.is_empty()) {
        if let Some(output) = entry
            .output
            .as_ref()
            .filter(|it| it.ends_with(".cubin") && seen.insert(*it))
        {
            namesakes
                .entry((&entry.kernels, entry.arch))
                .or_default()
                .push(output);
        }
    }
    let groups = namesakes.into_values().filter(|cubins| cubins.len() > 1);
    groups
        .flat_map(|cubins| cubins.into_iter().cloned().zip(1..))
        .collect()
}

fn is_being_written(folder: &Path) -> bool {
    is_recording(folder)
        && journal_path(folder).exists()
        && File::open(folder.join(INDEX)).is_ok_and(|index| index.try_lock_shared().is_err())
}
