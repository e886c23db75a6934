//! `fatscope show`.

use std::collections::BTreeSet;
use std::iter::zip;
use std::sync::Arc;
use std::thread;

use super::inspect_args::ShowArgs;
use super::json::show::CodeJson;
use super::json::{self, InEntryJson};
use super::opened_files::{self, EntryPosition, OpenedFiles};
use super::result::{CommandResult, EarlyExit};
use super::signals::InterruptListener;
use super::{lto_ir, messages, show_stage};
use crate::api::Toolkit;
use crate::engine::analysis::{AssumedLaunch, SourceTexts, analyze_accesses, replay_with_lines};
use crate::engine::{DeviceCode, RequestedCode, lto_ir_names};
use crate::inspect::find::{self, FunctionMatch};
use crate::inspect::index::FunctionIndex;
use crate::inspect::{EntryPurpose, EntryRef, ReadError, choose};
use crate::listing;
use crate::model::{Arch, CodeKind, Diagnostic, DiagnosticCode, Severity, name, text};
use crate::toolkit::{ToolContext, Toolchain};

/// The maximum number of candidates that are listed for an ambiguous name.
const MAX_CANDIDATES: usize = 30;

pub(super) fn run(arguments: &ShowArgs) -> CommandResult {
    if let Some(stage) = &arguments.stage {
        return show_stage::run(arguments, stage);
    }
    // Looking for toolkits takes as long as opening a large library, so the two overlap.
    let tools = &arguments.common.sources.tools;
    let filtered = arguments.filter.requirements();
    let required = RequestedCode {
        default_arch_only: arguments.filter.entry.is_empty(),
        ptx: arguments.ptx || filtered.ptx,
        machine_code: !arguments.ptx && !filtered.ptx,
        lines: arguments.source,
        ..filtered
    };
    let (opened, toolchain) = thread::scope(|scope| {
        let finding = scope.spawn(|| Toolchain::find(&tools.choice()));
        (
            OpenedFiles::open(&arguments.common, required),
            finding.join(),
        )
    });
    let mut opened = opened?;
    let toolchain = match toolchain {
        Ok(found) if opened.toolkit == tools.choice() => found?,
        _ => Toolchain::find(&opened.toolkit)?,
    };
    if opened.files.is_empty() {
        return finish(&opened, Vec::new(), arguments);
    }
    let interrupt = InterruptListener::listen()?;
    opened.cancel = interrupt.cancel.clone();
    let limits = interrupt.limits(tools.timeout);
    let toolkit = Toolkit {
        toolchain: Arc::new(toolchain),
        limits,
    };
    if arguments.sass || arguments.source || arguments.ptx {
        opened.assemble_tile_ir(&arguments.filter.arch, &toolkit)?;
    }

    let context = toolkit.context();
    let mut read_errors = Vec::new();
    let mut problems = Vec::new();
    let (function, places) = locate(&opened, arguments, context, &mut read_errors, &mut problems)?;
    problems.extend(read_errors.iter().map(ReadError::to_diagnostic));
    let function = function.as_deref();
    let mut shown = Vec::new();
    let mut without_ptx = 0;
    for &place in &places {
        let entry = opened.entry(place);
        let text = if arguments.ptx && entry.kind == CodeKind::Sass {
            let Some(text) = DeviceCode::of_entry(entry)
                .embedded_ptx(function)
                .transpose()
            else {
                without_ptx += 1;
                continue;
            };
            text
        } else if arguments.source {
            with_source(entry, function, context, &mut problems)
        } else {
            code(entry, function, context)
        };
        match text {
            Ok(text) if arguments.common.json => shown.push((place, text)),
            Ok(text) if entry.file.kind.is_bare_code() && places.len() == 1 => {
                messages::print_code(text.as_bytes())?
            }
            Ok(text) => {
                let heading = format!("// {} of {}\n", entry.label(), entry.file.path.display());
                messages::print_code(
                    (text::printable_lines(&heading).into_owned() + &text).as_bytes(),
                )?;
            }
            Err(problem) if !problems.contains(&problem) => problems.push(problem),
            Err(_) => {}
        }
        context.limits.cancel.check()?;
    }
    if without_ptx == places.len() {
        let problem = opened.no_match_error("PTX", &arguments.filter.arch, None);
        problems.push(problem.note("a cubin keeps its PTX only if it is built with -lineinfo"));
    }
    opened.diagnostics.extend(problems);
    let placed = shown.into_iter().map(|(place, text)| {
        let entry = opened.entry(place);
        let kind = match entry.kind {
            CodeKind::Sass if !arguments.ptx => CodeKind::Sass,
            CodeKind::TileIr => CodeKind::TileIr,
            _ => CodeKind::Ptx,
        };
        let item = CodeJson {
            function,
            kind: kind.slug(),
            arch: entry.arch,
            text,
        };
        InEntryJson::new(item, entry)
    });
    finish(&opened, placed.collect(), arguments)
}

