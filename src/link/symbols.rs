//! Reads the symbols of an entry or unit from its symbol table, or for LTO-IR by querying the
//! linker.

use std::collections::BTreeSet;
use std::time::Duration;

use super::probe::is_generated;
use super::query::{LtoQuery, OptimizedModule};
use super::resolve::Knowledge;
use super::unit::{Unit, lto_ir_input};
use crate::format::ptx;
use crate::inspect::EntryRef;
use crate::model::{Arch, CodeKind, Symbols};
use crate::toolkit::linker::LinkerInput;
use crate::toolkit::{Context, Limits};

/// A larger module is only queried for single names: listing NVSHMEM's 9.6 MB took over 7 GB of
/// memory.
pub(super) const MAX_LISTED_SIZE: u64 = 1 << 20;

const QUERY_TIMEOUT: Duration = Duration::from_secs(60);
const QUERY_MEMORY: u64 = 4 << 30;

pub(super) fn query_limits(limits: &Limits) -> Limits {
    Limits {
        timeout: limits.timeout.min(QUERY_TIMEOUT),
        memory: Some(QUERY_MEMORY),
        ..limits.clone()
    }
}

/// Returns the symbols of any entry, if they can be listed at a bounded cost.
pub(crate) fn symbols_of(entry: EntryRef, context: Context) -> Option<Symbols> {
    if entry.kind != CodeKind::LtoIr {
        return entry.symbols().ok();
    }
    let input = lto_ir_input("input", entry).ok()?;
    list_completely(input, entry.size(), entry.arch, context)
}

pub(crate) fn symbols_of_unit(unit: &Unit, arch: Arch, context: Context) -> Option<Symbols> {
    let listed = || list_completely(unit.input.clone(), unit.lto_ir_size, arch, context);
    unit.symbols.clone().or_else(listed)
}

pub(super) fn list(
    input: LinkerInput,
    size: u64,
    arch: Arch,
    context: Context,
) -> Result<(Symbols, OptimizedModule), Knowledge> {
    if size > MAX_LISTED_SIZE {
        return Err(Knowledge::Only(BTreeSet::new()));
    }
    let contents = LtoQuery::new(input, arch, context)
        .optimize_all()
        .map_err(|error| Knowledge::Nothing(error.to_string()))?;
    let mut symbols = ptx::symbols(&contents.ptx);
    symbols.functions.retain(|f| !is_generated(&f.name));
    symbols.undefined.retain(|need| !is_generated(&need.name));
    Ok((symbols, contents))
}

fn list_completely(input: LinkerInput, size: u64, arch: Arch, context: Context) -> Option<Symbols> {
    let limits = &query_limits(context.limits);
    let (symbols, contents) = list(input, size, arch, Context { limits, ..context }).ok()?;
    contents.assembler_errors.is_empty().then_some(symbols)
}
