//! The arguments. They are a contract with scripts: add to them, never rename.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValue, TypedValueParser};
use clap::{Arg, ArgAction, ArgMatches, Args, FromArgMatches, Parser, Subcommand, ValueEnum};

use super::inspect_args::{
    CompatArgs, DiffArgs, ExtractArgs, FunctionsArgs, ListArgs, ShowArgs, SizeArgs,
};
use crate::link::options::{COMPILER_OPTIONS, LINKER_OPTIONS, OWN_OPTIONS, Setting, Takes};
use crate::link::{Emit, LinkSet, Options};
use crate::model::Arch;
use crate::toolkit::Choice;

/// A terminal workbench for CUDA device code: look inside fatbins, link them with NVIDIA's
/// linker, and watch the optimized PTX change as you save.
#[derive(Parser)]
#[command(
    name = "fatscope",
    version,
    args_conflicts_with_subcommands = true,
    max_term_width = 110
)]
#[command(after_help = "Examples:\n  fatscope demo\n  fatscope kernel.cu libforces.a --arch sm_90")]
pub(super) struct Arguments {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub workbench: WorkbenchArgs,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Write a small sample project and open it
    #[command(after_help = "Example:\n  fatscope demo")]
    Demo(DemoArgs),
    /// List the LTO-IR, SASS and PTX entries of files
    #[command(after_help = "Example:\n  fatscope list libforces.a --arch sm_90")]
    List(ListArgs),
    /// List kernels and device functions, with their registers, stack and sizes
    #[command(
        after_help = "Example:\n  fatscope functions libtorch_cuda.so --arch sm_90 --match softmax --sort registers"
    )]
    Functions(FunctionsArgs),
    /// Print the SASS or PTX of a function, or of whole entries
    #[command(
        after_help = "Example:\n  fatscope show app.o --function 'reduce<float>' --arch sm_90"
    )]
    Show(ShowArgs),
    /// Show where a file's bytes go
    #[command(after_help = "Example:\n  fatscope size libnccl.so.2 --by family --top 40")]
    Size(SizeArgs),
    /// Check that every kernel has code for a GPU; exits with 1 if not
    #[command(after_help = "Example:\n  fatscope compat dist/mylib.whl --arch sm_80 --arch sm_120")]
    Compat(CompatArgs),
    /// Write entries out as files
    #[command(after_help = "Example:\n  fatscope extract libforces.a --kind ptx -o ptx/")]
    Extract(ExtractArgs),
    /// Link sources and compiled inputs, and print the optimized PTX
    #[command(after_help = "Examples:\n  fatscope link kernel.cu forces.fatbin\n  \
                            fatscope link a.o b.o --arch sm_90 -o linked.cubin")]
    Link(LinkArgs),
    /// Compare two binaries or PTX files, function by function
    #[command(after_help = "Example:\n  fatscope diff before.cubin after.cubin")]
    Diff(DiffArgs),
    /// Make a link set from a CMake build, or from an nvcc -dlink or nvlink command
    #[command(after_help = "Examples:\n  fatscope import build/ -o app.toml\n  \
                            fatscope import -o app.toml -- nvcc -dlink -arch=sm_90 a.o -L. -lforces")]
    Import(ImportArgs),
    /// Show the CUDA toolkits found, and what is missing
    #[command(after_help = "Example:\n  fatscope doctor")]
    Doctor(DoctorArgs),
    /// Install NVIDIA's linker and compiler into your data folder
    #[command(after_help = "Example:\n  fatscope setup --cuda 12.4")]
    Setup(SetupArgs),
}

impl Command {
    pub fn wants_json(&self) -> bool {
        match self {
            Self::List(ListArgs { report, .. })
            | Self::Functions(FunctionsArgs { report, .. })
            | Self::Size(SizeArgs { report, .. })
            | Self::Compat(CompatArgs { report, .. })
            | Self::Extract(ExtractArgs { report, .. })
            | Self::Show(ShowArgs { report, .. }) => report.json,
            Self::Diff(DiffArgs { json, .. })
            | Self::Import(ImportArgs { json, .. })
            | Self::Link(LinkArgs { json, .. })
            | Self::Doctor(DoctorArgs { json, .. }) => *json,
            Self::Demo(_) | Self::Setup(_) => false,
        }
    }
}

#[derive(Args)]
pub(super) struct WorkbenchArgs {
    /// Sources, fatbins, cubins, PTX, LTO-IR, objects, archives, libraries, wheels, folders, a link set or a CMake build
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    #[command(flatten)]
    pub linking: Linking,
}

#[derive(Args)]
pub(super) struct DemoArgs {
    /// Where to write it. Files that are there already are kept
    #[arg(default_value = "fatscope-demo")]
    pub dir: PathBuf,
    /// Install the toolkit without asking, if one is needed
    #[arg(short, long)]
    pub yes: bool,
    #[command(flatten)]
    pub linking: Linking,
}

