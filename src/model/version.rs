//! Two-part version numbers of toolkits, PTX and entry formats.

use super::{Arch, Suffix};
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct Version {
    pub major: u16,
    pub minor: u16,
}

impl Version {
    pub const fn new(major: u16, minor: u16) -> Self {
        Self { major, minor }
    }

    /// Checks that `wanted` selects this version: `12`, `12.4` and `12.4.127` all select 12.4.
    pub fn is_named_by(self, wanted: &str) -> bool {
        wanted.parse() == Ok(self) || wanted.parse() == Ok(self.major)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}.{}", self.major, self.minor))
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not a version such as 12.4")]
pub(crate) struct ParseVersionError(String);

impl FromStr for Version {
    type Err = ParseVersionError;

    /// Ignores a patch number.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut parts = text.split('.').map(str::parse);
        match (parts.next(), parts.next()) {
            (Some(Ok(major)), Some(Ok(minor))) => Ok(Self::new(major, minor)),
            _ => Err(ParseVersionError(text.to_owned())),
        }
    }
}

impl From<Version> for String {
    fn from(version: Version) -> Self {
        version.to_string()
    }
}

impl TryFrom<String> for Version {
    type Error = ParseVersionError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

/// Returns the oldest CUDA release whose driver and linker accept this PTX version.
pub(crate) fn cuda_for_ptx(ptx: Version) -> Version {
    match (ptx.major, ptx.minor) {
        (..=5, _) => Version::new(8, 0),
        (6, minor @ ..=2) => Version::new(9, minor),
        (6, minor) => Version::new(10, minor - 3),
        // CUDA 12.6 introduced no new PTX version.
        (8, minor @ 6..) => Version::new(12, minor.saturating_add(1)),
        (major, minor) => Version::new(major.saturating_add(4), minor),
    }
}

/// Returns the first CUDA release whose driver supports this GPU, if it is known.
pub(crate) fn cuda_for_gpu(gpu: Arch) -> Option<Version> {
    let (major, minor) = match gpu.sm {
        ..=62 => (8, 0),
        70 => (9, 0),
        72 | 75 => (10, 0),
        80 => (11, 0),
        86 => (11, 1),
        87 => (11, 4),
        89 | 90 => (11, 8),
        100 | 101 | 120 => (12, 8),
        103 | 121 => (12, 9),
        88 | 110 => (13, 0),
        _ => return None,
    };
    Some(Version::new(major, minor))
}

/// Returns the oldest CUDA release whose driver compiles this version of Tile IR for the GPU.
pub(crate) fn cuda_for_tile_ir(version: Version, gpu: Arch) -> Version {
    let first_for_gpu = match gpu.major() {
        8 => Version::new(13, 2),
        9 => Version::new(13, 3),
        _ => Version::new(13, 1),
    };
    version.max(first_for_gpu)
}

/// Returns the first Linux driver of a CUDA release, if it is known.
pub(crate) fn driver_for_cuda(cuda: Version) -> Option<u32> {
    let drivers: &[u32] = match cuda.major {
        10 => &[410, 418, 440],
        11 => &[450, 455, 460, 465, 470, 495, 510, 515, 520],
        12 => &[525, 530, 535, 545, 550, 555, 560, 565, 570, 575],
        13 => &[580, 590],
        _ => &[],
    };
    drivers.get(usize::from(cuda.minor)).copied()
}

/// Returns the first PTX version that allows this `.target`, according to the PTX release notes.
pub(crate) fn ptx_for_arch(arch: Arch) -> Option<Version> {
    let (major, minor) = match (arch.sm, arch.suffix) {
        (110, _) => (9, 0),
        (103 | 121, _) | (_, Suffix::Family) => (8, 8),
        (120, _) => (8, 7),
        (100 | 101, _) => (8, 6),
        (90, Suffix::Specific) => (8, 0),
        (89 | 90, _) => (7, 8),
        (87, _) => (7, 4),
        (86, _) => (7, 1),
        (80, _) => (7, 0),
        (75, _) => (6, 3),
        (70, _) => (5, 1),
        _ => return None,
    };
    Some(Version::new(major, minor))
}

/// Returns the newest PTX version that a CUDA release accepts.
pub(crate) fn ptx_for_cuda(cuda: Version) -> Version {
    let major = cuda.major.saturating_sub(4);
    let mut candidates = (0..=cuda.minor).map(|minor| Version::new(major, minor));
    let newest = candidates.rfind(|&ptx| cuda_for_ptx(ptx) <= cuda);
    newest.unwrap_or(Version::new(major, 0))
}
