//! The arguments that name a build, and asking before its commands run.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;

use super::messages;
use super::result::Stop;
use crate::engine::shipped::Recipe;
use crate::explain;
use crate::inspect;
use crate::model::{Arch, CodeKind, Diagnostic, Options, text};
use crate::project::{
    self, LinkSet, Mode, Overrides, Project, ProjectError, Unapplied, Wish, nvcc,
};

#[derive(Args, Clone)]
#[command(next_help_heading = "Project options")]
pub(super) struct BuildArgs {
    /// Compile sources as this build does: a build folder, compile_commands.json or build.ninja
    #[arg(long, value_name = "PATH")]
    pub project: Option<PathBuf>,
    /// Run the project's commands as they are, without asking
    #[arg(long)]
    pub trust: bool,
    /// The build's target, if several compile the source or have a device link
    #[arg(long, value_name = "NAME")]
    pub target: Option<String>,
    /// Of a multi-configuration build [default: the last built, else Release]
    #[arg(long, value_name = "NAME")]
    pub config: Option<String>,
    /// An nvcc command, in place of a source and its project
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

impl BuildArgs {
    /// What follows `--`, if it is a command. Otherwise it is more files.
    fn pasted(&self) -> Option<Vec<String>> {
        let words = Vec::from_iter(
            self.command
                .iter()
                .map(|word| word.to_string_lossy().into_owned()),
        );
        let are_files = self
            .command
            .iter()
            .all(|word| Path::new(word).exists() || word == "-");
        (!are_files && nvcc::is_command(&words)).then_some(words)
    }

    /// `named`, and the files after `--`.
    pub fn files<'a>(&self, named: impl IntoIterator<Item = &'a PathBuf>) -> Vec<PathBuf> {
        let mut files = Vec::from_iter(named.into_iter().cloned());
        if self.pasted().is_none() {
            files.extend(self.command.iter().map(PathBuf::from));
        }
        files
    }

    /// The project that `--project` or a pasted command names.
    pub fn open(&self) -> Result<Option<Project>, Stop> {
        match (&self.project, self.pasted()) {
            (Some(_), Some(_)) => Err(Stop::usage(
                "a pasted command stands in for a project",
                "leave out --project, or the command",
            )),
            (Some(path), None) => Ok(Some(self.open_at(path)?)),
            (None, Some(words)) => Ok(Some(Project::pasted(&words)?)),
            (None, None) => Ok(None),
        }
    }

    pub fn open_at(&self, path: &Path) -> Result<Project, ProjectError> {
        Project::open(path, self.config.as_deref())
    }

    /// On the options that were given although there is no project for them.
    pub fn without_project(&self) -> Vec<Diagnostic> {
        let given = [("--target", &self.target), ("--config", &self.config)];
        let unapplied = given.into_iter().filter_map(|(flag, value)| {
            let reason = "it chooses within a project, and --project names none";
            Some(Unapplied::new(
                format!("{flag} {}", value.as_ref()?),
                reason,
            ))
        });
        explain::not_applied(&Vec::from_iter(unapplied))
    }

    pub fn wish(&self, arch: Option<Arch>) -> Wish<'_> {
        let target = self.target.as_deref();
        Wish { target, arch }
    }

    /// Returns only if the commands of `set` may run.
    pub fn permit(&self, project: &Project, set: &LinkSet) -> Result<(), Stop> {
        let Some(review) = (!self.trust)
            .then(|| project.question(set.commands()))
            .flatten()
        else {
            return Ok(());
        };
        if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
            return Err(review.refusal(project).into());
        }
        let folder = project.folder().display().to_string();
        messages::status(
            messages::STRONG,
            "",
            format!(
                "The commands of {} can run anything.",
                text::printable(&folder)
            ),
        );
        let lines = review.programs().map(|program| ("program", program));
        for (label, word) in lines.chain(review.flags().map(|flag| ("unusual", flag))) {
            messages::status(
                messages::FAINT,
                &format!("  {label:<9}"),
                text::printable(word),
            );
        }
        if !messages::confirm("Run them, now and later? [y/N] ") {
            return Err(review.refusal(project).into());
        }
        if let Err(error) = project.remember_trust(&review) {
            messages::status(
                messages::STRONG,
                "note",
                format!(": you will be asked again, as fatscope {error}"),
            );
        }
        Ok(())
    }

    /// How the build compiles `file`, once the user has agreed. `notes` gets what was chosen.
    pub fn recipe(
        &self,
        project: &Project,
        file: &Path,
        (arch, options): (Option<Arch>, &Options),
        notes: &mut Vec<Diagnostic>,
    ) -> Result<Recipe, Stop> {
        let unit = project.unit_for(file, self.wish(arch))?;
        notes.extend(project.remarks_on(unit, file));
        let overrides = Overrides {
            options: options.clone(),
            ..Overrides::default()
        };
        let set = overrides.applied_to(project.select_object(unit)?.set);
        let input = &set.inputs[0];
        let command = set.command_for(input);
        let needs_link = command.mode == Mode::Lto && !command.targets.has(CodeKind::Sass);
        let link = needs_link.then(|| project.select(unit)).transpose()?;
        let link = link.map(|selection| overrides.applied_to(selection.set));
        self.permit(project, link.as_ref().unwrap_or(&set))?;
        Ok(Recipe {
            file: Arc::new(inspect::open(&input.path)?),
            command,
            link,
            has_own_options: *options != Options::default(),
        })
    }
}

/// The sources of a pasted command, which stand where none is named.
pub(super) fn pasted_sources(project: Option<&Project>) -> Vec<PathBuf> {
    let pasted = project.filter(|project| project.is_pasted());
    let units = pasted.iter().flat_map(|project| &project.steps.units);
    units.map(|unit| project::shortest(&unit.source)).collect()
}
