//! Joins the model of the loader with its rules, for captured commands and for files.

use std::env::consts::OS;
use std::path::{Path, PathBuf};

use crate::explain::loader::{
    LoaderWording, explain_interpositions, explain_load, explain_survey, loaded_stubs,
};
use crate::loader::{self, LoadableFiles};
use crate::model::capture::CommandCapture;
use crate::model::{Diagnostic, DiagnosticCode, Severity};
use crate::toolkit::{self, Toolchain};

/// The loads of one captured command. Each file is read once for all of its processes.
pub(crate) struct CapturedLoads<'a> {
    capture: &'a CommandCapture,
    files: LoadableFiles,
    directory: PathBuf,
    toolkit_folders: Vec<PathBuf>,
}

pub(crate) struct FileVerdict {
    /// The number of programs and libraries that were checked.
    pub checked: usize,
    pub diagnostics: Vec<Diagnostic>,
}

impl<'a> CapturedLoads<'a> {
    pub fn new(capture: &'a CommandCapture, toolchain: &Toolchain) -> Self {
        let first = capture.processes.first();
        Self {
            capture,
            files: LoadableFiles::default(),
            directory: first.map(|it| it.directory.clone()).unwrap_or_default(),
            toolkit_folders: library_folders(toolchain),
        }
    }

    fn wording(&self) -> LoaderWording<'_> {
        LoaderWording {
            directory: &self.directory,
            capture: Some(self.capture),
        }
    }

    /// Returns an error if a load made this process fail, and a note for a load that may have.
    /// `in_link` gives the mistakes of the link that left some names of a file undefined.
    pub fn explain_failure(
        &self,
        step: usize,
        in_link: impl Fn(&Path, &[&str]) -> Vec<Diagnostic>,
    ) -> Vec<Diagnostic> {
        let wording = self.wording();
        let loads = loader::replay_failure(&self.files, self.capture, step, &self.toolkit_folders);
        let mut diagnostics = Vec::new();
        if let Some(facts) = &loads.fatal {
            for problem in explain_load(facts, &wording) {
                let names = Vec::from_iter(problem.symbols.iter().map(String::as_str));
                let file = problem
                    .input
                    .as_deref()
                    .filter(|_| may_be_link_mistake(&problem));
                let mistakes = file.map(|file| in_link(file, &names)).unwrap_or_default();
                match mistakes.iter().any(Diagnostic::is_error) {
                    true => diagnostics.extend(mistakes),
                    false => diagnostics.push(problem),
                }
            }
            if diagnostics.is_empty() {
                diagnostics.extend(loaded_stubs(facts, true, &wording));
            }
        }
        for mut problem in loads
            .survived
            .iter()
            .flat_map(|it| explain_load(it, &wording))
        {
            problem.severity = Severity::Note;
            let note = "the program may not need this load, so it is not known to be the cause";
            diagnostics.push(problem.note(note));
        }
        diagnostics
    }

    /// Adds what is wrong in the files that linked and loaded without an error.
    pub fn add_silent_faults(&self, diagnostics: &mut Vec<Diagnostic>) {
        let wording = self.wording();
        let mut loads = loader::replay_success(&self.files, self.capture);
        if diagnostics
            .iter()
            .all(|it| it.code != DiagnosticCode::DriverStubLoaded)
        {
            let stubs = loads
                .iter()
                .filter_map(|it| loaded_stubs(it, false, &wording));
            diagnostics.extend(stubs.min_by_key(|diagnostic| diagnostic.severity));
        }
        let built = loader::survey_build(&self.files, self.capture);
        // No host can supply a name for the other string ABI, so the library will not load.
        let is_abi_mismatch = |it: &Diagnostic| it.code == DiagnosticCode::CxxAbiMismatch;
        if !diagnostics.iter().any(is_abi_mismatch) {
            let problems = built.iter().flat_map(|it| explain_load(it, &wording));
            diagnostics.extend(problems.filter(is_abi_mismatch));
        }
        loads.extend(built);
        let interpositions = loads.iter().flat_map(|facts| &facts.interpositions);
        diagnostics.extend(explain_interpositions(interpositions, &wording));
    }
}

/// Checks programs, libraries, packages and folders against this process's own environment.
pub(crate) fn diagnose_files(paths: &[PathBuf], toolchain: &Toolchain) -> FileVerdict {
    if OS != "linux" {
        let message = "files can be checked only on Linux, against its loader and its libraries";
        return FileVerdict {
            checked: 0,
            diagnostics: vec![Diagnostic::error(DiagnosticCode::Usage, message)],
        };
    }
    let packages = toolkit::python_package_folders;
    let survey = loader::survey_files(paths, packages, &library_folders(toolchain));
    let wording = LoaderWording {
        directory: &std::env::current_dir().unwrap_or_default(),
        capture: None,
    };
    FileVerdict {
        checked: survey.checked,
        diagnostics: explain_survey(&survey, &wording),
    }
}

/// Checks the active Python environment. Its broken packages are warnings, as fatscope works
/// without them. Only Linux has the loader that the model describes.
pub(crate) fn diagnose_python(toolchain: &Toolchain) -> Option<(Vec<PathBuf>, FileVerdict)> {
    let folders = (OS == "linux").then(toolkit::python_package_folders);
    let folders = folders.filter(|folders| !folders.is_empty())?;
    let mut verdict = diagnose_files(&folders, toolchain);
    verdict.diagnostics.retain(Diagnostic::is_error);
    for diagnostic in &mut verdict.diagnostics {
        diagnostic.severity = Severity::Warning;
    }
    Some((folders, verdict))
}

/// Returns false if the loader chose the wrong library, which the link could not know.
fn may_be_link_mistake(problem: &Diagnostic) -> bool {
    use DiagnosticCode::*;
    !problem.symbols.is_empty()
        && !matches!(
            problem.code,
            OlderLibraryLoaded | CxxAbiMismatch | SignatureMismatch
        )
}

fn library_folders(toolchain: &Toolchain) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for toolkit in toolchain.toolkits() {
        let linker = toolkit.linker.as_ref().map(|linker| &linker.path);
        let libraries = linker.into_iter().chain(&toolkit.cudadevrt);
        folders.extend(libraries.filter_map(|path| Some(path.parent()?.to_owned())));
    }
    folders
}
