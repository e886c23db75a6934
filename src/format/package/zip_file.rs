//! Visits the members of a zip file, in parallel.

use std::io::Read;

use rayon::prelude::*;
use zip::{CompressionMethod, ZipArchive};

use super::budget::UnpackBudget;
use super::content::PackageContent;
use crate::format::region::RegionReader;
use crate::format::{ByteRegion, FormatError, Result};

const METHODS: [CompressionMethod; 6] = [
    CompressionMethod::STORE,
    CompressionMethod::DEFLATE,
    CompressionMethod::BZIP2,
    CompressionMethod::LZMA,
    CompressionMethod::XZ,
    CompressionMethod::ZSTD,
];

pub(super) struct ZipMembers {
    archive: ZipArchive<RegionReader>,
}

/// This takes a member's name, and its unpacked bytes with their stated size.
type Visitor<'a> = dyn Fn(&str, Result<(&mut dyn Read, u64)>) -> PackageContent + Sync + 'a;

impl ZipMembers {
    pub fn open(region: &ByteRegion) -> Result<Self> {
        let archive = ZipArchive::new(region.reader()).map_err(damaged)?;
        // In a file that is cut, the search for the directory can find that of a stored inner zip.
        if archive.offset() > 0 && region.read_up_to(0, 2)? == b"PK" {
            return Err(FormatError::malformed(
                "its directory does not cover its first members",
            ));
        }
        Ok(Self { archive })
    }

    pub fn has_member(&self, accept: impl Fn(&str) -> bool) -> bool {
        let mut names = self.archive.file_names().flatten();
        names.any(|name| accept(&name))
    }

    /// Returns what `visit` finds in all members, in file order.
    pub fn visit(self, budget: &UnpackBudget, visit: &Visitor) -> Result<PackageContent> {
        budget.members.spend(self.archive.len())?;
        let indices = (0..self.archive.len()).into_par_iter().with_max_len(8);
        let found = indices.map_with(self.archive, |archive, index| {
            budget.check()?;
            let name = match archive.name_for_index(index) {
                Some(Ok(name)) => name.into_owned(),
                _ => format!("member {}", index + 1),
            };
            let found = visit_member(archive, index, &name, budget, visit);
            Ok(found.unwrap_or_else(|error| visit(&name, Err(error))))
        });
        let mut content = PackageContent::default();
        for part in found.collect::<Result<Vec<_>>>()? {
            content.append(part);
        }
        Ok(content)
    }
}

fn visit_member(
    archive: &mut ZipArchive<RegionReader>,
    index: usize,
    name: &str,
    budget: &UnpackBudget,
    visit: &Visitor,
) -> Result<PackageContent> {
    let stored = archive.by_index_raw(index).map_err(damaged)?;
    if stored.encrypted() {
        return Err(FormatError::Unsupported("it is encrypted"));
    }
    if !METHODS.contains(&stored.compression()) {
        return Err(FormatError::Unsupported(
            "its compression is none of deflate, bzip2, LZMA, xz and zstd: unzip it first",
        ));
    }
    let size = stored.size();
    let stored_size = stored.compressed_size();
    drop(stored);
    let member = archive.by_index(index).map_err(damaged)?;
    // Reading one byte more makes the reader reach the end and verify the checksum.
    let mut bytes = budget.meter(member.take(size.saturating_add(1)));
    let mut content = visit(name, Ok((&mut bytes, size)));
    content.apportion_size(stored_size, size);
    Ok(content)
}

fn damaged(error: impl std::fmt::Display) -> FormatError {
    FormatError::malformed(error.to_string())
}
