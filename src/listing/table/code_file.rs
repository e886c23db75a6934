//! The tables of a file's functions, variables, sizes and GPU coverage.

use super::TableBuilder;
use crate::inspect::coverage::{KernelCoverage, RunMode};
use crate::inspect::index::{DataRow, FunctionIndex, FunctionRow};
use crate::inspect::size::SizeGroup;
use crate::inspect::{CodeFile, EntryRef};
use crate::listing::TextRole;
use crate::model::instances::InstanceNames;
use crate::model::{CodeKind, Linkage, MetricVisibility, name, text};

fn member_name(entry: EntryRef<'_>) -> &str {
    entry.member.name.as_deref().unwrap_or_default()
}

/// Defines the function table. `short_name` returns the name with an index, shortened to a width.
pub(crate) fn functions<'a>(
    file: &'a CodeFile,
    index: &'a FunctionIndex,
    shown: &'a [u32],
    short_name: impl Fn(u32, usize) -> String + Sync + 'a,
) -> TableBuilder<'a, FunctionRow> {
    let entry = |row: &FunctionRow| file.entry(row.entry as usize);
    TableBuilder::of_selection(&index.rows, shown)
        .number("#", |row| row.entry + 1)
        .text("member", move |row| member_name(entry(row)))
        .text("kind", move |row| entry(row).kind)
        .text("arch", move |row| entry(row).arch)
        .on_screen(7, 0, |_| TextRole::Type)
        .text("", |row| if row.kernel { "kernel" } else { "device" })
        .text("kind", move |row| match (entry(row), row.kernel) {
            (entry, _) if entry.is_relocatable_copy() => "copy".to_owned(),
            (entry, true) if entry.kind == CodeKind::TileIr => "Tile".to_owned(),
            (entry, true) => entry.kind.to_string(),
            (_, false) => "device".to_owned(),
        })
        .not_in_text()
        .on_screen(6, 0, |_| TextRole::Faint)
        .metrics(MetricVisibility::Wide, |row, metric| {
            (metric.of)(&row.resources)
        })
        .name("name", move |row, width| short_name(row.name, width))
        .on_screen(0, 0, move |row| {
            TextRole::faint_unless(row.kernel && !entry(row).is_relocatable_copy())
        })
}

/// Defines the variable table. `short_name` is as for [`functions`].
pub(crate) fn variables<'a>(
    file: &'a CodeFile,
    index: &'a FunctionIndex,
    shown: &'a [u32],
    short_name: impl Fn(u32, usize) -> String + Sync + 'a,
) -> TableBuilder<'a, DataRow> {
    let entry = |row: &DataRow| file.entry(row.entry as usize);
    TableBuilder::of_selection(&index.data, shown)
        .number("#", |row| row.entry + 1)
        .text("member", move |row| member_name(entry(row)))
        .text("kind", move |row| entry(row).kind)
        .on_screen(4, 0, |_| TextRole::Faint)
        .text("arch", move |row| entry(row).arch)
        .on_screen(7, 0, |_| TextRole::Type)
        .text("linkage", |row| {
            row.linkage.map_or("undefined", Linkage::slug)
        })
        .on_screen(9, 0, |row| {
            row.linkage.map_or(TextRole::Warning, |_| TextRole::Faint)
        })
        .text("space", |row| {
            row.variable.map_or("function", |(space, _)| space.slug())
        })
        .on_screen(8, 0, |_| TextRole::Faint)
        .number("size", |row| {
            text::or_dash(row.variable.map(|(_, size)| size))
        })
        .on_screen(8, 0, |_| TextRole::Plain)
        .name("name", move |row, width| short_name(row.name, width))
        .on_screen(0, 0, |_| TextRole::Plain)
}

/// Defines the size table. `original` returns the earlier entry that a group's entry duplicates.
pub(crate) fn sizes<'a>(
    groups: &'a [SizeGroup],
    shown: &'a [u32],
    title: String,
    instances: &'a InstanceNames,
    bar_width: usize,
    original: impl Fn(&SizeGroup) -> Option<usize> + Copy + Sync + 'a,
) -> TableBuilder<'a, SizeGroup> {
    let total = groups.iter().map(|group| group.stored).sum();
    let largest = groups.iter().map(|group| group.stored).max().unwrap_or(0);
    TableBuilder::of_selection(groups, shown)
        .number("stored", |group| text::size(group.stored))
        .on_screen(8, 0, |_| TextRole::Plain)
        .number("share", move |group| text::percent(group.stored, total))
        .on_screen(6, 2, |_| TextRole::Faint)
        .text("", move |group| text::bar(group.stored, largest, bar_width))
        .on_screen(bar_width, 1, |_| TextRole::Type)
        .number("unpacked", |group| text::size(group.unpacked))
        .on_screen(8, 1, |_| TextRole::Faint)
        .name(title, move |group, width| match original(group) {
            Some(entry) => format!("same as #{}: {}", entry + 1, group.label),
            None if instances.contains(&group.label) => instances.fit(&group.label, width),
            None => name::shorten(&group.label, width),
        })
        .on_screen(0, 0, move |group| match original(group) {
            Some(_) => TextRole::Warning,
            None => TextRole::faint_unless(
                !group.label.starts_with('(') || group.label.starts_with("(anon"),
            ),
        })
}

pub(crate) fn coverage<'a>(
    file: &'a CodeFile,
    index: &'a FunctionIndex,
    instances: &'a InstanceNames,
    kernels: &'a [KernelCoverage],
    shown: &'a [u32],
) -> TableBuilder<'a, KernelCoverage> {
    let all_run_as_built = kernels
        .iter()
        .all(|kernel| kernel.runs == RunMode::Sass && kernel.stub.is_none() && !kernel.is_relinked);
    TableBuilder::of_selection(kernels, shown)
        .text("runs as", |kernel| {
            match (kernel.runs, file.entries[kernel.entry].kind) {
                (RunMode::Jit, CodeKind::TileIr) => "Tile JIT",
                (runs, _) => runs.title(),
            }
        })
        .on_screen(8, 0, |kernel| match kernel.runs {
            RunMode::No => TextRole::Error,
            RunMode::Unused => TextRole::Faint,
            RunMode::Sass if kernel.stub.is_none() => TextRole::Good,
            RunMode::Sass | RunMode::Jit | RunMode::Unknown => TextRole::Warning,
        })
        .text("from", |kernel| kernel.description(file))
        .on_screen(if all_run_as_built { 14 } else { 38 }, 1, |_| {
            TextRole::Faint
        })
        .number("largest block", |kernel| {
            kernel
                .largest_block
                .map_or(String::new(), |threads| threads.to_string())
        })
        .text("member", |kernel| member_name(file.entry(kernel.entry)))
        .name("kernel", |kernel, width| {
            instances.fit(kernel.name(index).demangled(), width)
        })
        .on_screen(0, 0, |_| TextRole::Plain)
}
