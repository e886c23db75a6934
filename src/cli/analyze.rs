//! `fatscope analyze`.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::analysis_args::AnalyzeArgs;
use super::inspect_args::is_selected;
use super::json::analyze::{AnalyzeJson, Analyzed};
use super::json::{self, Placed};
use super::messages;
use super::opened_files::{self, EntryPosition, OpenedFiles};
use super::result::{CommandResult, Stop};
use super::signals::Interrupt;
use super::stdout::{self, Out};
use crate::api::Toolkit;
use crate::engine::analysis::{self, Launch, SourceTexts, Study};
use crate::engine::inputs::InputUse;
use crate::engine::{CodeRequirements, DeviceCode};
use crate::inspect::{EntryRef, Fault};
use crate::listing::{self, Page, Role};
use crate::model::{Code, CodeKind, Diagnostic, Function, Severity, text};
use crate::platform::parallel;

/// More functions than these get a row each, in place of a report.
const MOST_REPORTS: usize = 8;
/// More findings than these are left to the JSON, or to `--function`.
const MOST_FINDINGS: usize = 40;

pub(super) fn run(arguments: &AnalyzeArgs) -> CommandResult {
    let need = CodeRequirements {
        architectures: &arguments.arch,
        one_is_enough: true,
        machine_code: true,
        lines: true,
        ..CodeRequirements::default()
    };
    let usage = InputUse::Analysis { may_link: true };
    let mut opened = OpenedFiles::open_for(&arguments.report, usage, need)?;
    let tools = &arguments.report.sources.tools;
    let toolkit = tools.toolkit_of(&opened.toolkit, &Interrupt::listen()?)?;
    opened.cancel = toolkit.limits.cancel.clone();
    let (places, names) = locate(&mut opened, arguments)?;
    let entries: Vec<_> = places.iter().map(|&place| opened.entry(place)).collect();
    let sources = SourceTexts::default();
    let (studies, mut said) = study(&entries, names.as_ref(), &sources, &toolkit)?;
    said.extend(remarks(&studies));
    let mut findings = findings(&studies);

    let launch = Launch::from(&arguments.launch);
    if arguments.report.json {
        let rows = studies
            .iter()
            .map(|(entry, study)| Placed::new(Analyzed::new(study, launch), *entry));
        let diagnostics = [&opened.diagnostics[..], &findings, &said].concat();
        json::print(&diagnostics, AnalyzeJson::new(rows.collect()))?;
        findings.clear();
    } else if !studies.is_empty() {
        Out::page(page(&studies, launch, &sources))?;
    }
    if let hidden @ 1.. = findings.len().saturating_sub(MOST_FINDINGS) {
        findings.truncate(MOST_FINDINGS);
        let message = format!("{} are not shown", text::count(hidden, "more finding"));
        let note = Diagnostic::new(Severity::Note, Code::NotAnalyzed, message);
        findings.push(note.help("narrow it down with --function or --arch, or add --json"));
    }
    opened.diagnostics.extend(findings.into_iter().chain(said));
    opened.conclude()
}

type Names = Option<HashSet<Arc<str>>>;

/// The files and entries to read, and the functions that `--function` names.
fn locate(
    opened: &mut OpenedFiles,
    arguments: &AnalyzeArgs,
) -> Result<(Vec<EntryPosition>, Names), Stop> {
    let is_chosen = |entry: &EntryRef| {
        entry.kind == CodeKind::Sass
            && is_selected(&arguments.arch, entry.arch)
            && !entry.is_spare_copy()
    };
    let select = |file| opened_files::select_entries(file, is_chosen);
    let chosen: Vec<_> = opened.files.iter().map(select).collect();
    let mut places = opened_files::positions(&chosen);
    let mut names = None;
    if let Some(wanted) = &arguments.function {
        let mut faults = Vec::new();
        let found = opened.find_functions(&chosen, wanted, &mut faults)?;
        let homes: HashSet<_> = found.iter().flat_map(|one| &one.places).collect();
        places.retain(|place| homes.contains(place));
        names = Some(found.iter().map(|one| one.name.mangled.clone()).collect());
        let problems = faults.iter().map(Fault::to_diagnostic);
        opened.diagnostics.extend(problems);
    }
    if places.is_empty() && !opened.has_errors() {
        let problem = opened.no_match("SASS", &arguments.arch, arguments.function.as_deref());
        opened.diagnostics.push(problem);
    }
    Ok((places, names))
}

