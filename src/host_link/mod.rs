//! Works out what a captured host link took, and what it lacks, from its command line and the
//! symbol tables of its inputs. It runs no linker and reads no linker's messages.

mod command;
mod device_functions;
mod device_links;
mod duplicates;
mod examine;
pub(crate) mod facts;
mod files;
mod layout;
mod liveness;
mod origin;
mod providers;
mod resolve;
mod script;
mod search;
mod undefined;

pub(crate) use examine::HostLinkExaminer;
pub(crate) use files::LinkInputError;