fn finish(
    opened: &OpenedFiles,
    code: Vec<InEntryJson<CodeJson>>,
    arguments: &ShowArgs,
) -> CommandResult {
    if arguments.common.json {
        json::print_field(&opened.diagnostics, "code", code)?;
    }
    opened.finish()
}

fn code(
    entry: EntryRef,
    function: Option<&str>,
    context: ToolContext,
) -> Result<String, Diagnostic> {
    let message = format!("working on {}", text::printable(&entry.label()));
    let _spinner = (entry.kind != CodeKind::Ptx).then(|| messages::spinner().with_message(message));
    DeviceCode::of_entry(entry).readable_text(function, context)
}

fn with_source(
    entry: EntryRef,
    function: Option<&str>,
    context: ToolContext,
    notes: &mut Vec<Diagnostic>,
) -> Result<String, Diagnostic> {
    let replayed = replay_with_lines(entry, context);
    let code = DeviceCode::of_entry(replayed.as_ref().map_or(entry, |file| file.entry(0)));
    let functions = code.select(function)?;
    let mut routines = code.routines(&functions, context)?;
    let sources = SourceTexts::default().near(&[entry]);
    for routine in &mut routines {
        sources.trim_toolkit_lines(routine);
    }
    let mut instructions = routines.iter().flat_map(|routine| &routine.instructions);
    if instructions.all(|instruction| instruction.source_lines.is_empty())
        && notes
            .iter()
            .all(|note| note.code != DiagnosticCode::NoSourceLines)
    {
        let message = "this code has no line information";
        let note = Diagnostic::new(Severity::Note, DiagnosticCode::NoSourceLines, message);
        notes.push(note.help("build it with -lineinfo, which changes no instruction"));
    }
    let listing = listing::interleaved(&routines, &|place| sources.line(place), &|routine| {
        let function = functions.iter().find(|it| it.name == routine.name)?;
        let launch = AssumedLaunch::default().or(entry.member.notes.launch_of(&function.name));
        Some(analyze_accesses(
            function, routine, entry.arch, launch, &sources,
        ))
    });
    Ok(listing)
}

/// Returns the function's mangled name if `--function` was given, and the entries to show.
fn locate(
    opened: &OpenedFiles,
    arguments: &ShowArgs,
    context: ToolContext,
    read_errors: &mut Vec<ReadError>,
    notes: &mut Vec<Diagnostic>,
) -> Result<(Option<String>, Vec<EntryPosition>), EarlyExit> {
    let mut kinds = match (arguments.ptx, arguments.sass || arguments.source) {
        (true, _) => vec![CodeKind::Ptx, CodeKind::LtoIr, CodeKind::Sass],
        (_, true) => vec![CodeKind::Sass],
        _ if context.toolchain.disassemblers().next().is_none() => {
            vec![CodeKind::Ptx, CodeKind::Sass, CodeKind::LtoIr]
        }
        _ => vec![CodeKind::Sass, CodeKind::Ptx, CodeKind::LtoIr],
    };
    let takes_any_kind = kinds.len() > 2 && !arguments.ptx;
    // LTO-IR may hold any name, so it is the last place to look for one.
    match arguments.function {
        Some(_) if takes_any_kind => kinds.insert(2, CodeKind::TileIr),
        None if takes_any_kind => kinds.push(CodeKind::TileIr),
        _ => {}
    }
    let filter = &arguments.filter;
    let named = match filter.arch[..] {
        [only] => Some(only),
        _ => None,
    };
    // LTO-IR has no SASS to show.
    let mut only_lto_ir = Vec::new();
    if arguments.function.is_some() && kinds.contains(&CodeKind::LtoIr) {
        for file in &opened.files {
            only_lto_ir.push(lto_ir_names::entries_to_list(file, &filter.select(file)));
        }
    }
    for &kind in &kinds {
        let mut chosen = Vec::new();
        for file in &opened.files {
            let mut entries = filter.select(file);
            entries.retain(|&entry| file.entries[entry].kind == kind);
            chosen.push(entries);
        }
        let all = opened_files::positions(&chosen);
        if all.is_empty() {
            continue;
        }
        let Some(wanted) = &arguments.function else {
            return Ok(match takes_any_kind {
                true => (None, with_tile_ir(opened, arguments, all)),
                false => (None, all),
            });
        };
        let mut found = Vec::new();
        if kind == CodeKind::LtoIr {
            only_lto_ir.clear();
            found = search_lto_ir(opened, &chosen, found, wanted, context, notes)?;
            // A lone module that could not be listed is tried without limits, or gives its error.
            if all.len() == 1 && !notes.is_empty() {
                notes.clear();
                return Ok((Some(wanted.clone()), all));
            }
        } else {
            found = opened.find_functions(&chosen, wanted, read_errors)?;
        }
        // Unless the name is exact, a function that is only in LTO-IR may match as well or better.
        let is_inexact = found.iter().any(|it| *it.name.mangled != **wanted);
        if is_inexact && only_lto_ir.iter().any(|entries| !entries.is_empty()) {
            if lto_ir_names::is_quick(zip(&opened.files, &only_lto_ir)) {
                found = search_lto_ir(opened, &only_lto_ir, found, wanted, context, notes)?;
            } else {
                notes.push(lto_ir::skipped_note(&only_lto_ir));
            }
        }
        match &found[..] {
            [] => {}
            [only] => {
                let place = newest_entry(opened, only, named);
                return Ok((Some(only.name.mangled.to_string()), vec![place]));
            }
            several => {
                let error = ambiguous_name_error(opened, wanted, several);
                return Err(with_notes(error, notes).into());
            }
        }
    }
    let form = if takes_any_kind {
        "code".to_owned()
    } else {
        kinds[0].to_string()
    };
    let problem = match read_errors.first() {
        Some(error) => error.to_diagnostic(),
        None => opened.no_match_error(&form, &filter.arch, arguments.function.as_deref()),
    };
    Err(with_notes(problem, notes).into())
}

