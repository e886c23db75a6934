//! `fatscope replay`.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use serde::Serialize;

use super::args::ReplayArgs;
use super::result::{CommandResult, CommandStatus};
use super::signals::InterruptListener;
use super::stdout::BufferedStdout;
use super::{json, messages};
use crate::engine::{self, BuildOutput, BuildRequest, ReplayVerdict};
use crate::listing::TableBuilder;
use crate::model::{Diagnostic, DiagnosticCode, text};
use crate::platform::parallel;
use crate::project::set_file;
use crate::recording::Recording;
use crate::toolkit::ToolContext;

#[derive(Serialize)]
struct ReplayedJobJson<'a> {
    set: &'a str,
    kind: &'static str,
    replay: &'static str,
}

pub(super) fn replay_set(set: &Path, context: ToolContext) -> Result<BuildOutput, Diagnostic> {
    let request = BuildRequest::link(set_file::load(set)?);
    Ok(engine::build(&request, Default::default(), context)?)
}

pub(super) fn run(arguments: &ReplayArgs) -> CommandResult {
    let recording = Recording::open(&arguments.recording)?;
    let interrupt = InterruptListener::listen()?;
    let rows = recording.rows();
    let entries: Vec<_> = rows
        .iter()
        .map(|row| &recording.entries[row.entry])
        .filter_map(|entry| Some((entry, entry.set.as_deref()?)))
        .collect();
    let mut toolkits = HashMap::new();
    for (entry, _) in &entries {
        if let Entry::Vacant(slot) = toolkits.entry(entry.version) {
            let choice = arguments.tools.choice().or_preferring(entry.version);
            slot.insert(arguments.tools.find_toolkit(&choice, &interrupt)?);
        }
    }
    let bar = messages::progress_bar(entries.len() as u64).with_message("Replaying");
    let results = parallel::map(&entries, |(entry, set)| {
        let path = recording.folder.join(set);
        interrupt.cancel.check().ok()?;
        let (replay, mut problems) = match replay_set(&path, toolkits[&entry.version].context()) {
            Ok(output) => (output.replay, output.diagnostics),
            Err(problem) => (None, vec![problem]),
        };
        bar.inc(1);
        problems.retain(|diagnostic| {
            replay.is_none() || diagnostic.code == DiagnosticCode::ReplayDiffers
        });
        for diagnostic in &mut problems {
            diagnostic.message = format!("{}: {}", path.display(), diagnostic.message);
        }
        Some((replay.unwrap_or(ReplayVerdict::Differs), problems))
    });
    drop(bar);
    interrupt.cancel.check()?;

    let (replays, problems): (Vec<ReplayVerdict>, Vec<_>) = results.into_iter().flatten().unzip();
    let diagnostics = [recording.notes.clone(), problems.concat()].concat();
    let rows: Vec<_> = entries.iter().zip(&replays).collect();
    if arguments.json {
        let jobs = rows.iter().map(|((entry, set), replay)| ReplayedJobJson {
            set,
            kind: entry.kind.slug(),
            replay: replay.slug(),
        });
        json::print_field(&diagnostics, "jobs", json::StreamedArray(jobs))?;
    } else {
        let mut out = BufferedStdout::new();
        let table = TableBuilder::new(&rows)
            .text("set", |((_, set), _)| set)
            .text("replay", |(_, replay)| replay.description());
        out.table(table, 0)?;
        let mut counts = BTreeMap::<ReplayVerdict, usize>::new();
        for &replay in &replays {
            *counts.entry(replay).or_default() += 1;
        }
        let counts: Vec<_> = counts
            .iter()
            .map(|(replay, &count)| format!("{} {}", text::number(count), replay.slug()))
            .collect();
        let total = text::count(replays.len(), "job");
        out.heading(&format!("{total}: {}", counts.join(", ")))?;
        out.finish()?;
    }
    messages::report(&diagnostics);
    Ok(CommandStatus::of(&diagnostics).fail_if(replays.contains(&ReplayVerdict::Differs)))
}
