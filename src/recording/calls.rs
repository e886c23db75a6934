//! Assembles journal records into jobs. Handles are reused, a forked process may finish its
//! parent's job, and a process may exit inside any call.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::capture::CAPTURE_EVENTS;
use super::job::{JobKind, NamedBytes, RecordedJob};
use super::journal::JournalRecord;
use crate::model::{Arch, Suffix, Version};
use crate::project::{RecordedStatus, RecordedTool};

/// Facts that explain why little or nothing was recorded.
#[derive(Default)]
pub(crate) struct RecordedProcessFacts {
    /// The programs that were started with the recording library loaded.
    pub programs: BTreeSet<String>,
    /// This is true if any of them loaded one of NVIDIA's compilers or linkers, or the driver.
    pub has_cuda: bool,
    /// The path of each nvJitLink release that was used. The paths are not stored in the recording.
    pub linkers: BTreeMap<Version, String>,
    pub torn_records: usize,
}

/// The arguments that a thread has logged for its next call, and the call that it is in.
#[derive(Default)]
struct ThreadState {
    options: Vec<String>,
    headers: Vec<NamedBytes>,
    folder: String,
    version: Option<Version>,
    call: Option<PendingCall>,
}

struct PendingCall {
    job: usize,
    started_ns: u64,
    creates: bool,
    /// This is true if the call's status is also the status of the job.
    completes_job: bool,
}

#[derive(Default)]
pub(super) struct CallTracker {
    pub survey: RecordedProcessFacts,
    threads: HashMap<(u64, u64), ThreadState>,
    /// Maps a process id and a handle to a job.
    handles: HashMap<(u64, u64), usize>,
    jobs: BTreeMap<usize, RecordedJob>,
    next_job: usize,
    /// The finished jobs, in the order in which they ended.
    pub finished: Vec<RecordedJob>,
}

impl CallTracker {
    pub fn add_record(&mut self, mut record: JournalRecord) {
        if CAPTURE_EVENTS.contains(&record.event.as_str()) {
            return;
        }
        let thread_id = (record.process, record.thread);
        let mut thread = self.threads.remove(&thread_id).unwrap_or_default();
        match &*record.event.clone() {
            "started" if self.survey.programs.len() >= 100 => {}
            "started" => _ = self.survey.programs.insert(record.text(0)),
            "loaded" => self.survey.has_cuda = true,
            "library" => thread.version = self.read_version(&mut record),
            "folder" => thread.folder = record.text(0),
            "options" => thread
                .options
                .extend((0..record.fields.len()).map(|field| record.text(field))),
            "headers" => thread.headers.extend(
                (0..record.fields.len() / 2).map(|pair| named_bytes(&mut record, 2 * pair)),
            ),
            "file" | "archive" => self.add_file(&thread, &mut record),
            "log" => {
                if let Some(job) = thread.call.as_ref().and_then(|c| self.jobs.get_mut(&c.job)) {
                    job.log += &record.text(0);
                }
            }
            "return" | "exit" => self.end_call(thread.call.take(), &mut record),
            "output" => self.add_output(&mut record),
            "destroy" => {
                if let Some(job) = self.handles.remove(&record.handle_id()) {
                    self.finish(job);
                }
            }
            _ => thread.call = self.start_call(&mut thread, &mut record),
        }
        // Threads come and go, so only those with something pending are remembered.
        let is_idle = matches!(
            &*record.event,
            "return" | "exit" | "started" | "loaded" | "destroy" | "output"
        ) && thread.call.is_none();
        if !is_idle {
            self.threads.insert(thread_id, thread);
        }
    }

    fn read_version(&mut self, record: &mut JournalRecord) -> Option<Version> {
        let path = record.text(0);
        let numbers = record.take(1);
        let number = |at: usize| Some(u32::from_le_bytes(*numbers.get(at..)?.first_chunk()?));
        let version = match (number(0)?, number(4)?) {
            (0, _) => return None,
            // The driver encodes the major and the minor version in one number.
            (both @ 1000.., _) => Version::new((both / 1000) as u16, (both % 1000 / 10) as u16),
            (major, minor) => Version::new(major as u16, minor as u16),
        };
        if path.contains("nvJitLink") {
            self.survey.linkers.insert(version, path);
        }
        Some(version)
    }

