//! Counts the bytes of a function's spill stores and spill loads, as ptxas does.

use super::attributes;
use crate::format::fields::ByteFields;
use crate::model::{ResourceUsage, SpillBytes};

/// The API version of the first ptxas that is known to mark spill instructions.
const MIN_MARKED_API: u32 = 129;
const MIN_MARKED_SM: u32 = 75;
const SPILL_MARK: u32 = 1;

/// These are the low 12 bits of `STL` and `LDL`, and the sizes that bits 73 to 75 encode.
const STORE: u16 = 0x387;
const LOAD: u16 = 0x983;
const SIZES: [u32; 7] = [1, 1, 2, 2, 4, 8, 16];

/// `info` holds the function's attributes. Returns `None` if the spills cannot be determined.
pub(super) fn count(
    info: &[u8],
    code: &[u8],
    sm: u32,
    resources: &ResourceUsage,
) -> Option<SpillBytes> {
    let mut spills = SpillBytes {
        stores: 0,
        loads: 0,
    };
    // Without a stack there is nowhere to spill to.
    let mut is_known = resources.frame == Some(0) && resources.stack == Some(0);
    for record in attributes::records(info) {
        match record.id {
            attributes::API_VERSION => {
                is_known |= sm >= MIN_MARKED_SM && record.data.u32_at(0) >= MIN_MARKED_API
            }
            attributes::ANNOTATIONS => {
                for mark in record.data.chunks(8) {
                    if mark.u32_at(0) != SPILL_MARK {
                        return None;
                    }
                    let word = code.get(mark.u32_at(4) as usize..)?.get(..16)?;
                    let total = match word.u16_at(0) & 0xFFF {
                        STORE => &mut spills.stores,
                        LOAD => &mut spills.loads,
                        _ => return None,
                    };
                    *total = total.saturating_add(*SIZES.get(usize::from(word[9] >> 1 & 7))?);
                    is_known = true;
                }
            }
            _ => {}
        }
    }
    is_known.then_some(spills)
}

/// Returns the offsets of the instructions that are marked as spills.
pub(super) fn marks(annotations: &[u8]) -> impl Iterator<Item = u32> {
    let marks = annotations.chunks(8);
    let spills = marks.filter(|mark| mark.u32_at(0) == SPILL_MARK);
    spills.map(|mark| mark.u32_at(4))
}
