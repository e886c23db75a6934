//! The text output of `compat`: a matrix of libraries and GPUs, then the kernels with problems.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use crate::cli::messages::{BAD, FAINT, STRONG};
use crate::cli::stdout::{self, BufferedStdout};
use crate::engine::compat::{self, GpuCheck};
use crate::engine::gpu_survey::GpuSurvey;
use crate::inspect::coverage::{KernelCounts, RunMode, describe_driver};
use crate::listing::{TableBuilder, table};
use crate::model::instances::InstanceNames;
use crate::model::{Arch, CheckOutcome, text};

/// The maximum number of kernels that are listed for each status without `--all`.
const MAX_KERNELS: usize = 10;

/// Prints the report. `checks` holds `gpu_count` consecutive checks for each file.
pub(super) fn print(checks: &[GpuCheck], gpu_count: usize, all: bool) -> io::Result<()> {
    let mut out = BufferedStdout::new();
    if gpu_count > 1 || checks.iter().any(|check| !check.libraries().is_empty()) {
        print_matrix(&mut out, checks, gpu_count)?;
    }
    for check in checks {
        print_kernels(&mut out, check, all)?;
    }
    if checks.len() > gpu_count {
        out.plain("")?;
        let files = text::count(checks.len() / gpu_count, "file");
        for (position, first) in checks.iter().take(gpu_count).enumerate() {
            let tally = compat::total(checks[position..].iter().step_by(gpu_count));
            print_heading(&mut out, &files, first.gpu, tally)?;
        }
    }
    out.finish()
}

/// Prints a row for each GPU that is not ruled out, and then names those that are supported.
pub(super) fn print_survey(survey: &GpuSurvey) -> io::Result<()> {
    let mut out = BufferedStdout::new();
    let gpus = survey.gpus.iter();
    let rows = gpus.filter(|it| it.outcome != CheckOutcome::Fail && it.counts.total() > 0);
    let rows = Vec::from_iter(rows);
    if !rows.is_empty() {
        let table = TableBuilder::new(&rows)
            .text("GPU", |row| row.gpu)
            .text("runs as", |row| worst_status(&row.counts))
            .text("needs", |row| {
                row.counts.min_cuda.map(describe_driver).unwrap_or_default()
            })
            .text("such as", |row| row.gpu.products());
        out.table(table, 0)?;
    }
    let supported = text::list(survey.with_outcome(CheckOutcome::Pass), usize::MAX);
    if !supported.is_empty() {
        out.line(STRONG, &format!("supports {supported}"))?;
    }
    out.finish()
}

fn print_matrix(out: &mut BufferedStdout, checks: &[GpuCheck], gpu_count: usize) -> io::Result<()> {
    let mut rows: Vec<(String, Vec<KernelCounts>)> = Vec::new();
    for file in checks.chunks(gpu_count) {
        let tallies = file.iter().map(|check| check.coverage.counts());
        rows.push((file[0].file.path.display().to_string(), tallies.collect()));
        let libraries: Vec<_> = file.iter().map(GpuCheck::libraries).collect();
        for name in BTreeSet::from_iter(libraries.iter().flat_map(BTreeMap::keys)) {
            let tallies = libraries
                .iter()
                .map(|tallies| tallies.get(name).copied().unwrap_or_default());
            rows.push((format!("  {name}"), tallies.collect()));
        }
    }
    let mut table = TableBuilder::new(&rows).text("", |(name, _)| name);
    for (gpu, check) in checks.iter().take(gpu_count).enumerate() {
        table = table.text(check.gpu.to_string(), move |(_, tallies)| {
            worst_status(&tallies[gpu])
        });
    }
    out.table(table, 0)?;
    out.plain("")
}

/// Describes the worst status that any kernel in the tally has.
fn worst_status(tally: &KernelCounts) -> String {
    let describe = |count: usize, label: &str| match count == tally.total() {
        true => label.to_owned(),
        false => format!("{} {label}", text::number(count)),
    };
    if tally.total() == 0 {
        "-".to_owned()
    } else if tally.none > 0 {
        describe(tally.none, "no code")
    } else if tally.unknown > 0 {
        describe(tally.unknown, "unknown")
    } else if tally.jit > 0 {
        describe(tally.jit, "JIT")
    } else if tally.stubs > 0 {
        format!("SASS, {}", text::count(tally.stubs, "stub"))
    } else {
        "SASS".to_owned()
    }
}

fn print_heading(
    out: &mut BufferedStdout,
    subject: &str,
    gpu: Arch,
    tally: KernelCounts,
) -> io::Result<()> {
    let mut heading = format!("{subject} on {gpu}: {}", tally.summary());
    if let Some(cuda) = tally.min_cuda {
        heading += &format!("; needs {}", describe_driver(cuda));
    }
    out.line(if tally.none > 0 { BAD } else { STRONG }, &heading)
}

fn print_kernels(out: &mut BufferedStdout, check: &GpuCheck, all: bool) -> io::Result<()> {
    let kernels = &check.coverage.kernels;
    let path = check.file.path.display().to_string();
    print_heading(out, &path, check.gpu, check.coverage.counts())?;

    let mut shown = Vec::new();
    let mut start = 0;
    for group in kernels.chunk_by(|a, b| (a.runs, a.stub.is_some()) == (b.runs, b.stub.is_some())) {
        let count = match (group[0].runs, group[0].stub) {
            _ if all || kernels.len() <= MAX_KERNELS => group.len(),
            (RunMode::Sass | RunMode::Unused, None) => 0,
            _ => group.len().min(MAX_KERNELS),
        };
        shown.extend(start..start + count as u32);
        start += group.len() as u32;
    }
    if shown.is_empty() {
        return Ok(());
    }
    let name = |&row: &u32| kernels[row as usize].name(check.index).demangled();
    let instances = InstanceNames::new(shown.iter().map(name));
    let table = table::coverage(check.file, check.index, &instances, kernels, &shown);
    out.table(table, stdout::name_width(62))?;
    if shown.len() < kernels.len() {
        let hidden = text::number(kernels.len() - shown.len());
        out.line(FAINT, &format!("and {hidden} more; --all lists them"))?;
    }
    Ok(())
}
