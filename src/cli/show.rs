//! `fatscope show`.

use std::collections::BTreeSet;
use std::thread;

use serde::Serialize;

use super::inspect_args::ShowArgs;
use super::json::{self, Placed};
use super::signals::Interrupt;
use super::survey::Survey;
use super::{Outcome, Stop, output};
use crate::api::shipped::Need;
use crate::format::ptx;
use crate::inspect::find::{self, Candidate};
use crate::inspect::{EntryRef, Fault};
use crate::listing::code_of;
use crate::model::{Arch, Code, CodeKind, Diagnostic, name, text};
use crate::toolkit::{Limits, Toolchain};

/// Candidates listed for a name that several functions answer to.
const MOST_CANDIDATES: usize = 30;

#[derive(Serialize)]
struct Body<'a> {
    code: Vec<Placed<'a, Shown<'a>>>,
}

#[derive(Serialize)]
struct Shown<'a> {
    function: Option<&'a str>,
    kind: &'static str,
    arch: Arch,
    text: String,
}

pub(super) fn run(arguments: &ShowArgs) -> Outcome {
    // Looking for toolkits takes as long as opening a large library, so the two overlap.
    let (tools, filtered) = (&arguments.report.sources.tools, arguments.filter.need());
    let need = Need {
        one_is_enough: arguments.filter.entry.is_empty(),
        ptx: arguments.ptx || filtered.ptx,
        machine_code: !arguments.ptx && !filtered.ptx,
        ..filtered
    };
    let (survey, toolchain) = thread::scope(|scope| {
        let finding = scope.spawn(|| Toolchain::find(&tools.choice()));
        (Survey::open(&arguments.report, need), finding.join())
    });
    let mut survey = survey?;
    let toolchain = match toolchain {
        Ok(found) if survey.toolkit == tools.choice() => found?,
        _ => Toolchain::find(&survey.toolkit)?,
    };
    if survey.files.is_empty() {
        return finish(&survey, Vec::new(), arguments);
    }
    let interrupt = Interrupt::listen()?;
    survey.cancel = interrupt.cancel.clone();
    let limits = interrupt.limits(tools.timeout);

    let mut faults = Vec::new();
    let (function, places) = locate(&survey, arguments, &toolchain, &mut faults)?;
    let mut problems: Vec<Diagnostic> = faults.iter().map(Fault::to_diagnostic).collect();
    let mut shown = Vec::new();
    for &(file, entry) in &places {
        let entry = survey.files[file].entry(entry);
        match code(entry, function.as_deref(), &toolchain, &limits) {
            Ok(text) if arguments.report.json => shown.push(((file, entry.index), text)),
            Ok(text) => {
                let heading = format!("// {} of {}\n", entry.label(), entry.file.path.display());
                let heading = if entry.file.kind.is_bare_code() && places.len() == 1 {
                    ""
                } else {
                    &heading
                };
                output::code((text::printable_lines(heading).into_owned() + &text).as_bytes())?;
            }
            Err(problem) if !problems.contains(&problem) => problems.push(problem),
            Err(_) => {}
        }
        limits.cancel.check()?;
    }
    survey.diagnostics.extend(problems);
    let placed = shown.into_iter().map(|((file, entry), text)| {
        let entry = survey.files[file].entry(entry);
        let kind = if entry.kind == CodeKind::Sass {
            CodeKind::Sass
        } else {
            CodeKind::Ptx
        }
        .slug();
        Placed::new(
            Shown {
                function: function.as_deref(),
                kind,
                arch: entry.arch,
                text,
            },
            entry,
        )
    });
    finish(&survey, placed.collect(), arguments)
}

fn finish(survey: &Survey, code: Vec<Placed<Shown>>, arguments: &ShowArgs) -> Outcome {
    if arguments.report.json {
        json::print(&survey.diagnostics, Body { code })?;
    }
    survey.conclude()
}

fn code(
    entry: EntryRef,
    function: Option<&str>,
    toolchain: &Toolchain,
    limits: &Limits,
) -> Result<String, Diagnostic> {
    let spinner = (entry.kind != CodeKind::Ptx).then(output::spinner);
    spinner.iter().for_each(|spinner| {
        spinner.set_message(format!("working on {}", text::printable(&entry.label())))
    });
    let text = code_of(entry, function, toolchain, limits)?;
    // Embedded PTX is as much use indented, and a function's own text is not a module anyway.
    Ok(if entry.kind == CodeKind::Ptx && entry.has_header() {
        ptx::indent(&text)
    } else {
        text
    })
}

type Places = Vec<(usize, usize)>;

