//! The arguments of the commands that inspect files.

use std::path::PathBuf;

use clap::Args;

use super::build_args::SourceArgs;
use crate::engine::RequestedCode;
use crate::engine::compare::RegressionRule;
use crate::inspect::size::SizeAxis;
use crate::inspect::sort::SortColumn;
use crate::inspect::{CodeFile, EntryRef};
use crate::model::launch::threads_of;
use crate::model::{Arch, CodeKind};

#[derive(Args)]
pub(super) struct CommonFileArgs {
    /// Binaries, sources, packages (wheel, conda, deb, tar) or folders; or - for standard input
    #[arg(required_unless_present = "command", value_name = "FILE")]
    pub files: Vec<PathBuf>,

    /// Search a program's data for bare and compressed code even if it has fatbins
    #[arg(long)]
    pub deep: bool,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub sources: SourceArgs,
}

#[derive(Args)]
pub(super) struct EntryFilter {
    /// Only entries built for this architecture; sm_90 includes sm_90a
    #[arg(long)]
    pub arch: Vec<Arch>,
    /// Only entries of this kind
    #[arg(long, ignore_case = true)]
    #[arg(value_parser = ["sass", "cubin", "ptx", "ltoir", "tileir", "unknown"])]
    pub kind: Vec<String>,
    /// Only this entry, by its number in `list`
    #[arg(long, value_name = "N")]
    pub entry: Vec<usize>,
}

impl EntryFilter {
    /// Returns what a source has to be compiled to, so that this filter can match its code.
    pub fn requirements(&self) -> RequestedCode<'_> {
        // nvcc makes Tile IR for the same targets as PTX.
        let is_ptx = |kind: &String| ["ptx", "tileir"].contains(&&*kind.to_ascii_lowercase());
        RequestedCode {
            architectures: &self.arch,
            ptx: self.kind.iter().any(is_ptx),
            ..RequestedCode::default()
        }
    }

    /// Returns the indices of the entries that pass the filter.
    pub fn select(&self, file: &CodeFile) -> Vec<usize> {
        file.select_entries(|entry| self.accepts(entry))
    }

    fn accepts(&self, entry: &EntryRef) -> bool {
        let is_kind = |word: &String| {
            let is_alias = entry.kind == CodeKind::Sass && word.eq_ignore_ascii_case("cubin");
            is_alias || word.eq_ignore_ascii_case(entry.kind.slug())
        };
        is_selected(&self.arch, entry.arch)
            && (self.kind.is_empty() || self.kind.iter().any(is_kind))
            && (self.entry.is_empty() || self.entry.contains(&(entry.index + 1)))
    }
}

/// Returns true if the `--arch` values select code that was built for `arch`. Empty selects all.
pub(super) fn is_selected(wanted: &[Arch], arch: Arch) -> bool {
    wanted.is_empty() || wanted.iter().any(|wanted| wanted.selects(arch))
}

#[derive(Args)]
pub(super) struct ListArgs {
    #[command(flatten)]
    pub filter: EntryFilter,
    #[command(flatten)]
    pub common: CommonFileArgs,
}

#[derive(Args)]
pub(super) struct FunctionsArgs {
    #[command(flatten)]
    pub filter: EntryFilter,
    /// Only names, mangled or demangled, that contain all these words, ignoring case
    #[arg(long = "match", value_name = "TEXT")]
    pub name_filter: Option<String>,
    /// Sort by this column; numbers sort largest first [default: file order]
    #[arg(long, value_name = "COLUMN")]
    pub sort: Option<SortColumn>,
    /// List variables and undefined symbols instead
    #[arg(long, conflicts_with = "sort")]
    pub variables: bool,
    /// Count the spills of a very large library too, which takes about twice as long
    #[arg(long)]
    pub spills: bool,
    /// Print long template names in full
    #[arg(long)]
    pub wide: bool,
    #[command(flatten)]
    pub common: CommonFileArgs,
}

