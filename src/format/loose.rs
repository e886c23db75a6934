//! Finds loose code: cubins, PTX and Tile IR that a program stores in its data without a fatbin. A
//! match must parse from end to end, because compilers contain many fragments of PTX.

use std::io::{BufReader, Read, Seek};
use std::ops::Range;

use memchr::memmem::{self, Finder};

use super::cubin::{self, Cubin};
use super::fatbin::FatbinEntry;
use super::fields::ByteFields;
use super::limits::{MAX_ENTRIES, MAX_ENTRY_SIZE};
use super::ptx::{self, PtxHeader, PtxLexer};
use super::search::{CHUNK, matches, read_chunk};
use super::tile_ir::{self, TileBytecode};
use super::{ByteRegion, EntryPayload, FormatError, frame};
use crate::model::{Arch, Compression, Version, text};

const VERSION: &[u8] = b".version";
/// This many bytes cover a compiler's leading comment and the directives after it.
const PTX_HEAD: u64 = 1 << 10;
const MAX_TILE_IR_SIZE: u64 = 64 << 20;

type EntryParser = fn(&ByteRegion, Range<u64>, u64, &mut u64) -> Option<FatbinEntry>;
const KINDS: [(&[u8], EntryParser); 5] = [
    (b"\x7FELF\x02\x01", plain_cubin),
    (VERSION, plain_ptx),
    (tile_ir::MAGIC, plain_tile_ir),
    (b"\x1F\x8B\x08", |region, free, at, read| {
        packed(Compression::Gzip, region, at..free.end, read)
    }),
    (&frame::MAGIC, |region, free, at, read| {
        packed(Compression::Zstd, region, at..free.end, read)
    }),
];

/// Returns the loose code within a range, in file order.
pub(crate) fn find(region: &ByteRegion, within: Range<u64>) -> Vec<FatbinEntry> {
    let finders = KINDS.map(|(start, _)| Finder::new(start));
    let mut entries = Vec::new();
    let mut buffer = Vec::new();
    let mut free = within.clone();
    // Many false matches can lead into the same bytes, so the work wasted on them is limited.
    let max_wasted = (within.end - within.start) * 4 + (64 << 20);
    let mut wasted = 0;
    let mut at = within.start;
    while at < within.end && wasted < max_wasted && entries.len() <= MAX_ENTRIES {
        let chunk = read_chunk(region, at..within.end, &mut buffer);
        let mut hits = Vec::new();
        for (kind, finder) in finders.iter().enumerate() {
            hits.extend(matches(finder, chunk, at).iter().map(|&hit| (hit, kind)));
        }
        hits.sort_unstable();
        for (hit, kind) in hits {
            if hit < free.start || wasted >= max_wasted {
                continue;
            }
            let mut read = PTX_HEAD;
            match KINDS[kind].1(region, free.clone(), hit, &mut read) {
                Some(entry) => {
                    free.start = entry.extent.end;
                    entries.push(entry);
                }
                None => wasted += read,
            }
        }
        at = free.start.max(at + CHUNK);
    }
    entries
}

fn plain_cubin(
    region: &ByteRegion,
    free: Range<u64>,
    at: u64,
    read: &mut u64,
) -> Option<FatbinEntry> {
    let rest = region.slice(at, free.end - at, "a cubin").ok()?;
    let header = rest.read_up_to(0, 64).ok();
    let header = header.filter(|header| cubin::is_cubin(header))?;
    // A cubin ends with its section header table and its program header table.
    let end_of = |offset, count, size: u64| {
        let table_size = u64::from(header.u16_at(count)) * size;
        header.u64_at(offset).saturating_add(table_size)
    };
    let size = end_of(0x28, 0x3C, 64).max(end_of(0x20, 0x38, 56));
    let bytes = rest.read(0, size, "a cubin").ok()?;
    *read += bytes.len() as u64;
    describe(&bytes, EntryPayload::plain(at, bytes.len() as u64))
}

/// Bytecode does not state its size, so ever more is read until it ends.
fn plain_tile_ir(
    region: &ByteRegion,
    free: Range<u64>,
    at: u64,
    read: &mut u64,
) -> Option<FatbinEntry> {
    let available = (free.end - at).min(MAX_TILE_IR_SIZE);
    let mut size = available.min(4 << 10);
    loop {
        let bytes = region.read(at, size, "Tile IR").ok()?;
        *read += size;
        match TileBytecode::parse(&bytes) {
            Ok(bytecode) => return Some(bytecode.describe(at)),
            Err(FormatError::Unfinished(_)) if size < available => size = available.min(size * 4),
            Err(_) => return None,
        }
    }
}

