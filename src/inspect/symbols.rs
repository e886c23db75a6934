//! Reads an entry's symbols, unpacking as few of its bytes as possible.

use super::ReadError;
use super::catalog::EntryRef;
use crate::format::cubin::{self, Cubin, CubinOutliner, OutlineError};
use crate::format::tile_ir::TileBytecode;
use crate::format::{FormatError, PayloadUnpacker, ptx};
use crate::model::{CodeKind, CodeSymbols, Compression};

/// zstd unpacks 128 KiB at a time, so there is nothing to save on a smaller cubin.
const MIN_OUTLINE_SIZE: u64 = 256 << 10;

/// How much of an entry's symbols to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SymbolDepth {
    /// Reads only each function's name, linkage and resource usage.
    Resources,
    /// Also reads the bytes that functions spill, which is slower.
    Spills,
    /// Reads whole entries, so that damage is found. Only the relocatable copies, which the driver
    /// may link, give all their symbols.
    Loading,
    Functions,
    Everything,
}

impl EntryRef<'_> {
    /// Returns no symbols for opaque kinds of code, such as LTO-IR.
    pub fn symbols(&self) -> Result<CodeSymbols, ReadError> {
        self.symbols_with(&mut PayloadUnpacker::default(), SymbolDepth::Everything)
    }

    pub fn symbols_with(
        &self,
        unpacker: &mut PayloadUnpacker,
        depth: SymbolDepth,
    ) -> Result<CodeSymbols, ReadError> {
        let mut symbols = self.read_symbols(unpacker, depth)?;
        self.member.notes.apply_to(&mut symbols.functions);
        Ok(symbols)
    }

    fn read_symbols(
        &self,
        unpacker: &mut PayloadUnpacker,
        depth: SymbolDepth,
    ) -> Result<CodeSymbols, ReadError> {
        if !self.kind.has_symbols() {
            return Ok(CodeSymbols::default());
        }
        let depth = match depth {
            SymbolDepth::Loading if self.is_relocatable_copy() => SymbolDepth::Everything,
            other => other,
        };
        if let Some(symbols) = self.outline(unpacker, depth) {
            return Ok(symbols);
        }
        let read = |bytes| match self.kind {
            CodeKind::Sass => cubin_symbols(bytes, depth),
            CodeKind::TileIr => TileBytecode::parse(bytes)?.symbols(),
            _ => ptx::checked_symbols(bytes),
        };
        self.unpack_with(&self.member.region, unpacker)
            .and_then(read)
            .map_err(|error| self.read_error(error))
    }

    /// Reads symbols from a cubin's start. Returns `None` if that fails or would save nothing.
    fn outline(&self, unpacker: &mut PayloadUnpacker, depth: SymbolDepth) -> Option<CodeSymbols> {
        if !matches!(depth, SymbolDepth::Resources | SymbolDepth::Spills) {
            return None;
        }
        let is_streamed = self.payload.compression == Compression::Zstd && self.part.is_none();
        if self.kind != CodeKind::Sass || !is_streamed || self.size() < MIN_OUTLINE_SIZE {
            return None;
        }
        let mut outliner = CubinOutliner::default();
        let mut found = Err(OutlineError::TooShort);
        let is_enough = |start: &[u8]| {
            found = outliner.outline(start);
            !matches!(found, Err(OutlineError::TooShort)) || start.len() as u64 > self.size() / 2
        };
        let start = self.unpack_until(&self.member.region, unpacker, is_enough);
        let (start, functions) = start.ok().zip(found.ok())?;
        if depth == SymbolDepth::Spills && functions.iter().any(|f| f.resources.spills.is_none()) {
            return None;
        }
        Some(CodeSymbols {
            functions,
            origin: cubin::origin(start),
            ..CodeSymbols::default()
        })
    }

    /// Reads only the names. A cubin has them in its first few percent, so only that is unpacked.
    pub fn function_names(&self, unpacker: &mut PayloadUnpacker) -> Result<Vec<String>, ReadError> {
        if self.kind == CodeKind::Sass && self.part.is_none() && !self.member.notes.only_launched {
            let mut names = None;
            let is_enough = |start: &[u8]| {
                names = cubin::function_names(start);
                names.is_some()
            };
            self.unpack_until(&self.member.region, unpacker, is_enough)
                .map_err(|error| self.read_error(error))?;
            if let Some(names) = names {
                return Ok(names);
            }
        }
        let functions = self
            .symbols_with(unpacker, SymbolDepth::Functions)?
            .functions;
        Ok(functions.into_iter().map(|it| it.name).collect())
    }
}

fn cubin_symbols(bytes: &[u8], depth: SymbolDepth) -> Result<CodeSymbols, FormatError> {
    let parsed = Cubin::parse(bytes)?;
    if matches!(depth, SymbolDepth::Loading | SymbolDepth::Everything) {
        parsed.check_code()?;
    }
    if depth == SymbolDepth::Everything {
        return parsed.symbols();
    }
    Ok(CodeSymbols {
        functions: parsed.functions()?,
        origin: cubin::origin(bytes),
        ..CodeSymbols::default()
    })
}
