//! Visits the files of a tar stream, and works out which of them unpacking it would leave.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::io::{self, Read, Seek, SeekFrom};

use tar::{Archive, Entry, EntryType};

use super::budget::UnpackBudget;
use super::content::PackageContent;
use super::links::PackageLinks;
use crate::format::detect::{TAR_BLOCK_SIZE, has_binary_extension};
use crate::format::stream::stream_error;
use crate::format::{FormatError, Result, limits};

/// This limits what lies between two members: long names, attributes and padding.
const MAX_HEADER_SIZE: u64 = 8 << 20;
const DANGLING: &str = "it is a link to a file that is not in the package";

/// This takes a file's name, and its bytes with their stated size.
type Visitor<'a> = dyn Fn(&str, &mut dyn Read, u64) -> PackageContent + 'a;

#[derive(Default)]
pub(super) struct TarListing {
    /// What was found in each file, in file order.
    files: Vec<PackageContent>,
    /// The index in `files` that each name has. Hard links share one, and a later file takes over a name.
    names: HashMap<String, usize>,
    pub links: PackageLinks,
    /// The members whose bytes cannot be had, each with the reason.
    pub unread: Vec<(String, &'static str)>,
    /// The error that ended the reading. The files before it are listed.
    pub damage: Option<FormatError>,
}

impl TarListing {
    pub fn read(input: impl Read + Seek, budget: &UnpackBudget, visit: &Visitor) -> Self {
        let mut listing = Self::default();
        listing.damage = listing.read_entries(input, budget, visit).err();
        listing
    }

    pub fn has_file(&self, name: &str) -> bool {
        self.names.contains_key(name)
    }

    /// Adds to `unread` the links that are named like binaries, and lead to no file in here.
    pub fn check_links(&mut self) {
        let mut dangling = Vec::new();
        for name in self.links.names() {
            if (has_binary_extension(name.as_ref()) || name.contains(".so."))
                && !self
                    .links
                    .resolve(name)
                    .is_some_and(|to| self.has_file(&to))
            {
                dangling.push((name.to_owned(), DANGLING));
            }
        }
        dangling.sort();
        self.unread.extend(dangling);
    }

    /// Returns what was found in the files that still have a name, each once.
    pub fn take_content(&mut self) -> PackageContent {
        let named: HashSet<usize> = self.names.values().copied().collect();
        let mut content = PackageContent::default();
        for (index, found) in self.files.drain(..).enumerate() {
            if named.contains(&index) {
                content.append(found);
            }
        }
        content
    }

    fn read_entries(
        &mut self,
        input: impl Read + Seek,
        budget: &UnpackBudget,
        visit: &Visitor,
    ) -> Result<()> {
        let progress = HeaderProgress::default();
        let mut archive = Archive::new(WatchedInput {
            input,
            progress: &progress,
        });
        // This finds tar files that were concatenated, and reaches the checksum of the stream.
        archive.set_ignore_zeros(true);
        let mut entries = archive.entries_with_seek().map_err(stream_error)?;
        loop {
            progress.header_size.set(Some(0));
            let next = entries.next();
            let header_size = progress.header_size.take().unwrap_or_default();
            match next {
                Some(Ok(entry)) => self.add(entry, budget, visit)?,
                // A whole file ends with blocks of zeros.
                None if header_size >= TAR_BLOCK_SIZE => return Ok(()),
                Some(Err(error)) if !progress.is_at_end.get() => return Err(stream_error(error)),
                _ => return Err(FormatError::Unfinished("its members")),
            }
        }
    }

