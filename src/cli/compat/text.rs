//! `compat` for people: a matrix of libraries and GPUs, then the kernels that are worth a look.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use anstyle::Style;

use super::check::Check;
use crate::cli::messages;
use crate::cli::stdout::{self, Out};
use crate::inspect::coverage::{Kernel, Runs, Tally, driver_in_words};

use crate::model::{name, text};

/// Kernels listed per status, without `--all`.
const SAMPLE: usize = 10;

/// `checks` has each file for each of `gpus` GPUs.
pub(super) fn print(checks: &[Check], gpus: usize, all: bool) -> io::Result<()> {
    let mut out = Out::new();
    if gpus > 1 || checks.iter().any(|check| !check.libraries().is_empty()) {
        matrix(&mut out, checks, gpus)?;
    }
    checks
        .iter()
        .try_for_each(|check| kernels(&mut out, check, all))?;
    out.finish()
}

fn matrix(out: &mut Out, checks: &[Check], gpus: usize) -> io::Result<()> {
    let heading = checks.iter().take(gpus).map(|check| check.gpu.to_string());
    let mut rows = vec![Vec::from_iter([String::new()].into_iter().chain(heading))];
    for file in checks.chunks(gpus) {
        let own = file.iter().map(|check| cell(&check.coverage.tally()));
        rows.push(
            [file[0].file.path.display().to_string()]
                .into_iter()
                .chain(own)
                .collect(),
        );
        let libraries = Vec::from_iter(file.iter().map(Check::libraries));
        for name in BTreeSet::from_iter(libraries.iter().flat_map(BTreeMap::keys)) {
            let cells = libraries
                .iter()
                .map(|own| cell(&own.get(name).copied().unwrap_or_default()));
            rows.push([format!("  {name}")].into_iter().chain(cells).collect());
        }
    }
    out.grid(&rows)?;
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

fn kernels(out: &mut Out, check: &Check, all: bool) -> io::Result<()> {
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

    let sample = |group: &'_ [Kernel]| match (group[0].runs, group[0].stub) {
        _ if all || kernels.len() <= SAMPLE => group.len(),
        (Runs::Sass, None) => 0,
        _ => group.len().min(SAMPLE),
    };
    let groups = kernels.chunk_by(|a, b| (a.runs, a.stub.is_some()) == (b.runs, b.stub.is_some()));
    let shown: Vec<&Kernel> = groups.flat_map(|group| &group[..sample(group)]).collect();
    if shown.is_empty() {
        return Ok(());
    }
    let width = stdout::name_width(62);
    let cells = |kernel: &&Kernel| {
        [
            kernel.runs.title().to_owned(),
            kernel.how(check.file),
            kernel
                .largest_block
                .map(|threads| threads.to_string())
                .unwrap_or_default(),
            check
                .file
                .entry(kernel.entry)
                .member
                .name
                .clone()
                .unwrap_or_default(),
            name::shorten(kernel.name(check.index).readable(), width),
        ]
    };
    out.table(
        ["runs as", "from", ">largest block", "member", "kernel"],
        &shown,
        cells,
    )?;
    match kernels.len() - shown.len() {
        0 => Ok(()),
        rest => out.line(
            messages::FAINT,
            &format!("and {} more; --all lists them", text::number(rest)),
        ),
    }
}
