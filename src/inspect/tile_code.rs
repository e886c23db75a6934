//! Recognizes the fatbin that `nvcc --enable-tile` writes beside a source's ordinary one.

use super::{CodeFile, EntryRef, Fatbin, SymbolDepth};
use crate::format::tile_ir::PLACEHOLDER_KERNEL;
use crate::format::{PayloadUnpacker, cubin};
use crate::model::CodeKind;

/// Only the cubins of tileiras have this section, which holds host code for their launches.
const LAUNCH_SECTION: &[u8] = b"\0.nv.host\0";

impl EntryRef<'_> {
    /// Returns true for Tile IR, and for a cubin that was made from it.
    fn is_tile_code(&self) -> bool {
        if self.kind != CodeKind::Sass {
            return self.kind == CodeKind::TileIr;
        }
        let mut unpacker = PayloadUnpacker::default();
        let has_names = |start: &[u8]| cubin::function_names(start).is_some();
        let start = self.unpack_until(&self.member.region, &mut unpacker, has_names);
        start.is_ok_and(|start| memchr::memmem::find(start, LAUNCH_SECTION).is_some())
    }
}

impl CodeFile {
    /// Returns the kernels of a fatbin that holds only Tile code, and `None` for any other.
    pub fn tile_kernels(&self, fatbin: &Fatbin) -> Option<Vec<String>> {
        let mut entries = self.entries_in(fatbin.entries.clone());
        let first = entries.clone().next()?;
        if !entries.all(|entry| entry.is_tile_code()) {
            return None;
        }
        let symbols = first.symbols_with(&mut PayloadUnpacker::default(), SymbolDepth::Functions);
        let mut kernels = Vec::new();
        for function in symbols.ok()?.functions {
            if function.kernel && function.name != PLACEHOLDER_KERNEL {
                kernels.push(function.name);
            }
        }
        Some(kernels)
    }

    /// Returns true if the file has Tile IR and no other code.
    pub fn has_only_tile_ir(&self) -> bool {
        let mut kinds = self.entries.iter().map(|entry| entry.kind);
        !self.entries.is_empty() && kinds.all(|kind| kind == CodeKind::TileIr)
    }
}