/// The function's mangled name, if one was asked for, and the entries to show.
fn locate(
    survey: &Survey,
    arguments: &ShowArgs,
    toolchain: &Toolchain,
    faults: &mut Vec<Fault>,
) -> Result<(Option<String>, Places), Stop> {
    let kinds: &[CodeKind] = match (arguments.ptx, arguments.sass) {
        (true, _) => &[CodeKind::Ptx, CodeKind::LtoIr],
        (_, true) => &[CodeKind::Sass],
        _ if toolchain.disassemblers().next().is_none() => {
            &[CodeKind::Ptx, CodeKind::Sass, CodeKind::LtoIr]
        }
        _ => &[CodeKind::Sass, CodeKind::Ptx, CodeKind::LtoIr],
    };
    for &kind in kinds {
        let of_kind = |file| {
            Vec::from_iter(
                arguments
                    .filter
                    .select(file)
                    .into_iter()
                    .filter(|&e| file.entries[e].kind == kind),
            )
        };
        let chosen: Vec<Vec<usize>> = survey.files.iter().map(of_kind).collect();
        let all: Places = (0..)
            .zip(&chosen)
            .flat_map(|(file, entries)| entries.iter().map(move |&e| (file, e)))
            .collect();
        match &arguments.function {
            _ if all.is_empty() => {}
            None => return Ok((None, all)),
            // Its names are known only once the linker has optimized it.
            Some(wanted) if kind == CodeKind::LtoIr && all.len() == 1 => {
                return Ok((Some(wanted.clone()), all));
            }
            Some(wanted) => {
                let files: Vec<_> = survey.files.iter().zip(chosen.clone()).collect();
                let found = survey.with_progress(&chosen, |sweep| {
                    find::functions(&files, wanted, sweep, faults)
                })?;
                match &found[..] {
                    [] => {}
                    [only] => {
                        return Ok((
                            Some(only.name.mangled.to_string()),
                            vec![newest(survey, only)],
                        ));
                    }
                    several => return Err(ambiguous(survey, wanted, several).into()),
                }
            }
        }
    }
    Err(faults
        .first()
        .map_or_else(|| no_match(survey, arguments, kinds), Fault::to_diagnostic)
        .into())
}

fn architectures(survey: &Survey, candidate: &Candidate) -> BTreeSet<Arch> {
    candidate
        .places
        .iter()
        .map(|&(file, entry)| survey.files[file].entries[entry].arch)
        .collect()
}

/// Says so if there were other architectures to choose from.
fn newest(survey: &Survey, candidate: &Candidate) -> (usize, usize) {
    let all = architectures(survey, candidate);
    if all.len() > 1 {
        let choices = format!(
            ": showing the newest of {}; --arch picks another",
            text::list(&all, 12)
        );
        output::status(output::STRONG, "note", choices);
    }
    let merit = |&&(file, entry): &&(usize, usize)| {
        let entry = survey.files[file].entry(entry);
        (entry.arch, !entry.is_spare_copy())
    };
    candidate
        .places
        .iter()
        .rev()
        .max_by_key(merit)
        .copied()
        .unwrap_or_default()
}

fn ambiguous(survey: &Survey, wanted: &str, candidates: &[Candidate]) -> Diagnostic {
    let message = format!(
        "{} match `{wanted}`",
        text::count(candidates.len(), "function")
    );
    let mut diagnostic = Diagnostic::error(Code::AmbiguousName, message);
    for candidate in candidates.iter().take(MOST_CANDIDATES) {
        let (readable, archs) = (
            name::shorten(candidate.name.readable(), 200),
            architectures(survey, candidate),
        );
        diagnostic.notes.push(format!(
            "{readable}  [{}]  {}",
            text::list(archs, 3),
            candidate.name.mangled
        ));
    }
    let hidden = candidates.len().saturating_sub(MOST_CANDIDATES);
    diagnostic
        .notes
        .extend((hidden > 0).then(|| format!("and {} more", text::number(hidden))));
    diagnostic.help("add words to the name, or give one of the mangled names")
}

fn no_match(survey: &Survey, arguments: &ShowArgs, kinds: &[CodeKind]) -> Diagnostic {
    let form = if kinds.len() > 2 {
        "code".to_owned()
    } else {
        kinds[0].to_string()
    };
    let archs = text::list(&arguments.filter.arch, 4);
    let scope = if archs.is_empty() {
        form
    } else {
        format!("{form} for {archs}")
    };
    let (message, help) = match &arguments.function {
        Some(wanted) => (
            format!("no function in the {scope} matches `{wanted}`"),
            "`fatscope functions FILE --match WORD` searches",
        ),
        None => (
            format!("there is no {scope} to show"),
            "`fatscope list FILE` shows the entries",
        ),
    };
    let held: BTreeSet<_> = survey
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
