//! What the user asks to have compiled and linked.

pub(crate) mod assembler;
mod set;
pub(crate) mod set_file;

pub(crate) use set::{Input, LinkSet};
