//! `fatscope size`.

use std::cmp::Reverse;

use super::inspect_args::SizeArgs;
use super::json;
use super::json::size::{
    FileSizeJson, IdenticalEntriesJson, RepeatedKernelJson, SizeGroupJson, SizeJson, TotalSizeJson,
};
use super::opened_files::OpenedFiles;
use super::result::CommandResult;
use super::stdout::{self, BufferedStdout};
use crate::engine::RequestedCode;
use crate::inspect::compression::{CompressionSaving, NVCC_FLAG};
use crate::inspect::duplicates::{self, DuplicateEntries, RepeatedKernel};
use crate::inspect::index::FunctionIndex;
use crate::inspect::size::{self, SizeAxis, SizeGroup};
use crate::inspect::{CodeFile, ParallelScan, SymbolDepth};
use crate::listing::{TableBuilder, table};
use crate::model::instances::InstanceNames;
use crate::model::{Cancelled, text};

const BAR_WIDTH: usize = 20;
const DEFAULT_AXES: [SizeAxis; 5] = [
    SizeAxis::Arch,
    SizeAxis::Kind,
    SizeAxis::Member,
    SizeAxis::Family,
    SizeAxis::Function,
];

pub(super) fn run(arguments: &SizeArgs) -> CommandResult {
    let mut opened = OpenedFiles::open(&arguments.common, RequestedCode::default())?;
    let axes = if arguments.by.is_empty() {
        &DEFAULT_AXES[..]
    } else {
        &arguments.by
    };
    // The other axes need only the entries' headers, so nothing is indexed for them.
    let needs_functions = axes.iter().any(|axis| {
        matches!(
            axis,
            SizeAxis::Family | SizeAxis::Function | SizeAxis::Entry
        )
    });
    let select = |file: &CodeFile| file.select_entries(|_| needs_functions);
    let indices = opened.index(select, SymbolDepth::Resources, |name| _ = name.family())?;

    let scan = ParallelScan::quiet(&opened.cancel);
    let mut reports = Vec::new();
    for (file, index) in opened.files.iter().zip(&indices) {
        reports.push(SizeReport::new(file, index, axes, arguments.top, scan)?);
    }
    let has_folder = arguments.common.files.iter().any(|path| path.is_dir());
    if has_folder {
        reports.sort_by_key(|report| Reverse(report.total.stored));
    }
    if arguments.common.json {
        let total = SizeTotal::of(&reports).into_json();
        let files = reports.into_iter().map(SizeReport::into_json).collect();
        json::print(&opened.diagnostics, SizeJson { files, total })?;
    } else {
        let mut out = BufferedStdout::new();
        for report in &reports {
            report.print(&mut out, arguments)?;
        }
        if reports.len() > usize::from(!has_folder) {
            print_ranking(&mut out, &reports, arguments.top)?;
        }
        out.finish()?;
    }
    opened.finish()
}

/// Prints the total of all files, and the files from the largest down.
fn print_ranking(
    out: &mut BufferedStdout,
    reports: &[SizeReport],
    top: usize,
) -> std::io::Result<()> {
    let total = SizeTotal::of(reports);
    out.heading(&format!(
        "Total: {} in {}, of which {} is device code",
        text::size(total.stored),
        text::count(reports.len(), "file"),
        text::size(total.device_code),
    ))?;
    let mut groups = Vec::new();
    for report in reports {
        groups.push(SizeGroup {
            label: report.file.path.display().to_string(),
            stored: report.total.stored,
            unpacked: report.total.unpacked,
            pieces: Vec::new(),
        });
    }
    groups.sort_by_key(|group| Reverse(group.stored));
    keep_largest(&mut groups, top);
    let all: Vec<u32> = (0..groups.len() as u32).collect();
    out.plain("")?;
    // Shortening is made for the names of functions, so paths are printed whole.
    out.table(
        table::sizes(
            &groups,
            &all,
            "file".into(),
            &InstanceNames::default(),
            BAR_WIDTH,
            |_| None,
        ),
        usize::MAX,
    )?;
    if reports.len() == 1 {
        return Ok(());
    }
    let is_package = reports.iter().any(|report| report.file.kind.is_package());
    print_saving(out, total.saving, is_package)
}

