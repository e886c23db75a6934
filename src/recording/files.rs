//! Stores the files of a recording. Equal content is stored once, and every name is sanitized.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use blake3::Hash;

use super::job::Named;
use crate::format::Region;
use crate::format::detect::{Content, detect};
use crate::model::text;
use crate::store::{OutputFolder, SaveError};

pub(super) type Saved<T> = Result<T, SaveError>;

pub(super) struct Files {
    pub folder: OutputFolder,
    code: HashMap<Hash, PathBuf>,
    /// The files that were written under a given path, as opposed to a name made from their hash.
    placed: HashMap<PathBuf, Hash>,
}

pub(super) fn short(hash: &Hash) -> String {
    hash.to_hex()[..10].to_owned()
}

/// Accepts only a relative path that stays inside its folder.
pub(super) fn plain_path(name: &str) -> Option<&Path> {
    let is_plain = |part: Component| {
        matches!(part, Component::Normal(part) if part.len() <= 255) || part == Component::CurDir
    };
    let path = Path::new(name);
    (path.file_name().is_some()
        && name.len() < 2048
        && !name.contains(text::is_control)
        && !name.contains('\\')
        && path.components().all(is_plain))
    .then_some(path)
}

/// Maps a path of the recorded program into a mirror of its disk, without resolving links.
pub(super) fn mirrored(folder: &str, path: &str) -> PathBuf {
    let mut parts = PathBuf::new();
    for part in Path::new(folder).join(path).components() {
        match part {
            Component::Normal(name) => parts.push(name),
            Component::ParentDir => drop(parts.pop()),
            _ => {}
        }
    }
    parts
}

impl Files {
    pub fn new(folder: OutputFolder) -> Self {
        Self {
            folder,
            code: HashMap::new(),
            placed: HashMap::new(),
        }
    }

    pub fn has(&self, bytes: &[u8]) -> bool {
        self.code.contains_key(&blake3::hash(bytes))
    }

    /// Stores bytes with an extension detected from their content, since programs misstate it.
    pub fn store(&mut self, name: &str, bytes: &[u8]) -> Saved<PathBuf> {
        let hash = blake3::hash(bytes);
        if let Some(known) = self.code.get(&hash) {
            return Ok(known.clone());
        }
        let extension = match detect(&Region::from_bytes(
            bytes[..bytes.len().min(4 << 10)].to_vec(),
        )) {
            Ok(Content::Cubin) => "cubin",
            Ok(Content::Ptx) => "ptx",
            Ok(Content::LtoIr) => "ltoir",
            Ok(Content::Fatbin) => "fatbin",
            Ok(Content::HostElf) => "o",
            Ok(Content::Archive { .. }) => "a",
            Ok(Content::Source | Content::OtherText) => "txt",
            _ => "bin",
        };
        let path = self.folder.path.join("files").join(format!(
            "{}-{}.{extension}",
            stem(name),
            short(&hash)
        ));
        self.folder.write(
            &path,
            if extension == "ptx" {
                bytes.strip_suffix(&[0]).unwrap_or(bytes)
            } else {
                bytes
            },
        )?;
        self.code.insert(hash, path.clone());
        Ok(path)
    }

    /// Writes headers into the first disk mirror that has no conflicting content at their paths.
    pub fn mirror(
        &mut self,
        folder: &str,
        headers: &[Named],
    ) -> Saved<(PathBuf, Vec<(PathBuf, Hash)>)> {
        let is_plain =
            |(path, _): &(PathBuf, &Named)| plain_path(&path.to_string_lossy()).is_some();
        let headers: Vec<_> = headers
            .iter()
            .map(|header| (mirrored(folder, &header.name), header))
            .filter(is_plain)
            .collect();
        let hashes: Vec<_> = headers
            .iter()
            .map(|(_, header)| blake3::hash(&header.bytes))
            .collect();
        let agrees = |disk: &PathBuf| {
            headers.iter().zip(&hashes).all(|((path, _), hash)| {
                self.placed
                    .get(&disk.join(path))
                    .is_none_or(|known| known == hash)
            })
        };
        let disk = (1..)
            .map(|number| self.folder.path.join(format!("disk-{number}")))
            .find(agrees)
            .unwrap_or_default();
        let placed = headers
            .iter()
            .map(|(path, header)| self.place(disk.join(path), &header.bytes));
        Ok((disk.clone(), placed.collect::<Saved<_>>()?))
    }

    /// Writes a file at `path`, unless one has been written there before.
    pub fn place(&mut self, path: PathBuf, bytes: &[u8]) -> Saved<(PathBuf, Hash)> {
        if !self.placed.contains_key(&path) {
            self.folder.write(&path, bytes)?;
            self.placed.insert(path.clone(), blake3::hash(bytes));
        }
        Ok((path.clone(), self.placed[&path]))
    }
}

pub(super) fn stem(name: &str) -> String {
    let stem = text::harmless_stem(Path::new(name)).replace(' ', "_");
    let stem = stem[..stem.floor_char_boundary(40)].trim_matches(['_', '.', '-']);
    if stem.is_empty() { "unnamed" } else { stem }.to_owned()
}
