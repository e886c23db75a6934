//! `fatscope analyze`.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::analysis_args::AnalyzeArgs;
use super::inspect_args::is_selected;
use super::json::analyze::{AnalysisJson, AnalyzeJson};
use super::json::{self, InEntryJson};
use super::messages;
use super::opened_files::{self, EntryPosition, OpenedFiles};
use super::result::{CommandResult, EarlyExit};
use super::signals::InterruptListener;
use super::stdout::{self, BufferedStdout};
use crate::api::Toolkit;
use crate::engine::analysis::{self, AssumedLaunch, FunctionAnalysis, SourceTexts};
use crate::engine::inputs::InputUse;
use crate::engine::{DeviceCode, RequestedCode};
use crate::inspect::{CodeFile, EntryRef, ReadError};
use crate::listing::{self, TextPage, TextRole};
use crate::model::instances::InstanceNames;
use crate::model::{CodeKind, Diagnostic, DiagnosticCode, FunctionSymbol, Severity, text};
use crate::platform::parallel;

/// With more functions than this, each gets a table row instead of a full report.
const MAX_REPORTS: usize = 8;
/// The text output has this many findings. The JSON has all but the minor ones.
const MAX_FINDINGS: usize = 10;

pub(super) fn run(arguments: &AnalyzeArgs) -> CommandResult {
    let required = RequestedCode {
        architectures: &arguments.arch,
        default_arch_only: true,
        machine_code: true,
        lines: true,
        ..RequestedCode::default()
    };
    let usage = InputUse::Analysis { may_link: true };
    let mut opened = OpenedFiles::open_for(&arguments.common, usage, required)?;
    let tools = &arguments.common.sources.tools;
    let toolkit = tools.find_toolkit(&opened.toolkit, &InterruptListener::listen()?)?;
    opened.cancel = toolkit.limits.cancel.clone();
    opened.assemble_tile_ir(&arguments.arch, &toolkit)?;
    let (positions, names) = locate(&mut opened, arguments)?;
    let entries: Vec<_> = positions.into_iter().map(|p| opened.entry(p)).collect();
    let sources = SourceTexts::among(instances_in(&entries)).near(&entries);
    let launch = AssumedLaunch::from(&arguments.launch);
    let (mut analyses, mut problems) =
        analyze_entries(&entries, names.as_ref(), launch, &sources, &toolkit)?;
    if arguments.all_findings {
        for (_, function) in &mut analyses {
            function.include_minor_findings();
        }
    }
    let mut findings = findings(&analyses);
    let mut hidden = 0;
    if !arguments.all_findings && !arguments.common.json {
        hidden = findings.len().saturating_sub(MAX_FINDINGS);
        findings.truncate(MAX_FINDINGS);
    }
    let minor = analysis::count_minor_findings(analyses.iter().map(|(_, function)| function));
    problems.extend(hidden_findings_note(hidden, minor));
    problems.extend(limitation_note(&analyses));

    if arguments.common.json {
        let rows = analyses
            .iter()
            .map(|(entry, function)| InEntryJson::new(AnalysisJson::new(function), *entry));
        let diagnostics = [&opened.diagnostics[..], &findings, &problems].concat();
        json::print(&diagnostics, AnalyzeJson::new(rows.collect()))?;
        findings.clear();
    } else if !analyses.is_empty() {
        BufferedStdout::page(page(&analyses, &sources))?;
    }
    opened.diagnostics.extend(findings);
    opened.diagnostics.extend(problems);
    opened.finish()
}

/// Groups the functions of all entries, since a template's instances may lie in many cubins.
fn instances_in(entries: &[EntryRef]) -> InstanceNames {
    // An entry that cannot be read is reported when it is analyzed.
    let symbols = parallel::map(entries, |entry| entry.symbols().unwrap_or_default());
    let functions = symbols.iter().flat_map(|symbols| &symbols.functions);
    let names: HashSet<&str> = functions.map(|function| &*function.name).collect();
    let mut known = entries.iter().map(|entry| &entry.file.template_parameters);
    let parameters = known.find(|it| !it.is_empty()).cloned();
    InstanceNames::of_symbols(names).with_parameters(parameters.unwrap_or_default())
}

type MangledNames = Option<HashSet<Arc<str>>>;

/// Returns the entries to analyze, and the names that match `--function` if it was given.
fn locate(
    opened: &mut OpenedFiles,
    arguments: &AnalyzeArgs,
) -> Result<(Vec<EntryPosition>, MangledNames), EarlyExit> {
    let is_chosen = |entry: &EntryRef| {
        entry.kind == CodeKind::Sass
            && is_selected(&arguments.arch, entry.arch)
            && !entry.is_relocatable_copy()
    };
    let select = |file: &CodeFile| file.select_entries(is_chosen);
    let chosen: Vec<_> = opened.files.iter().map(select).collect();
    let mut positions = opened_files::positions(&chosen);
    let mut names = None;
    if let Some(wanted) = &arguments.function {
        let mut read_errors = Vec::new();
        let found = opened.find_functions(&chosen, wanted, &mut read_errors)?;
        let matching: HashSet<_> = found.iter().flat_map(|found| &found.locations).collect();
        positions.retain(|position| matching.contains(position));
        let mangled = found.iter().map(|found| Arc::clone(&found.name.mangled));
        names = Some(mangled.collect());
        let problems = read_errors.iter().map(ReadError::to_diagnostic);
        opened.diagnostics.extend(problems);
    }
    if positions.is_empty() && !opened.has_errors() {
        let problem = opened.no_match_error("SASS", &arguments.arch, arguments.function.as_deref());
        opened.diagnostics.push(problem);
    }
    Ok((positions, names))
}

