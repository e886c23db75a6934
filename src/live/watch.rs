//! Detects changes to files, however they were saved.
//!
//! Folders are watched, not files: editors and compilers replace a file by renaming another over
//! it. Each file also has a stamp from when it was read, which catches what happened before its
//! folder was watched, or while that folder did not exist.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};

use super::interests::{self, ChangeNotice, WatchedPaths, add_interests, note_interest};
use super::jobs::{JobHandle, JobSpawner};
use crate::platform;
use crate::store::FileStamp;

/// How long files must stay unchanged before a burst of saves counts as over.
const QUIET_PERIOD: Duration = Duration::from_millis(25);

/// The delay of an eager watcher, which is long enough for the few events of one save.
const EAGER_DELAY: Duration = Duration::from_millis(2);

pub(crate) struct FileWatcher {
    notices: JobHandle<ChangeNotice>,
    system: notify::Result<RecommendedWatcher>,
    interests: Arc<Mutex<WatchedPaths>>,
    /// The path of the current folder, which stays usable if the folder is deleted and recreated.
    base: PathBuf,
    folders: BTreeSet<PathBuf>,
    stamps: BTreeMap<PathBuf, FileStamp>,
    /// When the pending changes will be reported.
    due: Option<Instant>,
    burst_start: Instant,
    /// When the files will have been unchanged for the quiet period.
    quiet_at: Instant,
    is_eager: bool,
    /// The polling job, which starts once a folder cannot be watched.
    poller: Option<JobHandle<()>>,
    /// The error that forced polling. It is `None` if the system or folder never supports watching.
    watch_error: Option<String>,
    jobs: JobSpawner,
}

impl FileWatcher {
    pub fn new(jobs: &JobSpawner) -> Self {
        let (outbox, notices) = jobs.channel();
        let interests = Arc::<Mutex<WatchedPaths>>::default();
        let shared = Arc::clone(&interests);
        let handler = move |event: notify::Result<notify::Event>| {
            let notice = match (event, shared.lock()) {
                (Ok(event), Ok(interests)) if !event.need_rescan() => {
                    let paths = event.paths.iter();
                    paths.filter_map(|path| interests.get(path).copied()).max()
                }
                _ => Some(ChangeNotice::Folder),
            };
            if let Some(notice) = notice {
                outbox.send(notice);
            }
        };
        // A write through a memory mapping is reported only when the file is closed.
        let kinds = EventKindMask::CORE | EventKindMask::ACCESS_CLOSE;
        let config = Config::default().with_event_kinds(kinds);
        Self {
            notices,
            system: RecommendedWatcher::new(handler, config),
            interests,
            base: std::env::current_dir().unwrap_or_default(),
            folders: BTreeSet::new(),
            stamps: BTreeMap::new(),
            due: None,
            burst_start: Instant::now(),
            quiet_at: Instant::now(),
            is_eager: false,
            poller: None,
            watch_error: None,
            jobs: jobs.clone(),
        }
    }

    /// Creates a watcher that reports a single save almost at once. Callers await [`Self::quiet_at`].
    pub fn eager(jobs: &JobSpawner) -> Self {
        Self {
            is_eager: true,
            ..Self::new(jobs)
        }
    }

    pub fn quiet_at(&self) -> Instant {
        self.quiet_at
    }

    /// Watches exactly these files. Returns whether one already differs from its stamp.
    pub fn watch(&mut self, stamps: BTreeMap<PathBuf, FileStamp>) -> bool {
        self.stamps = stamps;
        self.update_watches();
        self.check_stamps()
    }

    /// Watches these files too, at a cost that does not grow with those that are watched already.
    /// Returns whether one already differs from its stamp.
    pub fn watch_also(&mut self, stamps: Vec<(PathBuf, FileStamp)>) -> bool {
        let paths = stamps.iter().map(|(path, _)| path);
        let unknown = paths.filter(|path| !self.stamps.contains_key(*path));
        let (interests, folders) = self.interests_of(unknown);
        if let Ok(mut shared) = self.interests.lock() {
            for (path, notice) in interests {
                note_interest(&mut shared, path, notice);
            }
        }
        for folder in folders {
            if self.folders.insert(folder.clone()) {
                self.start_watching(&folder);
            }
        }
        let mut changed = false;
        for (path, stamp) in stamps {
            let now = FileStamp::of(&path);
            changed |= now != stamp;
            self.stamps.insert(path, now);
        }
        if changed {
            self.note_change();
        }
        changed
    }

