//! The report on a file, a member or an entry.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;

use crate::format::cubin::Cubin;
use crate::inspect::{CodeFile, EntryRef};
use crate::listing::{Listing, Page, Role};
use crate::model::{
    CodeKind, Compression, Diagnostic, FileKind, Metric, Reach, Symbols, name, text,
};
use crate::workbench::node::Part;

pub(super) fn page(
    file: &CodeFile,
    part: &Part,
    headers: &[PathBuf],
    width: usize,
) -> Result<Listing, Diagnostic> {
    let mut page = Page::new(width);
    let scope = part.entries(file);
    if let Some(member) = part.member(file) {
        page.heading("Member");
        page.field("name", file.label_of(member));
        page.field("kind", text::figure(member.kind));
        page.field("size", text::size(member.region.len()));
    } else if !matches!(part, Part::Entry(_)) {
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
        1 => describe_entry(&mut page, file.entry(scope.start))?,
        _ => summarize(&mut page, file, scope),
    }
    Ok(page.finish())
}

fn summarize(page: &mut Page, file: &CodeFile, scope: Range<usize>) {
    page.heading(&text::count(scope.len(), "entry"));
    let mut groups = BTreeMap::new();
    for entry in &file.entries[scope] {
        let (count, packed, unpacked) = groups.entry((entry.kind, entry.arch)).or_insert((0, 0, 0));
        *count += 1;
        *packed += entry.packed_size();
        *unpacked += entry.size();
    }
    let mut rows = Vec::new();
    for ((kind, arch), (count, packed, unpacked)) in groups {
        let words = [
            kind.to_string(),
            arch.to_string(),
            arch.products().to_owned(),
        ];
        let figures = [
            text::number(count),
            text::size(packed),
            text::size(unpacked),
        ];
        rows.push([words, figures].concat());
    }
    page.table(
        &["kind", "arch", "", "entries", "stored", "unpacked"],
        3,
        &rows,
    );
}

fn describe_entry(page: &mut Page, entry: EntryRef) -> Result<(), Diagnostic> {
    page.heading(&format!("{} for {}", entry.kind, entry.arch));
    page.field("GPUs", entry.arch.products());
    page.field("stage", entry.stage(entry.is_relocatable()));
    page.field("size", text::size(entry.size()));
    if entry.payload.compression != Compression::None {
        let codec = entry.payload.compression.slug();
        page.field(
            "stored as",
            format!("{}, {codec}", text::size(entry.packed_size())),
        );
    }
    page.field(
        "version",
        entry.version.map(String::from).unwrap_or_default(),
    );
    page.field("options", &entry.options);
    page.field("identifier", &entry.identifier);
    page.field("debug", if entry.debug { "built with -G" } else { "" });
    page.field("member", entry.member.name.as_deref().unwrap_or_default());
    page.field("section", entry.section().unwrap_or_default());
    if !entry.file.kind.is_bare_code() {
        page.field("offset", format!("{:#x}", entry.offset()));
    }
    let symbols = match entry.kind {
        CodeKind::Sass => entry.bytes().and_then(|bytes| {
            let cubin = Cubin::parse(&bytes).map_err(|error| entry.fault(error))?;
            page.field(
                "made by",
                cubin
                    .toolkit()
                    .map(|v| format!("CUDA {v}"))
                    .unwrap_or_default(),
            );
            cubin.symbols().map_err(|error| entry.fault(error))
        }),
        CodeKind::Ptx => entry.symbols(),
        _ => {
            page.heading("Contents");
            page.paragraph(
                Role::Faint,
                "Opaque. For LTO-IR, the PTX tab shows what nvJitLink makes of it.",
            );
            return Ok(());
        }
    };
    list_symbols(page, &symbols?);
    Ok(())
}

fn list_symbols(page: &mut Page, symbols: &Symbols) {
    let mut section = |noun, titles: &[&str], first_figure, rows: Vec<Vec<String>>| {
        if !rows.is_empty() {
            page.heading(&text::count(rows.len(), noun));
            page.table(titles, first_figure, &rows);
        }
    };
    let functions = symbols.functions.iter().map(|function| {
        let kind = if function.kernel { "kernel" } else { "device" };
        let words = [name::demangle(&function.name), kind.to_owned()];
        words
            .into_iter()
            .chain(Metric::cells(Reach::Brief, &function.resources))
            .collect()
    });
    section(
        "function",
        &Vec::from_iter(
            ["name", ""]
                .into_iter()
                .chain(Metric::headings(Reach::Brief)),
        ),
        2,
        functions.collect(),
    );
    let variables = symbols.variables.iter().map(|variable| {
        let words = [variable.space.slug(), variable.linkage.slug()].map(str::to_owned);
        [
            &[name::demangle(&variable.name)][..],
            &words,
            &[text::size(variable.size)],
        ]
        .concat()
    });
    section(
        "variable",
        &["name", "space", "linkage", "size"],
        3,
        variables.collect(),
    );
    let undefined = symbols.undefined.iter().map(|need| {
        let kind = match (need.variable, &need.prototype) {
            (Some((space, size)), _) => format!("{} variable, {}", space.slug(), text::size(size)),
            (None, Some(prototype)) => format!("function {prototype}"),
            (None, None) => "function".to_owned(),
        };
        let weak = if need.weak { "weak " } else { "" };
        vec![name::demangle(&need.name), format!("{weak}{kind}")]
    });
    section(
        "undefined symbol",
        &["name", "declared as"],
        2,
        undefined.collect(),
    );
}
