//! Compares the code that fatscope produced with the object file that the user's build produced.

use std::fmt;
use std::path::{Path, PathBuf};

use super::DeviceCode;
use crate::compile::{CompiledSource, TileShortfall};
use crate::inspect::{self, CodeFile, EntryRef, ReadError};
use crate::model::{
    Arch, CheckVerdict, CodeKind, Diagnostic, DiagnosticCode, FileKind, name, text,
};
use crate::project::shortest_path;

#[derive(Clone, Debug)]
pub(crate) struct ObjectComparison {
    pub object: PathBuf,
    pub verdict: ObjectVerdict,
    /// The number of the object's entries that were compared.
    compared: usize,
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

/// The result of a compile or a link.
pub(crate) struct BuiltCode<'a> {
    pub cubin: DeviceCode<'a>,
    pub arch: Arch,
    /// The sources, whose Tile code is not in the cubin.
    pub sources: &'a [CompiledSource],
    pub is_linked: bool,
}

impl ObjectComparison {
    /// Compares `code`, which was compiled from `files`, with the SASS for its architecture in `object`.
    pub fn compare(
        code: &BuiltCode,
        object: &Path,
        files: &[&Path],
        has_added_options: bool,
    ) -> Self {
        let found = CodeMatch::of(code, object);
        let compared = found.as_ref().map_or(0, |found| found.compared.len());
        let verdict = match found {
            Err(fault) if fault.is_missing_file() => ObjectVerdict::NotBuilt,
            Err(fault) => ObjectVerdict::Unknown(fault.to_diagnostic().message),
            Ok(found) if !found.differences.is_empty() => {
                ObjectVerdict::Differs(found.differences, cause(object, files, has_added_options))
            }
            Ok(found) => found
                .gap
                .map_or(ObjectVerdict::Equal, ObjectVerdict::Unknown),
        };
        let object = shortest_path(object);
        Self {
            object,
            verdict,
            compared,
        }
    }

    pub fn to_check_verdict(&self) -> CheckVerdict {
        let gap = Diagnostic::warning(DiagnosticCode::NotChecked, self.to_string());
        let has_gap = matches!(
            self.verdict,
            ObjectVerdict::NotBuilt | ObjectVerdict::Unknown(_)
        );
        let gaps = Vec::from_iter(has_gap.then(|| gap.about(&self.object)));
        CheckVerdict::new((self.compared, "entry"), &[], &gaps)
            .fail_if(matches!(self.verdict, ObjectVerdict::Differs(..)))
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

/// The result of looking for each piece of our code in the object.
#[derive(Default)]
struct CodeMatch {
    differences: Vec<String>,
    /// The object's entries that were compared.
    compared: Vec<usize>,
    /// The first reason why a part was not compared.
    gap: Option<String>,
}

impl CodeMatch {
    fn of(code: &BuiltCode, object: &Path) -> Result<Self, ReadError> {
        let mut file = inspect::open(object)?;
        let mut found = Self::default();
        found.add_cubin(&code.cubin, code.arch, &file)?;
        // The object of a device link has no Tile code, which stays in the objects of the sources.
        if !code.is_linked || file.kind.is_end_product() {
            found.add_tile_code(code, &file)?;
        }
        if !file.kind.is_end_product() && file.kind != FileKind::Archive {
            found.check_all_fatbins(code.arch, &file);
        }
        // A damaged part may be the one that was not found, or a fatbin of its own.
        let may_be_lost = found.gap.is_some() || file.kind == FileKind::Object;
        if may_be_lost && !file.read_errors.is_empty() {
            return Err(file.read_errors.remove(0));
        }
        Ok(found)
    }

    /// Compares with the most similar cubin. An executable contains the cubins of all its sources.
    fn add_cubin(
        &mut self,
        ours: &DeviceCode,
        arch: Arch,
        file: &CodeFile,
    ) -> Result<(), ReadError> {
        let mut fewest: Option<(usize, Vec<String>)> = None;
        // `arch=compute_100f,code=sm_100` is recorded as sm_100f, and a bare Tile cubin as sm_100a.
        let is_comparable =
            |entry: &EntryRef| entry.kind == CodeKind::Sass && arch.selects(entry.arch);
        for entry in file.all_entries().filter(is_comparable) {
            let theirs = DeviceCode::of_entry(entry);
            if ours.has_same_code(&theirs) {
                self.compared.push(entry.index);
                return Ok(());
            }
            let names = ours.fingerprint()?.differences(theirs.fingerprint()?);
            if fewest
                .as_ref()
                .is_none_or(|(_, known)| names.len() < known.len())
            {
                fewest = Some((entry.index, names.into_iter().map(str::to_owned).collect()));
            }
        }
        let Some((entry, mut names)) = fewest else {
            self.add_gap(format!("it has no machine code for {arch}"));
            return Ok(());
        };
        self.compared.push(entry);
        names.retain(|name| !self.differences.contains(name));
        self.differences.append(&mut names);
        Ok(())
    }

    fn add_tile_code(&mut self, code: &BuiltCode, file: &CodeFile) -> Result<(), ReadError> {
        for source in code.sources {
            if source.tile_code.shortfall == Some(TileShortfall::NoAssembler) {
                self.add_gap("its Tile code cannot be compiled without tileiras".to_owned());
            }
            let Some(ours) = &source.tile_code.fatbins else {
                continue;
            };
            for fatbin in &ours.fatbins {
                // A link has replaced the ordinary code.
                let is_kept = !code.is_linked || ours.tile_kernels(fatbin).is_some();
                let first = ours.entries_in(fatbin.entries.clone()).next();
                if let Some(entry) = first.filter(|_| is_kept) {
                    self.add_entry(entry, file)?;
                }
            }
        }
        Ok(())
    }

    fn add_entry(&mut self, entry: EntryRef, file: &CodeFile) -> Result<(), ReadError> {
        let ours = DeviceCode::of_entry(entry);
        if entry.kind == CodeKind::Sass {
            return self.add_cubin(&ours, entry.arch, file);
        }
        let mut alike = file.all_entries().filter(|other| other.kind == entry.kind);
        match alike.find(|&other| ours.has_same_code(&DeviceCode::of_entry(other))) {
            Some(same) => self.compared.push(same.index),
            // The bytes hold source locations too, so a difference in them proves nothing.
            None => self.add_gap(format!("its {} is not byte for byte the same", entry.kind)),
        }
        Ok(())
    }

    /// Finds a fatbin that has code for the architecture, and that was not compared.
    fn check_all_fatbins(&mut self, arch: Arch, file: &CodeFile) {
        for fatbin in &file.fatbins {
            let mut entries = file.entries_in(fatbin.entries.clone());
            if !self.compared.iter().any(|at| fatbin.entries.contains(at))
                && let Some(entry) = entries.find(|entry| entry.arch.sm <= arch.sm)
            {
                self.add_gap(format!("it has another fatbin, with {}", entry.label()));
            }
        }
    }

    fn add_gap(&mut self, reason: String) {
        self.gap.get_or_insert(reason);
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
