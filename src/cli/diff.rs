//! `fatscope diff`.

use std::path::Path;
use std::path::PathBuf;
use std::sync::Arc;

use super::inspect_args::DiffArgs;
use super::json::diff::DiffJson;
use super::json::diff::Verdict;
use super::result::{CommandResult, Status, Stop};
use super::signals::Interrupt;
use super::sources::Sources;
use super::stdout::{self, Out};
use super::{inputs, json, messages, open};
use crate::api::Toolkit;
use crate::engine::compare::Snapshot;
use crate::engine::compare::{Comparison, Wish};
use crate::engine::shipped::Need;
use crate::inspect::{CodeFile, Fault};
use crate::listing::markdown;
use crate::listing::{Page, diff};
use crate::model::Code;
use crate::model::{CodeKind, Diagnostic, FileKind, Severity, text};
use crate::project::SetInput;
use crate::toolkit::{Context, Toolchain};
use crate::workbench::Start;
use crate::{inspect, store};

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
    let (mut sources, mut diagnostics) = (Sources::new(&arguments.sources)?, Vec::new());
    let paths = sources.files(arguments.old.iter().chain(&arguments.new));
    if paths.len() < 2 || (paths.len() > 2 && !is_snapshot(&paths[0])) {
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
    let old = open_side(&paths[..1], arguments, &mut sources, &mut diagnostics)?;
    let new = open_side(&paths[1..], arguments, &mut sources, &mut diagnostics)?;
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
        Toolchain::find(&sources.toolkit)?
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

/// `None` if there is no code, for a reason that is among the diagnostics.
fn open_side(
    paths: &[PathBuf],
    arguments: &DiffArgs,
    sources: &mut Sources,
    diagnostics: &mut Vec<Diagnostic>,
) -> Result<Option<Side>, Stop> {
    if let [path] = paths
        && is_snapshot(path)
    {
        let unreadable = |error| {
            Diagnostic::error(
                Code::UnreadableFile,
                format!("cannot read {}: {error}", path.display()),
            )
        };
        let text = match inputs::is_dash(path) {
            true => text::decode(&inputs::standard_input()?),
            false => store::read_text(path).map_err(unreadable)?,
        };
        return Ok(Some(Side::Stored(Snapshot::parse(path, &text)?)));
    }
    let need = Need {
        architectures: arguments.arch.as_slice(),
        ptx: !arguments.sass,
        machine_code: !arguments.ptx,
        ..Need::default()
    };
    let mut files = Vec::new();
    for file in super::recording::open_all(paths, inspect::Search::default(), diagnostics)? {
        let file = file?;
        diagnostics.extend(file.faults.iter().map(Fault::to_diagnostic));
        let Some(binary) = sources.binary_of(file, need, diagnostics)? else {
            return Ok(None);
        };
        files.push(binary);
    }
    let empty = || {
        Diagnostic::error(
            Code::NoMatch,
            format!("{} holds no device code", paths[0].display()),
        )
    };
    Ok(Some(Side::Code(Arc::new(
        CodeFile::joined(files).ok_or_else(empty)?,
    ))))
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
    let start = Start {
        files: Vec::from_iter(
            paths
                .iter()
                .map(|path| (SetInput::new(path.clone()), Some(false))),
        ),
        diff: Some(wish),
        toolkit: arguments.sources.tools.choice(),
        timeout: arguments.sources.tools.timeout,
        ..Start::default()
    };
    open::show(start, None, &Interrupt::listen()?)
}
