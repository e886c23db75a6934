//! `fatscope functions`.

use std::borrow::Cow;
use std::{array, io};

use rayon::prelude::*;

use super::inspect_args::FunctionsArgs;
use super::json::functions::{FunctionsJson, Variable};
use super::json::{self, Placed, Streamed};
use super::messages;
use super::opened_files::OpenedFiles;
use super::result::CommandResult;
use super::stdout::{self, Out};
use crate::engine::shipped::Need;
use crate::inspect::index::{DataRow, Index, Name, Row, Words};
use crate::inspect::order::Column;
use crate::inspect::{CodeFile, Depth, EntryRef};
use crate::model::{Code, CodeKind, Diagnostic, METRICS, Reach, Severity, name, text};

/// Up to this many bytes of entries, spills are counted unasked.
const QUICK_TO_READ_WHOLE: u64 = 1 << 30;

/// The rows of one file that are to be shown.
struct Table<'a> {
    file: &'a CodeFile,
    index: &'a Index,
    functions: Vec<u32>,
    variables: Vec<&'a DataRow>,
    /// For each name, whether it has the words.
    wanted: Vec<bool>,
}

pub(super) fn run(arguments: &FunctionsArgs) -> CommandResult {
    let need = Need {
        machine_code: true,
        ..arguments.filter.need()
    };
    let mut opened = OpenedFiles::open(&arguments.report, need)?;
    let words = Words::new(&arguments.words);
    let select = |file: &CodeFile| {
        let mut entries = arguments.filter.select(file);
        entries.retain(|&entry| words.allow(file.entries[entry].arch));
        entries
    };
    let sizes = opened.files.iter().flat_map(|file| {
        select(file)
            .into_iter()
            .map(|entry| file.entries[entry].size())
    });
    let is_about_spills = arguments.spills
        || matches!(arguments.sort, Some(Column::Figure(metric)) if metric.key.starts_with("spill"));
    let depth = match arguments.variables {
        true => Depth::Everything,
        false if is_about_spills || sizes.sum::<u64>() <= QUICK_TO_READ_WHOLE => Depth::Spills,
        false => Depth::Figures,
    };
    let indices = opened.index(select, depth, |name| _ = name.readable())?;
    if depth == Depth::Figures
        && indices
            .iter()
            .flat_map(|index| &index.rows)
            .any(|row| row.resources.spills.is_none() && row.resources.frame > Some(0))
    {
        let note = Diagnostic::new(
            Severity::Note,
            Code::SpillsNotCounted,
            "to save time, the spills of some functions were not counted",
        );
        opened
            .diagnostics
            .push(note.help("add --spills, or narrow it down with --arch"));
    }
    let chosen = opened.files.iter().flat_map(|file| {
        select(file)
            .into_iter()
            .map(|entry| file.entries[entry].kind)
    });
    opened.note_opaque_entries(
        chosen
            .filter(|kind| !matches!(kind, CodeKind::Sass | CodeKind::Ptx))
            .count(),
    );

    let tables = opened
        .files
        .iter()
        .zip(&indices)
        .map(|(file, index)| Table::new(file, index, &words, arguments));
    let tables: Vec<Table> = tables.collect();
    if arguments.report.json {
        let functions = Streamed(
            tables
                .iter()
                .flat_map(|table| table.functions().map(function_json)),
        );
        let variables = Streamed(
            tables
                .iter()
                .flat_map(|table| table.variables().map(variable_json)),
        );
        let variables = arguments.variables.then_some(variables);
        json::print(
            &opened.diagnostics,
            FunctionsJson {
                functions,
                variables,
            },
        )?;
    } else {
        let width = if arguments.wide {
            usize::MAX
        } else {
            stdout::name_width(72)
        };
        let mut out = Out::new();
        for table in &tables {
            table.print(&mut out, arguments.variables, width)?;
        }
        out.finish()?;
    }
    opened.conclude()
}

impl<'a> Table<'a> {
    fn new(file: &'a CodeFile, index: &'a Index, words: &Words, arguments: &FunctionsArgs) -> Self {
        let wanted: Vec<bool> = index
            .names
            .par_iter()
            .map(|name| words.are_in(name))
            .collect();
        let rows = (0..)
            .zip(&index.rows)
            .filter(|(_, row)| wanted[row.name as usize]);
        let mut functions: Vec<u32> = rows.map(|(place, _)| place).collect();
        if let Some(column) = arguments.sort {
            column.sort(&mut functions, file, index);
        }
        let variables = index
            .data
            .iter()
            .filter(|row| wanted[row.name as usize])
            .collect();
        Self {
            file,
            index,
            functions,
            variables,
            wanted,
        }
    }

