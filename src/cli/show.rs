//! `fatscope show`.

use std::collections::BTreeSet;
use std::thread;

use super::inspect_args::ShowArgs;
use super::json::show::{ShowJson, Shown};
use super::json::{self, Placed};
use super::messages;
use super::opened_files::OpenedFiles;
use super::result::{CommandResult, Stop};
use super::signals::Interrupt;
use crate::engine::CodeRequirements;
use crate::engine::DeviceCode;
use crate::engine::analysis::SourceTexts;
use crate::inspect::find::{self, Match};
use crate::inspect::{EntryRef, Fault, Purpose, choose};
use crate::listing;
use crate::model::Severity;
use crate::model::{Arch, Code, CodeKind, Diagnostic, name, text};
use crate::toolkit::{Context, Toolchain};

/// Candidates listed for a name that several functions answer to.
const MOST_CANDIDATES: usize = 30;

pub(super) fn run(arguments: &ShowArgs) -> CommandResult {
    // Looking for toolkits takes as long as opening a large library, so the two overlap.
    let (tools, filtered) = (&arguments.report.sources.tools, arguments.filter.need());
    let need = CodeRequirements {
        one_is_enough: arguments.filter.entry.is_empty(),
        ptx: arguments.ptx || filtered.ptx,
        machine_code: !arguments.ptx && !filtered.ptx,
        lines: arguments.source,
        ..filtered
    };
    let (opened, toolchain) = thread::scope(|scope| {
        let finding = scope.spawn(|| Toolchain::find(&tools.choice()));
        (OpenedFiles::open(&arguments.report, need), finding.join())
    });
    let mut opened = opened?;
    let toolchain = match toolchain {
        Ok(found) if opened.toolkit == tools.choice() => found?,
        _ => Toolchain::find(&opened.toolkit)?,
    };
    if opened.files.is_empty() {
        return finish(&opened, Vec::new(), arguments);
    }
    let interrupt = Interrupt::listen()?;
    opened.cancel = interrupt.cancel.clone();
    let limits = interrupt.limits(tools.timeout);

    let context = Context::quiet(&toolchain, &limits);
    let mut faults = Vec::new();
    let (function, places) = locate(&opened, arguments, &toolchain, &mut faults)?;
    let mut problems: Vec<Diagnostic> = faults.iter().map(Fault::to_diagnostic).collect();
    let (mut shown, mut without_ptx) = (Vec::new(), 0);
    for &(file, entry) in &places {
        let entry = opened.files[file].entry(entry);
        let text = match arguments.source {
            _ if arguments.ptx && entry.kind == CodeKind::Sass => {
                match DeviceCode::of_entry(entry)
                    .embedded_ptx(function.as_deref())
                    .transpose()
                {
                    Some(text) => text,
                    None => {
                        without_ptx += 1;
                        continue;
                    }
                }
            }
            true => with_source(entry, function.as_deref(), context, &mut problems),
            false => code(entry, function.as_deref(), context),
        };
        match text {
            Ok(text) if arguments.report.json => shown.push(((file, entry.index), text)),
            Ok(text) => {
                let heading = format!("// {} of {}\n", entry.label(), entry.file.path.display());
                let heading = if entry.file.kind.is_bare_code() && places.len() == 1 {
                    ""
                } else {
                    &heading
                };
                messages::code((text::printable_lines(heading).into_owned() + &text).as_bytes())?;
            }
            Err(problem) if !problems.contains(&problem) => problems.push(problem),
            Err(_) => {}
        }
        limits.cancel.check()?;
    }
    if without_ptx == places.len() {
        let problem = opened.no_match("PTX", &arguments.filter.arch, None);
        problems.push(problem.note("a cubin keeps its PTX only if it is built with -lineinfo"));
    }
    opened.diagnostics.extend(problems);
    let placed = shown.into_iter().map(|((file, entry), text)| {
        let entry = opened.files[file].entry(entry);
        let kind = if entry.kind == CodeKind::Sass && !arguments.ptx {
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
    finish(&opened, placed.collect(), arguments)
}

fn finish(opened: &OpenedFiles, code: Vec<Placed<Shown>>, arguments: &ShowArgs) -> CommandResult {
    if arguments.report.json {
        json::print(&opened.diagnostics, ShowJson { code })?;
    }
    opened.conclude()
}

fn code(entry: EntryRef, function: Option<&str>, context: Context) -> Result<String, Diagnostic> {
    let spinner = (entry.kind != CodeKind::Ptx).then(messages::spinner);
    spinner.iter().for_each(|spinner| {
        spinner.set_message(format!("working on {}", text::printable(&entry.label())))
    });
    DeviceCode::of_entry(entry).readable_text(function, context)
}

fn with_source(
    entry: EntryRef,
    function: Option<&str>,
    context: Context,
    notes: &mut Vec<Diagnostic>,
) -> Result<String, Diagnostic> {
    let code = DeviceCode::of_entry(entry);
    let mut routines = code.routines(&code.select(function)?, context)?;
    let sources = SourceTexts::default();
    for routine in &mut routines {
        sources.keep_to_the_users(routine);
    }
    let mut instructions = routines.iter().flat_map(|routine| &routine.instructions);
    if instructions.all(|own| own.places.is_empty())
        && notes.iter().all(|note| note.code != Code::NoSourceLines)
    {
        let note = Diagnostic::new(
            Severity::Note,
            Code::NoSourceLines,
            "this code records no source lines",
        );
        notes.push(note.help("build it with -lineinfo, which changes no instruction"));
    }
    Ok(listing::interleaved(&routines, &|place| {
        sources.line(place)
    }))
}

type Places = Vec<(usize, usize)>;

/// The function's mangled name, if one was asked for, and the entries to show.
fn locate(
    opened: &OpenedFiles,
    arguments: &ShowArgs,
    toolchain: &Toolchain,
    faults: &mut Vec<Fault>,
) -> Result<(Option<String>, Places), Stop> {
    let kinds: &[CodeKind] = match (arguments.ptx, arguments.sass || arguments.source) {
        (true, _) => &[CodeKind::Ptx, CodeKind::LtoIr, CodeKind::Sass],
        (_, true) => &[CodeKind::Sass],
        _ if toolchain.disassemblers().next().is_none() => {
            &[CodeKind::Ptx, CodeKind::Sass, CodeKind::LtoIr]
        }
        _ => &[CodeKind::Sass, CodeKind::Ptx, CodeKind::LtoIr],
    };
    let named = arguments
        .filter
        .arch
        .first()
        .copied()
        .filter(|_| arguments.filter.arch.len() == 1);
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
        let chosen: Vec<Vec<usize>> = opened.files.iter().map(of_kind).collect();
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
                let files: Vec<_> = opened.files.iter().zip(chosen.clone()).collect();
                let found = opened.with_progress(&chosen, |scan| {
                    find::functions(&files, wanted, scan, faults)
                })?;
                match &found[..] {
                    [] => {}
                    [only] => {
                        return Ok((
                            Some(only.name.mangled.to_string()),
                            vec![newest(opened, only, kind, named)],
                        ));
                    }
                    several => return Err(ambiguous(opened, wanted, several).into()),
                }
            }
        }
    }
    let form = if kinds.len() > 2 && !arguments.ptx {
        "code".to_owned()
    } else {
        kinds[0].to_string()
    };
    Err(faults
        .first()
        .map_or_else(
            || opened.no_match(&form, &arguments.filter.arch, arguments.function.as_deref()),
            Fault::to_diagnostic,
        )
        .into())
}

