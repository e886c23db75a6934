//! Reads the symbol table of an object that GCC compiled with `-flto`. Its ELF symbol table is
//! empty, and its code is never decoded.

use super::host::HostSymbol;

pub(crate) const SYMBOL_SECTION_PREFIX: &str = ".gnu.lto_.symtab";

/// The size of the fields after a symbol's two names: its kind, visibility, size and slot.
const FIELDS_SIZE: usize = 14;

/// The kinds of symbol that are only referred to, strongly or weakly.
const UNDEFINED_KINDS: [u8; 2] = [2, 3];

/// Returns the symbols of a section, up to the first that is truncated.
pub(crate) fn symbols(mut section: &[u8]) -> Vec<HostSymbol> {
    let mut symbols = Vec::new();
    loop {
        let mut parts = section.splitn(3, |&byte| byte == 0);
        let (Some(name), Some(_group), Some(rest)) = (parts.next(), parts.next(), parts.next())
        else {
            return symbols;
        };
        let Some((fields, next)) = rest.split_at_checked(FIELDS_SIZE) else {
            return symbols;
        };
        symbols.push(HostSymbol {
            name: String::from_utf8_lossy(name).into_owned(),
            is_defined: !UNDEFINED_KINDS.contains(&fields[0]),
            is_local: false,
        });
        section = next;
    }
}
