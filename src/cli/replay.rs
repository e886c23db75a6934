//! `fatscope replay`.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use serde::Serialize;

use super::args::ReplayArgs;
use super::json::verdict::VerdictJson;
use super::result::{CommandResult, CommandStatus};
use super::signals::InterruptListener;
use super::stdout::BufferedStdout;
use super::{json, messages};
use crate::engine::{self, BuildOutput, BuildRequest, ReplayVerdict};
use crate::listing::TableBuilder;
use crate::model::{CheckVerdict, Diagnostic, DiagnosticCode, text};
use crate::platform::parallel;
use crate::project::set_file;
use crate::recording::{JobEntry, JobKind, Recording};
use crate::toolkit::ToolContext;

#[derive(Serialize)]
struct ReplayedJobJson<'a> {
    set: &'a str,
    kind: &'static str,
    replay: &'static str,
}

#[derive(Serialize)]
struct ReplayJson<'a> {
    jobs: Vec<ReplayedJobJson<'a>>,
    verdict: VerdictJson,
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
        let is_fatal = replay.is_none_or(|replay| replay == ReplayVerdict::NoResult);
        problems.retain(|diagnostic| {
            (is_fatal && diagnostic.is_error()) || diagnostic.code == DiagnosticCode::ReplayDiffers
        });
        if problems.is_empty() {
            problems.extend(replay.and_then(|replay| not_compared(entry, replay)));
        }
        for diagnostic in &mut problems {
            diagnostic.message = format!("{}: {}", path.display(), diagnostic.message);
        }
        Some((replay.unwrap_or(ReplayVerdict::Differs), problems))
    });
    drop(bar);
    interrupt.cancel.check()?;

    let (replays, problems): (Vec<ReplayVerdict>, Vec<_>) = results.into_iter().flatten().unzip();
    let mut diagnostics = [recording.notes.clone(), problems.concat()].concat();
    let all = rows.iter().map(|row| &recording.entries[row.entry]);
    diagnostics.extend(all.filter_map(without_set));
    let compared = replays.iter().filter(|replay| replay.is_comparison());
    let verdict = CheckVerdict::new((compared.count(), "job"), &[], &diagnostics)
        .fail_if(replays.contains(&ReplayVerdict::Differs));
    let rows: Vec<_> = entries.iter().zip(&replays).collect();
    if arguments.json {
        let jobs = rows.iter().map(|((entry, set), replay)| ReplayedJobJson {
            set,
            kind: entry.kind.slug(),
            replay: replay.slug(),
        });
        let body = ReplayJson {
            jobs: jobs.collect(),
            verdict: VerdictJson::from(&verdict),
        };
        json::print(&diagnostics, body)?;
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
    messages::verdict(&verdict);
    Ok(CommandStatus::of(&diagnostics).fail_if(!verdict.is_pass()))
}

/// Warns about a job that was run again, but not compared with a result that the program had.
fn not_compared(job: &JobEntry, replay: ReplayVerdict) -> Option<Diagnostic> {
    let message = match replay {
        ReplayVerdict::Changed => {
            "not compared, as it has been edited since it was recorded".into()
        }
        ReplayVerdict::NoResult => {
            let output = job.output.as_ref()?;
            format!("not compared, as its recorded result, {output}, cannot be read")
        }
        _ => return None,
    };
    Some(Diagnostic::warning(DiagnosticCode::NotChecked, message))
}

/// Warns about a compile or a link that has no link set. A load has nothing to run again.
fn without_set(job: &JobEntry) -> Option<Diagnostic> {
    let (kind, title) = (job.kind.slug(), job.title());
    let message = format!("the {kind} of {title} was not replayed, as it has no link set");
    (job.set.is_none() && job.kind != JobKind::Load)
        .then(|| Diagnostic::warning(DiagnosticCode::NotChecked, message))
}
