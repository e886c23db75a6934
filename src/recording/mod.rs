//! Records a running program's links and compiles. It turns the recording library's journal into a
//! folder of link sets, and reads that folder back. `docs/recording.md` describes it.

mod calls;
mod capture;
mod compiles;
mod ending;
mod files;
#[cfg(any(test, fuzzing))]
#[path = "../../tests/fuzz/journal.rs"]
pub(crate) mod fuzzing;
mod handle;
mod index;
mod job;
mod journal;
mod launches;
mod links;
mod open;
mod python;
mod sets;
mod signatures;
mod static_linker;
mod writer;

pub(crate) use calls::RecordedProcessFacts;
pub(crate) use capture::read_capture;
pub(crate) use index::{JobEntry, JobKind, RanKernel, RanShape};
pub(crate) use open::{JobRow, Recording, is_recording};
pub(crate) use python::kept_source;
pub(crate) use static_linker::has_static_nvjitlink;
pub(crate) use writer::{RecordingWriter, journal_path};
