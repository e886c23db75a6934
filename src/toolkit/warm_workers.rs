//! Workers that are started ahead of need, with their library loaded. Each still serves only once.
//!
//! Starting and loading take longer than a small compile or link itself.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread;

use crossbeam_channel::Sender;

use super::child::Running;
use super::worker_command;
use crate::platform;
use crate::store::Stamp;

/// A compiler, a linker, and a second linker for the symbols; and one to spare.
const MOST: usize = 4;

static WAITING: Mutex<VecDeque<(Purpose, Running)>> = Mutex::new(VecDeque::new());

/// A child dies with the thread that started it, so this one starts them all, and never ends.
static STARTER: LazyLock<Sender<Order>> = LazyLock::new(|| {
    let (sender, orders) = crossbeam_channel::unbounded();
    thread::spawn(move || orders.into_iter().for_each(start));
    sender
});

pub(super) struct Order {
    pub tool: String,
    pub library: PathBuf,
    /// A first request, which the worker answers to nobody.
    pub warm_up: Vec<u8>,
    /// What that leaves behind for the next request, if anything.
    pub warmth: String,
    pub count: usize,
}

/// What a waiting worker has fixed already.
#[derive(PartialEq)]
struct Purpose {
    library: Stamp,
    warmth: String,
    /// A clean build may replace the current folder.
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

/// Has `count` workers wait for this library, soon.
pub(super) fn order(order: Order) {
    let _ = STARTER.send(order);
}

/// For the end of the program, which drops no static: a waiting worker may have a folder.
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
        // If it cannot start now, the real call will say why.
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