    fn functions(&self) -> impl Iterator<Item = (&'a Row, &'a Name, EntryRef<'a>)> + Clone {
        let rows = self
            .functions
            .iter()
            .map(|&place| &self.index.rows[place as usize]);
        rows.map(|row| {
            (
                row,
                self.index.name(row.name),
                self.file.entry(row.entry as usize),
            )
        })
    }

    fn variables(&self) -> impl Iterator<Item = (&'a DataRow, &'a Name, EntryRef<'a>)> + Clone {
        let rows = self.variables.iter().copied();
        rows.map(|row| {
            (
                row,
                self.index.name(row.name),
                self.file.entry(row.entry as usize),
            )
        })
    }

    fn print(&self, out: &mut Out, variables: bool, width: usize) -> io::Result<()> {
        let (count, noun) = if variables {
            (self.variables.len(), "symbol")
        } else {
            (self.functions.len(), "function")
        };
        out.line(
            messages::STRONG,
            &format!("{}: {}", self.file.path.display(), text::count(count, noun)),
        )?;
        let short_names: Vec<String> = self
            .index
            .names
            .par_iter()
            .zip(&self.wanted)
            .map(|(name, &is_wanted)| {
                name::shorten(if is_wanted { name.readable() } else { "" }, width)
            })
            .collect();
        match count {
            0 => Ok(()),
            _ if variables => self.print_variables(out, &short_names),
            _ => self.print_functions(out, &short_names),
        }
    }

    /// An entry's number, member, kind and architecture.
    fn places(&self) -> Vec<[String; 4]> {
        let cells = |entry: EntryRef| {
            let member = entry.member.name.clone().unwrap_or_default();
            [
                (entry.index + 1).to_string(),
                member,
                entry.kind.to_string(),
                entry.arch.to_string(),
            ]
        };
        self.file.all_entries().map(cells).collect()
    }

    fn print_variables(&self, out: &mut Out, names: &[String]) -> io::Result<()> {
        let places = self.places();
        let titles = [
            ">#", "member", "kind", "arch", "linkage", "space", ">size", "name",
        ];
        out.table(titles, &self.variables, |row| {
            let [number, member, kind, arch] = places[row.entry as usize].each_ref().map(Cow::from);
            let [state, space, size] = row.cells().map(Cow::from);
            let name = Cow::from(&names[row.name as usize]);
            [number, member, kind, arch, state, space, size, name]
        })
    }

    fn print_functions(&self, out: &mut Out, names: &[String]) -> io::Result<()> {
        const WORDS: [&str; 5] = [">#", "member", "kind", "arch", ""];
        const COLUMNS: usize = WORDS.len() + METRICS.len() + 1;
        let places = self.places();
        let headings = METRICS.map(|metric| format!(">{}", metric.heading));
        let mut titles = WORDS.into_iter().chain(headings.iter().map(String::as_str));
        let titles: [&str; COLUMNS] = array::from_fn(|_| titles.next().unwrap_or("name"));
        out.table(titles, &self.functions, |&place| {
            let row = &self.index.rows[place as usize];
            let role = if row.kernel { "kernel" } else { "device" };
            let figures = METRICS
                .iter()
                .map(|metric| match (metric.of)(&row.resources) {
                    _ if metric.reach == Reach::NoTable => "".into(),
                    Some(figure) => figure.to_string().into(),
                    None => "-".into(),
                });
            let words = places[row.entry as usize].iter().map(Cow::from);
            let mut cells = words.chain([role.into()]).chain(figures);
            array::from_fn(|_| cells.next().unwrap_or(Cow::from(&names[row.name as usize])))
        })
    }
}

fn function_json<'a>(
    (row, name, entry): (&Row, &'a Name, EntryRef<'a>),
) -> Placed<'a, json::Function<'a>> {
    let traits = (row.kernel, row.linkage);
    Placed::new(
        json::Function::new(
            &name.mangled,
            name.readable().into(),
            traits,
            &row.resources,
            entry.arch,
        ),
        entry,
    )
}

fn variable_json<'a>(
    (row, name, entry): (&DataRow, &'a Name, EntryRef<'a>),
) -> Placed<'a, Variable<'a>> {
    let variable = Variable {
        name: &name.mangled,
        demangled: name.readable(),
        defined: row.linkage.is_some(),
        linkage: row.linkage.map(|linkage| linkage.slug()),
        space: row.variable.map(|(space, _)| space.slug()),
        size: row.variable.map(|(_, size)| size),
        kind: entry.kind.slug(),
        arch: entry.arch,
    };
    Placed::new(variable, entry)
}
