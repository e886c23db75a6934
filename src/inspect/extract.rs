//! Writes entries out as files.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::{CodeFile, EntryRef, ParallelScan, ReadError};
use crate::format::PayloadUnpacker;
use crate::format::cubin::Cubin;
use crate::model::{Cancelled, CodeKind, Diagnostic, text};
use crate::store;

/// Names files as cuobjdump does, `<stem>.<n>.<arch>.<extension>`, with one counter per kind.
/// Inputs that share a stem share the counters, so that no two entries get the same name.
#[derive(Default)]
pub(crate) struct EntryNamer(HashMap<(String, &'static str), usize>);

impl EntryNamer {
    /// Returns a file name for each of the file's entries.
    pub fn names(&mut self, file: &CodeFile) -> Vec<String> {
        let name = |entry: EntryRef| {
            let (stem, extension) = (stem(entry), extension(entry));
            let count = self.0.entry((stem.clone(), extension)).or_default();
            *count += 1;
            format!("{stem}.{count}.{}.{extension}", entry.arch)
        };
        file.all_entries().map(name).collect()
    }
}

/// Returns the sanitized stem of the input's path or, in a package, of the member's name.
fn stem(entry: EntryRef) -> String {
    let path = match &entry.member.name {
        Some(name) if entry.file.kind.is_package() => Path::new(name),
        _ => &entry.file.path,
    };
    text::sanitized_stem(path)
}

fn extension(entry: EntryRef) -> &'static str {
    match entry.kind {
        CodeKind::Sass => "cubin",
        CodeKind::Ptx => "ptx",
        CodeKind::LtoIr if entry.has_header() && entry.part.is_none() => "ltoir.fatbin",
        CodeKind::LtoIr => "ltoir",
        CodeKind::TileIr => "tileir",
        CodeKind::Unknown(_) => "bin",
    }
}

/// Writes the chosen entries into `folder`, under the given names.
pub(crate) fn write(
    file: &CodeFile,
    chosen: &[usize],
    names: &[String],
    folder: &Path,
    scan: ParallelScan,
) -> Result<Vec<Result<PathBuf, Diagnostic>>, Cancelled> {
    scan.map(file, chosen, |entry, unpacker| {
        let path = folder.join(&names[entry.index]);
        let bytes = content(entry, unpacker)?;
        store::save_in_folder(&path, &bytes).map_err(|error| error.to_diagnostic())?;
        Ok(path)
    })
}

fn content<'a>(
    entry: EntryRef<'a>,
    unpacker: &'a mut PayloadUnpacker,
) -> Result<Cow<'a, [u8]>, ReadError> {
    // Packed LTO-IR is obfuscated, and links only inside a fatbin.
    if entry.kind == CodeKind::LtoIr
        && let Some(fatbin) = entry.as_fatbin()?
    {
        return Ok(fatbin.into());
    }
    if entry.kind == CodeKind::TileIr {
        return Ok(entry.bytes()?.into());
    }
    let bytes = entry
        .unpack_with(&entry.member.region, unpacker)
        .map_err(|error| entry.read_error(error))?;
    if entry.kind == CodeKind::Sass {
        Cubin::parse(bytes).map_err(|error| entry.read_error(error))?;
    }
    let is_padded_text = entry.kind == CodeKind::Ptx && entry.has_header();
    let end = memchr::memchr(0, bytes).filter(|_| is_padded_text);
    Ok(bytes[..end.unwrap_or(bytes.len())].into())
}
