//! The data that a link set stores about the program from which it was recorded.

mod data;
mod source;

pub(crate) use data::{RecordedResult, RecordedSource, RecordedStatus, RecordedTool};
