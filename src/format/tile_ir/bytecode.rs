//! Reads the sections and the function table of Tile IR bytecode. `docs/formats.md` has the layout.

use std::ops::Range;

use crate::format::fatbin::FatbinEntry;
use crate::format::fields::ByteFields;
use crate::format::{EntryPayload, FormatError, Result};
use crate::model::{Arch, CodeKind, CodeSymbols, FunctionSymbol, Linkage, Version};

pub(in crate::format) const MAGIC: &[u8] = b"\x7FTileIR\0";
const HEADER_SIZE: usize = 12;
const PADDING: u8 = 0xCB;

const SECTION_END: u8 = 0;
const SECTION_STRINGS: u8 = 1;
const SECTION_FUNCTIONS: u8 = 2;
const SECTION_IS_ALIGNED: u8 = 0x80;

const FLAG_PRIVATE: u8 = 1;
const FLAG_KERNEL: u8 = 2;
const FLAG_HAS_HINTS: u8 = 4;

const TAG_INTEGER: usize = 1;
const TAG_BOOL: usize = 3;
const TAG_TYPE: usize = 4;
const TAG_STRING: usize = 5;
const TAG_ARRAY: usize = 6;
const TAG_DIVISIBLE_BY: usize = 8;
const TAG_SAME_ELEMENTS: usize = 9;
const TAG_DICTIONARY: usize = 10;
const TAG_HINTS: usize = 11;
const TAG_BOUNDED: usize = 12;
/// Real hints are a dictionary of dictionaries.
const MAX_ATTRIBUTE_DEPTH: usize = 8;

/// From this version on, every kernel has hints and every function has attributes for its parameters.
const HAS_PARAMETER_ATTRIBUTES: Version = Version::new(13, 5);
const NEWEST_KNOWN: Version = Version::new(13, 5);

pub(crate) struct TileBytecode<'a> {
    /// The bytecode without a fatbin's padding, which NVIDIA's tools refuse.
    pub bytes: &'a [u8],
    strings: Range<usize>,
    functions: Range<usize>,
}

impl<'a> TileBytecode<'a> {
    /// Finds the sections. Those that are not known are skipped by their length.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let mut reader = BytecodeReader::new(bytes, "its Tile IR");
        if !reader.take(HEADER_SIZE)?.starts_with(MAGIC) {
            return Err(FormatError::malformed("its Tile IR has no signature"));
        }
        let mut strings = 0..0;
        let mut functions = 0..0;
        loop {
            let id = reader.byte()?;
            if id == SECTION_END {
                break;
            }
            let length = reader.number()?;
            if id & SECTION_IS_ALIGNED != 0 {
                let alignment = reader.number()?;
                reader.align(alignment)?;
            }
            let start = reader.at;
            reader.take(length)?;
            match id & !SECTION_IS_ALIGNED {
                SECTION_STRINGS => strings = start..reader.at,
                SECTION_FUNCTIONS => functions = start..reader.at,
                _ => {}
            }
        }
        if functions.is_empty() {
            return Err(FormatError::malformed("its Tile IR has no function table"));
        }
        Ok(Self {
            bytes: &bytes[..reader.at],
            strings,
            functions,
        })
    }

    /// Describes bare bytecode at `offset`. It names no target, so it counts as for the oldest.
    pub fn describe(&self, offset: u64) -> FatbinEntry {
        let payload = EntryPayload::plain(offset, self.bytes.len() as u64);
        let mut entry = FatbinEntry::bare(CodeKind::TileIr, Arch::OLDEST_FOR_TILE_IR, payload);
        entry.version = Some(self.version());
        entry
    }

    fn version(&self) -> Version {
        let [major, minor] = self.bytes.array_at(MAGIC.len());
        Version::new(major.into(), minor.into())
    }

    /// Reads the functions' names. Their bodies are not decoded.
    pub fn symbols(&self) -> Result<CodeSymbols> {
        match self.read_functions() {
            Err(_) if self.version() > NEWEST_KNOWN => Err(FormatError::Unsupported(
                "its Tile IR is too new for fatscope to list its functions",
            )),
            result => result,
        }
    }

    fn read_functions(&self) -> Result<CodeSymbols> {
        let has_attributes = self.version() >= HAS_PARAMETER_ATTRIBUTES;
        let strings = self.strings()?;
        let table = &self.bytes[self.functions.clone()];
        let mut reader = BytecodeReader::new(table, "the function table of its Tile IR");
        let mut symbols = CodeSymbols::default();
        let mut name_bytes = 0;
        for _ in 0..reader.number()? {
            let name = strings.get(reader.number()?).ok_or_else(corrupt)?;
            // No two functions share a name, so all names together fit into the file.
            name_bytes += name.len();
            if name.is_empty() || name_bytes > self.bytes.len() {
                return Err(corrupt());
            }
            let _signature = reader.number()?;
            let flags = reader.byte()?;
            let _location = reader.number()?;
            if flags & FLAG_KERNEL != 0 && (has_attributes || flags & FLAG_HAS_HINTS != 0) {
                reader.skip_attribute(0)?;
            }
            if has_attributes {
                reader.skip_attribute(0)?;
            }
            let length = reader.number()?;
            let start = self.functions.start + reader.at;
            reader.take(length)?;
            symbols.functions.push(FunctionSymbol {
                name: String::from_utf8_lossy(name).into_owned(),
                kernel: flags & FLAG_KERNEL != 0,
                linkage: match flags & FLAG_PRIVATE {
                    0 => Linkage::Global,
                    _ => Linkage::Local,
                },
                extent: start..start + length,
                ..FunctionSymbol::default()
            });
        }
        if table[reader.at..].iter().any(|&byte| byte != PADDING) {
            return Err(corrupt());
        }
        Ok(symbols)
    }

    fn strings(&self) -> Result<Vec<&'a [u8]>> {
        let table = &self.bytes[self.strings.clone()];
        let mut reader = BytecodeReader::new(table, "the string table of its Tile IR");
        let count = reader.number()?;
        if count == 0 {
            return Ok(Vec::new());
        }
        reader.align(4)?;
        let offsets = reader.take(count.saturating_mul(4))?;
        let text = &table[reader.at..];
        let mut strings = Vec::new();
        for index in 0..count {
            let start = offsets.u32_at(4 * index) as usize;
            let end = match index + 1 < count {
                true => offsets.u32_at(4 * index + 4) as usize,
                false => text.len(),
            };
            strings.push(text.get(start..end).ok_or_else(corrupt)?);
        }
        Ok(strings)
    }
}

