//! Reads each program and library once, however many paths and threads ask for it.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::file::{LoadableFile, UnusableFile};
use crate::format::ByteRegion;
use crate::format::host::{FatbinSectionKind, HostElf};
use crate::format::loader_cache::cached_libraries;
use crate::format::package::{PackageContent, PackageLinks};
use crate::platform::{self, RealPath};
use crate::store;

pub(super) type OpenedFile = Result<Arc<LoadableFile>, UnusableFile>;
type FileIdentity = (u64, u64);

#[derive(Default)]
pub(crate) struct LoadableFiles {
    on_disk: Mutex<HashMap<FileIdentity, Arc<OnceLock<OpenedFile>>>>,
    /// A package acts as a folder that holds its members.
    in_packages: HashMap<PathBuf, OpenedFile>,
    /// The path of each package, with the links in it.
    package_links: Vec<(PathBuf, PackageLinks)>,
    has_device_code: Mutex<HashMap<PathBuf, bool>>,
    loader_cache: OnceLock<HashMap<String, Vec<PathBuf>>>,
}

impl LoadableFiles {
    pub(super) fn open(&self, path: &Path) -> OpenedFile {
        if let Some(member) = self.package_member(path) {
            return member.clone();
        }
        // Opening a pipe would wait for a writer.
        let state = platform::state_of(path).ok().filter(|_| path.is_file());
        let identity = state.ok_or(UnusableFile::Missing)?.identity;
        let mut known = self.on_disk.lock().unwrap_or_else(PoisonError::into_inner);
        let place = Arc::clone(known.entry(identity).or_default());
        drop(known);
        let read = || LoadableFile::read(&tidy_path(path), None).map(Arc::new);
        place.get_or_init(read).clone()
    }

    fn package_member(&self, path: &Path) -> Option<&OpenedFile> {
        if self.in_packages.is_empty() {
            return None;
        }
        let path = without_dots(path);
        if let Some(member) = self.in_packages.get(&path) {
            return Some(member);
        }
        for (package, links) in &self.package_links {
            if let Ok(inner) = path.strip_prefix(package) {
                let target = links.resolve(&inner.to_string_lossy())?;
                return self.in_packages.get(&package.join(target));
            }
        }
        None
    }

    /// Reads a package's binaries, and returns their paths.
    pub(super) fn add_package(&mut self, path: &Path, content: PackageContent) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for member in content.members {
            let inner = without_dots(&path.join(member.name.trim_start_matches('/')));
            let bytes = member.bytes.map_err(UnusableFile::from);
            let file = match bytes.and_then(|bytes| LoadableFile::read(&inner, Some(bytes))) {
                Err(UnusableFile::Damaged(why)) if member.is_incidental => {
                    Err(UnusableFile::NotUnderstood(why))
                }
                file => file,
            };
            self.in_packages.insert(inner.clone(), file.map(Arc::new));
            paths.push(inner);
        }
        self.package_links.push((path.to_owned(), content.links));
        paths
    }

    /// Reads only the section table, so that a build's own tools cost next to nothing.
    pub(super) fn has_device_code(&self, path: &Path) -> bool {
        let known = self.has_device_code.lock();
        let mut known = known.unwrap_or_else(PoisonError::into_inner);
        *known.entry(path.to_owned()).or_insert_with(|| {
            let region = path
                .is_file()
                .then(|| ByteRegion::open(path).ok())
                .flatten();
            let sections = region.and_then(|it| HostElf::parse(&it).ok()?.sections().ok());
            let mut sections = sections.iter().flatten();
            sections.any(|section| section.role() != FatbinSectionKind::Embedded)
        })
    }

    /// Returns the paths that `/etc/ld.so.cache` has for a name.
    pub(super) fn cached_paths(&self, name: &str) -> &[PathBuf] {
        let cache = self.loader_cache.get_or_init(|| {
            let bytes = store::read_bytes("/etc/ld.so.cache".as_ref()).unwrap_or_default();
            let mut cache: HashMap<_, Vec<_>> = HashMap::new();
            for (name, path) in cached_libraries(&bytes) {
                cache.entry(name).or_default().push(path.into());
            }
            cache
        });
        cache.get(name).map_or(&[], Vec::as_slice)
    }
}

/// Removes `.` and `..` from an absolute path, and keeps its symbolic links where it can.
pub(super) fn tidy_path(path: &Path) -> PathBuf {
    if path.components().any(|part| part == Component::ParentDir)
        && let Some((folder, name)) = path.parent().zip(path.file_name())
        && let Ok(real) = folder.real_path()
    {
        return real.join(name);
    }
    without_dots(path)
}

fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        if part != Component::ParentDir || !plain.pop() {
            plain.push(part);
        }
    }
    plain
}
