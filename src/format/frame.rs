//! Finds cubins stored as bare zstd frames. cuBLASLt has several hundred of them.

use std::ops::Range;

use super::fatbin::{FatbinContainer, FatbinEntry};
use super::fields::ByteFields;
use super::{ByteRegion, EntryPayload, MAX_ENTRY_SIZE, PayloadUnpacker, cubin};
use crate::model::{CodeKind, Compression};

pub(super) const MAGIC: [u8; 4] = [0x28, 0xB5, 0x2F, 0xFD];
const MAX_FRAME_HEADER: u64 = 18;
/// The note that names the architecture follows the string tables, well within this many bytes.
const MAX_CUBIN_START: usize = 16 << 20;
const RLE_BLOCK: u32 = 1;

/// Reads the frame that starts `within`, if it holds a cubin, and counts the blocks that it reads.
pub(super) fn packed_cubin(
    region: &ByteRegion,
    within: Range<u64>,
    blocks_read: &mut usize,
) -> Option<FatbinContainer> {
    let header = region.read_up_to(within.start, MAX_FRAME_HEADER).ok()?;
    let size = zstd::zstd_safe::get_frame_content_size(&header).ok()??;
    let end = frame_end(region, &header, within.clone(), blocks_read)
        .filter(|_| size <= MAX_ENTRY_SIZE)?;
    let payload =
        EntryPayload::plain(within.start, end - within.start).packed(Compression::Zstd, size);
    let mut unpacker = PayloadUnpacker::default();
    let is_enough = |start: &[u8]| cubin::determines_arch(start) || start.len() > MAX_CUBIN_START;
    let head = unpacker.unpack_until(&payload, region, is_enough).ok()?;
    let mut entry = FatbinEntry::bare(CodeKind::Sass, cubin::arch_from_start(head)?, payload);
    entry.relocatable = cubin::is_relocatable(head);
    Some(FatbinContainer::new(within.start..end, vec![entry]))
}

/// A frame does not state its packed size, but each of its blocks does (RFC 8878).
fn frame_end(
    region: &ByteRegion,
    header: &[u8],
    within: Range<u64>,
    blocks_read: &mut usize,
) -> Option<u64> {
    let descriptor = *header.get(4)?;
    let single_segment = u64::from(descriptor & 0x20 != 0);
    let dictionary_id = [0, 1, 2, 4][usize::from(descriptor & 3)];
    let content_size = [single_segment, 2, 4, 8][usize::from(descriptor >> 6)];
    let checksum = if descriptor & 4 != 0 { 4 } else { 0 };

    let mut at = within.start + 5 + (1 - single_segment) + dictionary_id + content_size;
    loop {
        let mut bytes = [0; 4];
        region.read_into(at, &mut bytes[..3], "a block").ok()?;
        *blocks_read += 1;
        let block = bytes.u32_at(0);
        let is_last = block & 1 == 1;
        let kind = (block >> 1) & 3;
        let size = block >> 3;
        at += 3 + u64::from(if kind == RLE_BLOCK { 1 } else { size });
        if is_last {
            return Some(at + checksum).filter(|&end| end <= within.end);
        }
        // A run of zeros would otherwise read as endless empty blocks.
        if size == 0 || at >= within.end {
            return None;
        }
    }
}