#[derive(Args)]
pub(super) struct LinkArgs {
    /// Sources, fatbins, cubins, PTX, LTO-IR, objects and archives, in link order; or a link set
    #[arg(required = true, value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,
    /// What to produce [default: by the extension of -o, else ptx]
    #[arg(long, ignore_case = true)]
    pub emit: Option<Emit>,
    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Link again whenever an input or a header changes
    #[arg(long)]
    pub watch: bool,
    /// Fail on warnings too, for example to keep a build fully LTO
    #[arg(long)]
    pub deny_warnings: bool,
    /// Print one JSON object per link
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub linking: Linking,
}

#[derive(Args)]
pub(super) struct ImportArgs {
    /// A CMake build folder, for Ninja or Make
    #[arg(value_name = "BUILD_DIR")]
    pub build: Option<PathBuf>,
    /// The link set to write
    #[arg(short, long, value_name = "SET")]
    pub output: PathBuf,
    /// The CMake target, if several have a device link
    #[arg(long, value_name = "NAME")]
    pub target: Option<String>,
    /// The architecture [default: the newest of the build's]
    #[arg(long)]
    pub arch: Option<Arch>,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub tools: Tools,
    /// A device link command, whose paths are relative to the current folder
    #[arg(last = true, value_name = "COMMAND")]
    pub command: Vec<String>,
}

#[derive(Args)]
pub(super) struct DoctorArgs {
    #[command(flatten)]
    pub tools: Tools,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub(super) struct SetupArgs {
    /// 13.5, 13.0, 12.9, 12.4 or 12.1 [default: the newest]
    #[arg(long, value_name = "VERSION")]
    pub cuda: Option<String>,
    /// Accept NVIDIA's licence and install without asking
    #[arg(short, long)]
    pub yes: bool,
}

#[derive(Args)]
pub(super) struct Tools {
    /// The toolkit's folder or version, or `none` [default: the one with the newest linker]
    #[arg(
        long,
        env = "FATSCOPE_TOOLKIT",
        value_name = "DIR|VERSION",
        hide_env_values = true
    )]
    #[arg(value_parser = clap::builder::OsStringValueParser::new().map(|word| Choice::from(word.as_ref())))]
    toolkit: Option<Choice>,
    /// Give up on one of NVIDIA's tools after this long
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = parse_seconds)]
    pub timeout: Duration,
}

impl Tools {
    pub fn choice(&self) -> Choice {
        self.toolkit.clone().unwrap_or_default()
    }
}

/// What every command that links takes.
#[derive(Args)]
pub(super) struct Linking {
    /// The GPU to link for, such as sm_90 [default: one that the inputs fit]
    #[arg(long)]
    arch: Option<Arch>,
    /// Optimize across inputs [default: if an input has LTO-IR or is a source]
    #[arg(long, overrides_with = "no_lto")]
    lto: bool,
    /// Link without LTO
    #[arg(long)]
    no_lto: bool,
    /// For a CMake build folder: the target, if several have a device link
    #[arg(long, value_name = "NAME")]
    pub target: Option<String>,
    #[command(flatten)]
    pub tools: Tools,
    #[command(flatten)]
    options: Options,
}

impl Linking {
    pub fn applied_to(&self, set: LinkSet) -> LinkSet {
        LinkSet {
            inputs: set.inputs,
            arch: self.arch.or(set.arch),
            lto: (self.lto || self.no_lto).then_some(self.lto).or(set.lto),
            options: set.options.overlaid(&self.options),
        }
    }
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|&seconds: &f64| seconds > 0.0);
    let duration = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.ok_or("it takes a number of seconds above zero")
}

impl ValueEnum for Emit {
    fn value_variants<'a>() -> &'a [Self] {
        &Self::ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(self.extension().into())
    }
}

fn argument(setting: &'static Setting, heading: &'static str) -> Arg {
    let argument = Arg::new(setting.name)
        .long(setting.name)
        .short(setting.letter());
    let argument = argument.help(setting.about).help_heading(heading);
    let with_value = argument
        .clone()
        .value_parser(|value: &str| setting.parse(value));
    match setting.takes {
        Takes::Nothing => argument.action(ArgAction::SetTrue),
        Takes::Number => with_value.value_name("N"),
        Takes::OneOf(choices) => with_value.value_name(choices.join("|")),
        Takes::Words(name) => with_value
            .value_name(name)
            .action(ArgAction::Append)
            .allow_hyphen_values(true),
    }
}

impl Args for Options {
    fn augment_args(command: clap::Command) -> clap::Command {
        let compiler = COMPILER_OPTIONS
            .iter()
            .map(|setting| argument(setting, "Compiler options"));
        let linker = LINKER_OPTIONS
            .iter()
            .chain(&OWN_OPTIONS)
            .map(|setting| argument(setting, "Linker options"));
        command.args(compiler.chain(linker))
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Options {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut options = Self::default();
        options.update_from_arg_matches(matches)?;
        Ok(options)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        for setting in Setting::all() {
            let values = match setting.takes {
                Takes::Nothing => Vec::from_iter(matches.get_flag(setting.name).then(String::new)),
                _ => matches
                    .get_many(setting.name)
                    .into_iter()
                    .flatten()
                    .cloned()
                    .collect(),
            };
            self.set(setting.name, values);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_definition_is_consistent() {
        super::Arguments::command().debug_assert();
    }
}
