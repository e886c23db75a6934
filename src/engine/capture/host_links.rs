//! Explains the host links of a captured command.

use std::path::{Path, PathBuf};

use crate::explain::host_link::diagnose_host_link;
use crate::host_link::HostLinkExaminer;
use crate::model::capture::{CapturedProcess, CommandCapture};
use crate::model::{Diagnostic, DiagnosticCode};
use crate::platform::{ProcessExit, RealPath};
use crate::project::DeviceLink;

pub(super) struct HostLinkDiagnosis<'a> {
    capture: &'a CommandCapture,
    examiner: HostLinkExaminer<'a>,
    /// The errors of the links that succeeded, each with the real path of its output.
    doomed: Vec<(PathBuf, Diagnostic)>,
}

impl<'a> HostLinkDiagnosis<'a> {
    pub fn new(capture: &'a CommandCapture) -> Self {
        let examiner = HostLinkExaminer::new(capture);
        let mut doomed = Vec::new();
        for facts in examiner.doomed_links() {
            let output = facts.output.path.real_path().unwrap_or_default();
            let errors = diagnose_host_link(&facts).into_iter();
            doomed.extend(errors.map(|error| (output.clone(), error)));
        }
        Self {
            capture,
            examiner,
            doomed,
        }
    }

    /// Explains a failed link, or a step that failed because an earlier link was doomed.
    pub fn explain_step(&self, step: usize) -> Vec<Diagnostic> {
        let process = &self.capture.processes[step];
        let Some(facts) = self.examiner.failed_link(step) else {
            let doomed = self.doomed.iter();
            let fatal = doomed.filter(|(output, error)| self.was_ended_by(process, output, error));
            return fatal.map(|(_, error)| error.clone()).collect();
        };
        let mut diagnostics = diagnose_host_link(&facts);
        for (output, error) in &self.doomed {
            if facts.doomed_libraries.contains(output) {
                diagnostics.push(error.clone());
            }
        }
        diagnostics
    }

    /// Explains a failed nvlink whose inputs would link, were it not for an earlier device link.
    pub fn explain_device_link(&self, step: usize) -> Vec<Diagnostic> {
        let nvlink = &self.capture.processes[step];
        let link = DeviceLink::of_process(&nvlink.program, &nvlink.arguments, &nvlink.directory);
        let files = link.map(|link| link.files).unwrap_or_default();
        diagnose_host_link(&self.examiner.failed_device_link(step, &files))
    }

    /// Returns the mistakes of the build that leave these names of a program or a shared library
    /// undefined. This is empty if the command did not link the file, or if its link was right.
    pub fn explain_unbound_names(&self, file: &Path, names: &[&str]) -> Vec<Diagnostic> {
        let facts = self.examiner.unbound_names(file, names);
        facts.as_ref().map(diagnose_host_link).unwrap_or_default()
    }

    /// Adds the errors of the links that succeeded, unless a failed step has reported them.
    pub fn add_doomed_links(&self, diagnostics: &mut Vec<Diagnostic>) {
        for (_, error) in &self.doomed {
            let is_same =
                |other: &Diagnostic| other.code == error.code && other.input == error.input;
            if !diagnostics.iter().any(is_same) {
                diagnostics.push(error.clone());
            }
        }
    }

    fn was_ended_by(&self, process: &CapturedProcess, output: &Path, error: &Diagnostic) -> bool {
        let opened = process.loads.iter().flat_map(|load| &load.opened);
        let startup = process.startup_libraries.iter().flatten();
        let mut files = opened.chain(startup).chain([&process.program]);
        let has_used = files.any(|file| {
            self.examiner.linked_original(&process.directory.join(file)) == Some(output)
        });
        let exit = process.ended.map(|(_, exit)| exit);
        has_used
            && (error.code != DiagnosticCode::HostCallsDeviceFunction
                || exit == Some(ProcessExit::Status(1)))
    }
}
