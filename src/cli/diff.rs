//! `fatscope diff`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::inspect_args::DiffArgs;
use super::json::diff::DiffJson;
use super::opened_files::OpenedFiles;
use super::resolve::resolve;
use super::result::{CommandResult, CommandStatus, EarlyExit};
use super::signals::InterruptListener;
use super::stdout::{self, BufferedStdout};
use super::{json, messages, open};
use crate::api::Toolkit;
use crate::engine::RequestedCode;
use crate::engine::compare::{
    CodeComparison, CodeSnapshot, DiffFilter, RegressionRule, RuleResult,
};
use crate::engine::inputs::{self, InputOptions, InputUse, ResolvedInput, ResolvedInputs};
use crate::inspect::{CodeFile, LooseCodeSearch};
use crate::listing::{TextPage, diff, markdown};
use crate::model::{CheckVerdict, CodeKind, Diagnostic, DiagnosticCode, FileKind, Severity, text};
use crate::project::SetInput;
use crate::store;
use crate::toolkit::{ToolContext, Toolchain};
use crate::workbench::StartupOptions;

/// The number of leading bytes that are read to detect a snapshot.
const SNAPSHOT_HEADER_SIZE: usize = 256;

/// Above this many diff lines, each function shows only a sample, so the summary is easy to find.
const MAX_TOTAL_LINES: usize = 1000;
const SAMPLE_LINES: usize = 8;

enum Side {
    Code(Arc<CodeFile>),
    Snapshot(CodeSnapshot),
}

impl Side {
    fn is_ptx_only(&self) -> bool {
        matches!(self, Self::Code(file) if file.entries.iter().all(|e| e.kind == CodeKind::Ptx))
    }
}

