//! `fatscope size`.

use super::inspect_args::SizeArgs;
use super::json;
use super::json::size::{FileSizeJson, IdenticalEntriesJson, RepeatedKernelJson, SizeGroupJson};
use super::opened_files::OpenedFiles;
use super::result::CommandResult;
use super::stdout::{self, BufferedStdout};
use crate::engine::RequestedCode;
use crate::inspect::duplicates::{self, DuplicateEntries, RepeatedKernel};
use crate::inspect::index::FunctionIndex;
use crate::inspect::size::{self, SizeAxis, SizeGroup};
use crate::inspect::{CodeFile, SymbolDepth};
use crate::listing::{TableBuilder, table};
use crate::model::{name, text};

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

    let files = opened.files.iter().zip(&indices);
    let reports = files.map(|(file, index)| SizeReport::new(file, index, axes, arguments.top));
    if arguments.common.json {
        let files: Vec<_> = reports.map(SizeReport::into_json).collect();
        json::print_field(&opened.diagnostics, "files", files)?;
    } else {
        let mut out = BufferedStdout::new();
        for report in reports {
            report.print(&mut out, arguments)?;
        }
        out.finish()?;
    }
    opened.finish()
}

struct SizeReport<'a> {
    file: &'a CodeFile,
    index: &'a FunctionIndex,
    unpacked: u64,
    groups: Vec<(SizeAxis, Vec<SizeGroup>)>,
    identical: Vec<DuplicateEntries>,
    repeated: Vec<RepeatedKernel>,
}

impl<'a> SizeReport<'a> {
    /// Groups the bytes by each axis, and sums the groups after the `top` largest. 0 keeps all.
    fn new(file: &'a CodeFile, index: &'a FunctionIndex, axes: &[SizeAxis], top: usize) -> Self {
        let pieces = size::pieces(file, index);
        let all = size::select(&pieces, None, None);
        let mut by_axis = Vec::new();
        for &axis in axes {
            let mut groups = size::group(file, index, &pieces, &all, axis);
            if top > 0 && groups.len().saturating_sub(1) > top {
                let rest = groups.split_off(top);
                groups.push(SizeGroup {
                    label: format!("({} others)", text::number(rest.len())),
                    stored: rest.iter().map(|group| group.stored).sum(),
                    unpacked: rest.iter().map(|group| group.unpacked).sum(),
                    pieces: Vec::new(),
                });
            }
            by_axis.push((axis, groups));
        }
        Self {
            file,
            index,
            unpacked: pieces.iter().map(|piece| piece.unpacked).sum(),
            groups: by_axis,
            identical: duplicates::identical_entries(file),
            repeated: duplicates::repeated_kernels(file, index),
        }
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
            size: size::total(self.file),
            unpacked: self.unpacked,
            by: by.collect(),
            identical: identical.collect(),
            repeated: repeated.collect(),
        }
    }

    fn print(&self, out: &mut BufferedStdout, arguments: &SizeArgs) -> std::io::Result<()> {
        let Self { file, index, .. } = self;
        let identical = &self.identical;
        let repeated = &self.repeated;
        let stored = text::size(size::total(file));
        let unpacked = text::size(self.unpacked);
        let title = format!("{}: {stored}, or {unpacked} unpacked", file.path.display());
        out.heading(&title)?;
        let width = stdout::name_width(50);
        for (axis, groups) in &self.groups {
            if arguments.by.is_empty() && *axis == SizeAxis::Member && groups.len() == 1 {
                continue;
            }
            let all: Vec<u32> = (0..groups.len() as u32).collect();
            let table = table::sizes(groups, &all, axis.slug().into(), BAR_WIDTH, |_| None);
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
            let table = TableBuilder::new(&repeated[..max_rows.min(repeated.len())])
                .number("wasted", |repeat| text::size(repeat.wasted))
                .number("copies", |repeat| repeat.copies)
                .name("kernel", |repeat, width| {
                    name::shorten(index.name(repeat.name).demangled(), width)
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
        out.plain("")
    }
}
