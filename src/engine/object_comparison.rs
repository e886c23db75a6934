//! Compares the code that fatscope produced with the object file that the user's build produced.

use std::fmt;
use std::path::{Path, PathBuf};

use super::DeviceCode;
use crate::inspect::{self, EntryRef, Fault};
use crate::model::{Arch, CodeKind, name, text};
use crate::project::shortest;

#[derive(Clone, Debug)]
pub(crate) struct Built {
    pub object: PathBuf,
    pub verdict: Verdict,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Equal,
    NotBuilt,
    /// The functions and data sections that differ, and the likely cause.
    Differs(Vec<String>, Cause),
    /// The two cannot be compared, for the given reason.
    Unknown(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    /// This input file is newer than the object.
    Edited(PathBuf),
    /// The user added options to those of the build.
    AddedOptions,
    Unexplained,
}

impl Built {
    /// Compares `code`, which was compiled from `files`, with the SASS for `arch` in `object`.
    pub fn compare(
        code: &DeviceCode,
        arch: Arch,
        object: &Path,
        files: &[&Path],
        has_added_options: bool,
    ) -> Self {
        let verdict = match fewest_differences(code, arch, object) {
            Err(fault) if fault.is_missing_file() => Verdict::NotBuilt,
            Err(fault) => Verdict::Unknown(fault.to_diagnostic().message),
            Ok(None) => Verdict::Unknown(format!("it has no machine code for {arch}")),
            Ok(Some(names)) if names.is_empty() => Verdict::Equal,
            Ok(Some(names)) => Verdict::Differs(names, cause(object, files, has_added_options)),
        };
        let object = shortest(object);
        Self { object, verdict }
    }

    pub fn slug(&self) -> &'static str {
        match self.verdict {
            Verdict::Equal => "equal",
            Verdict::NotBuilt => "not-built",
            Verdict::Differs(..) => "differs",
            Verdict::Unknown(_) => "unknown",
        }
    }

    /// Returns the verdict in a few words.
    pub fn summary(&self) -> &'static str {
        match self.verdict {
            Verdict::Equal => "equals the built object",
            Verdict::NotBuilt => "not built yet",
            Verdict::Differs(_, Cause::Edited(_)) => "edited since the build",
            Verdict::Differs(..) => "differs from the built object",
            Verdict::Unknown(_) => "not compared with the build",
        }
    }
}

impl fmt::Display for Built {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let object = self.object.display();
        match &self.verdict {
            Verdict::Equal => write!(f, "equals the built object, {object}"),
            Verdict::NotBuilt => write!(f, "not compared: {object} is not built yet"),
            Verdict::Unknown(why) => write!(f, "not compared with {object}: {why}"),
            Verdict::Differs(names, cause) => {
                let names = text::list(names.iter().map(|readable| name::shorten(readable, 60)), 3);
                write!(f, "differs from the built object, {object}, in {names}: ")?;
                match cause {
                    Cause::Edited(file) => {
                        write!(f, "{} has changed since it was built", file.display())
                    }
                    Cause::AddedOptions => f.write_str("options were added to those of the build"),
                    Cause::Unexplained => f.write_str(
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
) -> Result<Option<Vec<String>>, Fault> {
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
    match (fewest, file.faults.into_iter().next()) {
        (None, Some(fault)) => Err(fault),
        (fewest, _) => Ok(fewest),
    }
}

fn cause(object: &Path, files: &[&Path], has_added_options: bool) -> Cause {
    let modified = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    let newest = files.iter().max_by_key(|file| modified(file));
    match newest.filter(|file| modified(file) > modified(object)) {
        Some(file) => Cause::Edited(shortest(file)),
        None if has_added_options => Cause::AddedOptions,
        None => Cause::Unexplained,
    }
}
