//! Assembles the records of `assets/recorder/capture.rs` into a tree of processes.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::path::{Path, PathBuf};

use super::journal::{JournalReader, JournalRecord};
use crate::model::capture::{CapturedLoad, CapturedProcess, CommandCapture, ProcessKind};
use crate::model::text;
use crate::platform::ProcessExit;
use crate::store::{self, SaveError};

/// The events that only a capture has.
#[rustfmt::skip]
pub(super) const CAPTURE_EVENTS: [&str; 17] = [
    "process", "forked", "exec", "exec-failed", "spawned", "waited", "system", "popen", "pclose",
    "main", "dlopen", "requested", "opened", "closed", "dlerror", "kept", "spare",
];

/// Reads the journal of a command that has ended. Copies of temporary files are written beside it.
pub(crate) fn read_capture(
    journal: &Path,
    command: Vec<String>,
    process_id: u32,
    exit: ProcessExit,
) -> Result<CommandCapture, SaveError> {
    let failed = SaveError::at(journal);
    let file = File::open(journal).map_err(failed)?;
    let length = file.metadata().map_err(failed)?.len();
    let mut reader = JournalReader::new(file);
    let mut tracker = ProcessTracker::default();
    tracker.add_unseen(process_id.into(), None, command, 0);
    // A disk that is full loses whole records, and leaves no other trace.
    let mut has_lost_records =
        store::save_in_folder(&journal.with_file_name("room"), &[0]).is_err();
    while let Some(record) = reader.next(length, true).map_err(failed)? {
        match record.event.as_str() {
            "kept" | "spare" => {
                let kept = tracker.keep_file(record, &journal.with_file_name("kept"));
                has_lost_records |= kept.is_err();
            }
            _ => tracker.add_record(&record),
        }
    }
    tracker.end(process_id.into(), u64::MAX, exit);
    let has_failed_link = tracker.has_failed_link || !tracker.linking_threads.is_empty();
    Ok(CommandCapture {
        exit,
        processes: tracker.processes,
        has_lost_records: has_lost_records || reader.torn_records > 0,
        failed_link_journal: has_failed_link.then(|| journal.to_owned()),
        index: Default::default(),
    })
}

#[derive(Default)]
struct ProcessTracker {
    processes: Vec<CapturedProcess>,
    /// The programs that each running process has been, the current one last.
    running: HashMap<u64, Vec<usize>>,
    /// The process and the index of each thread's last `dlopen`, and whether it was undone.
    last_loads: HashMap<u64, (usize, usize, bool)>,
    /// The last program of each process whose `exec` failed. Its place is used again.
    failed_execs: HashMap<u64, usize>,
    /// The shells that `system` or `popen` may have started, by their parent and their command.
    shells: HashMap<(u64, String), Vec<u64>>,
    /// The command of each stream that `popen` has opened, by its process and its address.
    pipes: HashMap<(u64, u64), String>,
    /// The threads that are inside a call of nvJitLink or of the driver's linker.
    linking_threads: HashSet<u64>,
    has_failed_link: bool,
    kept_count: usize,
}

impl ProcessTracker {
    fn add_record(&mut self, record: &JournalRecord) {
        let id = record.process;
        match record.event.as_str() {
            "process" => self.start(record),
            "forked" => {
                self.running.remove(&id);
                self.add_fork(record);
            }
            "exec" => {
                let parent = self.current(id).or(self.current(record.parent)).or(Some(0));
                self.add_unseen(id, parent, vec![record.text(0)], record.nanoseconds);
            }
            "exec-failed" => {
                if let Some(index) = self.running.get_mut(&id).and_then(Vec::pop) {
                    self.processes[index].kind = ProcessKind::NotStarted;
                    self.failed_execs.insert(id, index);
                }
            }
            // The child may have recorded itself before its parent gets here.
            "spawned" if self.current(record.handle).is_none() => {
                let name = vec![record.text(0)];
                self.add_unseen(
                    record.handle,
                    self.current(id).or(Some(0)),
                    name,
                    record.nanoseconds,
                );
            }
            "waited" => {
                if let Some(exit) = decode_status(record.status) {
                    self.end(record.handle, record.nanoseconds, exit);
                }
            }
            "system" => self.end_shell(record, record.text(0)),
            "popen" => _ = self.pipes.insert(record.handle_id(), record.text(0)),
            "pclose" => {
                if let Some(command) = self.pipes.remove(&record.handle_id()) {
                    self.end_shell(record, command);
                }
            }
            "return" => {
                let was_linking = self.linking_threads.remove(&record.thread);
                self.has_failed_link |= was_linking && record.status != 0;
            }
            call if call.starts_with("nvJitLink") || call.starts_with("cuLink") => {
                self.linking_threads.insert(record.thread);
            }
            "main" => {
                if let Some(index) = self.current(id) {
                    let paths = (0..record.fields.len()).map(|field| record.text(field));
                    let paths = paths.filter(|path| path.contains('/')).map(PathBuf::from);
                    let libraries = &mut self.processes[index].startup_libraries;
                    libraries.get_or_insert_default().extend(paths);
                }
            }
            "dlopen" => {
                if let Some(index) = self.current(id) {
                    let loads = &mut self.processes[index].loads;
                    self.last_loads
                        .insert(record.thread, (index, loads.len(), false));
                    loads.push(CapturedLoad {
                        name: record.text(0),
                        flags: record.status as u32,
                        started_ns: record.nanoseconds,
                        ..CapturedLoad::default()
                    });
                }
            }
            _ => self.add_loader_step(record),
        }
    }

