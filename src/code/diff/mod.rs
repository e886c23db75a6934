//! Compares two routines. [`is_renaming`] is the exact test, and [`draw`] only shows the diff.

mod align;
mod data;
mod draw;
mod renaming;

pub(crate) use data::draw_data;
pub(crate) use draw::{Drawing, Edit, Line, draw, draw_whole};
pub(crate) use renaming::{canonical_text, is_renaming, renames_any};
