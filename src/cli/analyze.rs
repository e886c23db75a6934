//! `fatscope analyze`.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::analysis_args::AnalyzeArgs;
use super::json::analyze::{AnalyzeJson, Analyzed};
use super::json::{self, Placed};
use super::messages;
use super::opened_files::OpenedFiles;
use super::result::{CommandResult, Stop};
use super::signals::Interrupt;
use super::stdout::{self, Out};
use crate::api::Toolkit;
use crate::engine::CodeRequirements;
use crate::engine::DeviceCode;
use crate::engine::analysis::{self, Launch, SourceTexts, Study};
use crate::engine::inputs::InputUse;
use crate::inspect::{EntryRef, Fault, find};
use crate::listing::{self, Page, Role};
use crate::model::{Code, CodeKind, Diagnostic, Function, Severity, text};
use crate::platform::parallel;

/// More functions than these get a row each, in place of a report.
const MOST_REPORTS: usize = 8;
/// More findings than these are left to the JSON, or to `--function`.
const MOST_FINDINGS: usize = 40;

pub(super) fn run(arguments: &AnalyzeArgs) -> CommandResult {
    let mut opened = open(arguments)?;
    let toolkit = arguments
        .report
        .sources
        .tools
        .toolkit_of(&opened.toolkit, &Interrupt::listen()?)?;
    opened.cancel = toolkit.limits.cancel.clone();
    let (places, names) = locate(&mut opened, arguments)?;
    let entries = Vec::from_iter(
        places
            .iter()
            .map(|&(file, entry)| opened.files[file].entry(entry)),
    );
    let sources = SourceTexts::default();
    let (studies, mut said) = study(&entries, names.as_ref(), &sources, &toolkit)?;
    said.extend(remarks(&studies));
    let mut findings = findings(&studies);

    let launch = Launch::from(&arguments.launch);
    if arguments.report.json {
        let rows = studies
            .iter()
            .map(|(entry, study)| Placed::new(Analyzed::new(study, launch), *entry));
        json::print(
            &[&opened.diagnostics[..], &findings, &said].concat(),
            AnalyzeJson::new(rows.collect()),
        )?;
        findings.clear();
    } else if !studies.is_empty() {
        Out::page(page(&studies, launch, &sources))?;
    }
    if let hidden @ 1.. = findings.len().saturating_sub(MOST_FINDINGS) {
        findings.truncate(MOST_FINDINGS);
        let note = Diagnostic::new(
            Severity::Note,
            Code::NotAnalyzed,
            format!("{} are not shown", text::count(hidden, "more finding")),
        );
        findings.push(note.help("narrow it down with --function or --arch, or add --json"));
    }
    opened.diagnostics.extend(findings.into_iter().chain(said));
    opened.conclude()
}

fn open(arguments: &AnalyzeArgs) -> Result<OpenedFiles, Stop> {
    let need = CodeRequirements {
        architectures: &arguments.arch,
        one_is_enough: true,
        machine_code: true,
        lines: true,
        ..CodeRequirements::default()
    };
    OpenedFiles::open_for(
        &arguments.report,
        InputUse::Analysis { may_link: true },
        need,
    )
}

type Names = Option<HashSet<Arc<str>>>;

/// The files and entries to read, and the functions that `--function` names.
fn locate(
    opened: &mut OpenedFiles,
    arguments: &AnalyzeArgs,
) -> Result<(Vec<(usize, usize)>, Names), Stop> {
    let is_chosen = |entry: &EntryRef| {
        let is_named =
            arguments.arch.is_empty() || arguments.arch.iter().any(|arch| arch.selects(entry.arch));
        entry.kind == CodeKind::Sass && is_named && !entry.is_spare_copy()
    };
    let chosen = Vec::from_iter(opened.files.iter().map(|file| {
        Vec::from_iter(
            file.all_entries()
                .filter(is_chosen)
                .map(|entry| entry.index),
        )
    }));
    let mut places = Vec::from_iter(
        (0..)
            .zip(&chosen)
            .flat_map(|(file, entries)| entries.iter().map(move |&entry| (file, entry))),
    );
    let (mut names, mut faults) = (None, Vec::new());
    if let Some(wanted) = &arguments.function {
        let files = Vec::from_iter(opened.files.iter().zip(chosen.clone()));
        let found = opened.with_progress(&chosen, |scan| {
            find::functions(&files, wanted, scan, &mut faults)
        })?;
        let homes = HashSet::<_>::from_iter(found.iter().flat_map(|one| &one.places));
        places.retain(|place| homes.contains(place));
        names = Some(
            found
                .iter()
                .map(|one| Arc::clone(&one.name.mangled))
                .collect(),
        );
    }
    opened
        .diagnostics
        .extend(faults.iter().map(Fault::to_diagnostic));
    if places.is_empty() && !opened.diagnostics.iter().any(Diagnostic::is_error) {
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
    let results = messages::with_stages(toolkit, |context| {
        parallel::map(entries, |&entry| {
            context.limits.cancel.check()?;
            let done = done.fetch_add(1, Ordering::Relaxed);
            context.stage(format!(
                "analyzing entry {} of {}",
                text::number(done + 1),
                text::number(entries.len())
            ));
            analysis::study(&DeviceCode::of_entry(entry), &is_wanted, sources, context)
                .map_err(|problem| problem.about(&entry.file.path))
        })
    })?;
    let (mut studies, mut problems) = (Vec::new(), Vec::new());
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
        return Some(note(
            Code::NotAnalyzed,
            "code that was built with -G is not optimized, so it gets no findings",
        ));
    }
    let is_unplaced = studies
        .iter()
        .flat_map(|(_, study)| &study.findings)
        .any(|found| found.diagnostic.location.is_none());
    is_unplaced.then(|| {
        note(
            Code::NoSourceLines,
            "some findings have no line, as their code records none",
        )
        .help("build it with -lineinfo, which changes no instruction")
    })
}

fn page(studies: &Studies, launch: Launch, sources: &SourceTexts) -> Page {
    let mut page = Page::new(stdout::name_width(0));
    let all = studies.iter().map(|(_, study)| study);
    if studies.len() > MOST_REPORTS {
        listing::analysis::table(&mut page, all, launch);
        page.gap();
        page.paragraph(
            Role::Faint,
            "--function NAME gives the loops, the lines and the occupancy of one.",
        );
    } else {
        all.for_each(|study| {
            listing::analysis::report(&mut page, study, launch, &|place| sources.line(place))
        });
        page.gap();
    }
    page.paragraph(Role::Faint, listing::analysis::STATIC_COUNTS);
    page
}
