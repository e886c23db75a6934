//! Words the faults of a host link, each with a fix in the terms of the user's build.

mod advice;
mod definitions;
mod device_links;
mod layout;
mod libraries;
mod verdict;

pub(crate) use verdict::diagnose_host_link;
