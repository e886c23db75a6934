//! The tables of a file's functions, variables, sizes and GPU coverage.

use super::Table;
use crate::inspect::coverage::{Kernel, Runs};
use crate::inspect::index::{DataRow, Index, Row};
use crate::inspect::size::Group;
use crate::inspect::{CodeFile, EntryRef};
use crate::listing::Role;
use crate::model::{Linkage, Reach, name, text};

fn member_name(entry: EntryRef<'_>) -> &str {
    entry.member.name.as_deref().unwrap_or_default()
}

/// Defines the function table. `short_name` returns the name with an index, shortened to a width.
pub(crate) fn functions<'a>(
    file: &'a CodeFile,
    index: &'a Index,
    shown: &'a [u32],
    short_name: impl Fn(u32, usize) -> String + Sync + 'a,
) -> Table<'a, Row> {
    let entry = |row: &Row| file.entry(row.entry as usize);
    Table::of_selection(&index.rows, shown)
        .number("#", |row| row.entry + 1)
        .text("member", move |row| member_name(entry(row)))
        .text("kind", move |row| entry(row).kind)
        .text("arch", move |row| entry(row).arch)
        .on_screen(7, 0, |_| Role::Type)
        .text("", |row| if row.kernel { "kernel" } else { "device" })
        .text("kind", move |row| match (entry(row), row.kernel) {
            (entry, _) if entry.is_spare_copy() => "copy".to_owned(),
            (entry, true) => entry.kind.to_string(),
            (_, false) => "device".to_owned(),
        })
        .not_in_text()
        .on_screen(6, 0, |_| Role::Faint)
        .metrics(Reach::Wide, |row, metric| (metric.of)(&row.resources))
        .name("name", move |row, width| short_name(row.name, width))
        .on_screen(0, 0, move |row| {
            Role::faint_unless(row.kernel && !entry(row).is_spare_copy())
        })
}

/// Defines the variable table. `short_name` is as for [`functions`].
pub(crate) fn variables<'a>(
    file: &'a CodeFile,
    index: &'a Index,
    shown: &'a [u32],
    short_name: impl Fn(u32, usize) -> String + Sync + 'a,
) -> Table<'a, DataRow> {
    let entry = |row: &DataRow| file.entry(row.entry as usize);
    Table::of_selection(&index.data, shown)
        .number("#", |row| row.entry + 1)
        .text("member", move |row| member_name(entry(row)))
        .text("kind", move |row| entry(row).kind)
        .on_screen(4, 0, |_| Role::Faint)
        .text("arch", move |row| entry(row).arch)
        .on_screen(7, 0, |_| Role::Type)
        .text("linkage", |row| {
            row.linkage.map_or("undefined", Linkage::slug)
        })
        .on_screen(9, 0, |row| {
            row.linkage.map_or(Role::Warning, |_| Role::Faint)
        })
        .text("space", |row| {
            row.variable.map_or("function", |(space, _)| space.slug())
        })
        .on_screen(8, 0, |_| Role::Faint)
        .number("size", |row| {
            text::figure(row.variable.map(|(_, size)| size))
        })
        .on_screen(8, 0, |_| Role::Plain)
        .name("name", move |row, width| short_name(row.name, width))
        .on_screen(0, 0, |_| Role::Plain)
}

/// Defines the size table. `original` returns the earlier entry that a group's entry duplicates.
pub(crate) fn sizes<'a>(
    groups: &'a [Group],
    shown: &'a [u32],
    title: String,
    bar_width: usize,
    original: impl Fn(&Group) -> Option<usize> + Copy + Sync + 'a,
) -> Table<'a, Group> {
    let total = groups.iter().map(|group| group.stored).sum();
    let largest = groups.iter().map(|group| group.stored).max().unwrap_or(0);
    Table::of_selection(groups, shown)
        .number("stored", |group| text::size(group.stored))
        .on_screen(8, 0, |_| Role::Plain)
        .number("share", move |group| text::percent(group.stored, total))
        .on_screen(6, 2, |_| Role::Faint)
        .text("", move |group| text::bar(group.stored, largest, bar_width))
        .on_screen(bar_width, 1, |_| Role::Type)
        .number("unpacked", |group| text::size(group.unpacked))
        .on_screen(8, 1, |_| Role::Faint)
        .name(title, move |group, width| match original(group) {
            Some(entry) => format!("same as #{}: {}", entry + 1, group.label),
            None => name::shorten(&group.label, width),
        })
        .on_screen(0, 0, move |group| match original(group) {
            Some(_) => Role::Warning,
            None => Role::faint_unless(
                !group.label.starts_with('(') || group.label.starts_with("(anon"),
            ),
        })
}

pub(crate) fn coverage<'a>(
    file: &'a CodeFile,
    index: &'a Index,
    kernels: &'a [Kernel],
    shown: &'a [u32],
) -> Table<'a, Kernel> {
    let all_run_as_built = kernels
        .iter()
        .all(|kernel| kernel.runs == Runs::Sass && kernel.stub.is_none() && !kernel.is_relinked);
    Table::of_selection(kernels, shown)
        .text("runs as", |kernel| kernel.runs.title())
        .on_screen(8, 0, |kernel| match kernel.runs {
            Runs::No => Role::Error,
            Runs::Sass if kernel.stub.is_none() => Role::Good,
            Runs::Sass | Runs::Jit | Runs::Unknown => Role::Warning,
        })
        .text("from", |kernel| kernel.how(file))
        .on_screen(if all_run_as_built { 14 } else { 38 }, 1, |_| Role::Faint)
        .number("largest block", |kernel| {
            kernel
                .largest_block
                .map_or(String::new(), |threads| threads.to_string())
        })
        .text("member", |kernel| member_name(file.entry(kernel.entry)))
        .name("kernel", |kernel, width| {
            name::shorten(kernel.name(index).readable(), width)
        })
        .on_screen(0, 0, |_| Role::Plain)
}
