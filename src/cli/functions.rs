//! `fatscope functions`.

use std::io;
use std::iter::zip;

use rayon::prelude::*;

use super::inspect_args::FunctionsArgs;
use super::json::functions::{FunctionsJson, VariableJson};
use super::json::{self, InEntryJson, StreamedArray};
use super::lto_ir;
use super::opened_files::OpenedFiles;
use super::result::{CommandResult, EarlyExit};
use super::signals::InterruptListener;
use super::stdout::{self, BufferedStdout};
use crate::engine::{RequestedCode, lto_ir_names};
use crate::inspect::index::{FunctionIndex, WordFilter, instance_names};
use crate::inspect::sort::SortColumn;
use crate::inspect::{CodeFile, SymbolDepth};
use crate::listing::table;
use crate::model::{DiagnosticCode, text};

/// Spills are counted without `--spills` if the entries total at most this many bytes.
const MAX_SIZE_FOR_SPILLS: u64 = 1 << 30;

/// The rows of one file that pass the filters, in display order.
struct SelectedRows<'a> {
    file: &'a CodeFile,
    index: &'a FunctionIndex,
    functions: Vec<u32>,
    variables: Vec<u32>,
    /// Whether each name in the index matches `--match`.
    name_matches: Vec<bool>,
}

pub(super) fn run(arguments: &FunctionsArgs) -> CommandResult {
    let required = RequestedCode {
        machine_code: true,
        ..arguments.filter.requirements()
    };
    let mut opened = OpenedFiles::open(&arguments.common, required)?;
    let words = WordFilter::new(arguments.name_filter.as_deref().unwrap_or_default());
    let select = |file: &CodeFile| {
        let mut entries = arguments.filter.select(file);
        entries.retain(|&entry| words.allows_arch(file.entries[entry].arch));
        entries
    };
    let mut total_size = 0;
    let mut opaque_entries = 0;
    let mut lto_ir_entries = Vec::new();
    for file in &opened.files {
        let selected = select(file);
        lto_ir_entries.push(lto_ir_names::entries_to_list(file, &selected));
        for entry in selected.into_iter().map(|index| &file.entries[index]) {
            total_size += entry.size();
            opaque_entries += usize::from(!entry.kind.has_symbols());
        }
    }
    let wants_spills = arguments.spills
        || matches!(arguments.sort, Some(SortColumn::Metric(metric)) if metric.key.starts_with("spill"));
    let depth = match arguments.variables {
        true => SymbolDepth::Everything,
        false if wants_spills || total_size <= MAX_SIZE_FOR_SPILLS => SymbolDepth::Spills,
        false => SymbolDepth::Resources,
    };
    let mut indices = opened.index(select, depth, |name| _ = name.demangled())?;
    let mut resources = indices
        .iter()
        .flat_map(|index| &index.rows)
        .map(|row| &row.resources);
    if depth == SymbolDepth::Resources && resources.any(|r| r.spills.is_none() && r.frame > Some(0))
    {
        let message = "to save time, the spills of some functions were not counted";
        let help = "add --spills, or narrow it down with --arch";
        opened.add_note(DiagnosticCode::SpillsNotCounted, message, help);
    }
    let lto_ir_count: usize = lto_ir_entries.iter().map(Vec::len).sum();
    if lto_ir_count > 0 {
        add_lto_ir(
            &mut opened,
            &lto_ir_entries,
            &mut indices,
            &words,
            arguments,
        )?;
    }
    opened.note_opaque_entries(opaque_entries - lto_ir_count);

    let tables: Vec<_> = zip(&opened.files, &indices)
        .map(|(file, index)| SelectedRows::new(file, index, &words, arguments))
        .collect();
    if arguments.common.json {
        let functions = StreamedArray(tables.iter().flat_map(SelectedRows::functions));
        let variables = StreamedArray(tables.iter().flat_map(SelectedRows::variables));
        let body = FunctionsJson {
            functions,
            variables: arguments.variables.then_some(variables),
        };
        json::print(&opened.diagnostics, body)?;
    } else {
        let mut out = BufferedStdout::new();
        for table in &tables {
            table.print(&mut out, arguments)?;
        }
        out.finish()?;
    }
    opened.finish()
}

