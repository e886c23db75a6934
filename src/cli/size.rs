//! `fatscope size`.

use anstyle::Style;

use super::inspect_args::SizeArgs;
use super::json::size::Repeated;
use super::json::size::{File, Identical, Part};
use super::json::{self, Files};
use super::messages;
use super::opened_files::{self, OpenedFiles};
use super::result::CommandResult;
use super::stdout::{self, Out};
use crate::engine::shipped::Need;
use crate::inspect::index::Index;
use crate::inspect::repeats;
use crate::inspect::size::{self, Axis};
use crate::inspect::{CodeFile, Depth};
use crate::model::{name, text};

const BAR_WIDTH: usize = 20;
const DEFAULT_AXES: [Axis; 5] = [
    Axis::Arch,
    Axis::Kind,
    Axis::Member,
    Axis::Family,
    Axis::Function,
];

pub(super) fn run(arguments: &SizeArgs) -> CommandResult {
    let mut opened = OpenedFiles::open(&arguments.report, Need::default())?;
    let axes = if arguments.by.is_empty() {
        &DEFAULT_AXES[..]
    } else {
        &arguments.by
    };
    // Without functions, the headers have all that is needed.
    let needs_functions = axes
        .iter()
        .any(|axis| matches!(axis, Axis::Family | Axis::Function | Axis::Entry));
    let select = |file: &CodeFile| {
        if needs_functions {
            opened_files::all_entries(file)
        } else {
            Vec::new()
        }
    };
    let indices = opened.index(select, Depth::Figures, |name| _ = name.family())?;

    let files = opened
        .files
        .iter()
        .zip(&indices)
        .map(|(file, index)| measure(file, index, axes, arguments.top));
    if arguments.report.json {
        json::print(
            &opened.diagnostics,
            Files {
                files: files.collect(),
            },
        )?;
    } else {
        let mut out = Out::new();
        for (report, file) in files.zip(&opened.files) {
            print(&mut out, &report, file, axes, arguments)?;
        }
        out.finish()?;
    }
    opened.conclude()
}

fn measure<'a>(file: &'a CodeFile, index: &Index, axes: &[Axis], top: usize) -> File<'a> {
    let pieces = size::pieces(file, index);
    let all = size::select(&pieces, None, None);
    let parts = |&axis: &Axis| {
        let groups = size::group(file, index, &pieces, &all, axis).into_iter();
        let mut parts: Vec<Part> = groups
            .map(|g| Part {
                name: g.label,
                stored: g.stored,
                unpacked: g.unpacked,
            })
            .collect();
        if top > 0 && parts.len() > top + 1 {
            let rest = parts.split_off(top);
            parts.push(Part {
                name: format!("({} others)", text::number(rest.len())),
                stored: rest.iter().map(|part| part.stored).sum(),
                unpacked: rest.iter().map(|part| part.unpacked).sum(),
            });
        }
        (axis.slug(), parts)
    };
    let identical = repeats::identical_entries(file)
        .into_iter()
        .map(|twins| Identical {
            entries: twins.entries.iter().map(|entry| entry + 1).collect(),
            wasted: twins.wasted,
        });
    let repeated = repeats::repeated_kernels(file, index)
        .into_iter()
        .map(|repeat| {
            let name = index.name(repeat.name);
            Repeated {
                name: name.mangled.to_string(),
                demangled: name.readable().to_owned(),
                copies: repeat.copies,
                wasted: repeat.wasted,
            }
        });
    File {
        path: json::path(&file.path),
        repeated: repeated.collect(),
        size: size::total(file),
        unpacked: pieces.iter().map(|piece| piece.unpacked).sum(),
        by: axes.iter().map(parts).collect(),
        identical: identical.collect(),
    }
}

fn print(
    out: &mut Out,
    report: &File,
    file: &CodeFile,
    axes: &[Axis],
    arguments: &SizeArgs,
) -> std::io::Result<()> {
    let (stored, unpacked) = (text::size(report.size), text::size(report.unpacked));
    out.line(
        messages::STRONG,
        &format!("{}: {stored}, or {unpacked} unpacked", report.path),
    )?;
    let width = stdout::name_width(50);
    for axis in axes {
        let parts = &report.by[axis.slug()];
        if arguments.by.is_empty() && *axis == Axis::Member && parts.len() == 1 {
            continue;
        }
        let largest = parts.iter().map(|part| part.stored).max().unwrap_or(0);
        let cells = |part: &Part| {
            let (bar, share) = (
                text::bar(part.stored, largest, BAR_WIDTH),
                text::percent(part.stored, report.size),
            );
            [
                text::size(part.stored),
                share,
                bar,
                text::size(part.unpacked),
                name::shorten(&part.name, width),
            ]
        };
        out.line(Style::new(), "")?;
        out.table(
            [">stored", ">share", "", ">unpacked", axis.slug()],
            parts,
            cells,
        )?;
    }
    let most = if arguments.top == 0 {
        usize::MAX
    } else {
        arguments.top.min(5)
    };
    if !report.repeated.is_empty() {
        let (kernels, wasted) = (
            text::count(report.repeated.len(), "kernel"),
            report.repeated.iter().map(|repeat| repeat.wasted).sum(),
        );
        out.line(Style::new(), "")?;
        out.line(
            messages::STRONG,
            &format!(
                "Repeated kernels: one copy each of {kernels} would save about {}",
                text::size(wasted)
            ),
        )?;
        let cells = |repeat: &Repeated| {
            [
                text::size(repeat.wasted),
                repeat.copies.to_string(),
                name::shorten(&repeat.demangled, width),
            ]
        };
        out.table(
            [">wasted", ">copies", "kernel"],
            &report.repeated[..most.min(report.repeated.len())],
            cells,
        )?;
    }
    if !report.identical.is_empty() {
        let wasted = text::size(report.identical.iter().map(|twins| twins.wasted).sum());
        let repeats = report
            .identical
            .iter()
            .map(|twins| twins.entries.len() - 1)
            .sum();
        out.line(Style::new(), "")?;
        out.line(
            messages::STRONG,
            &format!(
                "Identical entries: {} could go, and save {wasted}",
                text::number(repeats)
            ),
        )?;
        let cells = |twins: &Identical| {
            let first = &file.entries[twins.entries[0] - 1];
            let numbers = text::list(twins.entries.iter().map(|number| format!("#{number}")), 6);
            [
                text::size(twins.wasted),
                first.kind.to_string(),
                first.arch.to_string(),
                numbers,
            ]
        };
        out.table(
            [">wasted", "kind", "arch", "entries"],
            &report.identical[..most.min(report.identical.len())],
            cells,
        )?;
    }
    out.line(Style::new(), "")
}
