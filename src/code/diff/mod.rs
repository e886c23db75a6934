//! Compares two routines. [`is_renaming`] is the exact test, and the diff is only for display.

mod align;
mod data;
mod lines;
mod opcodes;
mod renaming;
mod tile_ir;

pub(crate) use data::diff_data;
pub(crate) use lines::{DiffLine, LineDiff, LineEdit, diff_one_side, diff_routines};
pub(crate) use opcodes::OpcodeChanges;
pub(crate) use renaming::{canonical_text, is_renaming, renames_any};
pub(crate) use tile_ir::diff_tile_ir;
