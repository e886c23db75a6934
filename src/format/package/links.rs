//! Follows the links between a package's members. No link leads to a file outside the package.

use std::collections::HashMap;

/// A path that takes more lookups than this has a loop in it.
const MAX_LOOKUPS: usize = 256;

/// Maps the path of each link to that of its target, both from the package's root.
#[derive(Default)]
pub(crate) struct PackageLinks(HashMap<String, String>);

impl PackageLinks {
    /// Adds a link. A relative target starts in the link's folder, and an absolute one at the root.
    pub(super) fn insert(&mut self, name: &str, target: &str) {
        let mut parts = Vec::new();
        if !target.starts_with('/') {
            parts.extend(name.split('/'));
            parts.pop();
        }
        for part in target.split('/') {
            match part {
                "" | "." => {}
                ".." if parts.last().is_some_and(|&last| last != "..") => _ = parts.pop(),
                _ => parts.push(part),
            }
        }
        self.0.insert(name.to_owned(), parts.join("/"));
    }

    pub(super) fn remove(&mut self, name: &str) {
        self.0.remove(name);
    }

    pub(super) fn append(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// Moves all links and their targets into a folder.
    pub(super) fn below(self, folder: &str) -> Self {
        let links = self.0.into_iter();
        let moved = links.map(|(name, target)| (join(folder, &name), join(folder, &target)));
        Self(moved.collect())
    }

    /// Replaces each link in a path with its target. Returns `None` for a loop.
    pub fn resolve(&self, path: &str) -> Option<String> {
        let mut path = path.to_owned();
        let mut start = 0;
        for _ in 0..MAX_LOOKUPS {
            let slash = path[start..].find('/');
            let end = slash.map_or(path.len(), |length| start + length);
            if let Some(target) = self.0.get(&path[..end]) {
                path = join(target, path[end..].trim_start_matches('/'));
                start = 0;
            } else if slash.is_some() {
                start = end + 1;
            } else {
                return Some(path);
            }
        }
        None
    }
}

/// Joins two paths, either of which may be empty.
pub(super) fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() || name.is_empty() {
        return [folder, name].concat();
    }
    format!("{folder}/{name}")
}
