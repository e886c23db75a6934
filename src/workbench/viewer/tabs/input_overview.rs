//! The Overview tab of a file, a member or an entry.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;

use crate::engine::DeviceCode;
use crate::inspect::{CodeFile, EntryRef};
use crate::listing::{TableBuilder, TextPage, TextRole};
use crate::model::{
    CodeKind, CodeSymbols, Compression, Diagnostic, FileKind, MetricVisibility, name, text,
};
use crate::workbench::node::FilePart;

pub(super) fn fill(
    page: &mut TextPage,
    file: &CodeFile,
    part: &FilePart,
    headers: &[PathBuf],
) -> Result<(), Diagnostic> {
    let scope = part.entries(file);
    if let Some(member) = part.member(file) {
        page.heading("Member");
        page.field("name", file.label_of(member));
        page.field("kind", text::or_dash(member.kind));
        page.field("size", text::size(member.region.len()));
    } else if !matches!(part, FilePart::Entry(_)) {
        page.heading("File");
        page.field("path", file.path.display());
        page.field("kind", file.kind);
        page.field("size", text::size(file.size));
        for (index, header) in headers.iter().enumerate() {
            page.field(if index == 0 { "includes" } else { "" }, header.display());
        }
    }
    match scope.len() {
        0 if file.kind == FileKind::Source => {}
        0 => page.field("device code", "none"),
        1 => describe_entry(page, file.entry(scope.start))?,
        _ => summarize(page, file, scope),
    }
    Ok(())
}

fn summarize(page: &mut TextPage, file: &CodeFile, scope: Range<usize>) {
    page.heading(&text::count(scope.len(), "entry"));
    let mut groups = BTreeMap::new();
    for entry in &file.entries[scope] {
        let (count, packed, unpacked) = groups.entry((entry.kind, entry.arch)).or_insert((0, 0, 0));
        *count += 1;
        *packed += entry.packed_size();
        *unpacked += entry.size();
    }
    let rows: Vec<_> = groups.into_iter().collect();
    let table = TableBuilder::new(&rows)
        .text("kind", |((kind, _), _)| kind)
        .text("arch", |((_, arch), _)| arch)
        .text("", |((_, arch), _)| arch.products())
        .number("entries", |(_, (count, _, _))| text::number(*count))
        .number("stored", |(_, (_, packed, _))| text::size(*packed))
        .number("unpacked", |(_, (_, _, unpacked))| text::size(*unpacked));
    page.table(table);
}

fn describe_entry(page: &mut TextPage, entry: EntryRef) -> Result<(), Diagnostic> {
    page.heading(&format!("{} for {}", entry.kind, entry.arch));
    match entry.kind {
        CodeKind::TileIr => page.field("GPUs", format!("{} and later", entry.arch)),
        _ => page.field("GPUs", entry.arch.products()),
    }
    page.field("stage", entry.relocation_label(entry.is_relocatable()));
    page.field("size", text::size(entry.size()));
    if entry.payload.compression != Compression::None {
        let codec = entry.payload.compression.slug();
        let size = text::size(entry.packed_size());
        page.field("stored as", format!("{size}, {codec}"));
    }
    let version = entry.version.map(String::from).unwrap_or_default();
    page.field("version", version);
    page.field("options", &entry.options);
    page.field("identifier", &entry.identifier);
    page.field("debug", if entry.debug { "built with -G" } else { "" });
    page.field("member", entry.member.name.as_deref().unwrap_or_default());
    page.field("section", entry.section().unwrap_or_default());
    if !entry.file.kind.is_bare_code() {
        page.field("offset", format!("{:#x}", entry.offset()));
    }
    if entry.kind == CodeKind::Sass
        && let Some(release) = DeviceCode::of_entry(entry).toolkit_release()?
    {
        page.field("made by", format!("CUDA {release}"));
    }
    if entry.kind.has_symbols() {
        list_symbols(page, &entry.symbols()?);
    } else {
        page.heading("Contents");
        let note = "Opaque. For LTO-IR, the PTX tab shows the PTX from nvJitLink.";
        page.paragraph(TextRole::Faint, note);
    }
    Ok(())
}

fn list_symbols(page: &mut TextPage, symbols: &CodeSymbols) {
    let functions = TableBuilder::new(&symbols.functions)
        .text("name", |function| name::demangle(&function.name))
        .text("", |f| if f.kernel { "kernel" } else { "device" })
        .metrics(MetricVisibility::Brief, |f, metric| {
            (metric.of)(&f.resources)
        });
    section(page, "function", functions);
    let variables = TableBuilder::new(&symbols.variables)
        .text("name", |variable| name::demangle(&variable.name))
        .text("space", |variable| variable.space.slug())
        .text("linkage", |variable| variable.linkage.slug())
        .number("size", |variable| text::size(variable.size));
    section(page, "variable", variables);
    let undefined = TableBuilder::new(&symbols.undefined)
        .text("name", |symbol| name::demangle(&symbol.name))
        .text("declared as", |symbol| {
            let weak = if symbol.weak { "weak " } else { "" };
            match (symbol.variable, &symbol.prototype) {
                (Some((space, size)), _) => {
                    format!("{weak}{} variable, {}", space.slug(), text::size(size))
                }
                (None, Some(prototype)) => format!("{weak}function {prototype}"),
                (None, None) => format!("{weak}function"),
            }
        });
    section(page, "undefined symbol", undefined);
}

fn section<R: Sync>(page: &mut TextPage, noun: &str, table: TableBuilder<R>) {
    if table.len() > 0 {
        page.heading(&text::count(table.len(), noun));
        page.table(table);
    }
}
