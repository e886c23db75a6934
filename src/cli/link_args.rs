//! The arguments of the commands that compile, link and run.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;

use super::build_args::{BuildArgs, SourceArgs};
use super::option_args::OptionArgs;
use super::resolve::resolve;
use super::result::EarlyExit;
use super::tools::{ToolArgs, parse_seconds};
use crate::engine::inputs::{InputOptions, InputUse, ResolvedInputs};
use crate::engine::launch::KernelArgument;
use crate::engine::{BuildRequest, EmitFormat};
use crate::model::{Arch, Backend};
use crate::project::LinkOverrides;

#[derive(Args)]
pub(super) struct CompileArgs {
    /// A CUDA C++ file, a file with Tile IR, or - for standard input
    #[arg(required_unless_present = "command")]
    pub source: Option<PathBuf>,
    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// ltoir, ptx or cubin; relocatable, unless the build says otherwise [default: by the extension of -o, else ptx]
    #[arg(long, ignore_case = true, hide_possible_values = true)]
    pub emit: Option<EmitFormat>,
    /// The GPU to compile for [default: this machine's, else the build's newest or sm_90]
    #[arg(long)]
    pub arch: Option<Arch>,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub sources: SourceArgs,
}

#[derive(Args)]
pub(super) struct LinkArgs {
    /// Sources, fatbins, cubins, PTX, LTO-IR, objects and archives, in link order; a link set;
    /// or - for standard input
    #[arg(required_unless_present_any = ["project", "command"], value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,
    /// What to produce [default: by the extension of -o, else ptx]
    #[arg(long, ignore_case = true)]
    pub emit: Option<EmitFormat>,
    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Link again whenever an input or a header changes
    #[arg(long)]
    pub watch: bool,
    /// Fail on warnings too, for example to keep a build fully LTO
    #[arg(long)]
    pub deny_warnings: bool,

    /// If the link fails, write a minimal set of failing inputs to this new folder
    #[arg(long, value_name = "DIR", conflicts_with = "watch")]
    pub bug_report: Option<PathBuf>,
    /// Print one JSON object per link
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub linking: LinkingArgs,
}

impl LinkArgs {
    /// Resolves the inputs. A build that is not trusted stands for its built objects.
    pub fn resolve(&self) -> Result<(ResolvedInputs, BuildRequest), EarlyExit> {
        let options = InputOptions {
            falls_back_to_objects: true,
            ..self.linking.input_options(InputUse::Link)
        };
        self.linking.resolve_with(&self.inputs, &options)
    }
}

#[derive(Args)]
pub(super) struct RunArgs {
    /// The same inputs as for `link`, or one linked binary
    #[arg(required_unless_present_any = ["project", "command"], value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,
    /// The kernel's mangled or demangled name [default: the only kernel]
    #[arg(short, long, value_name = "NAME")]
    pub kernel: Option<String>,
    /// One per parameter, in order: a value (i32:5) or a buffer (f32[256], f32[256]:0.., f32[]:1,2)
    #[arg(short, long = "arg", value_name = "TYPE:VALUE")]
    pub arguments: Vec<KernelArgument>,
    /// Blocks in the grid
    #[arg(long, value_name = "X[,Y[,Z]]", default_value = "1", value_parser = parse_extents)]
    pub grid: [u32; 3],
    /// Threads per block
    #[arg(long, value_name = "X[,Y[,Z]]", default_value = "1", value_parser = parse_extents)]
    pub block: [u32; 3],
    /// Dynamic shared memory per block
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    pub shared: u32,
    /// Stop the kernel after this long
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = parse_seconds)]
    pub time_limit: Duration,
    /// Print long buffers in full
    #[arg(long)]
    pub all: bool,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub linking: LinkingArgs,
}

/// The arguments of every command that links.
#[derive(Args)]
pub(super) struct LinkingArgs {
    /// The GPU to link for, such as sm_90; several make a fatbin or a comparison [default: this
    /// machine's if the inputs support it, else one that they support]
    #[arg(long, value_delimiter = ',')]
    arch: Vec<Arch>,
    /// The driver's linker needs a GPU and no toolkit, and has no LTO [default: nvjitlink]
    #[arg(long, ignore_case = true)]
    linker: Option<Backend>,
    /// Optimize across inputs [default: if an input has LTO-IR or is a source]
    #[arg(long, overrides_with = "no_lto")]
    lto: bool,
    /// Link without LTO
    #[arg(long)]
    no_lto: bool,
    #[command(flatten)]
    pub tools: ToolArgs,
    #[command(flatten)]
    pub build: BuildArgs,
    #[command(flatten)]
    options: OptionArgs<true>,
}

impl LinkingArgs {
    pub fn input_options(&self, usage: InputUse) -> InputOptions {
        self.build
            .input_options(usage, &self.tools, self.overrides())
    }

    /// Resolves the inputs of a link, and returns them with their request.
    pub fn resolve(&self, paths: &[PathBuf]) -> Result<(ResolvedInputs, BuildRequest), EarlyExit> {
        self.resolve_with(paths, &self.input_options(InputUse::Link))
    }

    fn resolve_with(
        &self,
        paths: &[PathBuf],
        options: &InputOptions,
    ) -> Result<(ResolvedInputs, BuildRequest), EarlyExit> {
        let resolved = resolve(&self.build.files(paths), options)?;
        let request = resolved.only_request().cloned();
        let request =
            request.ok_or_else(|| EarlyExit::usage("the link has no input", "name one"))?;
        Ok((resolved, request))
    }

    /// Returns the `--arch` values in the order given, without duplicates.
    pub fn architectures(&self) -> Vec<Arch> {
        let mut all = self.arch.clone();
        let mut seen = std::collections::HashSet::new();
        all.retain(|&arch| seen.insert(arch));
        all
    }

    pub fn overrides(&self) -> LinkOverrides {
        LinkOverrides {
            arch: self.arch.first().copied(),
            backend: self.linker,
            lto: (self.lto || self.no_lto).then_some(self.lto),
            options: self.options.0.clone(),
        }
    }
}

fn parse_extents(text: &str) -> Result<[u32; 3], &'static str> {
    let numbers = text
        .split([',', 'x'])
        .map(|part| part.trim().parse().ok().filter(|&n| n > 0));
    match numbers.collect::<Option<Vec<u32>>>().as_deref() {
        Some(&[x]) => Ok([x, 1, 1]),
        Some(&[x, y]) => Ok([x, y, 1]),
        Some(&[x, y, z]) => Ok([x, y, z]),
        _ => Err("expected one to three numbers above zero, such as 16,16"),
    }
}
