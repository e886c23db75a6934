//! Lists the source files that a cubin's line tables name.

use super::Cubin;
use crate::format::fields::ByteFields;

/// In DWARF 2 and 3, which ptxas writes, this field is the last before the opcodes' lengths.
const OPCODE_BASE: usize = 14;

impl Cubin<'_> {
    pub fn source_files(&self) -> Vec<String> {
        let mut files = Vec::new();
        let mut rest = self.section(b".debug_line").unwrap_or_default();
        while let Some((table, after)) =
            rest.split_at_checked((rest.u32_at(0) as usize).saturating_add(4))
        {
            if matches!(table.u16_at(4), 2 | 3) {
                files.extend(files_of(table));
            }
            rest = after;
        }
        files
    }
}

fn files_of(table: &[u8]) -> Vec<String> {
    let mut at = OPCODE_BASE + usize::from(table.array_at::<1>(OPCODE_BASE)[0]);
    let next_name = |at: &mut usize| {
        let name = table.c_string_at(*at);
        *at += name.len() + 1;
        (!name.is_empty()).then(|| String::from_utf8_lossy(name))
    };
    let folders: Vec<_> = std::iter::from_fn(|| next_name(&mut at)).collect();
    let mut files = Vec::new();
    while let Some(name) = next_name(&mut at) {
        // The folder's number, the time and the size follow, each in LEB128.
        let [folder, _, _] = [(); 3].map(|()| {
            let rest = table.get(at..).unwrap_or_default();
            let length = rest
                .iter()
                .position(|byte| byte & 0x80 == 0)
                .map_or(0, |last| last + 1);
            at += length;
            rest[..length]
                .iter()
                .rev()
                .fold(0_usize, |sum, byte| sum << 7 | usize::from(byte & 0x7F))
        });
        files.push(
            match folder.checked_sub(1).and_then(|index| folders.get(index)) {
                Some(folder) if !name.starts_with('/') => format!("{folder}/{name}"),
                _ => name.into_owned(),
            },
        );
    }
    files
}
