//! Opens and indexes the files of an inspection command, and collects their diagnostics.

use std::collections::BTreeSet;
use std::iter::zip;
use std::path::Path;

use super::inspect_args::CommonFileArgs;
use super::messages;
use super::resolve::resolve;
use super::result::{CommandResult, CommandStatus, EarlyExit};
use super::signals::InterruptListener;
use super::tools::ToolArgs;
use crate::api::Toolkit;
use crate::engine::inputs::{InputUse, ResolvedInput, ResolvedInputs};
use crate::engine::{BuildRequest, RequestedCode, build_binary, tile_assembly};
use crate::inspect::index::{FunctionIndex, IndexRequest, SymbolName};
use crate::inspect::{
    CodeFile, EntryRef, LooseCodeSearch, ParallelScan, ReadError, SymbolDepth, find,
};
use crate::model::{Arch, CancelToken, Cancelled, Diagnostic, DiagnosticCode, Severity, text};
use crate::toolkit::ToolkitChoice;

/// Fewer bytes than this are read too quickly for a progress bar to be useful.
const MIN_SIZE_FOR_PROGRESS: u64 = 64 << 20;

/// The index of a file in [`OpenedFiles`], and the index of an entry in that file.
pub(super) type EntryPosition = (usize, usize);

/// The input files of a command, with the diagnostics that have been collected so far.
pub(super) struct OpenedFiles {
    pub files: Vec<CodeFile>,
    pub diagnostics: Vec<Diagnostic>,
    pub cancel: CancelToken,
    /// The toolkit that the user chose, or else the one that a source's build uses.
    pub toolkit: ToolkitChoice,
}

impl OpenedFiles {
    /// Opens each file separately. `required` determines what a source is compiled to.
    pub fn open(common: &CommonFileArgs, required: RequestedCode) -> Result<Self, EarlyExit> {
        let needs_machine_code = required.machine_code;
        let usage = InputUse::Inspection { needs_machine_code };
        Self::open_for(common, usage, required)
    }

    /// Works like [`Self::open`], and searches all host data for code, as `--deep` does.
    pub fn open_for_verdict(
        common: &CommonFileArgs,
        required: RequestedCode,
    ) -> Result<Self, EarlyExit> {
        let needs_machine_code = required.machine_code;
        let usage = InputUse::Inspection { needs_machine_code };
        Self::open_searching(common, usage, required, true)
    }

    pub fn open_for(
        common: &CommonFileArgs,
        usage: InputUse,
        required: RequestedCode,
    ) -> Result<Self, EarlyExit> {
        Self::open_searching(common, usage, required, common.deep)
    }

    fn open_searching(
        common: &CommonFileArgs,
        usage: InputUse,
        required: RequestedCode,
        is_deep: bool,
    ) -> Result<Self, EarlyExit> {
        let sources = &common.sources;
        let mut options = sources.input_options(usage, required.architectures.first().copied());
        if is_deep {
            options.search = LooseCodeSearch::Everywhere;
        }
        let mut resolved = resolve(&sources.build.files(&common.files), &options)?;
        let mut opened = Self::new(&mut resolved);
        let inputs = resolved.groups.into_iter().flatten();
        opened.add(inputs, required, &sources.tools)?;
        if opened.files.is_empty() && resolved.is_link_optional {
            let apart = Self::open_for(common, InputUse::Analysis { may_link: false }, required)?;
            // If a file needs the others, the failed link has the real reason.
            if apart.diagnostics.iter().any(Diagnostic::is_error) {
                return Ok(opened);
            }
            opened = apart;
            let message = "these files do not link together, so each is analyzed by itself";
            let help = "`fatscope link` shows the reason";
            opened.add_note(DiagnosticCode::NotAnalyzed, message, help);
        }
        if opened.files.is_empty() && opened.diagnostics.is_empty() {
            let message = "none of the files contains compiled device code";
            let note = Diagnostic::new(Severity::Note, DiagnosticCode::HostOnlyInput, message);
            opened.diagnostics.push(note);
        }
        Ok(opened)
    }

