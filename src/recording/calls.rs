//! Assembles journal records into jobs. Handles are reused, a forked process may finish its
//! parent's job, and a process may exit inside any call.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::capture::CAPTURE_EVENTS;
use super::handle::HandleState;
use super::job::{JobKind, NamedBytes, RecordedJob};
use super::journal::JournalRecord;
use super::launches::TIMING_EVENTS;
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
    role: CallRole,
    /// The exit status of a tool. A journal from an older release has none.
    exit_status: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum CallRole {
    Create,
    AddInput,
    AddName,
    /// Only a failure of this call is the status of the job.
    Verify,
    /// The call's status is also the status of the job.
    Complete,
}

#[derive(Default)]
pub(super) struct CallTracker {
    pub survey: RecordedProcessFacts,
    threads: HashMap<(u64, u64), ThreadState>,
    /// Maps a process id and a handle to a job.
    handles: HashMap<(u64, u64), usize>,
    jobs: BTreeMap<usize, HandleState>,
    /// The headers that each process has precompiled, which its later compiles do not read again.
    precompiled: HashMap<u64, BTreeMap<String, NamedBytes>>,
    next_job: usize,
    /// The finished jobs, in the order in which they ended.
    pub finished: Vec<RecordedJob>,
}

impl CallTracker {
    pub fn add_record(&mut self, mut record: JournalRecord) {
        let event = record.event.as_str();
        if CAPTURE_EVENTS.contains(&event) || TIMING_EVENTS.contains(&event) {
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
                if let Some(state) = thread.call.as_ref().and_then(|c| self.jobs.get_mut(&c.job)) {
                    // A linker's log grows, and is fetched whole after each failure.
                    let log = record.text(0);
                    if log.starts_with(&state.job.log) {
                        state.job.log.clear();
                    }
                    state.job.log += &log;
                }
            }
            "status" => thread
                .call
                .iter_mut()
                .for_each(|call| call.exit_status = Some(record.status)),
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

    fn add(&mut self, job: HandleState) -> usize {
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
        let mut copy = self.jobs.get(inherited)?.clone();
        copy.job.process = record.process;
        let job = self.add(copy);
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
        Some(PendingCall {
            job: self.add(HandleState::new(job)),
            started_ns: record.nanoseconds,
            role: match record.event.contains("Create") {
                true => CallRole::Create,
                false => CallRole::Complete,
            },
            exit_status: None,
        })
    }

    fn continue_job(
        &mut self,
        thread: &mut ThreadState,
        record: &mut JournalRecord,
    ) -> Option<PendingCall> {
        let options = std::mem::take(&mut thread.options);
        let number = self.job_of(record)?;
        let state = self.jobs.get_mut(&number)?;
        let role = match &*record.event {
            "nvrtcAddNameExpression" => CallRole::AddName,
            "nvvmVerifyProgram" => CallRole::Verify,
            event if event.contains("Comp") => CallRole::Complete,
            _ => CallRole::AddInput,
        };
        match role {
            CallRole::AddName => state.job.name_expressions.push(record.text(0)),
            CallRole::AddInput => state.job.inputs.push(named_bytes(record, 0)),
            _ if state.job.kind == JobKind::Compile => {
                self.finished
                    .extend(state.start_compile(record.nanoseconds));
                state.job.options = options;
                state.job.folder = std::mem::take(&mut thread.folder);
            }
            _ => {}
        }
        Some(PendingCall {
            job: number,
            started_ns: record.nanoseconds,
            role,
            exit_status: None,
        })
    }

    fn add_file(&mut self, thread: &ThreadState, record: &mut JournalRecord) {
        // NVRTC may read its headers on a thread of its own.
        let is_nvrtc = |job: &usize| {
            self.jobs
                .get(job)
                .is_some_and(|it| it.job.tool == RecordedTool::Nvrtc)
        };
        let compiling = self
            .threads
            .iter()
            .filter(|((process, _), _)| *process == record.process)
            .filter_map(|(_, other)| other.call.as_ref())
            .filter(|call| call.role == CallRole::Complete)
            .map(|call| call.job)
            .find(is_nvrtc);
        let number = thread.call.as_ref().map(|call| call.job).or(compiling);
        let job = number.and_then(|number| self.jobs.get_mut(&number));
        let Some(HandleState { job, .. }) = job.filter(|_| record.status == 1) else {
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
        let Some(state) = self.jobs.get_mut(&call.job) else {
            return;
        };
        let job = &mut state.job;
        let elapsed = record.nanoseconds.saturating_sub(call.started_ns);
        job.elapsed_ns = job.elapsed_ns.saturating_add(elapsed);
        let is_tool = record.event == "exit";
        let mut has_failed = record.status != 0;
        if is_tool {
            // After a failure, the output file is an older one.
            let output = Some(record.take(1)).filter(|output| !output.is_empty());
            has_failed = call
                .exit_status
                .map_or(output.is_none(), |status| status != 0);
            job.output = output.filter(|_| !has_failed).map(Arc::new);
        }
        if call.role == CallRole::Complete && job.options.iter().any(|it| it.contains("pch")) {
            let known = self.precompiled.entry(job.process).or_default();
            known.extend(job.disk_headers.drain(..).map(|it| (it.name.clone(), it)));
            job.disk_headers.extend(known.values().cloned());
        }
        let has_no_handle = is_tool || job.kind == JobKind::Load;
        match (call.role, has_failed) {
            (CallRole::AddInput, true) => state.refuse_last_input(),
            (CallRole::AddName, true) => drop(job.name_expressions.pop()),
            (_, true) => {
                job.ending = RecordedStatus::Failed;
                self.finished.extend(state.report());
            }
            (CallRole::Complete, false) => state.complete(),
            (CallRole::Verify, false) => job.options.clear(),
            (CallRole::Create, false) => {
                if let Some(earlier) = self.handles.insert(record.handle_id(), call.job) {
                    self.finish(earlier);
                }
            }
            _ => {}
        }
        if has_no_handle || (has_failed && call.role == CallRole::Create) {
            self.finish(call.job);
        }
    }

    fn add_output(&mut self, record: &mut JournalRecord) {
        if let Some(number) = self.job_of(record)
            && let Some(state) = self.jobs.get_mut(&number)
        {
            self.finished.extend(state.fetch(record.take(0)));
        }
    }

    fn finish(&mut self, job: usize) {
        let state = self.jobs.remove(&job);
        self.finished.extend(state.and_then(|mut it| it.report()));
    }

    /// Ends all jobs. A call that has not returned by now counts as a crash.
    pub fn finish_all(&mut self) {
        for call in self.threads.drain().filter_map(|(_, thread)| thread.call) {
            if let Some(state) = self.jobs.get_mut(&call.job) {
                state.job.ending = RecordedStatus::Crashed;
            }
        }
        let states = std::mem::take(&mut self.jobs).into_values();
        self.finished
            .extend(states.filter_map(|mut it| it.report()));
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
