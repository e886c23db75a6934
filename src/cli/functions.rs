//! `fatscope functions`.

use std::io;

use rayon::prelude::*;

use super::inspect_args::FunctionsArgs;
use super::json::functions::{FunctionsJson, Variable};
use super::json::{self, Placed, Streamed};
use super::messages;
use super::opened_files::OpenedFiles;
use super::result::CommandResult;
use super::stdout::{self, Out};
use crate::engine::CodeRequirements;
use crate::inspect::index::{Index, Words};
use crate::inspect::order::Column;
use crate::inspect::{CodeFile, Depth};
use crate::listing::table;
use crate::model::{Code, CodeKind, Diagnostic, Severity, name, text};

/// Up to this many bytes of entries, spills are counted unasked.
const QUICK_TO_READ_WHOLE: u64 = 1 << 30;

/// The rows of one file that are to be shown.
struct SelectedRows<'a> {
    file: &'a CodeFile,
    index: &'a Index,
    functions: Vec<u32>,
    variables: Vec<u32>,
    /// For each name, whether it has the words.
    wanted: Vec<bool>,
}

pub(super) fn run(arguments: &FunctionsArgs) -> CommandResult {
    let need = CodeRequirements {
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
        .map(|(file, index)| SelectedRows::new(file, index, &words, arguments));
    let tables: Vec<SelectedRows> = tables.collect();
    if arguments.report.json {
        let functions = Streamed(tables.iter().flat_map(SelectedRows::functions));
        let variables = Streamed(tables.iter().flat_map(SelectedRows::variables));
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

impl<'a> SelectedRows<'a> {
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
        let variables = (0..index.data.len() as u32)
            .filter(|&place| wanted[index.data[place as usize].name as usize])
            .collect();
        Self {
            file,
            index,
            functions,
            variables,
            wanted,
        }
    }

    fn functions(&self) -> impl Iterator<Item = Placed<'a, json::Function<'a>>> + Clone {
        self.functions.iter().map(|&place| {
            let row = &self.index.rows[place as usize];
            let name = self.index.name(row.name);
            let entry = self.file.entry(row.entry as usize);
            let function = json::Function::new(
                &name.mangled,
                name.readable().into(),
                (row.kernel, row.linkage),
                &row.resources,
                entry.arch,
            );
            Placed::new(function, entry)
        })
    }

    fn variables(&self) -> impl Iterator<Item = Placed<'a, Variable<'a>>> + Clone {
        self.variables.iter().map(|&place| {
            let row = &self.index.data[place as usize];
            let name = self.index.name(row.name);
            let entry = self.file.entry(row.entry as usize);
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
        // Many rows share a name, so each is shortened once.
        let short_names: Vec<String> = self
            .index
            .names
            .par_iter()
            .zip(&self.wanted)
            .map(|(name, &is_wanted)| {
                name::shorten(if is_wanted { name.readable() } else { "" }, width)
            })
            .collect();
        let name = |id: u32, _| short_names[id as usize].clone();
        if variables {
            out.table(
                table::variables(self.file, self.index, &self.variables, name),
                width,
            )
        } else {
            out.table(
                table::functions(self.file, self.index, &self.functions, name),
                width,
            )
        }
    }
}
