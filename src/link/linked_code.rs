//! The result of a successful link: its cubin, its functions and its optimized PTX.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use super::{PreparedLink, cache, log, probe};
use crate::format::cubin::Cubin;
use crate::format::{CodeFingerprint, FormatError, ptx};
use crate::model::{CodeKind, CodeSymbols, FunctionSymbol, text};
use crate::toolkit::linker::{LinkerInput, LinkerReply, OutputKind};
use crate::toolkit::{ToolContext, ToolError};

pub(crate) struct LinkedCode {
    /// The cubin, with line information added for analysis.
    pub cubin: Arc<Vec<u8>>,
    /// The cubin's own symbols.
    pub symbols: CodeSymbols,
    pub fingerprint: CodeFingerprint,
    /// The optimized PTX, or `None` for a link without LTO.
    pub ptx: Option<Arc<str>>,
    pub ptx_origin: LinkedPtxOrigin,
    /// The names of the functions that `ptx` defines.
    pub optimized: HashSet<String>,
    /// The functions, with kernels first. One with no `code_size` has PTX but no SASS of its own.
    pub functions: Vec<FunctionSymbol>,
    /// The same inputs built again with source lines, once a view has needed them.
    pub with_source_lines: Mutex<Option<Arc<Self>>>,
}

/// Which link produced the PTX that is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LinkedPtxOrigin {
    /// The PTX is what the real link assembled.
    RealLink,
    /// The set has no kernel, so the real link kept nothing. A second link kept the functions.
    KeptFunctions,
    /// The cubin embeds no PTX, so the LTO inputs were optimized again by themselves.
    LtoInputsAlone,
}

impl LinkedPtxOrigin {
    /// Returns what a reader must know if the PTX is not what the cubin was assembled from.
    pub fn caveat(self) -> Option<&'static str> {
        match self {
            Self::RealLink => None,
            Self::KeptFunctions => Some("No kernel calls these, so the cubin keeps none of them"),
            Self::LtoInputsAlone => Some("Optimized without the non-LTO inputs: approximate"),
        }
    }
}

impl LinkedCode {
    /// Reads a cubin that a compiler produced without a link. `log` has its assembler's messages.
    pub fn of_cubin(bytes: Vec<u8>, log: &str) -> Result<Self, FormatError> {
        let cubin = Cubin::parse(&bytes)?;
        let symbols = cubin.symbols()?;
        let fingerprint = CodeFingerprint::of_cubin(&cubin)?;
        let ptx = (cubin.embedded_ptx().pop(), LinkedPtxOrigin::RealLink);
        Ok(Self::of_parts(bytes, symbols, fingerprint, ptx, log))
    }

    /// Returns the result of a Python source with no kernel to compile, which has not even a cubin.
    pub fn empty() -> Self {
        let ptx = (None, LinkedPtxOrigin::RealLink);
        Self::of_parts(
            Vec::new(),
            CodeSymbols::default(),
            CodeFingerprint::of_ptx(""),
            ptx,
            "",
        )
    }

    /// Takes the cubin out of `reply`.
    pub(super) fn new(
        prepared: &PreparedLink,
        reply: &mut LinkerReply,
        context: ToolContext,
    ) -> Result<Self, ToolError> {
        let bytes = std::mem::take(&mut reply.output);
        let unreadable =
            |error| prepared.linker_failure(format!("its output is unreadable: {error}"));
        let cubin = Cubin::parse(&bytes).map_err(unreadable)?;
        let symbols = cubin.symbols().map_err(unreadable)?;
        let fingerprint = CodeFingerprint::of_cubin(&cubin).map_err(unreadable)?;

        let ptx = if prepared.plan.lto {
            optimized_ptx(prepared, &cubin, &symbols, context)?
        } else {
            (None, LinkedPtxOrigin::RealLink)
        };
        // A source that was compiled to SASS has the assembler's messages in its compiler's log.
        let logs = prepared.compiled.iter().map(|compiled| &*compiled.log);
        let log: String = logs.chain([&*reply.info_log]).collect();
        Ok(Self::of_parts(bytes, symbols, fingerprint, ptx, &log))
    }

    fn of_parts(
        cubin: Vec<u8>,
        symbols: CodeSymbols,
        fingerprint: CodeFingerprint,
        (ptx, ptx_origin): (Option<String>, LinkedPtxOrigin),
        log: &str,
    ) -> Self {
        let ptx: Option<Arc<str>> = ptx.map(|text| ptx::indent(&text).into());
        let in_ptx = ptx.as_deref().map(ptx::symbols).unwrap_or_default();
        let optimized = in_ptx.functions.iter().map(|f| f.name.clone()).collect();
        let mut functions = merge(symbols.functions.clone(), in_ptx.functions);
        functions.retain(|function| !probe::is_generated(&function.name));
        let spills = log::spills(log);
        for function in &mut functions {
            if let Some(&logged) = spills.get(function.name.as_str()) {
                function.resources.spills = Some(logged);
            }
        }
        Self {
            cubin: Arc::new(cubin),
            symbols,
            fingerprint,
            ptx,
            ptx_origin,
            optimized,
            functions,
            with_source_lines: Mutex::default(),
        }
    }
}