/// Returns the best matches among the `earlier` ones and the functions of the chosen LTO-IR.
fn search_lto_ir(
    opened: &OpenedFiles,
    chosen: &[Vec<usize>],
    earlier: Vec<FunctionMatch>,
    wanted: &str,
    context: ToolContext,
    notes: &mut Vec<Diagnostic>,
) -> Result<Vec<FunctionMatch>, EarlyExit> {
    let mut indices = vec![FunctionIndex::default(); chosen.len()];
    notes.extend(lto_ir::add_to_indices(
        opened,
        chosen,
        &mut indices,
        context,
    )?);
    Ok(find::in_indices(&indices, earlier, wanted))
}

/// Adds what a search left out to the error that it ended with.
fn with_notes(mut error: Diagnostic, notes: &[Diagnostic]) -> Diagnostic {
    for note in notes {
        error.notes.push(note.message.clone());
        error
            .notes
            .extend(note.notes.iter().chain(&note.help).cloned());
    }
    error
}

/// Adds the selected Tile IR of each fatbin that has no entry among `places`.
fn with_tile_ir(
    opened: &OpenedFiles,
    arguments: &ShowArgs,
    mut places: Vec<EntryPosition>,
) -> Vec<EntryPosition> {
    let fatbin_of = |place: EntryPosition| (place.0, opened.entry(place).fatbin.entries.start);
    let shown: BTreeSet<_> = places.iter().copied().map(fatbin_of).collect();
    let selected = opened
        .files
        .iter()
        .map(|file| arguments.filter.select(file));
    for place in opened_files::positions(&Vec::from_iter(selected)) {
        if opened.entry(place).kind == CodeKind::TileIr && !shown.contains(&fatbin_of(place)) {
            places.push(place);
        }
    }
    places
}

fn architectures(opened: &OpenedFiles, candidate: &FunctionMatch) -> BTreeSet<Arch> {
    let places = candidate.locations.iter();
    places.map(|&place| opened.entry(place).arch).collect()
}

/// Picks the entry to show, and prints a note if the function has other architectures too.
fn newest_entry(
    opened: &OpenedFiles,
    candidate: &FunctionMatch,
    named: Option<Arch>,
) -> EntryPosition {
    let all = architectures(opened, candidate);
    if all.len() > 1 && !named.is_some_and(|arch| all.contains(&arch)) {
        let all = text::list(&all, 12);
        messages::note(format!("showing the newest of {all}; --arch picks another"));
    }
    let mut entries = candidate.locations.iter().map(|&place| opened.entry(place));
    let kind = opened.entry(candidate.locations[0]).kind;
    let best = choose(entries.clone(), EntryPurpose::Show(kind, named));
    let place =
        best.and_then(|best| entries.position(|entry| std::ptr::eq(entry.entry, best.entry)));
    let place = candidate.locations[place.unwrap_or(0)];
    // A library that links at run time keeps many variants of a function under one name.
    let shown = opened.entry(place);
    let all_entries = candidate.locations.iter().map(|&place| opened.entry(place));
    let variants = all_entries.filter(|entry| entry.arch == shown.arch).count();
    if kind == CodeKind::LtoIr && variants > 1 {
        let variants = text::count(variants, "entry");
        let label = shown.label();
        messages::note(format!(
            "{variants} define it; showing {label}; --entry picks another"
        ));
    }
    place
}

fn ambiguous_name_error(
    opened: &OpenedFiles,
    wanted: &str,
    candidates: &[FunctionMatch],
) -> Diagnostic {
    let count = text::count(candidates.len(), "function");
    let mut diagnostic = Diagnostic::error(
        DiagnosticCode::AmbiguousName,
        format!("{count} match `{wanted}`"),
    );
    for candidate in candidates.iter().take(MAX_CANDIDATES) {
        let readable = name::shorten(candidate.name.demangled(), 200);
        let archs = text::list(architectures(opened, candidate), 3);
        let mangled = &candidate.name.mangled;
        diagnostic = diagnostic.note(format!("{readable}  [{archs}]  {mangled}"));
    }
    if let hidden @ 1.. = candidates.len().saturating_sub(MAX_CANDIDATES) {
        diagnostic = diagnostic.note(format!("and {} more", text::number(hidden)));
    }
    diagnostic.help("add words to the name, or give one of the mangled names")
}
