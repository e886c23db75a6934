//! A recorded job's replay, held against what the program got.

use crate::compile::Fidelity;
use crate::link::{Prepared, recorded};
use crate::model::{Code, CodeKind, Diagnostic, Severity, text};
use crate::project::{Ending, Recorded, Tool};
use crate::toolkit::{Context, packages};
use crate::{inspect, store};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Replay {
    EqualBytes,
    SameCode,
    /// It fails, as it did in the program.
    FailsAlike,
    /// The program has no result to compare with.
    NoResult,
    Changed,
    Differs,
}

impl Replay {
    pub fn slug(self) -> &'static str {
        match self {
            Self::EqualBytes => "equal",
            Self::SameCode => "same-code",
            Self::FailsAlike => "fails-alike",
            Self::NoResult => "no-result",
            Self::Changed => "changed",
            Self::Differs => "differs",
        }
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::EqualBytes => "the same bytes as the program's",
            Self::SameCode => "the same code as the program's",
            Self::FailsAlike => "fails, as in the program",
            Self::NoResult => "no result of the program's to compare with",
            Self::Changed => "changed since it was recorded",
            Self::Differs => "not what the program got",
        }
    }
}

/// `None` for a set that is from no recording.
pub(super) fn judge(
    prepared: &Prepared,
    is_sound: bool,
    context: Context,
) -> Option<(Replay, Vec<Diagnostic>)> {
    let (plan, job) = (&prepared.plan, prepared.plan.set.recorded.as_ref()?);
    let is_edited = prepared
        .compiled
        .iter()
        .any(|compiled| compiled.fidelity == Some(Fidelity::Changed));
    let fidelity = match () {
        () if is_edited || (!plan.is_unlinked() && plan.flags() != job.flags) => {
            Some(Fidelity::Changed)
        }
        () if plan.is_unlinked() => prepared
            .compiled
            .first()
            .and_then(|compiled| compiled.fidelity),
        () => compare_output(prepared, job, context),
    };
    let replay = match (fidelity, job.ending) {
        (Some(Fidelity::Changed), _) => Replay::Changed,
        (_, Ending::Failed | Ending::Crashed) if !is_sound => Replay::FailsAlike,
        (_, Ending::Failed) | (Some(Fidelity::Differs), _) => Replay::Differs,
        (Some(Fidelity::EqualBytes), _) => Replay::EqualBytes,
        (Some(Fidelity::SameCode), _) => Replay::SameCode,
        (None, _) => Replay::NoResult,
    };
    let mut diagnostics = vec![verdict(prepared, job, replay)];
    let unused = prepared
        .compiled
        .iter()
        .filter(|compiled| compiled.fidelity == Some(Fidelity::Differs) && !plan.is_unlinked());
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
    Some((replay, diagnostics))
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

fn verdict(prepared: &Prepared, job: &Recorded, replay: Replay) -> Diagnostic {
    let (here, theirs) = (&prepared.plan.linker, job.tool.with(job.version));
    let what = if prepared.plan.is_unlinked() {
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
    let is_same_tool = here.name() == job.tool.name();
    if is_same_tool && job.version.is_none_or(|version| version == here.version) {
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
