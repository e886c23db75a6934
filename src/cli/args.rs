//! The subcommands and their arguments.

use std::path::PathBuf;
use std::sync::LazyLock;

use clap::builder::PossibleValue;
use clap::{Args, Parser, Subcommand, ValueEnum};

use super::analysis_args::{AnalyzeArgs, GrepArgs, SnapshotArgs, SweepArgs};
use super::inspect_args::{
    CompatArgs, DiffArgs, ExtractArgs, FunctionsArgs, ListArgs, ShowArgs, SizeArgs,
};
use super::link_args::{CompileArgs, LinkArgs, LinkingArgs, RunArgs};
use super::tools::ToolArgs;
use crate::engine::EmitFormat;
use crate::inspect::size::SizeAxis;
use crate::inspect::sort::SortColumn;
use crate::model::{Arch, Backend, MetricVisibility};

/// A terminal workbench for CUDA device code: explore a fatbin, debug a link failure, and preview
/// the optimized PTX of a link set, or the code of a project, on every save.
#[derive(Parser)]
#[command(
    name = "fatscope",
    version,
    args_conflicts_with_subcommands = true,
    max_term_width = 110
)]
#[command(
    after_help = "Examples:\n  fatscope demo\n  fatscope src/gemm.cu\n  fatscope build/\n  \
 fatscope -- make -j8\n  \
 fatscope -- nvcc -O3 -arch=sm_90 train.cu -o train\n  \
 fatscope kernel.cu libforces.a --arch sm_90"
)]
pub(super) struct CliArgs {
    #[command(subcommand)]
    pub command: Option<CliCommand>,
    #[command(flatten)]
    pub workbench: WorkbenchArgs,
    #[command(flatten)]
    pub theme: super::theme::ThemeArgs,
}

