//! `fatscope diff`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::inspect_args::DiffArgs;
use super::json::diff::{DiffJson, RuleJson};
use super::opened_files::OpenedFiles;
use super::resolve::resolve;
use super::result::{CommandResult, CommandStatus, EarlyExit};
use super::signals::InterruptListener;
use super::stdout::{self, BufferedStdout};
use super::{json, messages, open};
use crate::api::Toolkit;
use crate::engine::RequestedCode;
use crate::engine::compare::{CodeComparison, CodeSnapshot, DiffFilter};
use crate::engine::inputs::{self, InputUse, ResolvedInput, ResolvedInputs};
use crate::inspect::CodeFile;
use crate::listing::{TextPage, diff, markdown};
use crate::model::{CodeKind, Diagnostic, DiagnosticCode, FileKind, Severity, text};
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
    let options =
        sources.input_options(InputUse::Inspection { needs_machine_code }, arguments.arch);
    let mut resolved = resolve(&binaries, &options)?;
    let snapshots = paths.len() - binaries.len();
    let count = resolved.groups.len() + snapshots;
    let snapshot_at = |index: usize| paths.get(index).filter(|path| !binaries.contains(path));
    if count < 2 || (count > 2 && (snapshot_at(0).is_none() || snapshots > 1)) {
        let help = "name the old file, and the new file or its nvcc command";
        return Err(EarlyExit::usage("diff takes two files", help));
    }
    let filter = DiffFilter {
        arch: arguments.arch,
        kind: (arguments.ptx.then_some(CodeKind::Ptx)).or(arguments.sass.then_some(CodeKind::Sass)),
    };
    if arguments.open {
        return open_in_workbench(&paths, filter, arguments);
    }
    let mut opened = OpenedFiles::new(&mut resolved);
    let mut groups = resolved.groups.into_iter();
    let old = match snapshot_at(0) {
        Some(path) => Some(read_snapshot(path)?),
        None => open_side(groups.next().into_iter().flatten(), arguments, &mut opened)?,
    };
    let new = match snapshot_at(1) {
        Some(path) => Some(read_snapshot(path)?),
        None => open_side(groups.flatten(), arguments, &mut opened)?,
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
    diagnostics.append(&mut comparison.scope.notes);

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
    diagnostics.extend(diffed.err().map(|problem| Diagnostic {
        severity: Severity::Warning,
        ..problem
    }));
    let mut verdicts = Vec::new();
    for rule in &arguments.fail_on {
        let breaches = rule.violations(&comparison);
        diagnostics.extend(rule.verdict(&comparison, &breaches));
        verdicts.push((rule, breaches));
    }

    let printed = if arguments.json {
        let mut body = DiffJson::from(&comparison);
        body.rules
            .extend(verdicts.iter().map(|(rule, breaches)| RuleJson {
                rule: rule.to_string(),
                breaches: breaches.len(),
            }));
        json::print(&diagnostics, body)
    } else if arguments.markdown {
        messages::print_code(
            markdown::comment(&comparison, shown, hidden.len(), &verdicts).as_bytes(),
        )
    } else {
        BufferedStdout::page(page(&comparison, shown, hidden.len(), arguments.full))
    };
    messages::report(&diagnostics);
    // A closed pipe must not turn a violated rule into a successful exit.
    match CommandStatus::of(&diagnostics) {
        CommandStatus::Success => Ok(printed.map(|()| CommandStatus::Success)?),
        status => Ok(status),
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

fn read_snapshot(path: &Path) -> Result<Side, EarlyExit> {
    let text = match inputs::is_dash(path) {
        true => text::decode(&inputs::standard_input()?),
        false => store::read_text(path).map_err(|error| {
            let message = format!("cannot read {}: {error}", path.display());
            Diagnostic::error(DiagnosticCode::UnreadableFile, message)
        })?,
    };
    Ok(Side::Snapshot(CodeSnapshot::parse(path, &text)?))
}

/// Opens one side. Returns `None` if an input gave no code, and adds the reason to the diagnostics.
fn open_side(
    inputs: impl Iterator<Item = ResolvedInput>,
    arguments: &DiffArgs,
    opened: &mut OpenedFiles,
) -> Result<Option<Side>, EarlyExit> {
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
    if let [Side::Code(old), Side::Code(new)] = &sides {
        return CodeComparison::new([old, new].map(Arc::clone), filter, context);
    }
    let [old, new] = sides.map(|side| match side {
        Side::Code(file) => CodeSnapshot::of(file, filter, context),
        Side::Snapshot(snapshot) => Ok(snapshot),
    });
    CodeComparison::of_snapshots([old?, new?], filter, context)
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
