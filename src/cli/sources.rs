//! Sources among the files of a command that looks into binaries: each stands for its code.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;

use super::build_args::{BuildArgs, pasted_sources};
use super::messages;
use super::option_args::OptionArgs;
use super::result::Stop;
use super::signals::Interrupt;
use super::tools::Tools;
use crate::engine::shipped::{Need, Recipe};
use crate::inspect::CodeFile;
use crate::model::Arch;
use crate::model::{Cancel, Code, Diagnostic, FileKind, Severity, text};
use crate::project::Project;
use crate::toolkit::{Choice, Toolchain};

#[derive(Args)]
pub(super) struct SourceArgs {
    #[command(flatten)]
    pub tools: Tools,
    #[command(flatten)]
    pub build: BuildArgs,
    #[command(flatten)]
    pub options: OptionArgs<false>,
}

pub(super) struct Sources<'a> {
    arguments: &'a SourceArgs,
    project: Option<Project>,
    /// The toolkit that goes with the last source.
    pub toolkit: Choice,
    /// Set once Ctrl-C has been taken over.
    pub cancel: Option<Cancel>,
}

impl<'a> Sources<'a> {
    pub fn new(arguments: &'a SourceArgs) -> Result<Self, Stop> {
        Ok(Self {
            project: arguments.build.open()?,
            toolkit: arguments.tools.choice(),
            cancel: None,
            arguments,
        })
    }

    /// `named`, and a pasted command's sources unless one of them is named.
    pub fn files<'b>(&self, named: impl IntoIterator<Item = &'b PathBuf>) -> Vec<PathBuf> {
        let mut files = self.arguments.build.files(named);
        let is_compiled = |file: &PathBuf| {
            self.project
                .as_ref()
                .is_some_and(|project| !project.units_of(file).is_empty())
        };
        if !files.iter().any(is_compiled) {
            files.extend(pasted_sources(self.project.as_ref()));
        }
        files
    }

    /// How a source is compiled. This also chooses the toolkit for it.
    pub fn recipe(
        &mut self,
        file: CodeFile,
        arch: Option<Arch>,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Result<Recipe, Stop> {
        let SourceArgs {
            tools,
            build,
            options,
        } = self.arguments;
        let recipe = match &self.project {
            Some(project) => build.recipe(project, &file.path, (arch, &options.0), diagnostics)?,
            None => {
                diagnostics.extend(build.without_project());
                Recipe::lone(Arc::new(file), &options.0)
            }
        };
        self.toolkit = tools.choice().or_beside(recipe.command.named_compiler());
        Ok(recipe)
    }

    /// `file` itself, unless it is a source. `None` for one that does not compile.
    pub fn binary_of(
        &mut self,
        file: CodeFile,
        need: Need,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Result<Option<CodeFile>, Stop> {
        if file.kind != FileKind::Source {
            return Ok(Some(file));
        }
        if self.project.is_none() && !has_compiler(&self.toolkit)? {
            let message = format!(
                "{} is a source, and there is no toolkit to compile it with",
                file.path.display()
            );
            let note = Diagnostic::new(Severity::Note, Code::MissingTool, message);
            diagnostics.push(note.help("run `fatscope setup`, or name its build with --project"));
            return Ok(Some(file));
        }
        let recipe = self.recipe(file, need.architectures.first().copied(), diagnostics)?;
        let tools = &self.arguments.tools;
        let interrupt = Interrupt::listen()?;
        let toolkit = tools.toolkit_of(&self.toolkit, &interrupt)?;
        self.cancel = Some(interrupt.cancel);
        let name = text::printable(&recipe.file.path.to_string_lossy()).into_owned();
        let _spinner = messages::spinner().with_message(format!("compiling {name}"));
        let made = recipe.into_binary(need, toolkit.context());
        toolkit.limits.cancel.check()?;
        let (binary, said) = made?;
        diagnostics.extend(said);
        Ok(binary)
    }
}

fn has_compiler(choice: &Choice) -> Result<bool, Stop> {
    Ok(Toolchain::find(choice)?.compiler().is_ok())
}
