//! `fatscope extract`.

use super::inspect_args::ExtractArgs;
use super::json::extract::ExtractedJson;
use super::json::{self, InEntryJson};
use super::opened_files::OpenedFiles;
use super::result::CommandResult;
use super::signals::InterruptListener;
use super::stdout::BufferedStdout;
use crate::inspect::extract::{self, EntryNamer};
use crate::model::{Cancelled, Diagnostic, DiagnosticCode};

pub(super) fn run(arguments: &ExtractArgs) -> CommandResult {
    let mut opened = OpenedFiles::open(&arguments.common, arguments.filter.requirements())?;
    opened.cancel = InterruptListener::listen()?.cancel;
    let select = |file| arguments.filter.select(file);
    let chosen: Vec<_> = opened.files.iter().map(select).collect();
    let mut written = Vec::new();
    let mut problems = Vec::new();
    let mut namer = EntryNamer::default();
    opened.with_progress(&chosen, |scan| {
        for (place, (file, entries)) in opened.files.iter().zip(&chosen).enumerate() {
            let results =
                extract::write(file, entries, &namer.names(file), &arguments.output, scan)?;
            for (&entry, result) in entries.iter().zip(results) {
                match result {
                    Ok(path) => written.push(((place, entry), path.display().to_string())),
                    // A full disk would otherwise be reported once per entry.
                    Err(problem)
                        if problem.code == DiagnosticCode::CannotWrite && problems.len() >= 3 => {}
                    Err(problem) => problems.push(problem),
                }
            }
        }
        Ok::<_, Cancelled>(())
    })?;
    opened.diagnostics.extend(problems);
    if written.is_empty() && !opened.has_errors() {
        let error = Diagnostic::error(DiagnosticCode::NoMatch, "there is no such entry to extract");
        let help = "`fatscope list FILE` shows the entries";
        opened.diagnostics.push(error.help(help));
    }

    if arguments.common.json {
        let placed = written.into_iter().map(|(position, path)| {
            let entry = opened.entry(position);
            let kind = entry.kind.slug();
            let arch = entry.arch;
            InEntryJson::new(ExtractedJson { path, kind, arch }, entry)
        });
        json::print_field(&opened.diagnostics, "extracted", placed.collect::<Vec<_>>())?;
    } else {
        let mut out = BufferedStdout::new();
        for (_, path) in &written {
            out.plain(path)?;
        }
        out.finish()?;
    }
    opened.finish()
}
