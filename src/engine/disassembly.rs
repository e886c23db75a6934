//! The text of an entry, or of one function in it.

use crate::format::cubin::Cubin;
use crate::format::ptx;
use crate::inspect::EntryRef;
use crate::link;
use crate::model::{Code, CodeKind, Diagnostic, Function, name};
use crate::toolkit::Context;
use crate::toolkit::{Limits, Toolchain, nvdisasm};

/// How the labels of one function's SASS are numbered.
#[derive(Clone, Copy)]
pub(crate) enum Labels {
    /// As when nvdisasm is asked for that function alone.
    Exact,
    /// Also as in a run with its neighbours.
    Any,
}

/// SASS as nvdisasm prints it, PTX as it is stored, or for LTO-IR the PTX that nvJitLink makes.
pub(crate) fn code_of(
    entry: EntryRef,
    function: Option<&str>,
    labels: Labels,
    toolchain: &Toolchain,
    limits: &Limits,
) -> Result<String, Diagnostic> {
    let text = match entry.kind {
        CodeKind::Sass => {
            let bytes = entry.bytes()?;
            let functions = Cubin::parse(&bytes).and_then(|cubin| cubin.functions());
            let functions = functions.map_err(|error| entry.fault(error).to_diagnostic())?;
            let only = function
                .map(|wanted| named(&functions, wanted, entry))
                .transpose()?;
            let symbol_index = only.and_then(|function| function.symbol_index);
            let disassemble = match labels {
                Labels::Exact => nvdisasm::disassemble_cached,
                Labels::Any => nvdisasm::disassemble_soonest,
            };
            let sass = disassemble(
                toolchain,
                &bytes,
                entry.arch,
                symbol_index.as_slice(),
                &[],
                limits,
            );
            return sass.map_err(|error| error.to_diagnostic());
        }
        CodeKind::LtoIr => link::ptx_of_lto_ir(entry, toolchain, limits)?,
        _ => entry.text()?,
    };
    only(text, function, entry)
}

/// Has the SASS of these functions of a cubin ready, for [`Labels::Any`]. A failure shows when one is asked for.
pub(crate) fn disassemble_ahead(cubin: &[u8], names: &[&str], context: Context) -> Option<()> {
    let parsed = Cubin::parse(cubin).ok()?;
    let all = parsed.functions().ok()?;
    let wanted = Vec::from_iter(
        names
            .iter()
            .filter_map(|&name| all.iter().find(|function| function.name == name)),
    );
    nvdisasm::disassemble_ahead(
        context.toolchain,
        cubin,
        parsed.arch(),
        &wanted,
        context.limits,
    )
    .ok()
}

/// The PTX that a cubin with line information keeps. `None` if it has none, or not that function.
pub(crate) fn embedded_ptx(
    entry: EntryRef,
    function: Option<&str>,
) -> Result<Option<String>, Diagnostic> {
    let bytes = entry.bytes()?;
    let modules = Cubin::parse(&bytes)
        .map_err(|error| entry.fault(error))?
        .embedded_ptx();
    let text = String::from_iter(modules.iter().map(|module| ptx::indent(module)));
    Ok(only(text, function, entry)
        .ok()
        .filter(|text| !text.is_empty()))
}

fn only(text: String, function: Option<&str>, entry: EntryRef) -> Result<String, Diagnostic> {
    let Some(wanted) = function else {
        return Ok(text);
    };
    let functions = ptx::symbols(&text).functions;
    Ok(format!(
        "{}\n",
        &text[named(&functions, wanted, entry)?.extent.clone()]
    ))
}

fn named<'a>(
    functions: &'a [Function],
    wanted: &str,
    entry: EntryRef,
) -> Result<&'a Function, Diagnostic> {
    let by = |spelling: fn(&str) -> String| {
        functions
            .iter()
            .find(|function| spelling(&function.name) == wanted)
    };
    let spellings = [
        str::to_owned,
        name::demangle,
        name::without_parameters,
        name::identifier,
    ];
    spellings.into_iter().find_map(by).ok_or_else(|| {
        let message = format!("{} has no function `{wanted}`", entry.label());
        Diagnostic::error(Code::NoMatch, message).about(&entry.file.path)
    })
}
