//! Tile IR: the tables of its bytecode, and the text that tileirdisasm makes of it.

mod bytecode;
mod text;

pub(super) use bytecode::MAGIC;
pub(crate) use bytecode::TileBytecode;
pub(crate) use text::items;

/// nvcc adds this kernel to Tile code that has no other. Nothing launches it.
pub(crate) const PLACEHOLDER_KERNEL: &str = "__$dummy_kernel";
