//! What a project's commands would run, and whether the user has agreed to that.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::programs::{self, CodeLocation};
use super::{CompileCommand, Project};
use crate::model::{Diagnostic, DiagnosticCode, shell, text};
use crate::platform::{self, RealPath};
use crate::store::{self, SaveError};

const VERSION: u32 = 1;

/// The build folders whose commands need trust in this process, each with the answer given in it.
/// `--trust` and a pasted command add no folder.
static ANSWERS: Mutex<BTreeMap<String, TrustReview>> = Mutex::new(BTreeMap::new());
/// The Python sources that the user has trusted in this process, and whether `--trust` covers all.
static TRUSTED_PYTHON: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
static TRUSTS_ALL_PYTHON: AtomicBool = AtomicBool::new(false);
static HAS_REFUSED: AtomicBool = AtomicBool::new(false);

/// The programs and the unusual flags of some commands, which the user is asked to trust.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct TrustReview {
    /// The fingerprint of each program by path, since a replaced file needs new trust.
    programs: BTreeMap<String, String>,
    flags: BTreeSet<String>,
    /// The fingerprints of all code that the programs lead to. Older trust files lack them.
    reachable: Option<BTreeMap<String, String>>,
    /// The reachable files that differ from the last answer and are not among the programs.
    #[serde(skip)]
    changed: Vec<String>,
}

/// The content of `trust.json` in the user's settings folder.
#[derive(Default, Serialize, Deserialize)]
struct TrustFile {
    version: u32,
    folders: BTreeMap<String, TrustReview>,
}

impl CompileCommand {
    /// Fails with the programs and flags that the user has not trusted. Call this before each run,
    /// since a program can change after the user has agreed to it.
    pub fn check_trust(&self) -> Result<(), Vec<String>> {
        if let Some(estimate) = &self.estimate {
            return estimate.check_trust();
        }
        let answers = all_answers();
        if answers.is_empty() {
            return Ok(());
        }
        let needed = TrustReview::of(&[self]);
        let differences = answers.iter().map(|answer| answer.lacks(&needed));
        let fewest = differences.min_by_key(Vec::len).unwrap_or_default();
        if fewest.is_empty() {
            return Ok(());
        }
        HAS_REFUSED.store(true, Ordering::Relaxed);
        Err(fewest)
    }

    fn unusual_flags(&self) -> Vec<String> {
        let mut words = self.unusual.clone();
        for (name, value) in &self.environment {
            // The flags in these two variables have been parsed, and the variables emptied.
            let is_read = matches!(name.as_str(), "NVCC_PREPEND_FLAGS" | "NVCC_APPEND_FLAGS");
            if !is_read || !value.is_empty() {
                words.push(format!("{name}={value}"));
            }
        }
        if self.launcher().len() > 1 {
            words.push(self.launcher().join(" "));
        }
        // nvcc puts the host compiler's name into a shell command as it is.
        if let Some(name) = &self.host_compiler
            && !shell::is_safe_value(name.as_ref())
        {
            words.push(format!("-ccbin={name}"));
        }
        words
    }
}

/// Returns true once after [`CompileCommand::check_trust`] has failed on any thread.
pub(crate) fn take_trust_refusal() -> bool {
    HAS_REFUSED.swap(false, Ordering::Relaxed)
}

/// A source changes with every save, so the answer is about its path and not its content.
fn python_key(source: &Path) -> Option<String> {
    Some(format!("import {}", source.real_path().ok()?.display()))
}

pub(crate) fn is_python_trusted(source: &Path) -> bool {
    let trusted = TRUSTED_PYTHON
        .lock()
        .unwrap_or_else(PoisonError::into_inner);
    TRUSTS_ALL_PYTHON.load(Ordering::Relaxed)
        || python_key(source)
            .is_some_and(|key| trusted.contains(&key) || TrustFile::answer_for(&key).is_some())
}

pub(crate) fn trust_all_python() {
    TRUSTS_ALL_PYTHON.store(true, Ordering::Relaxed);
}

/// Stores the user's approval. It holds in this process even if storing it fails.
pub(crate) fn remember_python_trust(source: &Path) -> Result<(), SaveError> {
    let Some(key) = python_key(source) else {
        return Ok(());
    };
    let mut trusted = TRUSTED_PYTHON
        .lock()
        .unwrap_or_else(PoisonError::into_inner);
    trusted.insert(key.clone());
    TrustFile::update(key, |_| {})
}

fn session_answers() -> MutexGuard<'static, BTreeMap<String, TrustReview>> {
    ANSWERS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Returns all answers. It rereads the trust file, as the user may have answered in another
/// terminal.
fn all_answers() -> Vec<TrustReview> {
    let in_session = session_answers().clone();
    let stored = in_session.keys().filter_map(|at| TrustFile::answer_for(at));
    stored.chain(in_session.values().cloned()).collect()
}

impl TrustReview {
    fn of(commands: &[&CompileCommand]) -> Self {
        let locations: BTreeSet<CodeLocation> = commands
            .par_iter()
            .flat_map_iter(|command| command.code_locations())
            .collect();
        let flags = commands.iter().flat_map(|command| command.unusual_flags());
        Self {
            programs: programs::fingerprint_named(&locations),
            flags: flags.collect(),
            reachable: Some(programs::fingerprint_reachable(locations)),
            changed: Vec::new(),
        }
    }

    pub fn programs(&self) -> impl Iterator<Item = &String> {
        self.programs.keys().chain(&self.changed)
    }

