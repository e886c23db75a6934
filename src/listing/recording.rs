//! The table and the summary of a recording's jobs.

use std::time::Duration;

use super::{TableBuilder, TextRole};
use crate::model::text;
use crate::project::RecordedStatus;
use crate::recording::{JobKind, JobRow, Recording};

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
    match row.difference {
        Some(difference) => format!("{title}  (again, with {difference})"),
        None => title,
    }
}

/// Formats a summary like `2 compiles in 80 ms, 1 link in 21 ms; 1 failed; 2 repeats took 40 ms`.
pub(crate) fn summary(recording: &Recording, rows: &[JobRow]) -> String {
    let entries = &recording.entries;
    let mut totals = Vec::new();
    for kind in [JobKind::Compile, JobKind::Link, JobKind::Load] {
        let jobs = entries.iter().filter(|entry| entry.kind == kind);
        if let count @ 1.. = jobs.clone().count() {
            let time = duration(jobs.map(|entry| entry.elapsed_ms).sum());
            totals.push(format!("{} in {time}", text::count(count, kind.slug())));
        }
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
