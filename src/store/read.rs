//! Reads whole files with limits, since a path may come from an untrusted file.

use std::io::Read;
use std::path::Path;
use std::{fs, io};

use super::inputs::register_input;
use crate::model::text;

/// The size limit for sources, headers and build files. LLVM's `compile_commands.json` is 20 MB,
/// and Chromium's 400 MB.
const MAX_TEXT_SIZE: u64 = 1 << 30;

pub(crate) fn read_at_most(path: &Path, bytes: u64) -> io::Result<Vec<u8>> {
    register_input(path);
    if regular_file_metadata(path)?.len() > bytes {
        let why = format!("it is larger than {} MiB", bytes >> 20);
        return Err(io::Error::other(why));
    }
    fs::read(path)
}

pub(crate) fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    read_at_most(path, MAX_TEXT_SIZE)
}

pub(crate) fn read_text(path: &Path) -> io::Result<String> {
    read_bytes(path).map(|bytes| text::decode(&bytes))
}

/// Reads the start of a file to detect its type. This does not register the file as an input.
pub(crate) fn read_start(path: &Path, bytes: u64) -> io::Result<Vec<u8>> {
    regular_file_metadata(path)?;
    let mut start = Vec::new();
    fs::File::open(path)?.take(bytes).read_to_end(&mut start)?;
    Ok(start)
}

/// Refuses a pipe, which would wait for a writer, and a device, which may never end.
fn regular_file_metadata(path: &Path) -> io::Result<fs::Metadata> {
    Some(path.metadata()?)
        .filter(fs::Metadata::is_file)
        .ok_or_else(|| io::Error::other("it is not a regular file"))
}