#[derive(Subcommand)]
pub(super) enum CliCommand {
    /// Write a sample link set and a sample project, and open one of them
    #[command(after_help = "Examples:\n  fatscope demo\n  fatscope demo --sample")]
    Demo(DemoArgs),
    /// List the LTO-IR, SASS and PTX entries of files
    #[command(after_help = "Example:\n  fatscope list libforces.a --arch sm_90")]
    List(ListArgs),
    /// List kernels and device functions, with their registers, stack and sizes
    #[command(
        after_help = "Example:\n  fatscope functions libtorch_cuda.so --arch sm_90 --match \
                      softmax --sort registers"
    )]
    Functions(FunctionsArgs),
    /// Print the SASS or PTX of a function, or of whole entries
    #[command(
        after_help = "Example:\n  fatscope show app.o --function 'reduce<float>' --arch sm_90"
    )]
    Show(ShowArgs),
    /// Report each kernel's instruction mix, what is slow in it, and on which line
    #[command(
        after_help = "Examples:\n  fatscope analyze gemm.cu --arch sm_90 --block 128\n  fatscope analyze libkernels.so --function softmax"
    )]
    Analyze(AnalyzeArgs),
    /// Count instructions in every function of a library; exits with 1 if there are none
    #[command(
        after_help = "Examples:\n  fatscope grep HMMA libtorch_cuda.so --arch sm_90\n  fatscope grep @double,@spill dist/mylib.whl"
    )]
    Grep(GrepArgs),
    /// Compare a kernel across the values of a macro, register limits, architectures or toolkits
    #[command(
        after_help = "Example:\n  fatscope sweep gemm.cu --vary TILE=16,32 --vary maxrregcount=64,none --diff 1,2"
    )]
    Sweep(SweepArgs),
    /// Write a small baseline to commit, which `diff` takes as OLD
    #[command(after_help = "Example:\n  fatscope snapshot build/libkernels.so -o kernels.snapshot")]
    Snapshot(SnapshotArgs),
    /// Show where a file's bytes go
    #[command(after_help = "Example:\n  fatscope size libnccl.so.2 --by family --top 40")]
    Size(SizeArgs),
    /// Check that every kernel runs on a GPU; exits with 1 if not
    #[command(after_help = "Example:\n  fatscope compat dist/mylib.whl --arch sm_80 --arch sm_120")]
    Compat(CompatArgs),
    /// Write entries out as files
    #[command(after_help = "Example:\n  fatscope extract libforces.a --kind ptx -o ptx/")]
    Extract(ExtractArgs),
    /// Compile one source to LTO-IR, PTX or a cubin
    #[command(
        after_help = "Examples:\n  fatscope compile src/gemm.cu --project build -o gemm.cubin\n  \
 fatscope compile forces.cu --arch sm_90 -o forces.ltoir"
    )]
    Compile(CompileArgs),
    /// Link sources and compiled inputs, and print the optimized PTX
    #[command(after_help = "Examples:\n  fatscope link kernel.cu forces.fatbin\n  \
                            fatscope link a.o b.o --arch sm_90 -o linked.cubin\n  \
                            fatscope link a.cu b.cu --arch sm_80 --arch sm_90 -o both.fatbin")]
    Link(LinkArgs),
    /// Link, launch one kernel on the GPU, and print its buffers
    #[command(
        after_help = "Example:\n  fatscope run saxpy.cu --kernel saxpy --block 8 \
                      --arg i32:8 --arg f32:2 --arg 'f32[8]:0..' --arg 'f32[8]:1'"
    )]
    Run(RunArgs),
    /// Compare two binaries, libraries, packages or sources, function by function
    #[command(
        after_help = "Examples:\n  fatscope diff before.cubin after.cubin\n  fatscope diff old.whl new.whl --arch sm_90 --open\n  \
                      fatscope diff kernels.snapshot build/libkernels.so --fail-on spills --markdown"
    )]
    Diff(DiffArgs),
    /// Make a link set from a CMake build, or from an nvcc -dlink or nvlink command
    #[command(after_help = "Examples:\n  fatscope import build/ -o app.toml\n  \
                            fatscope import -o app.toml -- nvcc -dlink -arch=sm_90 a.o -L. -lforces")]
    Import(ImportArgs),
    /// Say why a build, a program or an import fails to link or load
    #[command(after_help = "Examples:\n  fatscope explain -- make\n  \
                            fatscope explain -- python -c 'import ext'")]
    Explain(ExplainArgs),
    /// Run a program, and save its compiles and links as link sets (Linux only)
    #[command(after_help = "Example:\n  fatscope record -o rec -- python train.py\n  fatscope rec")]
    Record(RecordArgs),
    /// Rerun every job of a recording, and compare with the recorded results; exits with 1 if one differs
    #[command(after_help = "Example:\n  fatscope replay rec")]
    Replay(ReplayArgs),
    /// Show the CUDA toolkits and the GPU, and what is missing
    #[command(after_help = "Example:\n  fatscope doctor")]
    Doctor(DoctorArgs),
    /// Install NVIDIA's linker, compilers, disassembler and headers into your data folder
    #[command(after_help = "Example:\n  fatscope setup --cuda 12.4")]
    Setup(SetupArgs),
    /// Show the size of the cache, or clear it
    #[command(after_help = "Example:\n  fatscope cache --clear")]
    Cache(CacheArgs),
    /// Print a shell completion script
    #[command(after_help = "Example:\n  fatscope completions fish > \
                            ~/.config/fish/completions/fatscope.fish")]
    Completions(CompletionsArgs),
    /// Print the man page
    #[command(
        after_help = "Examples:\n  fatscope man | man -l -\n  fatscope man -o \
                      ~/.local/share/man/man1"
    )]
    Man(ManArgs),
}

#[derive(Args)]
pub(super) struct WorkbenchArgs {
    /// Sources, fatbins, cubins, PTX, LTO-IR, objects, archives, libraries, packages, folders, a link
    /// set, a build or a recording
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    #[command(flatten)]
    pub linking: LinkingArgs,
}

#[derive(Args)]
pub(super) struct DemoArgs {
    /// The folder to write the demo to. Existing files are kept
    #[arg(default_value = "fatscope-demo")]
    pub dir: PathBuf,
    /// Install the toolkit without asking, if one is needed
    #[arg(short, long)]
    pub yes: bool,
    /// Open the sample project, on a bank conflict, instead of the link set
    #[arg(long, conflicts_with = "link")]
    pub sample: bool,
    /// Open the link set of a source, a fatbin and an object, which is the default
    #[arg(long)]
    pub link: bool,
    #[command(flatten)]
    pub linking: LinkingArgs,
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
    /// The configuration of a multi-configuration build [default: the last built, else Release]
    #[arg(long, value_name = "NAME")]
    pub config: Option<String>,
    /// The architecture [default: the newest in the build]
    #[arg(long)]
    pub arch: Option<Arch>,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub tools: ToolArgs,
    /// An nvcc or nvlink command, whose paths are relative to the current folder
    #[arg(last = true, value_name = "COMMAND")]
    pub command: Vec<String>,
}

