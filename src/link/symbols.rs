//! Reads the symbols of an entry or unit from its symbol table, or for LTO-IR by querying the
//! linker.

use std::collections::BTreeSet;
use std::time::Duration;

use super::probe::is_generated;
use super::query::{LtoQuery, OptimizedModule};
use super::resolve::SymbolCoverage;
use super::unit::{LinkerModule, lto_ir_input};
use crate::format::ptx;
use crate::inspect::EntryRef;
use crate::model::{Arch, CodeKind, CodeSymbols};
use crate::toolkit::linker::LinkerInput;
use crate::toolkit::{ToolContext, ToolLimits};

/// A larger module is only queried for single names: listing NVSHMEM's 9.6 MB took over 7 GB of
/// memory.
pub(super) const MAX_LISTED_SIZE: u64 = 1 << 20;

const QUERY_TIMEOUT: Duration = Duration::from_secs(60);
const QUERY_MEMORY: u64 = 4 << 30;

pub(super) fn query_limits(limits: &ToolLimits) -> ToolLimits {
    ToolLimits {
        timeout: limits.timeout.min(QUERY_TIMEOUT),
        memory: Some(QUERY_MEMORY),
        ..limits.clone()
    }
}

/// Returns the symbols of any entry, if they can be listed at a bounded cost.
pub(crate) fn symbols_of(entry: EntryRef, context: ToolContext) -> Option<CodeSymbols> {
    if entry.kind != CodeKind::LtoIr {
        return entry.symbols().ok();
    }
    let input = lto_ir_input("input", entry).ok()?;
    list_completely(input, entry.size(), entry.arch, context)
}

/// Returns the symbols of an LTO-IR entry of any size, or the reason why they cannot be listed.
pub(crate) fn names_in_lto_ir(
    entry: EntryRef,
    context: ToolContext,
) -> Result<CodeSymbols, String> {
    let input = lto_ir_input("input", entry).map_err(|error| error.to_diagnostic().message)?;
    let linker = context
        .toolchain
        .nvjitlink()
        .map_err(|error| error.to_string())?;
    let key = linker.key("names in LTO-IR").with(&**input.bytes);
    if let Some((symbols, _)) = key.load() {
        return Ok(symbols);
    }
    let limits = &ToolLimits {
        memory: Some(QUERY_MEMORY),
        ..context.limits.clone()
    };
    let query = LtoQuery::new(input, entry.arch, ToolContext { limits, ..context });
    let contents = query
        .for_names()
        .optimize_all()
        .map_err(|error| error.to_string())?;
    let mut symbols = own_symbols(&contents.ptx);
    if symbols.functions.is_empty() && !contents.assembler_errors.is_empty() {
        return Err(contents.assembler_errors);
    }
    for variable in &mut symbols.variables {
        variable.initial = None;
    }
    key.store(&symbols, &[]);
    Ok(symbols)
}

pub(crate) fn symbols_of_unit(
    unit: &LinkerModule,
    arch: Arch,
    context: ToolContext,
) -> Option<CodeSymbols> {
    let listed = || list_completely(unit.input.clone(), unit.lto_ir_size, arch, context);
    unit.symbols.clone().or_else(listed)
}

pub(super) fn list(
    input: LinkerInput,
    size: u64,
    arch: Arch,
    context: ToolContext,
) -> Result<(CodeSymbols, OptimizedModule), SymbolCoverage> {
    if size > MAX_LISTED_SIZE {
        return Err(SymbolCoverage::Only(BTreeSet::new()));
    }
    let contents = LtoQuery::new(input, arch, context)
        .optimize_all()
        .map_err(|error| SymbolCoverage::Unlisted(error.to_string()))?;
    Ok((own_symbols(&contents.ptx), contents))
}

/// Returns the symbols of an optimized module, without those of the probes.
fn own_symbols(optimized: &str) -> CodeSymbols {
    let mut symbols = ptx::symbols(optimized);
    symbols.functions.retain(|f| !is_generated(&f.name));
    symbols.undefined.retain(|need| !is_generated(&need.name));
    symbols
}

fn list_completely(
    input: LinkerInput,
    size: u64,
    arch: Arch,
    context: ToolContext,
) -> Option<CodeSymbols> {
    let limits = &query_limits(context.limits);
    let (symbols, contents) = list(input, size, arch, ToolContext { limits, ..context }).ok()?;
    contents.assembler_errors.is_empty().then_some(symbols)
}
