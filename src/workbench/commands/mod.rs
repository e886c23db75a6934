//! The user's commands. Each only changes state, and `Workbench::settle` derives the rest.

mod analysis;
mod browse;
mod destinations;
mod export;
mod external;
mod inputs;
mod link;
mod origin;
mod typed_command;

pub(crate) use destinations::FinderTarget;
pub(crate) use export::EntriesToExtract;