type Analyses<'a> = Vec<(EntryRef<'a>, FunctionAnalysis)>;

fn analyze_entries<'a>(
    entries: &[EntryRef<'a>],
    names: Option<&HashSet<Arc<str>>>,
    launch: AssumedLaunch,
    sources: &SourceTexts,
    toolkit: &Toolkit,
) -> Result<(Analyses<'a>, Vec<Diagnostic>), EarlyExit> {
    let is_wanted = |function: &FunctionSymbol| match names {
        Some(names) => names.contains(function.name.as_str()),
        None => analysis::is_user_function(function),
    };
    let done = AtomicUsize::new(0);
    let total = text::number(entries.len());
    let results = messages::with_stages(toolkit, |context| {
        parallel::map(entries, |&entry| {
            context.limits.cancel.check()?;
            let number = text::number(done.fetch_add(1, Ordering::Relaxed) + 1);
            context.stage(format!("analyzing entry {number} of {total}"));
            let analyze = |entry: EntryRef| {
                let code = DeviceCode::of_entry(entry);
                analysis::analyze_functions(&code, &is_wanted, launch, sources, context)
            };
            let found = analyze(entry).map_err(|problem| problem.about(&entry.file.path))?;
            let mut findings = found.iter().flat_map(|function| &function.findings);
            if findings.any(|finding| finding.diagnostic.location.is_none())
                && let Some(replayed) = analysis::replay_with_lines(entry, context)
            {
                return analyze(replayed.entry(0));
            }
            Ok(found)
        })
    })?;
    let mut analyses = Vec::new();
    let mut problems = Vec::new();
    for (&entry, result) in entries.iter().zip(results) {
        match result {
            Ok(found) => analyses.extend(found.into_iter().map(|function| (entry, function))),
            Err(problem) if !problems.contains(&problem) => problems.push(problem),
            Err(_) => {}
        }
    }
    Ok((analyses, problems))
}

/// Collects the distinct findings. Each names its file, and its architecture if there are several.
fn findings(analyses: &Analyses) -> Vec<Diagnostic> {
    let functions = analyses.iter().map(|(_, function)| function);
    let has_several_archs = functions.clone().any(|f| f.arch != analyses[0].1.arch);
    let mut all = Vec::new();
    for (index, mut finding) in analysis::distinct_findings(functions) {
        let (entry, function) = &analyses[index];
        if has_several_archs {
            finding = finding.note(format!("this is the code for {}", function.arch));
        }
        if let Some(variant) = &function.variant {
            finding = finding.note(format!("this is {variant} of the kernel"));
        }
        all.push(finding.about(&entry.file.path));
    }
    all
}

fn hidden_findings_note(hidden: usize, minor: usize) -> Option<Diagnostic> {
    let counts = [(hidden, "more finding"), (minor, "minor finding")].into_iter();
    let counts = counts.filter(|&(count, _)| count > 0);
    let counts = text::list(counts.map(|(count, noun)| text::count(count, noun)), 2);
    let verb = if hidden + minor == 1 { "is" } else { "are" };
    let message = format!("{counts} {verb} not shown");
    let note = Diagnostic::new(Severity::Note, DiagnosticCode::NotAnalyzed, message);
    (hidden + minor > 0).then(|| note.help("add --all-findings"))
}

fn limitation_note(analyses: &Analyses) -> Option<Diagnostic> {
    let note = |code, message| Diagnostic::new(Severity::Note, code, message);
    if analyses.iter().any(|(_, function)| function.is_debug) {
        let message = "code that was built with -G is not optimized, so it gets no findings";
        return Some(note(DiagnosticCode::NotAnalyzed, message));
    }
    let mut entries = analyses.chunk_by(|one, next| std::ptr::eq(one.0.member, next.0.member));
    if entries.any(|functions| functions[0].0.member.is_closed_nvidia_library()) {
        let message = "NVIDIA's own libraries get no findings, since their code cannot be changed";
        return Some(note(DiagnosticCode::NotAnalyzed, message));
    }
    let mut findings = analyses.iter().flat_map(|(_, function)| &function.findings);
    if findings.all(|found| found.diagnostic.location.is_some()) {
        return None;
    }
    let message = "some findings have no source line, because the code has no line information";
    let help =
        "build it with -lineinfo, or in Numba with `lineinfo=True`, which changes no instruction";
    Some(note(DiagnosticCode::NoSourceLines, message).help(help))
}

fn page(analyses: &Analyses, sources: &SourceTexts) -> TextPage {
    let mut page = TextPage::new(stdout::name_width(0));
    let all = analyses.iter().map(|(_, function)| function);
    if analyses.len() > MAX_REPORTS {
        listing::analysis::table(&mut page, all);
        let hint = "--function NAME shows one function's loops, lines and occupancy.";
        page.paragraph(TextRole::Faint, hint);
    } else {
        for function in all {
            listing::analysis::report(&mut page, function, &|place| sources.line(place));
        }
        page.blank_line();
    }
    page.paragraph(TextRole::Faint, listing::analysis::STATIC_COUNTS);
    page
}
