//! `fatscope diff`.

use std::path::Path;
use std::path::PathBuf;
use std::sync::Arc;

use super::inspect_args::DiffArgs;
use super::json::diff::DiffJson;
use super::json::diff::Verdict;
use super::opened_files::OpenedFiles;
use super::resolve::resolve;
use super::result::{CommandResult, Status, Stop};
use super::signals::Interrupt;
use super::stdout::{self, Out};
use super::{json, messages, open};
use crate::api::Toolkit;
use crate::engine::CodeRequirements;
use crate::engine::compare::Snapshot;
use crate::engine::compare::{Comparison, Wish};
use crate::engine::inputs::{self, InputUse, ResolvedInput, ResolvedInputs};
use crate::inspect::CodeFile;
use crate::listing::markdown;
use crate::listing::{Page, diff};
use crate::model::Code;
use crate::model::{CodeKind, Diagnostic, FileKind, Severity, text};
use crate::project::SetInput;
use crate::store;
use crate::toolkit::{Context, Toolchain};
use crate::workbench::Start;

/// How much of a file tells whether it is a snapshot.
const SNAPSHOT_START: u64 = 256;

/// Past this many in all, each function shows only a sample, so that the summary stays in reach.
const MANY_LINES: usize = 1000;
const SAMPLE_LINES: usize = 8;

enum Side {
    Code(Arc<CodeFile>),
    Stored(Snapshot),
}

pub(super) fn run(arguments: &DiffArgs) -> CommandResult {
    let sources = &arguments.sources;
    let paths = sources
        .build
        .files(arguments.old.iter().chain(&arguments.new));
    let mut binaries = paths.clone();
    binaries.retain(|path| !is_snapshot(path));
    let needs_machine_code = !arguments.ptx;
    let options =
        sources.input_options(InputUse::Inspection { needs_machine_code }, arguments.arch);
    let mut resolved = resolve(&binaries, &options)?;
    let count = resolved.groups.len() + paths.len() - binaries.len();
    let is_snapshot = |index| {
        paths
            .get(index)
            .is_some_and(|path| !binaries.contains(path))
    };
    if count < 2 || (count > 2 && (!is_snapshot(0) || paths.len() - binaries.len() > 1)) {
        return Err(Stop::usage(
            "diff takes two files",
            "name the old one, and the new one or its command",
        ));
    }
    let wish = Wish {
        arch: arguments.arch,
        kind: (arguments.ptx.then_some(CodeKind::Ptx)).or(arguments.sass.then_some(CodeKind::Sass)),
    };
    if arguments.open {
        return walk(&paths, wish, arguments);
    }
    let mut opened = OpenedFiles::new(&mut resolved);
    let mut groups = resolved.groups.into_iter();
    let old = match is_snapshot(0) {
        true => Some(read_snapshot(&paths[0])?),
        false => open_side(groups.next().into_iter().flatten(), arguments, &mut opened)?,
    };
    let new = match is_snapshot(1) {
        true => Some(read_snapshot(&paths[1])?),
        false => open_side(groups.flatten(), arguments, &mut opened)?,
    };
    let mut diagnostics = opened.diagnostics;
    let Some(sides) = old.zip(new).map(<[Side; 2]>::from) else {
        if arguments.json {
            json::print(&diagnostics, json::Nothing {})?;
        }
        messages::report(&diagnostics);
        return Ok(Status::of(&diagnostics).max(Status::InputAtFault));
    };
    let is_text = |side: &Side| matches!(side, Side::Code(file) if file.entries.iter().all(|entry| entry.kind == CodeKind::Ptx));
    let toolchain = if sides.iter().all(is_text) {
        Toolchain::empty()
    } else {
        Toolchain::find(&opened.toolkit)?
    };
    let toolkit = Toolkit {
        toolchain: Arc::new(toolchain),
        limits: Interrupt::listen()?.limits(arguments.sources.tools.timeout),
    };
    let mut comparison = messages::with_stages(&toolkit, |context| compare(sides, wish, context))??;
    diagnostics.append(&mut comparison.scope.notes);

    let differing = comparison.worst_first();
    let (shown, hidden) = differing.split_at(if arguments.top == 0 {
        differing.len()
    } else {
        arguments.top.min(differing.len())
    });
    let drawn = messages::with_stages(&toolkit, |context| match arguments.json {
        true => comparison.count_lines(arguments.top == 0, context),
        false => comparison.draw(shown, context),
    })?;
    // The verdicts stand without the lines.
    diagnostics.extend(drawn.err().map(|problem| Diagnostic {
        severity: Severity::Warning,
        ..problem
    }));
    let verdicts = Vec::from_iter(
        arguments
            .fail_on
            .iter()
            .map(|rule| (rule, rule.breaches(&comparison))),
    );
    diagnostics.extend(
        verdicts
            .iter()
            .filter_map(|(rule, breaches)| rule.verdict(&comparison, breaches)),
    );

    let printed = if arguments.json {
        let mut body = DiffJson::from(&comparison);
        body.rules
            .extend(verdicts.iter().map(|(rule, breaches)| Verdict {
                rule: rule.to_string(),
                breaches: breaches.len(),
            }));
        json::print(&diagnostics, body)
    } else if arguments.markdown {
        messages::code(markdown::comment(&comparison, shown, hidden.len(), &verdicts).as_bytes())
    } else {
        Out::page(page(&comparison, shown, hidden.len(), arguments.full))
    };
    messages::report(&diagnostics);
    // A reader that has seen enough must not turn a broken rule into a pass.
    match Status::of(&diagnostics) {
        Status::Done => Ok(printed.map(|()| Status::Done)?),
        status => Ok(status),
    }
}

