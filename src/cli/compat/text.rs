//! `compat` for people: a matrix of libraries and GPUs, then the kernels that are worth a look.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use anstyle::Style;

use crate::cli::messages;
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
    checks
        .iter()
        .try_for_each(|check| kernels(&mut out, check, all))?;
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
    out.line(Style::new(), "")
}

/// The worst that can be said.
fn cell(tally: &Tally) -> String {
    let some = |count: usize, words: &str| match count == tally.total() {
        true => words.to_owned(),
        false => format!("{} {words}", text::number(count)),
    };
    match *tally {
        _ if tally.total() == 0 => "-".to_owned(),
        Tally {
            none: count @ 1.., ..
        } => some(count, "no code"),
        Tally {
            unknown: count @ 1..,
            ..
        } => some(count, "unknown"),
        Tally {
            jit: count @ 1.., ..
        } => some(count, "JIT"),
        Tally {
            stubs: count @ 1.., ..
        } => format!("SASS, {}", text::count(count, "stub")),
        _ => "SASS".to_owned(),
    }
}

fn kernels(out: &mut Out, check: &GpuCheck, all: bool) -> io::Result<()> {
    let (tally, kernels) = (check.coverage.tally(), &check.coverage.kernels);
    let driver = tally
        .needs_cuda
        .map(|cuda| format!("; needs {}", driver_in_words(cuda)))
        .unwrap_or_default();
    let style = if tally.none > 0 {
        messages::BAD
    } else {
        messages::STRONG
    };
    out.line(
        style,
        &format!(
            "{} on {}: {}{driver}",
            check.file.path.display(),
            check.gpu,
            tally.summary()
        ),
    )?;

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
    match kernels.len() - shown.len() {
        0 => Ok(()),
        rest => out.line(
            messages::FAINT,
            &format!("and {} more; --all lists them", text::number(rest)),
        ),
    }
}
