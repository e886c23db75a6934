//! The kinds of files, and of the device code in them.

use std::fmt;

/// What one entry holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum CodeKind {
    LtoIr,
    Sass,
    Ptx,
    TileIr,
    /// A fatbin entry kind that we cannot name, with its number.
    Unknown(u16),
}

impl CodeKind {
    /// The word used in JSON and on the command line.
    pub fn slug(self) -> &'static str {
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
pub(crate) enum FileKind {
    Fatbin,
    Cubin,
    Ptx,
    LtoIr,
    Source,
    Object,
    SharedLibrary,
    Executable,
    Archive,
    ThinArchive,
    /// Or any other zip file.
    Wheel,
}

impl FileKind {
    /// The word used in JSON.
    pub fn slug(self) -> &'static str {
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
    pub fn is_bare_code(self) -> bool {
        matches!(self, Self::Cubin | Self::Ptx | Self::LtoIr)
    }

    /// Whether this is the end product of a build, rather than something made to be linked.
    pub fn is_finished(self) -> bool {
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
}

impl Compression {
    pub fn slug(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Lz4 => "lz4",
            Self::Zstd => "zstd",
            Self::Zlib => "zlib",
        }
    }
}
