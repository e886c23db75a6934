//! Turns the journal into link sets and an index, while the program runs or afterwards.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::calls::{CallTracker, RecordedProcessFacts};
use super::files::{RecordingFiles, SaveResult, hash_of_all, stem};
use super::index::{INDEX, IndexLine, JobEntry, RecordingHeader, VERSION};
use super::job::{JobKind, NamedBytes, RecordedJob};
use super::journal::JournalReader;
use super::launches::LaunchTracker;
use super::python;
use super::sets::{LinkSetBuilder, open, summarize};
use crate::format::cubin;
use crate::model::{CodeKind, name};
use crate::project::{RecordedResult, RecordedStatus, RecordedTool, is_device_runtime, set_file};
use crate::store::{OutputFolder, SaveError};

const MAX_KERNEL_NAMES: usize = 8;

const README: &str =
    "This is a recording by `fatscope record`. Open it with `fatscope` and the path of this folder.

It holds what the program handed to NVIDIA's compilers and linkers, and what it got back: sources,
the headers and Python files that they name with their paths, options, logs and compiled code. Some of that may be
NVIDIA's own code, under NVIDIA's licence. It holds the program's name, but not its
arguments or its environment.
";

const JOURNAL: &str = "journal";

/// Returns the journal's path. The journal exists while the program runs, and remains if it could
/// not be converted completely.
pub(crate) fn journal_path(folder: &Path) -> PathBuf {
    folder.join(JOURNAL)
}

pub(crate) struct RecordingWriter {
    pub(super) files: RecordingFiles,
    index: File,
    pub(super) journal: JournalReader<File>,
    pub(super) journal_path: PathBuf,
    calls: CallTracker,
    pub(super) launches: LaunchTracker,
    /// This is false for an old journal, which must not make us copy the files that it names.
    pub(super) is_on_this_machine: bool,
    start_time: Option<u64>,
    sets: LinkSetBuilder,
    /// The jobs written so far, keyed by their input hash, their option hash and their status.
    pub(super) known: HashMap<(String, String, RecordedStatus), JobEntry>,
}

impl RecordingWriter {
    /// Starts a recording in a new or empty folder. If no `journal` is given, one is created there.
    pub fn create(folder: &Path, program: &str, journal: Option<&Path>) -> SaveResult<Self> {
        let given = journal
            .map(|path| File::open(path).map_err(SaveError::at(path)))
            .transpose()?;
        let is_on_this_machine = given.is_none();
        let output = OutputFolder::create(folder)?;
        let mut index = output.create_file(INDEX)?;
        let header = RecordingHeader {
            fatscope_recording: VERSION,
            program: program.to_owned(),
        };
        append(&mut index, &header).map_err(SaveError::at(folder))?;
        output.write(&folder.join("README.txt"), README.as_bytes())?;
        let journal_path = journal.map_or_else(|| journal_path(folder), Path::to_owned);
        let journal = given.map_or_else(|| output.create_file(JOURNAL), Ok)?;
        // The lock tells a reader that the recording is still being made.
        let _ = index.try_lock();
        Ok(Self {
            files: RecordingFiles::new(output),
            index,
            journal: JournalReader::new(journal),
            journal_path,
            calls: CallTracker::default(),
            launches: LaunchTracker::default(),
            is_on_this_machine,
            start_time: None,
            sets: LinkSetBuilder::default(),
            known: HashMap::new(),
        })
    }

    /// Writes the jobs that have ended since the last call.
    pub fn catch_up(&mut self, is_finished: bool) -> SaveResult<()> {
        let path = self.journal_path.clone();
        let failed = SaveError::at(&path);
        let length = fs::metadata(&path).map_err(failed)?.len();
        while let Some(record) = self.journal.next(length, is_finished).map_err(failed)? {
            self.start_time.get_or_insert(record.nanoseconds);
            self.launches.add_record(&record);
            self.calls.add_record(record);
            self.write_finished()?;
        }
        if is_finished {
            self.calls.finish_all();
            self.write_finished()?;
            self.write_ending()?;
        }
        Ok(())
    }