pub(super) fn run(arguments: &DiffArgs) -> CommandResult {
    let sources = &arguments.sources;
    let named = arguments.old.iter().chain(&arguments.new);
    let paths = sources.build.files(named);
    let mut binaries = paths.clone();
    binaries.retain(|path| !is_snapshot(path));
    let needs_machine_code = !arguments.ptx;
    let mut options =
        sources.input_options(InputUse::Inspection { needs_machine_code }, arguments.arch);
    let mut stored = [None, None];
    for (path, stored) in paths.iter().zip(&mut stored) {
        if !binaries.contains(path) && !arguments.open {
            *stored = Some(read_snapshot(path)?);
        }
    }
    let has_version_1 = stored.iter().flatten().any(CodeSnapshot::is_of_version_1);
    if !has_version_1 {
        options.search = LooseCodeSearch::Everywhere;
    }
    let mut resolved = resolve(&binaries, &options)?;
    let snapshots = paths.len() - binaries.len();
    let count = resolved.groups.len() + snapshots;
    if count < 2 || (count > 2 && (stored[0].is_none() || snapshots > 1)) {
        let help = "name the old file, and the new file or its nvcc command";
        return Err(EarlyExit::usage("diff takes two files", help));
    }
    let filter = DiffFilter {
        arch: arguments.arch,
        kind: (arguments.ptx.then_some(CodeKind::Ptx)).or(arguments.sass.then_some(CodeKind::Sass)),
        reads_unshared: arguments
            .fail_on
            .iter()
            .any(RegressionRule::is_about_metric),
    };
    if arguments.open {
        return open_in_workbench(&paths, filter, arguments);
    }
    let mut opened = OpenedFiles::new(&mut resolved);
    if has_version_1 {
        let message = "a snapshot of version 1 does not record managed memory or alignments";
        let help = "write it again with `fatscope snapshot` to guard those too";
        opened.add_note(DiagnosticCode::NotChecked, message, help);
    }
    let mut groups = resolved.groups.into_iter();
    let [old, new] = stored;
    let old = match old {
        Some(snapshot) => Some(Side::Snapshot(snapshot)),
        None => open_side(
            groups.next().into_iter().flatten(),
            arguments,
            &options,
            &mut opened,
        )?,
    };
    let new = match new {
        Some(snapshot) => Some(Side::Snapshot(snapshot)),
        None => open_side(groups.flatten(), arguments, &options, &mut opened)?,
    };
    let mut diagnostics = opened.diagnostics;
    let Some(sides) = old.zip(new).map(<[Side; 2]>::from) else {
        if arguments.json {
            json::print(&diagnostics, json::EmptyJson {})?;
        }
        messages::report(&diagnostics);
        return Ok(CommandStatus::of(&diagnostics).max(CommandStatus::Failure));
    };
    let toolchain = if sides.iter().all(Side::is_ptx_only) {
        Toolchain::empty()
    } else {
        Toolchain::find(&opened.toolkit)?
    };
    let toolkit = Toolkit {
        toolchain: Arc::new(toolchain),
        limits: InterruptListener::listen()?.limits(sources.tools.timeout),
    };
    let mut comparison =
        messages::with_stages(&toolkit, |context| compare(sides, filter, context))??;
    diagnostics.extend(comparison.scope.notes.iter().cloned());
    let measured = messages::with_stages(&toolkit, |context| {
        comparison.measure_accesses(&arguments.fail_on, arguments.block, context)
    })?;
    // The rules report each function that was not measured, so this only adds the cause.
    diagnostics.extend(measured.err().map(as_warning));

    let differing = comparison.worst_first();
    let (shown, hidden) = match arguments.top {
        0 => (&differing[..], &[][..]),
        top => differing.split_at(top.min(differing.len())),
    };
    let diffed = messages::with_stages(&toolkit, |context| match arguments.json {
        true => comparison.count_lines(arguments.top == 0, context),
        false => comparison.compute_diffs(shown, context),
    })?;
    // A failed line diff is only a warning, because the verdicts do not depend on it.
    diagnostics.extend(diffed.err().map(as_warning));
    diagnostics.dedup();
    let rules = Vec::from_iter(arguments.fail_on.iter().map(|rule| rule.check(&comparison)));
    diagnostics.extend(rules.iter().flat_map(RuleResult::to_diagnostics));
    let checked = (comparison.checked_count(), "function");
    let verdict = CheckVerdict::new(checked, &[DiagnosticCode::RuleBroken], &diagnostics);

    let printed = if arguments.json {
        json::print(&diagnostics, DiffJson::new(&comparison, &rules, &verdict))
    } else if arguments.markdown {
        let comment = markdown::comment(&comparison, shown, hidden.len(), &rules, &verdict);
        messages::print_code(comment.as_bytes())
    } else {
        BufferedStdout::page(page(&comparison, shown, hidden.len(), arguments.full))
    };
    messages::report(&diagnostics);
    let is_guard = !rules.is_empty();
    if is_guard || !verdict.is_pass() {
        messages::verdict(&verdict);
    }
    // A closed pipe must not turn a violated rule into a successful exit.
    match CommandStatus::of(&diagnostics).fail_if(is_guard && !verdict.is_pass()) {
        CommandStatus::Success => Ok(printed.map(|()| CommandStatus::Success)?),
        status => Ok(status),
    }
}

fn as_warning(problem: Diagnostic) -> Diagnostic {
    Diagnostic {
        severity: Severity::Warning,
        ..problem
    }
}

fn is_snapshot(path: &Path) -> bool {
    if !inputs::is_dash(path) {
        return store::read_start(path, SNAPSHOT_HEADER_SIZE as u64)
            .is_ok_and(|start| CodeSnapshot::has_signature(&start));
    }
    inputs::standard_input().is_ok_and(|bytes| {
        CodeSnapshot::has_signature(&bytes[..bytes.len().min(SNAPSHOT_HEADER_SIZE)])
    })
}

fn read_snapshot(path: &Path) -> Result<CodeSnapshot, EarlyExit> {
    let text = match inputs::is_dash(path) {
        true => text::decode(&inputs::standard_input()?),
        false => store::read_text(path).map_err(|error| {
            let message = format!("cannot read {}: {error}", path.display());
            Diagnostic::error(DiagnosticCode::UnreadableFile, message)
        })?,
    };
    Ok(CodeSnapshot::parse(path, &text)?)
}

