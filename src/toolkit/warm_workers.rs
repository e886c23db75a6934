//! A pool of workers that have already loaded their library. Each still serves only one request.
//!
//! Starting a process and loading a library take longer than a small compile or link.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread;

use crossbeam_channel::Sender;

use super::child::Running;
use super::worker_command;
use crate::platform;
use crate::store::Stamp;

/// The pool has room for a compiler, a linker, a second linker for symbols, and one spare.
const MOST: usize = 4;

static WAITING: Mutex<VecDeque<(Purpose, Running)>> = Mutex::new(VecDeque::new());

/// A child is killed when the thread that started it ends, so one permanent thread starts all.
static STARTER: LazyLock<Sender<Order>> = LazyLock::new(|| {
    let (sender, orders) = crossbeam_channel::unbounded();
    thread::spawn(move || orders.into_iter().for_each(start));
    sender
});

pub(super) struct Order {
    pub tool: String,
    pub library: PathBuf,
    /// An encoded first request, to which the worker sends no response.
    pub warm_up: Vec<u8>,
    /// Identifies the headers that the warm-up precompiles. Empty means none.
    pub warmth: String,
    pub count: usize,
}

/// The state of a warm worker, which must match a request for the worker to serve it.
#[derive(PartialEq)]
struct Purpose {
    library: Stamp,
    warmth: String,
    /// The identity of the current folder, which a clean build may replace.
    folder: Option<(u64, u64)>,
}

impl Purpose {
    fn of(library: &Path, warmth: String) -> Self {
        let folder = platform::state_of(".".as_ref()).ok();
        Self {
            library: Stamp::of(library),
            warmth,
            folder: folder.map(|folder| folder.identity),
        }
    }
}

fn waiting() -> MutexGuard<'static, VecDeque<(Purpose, Running)>> {
    WAITING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Starts workers in the background until `request.count` are ready for the library.
pub(super) fn order(order: Order) {
    let _ = STARTER.send(order);
}

/// Kills the warm workers and removes their folders. Statics are not dropped at exit.
pub(crate) fn dismiss() {
    waiting().clear();
}

pub(super) fn take(library: &Path, warmth: String) -> Option<Running> {
    let purpose = Purpose::of(library, warmth);
    let mut waiting = waiting();
    waiting.retain_mut(|(_, worker)| worker.is_alive());
    let place = waiting.iter().position(|(own, _)| *own == purpose)?;
    waiting.remove(place).map(|(_, worker)| worker)
}

fn start(order: Order) {
    let purpose = || Purpose::of(&order.library, order.warmth.clone());
    // Precompiled headers take up to 400 MB, so only the latest are kept.
    if !order.warmth.is_empty() {
        waiting().retain(|(own, _)| own.warmth.is_empty() || own.warmth == order.warmth);
    }
    let is_same = |(other, _): &&(Purpose, Running)| *other == purpose();
    let present = waiting().iter().filter(is_same).count();
    for _ in present..order.count {
        // If the worker cannot start, the real call will report why.
        let start = match order.warmth.is_empty() {
            true => Running::start,
            false => Running::start_with_scratch,
        };
        let Ok(mut worker) = start(&order.tool, worker_command::command(&order.tool)) else {
            return;
        };
        worker.send(&order.warm_up);
        let mut waiting = waiting();
        waiting.push_back((purpose(), worker));
        if waiting.len() > MOST {
            waiting.pop_front();
        }
    }
}
