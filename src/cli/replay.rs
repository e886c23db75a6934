//! `fatscope replay`.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use serde::Serialize;

use super::args::ReplayArgs;
use super::result::{CommandResult, Status};
use super::signals::Interrupt;
use super::stdout::Out;
use super::{json, messages};
use crate::engine::{self, BuildOutput, BuildRequest, Replay};
use crate::listing::Table;
use crate::model::{Code, Diagnostic, text};
use crate::platform::parallel;
use crate::project::set_file;
use crate::recording::Recording;
use crate::toolkit::Context;

#[derive(Serialize)]
struct Replayed<'a> {
    set: &'a str,
    kind: &'static str,
    replay: &'static str,
}

#[derive(Serialize)]
struct ReplayJson<'a> {
    jobs: Vec<Replayed<'a>>,
}

pub(super) fn one(set: &Path, context: Context) -> Result<BuildOutput, Diagnostic> {
    let request = BuildRequest::link(set_file::load(set)?);
    Ok(engine::build(&request, Default::default(), context)?)
}

pub(super) fn run(arguments: &ReplayArgs) -> CommandResult {
    let (recording, interrupt) = (Recording::open(&arguments.recording)?, Interrupt::listen()?);
    let distinct = recording
        .rows()
        .into_iter()
        .map(|row| &recording.entries[row.entry]);
    let entries = Vec::from_iter(distinct.filter_map(|entry| Some((entry, entry.set.as_deref()?))));
    let mut toolkits = HashMap::new();
    for (entry, _) in &entries {
        if let std::collections::hash_map::Entry::Vacant(place) = toolkits.entry(entry.version) {
            place.insert(arguments.tools.toolkit_of(
                &arguments.tools.choice().or_preferring(entry.version),
                &interrupt,
            )?);
        }
    }
    let bar = messages::progress_bar(entries.len() as u64).with_message("Replaying");
    let results = parallel::map(&entries, |(entry, set)| {
        let path = recording.folder.join(set);
        let report = interrupt
            .cancel
            .check()
            .ok()
            .map(|()| one(&path, toolkits[&entry.version].context()))?;
        bar.inc(1);
        let (replay, mut said) = report.map_or_else(
            |problem| (None, vec![problem]),
            |report| (report.replay, report.diagnostics),
        );
        said.retain(|diagnostic| replay.is_none() || diagnostic.code == Code::ReplayDiffers);
        said.iter_mut().for_each(|diagnostic| {
            diagnostic.message = format!("{}: {}", path.display(), diagnostic.message)
        });
        Some((replay.unwrap_or(Replay::Differs), said))
    });
    drop(bar);
    interrupt.cancel.check()?;

    let (replays, said): (Vec<Replay>, Vec<_>) = results.into_iter().flatten().unzip();
    let diagnostics = [recording.notes.clone(), said.concat()].concat();
    let rows = Vec::from_iter(entries.iter().zip(&replays));
    if arguments.json {
        let jobs = rows.iter().map(|((entry, set), replay)| Replayed {
            set,
            kind: entry.kind.slug(),
            replay: replay.slug(),
        });
        json::print(
            &diagnostics,
            ReplayJson {
                jobs: jobs.collect(),
            },
        )?;
    } else {
        let (mut out, mut counts) = (Out::new(), BTreeMap::<Replay, usize>::new());
        let table = Table::new(&rows)
            .text("set", |((_, set), _)| set)
            .text("replay", |(_, replay)| replay.words());
        out.table(table, 0)?;
        replays
            .iter()
            .for_each(|&replay| *counts.entry(replay).or_default() += 1);
        let counts = Vec::from_iter(
            counts
                .iter()
                .map(|(replay, &count)| format!("{} {}", text::number(count), replay.slug())),
        );
        out.line(
            messages::STRONG,
            &format!(
                "{}: {}",
                text::count(replays.len(), "job"),
                counts.join(", ")
            ),
        )?;
        out.finish()?;
    }
    messages::report(&diagnostics);
    Ok(
        Status::of(&diagnostics).max(if replays.contains(&Replay::Differs) {
            Status::InputAtFault
        } else {
            Status::Done
        }),
    )
}