    /// Returns whether a watched file has changed.
    pub fn receive(&mut self) -> bool {
        let notices: BTreeSet<_> = std::iter::from_fn(|| self.notices.take()).collect();
        let is_polled = std::iter::from_fn(|| self.poller.as_ref()?.take()).count() > 0;
        let is_saved = notices.contains(&ChangeNotice::File);
        if is_saved {
            self.note_change();
        }
        ((is_polled || notices.contains(&ChangeNotice::Folder)) && self.renew()) || is_saved
    }

    /// Recreates all watches, and returns whether a file differs from its stamp.
    fn renew(&mut self) -> bool {
        // A folder that was deleted and recreated has the same name but a dead watch. If it is the
        // current folder, relative paths fail until the process enters the new one.
        let _ = std::env::set_current_dir(&self.base);
        for folder in std::mem::take(&mut self.folders) {
            self.unwatch(&folder);
        }
        self.update_watches();
        self.check_stamps()
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.due
    }

    /// Returns true once per burst of changes, when the burst is over.
    pub fn has_settled(&mut self) -> bool {
        self.due.take_if(|due| *due <= Instant::now()).is_some()
    }

    pub fn is_waiting(&self) -> bool {
        self.due.is_some()
    }

    /// Stamps the files as they are now, for a caller that is about to read them all anyway.
    pub fn reset(&mut self) {
        for (path, stamp) in &mut self.stamps {
            *stamp = FileStamp::of(path);
        }
        self.due = None;
    }

    pub fn existing_files(&self) -> impl Iterator<Item = &Path> {
        let stamps = self.stamps.iter();
        let existing = stamps.filter(|(_, stamp)| **stamp != FileStamp::Missing);
        existing.map(|(path, _)| path.as_path())
    }

    pub fn polling_reason(&self) -> Option<&str> {
        self.watch_error.as_deref()
    }

    fn check_stamps(&mut self) -> bool {
        let mut changed = false;
        for (path, stamp) in &mut self.stamps {
            let now = FileStamp::of(path);
            changed |= std::mem::replace(stamp, now) != now;
        }
        if changed {
            self.note_change();
        }
        changed
    }

    fn note_change(&mut self) {
        let now = Instant::now();
        if now >= self.quiet_at {
            self.burst_start = now;
        }
        self.quiet_at = now + QUIET_PERIOD;
        let is_lone_save = self.is_eager && now < self.burst_start + EAGER_DELAY;
        self.due = Some(if is_lone_save {
            now + EAGER_DELAY
        } else {
            self.quiet_at
        });
    }

    /// Returns the paths to listen for, and the folders that report their events.
    fn interests_of<'a>(
        &self,
        files: impl Iterator<Item = &'a PathBuf>,
    ) -> (WatchedPaths, BTreeSet<PathBuf>) {
        let mut interests = WatchedPaths::new();
        let mut visited = HashSet::new();
        for path in files {
            add_interests(&self.base.join(path), &mut interests, &mut visited);
        }
        let parents = interests.keys().filter_map(|path| path.parent());
        let folders: BTreeSet<PathBuf> = parents.map(Into::into).collect();
        for folder in &folders {
            note_interest(&mut interests, folder.clone(), ChangeNotice::Folder);
        }
        (interests, folders)
    }

    fn update_watches(&mut self) {
        let (interests, folders) = self.interests_of(self.stamps.keys());
        if let Ok(mut shared) = self.interests.lock() {
            *shared = interests;
        }
        let previous = std::mem::replace(&mut self.folders, folders.clone());
        for folder in previous.difference(&folders) {
            self.unwatch(folder);
        }
        for folder in folders.difference(&previous) {
            self.start_watching(folder);
        }
    }

    fn start_watching(&mut self, folder: &Path) {
        let watch_error = match &mut self.system {
            _ if !platform::supports_watching(folder) => None,
            Ok(system) => match system.watch(folder, RecursiveMode::NonRecursive) {
                Err(error) if matches!(error.kind, notify::ErrorKind::MaxFilesWatch) => {
                    Some(error.to_string())
                }
                // A folder that can be entered but not read must be polled.
                Err(_) if folder.is_dir() => None,
                _ => return,
            },
            Err(error) => Some(error.to_string()),
        };
        self.watch_error = watch_error.or(self.watch_error.take());
        self.poller
            .get_or_insert_with(|| interests::poll(Arc::clone(&self.interests), &self.jobs));
    }

    fn unwatch(&mut self, folder: &Path) {
        if let Ok(system) = &mut self.system {
            // This fails if the folder was deleted, which has already removed the watch.
            let _ = system.unwatch(folder);
        }
    }
}
