//! Records a running program's links and compiles. It turns the recording library's journal into a
//! folder of link sets, and reads that folder back. `docs/recording.md` describes it.

mod calls;
mod capture;
mod compiles;
mod files;
#[cfg(any(test, fuzzing))]
#[path = "../../tests/fuzz/journal.rs"]
pub(crate) mod fuzzing;
mod index;
mod job;
mod journal;
mod links;
mod open;
mod sets;
mod static_linker;
mod writer;

pub(crate) use calls::RecordedProcessFacts;
pub(crate) use capture::read_capture;
pub(crate) use index::{JobEntry, JobKind};
pub(crate) use open::{JobRow, Recording, is_recording};
pub(crate) use static_linker::has_static_nvjitlink;
pub(crate) use writer::{RecordingWriter, journal_path};
