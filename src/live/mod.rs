//! Keeps a link set linked while its files change, for the workbench and for `--watch`.
//!
//! One thread owns a [`Session`]. Jobs and watchers run on other threads, and only wake that one.

mod interests;
mod jobs;
mod link;
mod session;
mod watch;

pub(crate) use jobs::{Job, Jobs};
pub(crate) use link::LiveLink;
pub(crate) use session::Session;
pub(crate) use watch::Watcher;
