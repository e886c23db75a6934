//! The data that a link set stores about the program from which it was recorded.

mod data;
mod signatures;
mod source;

pub(crate) use data::{RecordedResult, RecordedSource, RecordedStatus, RecordedTool};
pub(crate) use signatures::{SIGNATURES_FILE, signatures_in};