fn plain_ptx(
    region: &ByteRegion,
    free: Range<u64>,
    at: u64,
    read: &mut u64,
) -> Option<FatbinEntry> {
    let rest = region.slice(at, free.end - at, "PTX").ok()?;
    if !starts_ptx(&rest.read_up_to(0, PTX_HEAD).ok()?) {
        return None;
    }
    let mut bytes = Vec::new();
    let is_text = |byte: u8| byte >= b' ' || byte.is_ascii_whitespace();
    // A C string ends with a NUL. In other languages, the next string may follow immediately.
    let end = loop {
        let from = bytes.len();
        let step = CHUNK.min(PTX_HEAD.max(from as u64));
        let more = rest.read_up_to(from as u64, step).ok()?;
        bytes.extend(&more);
        let from_line = from.saturating_sub(PTX_HEAD as usize).max(1);
        let versions = memmem::find_iter(&bytes[from_line..], VERSION);
        let mut versions = versions.map(|found| from_line + found);
        let ends = [
            (from..bytes.len()).find(|&at| !is_text(bytes[at])),
            versions.find(|&found| starts_ptx(&bytes[found..])),
            more.is_empty().then_some(from),
        ];
        if let Some(end) = ends.into_iter().flatten().min() {
            break end;
        }
    };
    *read += bytes.len() as u64;
    let is_terminated = bytes.get(end) == Some(&0);
    let text = bytes[..end].utf8_chunks().next()?.valid();
    let end_of_functions = ptx::symbols(text).functions.last()?.extent.end;
    // A string with no NUL of its own can run on into other data that has one.
    let next = PtxLexer::new(&text[end_of_functions..]).next();
    let is_whole = is_terminated
        && next.is_none_or(|token| token.starts_with('.'))
        && ptx::checked_symbols(text.as_bytes()).is_ok();
    let length = match is_whole {
        true => text.len(),
        false => end_of_functions,
    };
    let comment = leading_comment(region, free.start.max(at.saturating_sub(PTX_HEAD))..at)?;
    let payload = EntryPayload::plain(at - comment, comment + length as u64);
    describe(&bytes[..length], payload)
}

/// Returns the length of the comment lines at the end of `before`.
fn leading_comment(region: &ByteRegion, before: Range<u64>) -> Option<u64> {
    let length = before.end - before.start;
    let bytes = region.read(before.start, length, "PTX").ok()?;
    let string = bytes.rsplit(|&byte| byte == 0).next()?;
    let is_comment = |start: &usize| {
        str::from_utf8(&string[*start..])
            .is_ok_and(|text| text.ends_with('\n') && PtxLexer::new(text).next().is_none())
    };
    let start = memmem::find_iter(string, b"//").find(is_comment);
    Some(start.map_or(0, |start| string.len() - start) as u64)
}

fn starts_ptx(bytes: &[u8]) -> bool {
    let head = String::from_utf8_lossy(&bytes[..bytes.len().min(PTX_HEAD as usize)]);
    let header = PtxHeader::of(head.split('\0').next().unwrap_or_default());
    matches!(header.version.map(str::parse::<Version>), Some(Ok(_)))
        && matches!(header.target.map(str::parse::<Arch>), Some(Ok(_)))
}

fn packed(
    compression: Compression,
    region: &ByteRegion,
    within: Range<u64>,
    read: &mut u64,
) -> Option<FatbinEntry> {
    let rest = region.slice(within.start, within.end - within.start, "a stream");
    let mut stored = BufReader::new(rest.ok()?.reader());
    let mut stream = super::payload::decoder(compression, &mut stored).ok()?;
    let mut bytes = Vec::new();
    let mut head = stream.by_ref().take(PTX_HEAD);
    head.read_to_end(&mut bytes).ok()?;
    if !cubin::is_cubin(&bytes) && !starts_ptx(&bytes) {
        return None;
    }
    let whole = stream.take(MAX_ENTRY_SIZE).read_to_end(&mut bytes);
    *read += bytes.len() as u64;
    let packed_size = whole.and_then(|_| stored.stream_position()).ok()?;
    let payload =
        EntryPayload::plain(within.start, packed_size).packed(compression, bytes.len() as u64);
    describe(&bytes, payload)
}

/// Returns `None` unless the bytes are a valid cubin, or complete PTX that defines a function.
fn describe(bytes: &[u8], payload: EntryPayload) -> Option<FatbinEntry> {
    if cubin::is_cubin(bytes) {
        return Some(Cubin::parse(bytes).ok()?.describe(payload));
    }
    let text = text::decode(bytes);
    let is_template = PtxLexer::new(&text).any(|token| matches!(token, "%s" | "%d" | "%u"));
    let is_complete = !is_template
        && ptx::checked_symbols(text.as_bytes()).is_ok()
        && !ptx::symbols(&text).functions.is_empty();
    let head = ByteRegion::from_bytes(bytes[..bytes.len().min(2 * PTX_HEAD as usize)].to_vec());
    let entry = ptx::describe(&head).ok().filter(|_| is_complete)?;
    Some(FatbinEntry {
        version: entry.version,
        debug: entry.debug,
        ..FatbinEntry::bare(entry.kind, entry.arch, payload)
    })
}
