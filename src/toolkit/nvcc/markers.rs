//! Lists the included headers from the line markers in the preprocessor output that `--keep`
//! leaves. A dependency file would cost a second run of the preprocessor.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use memchr::memmem;

/// Returns the headers of all architectures, with their paths as the preprocessor wrote them.
pub(super) fn headers_read(keep_dir: &Path) -> BTreeSet<String> {
    let mut headers = BTreeSet::new();
    let files = keep_dir.read_dir().into_iter().flatten().flatten();
    for file in files.filter(|file| file.file_name().as_encoded_bytes().ends_with(b".ii")) {
        let text = fs::read(file.path()).unwrap_or_default();
        headers.extend(markers(&text, "\n# 1 \"").filter_map(|marker| entered(&marker)));
        // The markers of Microsoft's preprocessor have no flags.
        for marker in markers(&text, "\n#line 1 \"") {
            headers.extend(entered(&format!("{} 1", marker.trim_end())));
        }
    }
    headers
}

/// Returns the path in a marker like `name" 1 3` if it has flag 1, which means entering a file.
fn entered(marker: &str) -> Option<String> {
    let (name, flags) = marker.rsplit_once('"')?;
    let path = name.replace("\\\"", "\"").replace("\\\\", "\\");
    (flags.starts_with(" 1") && !name.starts_with('<')).then_some(path)
}

/// Returns the rest of each line that begins with `start`.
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
        let keep_dir = tempfile::tempdir().unwrap();
        let text = "\n# 1 \"/usr/a.h\" 1 3\n# 1 \"k.cu\" 2\n#line 1 \"C:\\\\my\\\\b.h\"\r\n";
        fs::write(keep_dir.path().join("k.cpp1.ii"), text).unwrap();
        let read: Vec<String> = headers_read(keep_dir.path()).into_iter().collect();
        assert_eq!(read, ["/usr/a.h", r"C:\my\b.h"]);
    }
}