fn corrupt() -> FormatError {
    FormatError::malformed("the tables of its Tile IR are corrupt")
}

struct BytecodeReader<'a> {
    bytes: &'a [u8],
    at: usize,
    /// What the bytes are, for the error if they end too soon.
    what: &'static str,
}

impl<'a> BytecodeReader<'a> {
    fn new(bytes: &'a [u8], what: &'static str) -> Self {
        Self { bytes, at: 0, what }
    }

    fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        let taken = self.bytes[self.at..].get(..length);
        let taken = taken.ok_or(FormatError::Unfinished(self.what))?;
        self.at += length;
        Ok(taken)
    }

    fn byte(&mut self) -> Result<u8> {
        Ok(self.take(1)?[0])
    }

    /// Reads an unsigned LEB128 number.
    fn number(&mut self) -> Result<usize> {
        let mut number = 0_u64;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7F) << shift;
            if byte & 0x80 == 0 {
                return Ok(usize::try_from(number).unwrap_or(usize::MAX));
            }
        }
        Err(corrupt())
    }

    fn align(&mut self, alignment: usize) -> Result<()> {
        let aligned = self.at.checked_next_multiple_of(alignment);
        self.take(aligned.ok_or_else(corrupt)? - self.at)?;
        Ok(())
    }

    /// Skips a byte of flags, and a number for each flag that is set.
    fn skip_optional_numbers(&mut self) -> Result<()> {
        for _ in 0..self.byte()?.count_ones() {
            self.number()?;
        }
        Ok(())
    }

    /// An attribute has no length, so it is skipped by reading it.
    fn skip_attribute(&mut self, depth: usize) -> Result<()> {
        if depth > MAX_ATTRIBUTE_DEPTH {
            return Err(corrupt());
        }
        match self.number()? {
            TAG_BOOL | TAG_TYPE | TAG_STRING => _ = self.number()?,
            TAG_INTEGER => {
                let _type = self.number()?;
                self.number()?;
            }
            TAG_DIVISIBLE_BY => {
                self.number()?;
                self.skip_optional_numbers()?;
            }
            TAG_BOUNDED => self.skip_optional_numbers()?,
            TAG_SAME_ELEMENTS => {
                let count = self.number()?;
                self.take(count.saturating_mul(8))?;
            }
            TAG_ARRAY => {
                for _ in 0..self.number()? {
                    self.skip_attribute(depth + 1)?;
                }
            }
            TAG_DICTIONARY | TAG_HINTS => {
                for _ in 0..self.number()? {
                    let _key = self.number()?;
                    self.skip_attribute(depth + 1)?;
                }
            }
            _ => {
                let why = "its Tile IR has a kind of attribute that fatscope does not know";
                return Err(FormatError::Unsupported(why));
            }
        }
        Ok(())
    }
}
