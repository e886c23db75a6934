//! Lists LTO-IR for `functions` and `show`, and reports what was left out.

use std::iter::zip;

use super::messages;
use super::opened_files::OpenedFiles;
use crate::engine::lto_ir_names;
use crate::inspect::ParallelScan;
use crate::inspect::index::FunctionIndex;
use crate::model::{Cancelled, Diagnostic, DiagnosticCode, Severity, text};
use crate::toolkit::{ToolContext, ToolError};

/// Adds the chosen LTO-IR entries of each file to its index, under a progress bar. Returns a note
/// if some of them could not be listed.
pub(super) fn add_to_indices(
    opened: &OpenedFiles,
    chosen: &[Vec<usize>],
    indices: &mut [FunctionIndex],
    context: ToolContext,
) -> Result<Option<Diagnostic>, Cancelled> {
    if let Err(error) = context.toolchain.nvjitlink() {
        return Ok(Some(no_linker_note(chosen, &error)));
    }
    let count: usize = chosen.iter().map(Vec::len).sum();
    let message = format!("Listing {}", text::count(count, "LTO-IR entry"));
    let bar = messages::progress_bar(count as u64).with_message(message);
    let scan = ParallelScan {
        cancel: &context.limits.cancel,
        advance: &|_| bar.inc(1),
    };
    let mut failures = Vec::new();
    for ((file, entries), index) in zip(&opened.files, chosen).zip(indices) {
        let known = std::mem::take(index);
        *index = lto_ir_names::add_to_index(known, file, entries, scan, None, context)?;
        for (&entry, failure) in &index.lto_ir {
            if let Some(reason) = failure {
                let entry = file.entry(entry).label();
                failures.push(format!("{entry} of {}: {reason}", file.path.display()));
            }
        }
    }
    Ok(failures.first().map(|first| {
        not_listed(failures.len())
            .note(first.clone())
            .help("`fatscope show FILE --entry N --ptx` converts one entry, with no memory limit")
    }))
}

/// Returns the note for entries that were skipped because listing them is slow.
pub(super) fn skipped_note(chosen: &[Vec<usize>]) -> Diagnostic {
    not_listed(chosen.iter().map(Vec::len).sum())
        .note("each takes a link of its own, the first time")
        .help("add --kind ltoir to search them")
}

pub(super) fn no_linker_note(chosen: &[Vec<usize>], error: &ToolError) -> Diagnostic {
    not_listed(chosen.iter().map(Vec::len).sum())
        .note(error.to_string())
        .help("only nvJitLink can tell what LTO-IR defines; `fatscope setup` installs it")
}

fn not_listed(count: usize) -> Diagnostic {
    let entries = text::count(count, "LTO-IR entry");
    let message = format!("the functions of {entries} were left out");
    Diagnostic::new(Severity::Note, DiagnosticCode::OpaqueEntries, message)
}
