//! Lists the files below a folder, through its symbolic links.

use std::collections::{HashSet, VecDeque};
use std::io;
use std::path::{Path, PathBuf};

use super::ReadError;
use crate::format::FormatError;
use crate::format::detect::has_binary_extension;
use crate::platform::{self, RealPath};

/// Lists files in name order, with an error for each unreadable folder. A file or a folder that
/// several paths lead to is listed once, by a path through the fewest linked folders.
pub(crate) fn walk(folder: &Path, depth: usize) -> Vec<Result<PathBuf, ReadError>> {
    let mut walker = FolderWalker::default();
    walker.add(folder.to_owned(), depth);
    while let Some((link, depth)) = walker.linked_folders.pop_front() {
        if link.real_path().is_ok_and(|real| real.parent().is_none()) {
            let cause = FormatError::Unsupported("it is a link to the whole file system");
            let error = ReadError::new(&link, cause.into());
            walker.found.push(Err(error.into_unchecked_part()));
        } else {
            walker.add(link, depth);
        }
    }
    walker
        .found
        .sort_by(|one, other| path_of(one).cmp(path_of(other)));
    walker.found
}

fn path_of(found: &Result<PathBuf, ReadError>) -> &Path {
    found.as_ref().unwrap_or_else(|error| &error.path)
}

#[derive(Default)]
struct FolderWalker {
    found: Vec<Result<PathBuf, ReadError>>,
    /// The identities of the files and folders so far, which end any loop of links.
    seen: HashSet<(u64, u64)>,
    /// The links that are still to be followed, each with the depth that is left.
    linked_folders: VecDeque<(PathBuf, usize)>,
}

impl FolderWalker {
    fn add(&mut self, path: PathBuf, depth: usize) {
        if let Err(error) = self.try_add(&path, depth) {
            self.found.push(Err(ReadError::new(&path, error.into())));
        }
    }

    fn try_add(&mut self, path: &Path, depth: usize) -> io::Result<()> {
        let identity = match platform::state_of(path) {
            Ok(state) => state.identity,
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return Err(error),
            Err(_) if path.is_symlink() && !has_binary_extension(path) => return Ok(()),
            Err(error) => return Err(error),
        };
        if !self.seen.insert(identity) {
            return Ok(());
        }
        if path.is_file() {
            self.found.push(Ok(path.to_owned()));
        } else if depth > 0 && path.is_dir() {
            self.add_children(path, depth - 1)?;
        }
        Ok(())
    }

    fn add_children(&mut self, folder: &Path, depth: usize) -> io::Result<()> {
        let mut children = Vec::new();
        for child in folder.read_dir()? {
            let child = child?;
            let is_link = child.file_type().is_ok_and(|kind| kind.is_symlink());
            children.push((child.file_name(), is_link));
        }
        children.sort_unstable();
        for (name, is_link) in children {
            let path = folder.join(&name);
            if name == ".git" {
                continue;
            }
            if is_link && path.is_dir() {
                self.linked_folders.push_back((path, depth));
            } else {
                self.add(path, depth);
            }
        }
        Ok(())
    }
}
