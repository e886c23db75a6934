//! The jobs of a recording as rows.

use std::time::Duration;

use super::{Role, Span};
use crate::model::text;
use crate::project::Ending;
use crate::recording::{Kind, Recording, Row};

pub(crate) const HEADINGS: [&str; 8] = [
    "at", "job", "tool", "arch", "status", "count", "time", "what",
];

fn duration(milliseconds: f64) -> String {
    text::duration(Duration::try_from_secs_f64(milliseconds / 1000.0).unwrap_or_default())
}

pub(crate) fn cells(recording: &Recording, row: &Row) -> [Span; 8] {
    let entry = &recording.entries[row.entry];
    let status = match entry.status {
        Ending::Ok => Role::Good,
        Ending::Unfinished => Role::Warning,
        _ => Role::Error,
    };
    let difference = row
        .difference
        .map(|words| format!("  (again, with {words})"))
        .unwrap_or_default();
    [
        Role::Faint.span(format!("{:.1} s", entry.started_ms / 1000.0)),
        Role::Plain.span(entry.kind.slug()),
        Role::Faint.span(entry.tool.with(entry.version)),
        Role::Plain.span(text::figure(entry.arch)),
        status.span(entry.status.slug()),
        Role::Warning.span(if row.count > 1 {
            format!("{}×", row.count)
        } else {
            String::new()
        }),
        Role::Plain.span(duration(row.elapsed_ms)),
        Role::Strong.span(text::truncate(&row.title, 200) + &difference),
    ]
}

/// `2 compiles in 80 ms, 1 link in 21 ms; 1 failed; repeats took 40 ms`.
pub(crate) fn summary(recording: &Recording, rows: &[Row]) -> String {
    let of_kind = |kind: Kind| {
        let times = Vec::from_iter(
            recording
                .entries
                .iter()
                .filter(|entry| entry.kind == kind)
                .map(|entry| entry.elapsed_ms),
        );
        (!times.is_empty()).then(|| {
            format!(
                "{} in {}",
                text::count(times.len(), kind.slug()),
                duration(times.iter().sum())
            )
        })
    };
    let mut words = Vec::from_iter(
        [Kind::Compile, Kind::Link, Kind::Load]
            .into_iter()
            .filter_map(of_kind),
    )
    .join(", ");
    if words.is_empty() {
        return "no compile, link or load".to_owned();
    }
    for ending in [Ending::Failed, Ending::Crashed, Ending::Unfinished] {
        let count = recording
            .entries
            .iter()
            .filter(|entry| entry.status == ending)
            .count();
        words.extend((count > 0).then(|| format!("; {} {}", text::number(count), ending.slug())));
    }
    let wasted = rows
        .iter()
        .map(|row| row.elapsed_ms - recording.entries[row.entry].elapsed_ms)
        .sum();
    let repeats = recording.entries.len() - rows.len();
    words.extend((repeats > 0).then(|| {
        format!(
            "; {} took {}",
            text::count(repeats, "repeat"),
            duration(wasted)
        )
    }));
    words
}
