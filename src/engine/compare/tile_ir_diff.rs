//! Adds the line diffs to changed Tile IR, whose digests have already decided its status.

use std::sync::Arc;

use super::change::SymbolChange;
use super::tile_ir_text;
use crate::code::diff::{LineEdit, diff_tile_ir};
use crate::inspect::CodeFile;
use crate::model::Diagnostic;
use crate::toolkit::ToolContext;

/// The changes all belong to one entry on each side.
pub(super) fn add_to(
    batch: &mut [&mut SymbolChange],
    files: &[Arc<CodeFile>; 2],
    keeps_diffs: bool,
    context: ToolContext,
) -> Result<(), Diagnostic> {
    let mut modules = [Vec::new(), Vec::new()];
    for (side, file) in files.iter().enumerate() {
        let mut items = batch.iter().flat_map(|change| &change.sides[side]);
        if let Some(first) = items.find(|item| !item.is_from_snapshot) {
            modules[side] = tile_ir_text::read(file.entry(first.entry), context)?;
        }
    }
    for change in batch.iter_mut().filter(|it| !it.has_snapshot_side()) {
        let [old, new] = [0, 1].map(|side| {
            let item = change.sides[side].as_ref();
            let symbol = item.and_then(|item| modules[side].get(item.index));
            symbol.map_or("", |symbol| &symbol.text)
        });
        let diff = diff_tile_ir(old, new);
        change.lines = Some((diff.count(LineEdit::Added), diff.count(LineEdit::Removed)));
        change.diff = keeps_diffs.then_some(diff);
    }
    Ok(())
}