    /// Starts with the notes and the toolkit of the resolved inputs, and no file.
    pub fn new(resolved: &mut ResolvedInputs) -> Self {
        Self {
            files: Vec::new(),
            diagnostics: std::mem::take(&mut resolved.notes),
            cancel: CancelToken::default(),
            toolkit: resolved.toolkit.clone(),
        }
    }

    /// Adds the binaries, and builds the requests. Returns false if an input gave no file.
    pub fn add(
        &mut self,
        inputs: impl IntoIterator<Item = ResolvedInput>,
        required: RequestedCode,
        tools: &ToolArgs,
    ) -> Result<bool, EarlyExit> {
        let mut is_complete = true;
        let mut built = Vec::new();
        for input in inputs {
            let file = match input {
                ResolvedInput::Binary(Ok(file)) => {
                    let read_errors = file.read_errors.iter().map(ReadError::to_diagnostic);
                    self.diagnostics.extend(read_errors);
                    Some(file)
                }
                ResolvedInput::Binary(Err(error)) => {
                    self.diagnostics.push(error.to_diagnostic());
                    // The rest of its folder can still be used, and a verdict counts the warning.
                    if error.is_unchecked_part() {
                        continue;
                    }
                    None
                }
                // Two sources of one device link resolve to the same request, which is built once.
                ResolvedInput::Build(_, request) if built.contains(&request) => continue,
                ResolvedInput::Build(path, request) => {
                    let file = self.build(&path, &request, required, tools)?;
                    built.push(request);
                    file
                }
            };
            is_complete &= file.is_some();
            self.files.extend(file);
        }
        Ok(is_complete)
    }

    fn build(
        &mut self,
        path: &Path,
        request: &BuildRequest,
        required: RequestedCode,
        tools: &ToolArgs,
    ) -> Result<Option<CodeFile>, EarlyExit> {
        let interrupt = InterruptListener::listen()?;
        let toolkit = tools.find_toolkit(&self.toolkit, &interrupt)?;
        self.cancel = interrupt.cancel;
        let is_lone_source = request.is_compile()
            && request.prefers_whole_program
            && !request.set.inputs.iter().any(|input| input.is_python());
        if is_lone_source && toolkit.toolchain.compiler().is_err() {
            let name = path.display();
            let message = format!("{name} is a source, and there is no toolkit to compile it with");
            let help = "install a toolkit with `fatscope setup`, or name the source's build with --project";
            self.add_note(DiagnosticCode::MissingTool, &message, help);
            return Ok(Some(CodeFile::source(path, Vec::new())));
        }
        let (binary, diagnostics) = messages::with_stages(&toolkit, |context| {
            build_binary(request, path, required, context)
        })??;
        self.diagnostics.extend(diagnostics);
        Ok(binary)
    }

    /// Replaces each file that holds only Tile IR by the cubins that tileiras makes of it.
    pub fn assemble_tile_ir(
        &mut self,
        architectures: &[Arch],
        toolkit: &Toolkit,
    ) -> Result<(), EarlyExit> {
        for file in self.files.iter_mut().filter(|file| file.has_only_tile_ir()) {
            *file = messages::with_stages(toolkit, |context| {
                tile_assembly::assemble_file(file, architectures, context)
            })??;
            let path = file.path.display();
            let message = format!(
                "{path} has only Tile IR, so this is what tileiras makes of it; the driver's code may differ"
            );
            let note = Diagnostic::new(Severity::Note, DiagnosticCode::ArchNotInBuild, message);
            self.diagnostics.push(note);
        }
        Ok(())
    }

    /// Runs `work` under a progress bar, which counts the unpacked bytes of the chosen entries.
    pub fn with_progress<T>(
        &self,
        chosen: &[Vec<usize>],
        work: impl FnOnce(ParallelScan) -> T,
    ) -> T {
        let mut total = 0;
        for (file, entries) in zip(&self.files, chosen) {
            total += entries.iter().map(|&e| file.entries[e].size()).sum::<u64>();
        }
        let bar = (total > MIN_SIZE_FOR_PROGRESS)
            .then(|| messages::progress_bar(total).with_message("Reading"));
        work(ParallelScan {
            cancel: &self.cancel,
            advance: &|bytes| bar.iter().for_each(|bar| bar.inc(bytes)),
        })
    }

