//! What the user can ask of the workbench. Each command changes its parts, and derives nothing.

mod analysis;
mod browse;
mod destinations;
mod export;
mod handover;
mod inputs;
mod link;
mod origin;

pub(crate) use destinations::Destination;
pub(crate) use export::Extraction;
