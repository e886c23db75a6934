//! Repeats the loads of a captured process in the model, to find out why one of them failed.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::facts::{Interposition, LoadFacts, LoadMoment};
use super::file::is_stub;
use super::file_cache::LoadableFiles;
use super::interposition::interpositions;
use super::neighbours::{folders_of, gather_facts, libraries_in};
use super::process::{LoadOutcome, ProcessModel, RTLD_NOLOAD};
use super::search::LoaderSettings;
use crate::model::capture::{CapturedLoad, CapturedProcess, CommandCapture, ProcessKind};
use crate::platform::ProcessExit;

/// The loader ends a process with this status when it cannot bind a call.
const LOOKUP_FAILED: ProcessExit = ProcessExit::Status(127);

/// A failed load can end in `SIGABRT` or `SIGSEGV`. Other signals come from outside.
const CRASHES: [u8; 2] = [6, 11];

/// The loads that went wrong in a process that failed.
#[derive(Default)]
pub(crate) struct FailedLoads {
    /// The load after which the process did nothing but end, or the stubs that it ran with.
    pub fatal: Option<LoadFacts>,
    /// The last failed load, if the process may have done without it.
    pub survived: Option<LoadFacts>,
}

struct Replay<'a> {
    model: ProcessModel<'a>,
    startup: LoadOutcome,
    /// The position of the last `dlopen` that failed for good, and the model just after it.
    failure: Option<(usize, ProcessModel<'a>, LoadOutcome)>,
    interpositions: Vec<Interposition>,
}

/// `folders` are more places in which to look for a library that has what is missing.
pub(crate) fn replay_failure(
    files: &LoadableFiles,
    capture: &CommandCapture,
    step: usize,
    folders: &[PathBuf],
) -> FailedLoads {
    let process = &capture.processes[step];
    let settings = settings_of(process);
    let mut found = FailedLoads::default();
    let was_stopped =
        matches!(process.ended, Some((_, ProcessExit::Signal(it))) if !CRASHES.contains(&it));
    let Some(replay) = replay(files, &settings, process).filter(|_| !was_stopped) else {
        return found;
    };
    let facts = |model: &ProcessModel, outcome, root: &Path, moment| {
        gather_facts(
            model,
            outcome,
            &process.directory.join(root),
            moment,
            || {
                let mut places =
                    Vec::from_iter(process.arguments.iter().map(|it| process.absolute(it)));
                places.retain(|path| path.is_file());
                places.extend(folders_of(model));
                places.extend(capture.lineage(step).map(|it| it.directory.clone()));
                places.extend_from_slice(folders);
                libraries_in(files, &places)
            },
        )
    };
    let program = &process.program;
    if process.startup_libraries.is_none() && replay.startup.has_failed() {
        let outcome = without_lazy_names(replay.startup);
        found.fatal = Some(facts(&replay.model, outcome, program, LoadMoment::Startup));
        return found;
    }
    if process.ended.is_some_and(|(_, exit)| exit == LOOKUP_FAILED) {
        let mut outcome = LoadOutcome::default();
        outcome
            .unresolved
            .extend(replay.model.unresolved_from(0, false));
        if !outcome.unresolved.is_empty() {
            found.fatal = Some(facts(&replay.model, outcome, program, LoadMoment::LazyCall));
            return found;
        }
    }
    if let Some((position, model, outcome)) = replay.failure {
        let root = model
            .loaded
            .get(outcome.first_new)
            .map(|it| it.path.clone());
        let root = root.unwrap_or_else(|| process.loads[position].name.clone().into());
        let failed = facts(
            &model,
            without_lazy_names(outcome),
            &root,
            LoadMoment::Dlopen,
        );
        let went_on = process.loads[position + 1..].iter().any(is_own_work);
        match went_on || is_probe(&failed) {
            true => found.survived = Some(failed),
            false => found.fatal = Some(failed),
        }
    }
    if found.fatal.is_none() {
        let ran = facts(
            &replay.model,
            LoadOutcome::default(),
            program,
            LoadMoment::Startup,
        );
        found.fatal = Some(ran).filter(|ran| !ran.stubs.is_empty());
    }
    found
}