/// Opens one side. Returns `None` if an input gave no code, and adds the reason to the diagnostics.
fn open_side(
    inputs: impl Iterator<Item = ResolvedInput>,
    arguments: &DiffArgs,
    options: &InputOptions,
    opened: &mut OpenedFiles,
) -> Result<Option<Side>, EarlyExit> {
    let inputs = inputs.map(|input| match input {
        ResolvedInput::Binary(Ok(file)) if arguments.sass && file.kind == FileKind::Ptx => {
            ResolvedInput::Build(file.path.clone(), options.lone_request(file))
        }
        input => input,
    });
    let required = RequestedCode {
        architectures: arguments.arch.as_slice(),
        ptx: !arguments.sass,
        machine_code: !arguments.ptx,
        ..RequestedCode::default()
    };
    let is_complete = opened.add(inputs, required, &arguments.sources.tools)?;
    let file = CodeFile::joined(std::mem::take(&mut opened.files));
    if is_complete && file.is_none() {
        let message = "a folder or recording to compare contains no device code";
        return Err(Diagnostic::error(DiagnosticCode::NoMatch, message).into());
    }
    Ok(file.filter(|_| is_complete).map(Arc::new).map(Side::Code))
}

fn compare(
    sides: [Side; 2],
    filter: DiffFilter,
    context: ToolContext,
) -> Result<CodeComparison, Diagnostic> {
    let like = |file, stored: &CodeSnapshot| CodeSnapshot::of(file, filter, Some(stored), context);
    let snapshots = match sides {
        [Side::Code(old), Side::Code(new)] => {
            return CodeComparison::new([old, new], filter, context);
        }
        [Side::Code(old), Side::Snapshot(new)] => [like(old, &new)?, new],
        [Side::Snapshot(old), Side::Code(new)] => {
            let new = like(new, &old)?;
            [old, new]
        }
        [Side::Snapshot(old), Side::Snapshot(new)] => [old, new],
    };
    CodeComparison::of_snapshots(snapshots, filter, context)
}

fn page(comparison: &CodeComparison, shown: &[usize], hidden: usize, is_full: bool) -> TextPage {
    let mut page = TextPage::new(stdout::name_width(0));
    let [old, new] = comparison.files.each_ref().map(|file| file.path.display());
    page.heading(&format!("{old} against {new}"));
    diff::summary(&mut page, comparison, shown, hidden);
    let changes = shown.iter().map(|&index| &comparison.functions[index]);
    let diffs = changes.clone().flat_map(|change| &change.diff);
    let line_count: usize = diffs.map(|diff| diff.lines.len()).sum();
    let is_long = !is_full && shown.len() > 1 && line_count > MAX_TOTAL_LINES;
    let max_lines = if is_long { SAMPLE_LINES } else { usize::MAX };
    for change in changes {
        // The summary already covers a function that was only added or removed.
        if change.sides.iter().all(Option::is_some) || shown.len() + hidden == 1 {
            diff::function_up_to(&mut page, change, max_lines);
        }
    }
    page
}

/// Opens the workbench on the comparison.
fn open_in_workbench(paths: &[PathBuf], filter: DiffFilter, arguments: &DiffArgs) -> CommandResult {
    let refuse = |help| {
        Err(EarlyExit::usage(
            "--open compares two binaries on disk",
            help,
        ))
    };
    if paths.len() < 2 {
        return refuse("name both");
    }
    for path in paths {
        if is_snapshot(path) {
            return refuse("a snapshot contains no code to browse: remove --open");
        }
        if inputs::is_dash(path) || inputs::open(path)?.kind == FileKind::Source {
            return refuse("to follow the edits of a source, open it alone and press b");
        }
    }
    if !open::has_terminal() {
        let help = "remove it to print the comparison";
        return Err(EarlyExit::usage("--open needs a terminal", help));
    }
    let files = paths.iter().map(|path| SetInput::new(path.clone()));
    let inputs = ResolvedInputs {
        files: files.map(|input| (input, Some(false))).collect(),
        toolkit: arguments.sources.tools.choice(),
        ..ResolvedInputs::default()
    };
    let start = StartupOptions {
        inputs,
        diff: Some(filter),
        timeout: arguments.sources.tools.timeout,
        ..StartupOptions::default()
    };
    open::show(start, None, &InterruptListener::listen()?)
}
