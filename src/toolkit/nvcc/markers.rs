//! The headers that the preprocessor read, from the line markers of its kept output. A dependency
//! file would cost a second run of it.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use memchr::memmem;

/// Returns those of every architecture's pass, with their paths as the preprocessor spelled them.
pub(super) fn headers_read(kept: &Path) -> BTreeSet<String> {
    let mut headers = BTreeSet::new();
    let files = kept.read_dir().into_iter().flatten().flatten();
    for file in files.filter(|file| file.file_name().as_encoded_bytes().ends_with(b".ii")) {
        let text = fs::read(file.path()).unwrap_or_default();
        headers.extend(markers(&text, "\n# 1 \"").filter_map(|marker| entered(&marker)));
        // Microsoft's preprocessor has no flags.
        for marker in markers(&text, "\n#line 1 \"") {
            headers.extend(entered(&format!("{} 1", marker.trim_end())));
        }
    }
    headers
}

/// In `name" 1 3`, the flag 1 says that the file is entered.
fn entered(marker: &str) -> Option<String> {
    let (name, flags) = marker.rsplit_once('"')?;
    let path = name.replace("\\\"", "\"").replace("\\\\", "\\");
    (flags.starts_with(" 1") && !name.starts_with('<')).then_some(path)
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
        let read: Vec<String> = headers_read(kept.path()).into_iter().collect();
        assert_eq!(read, ["/usr/a.h", r"C:\my\b.h"]);
    }
}