fn print_saving(
    out: &mut BufferedStdout,
    saving: Option<CompressionSaving>,
    is_package: bool,
) -> std::io::Result<()> {
    let Some(saving) = saving else {
        return Ok(());
    };
    let when = if is_package { " once installed" } else { "" };
    out.plain("")?;
    out.heading(&format!(
        "Uncompressed code: nvcc {NVCC_FLAG} would save about {}{when}",
        text::size(saving.saved())
    ))?;
    let mut figures = format!(
        "{} in {} would be {} with zstd",
        text::size(saving.stored),
        text::count(saving.entries, "entry"),
        text::size(saving.packed),
    );
    if saving.measured < saving.stored {
        figures += &format!(", going by a sample of {}", text::size(saving.measured));
    }
    out.plain(&(figures + "."))?;
    out.plain("That needs CUDA 12.8 and driver 550. Before those, -Xfatbin=-compress-all uses LZ4, and saves less.")
}

/// Sums the groups after the `top` largest into one. 0 keeps all.
fn keep_largest(groups: &mut Vec<SizeGroup>, top: usize) {
    if top > 0 && groups.len().saturating_sub(1) > top {
        let rest = groups.split_off(top);
        groups.push(SizeGroup {
            label: format!("({} others)", text::number(rest.len())),
            stored: rest.iter().map(|group| group.stored).sum(),
            unpacked: rest.iter().map(|group| group.unpacked).sum(),
            pieces: Vec::new(),
        });
    }
}

/// The sums for one file, or for several.
struct SizeTotal {
    stored: u64,
    unpacked: u64,
    /// The part of `stored` that the entries take.
    device_code: u64,
    saving: Option<CompressionSaving>,
}

impl SizeTotal {
    fn of(reports: &[SizeReport]) -> Self {
        let totals = || reports.iter().map(|report| &report.total);
        let savings = totals().filter_map(|total| total.saving);
        Self {
            stored: totals().map(|total| total.stored).sum(),
            unpacked: totals().map(|total| total.unpacked).sum(),
            device_code: totals().map(|total| total.device_code).sum(),
            saving: savings.reduce(CompressionSaving::plus),
        }
    }

    fn into_json(self) -> TotalSizeJson {
        TotalSizeJson {
            size: self.stored,
            unpacked: self.unpacked,
            device_code: self.device_code,
            compression: self.saving.map(Into::into),
        }
    }
}

struct SizeReport<'a> {
    file: &'a CodeFile,
    index: &'a FunctionIndex,
    total: SizeTotal,
    groups: Vec<(SizeAxis, Vec<SizeGroup>)>,
    identical: Vec<DuplicateEntries>,
    repeated: Vec<RepeatedKernel>,
}

impl<'a> SizeReport<'a> {
    /// Groups the bytes by each axis, and sums the groups after the `top` largest. 0 keeps all.
    fn new(
        file: &'a CodeFile,
        index: &'a FunctionIndex,
        axes: &[SizeAxis],
        top: usize,
        scan: ParallelScan,
    ) -> Result<Self, Cancelled> {
        let pieces = size::pieces(file, index);
        let all = size::select(&pieces, None, None);
        let mut by_axis = Vec::new();
        for &axis in axes {
            let mut groups = size::group(file, index, &pieces, &all, axis);
            keep_largest(&mut groups, top);
            by_axis.push((axis, groups));
        }
        let code = pieces.iter().filter(|piece| piece.code().is_some());
        let total = SizeTotal {
            stored: size::total(file),
            unpacked: pieces.iter().map(|piece| piece.unpacked).sum(),
            device_code: code.map(|piece| piece.stored).sum(),
            saving: CompressionSaving::measure(file, scan)?,
        };
        Ok(Self {
            file,
            index,
            total,
            groups: by_axis,
            identical: duplicates::identical_entries(file),
            repeated: duplicates::repeated_kernels(file, index),
        })
    }

