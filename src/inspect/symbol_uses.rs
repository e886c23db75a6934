//! Lists the names that a linker's input needs and defines, in host code and in device code.

use std::path::Path;

use super::{LooseCodeSearch, open_with};
use crate::format::detect::{DetectedFormat, detect};
use crate::format::host::HostElf;
use crate::format::{ByteRegion, FormatError, archive};
use crate::model::{FileKind, Linkage};

/// Device code is not unpacked from a file larger than this, such as NVIDIA's static libraries.
const MAX_DEVICE_FILE_SIZE: u64 = 64 << 20;

/// What a file does with a name. Reports list the roles in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum SymbolRole {
    Needs,
    Defines,
    /// The file has a definition that no other file can use.
    Hides,
}

#[derive(Clone, Copy)]
pub(crate) struct SymbolUse<'a> {
    /// The archive's member that has the symbol.
    pub member: Option<&'a str>,
    pub name: &'a str,
    pub role: SymbolRole,
    pub is_device: bool,
}

/// Visits the symbols of an object, an archive, a library or a program. Other files have none.
pub(crate) fn visit_symbol_uses(
    path: &Path,
    visit: &mut dyn FnMut(SymbolUse),
) -> Result<(), FormatError> {
    let region = ByteRegion::open(path)?;
    match detect(&region)? {
        DetectedFormat::HostElf => visit_host(&region, None, visit)?,
        DetectedFormat::Archive { thin } => {
            let (members, error) = archive::members(&region, thin);
            for member in members {
                let bytes = match member.bytes {
                    Some(bytes) => bytes,
                    None => ByteRegion::open(&path.with_file_name("").join(&member.name))?,
                };
                if detect(&bytes)? == DetectedFormat::HostElf {
                    visit_host(&bytes, Some(&member.name), visit)?;
                }
            }
            if let Some((_, error)) = error {
                return Err(error);
            }
        }
        DetectedFormat::Cubin | DetectedFormat::Fatbin => {}
        _ => return Ok(()),
    }
    if region.len() <= MAX_DEVICE_FILE_SIZE {
        visit_device(path, visit);
    }
    Ok(())
}

fn visit_host(
    region: &ByteRegion,
    member: Option<&str>,
    visit: &mut dyn FnMut(SymbolUse),
) -> Result<(), FormatError> {
    let elf = HostElf::parse(region)?;
    let is_object = elf.kind() == FileKind::Object;
    let mut report = |name: &str, role| {
        if !name.is_empty() {
            visit(SymbolUse {
                member,
                name,
                role,
                is_device: false,
            });
        }
    };
    let full = elf.full_symbols()?;
    let dynamic = elf.dynamic_symbols()?;
    let public = if is_object { &full } else { &dynamic };
    for symbol in public.iter().filter(|symbol| !symbol.is_local()) {
        match symbol.is_defined() {
            true => report(symbol.name, SymbolRole::Defines),
            false => report(symbol.name, SymbolRole::Needs),
        }
    }
    for symbol in full.iter() {
        if symbol.is_local() && symbol.is_defined() && symbol.size > 0 {
            report(symbol.name, SymbolRole::Hides);
        }
    }
    Ok(())
}

fn visit_device(path: &Path, visit: &mut dyn FnMut(SymbolUse)) {
    let file = open_with(path, LooseCodeSearch::Nowhere).ok();
    let Some(file) = file.filter(|file| !file.kind.is_end_product()) else {
        return;
    };
    for fatbin in &file.fatbins {
        let mut entries = file.entries_in(fatbin.entries.clone());
        let Some(entry) = entries.find(|entry| entry.kind.has_symbols()) else {
            continue;
        };
        let symbols = entry.symbols().unwrap_or_default();
        let mut report = |name: &str, role| {
            visit(SymbolUse {
                member: entry.member.name.as_deref(),
                name,
                role,
                is_device: true,
            });
        };
        let functions = symbols.functions.iter().map(|it| (&it.name, it.linkage));
        let variables = symbols.variables.iter().map(|it| (&it.name, it.linkage));
        for (name, linkage) in functions.chain(variables) {
            match linkage == Linkage::Local || entry.is_non_relocatable() {
                true => report(name, SymbolRole::Hides),
                false => report(name, SymbolRole::Defines),
            }
        }
        for undefined in &symbols.undefined {
            report(&undefined.name, SymbolRole::Needs);
        }
    }
}
