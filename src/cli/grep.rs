//! `fatscope grep`.

use rayon::prelude::*;

use super::analysis_args::GrepArgs;
use super::inspect_args::is_selected;
use super::json::grep::{GrepJson, GrepMatchJson};
use super::json::verdict::VerdictJson;
use super::json::{self, InEntryJson};
use super::messages;
use super::opened_files::OpenedFiles;
use super::result::{CommandResult, CommandStatus, EarlyExit};
use super::signals::InterruptListener;
use super::stdout::{self, BufferedStdout};
use crate::engine::RequestedCode;
use crate::engine::grep::{self, GrepHit, GrepQuery};
use crate::inspect::index::WordFilter;
use crate::inspect::{CodeFile, EntryRef, ReadError};
use crate::listing::TableBuilder;
use crate::model::instances::InstanceNames;
use crate::model::{
    Arch, CheckVerdict, CodeKind, Diagnostic, DiagnosticCode, Severity, name, text,
};

pub(super) fn run(arguments: &GrepArgs) -> CommandResult {
    if arguments.ptx && arguments.pattern.wants_spills() {
        return Err(EarlyExit::usage(
            "PTX has no spills, because ptxas adds them",
            "search the SASS, without --ptx",
        ));
    }
    let required = RequestedCode {
        architectures: &arguments.arch,
        ptx: arguments.ptx,
        machine_code: !arguments.ptx,
        ..RequestedCode::default()
    };
    let mut opened = OpenedFiles::open_for_verdict(&arguments.common, required)?;
    let tools = &arguments.common.sources.tools;
    let toolkit = tools.find_toolkit(&opened.toolkit, &InterruptListener::listen()?)?;
    let words = WordFilter::new(arguments.name_filter.as_deref().unwrap_or_default());
    let kind = if arguments.ptx {
        CodeKind::Ptx
    } else {
        CodeKind::Sass
    };
    let query = GrepQuery {
        search: &arguments.pattern,
        words: &words,
    };
    let is_chosen = |entry: &EntryRef| {
        entry.kind == kind
            && is_selected(&arguments.arch, entry.arch)
            && words.allows_arch(entry.arch)
    };

    let mut found = Vec::new();
    let mut problems = Vec::new();
    let mut unmarked = 0;
    let mut searched = 0;
    for file in &opened.files {
        let entries = file.select_entries(is_chosen);
        let hits = messages::with_stages(&toolkit, |context| {
            grep::grep(file, &entries, query, context)
        })??;
        problems.extend(hits.read_errors.iter().map(ReadError::to_diagnostic));
        unmarked += hits.without_spill_marks;
        searched += entries.len();
        if !arguments.ptx {
            problems.extend(modules_without_sass(file, &arguments.arch));
        }
        found.push((file, hits.hits));
    }
    let is_empty = found.iter().all(|(_, hits)| hits.is_empty());
    if searched == 0 && !opened.has_errors() {
        problems.clear();
        problems.push(opened.no_match_error(&kind.to_string(), &arguments.arch, None));
    } else if is_empty
        && !arguments.ptx
        && let Some(unknown) = arguments.pattern.unknown_mnemonics().next()
    {
        let message = format!("`{unknown}` is not a SASS opcode that fatscope knows");
        let note = Diagnostic::new(Severity::Note, DiagnosticCode::NoMatch, message);
        problems.push(note.help("an opcode must match in full; add --ptx to search the PTX"));
    }
    if unmarked > 0 {
        let functions = text::count(unmarked, "function");
        let message =
            format!("{functions} with a stack have no spill records, which need ptxas 12.9");
        let warning = Diagnostic::warning(DiagnosticCode::SpillsNotCounted, message);
        problems.push(warning.help("search for STL,LDL, which also finds local arrays"));
    }
    opened.diagnostics.extend(problems);
    let verdict = CheckVerdict::new((searched, "entry"), &[], &opened.diagnostics);

    if arguments.common.json {
        let matches = found.par_iter().flat_map(|(file, hits)| {
            hits.par_iter().map(|hit| {
                let entry = file.entry(hit.entry);
                let item = GrepMatchJson {
                    name: &hit.name,
                    demangled: name::demangle(&hit.name),
                    arch: entry.arch,
                    count: hit.count,
                };
                InEntryJson::new(item, entry)
            })
        });
        let body = GrepJson {
            matches: matches.collect(),
            verdict: VerdictJson::from(&verdict),
        };
        json::print(&opened.diagnostics, body)?;
    } else {
        let width = stdout::name_width_unless(arguments.wide, 30);
        let mut out = BufferedStdout::new();
        for (file, hits) in found.iter_mut().filter(|(_, hits)| !hits.is_empty()) {
            print(&mut out, file, hits, width)?;
        }
        out.finish()?;
    }
    let status = opened.finish()?;
    if verdict.is_pass() {
        return Ok(status.fail_if(is_empty));
    }
    messages::verdict(&verdict);
    // A script takes status 1 to mean that there is no match, which is not known here.
    match is_empty {
        true => Ok(CommandStatus::UsageOrMissingTool),
        false => Ok(status),
    }
}

/// Warns about the fatbins whose code for these architectures is not SASS yet.
fn modules_without_sass(file: &CodeFile, architectures: &[Arch]) -> Option<Diagnostic> {
    let mut places = Vec::new();
    for fatbin in &file.fatbins {
        let mut entries = file
            .entries_in(fatbin.entries.clone())
            .filter(|entry| !entry.is_relocatable_copy() && is_selected(architectures, entry.arch));
        if entries.clone().all(|entry| entry.kind != CodeKind::Sass)
            && let Some(entry) = entries.next()
        {
            places.push(format!("#{} ({})", entry.index + 1, entry.kind));
        }
    }
    let fatbins = text::count(places.len(), "fatbin");
    let message = format!(
        "not searched: {fatbins} of {} with no SASS",
        file.path.display()
    );
    let warning = Diagnostic::warning(DiagnosticCode::NotChecked, message)
        .note(format!("their code is in {}", text::list(&places, 6)))
        .help("search their PTX with --ptx, or the output of `fatscope link -o X.cubin`");
    (!places.is_empty()).then(|| warning.about(&file.path))
}

fn print(
    out: &mut BufferedStdout,
    file: &CodeFile,
    hits: &mut [GrepHit],
    width: usize,
) -> std::io::Result<()> {
    hits.sort_by_key(|hit| std::cmp::Reverse(hit.count));
    let total = text::count(hits.iter().map(|hit| hit.count).sum(), "instruction");
    let functions = text::count(hits.len(), "function");
    out.heading(&format!("{}: {total} in {functions}", file.path.display()))?;
    let instances = InstanceNames::of_symbols(hits.iter().map(|hit| &*hit.name))
        .with_parameters(file.template_parameters.clone());
    let table = TableBuilder::new(hits)
        .number("count", |hit| hit.count)
        .number("#", |hit| hit.entry + 1)
        .text("member", |hit| {
            let member = file.entry(hit.entry).member;
            member.name.as_deref().unwrap_or_default()
        })
        .text("arch", |hit| file.entries[hit.entry].arch)
        .name("name", |hit, width| {
            stdout::fit_name(&instances, &name::demangle(&hit.name), width)
        });
    out.table(table, width)
}