/// Lists the chosen LTO-IR entries if that is quick, or if the other code has no row to show.
fn add_lto_ir(
    opened: &mut OpenedFiles,
    chosen: &[Vec<usize>],
    indices: &mut [FunctionIndex],
    words: &WordFilter,
    arguments: &FunctionsArgs,
) -> Result<(), EarlyExit> {
    let has_rows = indices.iter().any(|index| match arguments.variables {
        true => index
            .data
            .iter()
            .any(|row| words.matches(index.name(row.name))),
        false => index
            .rows
            .iter()
            .any(|row| words.matches(index.name(row.name))),
    });
    if has_rows && !lto_ir_names::is_quick(zip(&opened.files, chosen)) {
        opened.diagnostics.push(lto_ir::skipped_note(chosen));
        return Ok(());
    }
    let interrupt = InterruptListener::listen()?;
    let tools = &arguments.common.sources.tools;
    let note = match tools.find_toolkit(&opened.toolkit, &interrupt) {
        Ok(toolkit) => lto_ir::add_to_indices(opened, chosen, indices, toolkit.context())?,
        Err(error) => Some(lto_ir::no_linker_note(chosen, &error)),
    };
    opened.diagnostics.extend(note);
    Ok(())
}

impl<'a> SelectedRows<'a> {
    fn new(
        file: &'a CodeFile,
        index: &'a FunctionIndex,
        words: &WordFilter,
        arguments: &FunctionsArgs,
    ) -> Self {
        let name_matches: Vec<bool> = index.names.par_iter().map(|n| words.matches(n)).collect();
        let mut functions: Vec<u32> = (0..index.rows.len() as u32)
            .filter(|&row_index| name_matches[index.rows[row_index as usize].name as usize])
            .collect();
        if let Some(column) = arguments.sort {
            column.sort(&mut functions, file, index);
        }
        let variables = (0..index.data.len() as u32)
            .filter(|&row_index| name_matches[index.data[row_index as usize].name as usize])
            .collect();
        Self {
            file,
            index,
            functions,
            variables,
            name_matches,
        }
    }

    fn functions(&self) -> impl Iterator<Item = InEntryJson<'a, json::FunctionJson<'a>>> + Clone {
        self.functions.iter().map(|&row_index| {
            let row = &self.index.rows[row_index as usize];
            let name = self.index.name(row.name);
            let entry = self.file.entry(row.entry as usize);
            let function = json::FunctionJson::new(
                &name.mangled,
                name.demangled().into(),
                (row.kernel, row.linkage),
                &row.resources,
                entry.arch,
            );
            InEntryJson::new(function.of_kind(entry.kind), entry)
        })
    }

    fn variables(&self) -> impl Iterator<Item = InEntryJson<'a, VariableJson<'a>>> + Clone {
        self.variables.iter().map(|&row_index| {
            let row = &self.index.data[row_index as usize];
            let name = self.index.name(row.name);
            let entry = self.file.entry(row.entry as usize);
            let variable = VariableJson {
                name: &name.mangled,
                demangled: name.demangled(),
                defined: row.linkage.is_some(),
                linkage: row.linkage.map(|linkage| linkage.slug()),
                space: row.variable.map(|(space, _)| space.slug()),
                size: row.variable.map(|(_, size)| size),
                kind: entry.kind.slug(),
                arch: entry.arch,
            };
            InEntryJson::new(variable, entry)
        })
    }

    fn print(&self, out: &mut BufferedStdout, arguments: &FunctionsArgs) -> io::Result<()> {
        let Self { file, index, .. } = self;
        let count = if arguments.variables {
            text::count(self.variables.len(), "symbol")
        } else {
            text::count(self.functions.len(), "function")
        };
        out.heading(&format!("{}: {count}", file.path.display()))?;
        let width = stdout::name_width_unless(arguments.wide, 72);
        let listed = index.names.iter().zip(&self.name_matches);
        let listed = listed.filter(|&(_, &is_wanted)| is_wanted && !arguments.wide);
        let listed: Vec<_> = listed.map(|(name, _)| &**name).collect();
        let instances = instance_names(&listed).with_parameters(file.template_parameters.clone());
        // Many rows share a name, so each is shortened once.
        let names = index.names.par_iter().zip(&self.name_matches);
        let short_names: Vec<String> = names
            .map(|(name, &is_wanted)| if is_wanted { name.demangled() } else { "" })
            .map(|name| stdout::fit_name(&instances, name, width))
            .collect();
        let name = |id: u32, _| short_names[id as usize].clone();
        if arguments.variables {
            out.table(table::variables(file, index, &self.variables, name), width)
        } else {
            out.table(table::functions(file, index, &self.functions, name), width)
        }
    }
}