    fn add(
        &mut self,
        mut entry: Entry<impl Read>,
        budget: &UnpackBudget,
        visit: &Visitor,
    ) -> Result<()> {
        let name = member_name(&entry.path_bytes());
        let target = decode_name(&entry.link_name_bytes().unwrap_or_default());
        limits::check_name(name.len().max(target.len()))?;
        budget.members.spend(1)?;
        budget.kept.spend(name.len() + target.len())?;
        let size = entry.size();
        match entry.header().entry_type() {
            EntryType::Symlink => {
                self.names.remove(&name);
                self.links.insert(&name, &target);
            }
            EntryType::Link if size == 0 => {
                self.add_hard_link(name, member_name(target.as_bytes()))
            }
            EntryType::Directory | EntryType::XGlobalHeader => {}
            EntryType::Char | EntryType::Block | EntryType::Fifo => {}
            kind if kind.as_byte() == b'M' => {
                self.unread.push((name, "it starts in another volume"));
            }
            _ if is_pax_sparse(&mut entry) => {
                self.unread
                    .push((name, "it is a sparse file in the pax format"));
            }
            // POSIX has any other type read as a regular file.
            _ => {
                let found = visit(&name, &mut entry, size);
                self.links.remove(&name);
                self.names.insert(name, self.files.len());
                self.files.push(found);
            }
        }
        Ok(())
    }

    fn add_hard_link(&mut self, name: String, target: String) {
        // GNU tar stores a file that it is given twice as a link to itself.
        if name == target {
            return;
        }
        self.links.insert(&name, &format!("/{target}"));
        let real = self.links.resolve(&target).unwrap_or_default();
        match self.names.get(&target).or(self.names.get(&real)) {
            Some(&file) => _ = self.names.insert(name, file),
            None => _ = self.names.remove(&name),
        }
    }
}

/// The data of such a member is a map of its holes and the bytes between them.
fn is_pax_sparse(entry: &mut Entry<impl Read>) -> bool {
    // For a stray attribute header, the crate would read all of its data as attributes.
    if entry.header().entry_type().is_pax_local_extensions() {
        return false;
    }
    let attributes = entry.pax_extensions().ok().flatten();
    let mut attributes = attributes.into_iter().flatten().flatten();
    attributes.any(|attribute| attribute.key_bytes().starts_with(b"GNU.sparse."))
}

/// Removes `.` and surplus slashes, so that one path has one spelling.
fn member_name(path: &[u8]) -> String {
    let path = decode_name(path);
    let parts = path.split('/').filter(|part| !matches!(*part, "" | "."));
    parts.collect::<Vec<_>>().join("/")
}

/// Escapes the bytes that are not UTF-8, so that different names stay different.
fn decode_name(bytes: &[u8]) -> String {
    let mut name = String::new();
    for chunk in bytes.utf8_chunks() {
        name += chunk.valid();
        name.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    name
}

#[derive(Default)]
struct HeaderProgress {
    /// The bytes read since the last member's data. It is `None` within a member's data.
    header_size: Cell<Option<u64>>,
    is_at_end: Cell<bool>,
}

/// The tar crate reads a long name of any size into memory, and takes a cut for the proper end.
struct WatchedInput<'a, R> {
    input: R,
    progress: &'a HeaderProgress,
}

impl<R: Read> Read for WatchedInput<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(buffer)?;
        if count == 0 && !buffer.is_empty() {
            self.progress.is_at_end.set(true);
        }
        if let Some(before) = self.progress.header_size.get() {
            let size = before + count as u64;
            self.progress.header_size.set(Some(size));
            limits::check_limit(size, MAX_HEADER_SIZE, "a member's header")
                .map_err(io::Error::other)?;
        }
        Ok(count)
    }
}

impl<R: Seek> Seek for WatchedInput<'_, R> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.input.seek(to)
    }
}

/// Lets the tar crate skip a member of a stream, by reading past it.
pub(super) struct ForwardStream<'a> {
    stream: &'a mut dyn Read,
    budget: &'a UnpackBudget,
    position: u64,
}

impl<'a> ForwardStream<'a> {
    pub fn new(stream: &'a mut dyn Read, budget: &'a UnpackBudget) -> Self {
        Self {
            stream,
            budget,
            position: 0,
        }
    }
}

impl Read for ForwardStream<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.stream.read(buffer)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for ForwardStream<'_> {
    /// Like a file, it can be positioned past its end, where a read gives nothing.
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let SeekFrom::Current(distance @ 0..) = to else {
            return Err(io::ErrorKind::Unsupported.into());
        };
        let distance = distance.unsigned_abs();
        let room = self.budget.unpacked.check_room(distance);
        room.map_err(io::Error::other)?;
        io::copy(&mut self.stream.take(distance), &mut io::sink())?;
        self.position += distance;
        Ok(self.position)
    }
}
