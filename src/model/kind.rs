//! The kinds of files, and of the device code in them.

use std::fmt;

/// What one entry holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum CodeKind {
    /// Input for link-time optimization. Its body is opaque.
    LtoIr,
    /// Machine code: a cubin.
    Sass,
    /// Virtual assembly, as text.
    Ptx,
    /// Tile IR, which is listed but cannot be linked.
    TileIr,
    /// A fatbin entry kind that we cannot name, with its number.
    Unknown(u16),
}

impl CodeKind {
    /// The word used in JSON and on the command line.
    pub(crate) fn slug(self) -> &'static str {
        match self {
            Self::LtoIr => "ltoir",
            Self::Sass => "sass",
            Self::Ptx => "ptx",
            Self::TileIr => "tileir",
            Self::Unknown(_) => "unknown",
        }
    }
}

impl fmt::Display for CodeKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::LtoIr => f.pad("LTO-IR"),
            Self::Sass => f.pad("SASS"),
            Self::Ptx => f.pad("PTX"),
            Self::TileIr => f.pad("Tile IR"),
            Self::Unknown(number) => f.pad(&format!("kind {number:#x}")),
        }
    }
}

/// What a file or an archive member is, judged by its content.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FileKind {
    /// A container of entries.
    Fatbin,
    /// Machine code for one architecture.
    Cubin,
    /// A PTX module.
    Ptx,
    /// An LTO-IR module.
    LtoIr,
    /// CUDA C++.
    Source,
    /// A host object, ELF or COFF.
    Object,
    /// A host library.
    SharedLibrary,
    /// A host program.
    Executable,
    /// An `ar` archive.
    Archive,
    /// An archive that holds the paths of its members.
    ThinArchive,
    /// A Python wheel, or any other zip file.
    Wheel,
}

impl FileKind {
    /// The word used in JSON.
    pub(crate) fn slug(self) -> &'static str {
        match self {
            Self::Fatbin => "fatbin",
            Self::Cubin => "cubin",
            Self::Ptx => "ptx",
            Self::LtoIr => "ltoir",
            Self::Source => "source",
            Self::Object => "object",
            Self::SharedLibrary => "shared-library",
            Self::Executable => "executable",
            Self::Archive => "archive",
            Self::ThinArchive => "thin-archive",
            Self::Wheel => "wheel",
        }
    }

    /// Whether the file is one piece of code, with no container around it.
    pub(crate) fn is_bare_code(self) -> bool {
        matches!(self, Self::Cubin | Self::Ptx | Self::LtoIr)
    }

    /// Whether this is the end product of a build, rather than something made to be linked.
    pub(crate) fn is_finished(self) -> bool {
        matches!(self, Self::SharedLibrary | Self::Executable | Self::Wheel)
    }
}

impl fmt::Display for FileKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Ptx => "PTX",
            Self::LtoIr => "LTO-IR",
            Self::Source => "CUDA source",
            Self::SharedLibrary => "shared library",
            Self::ThinArchive => "thin archive",
            other => other.slug(),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Compression {
    None,
    Lz4,
    Zstd,
    Zlib,
    /// Only in a program's own data, never in a fatbin.
    Gzip,
}

impl Compression {
    pub(crate) fn slug(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Lz4 => "lz4",
            Self::Zstd => "zstd",
            Self::Zlib => "zlib",
            Self::Gzip => "gzip",
        }
    }
}

/// Which of NVIDIA's linkers to use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Backend {
    /// The toolkit's linker. It needs no GPU.
    #[default]
    NvJitLink,
    /// The driver's `cuLink`. It needs a GPU and no toolkit, and has no LTO.
    Driver,
}

impl Backend {
    pub(crate) const ALL: [Self; 2] = [Self::NvJitLink, Self::Driver];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::NvJitLink => "nvJitLink",
            Self::Driver => "driver",
        }
    }

    /// The word used on the command line and in link sets.
    pub(crate) fn slug(self) -> &'static str {
        match self {
            Self::NvJitLink => "nvjitlink",
            Self::Driver => "driver",
        }
    }
}
