//! Compiled device code.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Diagnostic, Entry, Error, Function};
use crate::inspect::{self, CodeFile, ParallelScan, SymbolDepth};
use crate::model::{self, CancelToken, DiagnosticCode, FileKind};

/// Where code comes from: a `Path`, or a pair of a name and bytes.
///
/// A bare string is not accepted, so that PTX text is never mistaken for a path.
#[derive(Clone, Debug)]
pub struct Origin {
    name: PathBuf,
    bytes: Option<Vec<u8>>,
}

impl From<PathBuf> for Origin {
    fn from(name: PathBuf) -> Self {
        Self { name, bytes: None }
    }
}

impl From<&Path> for Origin {
    fn from(path: &Path) -> Self {
        path.to_owned().into()
    }
}

impl From<&PathBuf> for Origin {
    fn from(path: &PathBuf) -> Self {
        path.clone().into()
    }
}

impl<Name: Into<String>, Bytes: Into<Vec<u8>>> From<(Name, Bytes)> for Origin {
    fn from((name, bytes): (Name, Bytes)) -> Self {
        Self {
            name: name.into().into(),
            bytes: Some(bytes.into()),
        }
    }
}

/// A named piece of compiled device code. It holds its own copy of the bytes, which clones share.
///
/// Reading one needs no toolkit and no GPU.
///
/// ```
/// use fatscope::{CodeKind, Error, FileKind, ObjectCode};
///
/// let text = ".version 8.0 .target sm_80 .address_size 64 .visible .entry idle() { ret; }";
/// let code = ObjectCode::from_ptx(("idle.ptx", text))?;
/// assert_eq!(code.entries()[0].kind, CodeKind::Ptx);
/// assert_eq!(code.entries()[0].arch.to_string(), "sm_80");
/// assert_eq!(code.functions()?[0].name, "idle");
///
/// let mistake = ObjectCode::from_cubin(("idle.cubin", text));
/// assert!(matches!(mistake, Err(Error::WrongKind { found: FileKind::Ptx, .. })));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
pub struct ObjectCode {
    pub(crate) file: Arc<CodeFile>,
    name: String,
    bytes: Arc<Vec<u8>>,
    /// Pairs of a name expression and its mangled name.
    pub(super) lowered: Vec<(String, String)>,
}

impl ObjectCode {
    /// Reads any kind of code, detected by content, including libraries, executables and packages.
    pub fn detect(origin: impl Into<Origin>) -> Result<Self, Error> {
        Self::read(origin.into(), None)
    }

    /// Reads a cubin. To be linked, it must be relocatable.
    pub fn from_cubin(origin: impl Into<Origin>) -> Result<Self, Error> {
        Self::read(origin.into(), Some(FileKind::Cubin))
    }

    /// Reads PTX, with or without a trailing NUL.
    pub fn from_ptx(origin: impl Into<Origin>) -> Result<Self, Error> {
        Self::read(origin.into(), Some(FileKind::Ptx))
    }

    /// Reads bare LTO-IR, as NVRTC and libNVVM produce it.
    pub fn from_lto_ir(origin: impl Into<Origin>) -> Result<Self, Error> {
        Self::read(origin.into(), Some(FileKind::LtoIr))
    }

    /// Reads a fatbin with entries of any kind.
    pub fn from_fatbin(origin: impl Into<Origin>) -> Result<Self, Error> {
        Self::read(origin.into(), Some(FileKind::Fatbin))
    }

    /// Reads a host object.
    pub fn from_object(origin: impl Into<Origin>) -> Result<Self, Error> {
        Self::read(origin.into(), Some(FileKind::Object))
    }

    /// Reads a static library. A thin archive has to come from a path.
    pub fn from_archive(origin: impl Into<Origin>) -> Result<Self, Error> {
        Self::read(origin.into(), Some(FileKind::Archive))
    }

    fn read(Origin { name, bytes }: Origin, expected: Option<FileKind>) -> Result<Self, Error> {
        let read = match bytes.map(Arc::new) {
            Some(bytes) => inspect::open_bytes(&name, Arc::clone(&bytes)).map(|file| (file, bytes)),
            None => inspect::load(&name),
        };
        let (file, bytes) = read.map_err(|error| Error::input(&error))?;
        let name = name.display().to_string();
        let found = file.kind;
        match (expected, found) {
            (Some(FileKind::Archive), FileKind::ThinArchive) => {}
            (Some(expected), _) if expected != found => {
                return Err(Error::WrongKind {
                    name,
                    expected,
                    found,
                });
            }
            (_, FileKind::Source) => {
                let what = "a source, which has to be given as a Program";
                return Err(Error::input(
                    &file.read_error(inspect::ReadErrorCause::Foreign(what)),
                ));
            }
            _ => {}
        }
        if let Some(error) = file.damage().next() {
            return Err(Error::input(error));
        }
        Ok(Self {
            file: Arc::new(file),
            name,
            bytes,
            lowered: Vec::new(),
        })
    }

    /// Returns the path or the name that the code was given, which diagnostics use.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns the bytes exactly as they were given.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Returns the kind of file, as detected from its content.
    pub fn kind(&self) -> FileKind {
        self.file.kind
    }

    /// Returns the entries in file order.
    pub fn entries(&self) -> Vec<Entry> {
        self.file.all_entries().map(Entry::of).collect()
    }

    /// Unpacks the cubin, PTX or LTO-IR of the entry with this [`index`](Entry::index).
    pub fn entry_bytes(&self, index: usize) -> Result<Vec<u8>, Error> {
        if index >= self.file.entries.len() {
            let message = format!("{} has no entry {index}", self.name);
            let error = model::Diagnostic::error(DiagnosticCode::NoMatch, message);
            return Err(Error::Input(Box::new(Diagnostic::of(&error))));
        }
        let bytes = self.file.entry(index).bytes();
        bytes.map_err(|error| Error::input(&error))
    }

    /// Returns the mangled name for a [`name_expression`](crate::Program::name_expression).
    ///
    /// Only NVRTC reports these names. For a source with host code, use
    /// [`functions`](Self::functions).
    pub fn lowered_name(&self, expression: &str) -> Option<&str> {
        let found = self.lowered.iter().find(|(name, _)| name == expression);
        found.map(|(_, symbol)| symbol.as_str())
    }

    /// Returns the functions of all entries, in file order. LTO-IR is opaque, and contributes none.
    pub fn functions(&self) -> Result<Vec<Function>, Error> {
        let never = CancelToken::default();
        let scan = ParallelScan::quiet(&never);
        let all: Vec<_> = (0..self.file.entries.len()).collect();
        let lists = scan.map(&self.file, &all, |entry, unpacker| {
            let symbols = entry.symbols_with(unpacker, SymbolDepth::Spills)?;
            let functions = symbols.functions.iter();
            Ok(functions
                .map(|f| Function::of(f, entry.arch))
                .collect::<Vec<_>>())
        });
        let mut functions = Vec::new();
        for list in lists.unwrap_or_default() {
            functions.extend(list.map_err(|error| Error::input(&error))?);
        }
        Ok(functions)
    }
}

impl fmt::Debug for ObjectCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ObjectCode")
            .field("name", &self.name)
            .field("kind", &self.kind())
            .finish_non_exhaustive()
    }
}
