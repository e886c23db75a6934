//! The headers that the preprocessor read, from the line markers of its kept output. A dependency
//! file would cost a second run of it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use memchr::memmem;

use crate::toolkit::nvrtc::ReadHeader;

/// Of every architecture's pass. The paths are as the preprocessor spelled them.
pub(super) fn headers_read(kept: &Path) -> Vec<ReadHeader> {
    let mut headers = BTreeMap::new();
    let files = kept.read_dir().into_iter().flatten().flatten();
    for file in files.filter(|file| file.file_name().as_encoded_bytes().ends_with(b".ii")) {
        let text = fs::read(file.path()).unwrap_or_default();
        for start in memmem::find_iter(&text, b"\n# 1 \"") {
            let rest = &text[start + 6..];
            let line = &rest[..memchr::memchr(b'\n', rest).unwrap_or(rest.len())];
            headers.extend(entered(&String::from_utf8_lossy(line)));
        }
    }
    let headers = headers.into_iter();
    headers
        .map(|(path, is_system)| ReadHeader { path, is_system })
        .collect()
}

/// `name" 1 3`: the flag 1 says that the file is entered, and 3 that it is a system header.
fn entered(marker: &str) -> Option<(PathBuf, bool)> {
    let (name, flags) = marker.rsplit_once('"')?;
    let path = name.replace("\\\"", "\"").replace("\\\\", "\\");
    (flags.starts_with(" 1") && !name.starts_with('<')).then(|| (path.into(), flags.contains('3')))
}
