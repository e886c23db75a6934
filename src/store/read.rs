//! Reading a whole file whose path may come from another file.

use std::path::Path;
use std::{fs, io};

use crate::model::text;

/// Of sources, headers and build files.
const LARGEST_TEXT: u64 = 1 << 30;

/// Refuses a pipe, which would wait for a writer, and a device, which may never end.
pub(crate) fn read_at_most(path: &Path, bytes: u64) -> io::Result<Vec<u8>> {
    let file = path.metadata()?;
    if !file.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    if file.len() > bytes {
        let why = format!("it is larger than {} MiB", bytes >> 20);
        return Err(io::Error::other(why));
    }
    fs::read(path)
}

pub(crate) fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    read_at_most(path, LARGEST_TEXT)
}

pub(crate) fn read_text(path: &Path) -> io::Result<String> {
    read_bytes(path).map(|bytes| text::decode(&bytes))
}
