//! What a link set keeps of the running program that it was recorded from.

mod data;
mod source;

pub(crate) use data::{Ending, Recorded, RecordedSource, Tool};