type Studies<'a> = Vec<(EntryRef<'a>, Study)>;

fn study<'a>(
    entries: &[EntryRef<'a>],
    names: Option<&HashSet<Arc<str>>>,
    sources: &SourceTexts,
    toolkit: &Toolkit,
) -> Result<(Studies<'a>, Vec<Diagnostic>), Stop> {
    let is_wanted = |function: &Function| match names {
        Some(names) => names.contains(function.name.as_str()),
        None => analysis::is_users(function),
    };
    let done = AtomicUsize::new(0);
    let total = text::number(entries.len());
    let results = messages::with_stages(toolkit, |context| {
        parallel::map(entries, |&entry| {
            context.limits.cancel.check()?;
            let number = text::number(done.fetch_add(1, Ordering::Relaxed) + 1);
            context.stage(format!("analyzing entry {number} of {total}"));
            analysis::study(&DeviceCode::of_entry(entry), &is_wanted, sources, context)
                .map_err(|problem| problem.about(&entry.file.path))
        })
    })?;
    let mut studies = Vec::new();
    let mut problems = Vec::new();
    for (&entry, result) in entries.iter().zip(results) {
        match result {
            Ok(own) => studies.extend(own.into_iter().map(|study| (entry, study))),
            Err(problem) if !problems.contains(&problem) => problems.push(problem),
            Err(_) => {}
        }
    }
    Ok((studies, problems))
}

/// Each finding names its file, and its architecture if there are several.
fn findings(studies: &Studies) -> Vec<Diagnostic> {
    let has_several = studies
        .iter()
        .any(|(_, study)| study.arch != studies[0].1.arch);
    let mut all = Vec::new();
    for (index, mut finding) in analysis::distinct_findings(studies.iter().map(|(_, own)| own)) {
        let (entry, study) = &studies[index];
        if has_several {
            finding = finding.note(format!("this is the code for {}", study.arch));
        }
        all.push(finding.about(&entry.file.path));
    }
    all
}

fn remarks(studies: &Studies) -> Option<Diagnostic> {
    let note = |code, message| Diagnostic::new(Severity::Note, code, message);
    if studies.iter().any(|(_, study)| study.is_debug) {
        let message = "code that was built with -G is not optimized, so it gets no findings";
        return Some(note(Code::NotAnalyzed, message));
    }
    let mut findings = studies.iter().flat_map(|(_, study)| &study.findings);
    if findings.all(|found| found.diagnostic.location.is_some()) {
        return None;
    }
    let message = "some findings have no line, as their code records none";
    let help = "build it with -lineinfo, which changes no instruction";
    Some(note(Code::NoSourceLines, message).help(help))
}

fn page(studies: &Studies, launch: Launch, sources: &SourceTexts) -> Page {
    let mut page = Page::new(stdout::name_width(0));
    let all = studies.iter().map(|(_, study)| study);
    if studies.len() > MOST_REPORTS {
        listing::analysis::table(&mut page, all, launch);
        page.gap();
        let hint = "--function NAME gives the loops, the lines and the occupancy of one.";
        page.paragraph(Role::Faint, hint);
    } else {
        for study in all {
            listing::analysis::report(&mut page, study, launch, &|place| sources.line(place));
        }
        page.gap();
    }
    page.paragraph(Role::Faint, listing::analysis::STATIC_COUNTS);
    page
}
