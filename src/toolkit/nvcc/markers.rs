//! The headers that the preprocessor read, from the line markers of its kept output. A dependency
//! file would cost a second run of it.

use std::borrow::Cow;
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
        headers.extend(markers(&text, "\n# 1 \"").filter_map(|marker| entered(&marker)));
        headers.extend(markers(&text, "\n#line 1 \"").filter_map(|marker| entered_by_cl(&marker)));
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

/// Microsoft's preprocessor has no flags.
fn entered_by_cl(marker: &str) -> Option<(PathBuf, bool)> {
    let is_system = ["Microsoft Visual Studio", "Windows Kits"]
        .iter()
        .any(|name| marker.contains(name));
    let (path, _) = entered(&format!("{} 1", marker.trim_end()))?;
    Some((path, is_system))
}

/// The rest of each line that has this start.
fn markers<'a>(text: &'a [u8], start: &'a str) -> impl Iterator<Item = Cow<'a, str>> {
    memmem::find_iter(text, start).map(move |at| {
        let rest = &text[at + start.len()..];
        String::from_utf8_lossy(&rest[..memchr::memchr(b'\n', rest).unwrap_or(rest.len())])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_preprocessors_name_their_headers() {
        let kept = tempfile::tempdir().unwrap();
        let text = "\n# 1 \"/usr/a.h\" 1 3\n# 1 \"k.cu\" 2\n#line 1 \"C:\\\\my\\\\b.h\"\r\n";
        fs::write(kept.path().join("k.cpp1.ii"), text).unwrap();
        let mut read = Vec::from_iter(
            headers_read(kept.path())
                .iter()
                .map(|header| (header.path.display().to_string(), header.is_system)),
        );
        read.sort();
        assert_eq!(
            read,
            [
                ("/usr/a.h".to_owned(), true),
                (r"C:\my\b.h".to_owned(), false)
            ]
        );
    }
}
