//! The tables and the summary of a recording's jobs and kernels.

use std::time::Duration;

use super::{TableBuilder, TextRole};
use crate::model::instances::InstanceNames;
use crate::model::launch::shape_name;
use crate::model::{name, text};
use crate::project::RecordedStatus;
use crate::recording::{JobKind, JobRow, RanKernel, RanShape, Recording};

fn duration(milliseconds: f64) -> String {
    text::duration(Duration::try_from_secs_f64(milliseconds / 1000.0).unwrap_or_default())
}

pub(crate) fn table<'a>(
    recording: &'a Recording,
    rows: &'a [JobRow],
    shown: &'a [u32],
) -> TableBuilder<'a, JobRow> {
    let job = |row: &JobRow| &recording.entries[row.entry];
    TableBuilder::of_selection(rows, shown)
        .number("at", move |row| {
            format!("{:.1} s", job(row).started_ms / 1000.0)
        })
        .on_screen(7, 1, |_| TextRole::Faint)
        .text("job", move |row| job(row).kind.slug())
        .on_screen(7, 0, |_| TextRole::Plain)
        .text("tool", move |row| {
            job(row).tool.with_version(job(row).version)
        })
        .on_screen(14, 1, |_| TextRole::Faint)
        .text("arch", move |row| text::or_dash(job(row).arch))
        .on_screen(7, 0, |_| TextRole::Plain)
        .text("status", move |row| job(row).status.slug())
        .on_screen(10, 0, move |row| match job(row).status {
            RecordedStatus::Ok => TextRole::Good,
            RecordedStatus::Unfinished => TextRole::Warning,
            _ => TextRole::Error,
        })
        .number("count", |row| match row.count {
            ..=1 => String::new(),
            count => format!("{count}×"),
        })
        .on_screen(5, 0, |_| TextRole::Warning)
        .number("time", |row| duration(row.elapsed_ms))
        .on_screen(7, 0, |_| TextRole::Plain)
        .name("what", |row, _| description(row))
        .on_screen(0, 0, |_| TextRole::Strong)
}

pub(crate) fn description(row: &JobRow) -> String {
    let title = text::truncate(&row.title, 200);
    match (row.variant, row.difference) {
        (Some(number), Some(difference)) => {
            format!("{title}  (variant {number}, with {difference})")
        }
        (Some(number), None) => format!("{title}  (variant {number})"),
        (None, Some(difference)) => format!("{title}  (again, with {difference})"),
        (None, None) => title,
    }
}

/// Formats a kernel's time, which may be far below a millisecond.
fn kernel_time(milliseconds: f64) -> String {
    match milliseconds {
        ..1.0 => format!("{:.1} µs", milliseconds * 1000.0),
        ..1000.0 => format!("{milliseconds:.2} ms"),
        _ => format!("{:.2} s", milliseconds / 1000.0),
    }
}

/// Defines the table of the kernels that ran, each with the shape that took most of its time.
pub(crate) fn kernel_table<'a>(
    recording: &'a Recording,
    names: &'a InstanceNames,
    shown: &'a [u32],
) -> TableBuilder<'a, RanKernel> {
    let total: f64 = recording.kernels.iter().map(|it| it.total_ms).sum();
    let of_shape = |describe: fn(&RanShape) -> String| {
        move |kernel: &RanKernel| kernel.shapes.first().map(describe).unwrap_or_default()
    };
    TableBuilder::of_selection(&recording.kernels, shown)
        .number("total", |kernel| kernel_time(kernel.total_ms))
        .on_screen(9, 0, |_| TextRole::Plain)
        .number("share", move |kernel| {
            text::percent((kernel.total_ms * 1e6) as u64, (total * 1e6) as u64)
        })
        .on_screen(5, 1, |_| TextRole::Faint)
        .number("launches", |kernel| text::number(kernel.launches as usize))
        .on_screen(8, 0, |_| TextRole::Plain)
        .number("mean", |kernel| {
            kernel_time(kernel.total_ms / kernel.launches.max(1) as f64)
        })
        .on_screen(9, 0, |_| TextRole::Plain)
        .text("grid", of_shape(|shape| shape_name(&shape.grid)))
        .on_screen(10, 2, |_| TextRole::Type)
        .text("block", of_shape(|shape| shape_name(&shape.block)))
        .on_screen(7, 1, |_| TextRole::Type)
        .number(
            "dynamic",
            of_shape(|shape| shape.dynamic_shared.to_string()),
        )
        .on_screen(7, 2, |_| TextRole::Plain)
        .number("regs", |kernel| kernel.registers)
        .on_screen(4, 2, |_| TextRole::Plain)
        .name("kernel", move |kernel, width| {
            let remark = remark_on(recording, kernel);
            let room = width.saturating_sub(remark.len()).max(width / 2);
            names
                .label(&name::demangle(&kernel.name))
                .fit_without_parameters(room)
                + &remark
        })
        .on_screen(0, 0, |_| TextRole::Strong)
}

fn remark_on(recording: &Recording, kernel: &RanKernel) -> String {
    match (recording.variant_of(&kernel.code), kernel.is_uncertain) {
        _ if kernel.code.is_none() => "  (no code)".to_owned(),
        (Some(number), false) => format!("  (variant {number})"),
        (Some(number), true) => format!("  (probably variant {number})"),
        (None, _) => String::new(),
    }
}

/// Lists a kernel's shapes, like `12× <<<64×2, 128, 0>>> in 1.20 ms`.
pub(crate) fn describe_shapes(kernel: &RanKernel) -> String {
    let shapes = kernel.shapes.iter().map(|shape| {
        let [grid, block] = [shape.grid, shape.block].map(|sizes| shape_name(&sizes));
        let (count, shared) = (text::number(shape.launches as usize), shape.dynamic_shared);
        format!(
            "{count}× <<<{grid}, {block}, {shared}>>> in {}",
            kernel_time(shape.total_ms)
        )
    });
    text::list(shapes, 4)
}

/// Formats a summary like `2 compiles in 80 ms, 1 link in 21 ms; 1 failed; 2 repeats took 40 ms`.
pub(crate) fn summary(recording: &Recording, rows: &[JobRow]) -> String {
    let entries = &recording.entries;
    let mut totals = Vec::new();
    for kind in [JobKind::Compile, JobKind::Link, JobKind::Load] {
        let jobs = entries
            .iter()
            .filter(|entry| entry.kind == kind && !entry.further_form);
        if let count @ 1.. = jobs.clone().count() {
            let time = duration(jobs.map(|entry| entry.elapsed_ms).sum());
            totals.push(format!("{} in {time}", text::count(count, kind.slug())));
        }
    }
    if let count @ 1.. = recording.kernels.len() {
        let time = kernel_time(recording.kernels.iter().map(|it| it.total_ms).sum());
        totals.insert(
            0,
            format!("{} that ran for {time}", text::count(count, "kernel")),
        );
    }
    let mut summary = totals.join(", ");
    if summary.is_empty() {
        return "no compile, link or load".to_owned();
    }
    for ending in [
        RecordedStatus::Failed,
        RecordedStatus::Crashed,
        RecordedStatus::Unfinished,
    ] {
        if let count @ 1.. = entries.iter().filter(|job| job.status == ending).count() {
            summary += &format!("; {} {}", text::number(count), ending.slug());
        }
    }
    if let repeats @ 1.. = entries.len() - rows.len() {
        let wasted = rows
            .iter()
            .map(|row| row.elapsed_ms - entries[row.entry].elapsed_ms);
        let wasted = duration(wasted.sum());
        summary += &format!("; {} took {wasted}", text::count(repeats, "repeat"));
    }
    summary
}
