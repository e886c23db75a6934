//! Adds line information to the machine code of a build output, which can take a second link.

use std::sync::{Arc, PoisonError};

use super::SourceTexts;
use crate::code::Routine;
use crate::engine::{self, BuildOutput, BuildRequest, DeviceCode};
use crate::inspect::{self, CodeFile, EntryRef};
use crate::link::LinkedCode;
use crate::model::{Diagnostic, DiagnosticCode, FunctionSymbol, name};
use crate::project::set_file;
use crate::toolkit::ToolContext;

/// Returns the code with line information. It is cached, so that all views read the same cubin.
pub(super) fn code_with_source_lines(
    output: &BuildOutput,
    context: ToolContext,
) -> Option<Arc<LinkedCode>> {
    let original = output.product.as_ref()?;
    let cache = original.with_source_lines.lock();
    let mut cached = cache.unwrap_or_else(PoisonError::into_inner);
    if cached.is_none() {
        let relinked = output.with_source_lines(context);
        *cached = relinked.filter(|other| !Arc::ptr_eq(other, original));
    }
    Some(Arc::clone(cached.as_ref().unwrap_or(original)))
}

/// Builds a recording's cubin again with line information. Returns `None` if it has some already,
/// or if that gives other code.
pub(crate) fn replay_with_lines(entry: EntryRef, context: ToolContext) -> Option<CodeFile> {
    let path = entry.member.notes.replay_set.as_ref()?;
    let code = DeviceCode::of_entry(entry);
    let files = code.read_cubin(|cubin| Ok(cubin.source_files())).ok()?;
    if !files.is_empty() {
        return None;
    }
    let mut set = set_file::load(path).ok()?;
    set.options.add_lineinfo();
    let output = engine::build(&BuildRequest::link(set), Default::default(), context).ok()?;
    let replayed = output.product?;
    if !DeviceCode::of_result(&replayed).has_same_code(&code) {
        return None;
    }
    let mut file = inspect::open_bytes(&entry.file.path, Arc::clone(&replayed.cubin)).ok()?;
    file.members.first_mut()?.notes = entry.member.notes.clone();
    Some(file)
}

/// Returns one function with its source and PTX line numbers, and the PTX that they refer to.
pub(crate) fn routine_with_ptx(
    output: &BuildOutput,
    symbol: &str,
    context: ToolContext,
) -> Result<(Routine, String), Diagnostic> {
    let no_code = || {
        Diagnostic::error(
            DiagnosticCode::NoKernel,
            "This function has no machine code",
        )
        .help("Add a kernel that calls it, or press 3 for its PTX.")
    };
    let result = code_with_source_lines(output, context).ok_or_else(no_code)?;
    let all = &result.symbols.functions;
    let readable = name::demangle(symbol);
    // A function with no code of its own is placed inside the code of a kernel that calls it.
    let is_caller = |caller: &&FunctionSymbol| caller.callees.iter().any(|callee| callee == symbol);
    let function = (all.iter().find(|one| one.name == symbol))
        .or_else(|| all.iter().find(|one| name::demangle(&one.name) == readable))
        .or_else(|| all.iter().find(is_caller))
        .filter(|function| function.symbol_index.is_some())
        .ok_or_else(no_code)?;

    let code = DeviceCode::of_result(&result);
    let mut routines = code.routines(std::slice::from_ref(function), context)?;
    let mut routine = routines.pop().ok_or_else(no_code)?;
    SourceTexts::of(output).trim_toolkit_lines(&mut routine);
    let first_line = routine.ptx_lines.first();
    let section = first_line.map_or("", |(_, place)| &place.file);
    let ptx = code.read_cubin(|cubin| Ok(cubin.embedded_ptx_named(section)))?;
    Ok((routine, ptx))
}
