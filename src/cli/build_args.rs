//! The arguments that select a project's build and control how sources are compiled.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::Args;

use super::option_args::OptionArgs;
use super::tools::ToolArgs;
use crate::engine::inputs::{InputOptions, InputUse};
use crate::inspect::LooseCodeSearch;
use crate::model::Arch;
use crate::platform;
use crate::project::{LinkOverrides, nvcc};

#[derive(Args)]
#[command(next_help_heading = "Project options")]
pub(super) struct BuildArgs {
    /// Compile sources as this build does: a build folder, compile_commands.json or build.ninja
    #[arg(long, value_name = "PATH")]
    pub project: Option<PathBuf>,
    /// Compile a source by itself, and look for no build above it
    #[arg(long, conflicts_with = "project")]
    pub no_project: bool,
    /// Link the objects that the build has already made, and run none of its commands
    #[arg(long)]
    pub built_objects: bool,
    /// Run the project's commands as they are, without asking
    #[arg(long)]
    pub trust: bool,
    /// The build's target, if several compile the source or have a device link
    #[arg(long, value_name = "NAME")]
    pub target: Option<String>,
    /// The configuration of a multi-configuration build [default: the last built, else Release]
    #[arg(long, value_name = "NAME")]
    pub config: Option<String>,
    /// An nvcc command, instead of a source and its project. The workbench runs any other command
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

impl BuildArgs {
    /// Returns the arguments after `--` if they are an nvcc command, and `None` if they are files.
    fn nvcc_command(&self) -> Option<Vec<String>> {
        let command = &self.command;
        let words: Vec<_> = command.iter().map(|w| w.display().to_string()).collect();
        let are_files = command.iter().all(|w| Path::new(w).exists() || w == "-");
        (!are_files && nvcc::is_command(&words)).then_some(words)
    }

    /// Returns the program after `--` and its arguments, unless those are files or an nvcc command.
    pub fn command_to_run(&self) -> Option<(&OsString, &[OsString])> {
        let (program, arguments) = self.command.split_first()?;
        let words: Vec<_> = self
            .command
            .iter()
            .map(|w| w.display().to_string())
            .collect();
        // Only variables and launchers such as ccache can stand before a pasted command's nvcc.
        let split = match &words[..] {
            [line] => line.split_whitespace().collect(),
            _ => Vec::from_iter(words.iter().map(String::as_str)),
        };
        let mut before_options = split.iter().take_while(|word| !word.starts_with('-'));
        let is_pasted = before_options.any(|word| nvcc::is_driver(word));
        let is_file = nvcc::is_input(&words[0])
            || words[0].starts_with('-')
            || (Path::new(program).exists() && platform::find_program(program).is_none());
        (!is_pasted && !is_file).then_some((program, arguments))
    }

    /// Returns `named`, followed by any files after `--`.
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
        overrides: LinkOverrides,
    ) -> InputOptions {
        InputOptions {
            usage,
            project: self.project.clone(),
            command: self.nvcc_command(),
            finds_project: !self.no_project,
            uses_built_objects: self.built_objects,
            falls_back_to_objects: false,
            is_trusted: self.trust,
            target: self.target.clone(),
            configuration: self.config.clone(),
            overrides,
            toolkit: tools.choice(),
            search: LooseCodeSearch::default(),
        }
    }
}

/// The arguments of every command that accepts a source instead of a binary.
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
        let overrides = LinkOverrides {
            arch,
            options: self.options.0.clone(),
            ..LinkOverrides::default()
        };
        self.build.input_options(usage, &self.tools, overrides)
    }
}