    fn into_json(self) -> FileSizeJson<'a> {
        let by = self.groups.into_iter().map(|(axis, groups)| {
            let parts = groups.into_iter().map(|group| SizeGroupJson {
                name: group.label,
                stored: group.stored,
                unpacked: group.unpacked,
            });
            (axis.slug(), parts.collect())
        });
        let identical = self.identical.iter().map(|group| IdenticalEntriesJson {
            entries: group.entries.iter().map(|entry| entry + 1).collect(),
            wasted: group.wasted,
        });
        let repeated = self.repeated.iter().map(|repeat| RepeatedKernelJson {
            name: self.index.name(repeat.name).mangled.to_string(),
            demangled: self.index.name(repeat.name).demangled().to_owned(),
            copies: repeat.copies,
            wasted: repeat.wasted,
        });
        FileSizeJson {
            path: json::path(&self.file.path),
            size: self.total.stored,
            unpacked: self.total.unpacked,
            device_code: self.total.device_code,
            compression: self.total.saving.map(Into::into),
            by: by.collect(),
            identical: identical.collect(),
            repeated: repeated.collect(),
        }
    }

    fn print(&self, out: &mut BufferedStdout, arguments: &SizeArgs) -> std::io::Result<()> {
        let Self { file, index, .. } = self;
        let identical = &self.identical;
        let repeated = &self.repeated;
        let stored = text::size(self.total.stored);
        let unpacked = text::size(self.total.unpacked);
        let title = format!("{}: {stored}, or {unpacked} unpacked", file.path.display());
        out.heading(&title)?;
        let width = stdout::name_width(50);
        for (axis, groups) in &self.groups {
            if arguments.by.is_empty() && *axis == SizeAxis::Member && groups.len() == 1 {
                continue;
            }
            let all: Vec<u32> = (0..groups.len() as u32).collect();
            let functions = groups.iter().filter(|_| *axis == SizeAxis::Function);
            let instances = InstanceNames::new(functions.map(|group| &*group.label));
            let table = table::sizes(
                groups,
                &all,
                axis.slug().into(),
                &instances,
                BAR_WIDTH,
                |_| None,
            );
            out.plain("")?;
            out.table(table, width)?;
        }
        let max_rows = match arguments.top {
            0 => usize::MAX,
            top => top.min(5),
        };
        if !repeated.is_empty() {
            let kernels = text::count(repeated.len(), "kernel");
            let wasted = text::size(repeated.iter().map(|repeat| repeat.wasted).sum());
            let title =
                format!("Repeated kernels: one copy each of {kernels} would save about {wasted}");
            let shown = &repeated[..max_rows.min(repeated.len())];
            let instances =
                InstanceNames::new(shown.iter().map(|it| index.name(it.name).demangled()));
            let table = TableBuilder::new(shown)
                .number("wasted", |repeat| text::size(repeat.wasted))
                .number("copies", |repeat| repeat.copies)
                .name("kernel", |repeat, width| {
                    instances.fit(index.name(repeat.name).demangled(), width)
                });
            out.plain("")?;
            out.heading(&title)?;
            out.table(table, width)?;
        }
        if !identical.is_empty() {
            let copies = text::number(identical.iter().map(|group| group.entries.len() - 1).sum());
            let wasted = text::size(identical.iter().map(|group| group.wasted).sum());
            let title = format!("Identical entries: {copies} could be removed to save {wasted}");
            let table = TableBuilder::new(&identical[..max_rows.min(identical.len())])
                .number("wasted", |group| text::size(group.wasted))
                .text("kind", |group| file.entries[group.entries[0]].kind)
                .text("arch", |group| file.entries[group.entries[0]].arch)
                .text("entries", |group| {
                    text::list(group.entries.iter().map(|at| format!("#{}", at + 1)), 6)
                });
            out.plain("")?;
            out.heading(&title)?;
            out.table(table, width)?;
        }
        print_saving(out, self.total.saving, file.kind.is_package())?;
        out.plain("")
    }
}
