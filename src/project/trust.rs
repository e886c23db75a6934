//! What a project's commands would run, and whether the user has agreed to that.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{CompileCommand, Compiler, Project};
use crate::model::{Code, Diagnostic, text};
use crate::platform;
use crate::store::{self, SaveError};

const VERSION: u32 = 1;
/// Enough for all of a script, and quick for a compiler.
const FINGERPRINTED: u64 = 1 << 20;

/// The programs and the unusual words of some commands.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Review {
    /// By path, with a fingerprint: another file in the same place is another program.
    programs: BTreeMap<String, String>,
    flags: BTreeSet<String>,
}

/// The user's settings file.
#[derive(Default, Serialize, Deserialize)]
struct Trusted {
    version: u32,
    folders: BTreeMap<String, Review>,
}

impl CompileCommand {
    /// The compiler and its launcher, as they are named.
    pub fn programs(&self) -> impl Iterator<Item = &String> {
        let named = match &self.compiler {
            Compiler::Named { launcher, program } => [launcher.first(), Some(program)],
            _ => [None; 2],
        };
        named.into_iter().flatten().chain(&self.host_compiler)
    }

    /// The build's own nvcc.
    pub fn named_compiler(&self) -> Option<PathBuf> {
        match &self.compiler {
            Compiler::Named { program, .. } => self.locate(program),
            _ => None,
        }
    }

    /// The file that a program's name leads to, for this command.
    pub fn locate(&self, name: &str) -> Option<PathBuf> {
        let own_path = self.environment.iter().rfind(|(name, _)| name == "PATH");
        let search = own_path
            .map(|(_, value)| value.into())
            .or_else(|| std::env::var_os("PATH"));
        let directory = super::build::tidy(&self.directory);
        // `-ccbin` may name the folder that holds the host compiler.
        let in_folder = directory.join(name).join("gcc");
        let name = if in_folder.is_file() {
            &in_folder
        } else {
            Path::new(name)
        };
        which::which_in(name, search, directory).ok()
    }
}

fn fingerprint(program: &Path) -> io::Result<String> {
    let (file, mut start) = (File::open(program)?, Vec::new());
    let size = file.metadata()?.len();
    file.take(FINGERPRINTED).read_to_end(&mut start)?;
    Ok(format!("{size}-{}", &blake3::hash(&start).to_hex()[..32]))
}

/// A program's path if it exists, or else its name.
type Programs = BTreeSet<Result<PathBuf, String>>;

fn risks_of(command: &CompileCommand) -> (Programs, BTreeSet<String>) {
    let programs = command
        .programs()
        .map(|name| command.locate(name).ok_or_else(|| name.clone()));
    let mut flags = BTreeSet::from_iter(command.unusual.iter().cloned());
    let variables = command
        .environment
        .iter()
        .filter(|(_, value)| !value.is_empty());
    flags.extend(variables.map(|(name, value)| format!("{name}={value}")));
    if let Compiler::Named { launcher, .. } = &command.compiler {
        flags.extend((launcher.len() > 1).then(|| launcher.join(" ")));
    }
    // This one goes into nvcc's shell as it is.
    let host_compiler = command.host_compiler.iter();
    let odd = host_compiler.filter(|name| !crate::model::shell::is_plain_value(name.as_ref()));
    flags.extend(odd.map(|name| format!("-ccbin={name}")));
    (programs.collect(), flags)
}

impl Review {
    pub fn of<'a>(commands: impl Iterator<Item = &'a CompileCommand>) -> Self {
        Self::of_risks(commands.map(risks_of))
    }

    fn of_risks(risks: impl Iterator<Item = (Programs, BTreeSet<String>)>) -> Self {
        let (mut programs, mut review) = (Programs::new(), Self::default());
        for (own_programs, flags) in risks {
            programs.extend(own_programs);
            review.flags.extend(flags);
        }
        review
            .programs
            .extend(programs.into_iter().map(|program| match program {
                Ok(path) => (
                    path.display().to_string(),
                    fingerprint(&path).unwrap_or_default(),
                ),
                Err(name) => (name, String::new()),
            }));
        review
    }

    pub fn programs(&self) -> impl Iterator<Item = &String> {
        self.programs.keys()
    }

    pub fn flags(&self) -> impl ExactSizeIterator<Item = &String> {
        self.flags.iter()
    }

    pub fn covers(&self, other: &Self) -> bool {
        let mut programs = other.programs.iter();
        other.flags.is_subset(&self.flags)
            && programs.all(|(path, print)| self.programs.get(path) == Some(print))
    }

    /// For where nobody can be asked.
    pub fn refusal(&self, project: &Project) -> Diagnostic {
        let message = format!(
            "{} is not trusted yet, so its commands were not run",
            project.path.display()
        );
        let mut diagnostic = Diagnostic::error(Code::UntrustedProject, message);
        diagnostic.notes.push(format!(
            "they would run {}",
            text::list(self.programs(), 20)
        ));
        if !self.flags.is_empty() {
            diagnostic.notes.push(format!(
                "their unusual flags are {}",
                text::list(&self.flags, 20)
            ));
        }
        diagnostic
            .help("if you would run this build yourself, add --trust, or answer once in a terminal")
    }
}

impl Trusted {
    fn path() -> io::Result<PathBuf> {
        let folder =
            platform::settings_folder().ok_or(io::Error::other("there is no home folder"))?;
        Ok(folder.join("trust.json"))
    }

    fn load() -> io::Result<Self> {
        Self::parse(&store::read_text(&Self::path()?)?)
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
    /// What the user has to be asked about before `commands` may run, if anything. It covers the
    /// whole project, so that they are asked only once.
    pub fn question<'a>(
        &self,
        commands: impl Iterator<Item = &'a CompileCommand>,
    ) -> Option<Review> {
        let commands = Vec::from_iter(commands);
        let needed = Review::of(commands.iter().copied());
        let folder = self.folder().display().to_string();
        let agreed = Trusted::load()
            .ok()
            .and_then(|mut trusted| trusted.folders.remove(&folder));
        // Whoever types a command means it.
        if self.is_pasted() || agreed.unwrap_or_default().covers(&needed) {
            return None;
        }
        let units = self.steps.units.par_iter();
        let all: Vec<_> = units
            .filter_map(|unit| Some(risks_of(&unit.read(true).ok()?.0)))
            .collect();
        Some(Review::of_risks(
            all.into_iter().chain(commands.into_iter().map(risks_of)),
        ))
    }

    /// A settings file that cannot be read is left as it is.
    pub fn remember_trust(&self, review: &Review) -> Result<(), SaveError> {
        let path = Trusted::path().map_err(SaveError::at("trust.json".as_ref()))?;
        store::create_parent_folder(&path)?;
        store::update(&path, |old| {
            let mut trusted = Trusted::parse(old)?;
            trusted.version = VERSION;
            trusted
                .folders
                .insert(self.folder().display().to_string(), review.clone());
            Ok(serde_json::to_string_pretty(&trusted)? + "\n")
        })
    }
}
