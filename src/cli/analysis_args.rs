//! The arguments of `analyze`, `grep`, `sweep` and `snapshot`.

use std::path::PathBuf;

use clap::Args;

use super::inspect_args::{CommonFileArgs, parse_block};
use crate::code::OpcodeSearch;
use crate::engine::analysis::AssumedLaunch;
use crate::engine::sweep::SweepAxis;
use crate::model::Arch;

#[derive(Args)]
pub(super) struct LaunchArgs {
    /// The shape of a block [default: from the kernel's bounds, its launch in the source, or the thread indices that it uses]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = parse_block)]
    block: Option<[u32; 3]>,
    /// Dynamic shared memory per block, for the occupancy [default: unknown]
    #[arg(long, value_name = "BYTES")]
    shared: Option<u32>,
}

impl From<&LaunchArgs> for AssumedLaunch {
    fn from(&LaunchArgs { block, shared }: &LaunchArgs) -> Self {
        Self {
            is_recorded: false,
            block,
            shared,
        }
    }
}

#[derive(Args)]
pub(super) struct AnalyzeArgs {
    /// A mangled or demangled name, or words from either; selects the best matches [default: all]
    #[arg(long, short, value_name = "NAME")]
    pub function: Option<String>,
    /// Only code for this architecture; sm_90 includes sm_90a [default: all, or one for a source]
    #[arg(long)]
    pub arch: Vec<Arch>,
    /// Also show the findings that concern little of their kernel's work, and do not stop at ten
    #[arg(long)]
    pub all_findings: bool,
    #[command(flatten)]
    pub launch: LaunchArgs,
    #[command(flatten)]
    pub common: CommonFileArgs,
}

#[derive(Args)]
pub(super) struct GrepArgs {
    /// An opcode with any modifiers (LDG.128), a class (@tensor, @double, @spill), or several with commas
    pub pattern: OpcodeSearch,
    /// Only code for this architecture; sm_90 includes sm_90a
    #[arg(long)]
    pub arch: Vec<Arch>,
    /// Only names, mangled or demangled, that contain all these words, ignoring case
    #[arg(long = "match", value_name = "TEXT")]
    pub name_filter: Option<String>,
    /// Search the PTX, for a pattern such as ld.global.v4
    #[arg(long)]
    pub ptx: bool,
    /// Print long template names in full
    #[arg(long)]
    pub wide: bool,
    #[command(flatten)]
    pub common: CommonFileArgs,
}

#[derive(Args)]
pub(super) struct SweepArgs {
    /// A macro, an option, lto, arch or toolkit, with its values; -DNAME is always a macro; repeat it for every combination
    #[arg(
        long,
        value_name = "NAME=A,B,C",
        required = true,
        allow_hyphen_values = true
    )]
    pub vary: Vec<SweepAxis>,
    /// A mangled or demangled name, or words from either [default: every kernel]
    #[arg(long, short, value_name = "NAME")]
    pub function: Option<String>,
    /// The architecture to build for, unless --vary sets it
    #[arg(long)]
    pub arch: Option<Arch>,
    /// Also show the lines that differ between two rows
    #[arg(long, value_name = "N,M", value_parser = parse_rows, conflicts_with = "json")]
    pub diff: Option<[usize; 2]>,
    #[command(flatten)]
    pub launch: LaunchArgs,
    #[command(flatten)]
    pub common: CommonFileArgs,
}

#[derive(Args)]
pub(super) struct SnapshotArgs {
    /// The text file to write, for `diff` to take as OLD
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
    /// Only code for this architecture [default: all]
    #[arg(long)]
    pub arch: Option<Arch>,
    /// Also store what the rules sectors and wavefronts need; this disassembles all the code
    #[arg(long)]
    pub accesses: bool,
    /// The shape of every kernel's block [default: from its bounds, or the thread indices that it uses]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = parse_block, requires = "accesses")]
    pub block: Option<[u32; 3]>,
    #[command(flatten)]
    pub common: CommonFileArgs,
}

fn parse_rows(text: &str) -> Result<[usize; 2], &'static str> {
    let index = |row: &str| row.trim().parse::<usize>().ok()?.checked_sub(1);
    let rows = text.split_once(',');
    rows.and_then(|(old, new)| Some([index(old)?, index(new)?]))
        .ok_or("expected two row numbers, such as 1,3")
}