    /// Removes the journal. Call this once every job has been written.
    pub fn remove_journal(&self) {
        self.files.folder.remove_file(JOURNAL);
    }

    /// Removes the recording of a program that did not start.
    pub fn discard(self) {
        self.files.folder.discard();
    }

    pub fn into_survey(self) -> RecordedProcessFacts {
        RecordedProcessFacts {
            torn_records: self.journal.torn_records,
            ..self.calls.survey
        }
    }

    fn write_finished(&mut self) -> SaveResult<()> {
        for job in std::mem::take(&mut self.calls.finished) {
            if self.should_record(&job) {
                self.write_entry(&job)?;
            }
        }
        Ok(())
    }

    pub(super) fn write_entry(&mut self, job: &RecordedJob) -> SaveResult<()> {
        let entry = self.entry_of(job)?;
        self.append(&IndexLine::Job(Box::new(entry)))
    }

    pub(super) fn append(&mut self, line: &IndexLine) -> SaveResult<()> {
        append(&mut self.index, line).map_err(SaveError::at(&self.files.path(INDEX)))
    }

    fn keep_python_sources(&mut self, job: &RecordedJob) -> SaveResult<()> {
        if !self.is_on_this_machine {
            return Ok(());
        }
        let has_ptx = job.tool == RecordedTool::Ptxas || job.kind == JobKind::Load;
        let input = job.inputs.first().filter(|_| has_ptx).map(|it| &it.bytes);
        for code in job.output.iter().chain(input) {
            for (place, text) in python::sources_of(code) {
                self.files
                    .write_once(self.files.folder.path.join(place), &text)?;
            }
        }
        Ok(())
    }

    fn should_record(&self, job: &RecordedJob) -> bool {
        let is_linkable = |input: &NamedBytes| {
            !is_device_runtime(input.name.as_ref())
                && open(&input.bytes).is_some_and(|file| file.is_linkable())
        };
        match (job.kind, job.tool, job.inputs.first()) {
            // A run without inputs, such as `ptxas --version`, is not a job.
            (_, RecordedTool::Ptxas | RecordedTool::Nvlink, None) => false,
            (_, _, None) => job.ending != RecordedStatus::Unfinished,
            // The timer reports each cubin that is loaded, and those that run are stored at the end.
            (JobKind::Load, ..)
                if job.ending == RecordedStatus::Ok && self.launches.is_timed(job.process) =>
            {
                false
            }
            (JobKind::Load, _, Some(code)) => {
                cubin::is_relocatable(&code.bytes).is_none() || !self.files.has(&code.bytes)
            }
            // nvcc runs nvlink for every program, even with nothing to link.
            (_, RecordedTool::Nvlink, _) => job.inputs.iter().any(is_linkable),
            (_, RecordedTool::Nvvm, _) => {
                !job.options.is_empty() || job.ending != RecordedStatus::Unfinished
            }
            _ => true,
        }
    }

    fn entry_of(&mut self, job: &RecordedJob) -> SaveResult<JobEntry> {
        let headers = job.memory_headers.iter().chain(&job.disk_headers);
        let code = job.inputs.iter().chain(headers).map(|file| &file.bytes[..]);
        let is_stable = |option: &&String| {
            !matches!(job.tool, RecordedTool::Ptxas | RecordedTool::Nvlink) || !option.contains('/')
        };
        let version = job.tool.with_version(job.version);
        let options = job
            .options
            .iter()
            .filter(is_stable)
            .chain(&job.name_expressions);
        let form = job.output.as_ref().filter(|_| job.is_further_form);
        let form = form.map(|output| summarize(output).kind.map_or("", CodeKind::slug));
        let settings = [&version, job.kind.slug()].into_iter().chain(form);
        let options = options
            .map(String::as_str)
            .chain(settings)
            .map(str::as_bytes);
        let key = (hash_of_all(code), hash_of_all(options), job.ending);
        if !self.known.contains_key(&key) {
            let entry = self.write_job(job, &key)?;
            self.known.insert(key.clone(), entry);
        } else if let Some(output) = &job.output {
            // A repeated job may produce different bytes.
            self.files.store(&self.known[&key].name, output)?;
        }
        let milliseconds = |nanoseconds: u64| (nanoseconds / 1000) as f64 / 1000.0;
        Ok(JobEntry {
            process: job.process,
            started_ms: milliseconds(job.started_ns.saturating_sub(self.start_time.unwrap_or(0))),
            elapsed_ms: milliseconds(job.elapsed_ns),
            ..self.known[&key].clone()
        })
    }

