//! What the commands that look into files share: opening them, progress, and the closing report.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::inspect_args::Report;
use super::messages;
use super::result::{CommandResult, Status, Stop};
use super::sources::Sources;
use crate::engine::shipped::Need;
use crate::inspect::Search;
use crate::inspect::index::{Index, Name, Request};
use crate::inspect::{CodeFile, Depth, Fault, ParallelScan};
use crate::model::{Arch, text};
use crate::model::{Cancel, Code, Diagnostic, Severity};
use crate::toolkit::Choice;

/// Less than this is read before a bar could be seen.
const WORTH_A_BAR: u64 = 64 << 20;

pub(super) struct OpenedFiles {
    pub files: Vec<CodeFile>,
    pub diagnostics: Vec<Diagnostic>,
    pub cancel: Cancel,
    /// The one that was chosen, or that of a source's build.
    pub toolkit: Choice,
}

impl OpenedFiles {
    /// `need` is what to make of a source among the files.
    pub fn open(report: &Report, need: Need) -> Result<Self, Stop> {
        let mut sources = Sources::new(&report.sources)?;
        let paths = &sources.files(&report.files);
        let is_slow =
            |path: &PathBuf| path.is_dir() || path.extension().is_some_and(|e| e == "whl");
        let spinner = paths
            .iter()
            .any(is_slow)
            .then(|| messages::spinner().with_message("looking for device code"));
        let (mut files, mut diagnostics) = (Vec::new(), Vec::new());
        let search = if report.deep {
            Search::Everywhere
        } else {
            Search::default()
        };
        let all = super::recording::open_all(paths, search, &mut diagnostics)?;
        drop(spinner);
        for opened in all {
            match opened {
                Ok(file) => {
                    diagnostics.extend(file.faults.iter().map(Fault::to_diagnostic));
                    files.extend(sources.binary_of(file, need, &mut diagnostics)?);
                }
                Err(fault) => diagnostics.push(fault.to_diagnostic()),
            }
        }
        if files.is_empty() && diagnostics.is_empty() {
            let message = "no file there holds compiled device code";
            diagnostics.push(Diagnostic::new(
                Severity::Note,
                Code::HostOnlyInput,
                message,
            ));
        }
        Ok(Self {
            files,
            diagnostics,
            cancel: sources.cancel.unwrap_or_default(),
            toolkit: sources.toolkit,
        })
    }

    /// Runs `work` under a progress bar, which counts the unpacked bytes of the chosen entries.
    pub fn with_progress<T>(
        &self,
        chosen: &[Vec<usize>],
        work: impl FnOnce(ParallelScan) -> T,
    ) -> T {
        let sizes = self
            .files
            .iter()
            .zip(chosen)
            .flat_map(|(file, entries)| entries.iter().map(|&e| file.entries[e].size()));
        let total = sizes.sum();
        let bar =
            (total > WORTH_A_BAR).then(|| messages::progress_bar(total).with_message("Reading"));
        work(ParallelScan {
            cancel: &self.cancel,
            advance: &|bytes| bar.iter().for_each(|bar| bar.inc(bytes)),
        })
    }

    /// An index of the chosen entries of each file. Damaged entries join the diagnostics.
    pub fn index(
        &mut self,
        select: impl Fn(&CodeFile) -> Vec<usize>,
        depth: Depth,
        prepare: fn(&Name),
    ) -> Result<Vec<Index>, Stop> {
        let chosen: Vec<Vec<usize>> = self.files.iter().map(select).collect();
        let indices: Vec<Index> = self.with_progress(&chosen, |scan| {
            let build = |(file, entries): (&CodeFile, &Vec<usize>)| {
                let request = Request {
                    entries: entries.clone(),
                    depth,
                    prepare,
                    snapshots: None,
                };
                Index::build(file, request, scan)
            };
            self.files
                .iter()
                .zip(&chosen)
                .map(build)
                .collect::<Result<_, _>>()
        })?;
        let faults = indices.iter().flat_map(|index| &index.faults);
        self.diagnostics
            .extend(faults.map(|fault| fault.to_diagnostic()));
        Ok(indices)
    }

    /// Says that the functions of LTO-IR entries are missing from the answer, if they are.
    pub fn note_opaque_entries(&mut self, count: usize) {
        if count > 0 {
            let entries = text::count(count, "opaque entry");
            let message = format!("{entries} (LTO-IR or Tile IR) could not be looked into");
            let help = "`fatscope show FILE --entry N --ptx` has nvJitLink turn LTO-IR into PTX";
            self.diagnostics
                .push(Diagnostic::new(Severity::Note, Code::OpaqueEntries, message).help(help));
        }
    }

    /// That there is no code of this form, or no such function in it.
    pub fn no_match(
        &self,
        form: &str,
        architectures: &[Arch],
        function: Option<&str>,
    ) -> Diagnostic {
        let archs = text::list(architectures, 4);
        let scope = if archs.is_empty() {
            form.to_owned()
        } else {
            format!("{form} for {archs}")
        };
        let (message, help) = match function {
            Some(wanted) => (
                format!("no function in the {scope} matches `{wanted}`"),
                "`fatscope functions FILE --match WORD` searches",
            ),
            None => (
                format!("there is no {scope} to show"),
                "`fatscope list FILE` shows the entries",
            ),
        };
        let held: BTreeSet<_> = self
            .files
            .iter()
            .flat_map(|file| &file.entries)
            .map(|e| (e.kind, e.arch))
            .collect();
        let held = text::list(
            held.into_iter()
                .map(|(kind, arch)| format!("{kind} {arch}")),
            16,
        );
        let mut diagnostic = Diagnostic::error(Code::NoMatch, message).help(help);
        diagnostic
            .notes
            .extend((!held.is_empty()).then(|| format!("the input has {held}")));
        diagnostic
    }

    pub fn conclude(&self) -> CommandResult {
        messages::report(&self.diagnostics);
        Ok(Status::of(&self.diagnostics))
    }
}

pub(super) fn all_entries(file: &CodeFile) -> Vec<usize> {
    (0..file.entries.len()).collect()
}