    /// Indexes the selected entries of each file, and adds a diagnostic for each damaged entry.
    pub fn index(
        &mut self,
        select: impl Fn(&CodeFile) -> Vec<usize>,
        depth: SymbolDepth,
        prepare: fn(&SymbolName),
    ) -> Result<Vec<FunctionIndex>, EarlyExit> {
        let chosen: Vec<Vec<usize>> = self.files.iter().map(select).collect();
        let indices: Vec<FunctionIndex> = self.with_progress(&chosen, |scan| {
            let indices = zip(&self.files, chosen.clone()).map(|(file, entries)| {
                let request = IndexRequest {
                    entries,
                    depth,
                    prepare,
                    snapshots: None,
                };
                FunctionIndex::build(file, request, scan)
            });
            indices.collect::<Result<_, _>>()
        })?;
        let read_errors = indices.iter().flat_map(|index| &index.read_errors);
        self.diagnostics
            .extend(read_errors.map(|error| error.to_diagnostic()));
        Ok(indices)
    }

    /// Returns the functions in the chosen entries that match `name` best.
    pub fn find_functions(
        &self,
        chosen: &[Vec<usize>],
        name: &str,
        read_errors: &mut Vec<ReadError>,
    ) -> Result<Vec<find::FunctionMatch>, Cancelled> {
        let files: Vec<_> = zip(&self.files, chosen.to_vec()).collect();
        self.with_progress(chosen, |scan| {
            find::functions(&files, name, scan, read_errors)
        })
    }

    pub fn entry(&self, (file, entry): EntryPosition) -> EntryRef<'_> {
        self.files[file].entry(entry)
    }

    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }

    pub fn add_note(&mut self, code: DiagnosticCode, message: &str, help: &str) {
        let note = Diagnostic::new(Severity::Note, code, message);
        self.diagnostics.push(note.help(help));
    }

    /// Adds a note that the functions of `count` opaque entries are missing from the output.
    pub fn note_opaque_entries(&mut self, count: usize) {
        if count > 0 {
            let entries = text::count(count, "opaque entry");
            let message =
                format!("{entries} (LTO-IR, or of an unknown kind) could not be inspected");
            let help = "`fatscope show FILE --entry N --ptx` converts LTO-IR to PTX with nvJitLink";
            self.add_note(DiagnosticCode::OpaqueEntries, &message, help);
        }
    }

    /// Returns the error for finding no code of this form, or no such function in it.
    pub fn no_match_error(
        &self,
        form: &str,
        architectures: &[Arch],
        function: Option<&str>,
    ) -> Diagnostic {
        let scope = match architectures {
            [] => form.to_owned(),
            _ => format!("{form} for {}", text::list(architectures, 4)),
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
        let diagnostic = Diagnostic::error(DiagnosticCode::NoMatch, message).help(help);
        let entries = self.files.iter().flat_map(|file| &file.entries);
        let present: BTreeSet<_> = entries.map(|entry| (entry.kind, entry.arch)).collect();
        if present.is_empty() {
            return diagnostic;
        }
        let present = present.iter().map(|(kind, arch)| format!("{kind} {arch}"));
        diagnostic.note(format!("the input has {}", text::list(present, 16)))
    }

    /// Prints the diagnostics, and returns the exit status that they imply.
    pub fn finish(&self) -> CommandResult {
        messages::report(&self.diagnostics);
        Ok(CommandStatus::of(&self.diagnostics))
    }
}

pub(super) fn all_entries(file: &CodeFile) -> Vec<usize> {
    (0..file.entries.len()).collect()
}

/// Flattens the chosen entries of each file into one list.
pub(super) fn positions(chosen: &[Vec<usize>]) -> Vec<EntryPosition> {
    zip(0.., chosen)
        .flat_map(|(file, entries)| entries.iter().map(move |&entry| (file, entry)))
        .collect()
}
