//! Searches PTX and SASS before sm_70 by parsing the text of all code. This is the slow path.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::{GrepQuery, GrepResults};
use crate::code::{self, Routine};
use crate::engine::device_code::{CodeUsage, DeviceCode, DisassemblyError};
use crate::inspect::{CodeFile, EntryRef};
use crate::model::{CodeKind, text};
use crate::platform::parallel;
use crate::toolkit::{ToolContext, ToolError};

pub(super) fn count(
    file: &CodeFile,
    entries: &[usize],
    query: GrepQuery,
    context: ToolContext,
) -> Result<GrepResults, ToolError> {
    let done = AtomicUsize::new(0);
    let results = parallel::try_map(entries, |&entry| {
        context.limits.cancel.check()?;
        let entry = file.entry(entry);
        let done = done.fetch_add(1, Ordering::Relaxed);
        context.stage(format!(
            "reading {} {}: entry {} of {}",
            entry.kind,
            entry.arch,
            text::number(done + 1),
            text::number(entries.len())
        ));
        let mut hits = GrepResults::default();
        match search_entry(entry, query, &mut hits, context) {
            Ok(()) => {}
            Err(DisassemblyError::Damaged(fault)) => hits.read_errors.push(fault),
            Err(DisassemblyError::Tool(error)) => return Err(error),
        }
        Ok(hits)
    })?;
    let mut all = GrepResults::default();
    for hits in results {
        all.merge(hits);
    }
    Ok(all)
}

fn search_entry(
    entry: EntryRef,
    query: GrepQuery,
    hits: &mut GrepResults,
    context: ToolContext,
) -> Result<(), DisassemblyError> {
    let count_matches = |routine: Routine| {
        let instructions = routine.instructions.iter();
        let matching = instructions.filter(|instruction| query.search.matches(instruction));
        (matching.count(), routine.name)
    };
    let counts = if entry.kind == CodeKind::Ptx {
        let text = entry.text()?;
        let module = code::ptx::PtxModule::new(&text);
        let functions = module.functions.iter();
        let wanted = functions.filter(|function| query.selects(function));
        let routines = wanted.map(|function| module.routine(function));
        routines.map(count_matches).collect()
    } else {
        let code = DeviceCode::of_entry(entry).used_for(CodeUsage::Scan);
        let mut wanted = code.functions()?;
        wanted.retain(|function| function.symbol_index.is_some() && query.selects(function));
        for function in &wanted {
            hits.without_spill_marks += usize::from(query.lacks_spill_marks(function));
        }
        code.map_routines(&wanted, context, |_, routine| count_matches(routine))?
    };
    for (count, name) in counts {
        hits.add(entry.index, name, count);
    }
    Ok(())
}
