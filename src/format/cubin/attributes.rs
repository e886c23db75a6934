//! The attribute records of `.nv.info`, `.nv.info.<function>` and `.nv.compat`.

use crate::format::fields::ByteFields;

/// This attribute is in `.nv.compat`.
pub(super) const ARCH_SPECIFIC: u8 = 0x09;

/// These three attributes are in `.nv.info`. Each has a symbol index and a value.
pub(super) const FRAME_SIZE: u8 = 0x11;
pub(super) const STACK_SIZE: u8 = 0x12;
pub(super) const REGISTERS: u8 = 0x2F;

/// The remaining attributes are in `.nv.info.<function>`.
pub(super) const MAX_THREADS: u8 = 0x05;
pub(super) const REQUIRED_THREADS: u8 = 0x10;
/// Each function's records start with this attribute.
pub(super) const API_VERSION: u8 = 0x37;
/// This record has a section symbol, and the offset and the size of the parameters in that section.
pub(super) const PARAMETER_BANK: u8 = 0x0A;
pub(super) const PARAMETER: u8 = 0x17;
pub(super) const LARGE_PARAMETER: u8 = 0x45;

pub(super) const BARRIERS: u8 = 0x4C;
/// These two records list the offsets of the exit instructions and of the external calls.
pub(super) const EXITS: u8 = 0x1C;
pub(super) const EXTERN_CALLS: u8 = 0x46;
/// This record lists pairs of a kind and an instruction's offset.
pub(super) const ANNOTATIONS: u8 = 0x55;
pub(super) const CLUSTER_SIZE: u8 = 0x3D;
/// These give the block size, the cluster size, whether a cluster is required, and its size limit.
/// `__block_size__` sets this if the grid is counted in clusters.
pub(super) const BLOCKS_ARE_CLUSTERS: u8 = 0x5B;
pub(super) const LAUNCH_BOUNDS: [u8; 5] = [MAX_THREADS, REQUIRED_THREADS, CLUSTER_SIZE, 0x3E, 0x3F];

const FORMAT_WITH_DATA: u8 = 4;
pub(super) const REGISTERS_RECORD: [u8; 4] = [FORMAT_WITH_DATA, REGISTERS, 8, 0];

pub(super) struct AttributeRecord<'a> {
    format: u8,
    pub id: u8,
    pub value: u16,
    pub data: &'a [u8],
}

impl AttributeRecord<'_> {
    pub fn is_well_formed(&self) -> bool {
        (1..=FORMAT_WITH_DATA).contains(&self.format)
    }
}

/// Iterates over the records, and stops at one that runs past the section.
pub(super) fn records(mut bytes: &[u8]) -> impl Iterator<Item = AttributeRecord<'_>> {
    std::iter::from_fn(move || {
        let (head, rest) = bytes.split_first_chunk::<4>()?;
        let (format, id, value) = (head[0], head[1], head.u16_at(2));
        let length = if format == FORMAT_WITH_DATA { value } else { 0 };
        let (data, rest) = rest.split_at_checked(length.into())?;
        bytes = rest;
        Some(AttributeRecord {
            format,
            id,
            value,
            data,
        })
    })
}
