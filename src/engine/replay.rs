//! A recorded job's replay, held against what the program got.

use super::{BuildOutput, Replay};
use crate::compile::Fidelity;
use crate::link::{Prepared, recorded};
use crate::model::{Code, CodeKind, Diagnostic, Severity, text};
use crate::project::{Ending, Recorded, Tool};
use crate::toolkit::{Context, packages};
use crate::{inspect, store};

/// Adds the verdict of the replay to the output of a recorded job.
pub(super) fn judge(output: &mut BuildOutput, context: Context) {
    let Some(job) = output.request.set.recorded.clone() else {
        return;
    };
    let mut fidelities = output.sources().iter().map(|source| source.fidelity);
    let is_edited = fidelities.any(|fidelity| fidelity == Some(Fidelity::Changed));
    let fidelity = match output.link() {
        _ if is_edited => Some(Fidelity::Changed),
        None => output.compiled().and_then(|source| source.fidelity),
        Some(link) if link.plan.flags() != job.flags => Some(Fidelity::Changed),
        Some(link) => compare_output(link, &job, context),
    };
    let replay = match (fidelity, job.ending) {
        (Some(Fidelity::Changed), _) => Replay::Changed,
        (_, Ending::Failed | Ending::Crashed) if !output.is_successful() => Replay::FailsAlike,
        (_, Ending::Failed) | (Some(Fidelity::Differs), _) => Replay::Differs,
        (Some(Fidelity::EqualBytes), _) => Replay::EqualBytes,
        (Some(Fidelity::SameCode), _) => Replay::SameCode,
        (None, _) => Replay::NoResult,
    };
    let mut diagnostics = vec![verdict(output, &job, replay)];
    let unused = output
        .sources()
        .iter()
        .filter(|compiled| compiled.fidelity == Some(Fidelity::Differs) && !output.is_compile());
    diagnostics.extend(unused.filter_map(|compiled| {
        let (source, path) = (compiled.command.recorded()?, &compiled.file.path);
        let message = format!(
            "{} does not give the program's code here, so the recorded bytes were linked",
            path.display()
        );
        let note = format!(
            "the program had {}, and this is {}; once it is edited, it is compiled all the same",
            source.tool.with(source.version),
            compiled.compiler
        );
        Some(
            Diagnostic::new(Severity::Note, Code::SourceNotUsed, message)
                .note(note)
                .about(path),
        )
    }));
    output.replay = Some(replay);
    output.diagnostics.append(&mut diagnostics);
    output.diagnostics.sort_by_key(|one| one.severity);
}

/// `None` if the program has no output.
fn compare_output(prepared: &Prepared, job: &Recorded, context: Context) -> Option<Fidelity> {
    let theirs = store::read_bytes(job.output.as_ref()?).ok()?;
    let kind = inspect::open_bytes("output".as_ref(), theirs.clone().into())
        .ok()
        .and_then(|file| Some(file.entries.first()?.kind));
    let kind = kind.unwrap_or(CodeKind::Ptx);
    let ours = prepared
        .is_ready()
        .then(|| prepared.plain(recorded::output_of(kind), context).ok())
        .flatten();
    Some(ours.map_or(Fidelity::Differs, |ours| {
        recorded::compare(kind, prepared.plan.arch, [&theirs, &ours], context)
    }))
}

fn verdict(output: &BuildOutput, job: &Recorded, replay: Replay) -> Diagnostic {
    let (here, theirs) = (&output.tool, job.tool.with(job.version));
    let what = if output.is_compile() {
        "compile"
    } else {
        "link"
    };
    let message = match (replay, job.ending) {
        (Replay::Changed, _) => format!("this {what} has been changed since it was recorded"),
        (_, Ending::Crashed) => format!("the program ended inside {theirs}, during this {what}"),
        (_, Ending::Unfinished) => format!("the program never finished this {what}"),
        (Replay::Differs, Ending::Failed) => {
            format!("this {what} failed in the program, and does not fail here")
        }
        _ => format!("the replay: {}", replay.words()),
    };
    if !matches!(replay, Replay::Differs | Replay::SameCode) {
        return Diagnostic::new(Severity::Note, Code::Replayed, message);
    }
    let mut diagnostic = match replay {
        Replay::Differs => Diagnostic::warning(Code::ReplayDiffers, message),
        _ => Diagnostic::new(Severity::Note, Code::Replayed, message),
    };
    if !job.left_out.is_empty() {
        diagnostic = diagnostic.note(format!(
            "the program also passed {}, which a set cannot hold",
            text::list(&job.left_out, 6)
        ));
    }
    let is_same_tool = here.name == job.tool.name();
    if is_same_tool
        && job
            .version
            .is_none_or(|version| version == here.library.version)
    {
        let paths = "its bytes differ in what names a file or a line";
        return diagnostic.note(if replay == Replay::SameCode { paths } else { "the tool is the same: the set's inputs may have been changed, or the code holds a header's path" });
    }
    diagnostic = diagnostic.note(format!("the program had {theirs}, and this is {here}"));
    match job.version {
        _ if job.tool == Tool::Driver => diagnostic.help("replay it on a machine with that driver"),
        Some(version)
            if is_same_tool && packages::has_tool(version, job.tool == Tool::NvJitLink) =>
        {
            diagnostic.help(format!(
                "run `fatscope setup --cuda {version}`, which is then used for it"
            ))
        }
        Some(_) if is_same_tool => diagnostic
            .help("activate the program's own environment, or name its toolkit with --toolkit DIR"),
        _ => diagnostic,
    }
}
