//! Kernels that do no work, told by where they exit. Their size is no guide: an empty kernel is
//! as large as one of a line.

use super::attributes::{self, EXITS, EXTERN_CALLS};
use crate::format::fields::Fields;
use crate::model::Stub;

/// Only the stack pointer is set before it.
const FIRST_EXIT: u32 = 0x10;
const INSTRUCTION: u32 = 0x10;
/// Room for a message. A larger kernel with no exit loops for ever on purpose.
const LARGEST_STUB: u32 = 1024;

/// `info` has a kernel's attributes.
pub(super) fn of(info: &[u8], code_size: u32) -> Option<Stub> {
    if code_size > LARGEST_STUB {
        return None;
    }
    let offsets = |id| {
        let records = attributes::records(info).filter(move |record| record.id == id);
        Vec::from_iter(records.flat_map(|record| record.data.chunks(4).map(|word| word.u32_at(0))))
    };
    match (&offsets(EXITS)[..], &offsets(EXTERN_CALLS)[..]) {
        ([], _) => Some(Stub::Trap),
        ([..=FIRST_EXIT], _) => Some(Stub::Empty),
        (&[exit], &[call]) if call.checked_add(INSTRUCTION) == Some(exit) => Some(Stub::Message),
        _ => None,
    }
}
