//! Compares two routines. [`is_renaming`] is the exact test, and the diff is only for display.

mod align;
mod data;
mod lines;
mod renaming;

pub(crate) use data::draw_data;
pub(crate) use lines::{Drawing, Edit, Line, draw, draw_whole};
pub(crate) use renaming::{canonical_text, is_renaming, renames_any};