    fn add(&mut self, job: RecordedJob) -> usize {
        self.next_job += 1;
        self.jobs.insert(self.next_job, job);
        self.next_job
    }

    /// Finds the job of a record's handle. A forked process gets a copy of its parent's job.
    fn job_of(&mut self, record: &JournalRecord) -> Option<usize> {
        if let Some(&job) = self.handles.get(&record.handle_id()) {
            return Some(job);
        }
        let newest_with_handle = self
            .handles
            .iter()
            .filter(|((_, handle), job)| *handle == record.handle && self.jobs.contains_key(job))
            .map(|(_, job)| job);
        let of_parent = self.handles.get(&(record.parent, record.handle));
        let inherited = of_parent.or_else(|| newest_with_handle.max())?;
        let job = self.add(RecordedJob {
            process: record.process,
            ..self.jobs.get(inherited)?.clone()
        });
        self.handles.insert(record.handle_id(), job);
        Some(job)
    }

    fn start_call(
        &mut self,
        thread: &mut ThreadState,
        record: &mut JournalRecord,
    ) -> Option<PendingCall> {
        let (kind, tool) = match &*record.event {
            "nvJitLinkCreate" => (JobKind::Link, RecordedTool::NvJitLink),
            "cuLinkCreate" => (JobKind::Link, RecordedTool::Driver),
            "nvlink" => (JobKind::Link, RecordedTool::Nvlink),
            "nvrtcCreateProgram" => (JobKind::Compile, RecordedTool::Nvrtc),
            "nvvmCreateProgram" => (JobKind::Compile, RecordedTool::Nvvm),
            "ptxas" => (JobKind::Compile, RecordedTool::Ptxas),
            event if event.contains("Load") => (JobKind::Load, RecordedTool::Driver),
            _ => return self.continue_job(thread, record),
        };
        let mut job = RecordedJob::new(kind, tool, record.process, record.nanoseconds);
        job.options = std::mem::take(&mut thread.options);
        job.memory_headers = std::mem::take(&mut thread.headers);
        // libNVVM reports the version of its API, not of the toolkit.
        job.version = thread.version.take().filter(|_| tool != RecordedTool::Nvvm);
        match (kind, tool) {
            (JobKind::Link, RecordedTool::Driver) => {
                job.options = driver_options(&record.take(0), &record.take(1))
            }
            (JobKind::Load, _) | (_, RecordedTool::Nvrtc) => {
                job.inputs.push(named_bytes(record, 0))
            }
            _ => {}
        }
        let creates = record.event.contains("Create");
        Some(PendingCall {
            job: self.add(job),
            started_ns: record.nanoseconds,
            creates,
            completes_job: !creates,
        })
    }

    fn continue_job(
        &mut self,
        thread: &mut ThreadState,
        record: &mut JournalRecord,
    ) -> Option<PendingCall> {
        let options = std::mem::take(&mut thread.options);
        let number = self.job_of(record)?;
        let job = self.jobs.get_mut(&number)?;
        let completes_job = record.event.contains("Comp");
        match &*record.event {
            "nvrtcAddNameExpression" => job.name_expressions.push(record.text(0)),
            _ if !completes_job => job.inputs.push(named_bytes(record, 0)),
            _ if job.kind == JobKind::Compile => {
                job.options = options;
                job.folder = std::mem::take(&mut thread.folder);
            }
            _ => {}
        }
        Some(PendingCall {
            job: number,
            started_ns: record.nanoseconds,
            creates: false,
            completes_job,
        })
    }

