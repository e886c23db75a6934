//! `fatscope list`.

use rayon::prelude::*;

use super::inspect_args::ListArgs;
use super::json;
use super::json::list::ListedFileJson;
use super::opened_files::OpenedFiles;
use super::recording;
use super::result::CommandResult;
use super::stdout::BufferedStdout;
use crate::inspect::{CodeFile, EntryRef};
use crate::listing::TableBuilder;
use crate::model::{Compression, FileKind, text};
use crate::recording::{Recording, is_recording};

/// An entry and whether it is relocatable, which may require unpacking it and so is computed once.
type Row<'a> = (EntryRef<'a>, Option<bool>);

pub(super) fn run(arguments: &ListArgs) -> CommandResult {
    if let [path] = &arguments.common.files[..]
        && is_recording(path)
    {
        return recording::print(&Recording::open(path)?, arguments.common.json);
    }
    let opened = OpenedFiles::open(&arguments.common, arguments.filter.requirements())?;

    let files = opened.files.iter();
    let listings: Vec<_> = files.map(|file| (file, rows_of(file, arguments))).collect();

    if arguments.common.json {
        let files = listings.iter().map(|(file, rows)| ListedFileJson {
            path: json::path(&file.path),
            kind: file.kind.slug(),
            size: file.size,
            entries: json::StreamedArray(
                rows.iter()
                    .map(|&(entry, relocatable)| json::EntryJson::new(entry, relocatable)),
            ),
        });
        json::print_field(&opened.diagnostics, "files", files.collect::<Vec<_>>())?;
    } else {
        let mut out = BufferedStdout::new();
        for (index, (file, rows)) in listings.iter().enumerate() {
            if index > 0 {
                out.plain("")?;
            }
            print_file(&mut out, file, rows)?;
        }
        out.finish()?;
    }
    opened.finish()
}

fn rows_of<'a>(file: &'a CodeFile, arguments: &ListArgs) -> Vec<Row<'a>> {
    let indices = arguments.filter.select(file).into_par_iter();
    indices
        .map(|index| file.entry(index))
        .map(|entry| (entry, entry.is_relocatable()))
        .collect()
}

fn print_file(out: &mut BufferedStdout, file: &CodeFile, rows: &[Row]) -> std::io::Result<()> {
    let total = text::count(file.entries.len(), "entry");
    let content = match (file.entries.len(), rows.len()) {
        (0, _) if file.kind == FileKind::Source => "no entries until it is compiled".to_owned(),
        (0, _) if !file.read_errors.is_empty() => "no device code in what could be read".to_owned(),
        (0, _) => "no device code".to_owned(),
        (all, shown) if all == shown => total,
        (_, shown) => format!("{} of {total}", text::number(shown)),
    };
    let path = file.path.display();
    let size = text::size(file.size);
    out.heading(&format!("{path}: {}, {size}, {content}", file.kind))?;
    let table = TableBuilder::new(rows)
        .number("#", |(entry, _)| entry.index + 1)
        .text("kind", |(entry, _)| entry.kind)
        .text("arch", |(entry, _)| entry.arch)
        .text("stage", |(entry, relocatable)| {
            entry.relocation_label(*relocatable)
        })
        .number("size", |(entry, _)| text::size(entry.size()))
        .number("stored", |(entry, _)| match entry.payload.compression {
            Compression::None => String::new(),
            _ => text::size(entry.packed_size()),
        })
        .text("codec", |(entry, _)| match entry.payload.compression {
            Compression::None => "",
            codec => codec.slug(),
        })
        .text("version", |(entry, _)| {
            entry.version.map(String::from).unwrap_or_default()
        })
        .text("member", |(entry, _)| {
            entry.member.name.as_deref().unwrap_or_default()
        })
        .text("section", |(entry, _)| entry.section().unwrap_or_default())
        .number("offset", |(entry, _)| match file.kind.is_bare_code() {
            true => String::new(),
            false => format!("{:#x}", entry.offset()),
        })
        .text("options", |(entry, _)| &entry.options);
    out.table(table, 0)
}
