//! Traces the assembler's errors and warnings to the input and the function that cause them.

mod causes;
mod error;
mod header;
mod target;
mod warnings;

pub(super) use causes::{explain, is_explained};
pub(crate) use error::AssemblerError;
pub(super) use header::has_32_bit_addresses;
pub(super) use warnings::explain as warnings;
