//! `fatscope diff`.

use std::path::PathBuf;
use std::sync::Arc;

use super::inspect_args::DiffArgs;
use super::json::diff::DiffJson;
use super::result::{CommandResult, Status, Stop};
use super::signals::Interrupt;
use super::sources::Sources;
use super::stdout::{self, Out};
use super::{inputs, json, messages, open};
use crate::engine::compare::{Comparison, Wish};
use crate::engine::shipped::Need;
use crate::inspect::{CodeFile, Fault};
use crate::listing::{Page, diff};
use crate::model::{CodeKind, Diagnostic, FileKind, Severity, text};
use crate::project::SetInput;
use crate::toolkit::{Context, Progress, Toolchain};
use crate::workbench::Start;

pub(super) fn run(arguments: &DiffArgs) -> CommandResult {
    let (mut sources, mut diagnostics) = (Sources::new(&arguments.sources)?, Vec::new());
    let need = Need {
        architectures: arguments.arch.as_slice(),
        ptx: !arguments.sass,
        machine_code: !arguments.ptx,
        ..Need::default()
    };
    let paths = sources.files(arguments.old.iter().chain(&arguments.new));
    if paths.len() != 2 {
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
    let mut opened = Vec::new();
    for path in &paths {
        let file = inputs::open(path)?;
        diagnostics.extend(file.faults.iter().map(Fault::to_diagnostic));
        opened.extend(sources.binary_of(file, need, &mut diagnostics)?);
    }
    let Ok(files) = <[CodeFile; 2]>::try_from(opened) else {
        if arguments.json {
            json::print(&diagnostics, json::Nothing {})?;
        }
        messages::report(&diagnostics);
        return Ok(Status::of(&diagnostics));
    };
    let is_all_text = files
        .iter()
        .flat_map(|file| &file.entries)
        .all(|entry| entry.kind == CodeKind::Ptx);
    let toolchain = if is_all_text {
        Toolchain::empty()
    } else {
        Toolchain::find(&sources.toolkit)?
    };
    let limits = Interrupt::listen()?.limits(arguments.sources.tools.timeout);
    let spinner = messages::spinner();
    let observer = |progress| {
        if let Progress::Stage(stage) = progress {
            spinner.set_message(text::printable(&stage).into_owned())
        }
    };
    let context = Context {
        toolchain: &toolchain,
        limits: &limits,
        observer: &observer,
    };
    let compared = Comparison::new(files.map(Arc::new), wish, context);
    limits.cancel.check()?;
    let mut comparison = compared?;
    diagnostics.append(&mut comparison.scope.notes);

    let differing = comparison.worst_first();
    let (shown, hidden) = differing.split_at(if arguments.top == 0 {
        differing.len()
    } else {
        arguments.top.min(differing.len())
    });
    let drawn = match arguments.json {
        true => comparison.count_lines(arguments.top == 0, context),
        false => comparison.draw(shown, context),
    };
    limits.cancel.check()?;
    spinner.finish_and_clear();
    // The verdicts stand without the lines.
    diagnostics.extend(drawn.err().map(|problem| Diagnostic {
        severity: Severity::Warning,
        ..problem
    }));
    if arguments.json {
        json::print(&diagnostics, DiffJson::from(&comparison))?;
    } else {
        Out::page(page(&comparison, shown, hidden.len()))?;
    }
    messages::report(&diagnostics);
    Ok(Status::of(&diagnostics))
}

fn page(comparison: &Comparison, shown: &[usize], hidden: usize) -> Page {
    let mut page = Page::new(stdout::name_width(0));
    let [old, new] = comparison.files.each_ref().map(|file| file.path.display());
    page.heading(&format!("{old} against {new}"));
    diff::summary(&mut page, comparison, shown, hidden);
    for change in shown.iter().map(|&at| &comparison.functions[at]) {
        // The summary has said all of one that only came or went.
        if change.sides.iter().all(Option::is_some) || shown.len() + hidden == 1 {
            diff::function(&mut page, change);
        }
    }
    page
}

/// Opens the workbench on the comparison.
fn walk(paths: &[PathBuf], wish: Wish, arguments: &DiffArgs) -> CommandResult {
    for path in paths {
        if inputs::is_dash(path) || inputs::open(path)?.kind == FileKind::Source {
            let help = "to follow the edits of a source, open it alone and press b";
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