/// Returns what is wrong in the processes whose loads succeeded.
pub(crate) fn replay_success(files: &LoadableFiles, capture: &CommandCapture) -> Vec<LoadFacts> {
    let mut seen = HashSet::new();
    let mut found = Vec::new();
    for process in &capture.processes {
        let opened = process.loads.iter().flat_map(|load| &load.opened);
        let libraries = process.startup_libraries.iter().flatten().chain(opened);
        let paths = libraries
            .chain([&process.program])
            .map(|it| process.directory.join(it));
        let paths: Vec<PathBuf> = paths.collect();
        if process.startup_libraries.is_none() || !seen.insert(paths.clone()) {
            continue;
        }
        let with_code = paths.iter().filter(|path| files.has_device_code(path));
        if with_code.count() < 2 && !paths.iter().any(|path| is_stub(path)) {
            continue;
        }
        let settings = settings_of(process);
        if let Some(replay) = replay(files, &settings, process) {
            let nothing = LoadOutcome::default();
            let moment = LoadMoment::Startup;
            let mut facts =
                gather_facts(&replay.model, nothing, &process.program, moment, Vec::new);
            facts.interpositions = replay.interpositions;
            found.push(facts);
        }
    }
    found
}

pub(super) fn settings_of(process: &CapturedProcess) -> LoaderSettings {
    LoaderSettings::new(&process.directory, |name| {
        process.variable(name).map(str::to_owned)
    })
}

fn replay<'a>(
    files: &'a LoadableFiles,
    settings: &'a LoaderSettings,
    process: &'a CapturedProcess,
) -> Option<Replay<'a>> {
    let program = files.open(&process.program).ok();
    let program = program.filter(|_| process.kind == ProcessKind::Program)?;
    let mut model = ProcessModel::new(files, settings);
    model.observed = process.startup_libraries.as_deref().unwrap_or_default();
    let startup = model.start(&process.program, program);
    let mut found = interpositions(&model, 0);
    let mut failure = None;
    for (position, load) in process.loads.iter().enumerate() {
        if load.flags & RTLD_NOLOAD != 0 && model.index_of(&load.name).is_none() {
            continue;
        }
        let caller = load
            .caller
            .as_ref()
            .and_then(|it| model.index_of(&it.to_string_lossy()));
        let mut attempt = model.clone();
        attempt.observed = &load.opened;
        let outcome = attempt.open(&load.name, load.flags, caller);
        // A program that does not call `dlerror` leaves no sign that a load failed.
        if load.has_failed || outcome.has_failed() {
            let is_missing = outcome.first_new == attempt.loaded.len();
            // A library that exists and fails says more than a later search for an optional one.
            if outcome.has_failed() && !(is_missing && failure.as_ref().is_some_and(has_root)) {
                failure = Some((position, attempt, outcome));
            }
        } else {
            found.extend(interpositions(&attempt, outcome.first_new));
            model = attempt;
        }
    }
    // Packages often try again once they have loaded what was missing.
    let failure = failure.filter(|it| model.index_of(&process.loads[it.0].name).is_none());
    Some(Replay {
        model,
        startup,
        failure,
        interpositions: found,
    })
}

fn has_root((_, model, outcome): &(usize, ProcessModel, LoadOutcome)) -> bool {
    outcome.first_new < model.loaded.len()
}

fn without_lazy_names(mut outcome: LoadOutcome) -> LoadOutcome {
    outcome.unresolved.retain(|name| !name.is_lazy);
    outcome
}

/// Python loads modules of its own library to print a traceback, which is no sign that it goes on.
fn is_own_work(load: &CapturedLoad) -> bool {
    !load.has_failed && !load.opened.is_empty() && !load.name.contains("/lib-dynload/")
}

/// Programs ask for optional libraries all the time, so one that is nowhere proves nothing.
fn is_probe(facts: &LoadFacts) -> bool {
    facts.missing.iter().any(|missing| {
        let mut copies = facts.neighbours.iter().filter(|it| !it.is_stub);
        missing.needed_by.is_none()
            && missing.rejected.is_empty()
            && !copies.any(|file| file.is_called(&missing.name))
    })
}
