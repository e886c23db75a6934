//! Compares the replay of a recorded job with the result that the program got.

use super::{BuildOutput, ReplayVerdict};
use crate::compile::ReplayFidelity;
use crate::link::{PreparedLink, recorded};
use crate::model::{CodeKind, Diagnostic, DiagnosticCode, Severity, text};
use crate::project::{RecordedResult, RecordedStatus, RecordedTool};
use crate::toolkit::{ToolContext, packages};
use crate::{inspect, store};

/// Adds the verdict of the replay to the output of a recorded job.
pub(super) fn add_verdict(output: &mut BuildOutput, context: ToolContext) {
    let Some(job) = output.request.set.recorded.clone() else {
        return;
    };
    let mut fidelities = output.sources().iter().map(|source| source.fidelity);
    let is_edited = fidelities.any(|fidelity| fidelity == Some(ReplayFidelity::Changed));
    let fidelity = match output.link() {
        _ if is_edited => Some(ReplayFidelity::Changed),
        None => output.compiled().and_then(|source| source.fidelity),
        Some(link) if link.plan.flags() != job.flags => Some(ReplayFidelity::Changed),
        Some(link) => compare_output(link, &job, context),
    };
    let replay = match (fidelity, job.ending) {
        (Some(ReplayFidelity::Changed), _) => ReplayVerdict::Changed,
        (_, RecordedStatus::Failed | RecordedStatus::Crashed) if !output.is_successful() => {
            ReplayVerdict::FailsAlike
        }
        (_, RecordedStatus::Failed) | (Some(ReplayFidelity::Differs), _) => ReplayVerdict::Differs,
        (Some(ReplayFidelity::EqualBytes), _) => ReplayVerdict::EqualBytes,
        (Some(ReplayFidelity::SameCode), _) => ReplayVerdict::SameCode,
        (None, _) => ReplayVerdict::NoResult,
    };
    let mut diagnostics = vec![verdict(output, &job, replay)];
    for compiled in output.sources() {
        if compiled.fidelity != Some(ReplayFidelity::Differs) || output.is_compile() {
            continue;
        }
        let Some(source) = compiled.command.recorded() else {
            continue;
        };
        let path = &compiled.file.path;
        let message = format!(
            "{} does not compile to the program's code here, so the recorded bytes were linked",
            path.display()
        );
        let note = format!(
            "the program used {}, and this is {}; the source is compiled anyway once you edit it",
            source.tool.with_version(source.version),
            compiled.compiler
        );
        let diagnostic = Diagnostic::new(Severity::Note, DiagnosticCode::SourceNotUsed, message);
        diagnostics.push(diagnostic.note(note).about(path));
    }
    output.replay = Some(replay);
    output.diagnostics.append(&mut diagnostics);
    output.diagnostics.sort_by_key(|one| one.severity);
}

/// Compares the link with the recorded output. Returns `None` if no output was recorded.
fn compare_output(
    prepared: &PreparedLink,
    job: &RecordedResult,
    context: ToolContext,
) -> Option<ReplayFidelity> {
    let theirs = store::read_bytes(job.output.as_ref()?).ok()?;
    let file = inspect::open_bytes("output".as_ref(), theirs.clone().into()).ok();
    let kind = file.and_then(|file| Some(file.entries.first()?.kind));
    let kind = kind.unwrap_or(CodeKind::Ptx);
    if prepared.is_ready()
        && let Ok(ours) = prepared.link_for_output(recorded::output_of(kind), context)
    {
        let arch = prepared.plan.arch;
        return Some(recorded::compare(kind, arch, [&theirs, &ours], context));
    }
    Some(ReplayFidelity::Differs)
}

fn verdict(output: &BuildOutput, job: &RecordedResult, replay: ReplayVerdict) -> Diagnostic {
    let here = &output.tool;
    let theirs = job.tool.with_version(job.version);
    let what = if output.is_compile() {
        "compile"
    } else {
        "link"
    };
    let message = match (replay, job.ending) {
        (ReplayVerdict::Changed, _) => {
            format!("this {what} has been changed since it was recorded")
        }
        (_, RecordedStatus::Crashed) => {
            format!("the program terminated inside {theirs}, during this {what}")
        }
        (_, RecordedStatus::Unfinished) => format!("the program never finished this {what}"),
        (ReplayVerdict::Differs, RecordedStatus::Failed) => {
            format!("this {what} failed in the program, and does not fail here")
        }
        _ => format!("the replay: {}", replay.description()),
    };
    let mut diagnostic = match replay {
        ReplayVerdict::Differs => Diagnostic::warning(DiagnosticCode::ReplayDiffers, message),
        ReplayVerdict::SameCode => {
            Diagnostic::new(Severity::Note, DiagnosticCode::Replayed, message)
        }
        _ => return Diagnostic::new(Severity::Note, DiagnosticCode::Replayed, message),
    };
    if !job.left_out.is_empty() {
        let options = text::list(&job.left_out, 6);
        let note = format!("the program also passed {options}, which a link set cannot store");
        diagnostic = diagnostic.note(note);
    }
    let is_same_tool = here.name == job.tool.name();
    let version_here = here.library.version;
    if is_same_tool && job.version.is_none_or(|version| version == version_here) {
        return diagnostic.note(match replay {
ReplayVerdict::SameCode => "the bytes differ only in file names and line numbers",
_ => "the tool is the same: the set's inputs may have been changed, or the code contains a header's path",
});
    }
    diagnostic = diagnostic.note(format!("the program used {theirs}, and this is {here}"));
    let is_linker = job.tool == RecordedTool::NvJitLink;
    match job.version {
        _ if job.tool == RecordedTool::Driver => {
            diagnostic.help("replay it on a machine with that driver")
        }
        Some(version) if is_same_tool && packages::can_install_tool(version, is_linker) => {
            let help = format!(
                "run `fatscope setup --cuda {version}`, and the replay will use that release"
            );
            diagnostic.help(help)
        }
        Some(_) if is_same_tool => diagnostic
            .help("activate the program's own environment, or name its toolkit with --toolkit DIR"),
        _ => diagnostic,
    }
}
