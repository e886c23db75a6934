//! The dynamic tables of one program or shared library.

use std::env::consts::ARCH;
use std::ops::Range;
use std::path::{Path, PathBuf};

use goblin::elf::header::{EM_AARCH64, EM_CUDA, EM_X86_64, ET_DYN, ET_EXEC};
use xxhash_rust::xxh3::xxh3_64;

use crate::format::dynamic_relocations::BindingKind;
use crate::format::host::{FatbinSectionKind, HostElf};
use crate::format::host_symbols::{DynamicSection, ElfSymbol, HostSymbolTable};
use crate::format::{ByteRegion, FormatError, search};
use crate::model::text;
use crate::platform::RealPath;

pub(crate) struct LoadableFile {
    /// The first path by which the file was found. That of a package's member starts with the package's.
    pub path: PathBuf,
    pub dynamic: DynamicSection,
    /// The loader that a program names.
    pub(super) interpreter: Option<PathBuf>,
    pub is_program: bool,
    pub is_python_module: bool,
    pub is_stub: bool,
    pub(super) has_device_code: bool,
    /// The place of `.rodata` in the file.
    constants: Option<Range<u64>>,
    pub(super) symbols: HostSymbolTable,
    /// The hash of each exported name with its symbol's index, sorted.
    exports: Vec<(u64, u32)>,
    /// Each symbol that the loader binds, with the earliest time at which it does.
    pub(super) references: Vec<(u32, BindingKind)>,
    /// The bytes of a package's member. Other files are opened again, so that no descriptor stays open.
    unpacked: Option<ByteRegion>,
}

/// Why a path gives no [`LoadableFile`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum UnusableFile {
    #[error("it does not exist")]
    Missing,
    #[error("it is for another processor")]
    OtherMachine,
    #[error("it is not a program or a shared library in the ELF format")]
    NotLoadable,
    #[error("{0}")]
    Damaged(String),
    /// The loader may well accept such a file.
    #[error("{0}")]
    NotUnderstood(String),
}

impl From<FormatError> for UnusableFile {
    fn from(error: FormatError) -> Self {
        match error {
            FormatError::Truncated { .. } | FormatError::Malformed(_) => {
                Self::Damaged(error.to_string())
            }
            _ => Self::NotUnderstood(error.to_string()),
        }
    }
}

impl LoadableFile {
    pub(super) fn read(path: &Path, unpacked: Option<ByteRegion>) -> Result<Self, UnusableFile> {
        let region = open_region(path, &unpacked)?;
        let file_type = check_header(&region.read_up_to(0, 20)?)?;
        let elf = HostElf::parse(&region)?;
        let sections = elf.sections()?;
        if sections.is_empty() {
            return Err(UnusableFile::NotUnderstood(
                "it has no section table".into(),
            ));
        }
        let mut interpreter = None;
        if let Some(section) = sections.iter().find(|section| section.name == ".interp") {
            let length = (section.extent.end - section.extent.start).min(4096);
            let bytes = region.read_up_to(section.extent.start, length)?;
            interpreter = text::decode(&bytes).split('\0').next().map(PathBuf::from);
        }
        let symbols = elf.dynamic_symbols()?;
        let mut exports = Vec::new();
        let mut is_python_module = false;
        for (index, symbol) in symbols.iter().enumerate() {
            if symbol.is_exported() {
                exports.push((xxh3_64(symbol.name.as_bytes()), index as u32 + 1));
                is_python_module |= symbol.name.starts_with("PyInit_");
            }
        }
        exports.sort_unstable();
        let relocations = elf.dynamic_relocations()?.into_iter();
        let mut references: Vec<_> = relocations.map(|it| (it.symbol, it.kind)).collect();
        references.sort_unstable();
        references.dedup_by_key(|(symbol, _)| *symbol);
        let dynamic = elf.dynamic_section()?;
        // The C library and a few others can also be run.
        let is_program =
            file_type == ET_EXEC || (interpreter.is_some() && dynamic.soname.is_none());
        Ok(Self {
            path: path.to_owned(),
            dynamic,
            interpreter,
            is_program,
            is_python_module,
            is_stub: is_stub(path),
            has_device_code: sections
                .iter()
                .any(|it| it.role() != FatbinSectionKind::Embedded),
            constants: sections
                .iter()
                .find(|it| it.name == ".rodata")
                .map(|it| it.extent.clone()),
            symbols,
            exports,
            references,
            unpacked,
        })
    }

