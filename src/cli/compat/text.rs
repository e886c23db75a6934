//! `compat` for people: a matrix of libraries and GPUs, then the kernels that are worth a look.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use crate::cli::messages::{BAD, FAINT, STRONG};
use crate::cli::stdout::{self, Out};
use crate::engine::compat::GpuCheck;
use crate::inspect::coverage::{Runs, Tally, driver_in_words};
use crate::listing::{Table, table};
use crate::model::text;

/// Kernels listed per status, without `--all`.
const SAMPLE: usize = 10;

/// `checks` has each file for each of `gpus` GPUs.
pub(super) fn print(checks: &[GpuCheck], gpus: usize, all: bool) -> io::Result<()> {
    let mut out = Out::new();
    if gpus > 1 || checks.iter().any(|check| !check.libraries().is_empty()) {
        matrix(&mut out, checks, gpus)?;
    }
    for check in checks {
        kernels(&mut out, check, all)?;
    }
    out.finish()
}

fn matrix(out: &mut Out, checks: &[GpuCheck], gpus: usize) -> io::Result<()> {
    let mut rows: Vec<(String, Vec<Tally>)> = Vec::new();
    for file in checks.chunks(gpus) {
        let tallies = file.iter().map(|check| check.coverage.tally());
        rows.push((file[0].file.path.display().to_string(), tallies.collect()));
        let libraries: Vec<_> = file.iter().map(GpuCheck::libraries).collect();
        for name in BTreeSet::from_iter(libraries.iter().flat_map(BTreeMap::keys)) {
            let tallies = libraries
                .iter()
                .map(|own| own.get(name).copied().unwrap_or_default());
            rows.push((format!("  {name}"), tallies.collect()));
        }
    }
    let mut table = Table::new(&rows).text("", |(name, _)| name);
    for (gpu, check) in checks.iter().take(gpus).enumerate() {
        table = table.text(check.gpu.to_string(), move |(_, tallies)| {
            cell(&tallies[gpu])
        });
    }
    out.table(table, 0)?;
    out.plain("")
}

/// The worst that can be said.
fn cell(tally: &Tally) -> String {
    let some = |count: usize, words: &str| match count == tally.total() {
        true => words.to_owned(),
        false => format!("{} {words}", text::number(count)),
    };
    if tally.total() == 0 {
        "-".to_owned()
    } else if tally.none > 0 {
        some(tally.none, "no code")
    } else if tally.unknown > 0 {
        some(tally.unknown, "unknown")
    } else if tally.jit > 0 {
        some(tally.jit, "JIT")
    } else if tally.stubs > 0 {
        format!("SASS, {}", text::count(tally.stubs, "stub"))
    } else {
        "SASS".to_owned()
    }
}

fn kernels(out: &mut Out, check: &GpuCheck, all: bool) -> io::Result<()> {
    let tally = check.coverage.tally();
    let kernels = &check.coverage.kernels;
    let path = check.file.path.display();
    let mut heading = format!("{path} on {}: {}", check.gpu, tally.summary());
    if let Some(cuda) = tally.needs_cuda {
        heading += &format!("; needs {}", driver_in_words(cuda));
    }
    out.line(if tally.none > 0 { BAD } else { STRONG }, &heading)?;

    let mut shown = Vec::new();
    let mut start = 0;
    for group in kernels.chunk_by(|a, b| (a.runs, a.stub.is_some()) == (b.runs, b.stub.is_some())) {
        let count = match (group[0].runs, group[0].stub) {
            _ if all || kernels.len() <= SAMPLE => group.len(),
            (Runs::Sass, None) => 0,
            _ => group.len().min(SAMPLE),
        };
        shown.extend(start..start + count as u32);
        start += group.len() as u32;
    }
    if shown.is_empty() {
        return Ok(());
    }
    let table = table::coverage(check.file, check.index, kernels, &shown);
    out.table(table, stdout::name_width(62))?;
    if shown.len() < kernels.len() {
        let hidden = text::number(kernels.len() - shown.len());
        out.line(FAINT, &format!("and {hidden} more; --all lists them"))?;
    }
    Ok(())
}