    fn add_file(&mut self, thread: &ThreadState, record: &mut JournalRecord) {
        // NVRTC may read its headers on a thread of its own.
        let is_nvrtc = |job: &usize| {
            self.jobs
                .get(job)
                .is_some_and(|it| it.tool == RecordedTool::Nvrtc)
        };
        let compiling = self
            .threads
            .iter()
            .filter(|((process, _), _)| *process == record.process)
            .filter_map(|(_, other)| other.call.as_ref())
            .filter(|call| call.completes_job)
            .map(|call| call.job)
            .find(is_nvrtc);
        let number = thread.call.as_ref().map(|call| call.job).or(compiling);
        let job = number.and_then(|number| self.jobs.get_mut(&number));
        let Some(job) = job.filter(|_| record.status == 1) else {
            return;
        };
        let file = named_bytes(record, 0);
        if job.tool != RecordedTool::Nvrtc {
            if record.event == "archive" {
                job.libraries.push(job.inputs.len());
            }
            job.inputs.push(file);
        } else if !file.bytes.contains(&0) && !file.name.contains("/ComputeCache") {
            job.disk_headers.push(file);
        }
    }

    fn end_call(&mut self, call: Option<PendingCall>, record: &mut JournalRecord) {
        let Some(call) = call else { return };
        let Some(job) = self.jobs.get_mut(&call.job) else {
            return;
        };
        let elapsed = record.nanoseconds.saturating_sub(call.started_ns);
        job.elapsed_ns = job.elapsed_ns.saturating_add(elapsed);
        let has_failed = match record.event == "exit" {
            true => {
                job.output = Some(Arc::new(record.take(1))).filter(|output| !output.is_empty());
                job.output.is_none()
            }
            false => record.status != 0,
        };
        if has_failed {
            job.ending = RecordedStatus::Failed;
        } else if call.completes_job {
            job.ending = RecordedStatus::Ok;
        }
        let is_finished = has_failed || job.kind == JobKind::Load || job.output.is_some();
        if call.creates
            && !has_failed
            && let Some(earlier) = self.handles.insert(record.handle_id(), call.job)
        {
            self.finish(earlier);
        }
        if is_finished {
            self.finish(call.job);
        }
    }

    fn add_output(&mut self, record: &mut JournalRecord) {
        let output = record.take(0);
        if let Some(number) = self.job_of(record)
            && let Some(job) = self.jobs.get_mut(&number)
            && !output.is_empty()
        {
            job.output = Some(Arc::new(output));
            self.finish(number);
        }
    }

    fn finish(&mut self, job: usize) {
        self.finished.extend(self.jobs.remove(&job));
    }

    /// Ends all jobs. A call that has not returned by now counts as a crash.
    pub fn finish_all(&mut self) {
        for call in self.threads.drain().filter_map(|(_, thread)| thread.call) {
            if let Some(job) = self.jobs.get_mut(&call.job) {
                job.ending = RecordedStatus::Crashed;
            }
        }
        self.finished
            .extend(std::mem::take(&mut self.jobs).into_values());
    }
}

fn named_bytes(record: &mut JournalRecord, first: usize) -> NamedBytes {
    NamedBytes {
        name: record.text(first),
        bytes: Arc::new(record.take(first + 1)),
    }
}

/// Converts the `CUjit_option` values that affect the code to nvJitLink flags.
fn driver_options(keys: &[u8], values: &[u8]) -> Vec<String> {
    let keys = keys.as_chunks().0.iter().copied().map(u32::from_le_bytes);
    let values = values.as_chunks().0.iter();
    let values = values.map(|value| u64::from_le_bytes(*value) as u32);
    let to_flag = |(key, value): (u32, u32)| {
        Some(match (key, value) {
            (0, 1..) => format!("-maxrregcount={value}"),
            (7, ..4) => format!("-O{value}"),
            (9, _) => {
                let suffixes = [Suffix::None, Suffix::Specific, Suffix::Family];
                let suffix = *suffixes.get(value as usize >> 16)?;
                format!("-arch={}", Arch::of(value & 0xFFFF, suffix))
            }
            (11, 1..) => "-g".to_owned(),
            (13, 1..) => "-lineinfo".to_owned(),
            _ => return None,
        })
    };
    keys.zip(values).filter_map(to_flag).collect()
}
