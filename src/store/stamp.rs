//! Noticing that a file is no longer the one that was read.

use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::inputs::register_input;
use crate::platform::{self, FileState};

/// File times come from a clock that can lag by a timer tick.
const CLOCK_TICK: Duration = Duration::from_millis(20);

/// Some file systems keep whole seconds, and FAT only every other one.
const COARSE_TICK: Duration = Duration::from_secs(2);

/// A file's identity, size and times. Take it before reading, so that a later write always shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stamp {
    Missing,
    Present(FileState),
}

impl Stamp {
    /// A stamped file is an input, also if a cached result spares the read.
    pub fn of(path: &Path) -> Self {
        register_input(path);
        platform::state_of(path).map_or(Self::Missing, Self::Present)
    }

    /// For a file that we learn of only after another program has read it, starting at `start`.
    /// If it may have changed since, the stamp is one that will not match.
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