    fn current(&self, id: u64) -> Option<usize> {
        self.running.get(&id)?.last().copied()
    }

    fn add(&mut self, id: u64, mut process: CapturedProcess) {
        process.id = id;
        process.replaces_parent = self.current(id).is_some();
        // A search of `PATH` tries many names, which all share one place.
        let index = self
            .failed_execs
            .remove(&id)
            .filter(|&index| Some(index) > process.parent)
            .unwrap_or(self.processes.len());
        match self.processes.get_mut(index) {
            Some(place) => *place = process,
            None => self.processes.push(process),
        }
        self.running.entry(id).or_default().push(index);
    }

    /// Adds a program that is about to run. It stays unseen unless it then records itself.
    fn add_unseen(&mut self, id: u64, parent: Option<usize>, arguments: Vec<String>, time: u64) {
        let directory = parent.map(|parent| self.processes[parent].directory.clone());
        let process = CapturedProcess {
            parent,
            kind: ProcessKind::Unseen,
            program: arguments.first().map(PathBuf::from).unwrap_or_default(),
            arguments,
            directory: directory.unwrap_or_default(),
            started_ns: time,
            ..CapturedProcess::default()
        };
        self.add(id, process);
    }

    fn add_fork(&mut self, record: &JournalRecord) {
        let parent = self.current(record.parent).unwrap_or(0);
        let original = &self.processes[parent];
        let process = CapturedProcess {
            parent: Some(parent),
            kind: ProcessKind::Fork,
            program: original.program.clone(),
            arguments: original.arguments.iter().take(1).cloned().collect(),
            directory: original.directory.clone(),
            error_stream: original.error_stream,
            started_ns: record.nanoseconds,
            ..CapturedProcess::default()
        };
        self.add(record.process, process);
    }

    fn start(&mut self, record: &JournalRecord) {
        let variables = (3..record.fields.len()).filter_map(|field| {
            let entry = record.text(field);
            let (name, value) = entry.split_once('=')?;
            Some((name.to_owned(), value.to_owned()))
        });
        let mut process = CapturedProcess {
            program: record.text(0).into(),
            directory: record.text(1).into(),
            arguments: record.text(2).split('\0').map(str::to_owned).collect(),
            environment: variables.collect(),
            output_pipe: Some(record.handle).filter(|&inode| inode != 0),
            error_stream: record.status,
            started_ns: record.nanoseconds,
            ..CapturedProcess::default()
        };
        match self.current(record.process) {
            Some(index) if self.processes[index].kind == ProcessKind::Unseen => {
                let announced = &mut self.processes[index];
                *announced = CapturedProcess {
                    parent: announced.parent,
                    replaces_parent: announced.replaces_parent,
                    id: announced.id,
                    started_ns: announced.started_ns,
                    ..process
                };
            }
            earlier => {
                if let [shell, option, .., command] = &process.arguments[..]
                    && earlier.is_none()
                    && shell == "sh"
                    && option == "-c"
                {
                    let shells = self.shells.entry((record.parent, command.clone()));
                    shells.or_default().push(record.process);
                }
                // The child of an unseen process, or an orphan, counts as the command's.
                process.parent = earlier.or(self.current(record.parent)).or(Some(0));
                self.add(record.process, process);
            }
        }
    }

    fn end(&mut self, id: u64, time: u64, exit: ProcessExit) {
        let programs = self.running.remove(&id).unwrap_or_default();
        for index in programs.into_iter().chain(self.failed_execs.remove(&id)) {
            self.processes[index].ended = Some((time, exit));
        }
    }

    fn end_shell(&mut self, record: &JournalRecord, command: String) {
        let shells = self.shells.get_mut(&(record.process, command));
        if let Some(id) = shells.and_then(Vec::pop)
            && let Some(exit) = decode_status(record.status)
        {
            self.end(id, record.nanoseconds, exit);
        }
    }

    fn add_loader_step(&mut self, record: &JournalRecord) {
        let Some((process, index, is_undone)) = self.last_loads.get_mut(&record.thread) else {
            return;
        };
        let Some(load) = self.processes[*process].loads.get_mut(*index) else {
            return;
        };
        let path = PathBuf::from(record.text(0));
        match record.event.as_str() {
            "requested" => _ = load.caller.get_or_insert(path),
            "opened" => load.opened.push(path),
            "closed" => *is_undone |= load.opened.first() == Some(&path),
            // `dlerror` also reports a failed `dlsym`, after which the library is still loaded.
            "dlerror" => {
                load.has_failed |= *is_undone || (load.caller.is_some() && load.opened.is_empty());
            }
            _ => {}
        }
    }

    fn keep_file(&mut self, mut record: JournalRecord, folder: &Path) -> Result<(), SaveError> {
        let Some(index) = self.current(record.process).filter(|_| record.status == 1) else {
            return Ok(());
        };
        let process = &mut self.processes[index];
        let original = process.directory.join(record.text(0));
        if record.event == "spare" && original.exists() {
            return Ok(());
        }
        self.kept_count += 1;
        let stem = text::sanitized_stem(&original);
        let copy = folder.join(format!("{}-{stem}", self.kept_count));
        store::save_in_folder(&copy, &record.take(1))?;
        process.kept_files.push((original, copy));
        Ok(())
    }
}

/// Decodes the status that `wait` reports. Returns `None` for a process that stopped or continued.
fn decode_status(status: u64) -> Option<ProcessExit> {
    match (status & 0x7F) as u8 {
        0 => Some(ProcessExit::Status((status >> 8) as u8)),
        0x7F => None,
        signal => Some(ProcessExit::Signal(signal)),
    }
}
