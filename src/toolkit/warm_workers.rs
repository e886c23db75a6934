//! A pool of workers that have already loaded their library. Each still serves only one request.
//!
//! Starting a process and loading a library take longer than a small compile or link.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread;

use crossbeam_channel::Sender;

use super::child::RunningChild;
use crate::platform;
use crate::store::FileStamp;

/// The pool has room for a compiler, two linkers, two Python interpreters, and one spare.
const MAX_WORKERS: usize = 6;

static WAITING: Mutex<VecDeque<(WorkerKey, RunningChild)>> = Mutex::new(VecDeque::new());

/// A child is killed when the thread that started it ends, so one permanent thread starts all.
static STARTER: LazyLock<Sender<WarmUpRequest>> = LazyLock::new(|| {
    let (sender, requests) = crossbeam_channel::unbounded();
    thread::spawn(move || requests.into_iter().for_each(start));
    sender
});

pub(super) struct WarmUpRequest {
    pub tool: String,
    pub library: PathBuf,
    pub command: Box<dyn Fn() -> Command + Send>,
    /// An encoded first request, to which the worker sends no response.
    pub warm_up: Vec<u8>,
    /// Identifies the headers that the warm-up precompiles. Empty means none.
    pub prelude_key: String,
    pub count: usize,
}

/// The state of a warm worker, which must match a request for the worker to serve it.
#[derive(PartialEq)]
struct WorkerKey {
    library: FileStamp,
    prelude_key: String,
    /// The identity of the current folder, which a clean build may replace.
    folder: Option<(u64, u64)>,
}

impl WorkerKey {
    fn of(library: &Path, prelude_key: String) -> Self {
        let folder = platform::state_of(".".as_ref()).ok();
        Self {
            library: FileStamp::of(library),
            prelude_key,
            folder: folder.map(|folder| folder.identity),
        }
    }
}

fn waiting() -> MutexGuard<'static, VecDeque<(WorkerKey, RunningChild)>> {
    WAITING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Starts workers in the background until `request.count` are ready for the library.
pub(super) fn prestart(request: WarmUpRequest) {
    let _ = STARTER.send(request);
}

/// Kills the warm workers and removes their folders. Statics are not dropped at exit.
pub(crate) fn dismiss() {
    waiting().clear();
}

pub(super) fn take(library: &Path, prelude_key: String) -> Option<RunningChild> {
    let key = WorkerKey::of(library, prelude_key);
    let mut waiting = waiting();
    waiting.retain_mut(|(_, worker)| worker.is_alive());
    let index = waiting.iter().position(|(other, _)| *other == key)?;
    waiting.remove(index).map(|(_, worker)| worker)
}

fn start(request: WarmUpRequest) {
    let key = || WorkerKey::of(&request.library, request.prelude_key.clone());
    // Precompiled headers take up to 400 MB, so only the latest are kept.
    let prelude = &request.prelude_key;
    if !prelude.is_empty() {
        waiting().retain(|(key, _)| key.prelude_key.is_empty() || key.prelude_key == *prelude);
    }
    let is_same = |(other, _): &&(WorkerKey, RunningChild)| *other == key();
    let present = waiting().iter().filter(is_same).count();
    for _ in present..request.count {
        // If the worker cannot start, the real call will report why.
        let start = match prelude.is_empty() {
            true => RunningChild::start,
            false => RunningChild::start_with_scratch,
        };
        let Ok(mut worker) = start(&request.tool, (request.command)()) else {
            return;
        };
        worker.send(&request.warm_up);
        let mut waiting = waiting();
        waiting.push_back((key(), worker));
        if waiting.len() > MAX_WORKERS {
            waiting.pop_front();
        }
    }
}
