//! `fatscope extract`.

use anstyle::Style;

use super::inspect_args::ExtractArgs;
use super::json::extract::{ExtractJson, Written};
use super::json::{self, Placed};
use super::opened_files::OpenedFiles;
use super::result::CommandResult;
use super::signals::Interrupt;
use super::stdout::Out;
use crate::inspect::extract::{self, Namer};
use crate::model::{Code, Diagnostic};

pub(super) fn run(arguments: &ExtractArgs) -> CommandResult {
    let mut opened = OpenedFiles::open(&arguments.report, arguments.filter.need())?;
    opened.cancel = Interrupt::listen()?.cancel;
    let chosen: Vec<Vec<usize>> = opened
        .files
        .iter()
        .map(|file| arguments.filter.select(file))
        .collect();
    let (mut written, mut problems) = (Vec::new(), Vec::new());
    let mut namer = Namer::default();
    opened.with_progress(&chosen, |scan| {
        for (place, (file, entries)) in opened.files.iter().zip(&chosen).enumerate() {
            let results =
                extract::write(file, entries, &namer.names(file), &arguments.output, scan)?;
            for (&entry, result) in entries.iter().zip(results) {
                match result {
                    Ok(path) => written.push((place, entry, path.display().to_string())),
                    // A full disk would otherwise be reported once per entry.
                    Err(problem) if problem.code == Code::CannotWrite && problems.len() >= 3 => {}
                    Err(problem) => problems.push(problem),
                }
            }
        }
        Ok::<_, crate::model::Cancelled>(())
    })?;
    opened.diagnostics.extend(problems);
    if written.is_empty() && !opened.diagnostics.iter().any(Diagnostic::is_error) {
        let diagnostic = Diagnostic::error(Code::NoMatch, "there is no such entry to extract");
        opened
            .diagnostics
            .push(diagnostic.help("`fatscope list FILE` shows the entries"));
    }

    if arguments.report.json {
        let placed = written.into_iter().map(|(file, entry, path)| {
            let entry = opened.files[file].entry(entry);
            Placed::new(
                Written {
                    path,
                    kind: entry.kind.slug(),
                    arch: entry.arch,
                },
                entry,
            )
        });
        json::print(
            &opened.diagnostics,
            ExtractJson {
                extracted: placed.collect(),
            },
        )?;
    } else {
        let mut out = Out::new();
        written
            .iter()
            .try_for_each(|(.., path)| out.line(Style::new(), path))?;
        out.finish()?;
    }
    opened.conclude()
}
