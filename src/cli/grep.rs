//! `fatscope grep`.

use rayon::prelude::*;

use super::analysis_args::GrepArgs;
use super::inspect_args::is_selected;
use super::json::grep::Match;
use super::json::{self, Placed};
use super::messages;
use super::opened_files::{OpenedFiles, select_entries};
use super::result::CommandResult;
use super::signals::Interrupt;
use super::stdout::{self, Out};
use crate::engine::CodeRequirements;
use crate::engine::grep::{self, Hit, Query};
use crate::inspect::index::Words;
use crate::inspect::{CodeFile, EntryRef, Fault};
use crate::listing::Table;
use crate::model::{Code, CodeKind, Diagnostic, Severity, name, text};

pub(super) fn run(arguments: &GrepArgs) -> CommandResult {
    let need = CodeRequirements {
        architectures: &arguments.arch,
        ptx: arguments.ptx,
        machine_code: !arguments.ptx,
        ..CodeRequirements::default()
    };
    let mut opened = OpenedFiles::open(&arguments.report, need)?;
    let tools = &arguments.report.sources.tools;
    let toolkit = tools.toolkit_of(&opened.toolkit, &Interrupt::listen()?)?;
    let words = Words::new(arguments.words.as_deref().unwrap_or_default());
    let kind = if arguments.ptx {
        CodeKind::Ptx
    } else {
        CodeKind::Sass
    };
    let query = Query {
        search: &arguments.pattern,
        words: &words,
    };
    let is_chosen = |entry: &EntryRef| {
        entry.kind == kind && is_selected(&arguments.arch, entry.arch) && words.allow(entry.arch)
    };

    let mut found = Vec::new();
    let mut said = Vec::new();
    let mut unmarked = 0;
    let mut has_code = false;
    for file in &opened.files {
        let entries = select_entries(file, is_chosen);
        let hits = messages::with_stages(&toolkit, |context| {
            grep::grep(file, &entries, query, context)
        })??;
        said.extend(hits.faults.iter().map(Fault::to_diagnostic));
        unmarked += hits.unmarked;
        has_code |= !entries.is_empty();
        found.push((file, hits.hits));
    }
    let is_empty = found.iter().all(|(_, hits)| hits.is_empty());
    if !has_code && !opened.has_errors() {
        said.push(opened.no_match(&kind.to_string(), &arguments.arch, None));
    } else if is_empty
        && !arguments.ptx
        && let Some(unknown) = arguments.pattern.unknown_mnemonics().next()
    {
        let message = format!("`{unknown}` is no SASS opcode that fatscope knows");
        let note = Diagnostic::new(Severity::Note, Code::NoMatch, message);
        said.push(note.help("an opcode is matched whole; add --ptx to search the PTX"));
    }
    if unmarked > 0 {
        let functions = text::count(unmarked, "function");
        let message = format!("{functions} with a stack record no spills, which takes ptxas 12.9");
        let note = Diagnostic::new(Severity::Note, Code::SpillsNotCounted, message);
        said.push(note.help("search for STL,LDL, which also finds local arrays"));
    }
    opened.diagnostics.extend(said);

    if arguments.report.json {
        let matches = found.par_iter().flat_map(|(file, hits)| {
            hits.par_iter().map(|hit| {
                let entry = file.entry(hit.entry);
                let item = Match {
                    name: &hit.name,
                    demangled: name::demangle(&hit.name),
                    arch: entry.arch,
                    count: hit.count,
                };
                Placed::new(item, entry)
            })
        });
        json::print_field(&opened.diagnostics, "matches", matches.collect::<Vec<_>>())?;
    } else {
        let width = stdout::name_width_unless(arguments.wide, 30);
        let mut out = Out::new();
        for (file, hits) in found.iter_mut().filter(|(_, hits)| !hits.is_empty()) {
            print(&mut out, file, hits, width)?;
        }
        out.finish()?;
    }
    Ok(opened.conclude()?.fail_if(is_empty))
}

fn print(out: &mut Out, file: &CodeFile, hits: &mut [Hit], width: usize) -> std::io::Result<()> {
    hits.sort_by_key(|hit| std::cmp::Reverse(hit.count));
    let total = text::count(hits.iter().map(|hit| hit.count).sum(), "instruction");
    let functions = text::count(hits.len(), "function");
    out.heading(&format!("{}: {total} in {functions}", file.path.display()))?;
    let table = Table::new(hits)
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
