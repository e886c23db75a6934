//! `fatscope grep`.

use rayon::prelude::*;

use super::analysis_args::GrepArgs;
use super::inspect_args::is_selected;
use super::json::grep::GrepMatchJson;
use super::json::{self, InEntryJson};
use super::messages;
use super::opened_files::OpenedFiles;
use super::result::CommandResult;
use super::signals::InterruptListener;
use super::stdout::{self, BufferedStdout};
use crate::engine::RequestedCode;
use crate::engine::grep::{self, GrepHit, GrepQuery};
use crate::inspect::index::WordFilter;
use crate::inspect::{CodeFile, EntryRef, ReadError};
use crate::listing::TableBuilder;
use crate::model::{CodeKind, Diagnostic, DiagnosticCode, Severity, name, text};

pub(super) fn run(arguments: &GrepArgs) -> CommandResult {
    let required = RequestedCode {
        architectures: &arguments.arch,
        ptx: arguments.ptx,
        machine_code: !arguments.ptx,
        ..RequestedCode::default()
    };
    let mut opened = OpenedFiles::open(&arguments.common, required)?;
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
    let mut has_code = false;
    for file in &opened.files {
        let entries = file.select_entries(is_chosen);
        let hits = messages::with_stages(&toolkit, |context| {
            grep::grep(file, &entries, query, context)
        })??;
        problems.extend(hits.read_errors.iter().map(ReadError::to_diagnostic));
        unmarked += hits.without_spill_marks;
        has_code |= !entries.is_empty();
        found.push((file, hits.hits));
    }
    let is_empty = found.iter().all(|(_, hits)| hits.is_empty());
    if !has_code && !opened.has_errors() {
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
        let note = Diagnostic::new(Severity::Note, DiagnosticCode::SpillsNotCounted, message);
        problems.push(note.help("search for STL,LDL, which also finds local arrays"));
    }
    opened.diagnostics.extend(problems);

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
        json::print_field(&opened.diagnostics, "matches", matches.collect::<Vec<_>>())?;
    } else {
        let width = stdout::name_width_unless(arguments.wide, 30);
        let mut out = BufferedStdout::new();
        for (file, hits) in found.iter_mut().filter(|(_, hits)| !hits.is_empty()) {
            print(&mut out, file, hits, width)?;
        }
        out.finish()?;
    }
    Ok(opened.finish()?.fail_if(is_empty))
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
    let table = TableBuilder::new(hits)
        .number("count", |hit| hit.count)
        .number("#", |hit| hit.entry + 1)
        .text("member", |hit| {
            let member = file.entry(hit.entry).member;
            member.name.as_deref().unwrap_or_default()
        })
        .text("arch", |hit| file.entries[hit.entry].arch)
        .name("name", |hit, width| {
            name::shorten(&name::demangle(&hit.name), width)
        });
    out.table(table, width)
}
