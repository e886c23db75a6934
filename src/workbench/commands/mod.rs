//! What the user can ask of the workbench. Each command changes its parts, and derives nothing.

mod analysis;
mod browse;
mod export;
mod handover;
mod inputs;
mod link;
mod origin;

pub(crate) use export::Extraction;