    pub fn flags(&self) -> impl ExactSizeIterator<Item = &String> {
        self.flags.iter()
    }

    /// Returns the flags and paths of `needed` that this answer does not cover.
    fn lacks(&self, needed: &Self) -> Vec<String> {
        let mut lacking: BTreeSet<&String> = needed.flags.difference(&self.flags).collect();
        let mut lists = vec![(&self.programs, &needed.programs)];
        lists.extend(self.reachable.as_ref().zip(needed.reachable.as_ref()));
        for (agreed, current) in lists {
            let paths = current.keys();
            lacking.extend(paths.filter(|path| agreed.get(*path) != current.get(*path)));
        }
        lacking.into_iter().cloned().collect()
    }

    /// Returns the error for an untrusted project, for use when the user cannot be asked.
    pub fn refusal(&self, project: &Project) -> Diagnostic {
        let path = project.path.display();
        let message = format!("{path} is not trusted yet, so its commands were not run");
        let programs = text::list(self.programs(), 20);
        let mut diagnostic = Diagnostic::error(DiagnosticCode::UntrustedProject, message);
        diagnostic.notes.push(format!("they would run {programs}"));
        if !self.flags.is_empty() {
            let flags = text::list(&self.flags, 20);
            diagnostic = diagnostic.note(format!("their unusual flags are {flags}"));
        }
        diagnostic
            .help("if you would run this build yourself, add --trust, or answer once in a terminal")
    }
}

impl TrustFile {
    fn path() -> io::Result<PathBuf> {
        let folder = platform::settings_folder()
            .filter(|folder| folder.is_absolute())
            .ok_or(io::Error::other("there is no home folder"))?;
        Ok(folder.join("trust.json"))
    }

    fn answer_for(folder: &str) -> Option<TrustReview> {
        let text = store::read_text(&Self::path().ok()?).ok()?;
        Self::parse(&text).ok()?.folders.remove(folder)
    }

    fn update(folder: String, edit: impl FnOnce(&mut TrustReview)) -> Result<(), SaveError> {
        let path = Self::path().map_err(SaveError::at("trust.json".as_ref()))?;
        store::create_parent_folder(&path)?;
        store::update(&path, |old| {
            let mut trusted = Self::parse(old)?;
            trusted.version = VERSION;
            edit(trusted.folders.entry(folder).or_default());
            Ok(serde_json::to_string_pretty(&trusted)? + "\n")
        })
    }

    fn parse(text: &str) -> io::Result<Self> {
        if text.is_empty() {
            return Ok(Self::default());
        }
        let trusted: Self = serde_json::from_str(text)?;
        match trusted.version {
            VERSION => Ok(trusted),
            _ => Err(io::Error::other("it is from a newer fatscope")),
        }
    }
}

impl Project {
    /// Returns what the user must approve before `commands` may run, if anything. It covers the
    /// whole project, so that they are asked only once.
    pub fn pending_review<'a>(
        &self,
        commands: impl Iterator<Item = &'a CompileCommand>,
    ) -> Option<TrustReview> {
        // A command that the user typed needs no approval.
        if self.is_pasted() {
            return None;
        }
        let folder = self.trust_key();
        let in_session = session_answers().entry(folder.clone()).or_default().clone();
        let mut stored = TrustFile::answer_for(&folder).unwrap_or_default();
        let mut commands: Vec<&CompileCommand> = commands.collect();
        let needed = TrustReview::of(&commands);
        let is_stored = stored.lacks(&needed).is_empty();
        if in_session.lacks(&needed).is_empty() || (is_stored && stored.reachable.is_some()) {
            return None;
        }
        let units = self.steps.units.par_iter();
        let others: Vec<_> = units.filter_map(|unit| unit.read(true).ok()).collect();
        commands.extend(others.iter().map(|(command, _)| command));
        let mut review = TrustReview::of(&commands);
        if is_stored {
            // An older release's answer stays valid, and gains the fingerprints that it lacks.
            stored.reachable = review.reachable;
            let _ = self.remember_trust(&stored);
            return None;
        }
        let mut changed = stored.lacks(&review);
        changed.retain(|item| !review.programs.contains_key(item) && !review.flags.contains(item));
        review.changed = changed;
        Some(review)
    }

    /// Stores the user's approval. It holds in this process even if storing it fails. A trust file
    /// that cannot be parsed is left as it is.
    pub fn remember_trust(&self, review: &TrustReview) -> Result<(), SaveError> {
        let folder = self.trust_key();
        session_answers().insert(folder.clone(), review.clone());
        TrustFile::update(folder, |answer| *answer = review.clone())
    }

    /// Adds all commands to the stored answer, because the user has just run them.
    pub(super) fn trust_all(&self) -> Result<(), SaveError> {
        let units = self.steps.units.par_iter();
        let commands: Vec<_> = units.filter_map(|unit| unit.read(true).ok()).collect();
        let ran = TrustReview::of(&Vec::from_iter(commands.iter().map(|(command, _)| command)));
        TrustFile::update(self.trust_key(), |answer| {
            answer.programs.extend(ran.programs);
            answer.flags.extend(ran.flags);
            let reachable = answer.reachable.get_or_insert_default();
            reachable.extend(ran.reachable.into_iter().flatten());
        })
    }

    /// A folder can have both build files and a capture, and each has its own answer.
    fn trust_key(&self) -> String {
        match self.captured_program {
            Some(_) => format!("captured in {}", self.folder().display()),
            None => self.folder().display().to_string(),
        }
    }
}