#[derive(Args)]
pub(super) struct ExplainArgs {
    /// Print one JSON object, and send the command's own output to standard error
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub tools: ToolArgs,
    /// Programs, shared libraries, packages or folders to check without running them
    #[arg(value_name = "FILE", conflicts_with = "command")]
    pub files: Vec<PathBuf>,
    /// A build or a program to run, unchanged (Linux only)
    #[arg(last = true, value_name = "COMMAND")]
    pub command: Vec<std::ffi::OsString>,
}

#[derive(Args)]
pub(super) struct RecordArgs {
    /// A new or empty folder [default: the first free recording-N]
    #[arg(short, long, value_name = "DIR")]
    pub output: Option<PathBuf>,

    /// Also record which kernels ran, in what shape and for how long; blinds the program's own profiler
    #[arg(long, conflicts_with = "from")]
    pub time: bool,

    /// Finish an interrupted recording instead of running a program
    #[arg(long, value_name = "DIR", conflicts_with = "command")]
    pub from: Option<PathBuf>,

    #[command(flatten)]
    pub tools: ToolArgs,

    /// The program and its arguments
    #[arg(
        trailing_var_arg = true,
        required_unless_present = "from",
        value_name = "COMMAND"
    )]
    pub command: Vec<std::ffi::OsString>,
}

#[derive(Args)]
pub(super) struct ReplayArgs {
    /// The folder that `fatscope record` wrote
    #[arg(value_name = "DIR")]
    pub recording: PathBuf,

    /// Print one JSON object
    #[arg(long)]
    pub json: bool,

    #[command(flatten)]
    pub tools: ToolArgs,
}

#[derive(Args)]
pub(super) struct DoctorArgs {
    #[command(flatten)]
    pub tools: ToolArgs,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub(super) struct CacheArgs {
    /// Remove every cached result and index
    #[arg(long)]
    pub clear: bool,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub(super) struct SetupArgs {
    /// 13.5, 13.0, 12.9, 12.4 or 12.1 [default: the newest]
    #[arg(long, value_name = "VERSION")]
    pub cuda: Option<String>,
    /// Also install tileiras and tileirdisasm, which compile and show Tile IR (107 MB)
    #[arg(long)]
    pub tile: bool,
    /// Accept NVIDIA's licence and install without asking
    #[arg(short, long)]
    pub yes: bool,
}

#[derive(Args)]
pub(super) struct CompletionsArgs {
    #[arg(ignore_case = true)]
    pub shell: clap_complete::Shell,
}

#[derive(Args)]
pub(super) struct ManArgs {
    /// Write it into this folder instead, with a page for each command
    #[arg(short, long, value_name = "DIR")]
    pub output: Option<PathBuf>,
}

impl ValueEnum for SortColumn {
    fn value_variants<'a>() -> &'a [Self] {
        static ALL: LazyLock<Vec<SortColumn>> =
            LazyLock::new(|| SortColumn::within(MetricVisibility::NoTable).collect());
        &ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        let aliases = match self {
            Self::Metric(metric) => metric.names().to_vec(),
            _ => Vec::new(),
        };
        Some(PossibleValue::new(self.slug()).aliases(aliases))
    }
}

macro_rules! values_by {
    ($($name:ty: $word:ident),*) => {$(
        impl ValueEnum for $name {
            fn value_variants<'a>() -> &'a [Self] {
                &Self::ALL
            }

            fn to_possible_value(&self) -> Option<PossibleValue> {
                Some(self.$word().into())
            }
        }
    )*};
}

values_by!(SizeAxis: slug, Backend: slug, EmitFormat: extension);

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_definition_is_consistent() {
        super::CliArgs::command().debug_assert();
    }

    #[test]
    fn every_command_has_examples_and_they_parse() {
        let program = super::CliArgs::command();
        for command in program.get_subcommands().chain([&program]) {
            let examples = command.get_after_help().unwrap().to_string();
            let lines: Vec<&str> = examples.lines().skip(1).collect();
            assert!(!lines.is_empty(), "{command}");
            for line in lines {
                let words = shlex::split(line.split(['|', '>']).next().unwrap());
                let words = words.or_else(|| shlex::split(line)).unwrap();
                assert!(
                    program.clone().try_get_matches_from(words).is_ok(),
                    "{line}"
                );
            }
        }
    }
}
