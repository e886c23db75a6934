//! Reads `/etc/ld.so.cache`, the list of libraries that `ldconfig` writes.

use super::fields::ByteFields;

const MAGIC: &[u8] = b"glibc-ld.so.cache1.1";
const HEADER_SIZE: usize = 48;
const ENTRY_SIZE: usize = 24;

/// Returns each library's name and path, in the order of preference. A damaged cache gives what can
/// be read of it, as the loader also goes on without one.
pub(crate) fn cached_libraries(bytes: &[u8]) -> Vec<(String, String)> {
    // Before glibc 2.32, a table in an older format comes first.
    let start = memchr::memmem::find(bytes, MAGIC).unwrap_or(bytes.len());
    let table = &bytes[start..];
    let text_at = |offset: u32| String::from_utf8_lossy(table.c_string_at(offset as usize));
    let entries = table.get(HEADER_SIZE..).unwrap_or_default();
    let entries = entries.chunks_exact(ENTRY_SIZE);
    let mut entries: Vec<&[u8]> = entries.take(table.u32_at(20) as usize).collect();
    // A copy that is tuned for some processors exports what the plain one does.
    entries.sort_by_key(|entry| entry.u64_at(16) != 0);
    let pairs = entries
        .iter()
        .map(|entry| [4, 8].map(|at| text_at(entry.u32_at(at))));
    pairs
        .map(|[name, path]| (name.into(), path.into()))
        .collect()
}
