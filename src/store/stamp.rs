//! Detects that a file has changed since it was read.

use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::inputs::register_input;
use crate::platform::{self, FileState};

/// File times come from a clock that can lag by a timer tick.
const CLOCK_TICK: Duration = Duration::from_millis(20);

/// Some file systems store whole seconds, and FAT only even ones.
const COARSE_TICK: Duration = Duration::from_secs(2);

/// A file's identity, size and times. Take it before reading, so that a later write always shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FileStamp {
    Missing,
    Present(FileState),
}

impl FileStamp {
    /// Stamps a file and registers it as an input, even if a cached result makes reading
    /// unnecessary.
    pub fn of(path: &Path) -> Self {
        register_input(path);
        platform::state_of(path).map_or(Self::Missing, Self::Present)
    }

    /// Stamps a file that another program has read at some time after `start`. If the file may have
    /// changed since then, the stamp will not match.
    pub fn as_of(path: &Path, start: SystemTime) -> Self {
        let stamp = Self::of(path);
        let Self::Present(state) = stamp else {
            return stamp;
        };
        let (whole, nanos) = state.changed;
        let seconds = |time: SystemTime| {
            let elapsed = time.duration_since(UNIX_EPOCH).unwrap_or_default();
            elapsed.as_secs_f64()
        };
        let tick = if nanos == 0 { COARSE_TICK } else { CLOCK_TICK };
        let doubtful = seconds(start - tick)..=seconds(SystemTime::now());
        if doubtful.contains(&(whole as f64 + nanos as f64 / 1e9)) {
            return Self::Missing;
        }
        stamp
    }
}
