//! The arguments that name a build.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::Args;

use super::option_args::OptionArgs;
use super::tools::ToolArgs;
use crate::engine::inputs::{InputOptions, InputUse};
use crate::inspect::Search;
use crate::model::Arch;
use crate::project::{Overrides, nvcc};

#[derive(Args)]
#[command(next_help_heading = "Project options")]
pub(super) struct BuildArgs {
    /// Compile sources as this build does: a build folder, compile_commands.json or build.ninja
    #[arg(long, value_name = "PATH")]
    pub project: Option<PathBuf>,
    /// Compile a source by itself, and look for no build above it
    #[arg(long, conflicts_with = "project")]
    pub no_project: bool,
    /// Take a build's device link from the objects that it has built, and run none of its commands
    #[arg(long)]
    pub built_objects: bool,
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
    fn nvcc_command(&self) -> Option<Vec<String>> {
        let command = &self.command;
        let words: Vec<_> = command.iter().map(|w| w.display().to_string()).collect();
        let are_files = command.iter().all(|w| Path::new(w).exists() || w == "-");
        (!are_files && nvcc::is_command(&words)).then_some(words)
    }

    /// Returns `named`, and the files after `--`.
    pub fn files<'a>(&self, named: impl IntoIterator<Item = &'a PathBuf>) -> Vec<PathBuf> {
        let mut files: Vec<PathBuf> = named.into_iter().cloned().collect();
        if self.nvcc_command().is_none() {
            files.extend(self.command.iter().map(PathBuf::from));
        }
        files
    }

    pub fn input_options(
        &self,
        usage: InputUse,
        tools: &ToolArgs,
        overrides: Overrides,
    ) -> InputOptions {
        InputOptions {
            usage,
            project: self.project.clone(),
            command: self.nvcc_command(),
            finds_project: !self.no_project,
            uses_built_objects: self.built_objects,
            is_trusted: self.trust,
            target: self.target.clone(),
            configuration: self.config.clone(),
            overrides,
            toolkit: tools.choice(),
            search: Search::default(),
        }
    }
}

/// What every command that takes a source in place of a binary takes.
#[derive(Args)]
pub(super) struct SourceArgs {
    #[command(flatten)]
    pub tools: ToolArgs,
    #[command(flatten)]
    pub build: BuildArgs,
    #[command(flatten)]
    pub options: OptionArgs<false>,
}

impl SourceArgs {
    pub fn input_options(&self, usage: InputUse, arch: Option<Arch>) -> InputOptions {
        let overrides = Overrides {
            arch,
            options: self.options.0.clone(),
            ..Overrides::default()
        };
        self.build.input_options(usage, &self.tools, overrides)
    }
}