    pub(super) fn region(&self) -> Result<ByteRegion, FormatError> {
        open_region(&self.path, &self.unpacked)
    }

    /// Returns the name by which other files ask for this one.
    pub fn library_name(&self) -> String {
        let file_name = || {
            self.path
                .file_name()
                .unwrap_or_default()
                .display()
                .to_string()
        };
        self.dynamic.soname.clone().unwrap_or_else(file_name)
    }

    /// Returns true if this file is what a request for `name` means, wherever it lies.
    pub fn is_called(&self, name: &str) -> bool {
        let file_name = name.rsplit('/').next().unwrap_or(name);
        self.path.ends_with(file_name) || self.dynamic.soname.as_deref() == Some(file_name)
    }

    /// Returns the path in this file's folder that has this name, or else its own. Its own is often
    /// the link without a version.
    pub fn path_called(&self, name: &str) -> PathBuf {
        let sibling = self.path.with_file_name(name);
        match !name.contains('/') && sibling.exists() {
            true => sibling,
            false => self.path.clone(),
        }
    }

    /// Returns the definition to which the loader would bind a reference with this version.
    pub fn definition(&self, name: &str, version: Option<&str>) -> Option<ElfSymbol<'_>> {
        let hash = xxh3_64(name.as_bytes());
        let first = self.exports.partition_point(|&(own, _)| own < hash);
        let same_hash = self.exports[first..].iter().take_while(|it| it.0 == hash);
        let mut symbols = same_hash.map(|&(_, index)| self.symbols.get(index as usize));
        symbols.find(|symbol| {
            let accepts = match (version, symbol.version) {
                (Some(wanted), Some(own)) => wanted == own.name,
                (None, Some(own)) => !symbol.is_old_version || own.is_first(),
                (_, None) => true,
            };
            accepts && symbol.name == name
        })
    }

    /// Returns true if the constants have this name, as they do that of every registered kernel.
    pub(super) fn may_register(&self, name: &str) -> bool {
        let Some((constants, Ok(region))) = self.constants.clone().map(|it| (it, self.region()))
        else {
            return false;
        };
        let text = format!("{name}\0");
        let mut hits = search::find_all(&region, constants, text.as_bytes());
        self.has_device_code && hits.next().is_some()
    }

    pub fn exported_names(&self) -> impl Iterator<Item = &str> {
        let indices = self.exports.iter().map(|&(_, index)| index as usize);
        indices.map(|index| self.symbols.get(index).name)
    }

    pub fn defined_versions(&self) -> impl Iterator<Item = &str> {
        let own = self
            .symbols
            .versions
            .iter()
            .filter(|it| it.library.is_none());
        own.map(|version| version.name.as_str())
    }
}

fn open_region(path: &Path, unpacked: &Option<ByteRegion>) -> Result<ByteRegion, FormatError> {
    match unpacked {
        Some(region) => Ok(region.clone()),
        None => Ok(ByteRegion::open(path)?),
    }
}

/// Returns the ELF type of a file that this machine's loader would try to load.
fn check_header(start: &[u8]) -> Result<u16, UnusableFile> {
    const LITTLE_ENDIAN_64: [u8; 2] = [2, 1];
    let Some(header) = start
        .first_chunk::<20>()
        .filter(|it| it.starts_with(b"\x7FELF"))
    else {
        return Err(UnusableFile::NotLoadable);
    };
    let [file_type, machine] = [16, 18].map(|at| u16::from_le_bytes([header[at], header[at + 1]]));
    let native = if ARCH == "aarch64" {
        EM_AARCH64
    } else {
        EM_X86_64
    };
    if machine == EM_CUDA {
        Err(UnusableFile::NotLoadable)
    } else if header[4..6] != LITTLE_ENDIAN_64 || machine != native {
        Err(UnusableFile::OtherMachine)
    } else if matches!(file_type, ET_EXEC | ET_DYN) {
        Ok(file_type)
    } else {
        Err(UnusableFile::NotLoadable)
    }
}

/// Returns true for a library in a toolkit's `stubs` folder, or a link to one.
pub(super) fn is_stub(path: &Path) -> bool {
    let is_in_stubs = |path: &Path| path.parent().is_some_and(|it| it.ends_with("stubs"));
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_nvidias = ["libcu", "libnv", "libnpp"]
        .iter()
        .any(|it| name.starts_with(it));
    is_nvidias && (is_in_stubs(path) || path.real_path().is_ok_and(|real| is_in_stubs(&real)))
}
