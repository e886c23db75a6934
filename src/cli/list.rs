//! `fatscope list`.

use std::borrow::Cow;

use anstyle::Style;
use rayon::prelude::*;
use serde::Serialize;

use super::args::{EntryFilter, ListArgs};
use super::output::{self, Out};
use super::{Outcome, Status, json};
use crate::inspect::{self, CodeFile, EntryRef, Fault};
use crate::model::{Arch, CodeKind, Compression, FileKind, Suffix, text};

#[derive(Serialize)]
struct Files<T> {
    files: Vec<T>,
}

#[derive(Serialize)]
struct File<'a, T> {
    path: Cow<'a, str>,
    kind: &'static str,
    size: u64,
    entries: T,
}

/// An entry, and whether it is relocatable, which can take a look inside to tell.
type Row<'a> = (EntryRef<'a>, Option<bool>);

pub(super) fn run(arguments: &ListArgs) -> Outcome {
    let opened: Vec<_> = arguments
        .files
        .par_iter()
        .map(|path| inspect::open(path))
        .collect();
    let mut diagnostics = Vec::new();
    let mut listings: Vec<(&CodeFile, Vec<Row>)> = Vec::new();
    for result in &opened {
        match result {
            Ok(file) => {
                diagnostics.extend(file.faults.iter().map(Fault::to_diagnostic));
                let entries = (0..file.entries.len())
                    .into_par_iter()
                    .map(|index| file.entry(index));
                let wanted = entries.filter(|entry| arguments.filter.accepts(entry));
                listings.push((
                    file,
                    wanted
                        .map(|entry| (entry, entry.is_relocatable()))
                        .collect(),
                ));
            }
            Err(fault) => diagnostics.push(fault.to_diagnostic()),
        }
    }

    if arguments.json {
        let files = listings.iter().map(|(file, rows)| File {
            path: json::path(&file.path),
            kind: file.kind.slug(),
            size: file.size,
            entries: json::Streamed(
                rows.iter()
                    .map(|&(entry, open)| json::Entry::new(entry, open)),
            ),
        });
        json::print(
            &diagnostics,
            Files {
                files: files.collect(),
            },
        )?;
    } else {
        let mut out = Out::new();
        for (index, (file, rows)) in listings.iter().enumerate() {
            if index > 0 {
                out.line(Style::new(), "")?;
            }
            print_file(&mut out, file, rows)?;
        }
        out.finish()?;
    }
    output::report(&diagnostics);
    Ok(Status::of(&diagnostics))
}

impl EntryFilter {
    pub fn accepts(&self, entry: &EntryRef) -> bool {
        let is_arch = |arch: &Arch| {
            *arch == entry.arch || (arch.suffix == Suffix::None && arch.sm == entry.arch.sm)
        };
        let is_kind = |word: &String| {
            let is_alias = entry.kind == CodeKind::Sass && word.eq_ignore_ascii_case("cubin");
            is_alias || word.eq_ignore_ascii_case(entry.kind.slug())
        };
        (self.arch.is_empty() || self.arch.iter().any(is_arch))
            && (self.kind.is_empty() || self.kind.iter().any(is_kind))
    }
}

fn print_file(out: &mut Out, file: &CodeFile, rows: &[Row]) -> std::io::Result<()> {
    let total = text::count(file.entries.len(), "entry");
    let content = match (file.entries.len(), rows.len()) {
        _ if file.kind == FileKind::Source => "no entries until it is compiled".to_owned(),
        (0, _) => "no device code".to_owned(),
        (all, shown) if all == shown => total,
        (_, shown) => format!("{} of {total}", text::number(shown)),
    };
    let (path, size) = (file.path.display(), text::size(file.size));
    out.line(
        output::STRONG,
        &format!("{path}: {}, {size}, {content}", file.kind),
    )?;
    if rows.is_empty() {
        return Ok(());
    }
    let titles = [
        ">#", "kind", "arch", "stage", ">size", ">stored", "codec", "version", "member", "section",
        "options",
    ];
    out.table(titles, rows.iter().map(cells))
}

fn cells(&(entry, relocatable): &Row) -> [String; 11] {
    let stage = relocatable.map(|open| if open { "relocatable" } else { "final" });
    let (stored, codec) = match entry.payload.compression {
        Compression::None => (String::new(), ""),
        codec => (text::size(entry.packed_size()), codec.slug()),
    };
    [
        (entry.index + 1).to_string(),
        entry.kind.to_string(),
        entry.arch.to_string(),
        stage.unwrap_or_default().to_owned(),
        text::size(entry.size()),
        stored,
        codec.to_owned(),
        entry.version.map(String::from).unwrap_or_default(),
        entry.member.name.clone().unwrap_or_default(),
        entry.section().unwrap_or_default().to_owned(),
        entry.options.to_string(),
    ]
}
