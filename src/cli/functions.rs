//! `fatscope functions`.

use std::borrow::Cow;
use std::io;

use rayon::prelude::*;
use serde::Serialize;

use super::inspect_args::FunctionsArgs;
use super::json::{self, Placed, Streamed};
use super::out::Out;
use super::survey::{self, Survey};
use super::{Outcome, output};
use crate::api::shipped::Need;
use crate::inspect::index::{DataRow, Index, Name, Row, Words};
use crate::inspect::order::Column;
use crate::inspect::{CodeFile, Depth, EntryRef};
use crate::model::{Arch, CodeKind, name, text};

#[derive(Serialize)]
struct Body<F, V> {
    functions: F,
    #[serde(skip_serializing_if = "Option::is_none")]
    variables: Option<V>,
}

#[derive(Serialize)]
struct Variable<'a> {
    name: &'a str,
    demangled: &'a str,
    defined: bool,
    linkage: Option<&'static str>,
    space: Option<&'static str>,
    size: Option<u64>,
    kind: &'static str,
    arch: Arch,
}

/// The rows of one file that are to be shown.
struct Table<'a> {
    file: &'a CodeFile,
    index: &'a Index,
    functions: Vec<u32>,
    variables: Vec<&'a DataRow>,
}

pub(super) fn run(arguments: &FunctionsArgs) -> Outcome {
    let need = Need {
        machine_code: true,
        ..arguments.filter.need()
    };
    let mut survey = Survey::open(&arguments.report, need)?;
    let words = Words::new(&arguments.words);
    let select = |file: &CodeFile| {
        let mut entries = arguments.filter.select(file);
        entries.retain(|&entry| words.allow(file.entries[entry].arch));
        entries
    };
    let depth = if arguments.variables {
        Depth::Everything
    } else {
        Depth::Figures
    };
    let indices = survey.index(select, depth, |name| _ = name.readable())?;
    let chosen = survey.files.iter().flat_map(|file| {
        select(file)
            .into_iter()
            .map(|entry| file.entries[entry].kind)
    });
    survey.note_opaque_entries(
        chosen
            .filter(|kind| !matches!(kind, CodeKind::Sass | CodeKind::Ptx))
            .count(),
    );

    let tables = survey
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
            &survey.diagnostics,
            Body {
                functions,
                variables,
            },
        )?;
    } else {
        let width = if arguments.wide {
            usize::MAX
        } else {
            survey::name_width(72)
        };
        let mut out = Out::new();
        for table in &tables {
            table.print(&mut out, arguments.variables, width)?;
        }
        out.finish()?;
    }
    survey.conclude()
}

impl<'a> Table<'a> {
    fn new(file: &'a CodeFile, index: &'a Index, words: &Words, arguments: &FunctionsArgs) -> Self {
        let wanted: Vec<bool> = index.names.iter().map(|name| words.are_in(name)).collect();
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
            output::STRONG,
            &format!("{}: {}", self.file.path.display(), text::count(count, noun)),
        )?;
        let short_names: Vec<String> = self
            .index
            .names
            .par_iter()
            .map(|name| name::shorten(name.readable(), width))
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
        let places = self.places();
        let titles = [
            ">#", "member", "kind", "arch", "", ">regs", ">stack", ">shared", ">const", ">code",
            ">threads", "name",
        ];
        out.table(titles, &self.functions, |&place| {
            let row = &self.index.rows[place as usize];
            let [number, member, kind, arch] = places[row.entry as usize].each_ref().map(Cow::from);
            let [.., regs, stack, shared, constant, size, threads] = Column::ALL.map(|column| {
                column
                    .figure(row)
                    .map_or("-".into(), |figure| figure.to_string().into())
            });
            let role = if row.kernel { "kernel" } else { "device" }.into();
            let name = Cow::from(&names[row.name as usize]);
            [
                number, member, kind, arch, role, regs, stack, shared, constant, size, threads,
                name,
            ]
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
