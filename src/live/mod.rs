//! Keeps a link set linked while its files change, for the workbench and for `--watch`.
//!
//! One thread owns a [`LinkSession`]. Jobs and watchers run on other threads, and only wake that one.

mod interests;
mod jobs;
mod link;
mod preview;
mod session;
mod watch;

pub(crate) use jobs::{JobHandle, JobOutbox, JobSpawner};
pub(crate) use link::LiveLink;
pub(crate) use session::LinkSession;
pub(crate) use watch::FileWatcher;
