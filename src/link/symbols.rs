//! The symbols of one entry or unit: from its own tables, or for LTO-IR by asking the linker.

use std::collections::BTreeSet;
use std::time::Duration;

use super::query::Contents;
use super::query::Query;
use super::resolve::Knowledge;
use super::unit::lto_ir_input;
use super::{Unit, probe};
use crate::format::ptx;
use crate::inspect::EntryRef;
use crate::model::{Arch, CodeKind, Symbols};
use crate::toolkit::linker::LinkerInput;
use crate::toolkit::{Context, Limits};

/// A larger module is not listed, only asked about names: listing NVSHMEM's 9.6 MB ran past 7 GB.
pub(super) const LARGEST_LISTED: u64 = 1 << 20;

const QUERY_TIME: Duration = Duration::from_secs(60);

const QUERY_MEMORY: u64 = 4 << 30;

pub(super) fn query_limits(limits: &Limits) -> Limits {
    Limits {
        timeout: limits.timeout.min(QUERY_TIME),
        memory: Some(QUERY_MEMORY),
        ..limits.clone()
    }
}

/// The symbols of any entry, if they can be had at a bounded cost.
pub(crate) fn symbols_of(entry: EntryRef, context: Context) -> Option<Symbols> {
    match entry.kind {
        CodeKind::LtoIr => {
            let limits = query_limits(context.limits);
            list(
                lto_ir_input("input", entry).ok()?,
                entry.size(),
                entry.arch,
                Context {
                    limits: &limits,
                    ..context
                },
            )
            .ok()
            .and_then(if_whole)
        }
        _ => entry.symbols().ok(),
    }
}

pub(crate) fn symbols_of_unit(unit: &Unit, arch: Arch, context: Context) -> Option<Symbols> {
    let limits = query_limits(context.limits);
    let context = Context {
        limits: &limits,
        ..context
    };
    let listed = || if_whole(list(unit.input.clone(), unit.opaque_size, arch, context).ok()?);
    unit.symbols.clone().or_else(listed)
}

pub(super) fn list(
    input: LinkerInput,
    size: u64,
    arch: Arch,
    context: Context,
) -> Result<(Symbols, Contents), Knowledge> {
    if size > LARGEST_LISTED {
        return Err(Knowledge::Only(BTreeSet::new()));
    }
    let query = Query {
        input,
        arch,
        toolchain: context.toolchain,
        limits: context.limits,
    };
    let contents = query
        .everything()
        .map_err(|error| Knowledge::Nothing(error.to_string()))?;
    let mut symbols = ptx::symbols(&contents.ptx);
    symbols
        .functions
        .retain(|function| !probe::is_generated(&function.name));
    symbols
        .undefined
        .retain(|need| !probe::is_generated(&need.name));
    Ok((symbols, contents))
}

fn if_whole((symbols, contents): (Symbols, Contents)) -> Option<Symbols> {
    contents.complaints.is_empty().then_some(symbols)
}
