//! Says what a capture did not see, so that a clean result claims no more than it covers.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::capture::{CapturedProcess, CommandCapture};
use crate::model::capture_roles::ProcessRole;
use crate::model::{Diagnostic, DiagnosticCode, Severity, text};
use crate::platform;

/// Why the work of a program was not seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum UnseenReason {
    StaticLinker,
    StaticProgram,
    ClearedEnvironment,
    Bazel,
    /// The program has a server or a container do the work.
    OtherHost,
    InnerCapture,
}

impl UnseenReason {
    fn note_and_help(self) -> (&'static str, &'static str) {
        match self {
            Self::StaticLinker => (
                "it is a statically linked linker, so its arguments and inputs are unknown",
                "link once with the system's GNU ld: add -fuse-ld=bfd to the link command",
            ),
            Self::StaticProgram => (
                "it is statically linked, so it cannot load the recording library",
                "use a dynamically linked build of it",
            ),
            Self::ClearedEnvironment => (
                "it was started with a cleared environment, as under `env -i`, or is setuid, as sudo is",
                "pass LD_AUDIT, FATSCOPE_JOURNAL and FATSCOPE_CAPTURE on to it, or put `fatscope explain --` directly before it",
            ),
            Self::Bazel => (
                "Bazel runs its actions in a server and a sandbox, with a cleared environment",
                "run `bazel --batch build --spawn_strategy=local --action_env=LD_AUDIT --action_env=FATSCOPE_JOURNAL --action_env=FATSCOPE_CAPTURE …`",
            ),
            Self::OtherHost => (
                "it hands its work to a server, a container or another machine",
                "build without it, or run `fatscope explain` where the work is done",
            ),
            Self::InnerCapture => (
                "it ran under another fatscope, which captured it instead",
                "read what that fatscope reported, or remove it from the command",
            ),
        }
    }

    fn describe(self, diagnostic: Diagnostic) -> Diagnostic {
        let (note, help) = self.note_and_help();
        diagnostic.note(note).help(help)
    }
}

pub(crate) fn unseen_failure(process: &CapturedProcess, reason: UnseenReason) -> Diagnostic {
    let ending = process
        .ended
        .map_or("failed".to_owned(), |(_, exit)| exit.to_string());
    let message = format!("{} {ending}, and what it did was not seen", process.name());
    reason.describe(Diagnostic::error(DiagnosticCode::NotCaptured, message))
}

/// Returns one diagnostic for each reason. It is a warning if a build may have gone unchecked.
pub(crate) fn unseen_programs(
    capture: &CommandCapture,
    unseen: &[(usize, UnseenReason)],
) -> Vec<Diagnostic> {
    let mut groups: BTreeMap<UnseenReason, (BTreeSet<&str>, bool)> = BTreeMap::new();
    for &(index, reason) in unseen {
        let process = &capture.processes[index];
        let is_command = process.id == capture.processes[0].id;
        let matters = is_command || process.role() != ProcessRole::Other;
        // A static helper such as ldconfig starts nothing and loads nothing.
        if matters || reason != UnseenReason::StaticProgram {
            let (names, any_matters) = groups.entry(reason).or_default();
            names.insert(process.name());
            *any_matters |= matters && reason != UnseenReason::OtherHost;
        }
    }
    let mut diagnostics = Vec::new();
    for (reason, (names, matters)) in groups {
        let severity = if matters {
            Severity::Warning
        } else {
            Severity::Note
        };
        let message = format!(
            "the work of {} was not seen or checked",
            text::list(names, 4)
        );
        diagnostics.push(reason.describe(Diagnostic::new(
            severity,
            DiagnosticCode::NotCaptured,
            message,
        )));
    }
    diagnostics
}

/// Reports lost records, and a build that had nothing to do.
pub(crate) fn coverage_notes(capture: &CommandCapture) -> Option<Diagnostic> {
    if capture.has_lost_records {
        let message = "some steps or files of the command were not seen";
        let warning = Diagnostic::warning(DiagnosticCode::NotCaptured, message)
            .note("fatscope's journal is incomplete: the disk was full, or a process was killed while it wrote");
        return Some(warning.help(platform::advice_on_temporary_folder()));
    }
    let counts = capture.step_counts();
    let built = counts.compiles + counts.device_links + counts.host_links;
    if !capture.exit.is_success() || built + counts.unseen > 0 {
        return None;
    }
    let rebuild = capture
        .processes
        .iter()
        .find_map(|process| match process.role() {
            ProcessRole::CMake if process.arguments.iter().any(|it| it == "--build") => {
                Some("add --clean-first to `cmake --build`")
            }
            ProcessRole::Make => Some("run `make -B`"),
            ProcessRole::JobRunner if process.name() == "ninja" => {
                Some("run `ninja -t clean` first")
            }
            ProcessRole::PythonBuild => Some("remove the `build` folder first"),
            _ => None,
        })?;
    let message = "the build compiled and linked nothing, so no link was checked";
    let help = format!(
        "if it is up to date, {rebuild}; or check what it has built with `fatscope explain FILE...`"
    );
    Some(Diagnostic::new(Severity::Note, DiagnosticCode::NothingBuilt, message).help(help))
}
