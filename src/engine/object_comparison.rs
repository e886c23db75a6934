//! Compares the code that fatscope produced with the object file that the user's build produced.

use std::fmt;
use std::path::{Path, PathBuf};

use super::DeviceCode;
use crate::inspect::{self, EntryRef, ReadError};
use crate::model::{Arch, CodeKind, name, text};
use crate::project::shortest_path;

#[derive(Clone, Debug)]
pub(crate) struct ObjectComparison {
    pub object: PathBuf,
    pub verdict: ObjectVerdict,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum ObjectVerdict {
    Equal,
    NotBuilt,
    /// The functions and data sections that differ, and the likely cause.
    Differs(Vec<String>, MismatchCause),
    /// The two cannot be compared, for the given reason.
    Unknown(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum MismatchCause {
    /// This input file is newer than the object.
    Edited(PathBuf),
    /// The user added options to those of the build.
    AddedOptions,
    Unexplained,
}

impl ObjectComparison {
    /// Compares `code`, which was compiled from `files`, with the SASS for `arch` in `object`.
    pub fn compare(
        code: &DeviceCode,
        arch: Arch,
        object: &Path,
        files: &[&Path],
        has_added_options: bool,
    ) -> Self {
        let verdict = match fewest_differences(code, arch, object) {
            Err(fault) if fault.is_missing_file() => ObjectVerdict::NotBuilt,
            Err(fault) => ObjectVerdict::Unknown(fault.to_diagnostic().message),
            Ok(None) => ObjectVerdict::Unknown(format!("it has no machine code for {arch}")),
            Ok(Some(names)) if names.is_empty() => ObjectVerdict::Equal,
            Ok(Some(names)) => {
                ObjectVerdict::Differs(names, cause(object, files, has_added_options))
            }
        };
        let object = shortest_path(object);
        Self { object, verdict }
    }

    pub fn slug(&self) -> &'static str {
        match self.verdict {
            ObjectVerdict::Equal => "equal",
            ObjectVerdict::NotBuilt => "not-built",
            ObjectVerdict::Differs(..) => "differs",
            ObjectVerdict::Unknown(_) => "unknown",
        }
    }

    /// Returns the verdict in a few words.
    pub fn summary(&self) -> &'static str {
        match self.verdict {
            ObjectVerdict::Equal => "equals the built object",
            ObjectVerdict::NotBuilt => "not built yet",
            ObjectVerdict::Differs(_, MismatchCause::Edited(_)) => "edited since the build",
            ObjectVerdict::Differs(..) => "differs from the built object",
            ObjectVerdict::Unknown(_) => "not compared with the build",
        }
    }
}

impl fmt::Display for ObjectComparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let object = self.object.display();
        match &self.verdict {
            ObjectVerdict::Equal => write!(f, "equals the built object, {object}"),
            ObjectVerdict::NotBuilt => write!(f, "not compared: {object} is not built yet"),
            ObjectVerdict::Unknown(why) => write!(f, "not compared with {object}: {why}"),
            ObjectVerdict::Differs(names, cause) => {
                let names = text::list(names.iter().map(|readable| name::shorten(readable, 60)), 3);
                write!(f, "differs from the built object, {object}, in {names}: ")?;
                match cause {
                    MismatchCause::Edited(file) => {
                        write!(f, "{} has changed since it was built", file.display())
                    }
                    MismatchCause::AddedOptions => f.write_str("options were added to those of the build"),
                    MismatchCause::Unexplained => f.write_str(
                        "no source is newer, so it may have been built with other flags, variables or tools",
                    ),
                }
            }
        }
    }
}

/// Returns the names that differ from the most similar cubin in `object`, or `None` if it has no
/// SASS for `arch`. An executable contains the cubins of all its sources.
fn fewest_differences(
    ours: &DeviceCode,
    arch: Arch,
    object: &Path,
) -> Result<Option<Vec<String>>, ReadError> {
    let file = inspect::open(object)?;
    let mut fewest: Option<Vec<String>> = None;
    // `arch=compute_100f,code=sm_100` is recorded as sm_100f.
    let is_comparable = |entry: &EntryRef| entry.kind == CodeKind::Sass && arch.selects(entry.arch);
    for entry in file.all_entries().filter(is_comparable) {
        let theirs = DeviceCode::of_entry(entry);
        if ours.has_same_code(&theirs) {
            return Ok(Some(Vec::new()));
        }
        let names = ours.fingerprint()?.differences(theirs.fingerprint()?);
        if names.len() < fewest.as_ref().map_or(usize::MAX, Vec::len) {
            fewest = Some(names.into_iter().map(str::to_owned).collect());
        }
    }
    match (fewest, file.read_errors.into_iter().next()) {
        (None, Some(fault)) => Err(fault),
        (fewest, _) => Ok(fewest),
    }
}

fn cause(object: &Path, files: &[&Path], has_added_options: bool) -> MismatchCause {
    let modified = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    let newest = files.iter().max_by_key(|file| modified(file));
    match newest.filter(|file| modified(file) > modified(object)) {
        Some(file) => MismatchCause::Edited(shortest_path(file)),
        None if has_added_options => MismatchCause::AddedOptions,
        None => MismatchCause::Unexplained,
    }
}
