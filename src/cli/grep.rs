//! `fatscope grep`.

use rayon::prelude::*;

use super::analysis_args::GrepArgs;
use super::json::grep::{GrepJson, Match};
use super::json::{self, Placed};
use super::messages;
use super::opened_files::OpenedFiles;
use super::result::{CommandResult, Status};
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
    let toolkit = arguments
        .report
        .sources
        .tools
        .toolkit_of(&opened.toolkit, &Interrupt::listen()?)?;
    let (words, kind) = (
        Words::new(&arguments.words),
        if arguments.ptx {
            CodeKind::Ptx
        } else {
            CodeKind::Sass
        },
    );
    let query = Query {
        search: &arguments.pattern,
        words: &words,
    };
    let is_chosen = |entry: &EntryRef| {
        let is_named =
            arguments.arch.is_empty() || arguments.arch.iter().any(|arch| arch.selects(entry.arch));
        entry.kind == kind && is_named && words.allow(entry.arch)
    };

    let (mut found, mut said, mut unmarked, mut has_code) = (Vec::new(), Vec::new(), 0, false);
    for file in &opened.files {
        let entries = Vec::from_iter(
            file.all_entries()
                .filter(is_chosen)
                .map(|entry| entry.index),
        );
        let hits = messages::with_stages(&toolkit, |context| {
            grep::grep(file, &entries, query, context)
        })??;
        said.extend(hits.faults.iter().map(Fault::to_diagnostic));
        (unmarked, has_code) = (unmarked + hits.unmarked, has_code || !entries.is_empty());
        found.push((file, hits.hits));
    }
    let is_empty = found.iter().all(|(_, hits)| hits.is_empty());
    if !has_code && !opened.diagnostics.iter().any(Diagnostic::is_error) {
        said.push(opened.no_match(&kind.to_string(), &arguments.arch, None));
    } else if let Some(unknown) = arguments
        .pattern
        .unknown_mnemonics()
        .next()
        .filter(|_| is_empty && !arguments.ptx)
    {
        let note = Diagnostic::new(
            Severity::Note,
            Code::NoMatch,
            format!("`{unknown}` is no SASS opcode that fatscope knows"),
        );
        said.push(note.help("an opcode is matched whole; add --ptx to search the PTX"));
    }
    if unmarked > 0 {
        let message = format!(
            "{} with a stack record no spills, which takes ptxas 12.9",
            text::count(unmarked, "function")
        );
        said.push(
            Diagnostic::new(Severity::Note, Code::SpillsNotCounted, message)
                .help("search for STL,LDL, which also finds local arrays"),
        );
    }

    if arguments.report.json {
        let matches = found.par_iter().flat_map(|(file, hits)| {
            hits.par_iter().map(|hit| {
                let entry = file.entry(hit.entry);
                Placed::new(
                    Match {
                        name: &hit.name,
                        demangled: name::demangle(&hit.name),
                        arch: entry.arch,
                        count: hit.count,
                    },
                    entry,
                )
            })
        });
        json::print(
            &[&opened.diagnostics[..], &said].concat(),
            GrepJson {
                matches: matches.collect(),
            },
        )?;
    } else {
        let mut out = Out::new();
        for (file, hits) in found.iter_mut().filter(|(_, hits)| !hits.is_empty()) {
            print(
                &mut out,
                file,
                hits,
                if arguments.wide {
                    usize::MAX
                } else {
                    stdout::name_width(30)
                },
            )?;
        }
        out.finish()?;
    }
    opened.diagnostics.extend(said);
    Ok(opened.conclude()?.max(if is_empty {
        Status::InputAtFault
    } else {
        Status::Done
    }))
}

fn print(out: &mut Out, file: &CodeFile, hits: &mut [Hit], width: usize) -> std::io::Result<()> {
    hits.sort_by_key(|hit| std::cmp::Reverse(hit.count));
    let total = text::count(hits.iter().map(|hit| hit.count).sum(), "instruction");
    out.line(
        messages::STRONG,
        &format!(
            "{}: {total} in {}",
            file.path.display(),
            text::count(hits.len(), "function")
        ),
    )?;
    let table = Table::new(hits)
        .number("count", |hit| hit.count)
        .number("#", |hit| hit.entry + 1)
        .text("member", |hit| {
            file.entry(hit.entry)
                .member
                .name
                .as_deref()
                .unwrap_or_default()
        })
        .text("arch", |hit| file.entries[hit.entry].arch)
        .name("name", |hit, width| {
            name::shorten(&name::demangle(&hit.name), width)
        });
    out.table(table, width)
}
