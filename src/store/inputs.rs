//! The files that this process has read, none of which an output may replace.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use crate::platform;

/// The paths of the inputs. File identities would not do, because saving in an editor changes them.
static INPUTS: OnceLock<Mutex<BTreeSet<PathBuf>>> = OnceLock::new();

thread_local! {
    static IS_SEARCHING: Cell<bool> = const { Cell::new(false) };
}

/// Runs a search through files that the user has not named. They do not become inputs, since one of
/// them may be the output of an earlier run.
pub(crate) fn search_without_inputs<T>(search: impl FnOnce() -> T) -> T {
    let was_searching = IS_SEARCHING.replace(true);
    let found = search();
    IS_SEARCHING.set(was_searching);
    found
}

/// Starts to record reads. Only the program calls this: in a process that uses the library, an
/// earlier job's input may well be a later job's output.
#[cfg(feature = "cli")]
pub(crate) fn protect_inputs() {
    INPUTS.get_or_init(Mutex::default);
}

/// Registers a file that only a child process reads. Reading or stamping through `store` does this
/// automatically.
pub(crate) fn register_input(path: &Path) {
    if !IS_SEARCHING.get()
        && let Some(mut inputs) = inputs()
        && !inputs.contains(path)
    {
        inputs.insert(path.to_owned());
    }
}

/// Returns whether `path` is, under any name, a registered file or the file on standard input.
pub(super) fn is_input(path: &Path) -> bool {
    // A terminal can safely be both input and output.
    if !path.is_file() {
        return false;
    }
    let (Ok(target), Some(inputs)) = (platform::state_of(path), inputs()) else {
        return false;
    };
    let states = inputs.iter().map(|input| platform::state_of(input));
    states
        .chain([platform::stdin_state()])
        .flatten()
        .any(|input| input.identity == target.identity)
}

fn inputs() -> Option<MutexGuard<'static, BTreeSet<PathBuf>>> {
    Some(INPUTS.get()?.lock().unwrap_or_else(PoisonError::into_inner))
}
