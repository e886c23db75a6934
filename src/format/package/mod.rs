//! Reads packages: wheels and other zip files, conda and Debian packages, and tar files.
//!
//! Compressed layers are streamed. Only the members that look like code are kept, in memory or in
//! anonymous temporary files, so a member's name is never used as a path.

mod budget;
mod content;
mod links;
mod reader;
mod spool;
mod tar_file;
mod zip_file;

pub(crate) use content::{PackageContent, PackageMember};
pub(crate) use links::PackageLinks;
pub(crate) use reader::PackageReader;
