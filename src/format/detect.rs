//! Telling files apart by their content.

use std::sync::LazyLock;

use regex::Regex;

use super::{Region, Result, archive, coff, cubin, fatbin, ltoir, ptx};
use crate::model::text;

const ZIP_MAGIC: &[u8] = b"PK\x03\x04";

/// Room for a long licence comment before the first telling word.
const TEXT_SAMPLE: u64 = 256 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Content {
    Empty,
    Fatbin,
    Cubin,
    Ptx,
    LtoIr,
    HostElf,
    Coff,
    Zip,
    Archive {
        thin: bool,
    },
    /// Text with CUDA keywords or preprocessor lines.
    Source,
    OtherText,
    /// The first bytes of a signature that we know, and no more.
    Fragment,
    /// Something that people mistake for device code, with its name.
    Foreign(&'static str),
    Unknown,
}

impl Content {
    /// Whether it is worth opening when it is merely found in a folder or a wheel.
    pub fn is_compiled_code(self) -> bool {
        use Content::{Archive, Coff, Cubin, Fatbin, HostElf, LtoIr, Ptx};
        matches!(
            self,
            Fatbin | Cubin | Ptx | LtoIr | HostElf | Coff | Archive { .. }
        )
    }
}

const SIGNATURES: [(&[u8], Content); 13] = [
    (fatbin::SIGNATURE.split_at(4).0, Content::Fatbin),
    (&ltoir::MAGIC, Content::LtoIr),
    (b"\x7FELF", Content::HostElf),
    (ZIP_MAGIC, Content::Zip),
    (archive::MAGIC, Content::Archive { thin: false }),
    (archive::THIN_MAGIC, Content::Archive { thin: true }),
    (b"BC\xC0\xDE", Content::Foreign("LLVM bitcode")),
    (b"\xDE\xC0\x17\x0B", Content::Foreign("LLVM bitcode")),
    (b"; ModuleID", Content::Foreign("LLVM IR")),
    (b"\x1F\x8B", Content::Foreign("a gzip file")),
    (b"\xCF\xFA\xED\xFE", Content::Foreign("a Mach-O file")),
    (
        b"__CLANG_OFFLOAD",
        Content::Foreign("a clang offload bundle"),
    ),
    (
        b"version https://git-lfs",
        Content::Foreign("a Git LFS pointer"),
    ),
];

static SOURCE_MARK: LazyLock<Regex> = LazyLock::new(|| {
    let keywords = r"__(global|device|constant|managed)__";
    let directives = r#"(?m)^[ \t]*#[ \t]*(include[ \t]*[<"]|pragma once)"#;
    Regex::new(&format!("{keywords}|{directives}")).expect("the pattern is valid")
});

pub(crate) fn detect(region: &Region) -> Result<Content> {
    let head = region.read_up_to(0, 64)?;
    if head.is_empty() {
        return Ok(Content::Empty);
    }
    if cubin::is_cubin(&head) {
        return Ok(Content::Cubin);
    }
    for (signature, content) in SIGNATURES {
        if head.starts_with(signature) {
            return Ok(content);
        }
        if signature.starts_with(&head) && !matches!(content, Content::Foreign(_)) {
            return Ok(Content::Fragment);
        }
    }
    if coff::is_coff(region, &head) {
        return Ok(Content::Coff);
    }
    if head.starts_with(&[0; 8]) {
        return Ok(Content::Unknown);
    }

    let sample = text::decode(&region.read_up_to(0, TEXT_SAMPLE)?);
    Ok(if ptx::looks_like_ptx(&sample) {
        Content::Ptx
    } else if sample.contains('\0') {
        Content::Unknown
    } else if SOURCE_MARK.is_match(&sample) {
        Content::Source
    } else {
        Content::OtherText
    })
}
