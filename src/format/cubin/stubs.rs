//! Detects kernels that do no work, by where they exit. Size does not help, because an empty kernel
//! is as large as a one-line kernel.

use super::attributes::{self, EXITS, EXTERN_CALLS};
use crate::format::fields::ByteFields;
use crate::model::StubKind;

/// An empty kernel only sets the stack pointer before it exits.
const FIRST_EXIT: u32 = 0x10;
const INSTRUCTION: u32 = 0x10;
/// This size leaves room to print a message. A larger kernel with no exit loops forever on purpose.
const MAX_STUB_SIZE: u32 = 1024;

/// `info` holds the kernel's attributes.
pub(super) fn of(info: &[u8], code_size: u32) -> Option<StubKind> {
    if code_size > MAX_STUB_SIZE {
        return None;
    }
    let offsets = |id| -> Vec<u32> {
        let records = attributes::records(info).filter(move |record| record.id == id);
        let words = records.flat_map(|record| record.data.chunks(4));
        words.map(|word| word.u32_at(0)).collect()
    };
    match (&offsets(EXITS)[..], &offsets(EXTERN_CALLS)[..]) {
        ([], _) => Some(StubKind::Trap),
        ([..=FIRST_EXIT], _) => Some(StubKind::Empty),
        (&[exit], &[call]) if call.checked_add(INSTRUCTION) == Some(exit) => {
            Some(StubKind::Message)
        }
        _ => None,
    }
}
