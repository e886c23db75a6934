//! The kinds of files, and of the device code in them.

use std::fmt;

/// The kind of device code that one entry holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum CodeKind {
    /// LTO-IR is the input for link-time optimization. Its body is opaque.
    LtoIr,
    /// SASS is the machine code in a cubin.
    Sass,
    /// PTX is the virtual assembly language, stored as text.
    Ptx,
    /// Tile IR is the bytecode of tile kernels. The driver compiles it, and no linker takes it.
    TileIr,
    /// The fatbin entry has a kind number that fatscope does not know.
    Unknown(u16),
}

impl CodeKind {
    /// Returns true for the kinds whose symbols can be read.
    pub(crate) fn has_symbols(self) -> bool {
        matches!(self, Self::Sass | Self::Ptx | Self::TileIr)
    }

    /// Returns the name used in JSON and on the command line.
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

/// The type of a file or an archive member, as detected from its content.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FileKind {
    /// A fatbin, which is a container of entries.
    Fatbin,
    /// A cubin, which holds machine code for one architecture.
    Cubin,
    /// A PTX module.
    Ptx,
    /// An LTO-IR module.
    LtoIr,
    /// A CUDA C++ source file.
    Source,
    /// A host object, ELF or COFF.
    Object,
    /// A host shared library.
    SharedLibrary,
    /// A host program.
    Executable,
    /// An `ar` archive.
    Archive,
    /// An archive that holds the paths of its members.
    ThinArchive,
    /// A Python wheel, or any other zip file.
    Wheel,
    /// A conda package, in either of its formats.
    Conda,
    /// A Debian package.
    Deb,
    /// A tar file, plain or compressed.
    Tar,
    /// A module of Tile IR bytecode.
    TileIr,
}

impl FileKind {
    /// Returns the name used in JSON.
    pub(crate) fn slug(self) -> &'static str {
        match self {
            Self::Fatbin => "fatbin",
            Self::Cubin => "cubin",
            Self::Ptx => "ptx",
            Self::LtoIr => "ltoir",
            Self::TileIr => "tileir",
            Self::Source => "source",
            Self::Object => "object",
            Self::SharedLibrary => "shared-library",
            Self::Executable => "executable",
            Self::Archive => "archive",
            Self::ThinArchive => "thin-archive",
            Self::Wheel => "wheel",
            Self::Conda => "conda",
            Self::Deb => "deb",
            Self::Tar => "tar",
        }
    }

    /// Returns true for one piece of code with no container around it.
    pub(crate) fn is_bare_code(self) -> bool {
        matches!(self, Self::Cubin | Self::Ptx | Self::LtoIr | Self::TileIr)
    }

    /// Returns true for a file that holds a tree of other files, each under its path.
    pub(crate) fn is_package(self) -> bool {
        matches!(self, Self::Wheel | Self::Conda | Self::Deb | Self::Tar)
    }

    /// Returns true for the end product of a build, and false for an input to a linker.
    pub(crate) fn is_end_product(self) -> bool {
        matches!(self, Self::SharedLibrary | Self::Executable) || self.is_package()
    }
}

impl fmt::Display for FileKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Ptx => "PTX",
            Self::LtoIr => "LTO-IR",
            Self::TileIr => "Tile IR",
            Self::Source => "CUDA source",
            Self::SharedLibrary => "shared library",
            Self::ThinArchive => "thin archive",
            Self::Conda => "conda package",
            Self::Deb => "Debian package",
            Self::Tar => "tar file",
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
    /// gzip occurs only in a program's own data, never in a fatbin.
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

/// Selects one of NVIDIA's linkers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Backend {
    /// nvJitLink is the toolkit's linker. It needs no GPU.
    #[default]
    NvJitLink,
    /// `cuLink` is the driver's linker. It needs a GPU and no toolkit, and does not support LTO.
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

    /// Returns the name used on the command line and in link sets.
    pub(crate) fn slug(self) -> &'static str {
        match self {
            Self::NvJitLink => "nvjitlink",
            Self::Driver => "driver",
        }
    }
}