fn is_snapshot(path: &Path) -> bool {
    let start = match inputs::is_dash(path) {
        true => inputs::standard_input().ok().map(|bytes| {
            bytes
                .iter()
                .copied()
                .take(SNAPSHOT_START as usize)
                .collect()
        }),
        false => store::read_start(path, SNAPSHOT_START).ok(),
    };
    start.is_some_and(|start: Vec<u8>| Snapshot::is_start(&start))
}

fn read_snapshot(path: &Path) -> Result<Side, Stop> {
    let text = match inputs::is_dash(path) {
        true => text::decode(&inputs::standard_input()?),
        false => store::read_text(path).map_err(|error| {
            let message = format!("cannot read {}: {error}", path.display());
            Diagnostic::error(Code::UnreadableFile, message)
        })?,
    };
    Ok(Side::Stored(Snapshot::parse(path, &text)?))
}

/// Returns `None` if an input has no code, for a reason that is among the diagnostics.
fn open_side(
    inputs: impl Iterator<Item = ResolvedInput>,
    arguments: &DiffArgs,
    opened: &mut OpenedFiles,
) -> Result<Option<Side>, Stop> {
    let required = CodeRequirements {
        architectures: arguments.arch.as_slice(),
        ptx: !arguments.sass,
        machine_code: !arguments.ptx,
        ..CodeRequirements::default()
    };
    let is_complete = opened.add(inputs, required, &arguments.sources.tools)?;
    let file = CodeFile::joined(std::mem::take(&mut opened.files));
    if is_complete && file.is_none() {
        let message = "a folder or recording to compare holds no device code";
        return Err(Diagnostic::error(Code::NoMatch, message).into());
    }
    Ok(file.filter(|_| is_complete).map(Arc::new).map(Side::Code))
}

fn compare(sides: [Side; 2], wish: Wish, context: Context) -> Result<Comparison, Diagnostic> {
    if let [Side::Code(old), Side::Code(new)] = &sides {
        return Comparison::new([old, new].map(Arc::clone), wish, context);
    }
    let [old, new] = sides.map(|side| match side {
        Side::Code(file) => Snapshot::of(file, wish, context),
        Side::Stored(snapshot) => Ok(snapshot),
    });
    Comparison::of_snapshots([old?, new?], wish, context)
}

fn page(comparison: &Comparison, shown: &[usize], hidden: usize, is_full: bool) -> Page {
    let mut page = Page::new(stdout::name_width(0));
    let [old, new] = comparison.files.each_ref().map(|file| file.path.display());
    page.heading(&format!("{old} against {new}"));
    diff::summary(&mut page, comparison, shown, hidden);
    let drawings = shown
        .iter()
        .flat_map(|&at| &comparison.functions[at].drawing);
    let is_long = !is_full
        && shown.len() > 1
        && drawings.map(|drawing| drawing.lines.len()).sum::<usize>() > MANY_LINES;
    for change in shown.iter().map(|&at| &comparison.functions[at]) {
        // The summary has said all of one that only came or went.
        if change.sides.iter().all(Option::is_some) || shown.len() + hidden == 1 {
            diff::function_up_to(
                &mut page,
                change,
                if is_long { SAMPLE_LINES } else { usize::MAX },
            );
        }
    }
    page
}

/// Opens the workbench on the comparison.
fn walk(paths: &[PathBuf], wish: Wish, arguments: &DiffArgs) -> CommandResult {
    if paths.len() < 2 {
        return Err(Stop::usage(
            "--open compares two binaries on disk",
            "name both",
        ));
    }
    for path in paths {
        if inputs::is_dash(path)
            || is_snapshot(path)
            || inputs::open(path)?.kind == FileKind::Source
        {
            let help = match is_snapshot(path) {
                true => "a snapshot holds no code to walk through: leave --open out",
                false => "to follow the edits of a source, open it alone and press b",
            };
            return Err(Stop::usage("--open compares two binaries on disk", help));
        }
    }
    if !open::has_terminal() {
        return Err(Stop::usage(
            "--open needs a terminal",
            "leave it out to print the comparison",
        ));
    }
    let files = paths.iter().map(|path| SetInput::new(path.clone()));
    let inputs = ResolvedInputs {
        files: files.map(|input| (input, Some(false))).collect(),
        toolkit: arguments.sources.tools.choice(),
        ..ResolvedInputs::default()
    };
    let start = Start {
        inputs,
        diff: Some(wish),
        timeout: arguments.sources.tools.timeout,
        ..Start::default()
    };
    open::show(start, None, &Interrupt::listen()?)
}
