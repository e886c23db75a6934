//! The slow way: reading the text of all code. It serves PTX, and SASS from before sm_70.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Hits, Query};
use crate::code::{self, Routine};
use crate::format::cubin::Cubin;
use crate::inspect::{CodeFile, EntryRef, Fault};
use crate::model::{CodeKind, Function, text};
use crate::platform::parallel;
use crate::toolkit::{Context, ToolError, nvdisasm};

pub(super) fn count(
    file: &CodeFile,
    entries: &[usize],
    query: Query,
    context: Context,
) -> Result<Hits, ToolError> {
    let (done, has_failed) = (AtomicUsize::new(0), std::sync::OnceLock::new());
    let results = parallel::map(entries, |&entry| {
        let (entry, mut hits) = (file.entry(entry), Hits::default());
        let done = done.fetch_add(1, Ordering::Relaxed);
        context.stage(format!(
            "reading {} {}: entry {} of {}",
            entry.kind,
            entry.arch,
            text::number(done + 1),
            text::number(entries.len())
        ));
        if has_failed.get().is_none() && context.limits.cancel.check().is_ok() {
            match search_entry(entry, query, &mut hits, context) {
                Ok(Ok(())) => {}
                Ok(Err(error)) => _ = has_failed.set(error),
                Err(fault) => hits.faults.push(fault),
            }
        }
        hits
    });
    context.limits.cancel.check()?;
    let mut all = Hits::default();
    results.into_iter().for_each(|hits| all.absorb(hits));
    has_failed.into_inner().map_or(Ok(all), Err)
}

fn search_entry(
    entry: EntryRef,
    query: Query,
    hits: &mut Hits,
    context: Context,
) -> Result<Result<(), ToolError>, Fault> {
    let mut add = |routine: Routine| {
        let count = routine
            .instructions
            .iter()
            .filter(|instruction| query.search.matches(instruction))
            .count();
        hits.add(entry.index, routine.name, count);
    };
    if entry.kind == CodeKind::Ptx {
        let text = entry.text()?;
        let module = code::ptx::Module::new(&text);
        module
            .functions
            .iter()
            .filter(|function| query.takes(function))
            .for_each(|function| add(module.routine(function)));
        return Ok(Ok(()));
    }
    let bytes = entry.bytes()?;
    let mut functions: Vec<Function> = Cubin::parse(&bytes)
        .and_then(|cubin| cubin.functions())
        .map_err(|error| entry.fault(error))?;
    functions.retain(|function| function.symbol_index.is_some() && query.takes(function));
    let searched = nvdisasm::batches(&functions)
        .into_iter()
        .try_for_each(|batch| {
            let indices = Vec::from_iter(batch.iter().filter_map(|function| function.symbol_index));
            let text = nvdisasm::disassemble(
                context.toolchain,
                &bytes,
                entry.arch,
                &indices,
                &[],
                context.limits,
            )?;
            code::sass::parse(&text).into_iter().for_each(&mut add);
            Ok(())
        });
    hits.unmarked += functions
        .iter()
        .filter(|function| query.lacks_marks(function))
        .count();
    Ok(searched)
}
