//! Cuts PTX into runs of whole lines, and orders them for reading, with the kernels first.

use std::ops::Range;

use crate::format::ptx;
use crate::model::FunctionSymbol;

const LIBRARY_PREFIXES: [&str; 3] = ["__internal_", "__nv_", "__cuda_"];
/// Unused variables are folded if there are this many, or if their initial values have this many
/// bytes. A few small ones are the user's own, and take no room.
const MIN_FOLDED_COUNT: usize = 8;
const MIN_FOLDED_SIZE: u64 = 64;

/// What a section holds. The sections of a module are shown in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum SectionKind {
    Header,
    Kernel,
    Function,
    LibraryFunction,
    Declaration,
    UnusedVariable,
}

pub(super) struct PtxSection<'a> {
    pub kind: SectionKind,
    /// The index of its module, since the text may be several modules in a row.
    pub module: usize,
    /// The indices of its lines, which include the comments and blank lines before it.
    pub lines: Range<usize>,
    /// The functions that start in it. There are several only if they share a line.
    pub functions: &'a [FunctionSymbol],
    /// The size in bytes of an unused variable.
    pub unused_size: u64,
}

/// Returns the sections in the order of the text. `code` is the text with its comments blanked, and
/// `lines` has the byte range of each line.
pub(super) fn sections<'a>(
    code: &str,
    lines: &[Range<usize>],
    mut functions: &'a [FunctionSymbol],
) -> Vec<PtxSection<'a>> {
    let mut unused = ptx::unused_variables(code, |_| false);
    let has_table = unused
        .iter()
        .any(|it| it.is_initialized && it.size >= MIN_FOLDED_SIZE);
    if !has_table && unused.len() < MIN_FOLDED_COUNT {
        unused.clear();
    }
    let line_of = |offset: usize| lines.partition_point(|line| line.start <= offset) - 1;
    let mut sections = Vec::new();
    let mut module = 0;
    let mut start = 0;
    for (number, line) in lines.iter().enumerate() {
        let statement = code[line.clone()].trim_start();
        if number < start || (statement.is_empty() && number + 1 < lines.len()) {
            continue;
        }
        let mut last = number;
        let mut count = 0;
        while let Some(function) = functions.get(count)
            && function.extent.start < lines[last].end
        {
            last = line_of(function.extent.end - 1);
            count += 1;
        }
        let (own, later) = functions.split_at(count);
        functions = later;

        let offset = line.end - statement.len();
        let found = unused.binary_search_by_key(&offset, |it| it.extent.start);
        // A variable that shares its last line with other code is not folded.
        let variable = found.ok().map(|index| &unused[index]).filter(|variable| {
            let end = variable.extent.end;
            code[end..lines[line_of(end - 1)].end].trim().is_empty()
        });
        let directive = statement.split_whitespace().next().unwrap_or_default();
        module += usize::from(directive == ".version");
        let kind = match (own, variable) {
            ([], Some(variable)) => {
                last = line_of(variable.extent.end - 1);
                SectionKind::UnusedVariable
            }
            _ if matches!(directive, ".version" | ".target" | ".address_size") => {
                SectionKind::Header
            }
            ([], None) => SectionKind::Declaration,
            ([function], _) if is_library(function) => SectionKind::LibraryFunction,
            _ if own.iter().any(|function| function.kernel) => SectionKind::Kernel,
            _ => SectionKind::Function,
        };
        sections.push(PtxSection {
            kind,
            module,
            lines: start..last + 1,
            functions: own,
            unused_size: variable.map_or(0, |variable| variable.size),
        });
        start = last + 1;
    }
    sections
}

fn is_library(function: &FunctionSymbol) -> bool {
    let is_reserved = LIBRARY_PREFIXES
        .iter()
        .any(|prefix| function.name.starts_with(prefix));
    is_reserved && !function.kernel && !function.name.starts_with("__nv_static")
}