    fn write_job(
        &mut self,
        job: &RecordedJob,
        key: &(String, String, RecordedStatus),
    ) -> SaveResult<JobEntry> {
        let loaded = job.inputs.first().filter(|_| job.kind == JobKind::Load);
        let output = job.output.as_ref().or(loaded.map(|code| &code.bytes));
        let mut summary = output.map(summarize).unwrap_or_default();
        if let Some(kernel) = &job.shown_kernel {
            summary.kernels = vec![kernel.clone()];
        }
        self.keep_python_sources(job)?;
        let name = job
            .inputs
            .iter()
            .map(|input| self.sets.source_name(input).unwrap_or(&input.name))
            .find(|name| !name.is_empty());
        let name = name.unwrap_or("unnamed");
        let name = name.rsplit('/').next().unwrap_or_default().to_owned();
        let label = match summary.kernels.first() {
            Some(kernel) => stem(&name::identifier(kernel)),
            None => stem(&name),
        };
        let files = &mut self.files;
        let stored = output.map(|bytes| files.store(&label, bytes)).transpose()?;
        let log = match job.log.trim() {
            "" => None,
            _ => Some(files.store(&format!("{label}-log"), job.log.as_bytes())?),
        };
        let cubin =
            output.filter(|_| matches!(job.tool, RecordedTool::Ptxas | RecordedTool::Nvlink));
        let version = job.version.or_else(|| cubin::origin(cubin?).toolkit);
        let recorded = RecordedResult {
            tool: job.tool,
            version,
            ending: job.ending,
            output: stored.clone(),
            flags: Vec::new(),
            left_out: Vec::new(),
        };
        let set = match (job.kind, job.tool) {
            (JobKind::Link, _) => Some(self.sets.link_set(job, recorded, summary.arch, files)?),
            (JobKind::Compile, RecordedTool::Nvrtc | RecordedTool::Ptxas) => {
                self.sets.compile_set(job, recorded, &summary, files)?
            }
            _ => None,
        };
        if set.is_none() {
            for input in job.inputs.iter().chain(&job.memory_headers) {
                files.store(&input.name, &input.bytes)?;
            }
        }
        let number = self.known.len() + 1;
        let set_name = format!("{number:04}-{}-{label}.toml", job.kind.slug());
        let folder = &files.folder;
        if let Some(set) = &set {
            let text = set_file::edit("", set, &folder.path).unwrap_or_default();
            folder.write(&files.path(&set_name), text.as_bytes())?;
        }
        let relative =
            |path: PathBuf| Some(path.strip_prefix(&folder.path).ok()?.display().to_string());
        let kernel_count = summary.kernels.len();
        summary.kernels.truncate(MAX_KERNEL_NAMES);
        Ok(JobEntry {
            kind: job.kind,
            tool: job.tool,
            version,
            status: job.ending,
            process: 0,
            started_ms: 0.0,
            elapsed_ms: 0.0,
            arch: set.as_ref().and_then(|set| set.arch).or(summary.arch),
            name,
            kernel_count,
            kernels: summary.kernels,
            set: set.map(|_| set_name),
            output: stored.and_then(relative),
            log: log.and_then(relative),
            inputs_hash: key.0.clone(),
            options_hash: key.1.clone(),
            further_form: job.is_further_form,
        })
    }
}

fn append(index: &mut File, line: &impl serde::Serialize) -> io::Result<()> {
    index.write_all((serde_json::to_string(line)? + "\n").as_bytes())
}