fn architectures(opened: &OpenedFiles, candidate: &Match) -> BTreeSet<Arch> {
    candidate
        .places
        .iter()
        .map(|&(file, entry)| opened.files[file].entries[entry].arch)
        .collect()
}

/// Says so if there were other architectures to choose from.
fn newest(
    opened: &OpenedFiles,
    candidate: &Match,
    kind: CodeKind,
    named: Option<Arch>,
) -> (usize, usize) {
    let all = architectures(opened, candidate);
    if all.len() > 1 && !named.is_some_and(|arch| all.contains(&arch)) {
        let choices = format!(
            ": showing the newest of {}; --arch picks another",
            text::list(&all, 12)
        );
        messages::status(messages::STRONG, "note", choices);
    }
    let entries = candidate
        .places
        .iter()
        .map(|&(file, entry)| opened.files[file].entry(entry));
    let best = choose(entries.clone(), Purpose::Show(kind, named));
    let place =
        best.and_then(|best| { entries }.position(|entry| std::ptr::eq(entry.entry, best.entry)));
    candidate.places[place.unwrap_or(0)]
}

fn ambiguous(opened: &OpenedFiles, wanted: &str, candidates: &[Match]) -> Diagnostic {
    let message = format!(
        "{} match `{wanted}`",
        text::count(candidates.len(), "function")
    );
    let mut diagnostic = Diagnostic::error(Code::AmbiguousName, message);
    for candidate in candidates.iter().take(MOST_CANDIDATES) {
        let (readable, archs) = (
            name::shorten(candidate.name.readable(), 200),
            architectures(opened, candidate),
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
