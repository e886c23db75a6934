//! Everything that differs between operating systems. No other module may use `std::os`.
//!
//! `names` knows Linux and Windows. The calls in `files` and `processes` are written for Unix.

mod files;
#[cfg(feature = "cli")]
mod guest;
mod names;
mod processes;

pub(crate) use files::{
    Change, allow_many_open_files, allows_programs, cache_folder, identity, last_change, link_to,
    read_exact_at, settings_folder, temporary_file_in, toolkits_folder,
};
#[cfg(feature = "cli")]
pub(crate) use guest::SignalRelay;
pub(crate) use names::{NAMES, Names};
pub(crate) use processes::{
    claim_stdout, close_outputs, give_own_group, kill_with_descendants, limit_memory,
    loaded_library, own_program,
};

/// A name under which standard input can be looked at, as any file can.
pub(crate) const STANDARD_INPUT: &str = "/dev/stdin";

/// The signals that ask a program to end, and those that suspend and continue it.
pub(crate) mod signal {
    pub(crate) use libc::{SIGCONT as CONTINUE, SIGINT as INTERRUPT, SIGTSTP as SUSPEND};

    pub(crate) const ENDING: [i32; 4] = [INTERRUPT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT];
}
