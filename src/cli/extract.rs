//! `fatscope extract`.

use anstyle::Style;
use serde::Serialize;

use super::Outcome;
use super::inspect_args::ExtractArgs;
use super::json::{self, Placed};
use super::out::Out;
use super::signals::Interrupt;
use super::survey::Survey;
use crate::inspect::extract::{self, Namer};
use crate::model::{Arch, Code, Diagnostic};

#[derive(Serialize)]
struct Body<'a> {
    extracted: Vec<Placed<'a, Written>>,
}

#[derive(Serialize)]
struct Written {
    path: String,
    kind: &'static str,
    arch: Arch,
}

pub(super) fn run(arguments: &ExtractArgs) -> Outcome {
    let mut survey = Survey::open(&arguments.report, arguments.filter.need())?;
    survey.cancel = Interrupt::listen()?.cancel;
    let chosen: Vec<Vec<usize>> = survey
        .files
        .iter()
        .map(|file| arguments.filter.select(file))
        .collect();
    let inputs: Vec<_> = survey.files.iter().map(|file| file.path.clone()).collect();
    let (mut written, mut problems) = (Vec::new(), Vec::new());
    let mut namer = Namer::default();
    survey.with_progress(&chosen, |sweep| {
        for (place, (file, entries)) in survey.files.iter().zip(&chosen).enumerate() {
            let results = extract::write(
                file,
                entries,
                &namer.names(file),
                &arguments.output,
                &inputs,
                sweep,
            )?;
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
    survey.diagnostics.extend(problems);
    if written.is_empty() && !survey.diagnostics.iter().any(Diagnostic::is_error) {
        let diagnostic = Diagnostic::error(Code::NoMatch, "there is no such entry to extract");
        survey
            .diagnostics
            .push(diagnostic.help("`fatscope list FILE` shows the entries"));
    }

    if arguments.report.json {
        let placed = written.into_iter().map(|(file, entry, path)| {
            let entry = survey.files[file].entry(entry);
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
            &survey.diagnostics,
            Body {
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
    survey.conclude()
}