#[derive(Args)]
pub(super) struct ShowArgs {
    /// A mangled name, a demangled one with or without parameters, or words from either
    #[arg(long, short, value_name = "NAME")]
    pub function: Option<String>,
    #[command(flatten)]
    pub filter: EntryFilter,
    /// Show PTX; for LTO-IR, the PTX that nvJitLink generates from it
    #[arg(long, conflicts_with = "sass")]
    pub ptx: bool,
    /// Show SASS [default: SASS if the file has some and nvdisasm is installed]
    #[arg(long)]
    pub sass: bool,
    /// Show SASS with the source lines that it comes from
    #[arg(long, conflicts_with = "ptx")]
    pub source: bool,
    /// Show a stage of Triton's compiler, for a Python source
    #[arg(long, value_parser = ["ttir", "ttgir", "llir"], conflicts_with_all = ["ptx", "sass", "source", "json"])]
    pub stage: Option<String>,
    #[command(flatten)]
    pub common: CommonFileArgs,
}

#[derive(Args)]
pub(super) struct SizeArgs {
    /// Group by this [default: arch, kind, member, family, function]
    #[arg(long, value_name = "AXIS", value_delimiter = ',')]
    pub by: Vec<SizeAxis>,
    /// Rows to show of each grouping before the rest are summed; 0 shows all
    #[arg(long, value_name = "N", default_value_t = 20)]
    pub top: usize,
    #[command(flatten)]
    pub common: CommonFileArgs,
}

#[derive(Args)]
pub(super) struct CompatArgs {
    /// The GPU, such as sm_90; may be repeated [default: this machine's, or else all known GPUs]
    #[arg(long)]
    pub arch: Vec<Arch>,
    /// List every kernel, not only the first few that lack SASS
    #[arg(long)]
    pub all: bool,
    #[command(flatten)]
    pub common: CommonFileArgs,
}

#[derive(Args)]
pub(super) struct ExtractArgs {
    /// The folder to write into; it is created if necessary
    #[arg(short, long, value_name = "DIR")]
    pub output: PathBuf,
    #[command(flatten)]
    pub filter: EntryFilter,
    #[command(flatten)]
    pub common: CommonFileArgs,
}

#[derive(Args)]
pub(super) struct DiffArgs {
    /// A binary, a PTX file, a source, a folder or a snapshot
    #[arg(required_unless_present = "command")]
    pub old: Option<PathBuf>,
    /// The new file, or a command after --. If OLD is a snapshot of several files, name all of them
    #[arg(required_unless_present = "command")]
    pub new: Vec<PathBuf>,
    /// Exit with 1 on this: change, added, removed, or growth in registers, spills, stack, shared, size,
    /// sectors, wavefronts and so on. Thresholds look like registers+4, size+5% or 'registers>64'
    #[arg(
        long,
        value_name = "RULE",
        value_delimiter = ',',
        conflicts_with = "open"
    )]
    pub fail_on: Vec<RegressionRule>,
    /// The shape of every kernel's block, for the rules sectors and wavefronts [default: from its bounds,
    /// or the thread indices that it uses]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = parse_block, requires = "fail_on")]
    pub block: Option<[u32; 3]>,
    /// Print a comment for a pull request
    #[arg(long, conflicts_with_all = ["json", "open"])]
    pub markdown: bool,
    /// Compare only the code for this architecture [default: all that both have]
    #[arg(long)]
    pub arch: Option<Arch>,
    /// Compare only PTX [default: both PTX and SASS]
    #[arg(long, conflicts_with = "sass")]
    pub ptx: bool,
    /// Compare only SASS. A PTX file is assembled first
    #[arg(long)]
    pub sass: bool,
    /// How many changed functions to show, the worst first; 0 shows all
    #[arg(long, value_name = "N", default_value_t = 20)]
    pub top: usize,
    /// Print every changed line, even if there are thousands
    #[arg(long)]
    pub full: bool,
    /// Browse the comparison of two binaries in the workbench
    #[arg(long, conflicts_with = "json")]
    pub open: bool,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub sources: SourceArgs,
}

pub(super) fn parse_block(text: &str) -> Result<[u32; 3], &'static str> {
    const SYNTAX: &str = "expected one to three sizes, such as 256 or 32,8";
    let mut shape = [1; 3];
    for (axis, size) in text.split(',').enumerate() {
        *shape.get_mut(axis).ok_or(SYNTAX)? = size.trim().parse().map_err(|_| SYNTAX)?;
    }
    let threads = threads_of(shape);
    threads
        .map(|_| shape)
        .ok_or("a block has 1 to 1024 threads, and at most 64 along z")
}
