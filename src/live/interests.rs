//! Lists the paths whose changes can affect a file, and polls them where they cannot be watched.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use super::jobs::{JobHandle, JobSpawner};
use crate::platform::{self, RealPath};

/// The maximum number of symbolic links to follow, as on Linux.
const MAX_LINKS: usize = 40;

const MIN_PAUSE: Duration = Duration::from_millis(40);
/// The pause lasts this many times as long as a polling pass, which keeps CPU use low.
const PAUSE_FACTOR: u32 = 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ChangeNotice {
    /// A folder or link on the path to a file changed, which may or may not affect the file.
    Folder,
    File,
}

pub(super) type WatchedPaths = HashMap<PathBuf, ChangeNotice>;

/// Adds the file and each folder and symbolic link on its path, under the names that events in
/// their parents will have. `visited` contains the folders that were already added.
pub(super) fn add_interests(
    file: &Path,
    interests: &mut WatchedPaths,
    visited: &mut HashSet<PathBuf>,
) {
    let mut pending = vec![(file.to_owned(), ChangeNotice::File)];
    let mut links_left = MAX_LINKS;
    while let Some((path, notice)) = pending.pop() {
        let Some(parent) = path.parent() else {
            continue;
        };
        if notice == ChangeNotice::Folder && !visited.insert(path.clone()) {
            continue;
        }
        pending.push((parent.to_owned(), ChangeNotice::Folder));
        if let (Ok(folder), Some(name)) = (parent.real_path(), path.file_name()) {
            note_interest(interests, folder.join(name), notice);
            // A symbolic link's target is watched even while it does not exist.
            if let Ok(target) = path.read_link()
                && links_left > 0
            {
                links_left -= 1;
                pending.push((folder.join(target), notice));
            }
        }
    }
}

pub(super) fn note_interest(interests: &mut WatchedPaths, path: PathBuf, notice: ChangeNotice) {
    let known = interests.entry(path).or_insert(notice);
    *known = notice.max(*known);
}

/// Starts a job that sends an event whenever a watched path has changed since the previous pass.
pub(super) fn poll(interests: Arc<Mutex<WatchedPaths>>, jobs: &JobSpawner) -> JobHandle<()> {
    jobs.spawn(move |outbox| {
        let mut earlier = HashMap::new();
        while outbox.limits.cancel.check().is_ok() {
            let started = Instant::now();
            let wanted = interests.lock().map(|all| all.clone()).unwrap_or_default();
            let mut now = HashMap::new();
            for (path, notice) in wanted {
                // A folder's timestamps change with its contents, so only its identity counts.
                let state = platform::state_of(&path).ok();
                let is_file = notice == ChangeNotice::File;
                let state = state.map(|state| (state.identity, is_file.then_some(state)));
                now.insert(path, state);
            }
            if now != earlier {
                outbox.send(());
            }
            earlier = now;
            let next = Instant::now() + started.elapsed() * PAUSE_FACTOR;
            thread::sleep(MIN_PAUSE);
            while Instant::now() < next && outbox.limits.cancel.check().is_ok() {
                thread::sleep(MIN_PAUSE);
            }
        }
    })
}
