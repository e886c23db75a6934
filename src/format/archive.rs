//! Reads GNU, BSD and thin `ar` archives. goblin loads the whole file and cannot read thin ones.

use super::limits::{self, ReadBudget};
use super::{ByteRegion, FormatError, Result};
use crate::model::text;

pub(crate) const MAGIC: &[u8] = b"!<arch>\n";
pub(crate) const THIN_MAGIC: &[u8] = b"!<thin>\n";
const HEADER_SIZE: u64 = 60;

pub(crate) struct ArchiveMember {
    pub name: String,
    /// The bytes are `None` in a thin archive, where the name is a path relative to the archive.
    pub bytes: Option<ByteRegion>,
    /// The offset of the member's header.
    pub offset: u64,
    /// If a thin archive's member names another archive, this is its `offset` in that archive.
    pub inner_offset: Option<u64>,
}

/// Returns the members in file order up to the first error, and that error with its offset.
pub(crate) fn members(
    region: &ByteRegion,
    thin: bool,
) -> (Vec<ArchiveMember>, Option<(u64, FormatError)>) {
    let mut reader = ArchiveReader {
        region,
        thin,
        long_names: Vec::new(),
        budget: ReadBudget::for_size(region.len()),
        last_indexed: 0,
        members: Vec::new(),
    };
    let mut at = MAGIC.len() as u64;
    while at < region.len() {
        match reader.read_member(at) {
            Ok(next) => at = next,
            Err(error) => return (reader.members, Some((at, error))),
        }
    }
    // If an archive is truncated between two members, only its symbol index shows it.
    let error = (reader.last_indexed >= region.len()).then(|| FormatError::Truncated {
        what: "a member that its index lists",
        needed: reader.last_indexed + HEADER_SIZE,
        available: region.len(),
    });
    (reader.members, error.map(|error| (region.len(), error)))
}

/// Returns each name of a GNU symbol index, with the `offset` of the member that defines it.
pub(crate) fn symbol_index(region: &ByteRegion) -> Result<Vec<(String, u64)>> {
    let header = region.read_up_to(MAGIC.len() as u64, HEADER_SIZE)?;
    let width = match header.get(..16).map(<[u8]>::trim_ascii_end) {
        Some(b"/") => 4,
        Some(b"/SYM64/") => 8,
        _ => return Ok(Vec::new()),
    };
    let size = String::from_utf8_lossy(header.get(48..58).unwrap_or_default());
    let size = size.trim_end().parse().map_err(|_| corrupt())?;
    let index = region.read(MAGIC.len() as u64 + HEADER_SIZE, size, "the symbol index")?;
    let big_endian = |bytes: &[u8]| {
        bytes
            .iter()
            .fold(0, |sum, &byte| sum << 8 | u64::from(byte))
    };
    let (count, rest) = index.split_at_checked(width).ok_or_else(corrupt)?;
    let length = (big_endian(count) as usize).saturating_mul(width);
    let (offsets, names) = rest.split_at_checked(length).ok_or_else(corrupt)?;
    let names = names.split(|&byte| byte == 0);
    let names = names.map(|name| String::from_utf8_lossy(name).into_owned());
    Ok(names
        .zip(offsets.chunks_exact(width).map(big_endian))
        .collect())
}

struct ArchiveReader<'a> {
    region: &'a ByteRegion,
    thin: bool,
    long_names: Vec<u8>,
    budget: ReadBudget,
    /// The offset of the last member that the symbol index points to.
    last_indexed: u64,
    members: Vec<ArchiveMember>,
}

impl ArchiveReader<'_> {
    /// Returns the offset of the next header.
    fn read_member(&mut self, offset: u64) -> Result<u64> {
        limits::check_count(self.members.len() + 1, "members")?;
        let header = self.region.read(offset, HEADER_SIZE, "a member's header")?;
        let field = |range| String::from_utf8_lossy(&header[range]);
        let size: u64 = field(48..58).trim_end().parse().map_err(|_| corrupt())?;
        if !header.ends_with(b"`\n") {
            return Err(corrupt());
        }
        let name = field(0..16);
        let name = name.trim_end();
        let start = offset + HEADER_SIZE;

        let is_table = matches!(name, "/" | "//" | "/SYM64/") || name.starts_with("/<");
        let mut member = ArchiveMember {
            name: String::new(),
            bytes: None,
            offset,
            inner_offset: None,
        };
        if self.thin && !is_table {
            let nested = name.split_once(':').filter(|_| name.starts_with('/'));
            let (name, inner) = nested.unwrap_or((name, ""));
            member.name = self.gnu_name(name)?;
            member.inner_offset = inner.trim_end_matches([' ', '/']).parse().ok();
            self.members.push(member);
            return Ok(start);
        }
        let bytes = self.region.slice(start, size, "a member")?;
        if name == "//" {
            self.long_names = bytes.read_all()?;
        } else if name == "/" && offset == MAGIC.len() as u64 {
            self.last_indexed = last_indexed_offset(&bytes)?;
        } else if let Some(length) = name.strip_prefix("#1/") {
            // BSD puts a long name in front of the member's bytes.
            let length: u64 = length.parse().map_err(|_| corrupt())?;
            limits::check_name(length as usize)?;
            member.name = text::decode(&bytes.read(0, length, "a member's name")?);
            member.bytes = Some(bytes.slice(length, bytes.len() - length, "a member")?);
            self.members.push(member);
        } else if !is_table {
            member.name = self.gnu_name(name)?;
            member.bytes = Some(bytes);
            self.members.push(member);
        }
        Ok((start + size).next_multiple_of(2))
    }

    fn gnu_name(&self, field: &str) -> Result<String> {
        let Some(index) = field.strip_prefix('/') else {
            return Ok(field.trim_end_matches('/').to_owned());
        };
        let index = index.trim_end_matches([' ', '/']);
        let index: usize = index.parse().map_err(|_| corrupt())?;
        let rest = self.long_names.get(index..).ok_or_else(corrupt)?;
        // GNU ends a long name with "/\n", Microsoft with a NUL.
        let end = memchr::memchr2(b'\n', 0, rest).unwrap_or(rest.len());
        limits::check_name(end)?;
        self.budget.spend(end)?;
        let name = String::from_utf8_lossy(&rest[..end]);
        Ok(name.trim_end_matches('/').to_owned())
    }
}

/// The symbol index is a big-endian count, followed by that many member offsets in ascending order.
fn last_indexed_offset(index: &ByteRegion) -> Result<u64> {
    let word = |at: u64| -> Result<u64> {
        let bytes = index.read_up_to(at, 4)?.try_into().unwrap_or_default();
        Ok(u32::from_be_bytes(bytes).into())
    };
    word(4 * word(0)?)
}

fn corrupt() -> FormatError {
    FormatError::malformed("the member's header is corrupt")
}
