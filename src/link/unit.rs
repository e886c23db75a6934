//! Unpacks and checks the code that is passed to the linker.

use std::sync::Arc;

use super::InputModule;
use crate::format::cubin::Cubin;
use crate::format::ptx;
use crate::inspect::{EntryRef, ReadError};
use crate::model::{CodeKind, CodeSymbols};
use crate::toolkit::linker::{LinkerInput, LinkerInputKind};

/// A unit of the link: the bytes that the linker is given for one entry or compiled source.
pub(crate) struct LinkerModule {
    /// The index of its module in the plan.
    pub module: usize,
    pub kind: CodeKind,
    pub input: LinkerInput,
    /// The unpacked size of LTO-IR, which may be ten times that of `input`. It is 0 for other code.
    pub lto_ir_size: u64,
    /// Its symbols, or `None` for LTO-IR, which is opaque.
    pub symbols: Option<CodeSymbols>,
    /// Its PTX: the whole input, or what a cubin with line information embeds.
    pub ptx: Vec<Arc<str>>,
    /// Whether it was built with `-G`.
    pub is_debug: bool,
}

impl LinkerModule {
    /// Returns the unit's PTX, or else the PTX in the same fatbin as its SASS, which is the same
    /// code.
    pub(in crate::link) fn ptx_or_sibling(&self, module: &InputModule) -> Vec<Arc<str>> {
        if !self.ptx.is_empty() {
            return self.ptx.clone();
        }
        module.sibling_ptx().into_iter().map(Arc::from).collect()
    }

    pub(super) fn lto_ir(module: usize, input: LinkerInput) -> Self {
        Self {
            module,
            kind: CodeKind::LtoIr,
            lto_ir_size: input.bytes.len() as u64,
            input,
            symbols: None,
            ptx: Vec::new(),
            is_debug: false,
        }
    }

    pub(super) fn from_ptx(module: usize, name: &str, text: String) -> Self {
        Self {
            module,
            kind: CodeKind::Ptx,
            input: LinkerInput::ptx(name, &text),
            lto_ir_size: 0,
            symbols: Some(ptx::symbols(&text)),
            is_debug: ptx::PtxHeader::of(&text).is_debug,
            ptx: vec![text.into()],
        }
    }
}

pub(super) fn unit_from_entry(
    module: usize,
    name: &str,
    entry: EntryRef,
) -> Result<LinkerModule, ReadError> {
    let mut unit = match entry.kind {
        CodeKind::Ptx => LinkerModule::from_ptx(module, name, entry.text()?),
        CodeKind::Sass => {
            let bytes = entry.bytes()?;
            let cubin = Cubin::parse(&bytes).map_err(|error| entry.read_error(error))?;
            LinkerModule {
                module,
                kind: CodeKind::Sass,
                lto_ir_size: 0,
                symbols: Some(cubin.symbols().map_err(|error| entry.read_error(error))?),
                ptx: cubin.embedded_ptx().into_iter().map(Arc::from).collect(),
                is_debug: cubin.is_debug(),
                input: LinkerInput::new(name, LinkerInputKind::Cubin, bytes),
            }
        }
        _ => {
            let unit = LinkerModule::lto_ir(module, lto_ir_input(name, entry)?);
            return Ok(LinkerModule {
                lto_ir_size: entry.size(),
                ..unit
            });
        }
    };
    // Wrapping the entry in its own fatbin preserves the options and flags in its header.
    if let Some(fatbin) = entry.as_fatbin()? {
        unit.input = LinkerInput::new(name, LinkerInputKind::Fatbin, fatbin);
    }
    Ok(unit)
}

pub(super) fn lto_ir_input(name: &str, entry: EntryRef) -> Result<LinkerInput, ReadError> {
    Ok(match entry.as_fatbin()? {
        Some(fatbin) => LinkerInput::new(name, LinkerInputKind::Fatbin, fatbin),
        None => LinkerInput::new(name, LinkerInputKind::LtoIr, entry.bytes()?),
    })
}
