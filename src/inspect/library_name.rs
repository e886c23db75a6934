//! Recognizes shared libraries by their sonames.

use super::FileMember;
use crate::format::host::HostElf;
use crate::model::FileKind;

/// The starts of the names of NVIDIA's libraries whose source is not public.
const CLOSED_LIBRARIES: [&str; 10] = [
    "libcublas",
    "libcudnn",
    "libcudss",
    "libcufft",
    "libcurand",
    "libcusolver",
    "libcusparse",
    "libcutensor",
    "libnpp",
    "libnvjpeg",
];

impl FileMember {
    /// Returns the soname without its version, and without the hash that auditwheel adds.
    pub fn library_name(&self) -> Option<String> {
        if self.kind != Some(FileKind::SharedLibrary) {
            return None;
        }
        let dynamic = HostElf::parse(&self.region).and_then(|elf| elf.dynamic_section());
        let soname = dynamic.ok()?.soname?;
        let stem = soname.split(".so").next()?;
        let stem = match stem.split_once('-') {
            Some((name, hash)) if hash.bytes().all(|byte| byte.is_ascii_hexdigit()) => name,
            _ => stem,
        };
        Some(stem.to_owned())
    }

    pub fn is_closed_nvidia_library(&self) -> bool {
        let name = self.library_name().unwrap_or_default();
        CLOSED_LIBRARIES.iter().any(|start| name.starts_with(start))
    }
}
