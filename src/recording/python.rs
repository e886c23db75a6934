//! What a recording keeps of Python kernels: their sources, and what Triton's cache says of them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs};

use super::files::{mirror_path, safe_relative_path};
use super::index::INDEX;
use super::signatures;
use crate::format::cubin::Cubin;
use crate::format::detect;
use crate::inspect::TritonMetadata;
use crate::store;

/// This folder of a recording mirrors the paths of the sources.
const SOURCES: &str = "python";
const MAX_SOURCE_SIZE: u64 = 16 << 20;

/// Reads the Python files that the line tables of a cubin or of PTX name. Each comes with its place
/// in a recording.
pub(super) fn sources_of(code: &[u8]) -> Vec<(PathBuf, Vec<u8>)> {
    static DIRECTIVE: LazyLock<regex::bytes::Regex> = LazyLock::new(|| {
        regex::bytes::Regex::new(r#"\.file\s+\d+\s+"([^"]+)""#).expect("the pattern is valid")
    });
    let names: BTreeSet<String> = match Cubin::parse(code) {
        Ok(cubin) => cubin.source_files().into_iter().collect(),
        Err(_) => DIRECTIVE
            .captures_iter(code)
            .map(|it| String::from_utf8_lossy(&it[1]).into())
            .collect(),
    };
    let read = |name: &String| {
        let place = place_of(name).filter(|_| detect::is_python(name.as_ref(), String::new))?;
        Some((
            place,
            store::read_at_most(name.as_ref(), MAX_SOURCE_SIZE).ok()?,
        ))
    };
    names.iter().filter_map(read).collect()
}

fn place_of(source: &str) -> Option<PathBuf> {
    let mirrored = mirror_path("", source);
    safe_relative_path(&mirrored.to_string_lossy())?;
    Some(Path::new(SOURCES).join(mirrored))
}

/// Returns a recording's copy of `source`, if the source itself is gone or has changed. `inside` is
/// the recording or any of its files.
pub(crate) fn kept_source(inside: &Path, source: &str) -> Option<PathBuf> {
    let mut folders = inside.ancestors().take(4);
    let copy = folders
        .find(|it| it.join(INDEX).is_file())?
        .join(place_of(source)?);
    let kept = store::read_bytes(&copy).ok()?;
    (store::read_bytes(source.as_ref()).ok() != Some(kept)).then_some(copy)
}

/// The folders of Triton's cache, in which it keeps what a cubin does not say.
pub(super) struct TritonCache(Vec<PathBuf>);

impl TritonCache {
    pub fn open() -> Self {
        let home = env::var_os("TRITON_HOME")
            .map(PathBuf::from)
            .or_else(env::home_dir);
        let named = env::var_os("TRITON_CACHE_DIR").map(PathBuf::from);
        let cache = named.or(home.map(|home| home.join(".triton/cache")));
        let entries = cache.and_then(|cache| fs::read_dir(cache).ok());
        Self(
            entries
                .into_iter()
                .flatten()
                .flatten()
                .map(|it| it.path())
                .collect(),
        )
    }

    /// Returns the metadata and the signature of the cached kernel whose cubin is this file's.
    pub fn find(&self, kernel: &str, cubin: &Path) -> Option<(TritonMetadata, Option<String>)> {
        let name = format!("{kernel}.cubin");
        safe_relative_path(&name).filter(|_| !kernel.starts_with("_Z"))?;
        let size = cubin.metadata().ok()?.len();
        let is_same = |other: &PathBuf| {
            other.metadata().is_ok_and(|it| it.len() == size)
                && fs::read(other).ok() == fs::read(cubin).ok()
        };
        let cached = self
            .0
            .iter()
            .map(|folder| folder.join(&name))
            .find(is_same)?;
        let metadata = TritonMetadata::beside(&cached)?;
        let ir = store::read_text(&cached.with_extension("ttir")).ok();
        let signature = ir.and_then(|ir| signatures::of_triton(&ir, &metadata));
        Some((metadata, signature))
    }
}
