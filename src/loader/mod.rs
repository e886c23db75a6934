//! A model of glibc's dynamic loader that works from files alone, and runs nothing.

mod facts;
mod file;
mod file_cache;
mod interposition;
mod neighbours;
mod process;
mod replay;
mod search;
mod survey;

pub(crate) use facts::{
    Interposition, LoadFacts, LoadMoment, MissingLibrary, UnresolvedName, is_driver_library,
};
pub(crate) use file::LoadableFile;
pub(crate) use file_cache::LoadableFiles;
pub(crate) use replay::{replay_failure, replay_success};
pub(crate) use search::SearchReason;
pub(crate) use survey::{FileSurvey, survey_build, survey_files};
