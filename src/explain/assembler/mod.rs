//! What the assembler refuses or gives up, traced to the input and the function that it is about.

mod complaint;
mod header;
mod refused;
mod remarks;
mod target;

pub(super) use complaint::Complaint;
pub(super) use header::has_32_bit_addresses;
pub(super) use refused::{explain, is_explained};
pub(super) use remarks::explain as remarks;