fn optimized_ptx(
    prepared: &PreparedLink,
    cubin: &Cubin,
    symbols: &CodeSymbols,
    context: ToolContext,
) -> Result<(Option<String>, LinkedPtxOrigin), ToolError> {
    let real = lto_module(prepared, cubin);
    let has_functions = |text: &String| !ptx::symbols(text).functions.is_empty();
    if symbols.functions.is_empty() && !real.as_ref().is_some_and(has_functions) {
        context.stage("optimizing the device functions");
        let mut inputs = prepared.inputs();
        inputs.push(probe::ptx_module(&[]));
        let reply = prepared.call_linker(&prepared.analysis_flags(), &inputs, context)?;
        let cubin = Cubin::parse(&reply.output).ok();
        let kept = cubin.and_then(|cubin| lto_module(prepared, &cubin));
        // A kernel that the real link dropped must not reappear in the PTX.
        let has_kernel = |text: &String| ptx::symbols(text).functions.iter().any(|f| f.kernel);
        if let Some(text) = kept.filter(|text| has_functions(text) && !has_kernel(text)) {
            return Ok((Some(text), LinkedPtxOrigin::KeptFunctions));
        }
    }
    if real.is_some() {
        return Ok((real, LinkedPtxOrigin::RealLink));
    }

    // NVIDIA does not document the embedded PTX, so fall back to asking the linker for PTX.
    let mut flags = prepared.plan.flags();
    flags.retain(|flag| flag != "-r");
    let lto_units = prepared.units.iter().filter(|u| u.kind == CodeKind::LtoIr);
    let inputs: Vec<LinkerInput> = lto_units.map(|unit| unit.input.clone()).collect();
    let linker = &prepared.plan.linker;
    let reply = cache::link(linker, &flags, &inputs, OutputKind::Ptx, context.limits)?;
    let origin = if inputs.len() == prepared.units.len() {
        LinkedPtxOrigin::RealLink
    } else {
        LinkedPtxOrigin::LtoInputsAlone
    };
    let ptx = log::succeeded(&reply).then(|| text::decode(&reply.output));
    Ok((ptx, origin))
}

/// Returns the optimizer's PTX module. The cubin also embeds each PTX input, and the PTX of its
/// cubin inputs, so those are excluded by their symbols.
fn lto_module(prepared: &PreparedLink, cubin: &Cubin) -> Option<String> {
    let mut modules = cubin.embedded_ptx();
    modules.retain(|module| !probe::is_ptx_module(module));

    let mut unmatched: HashMap<Vec<String>, usize> = HashMap::new();
    for text in prepared.units.iter().flat_map(|unit| &unit.ptx) {
        *unmatched.entry(defined_names(text)).or_default() += 1;
    }
    modules.retain(|module| match unmatched.get_mut(&defined_names(module)) {
        Some(count) if *count > 0 => {
            *count -= 1;
            false
        }
        _ => true,
    });
    modules.pop()
}

fn defined_names(text: &str) -> Vec<String> {
    let symbols = ptx::symbols(text);
    let variables = symbols.variables.into_iter().map(|variable| variable.name);
    let functions = symbols.functions.into_iter().map(|function| function.name);
    functions.chain(variables).collect()
}

/// Returns the cubin's functions in PTX order. Those that exist only in the PTX are added if they
/// are called, or if the cubin has none.
fn merge(mut linked: Vec<FunctionSymbol>, in_ptx: Vec<FunctionSymbol>) -> Vec<FunctionSymbol> {
    let order: HashMap<String, usize> = (in_ptx.iter().map(|f| f.name.clone())).zip(0..).collect();
    let keep_all = linked.is_empty();
    let has_code: HashSet<String> = linked.iter().map(|f| f.name.clone()).collect();
    let called: HashSet<String> = in_ptx.iter().flat_map(|f| f.callees.clone()).collect();
    let matters =
        |f: &FunctionSymbol| !has_code.contains(&f.name) && (keep_all || called.contains(&f.name));
    linked.extend(in_ptx.into_iter().filter(matters));
    linked.sort_by_key(|f| (!f.kernel, order.get(&f.name).copied().unwrap_or(usize::MAX)));
    linked
}
