//! Gives access to one piece of device code, from a fatbin entry, a compile or a link: its text,
//! its disassembly, and whether it equals other code.

#[cfg(feature = "cli")]
mod routines;

use std::borrow::Cow;
use std::sync::OnceLock;

use crate::format::cubin::Cubin;
use crate::format::{CodeFingerprint, FormatError, ptx, tile_ir};
use crate::inspect::{CubinNotes, EntryRef, ReadError};
use crate::link::{self, LinkedCode};
use crate::model::{
    Arch, CodeKind, Diagnostic, DiagnosticCode, FunctionSymbol, Version, name, text,
};
use crate::store::CacheKey;
use crate::toolkit::{ToolContext, ToolError, nvdisasm, tile_tools};

/// Up to this size nvdisasm takes little longer for a whole cubin than for one function.
pub(crate) const SMALL_CUBIN: usize = 512 << 10;
/// Longer disassembly is not cached, so that one library cannot evict everything else.
const MAX_CACHED_SIZE: usize = 2 << 20;

/// A cheap view of device code. Views of equal bytes share their cached disassembly.
pub(crate) struct DeviceCode<'a> {
    origin: CodeOrigin<'a>,
    usage: CodeUsage,
    unpacked: OnceLock<Vec<u8>>,
    fingerprint: OnceLock<Cow<'a, CodeFingerprint>>,
}

#[derive(Clone, Copy)]
enum CodeOrigin<'a> {
    Entry(EntryRef<'a>),
    Cubin(&'a [u8]),
}

/// How code is read, which decides what nvdisasm is asked for and where its output is cached.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CodeUsage {
    /// A whole library is read once, so line information is left out and nothing is cached.
    Scan,
    /// Each function is read once, with its source lines, and is cached on disk.
    Analysis,
    /// Several views read a function, with its source and PTX lines, so it also stays in memory.
    Browsing,
    /// Like `Browsing`, but all functions will be needed, so a small cubin is disassembled whole.
    BuildResult,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum DisassemblyError {
    #[error(transparent)]
    Damaged(#[from] ReadError),
    #[error(transparent)]
    Tool(#[from] ToolError),
}

impl From<DisassemblyError> for Diagnostic {
    fn from(error: DisassemblyError) -> Self {
        match error {
            DisassemblyError::Damaged(fault) => fault.into(),
            DisassemblyError::Tool(error) => error.into(),
        }
    }
}

impl<'a> DeviceCode<'a> {
    pub fn of_entry(entry: EntryRef<'a>) -> Self {
        Self::new(CodeOrigin::Entry(entry))
    }

    pub fn of_cubin(cubin: &'a [u8]) -> Self {
        Self::new(CodeOrigin::Cubin(cubin))
    }

    pub fn of_result(result: &'a LinkedCode) -> Self {
        Self {
            fingerprint: Cow::Borrowed(&result.fingerprint).into(),
            ..Self::of_cubin(&result.cubin).used_for(CodeUsage::BuildResult)
        }
    }

    fn new(origin: CodeOrigin<'a>) -> Self {
        Self {
            origin,
            usage: CodeUsage::Analysis,
            unpacked: OnceLock::new(),
            fingerprint: OnceLock::new(),
        }
    }

    /// Returns true for the code of one of NVIDIA's closed libraries.
    pub fn is_in_nvidia_library(&self) -> bool {
        matches!(self.origin, CodeOrigin::Entry(entry) if entry.member.is_closed_nvidia_library())
    }

    /// Returns what is known about a file's entry from outside it.
    pub fn notes(&self) -> Option<&CubinNotes> {
        match self.origin {
            CodeOrigin::Entry(entry) => Some(&entry.member.notes),
            CodeOrigin::Cubin(_) => None,
        }
    }

    pub fn used_for(self, usage: CodeUsage) -> Self {
        Self { usage, ..self }
    }

    /// Returns whether `diff` would report every function and variable as identical: instructions,
    /// relocations, resources, launch attributes and data. Line tables and module ids are ignored.
    /// Unreadable code never compares equal.
    pub fn has_same_code(&self, other: &DeviceCode) -> bool {
        matches!((self.fingerprint(), other.fingerprint()), (Ok(this), Ok(other)) if this == other)
    }

    /// Returns whether `excerpt`, which contains only `kernel`, differs from this code in that kernel
    /// or in a variable that both have. Returns false if this code does not have the kernel.
    pub fn differs_from_excerpt(&self, excerpt: &DeviceCode, kernel: &str) -> bool {
        let (Ok(this), Ok(other)) = (self.fingerprint(), excerpt.fingerprint()) else {
            return true;
        };
        this.of_function(kernel).is_some_and(|digest| {
            other.of_function(kernel) != Some(digest) || other.has_conflicting_variable(this)
        })
    }

    /// Returns the digests of the functions and variables, which [`Self::has_same_code`] compares.
    pub fn fingerprint(&self) -> Result<&CodeFingerprint, ReadError> {
        if let Some(known) = self.fingerprint.get() {
            return Ok(known);
        }
        let fingerprint = match self.kind() {
            CodeKind::Sass => self.read_cubin(|cubin| CodeFingerprint::of_cubin(&cubin))?,
            CodeKind::Ptx => CodeFingerprint::of_ptx(&text::decode(self.bytes()?)),
            _ => CodeFingerprint::of_opaque(self.bytes()?),
        };
        Ok(self.fingerprint.get_or_init(|| Cow::Owned(fingerprint)))
    }

    fn kind(&self) -> CodeKind {
        match self.origin {
            CodeOrigin::Entry(entry) => entry.kind,
            CodeOrigin::Cubin(_) => CodeKind::Sass,
        }
    }

    pub fn arch(&self) -> Result<Arch, ReadError> {
        match self.origin {
            CodeOrigin::Entry(entry) => Ok(entry.arch),
            CodeOrigin::Cubin(_) => self.read_cubin(|cubin| Ok(cubin.arch())),
        }
    }

    /// Returns the bytes of the code. A fatbin entry is unpacked on the first call.
    fn bytes(&self) -> Result<&[u8], ReadError> {
        match (self.origin, self.unpacked.get()) {
            (CodeOrigin::Cubin(bytes), _) => Ok(bytes),
            (_, Some(bytes)) => Ok(bytes),
            (CodeOrigin::Entry(entry), None) => {
                let bytes = entry.bytes()?;
                Ok(self.unpacked.get_or_init(|| bytes))
            }
        }
    }

    /// Parses the code as a cubin for `read`, and names the file in any error.
    pub(super) fn read_cubin<'s, T>(
        &'s self,
        read: impl FnOnce(Cubin<'s>) -> Result<T, FormatError>,
    ) -> Result<T, ReadError> {
        let result = Cubin::parse(self.bytes()?).and_then(read);
        result.map_err(|error| match self.origin {
            CodeOrigin::Entry(entry) => entry.read_error(error),
            CodeOrigin::Cubin(_) => ReadError {
                path: "the result".into(),
                member: None,
                offset: None,
                cause: error.into(),
            },
        })
    }

    /// Returns the functions of a cubin, in section order.
    pub fn functions(&self) -> Result<Vec<FunctionSymbol>, ReadError> {
        self.read_cubin(|cubin| cubin.functions())
    }

    /// Returns SASS exactly as nvdisasm prints it, PTX as it is stored, Tile IR as tileirdisasm prints
    /// it, or the PTX that nvJitLink generates from LTO-IR. A `function` of `None` means all functions.
    pub fn text(&self, function: Option<&str>, context: ToolContext) -> Result<String, Diagnostic> {
        let ptx = match self.origin {
            _ if self.kind() == CodeKind::TileIr => return self.tile_ir(function, context),
            CodeOrigin::Entry(entry) if entry.kind == CodeKind::LtoIr => {
                link::ptx_of_lto_ir(entry, context)?
            }
            CodeOrigin::Entry(entry) if entry.kind != CodeKind::Sass => entry.text()?,
            _ => return Ok(self.disassemble(&self.select(function)?, &[], context)?),
        };
        self.extract_ptx(ptx, function)
    }

    /// Works like [`Self::text`], but indents embedded PTX. A PTX file is left unchanged, so that the
    /// line numbers in messages stay correct.
    pub fn readable_text(
        &self,
        function: Option<&str>,
        context: ToolContext,
    ) -> Result<String, Diagnostic> {
        let text = self.text(function, context)?;
        Ok(match self.origin {
            CodeOrigin::Entry(entry) if entry.kind == CodeKind::Ptx && entry.has_header() => {
                ptx::indent(&text)
            }
            _ => text,
        })
    }

    /// Returns the CUDA release that assembled a cubin, if it records one.
    pub fn toolkit_release(&self) -> Result<Option<Version>, ReadError> {
        self.read_cubin(|cubin| Ok(cubin.toolkit()))
    }

    /// Returns the PTX embedded in a cubin with line information, if it has any for `function`.
    pub fn embedded_ptx(&self, function: Option<&str>) -> Result<Option<String>, Diagnostic> {
        let modules = self.read_cubin(|cubin| Ok(cubin.embedded_ptx()))?;
        let ptx = modules.iter().map(|module| ptx::indent(module)).collect();
        let text = self.extract_ptx(ptx, function).ok();
        Ok(text.filter(|text| !text.is_empty()))
    }

    /// Returns the cubin's function with this name, or all of its functions for `None`.
    pub fn select(&self, function: Option<&str>) -> Result<Vec<FunctionSymbol>, Diagnostic> {
        let all = self.functions()?;
        match function {
            Some(name) => Ok(vec![self.find(&all, |one| &one.name, name)?.clone()]),
            None => Ok(all),
        }
    }

    fn tile_ir(&self, function: Option<&str>, context: ToolContext) -> Result<String, Diagnostic> {
        let module = tile_tools::disassemble(self.bytes()?, context)?;
        let Some(wanted) = function else {
            return Ok(module);
        };
        let items = tile_ir::items(&module);
        Ok(self.find(&items, |item| item.name, wanted)?.text.to_owned())
    }

    fn extract_ptx(&self, ptx: String, function: Option<&str>) -> Result<String, Diagnostic> {
        let Some(name) = function else {
            return Ok(ptx);
        };
        let functions = ptx::symbols(&ptx).functions;
        let extent = self.find(&functions, |one| &one.name, name)?.extent.clone();
        Ok(format!("{}\n", &ptx[extent]))
    }

    fn find<'f, T>(
        &self,
        all: &'f [T],
        name_of: fn(&T) -> &str,
        wanted: &str,
    ) -> Result<&'f T, Diagnostic> {
        let spellings = [
            str::to_owned,
            name::demangle,
            name::without_parameters,
            name::identifier,
        ];
        for spell in spellings {
            if let Some(found) = all.iter().find(|one| spell(name_of(one)) == wanted) {
                return Ok(found);
            }
        }
        let (module, input) = match self.origin {
            CodeOrigin::Entry(entry) => (entry.label(), Some(entry.file.path.clone())),
            CodeOrigin::Cubin(_) => ("the result".to_owned(), None),
        };
        let message = format!("{module} has no function `{wanted}`");
        let error = Diagnostic::error(DiagnosticCode::NoMatch, message);
        Err(Diagnostic { input, ..error })
    }

    /// Runs nvdisasm once for these functions, unless its output is in the disk cache.
    fn disassemble(
        &self,
        functions: &[FunctionSymbol],
        flags: &[&str],
        context: ToolContext,
    ) -> Result<String, DisassemblyError> {
        // Without a list of symbols nvdisasm prints all functions, also those that have no symbol.
        let is_whole = functions.len() == self.functions()?.len();
        let symbols = functions.iter().map(|function| function.symbol_index);
        let symbols: Option<Vec<u32>> = symbols.collect();
        let symbols = symbols.filter(|_| !is_whole).unwrap_or_default();

        let key = match self.usage {
            CodeUsage::Scan => None,
            _ => Some(self.cache_key(context)?),
        };
        let key = key.map(|key| key.with(format!("{symbols:?} {flags:?}")));
        if let Some(((), cached)) = key.as_ref().and_then(CacheKey::load) {
            return Ok(text::decode(&cached));
        }
        let sass = nvdisasm::disassemble(self.bytes()?, self.arch()?, &symbols, flags, context)?;
        if let Some(key) = key.filter(|_| sass.len() <= MAX_CACHED_SIZE) {
            key.store(&(), sass.as_bytes());
        }
        Ok(sass)
    }

    /// Returns the cache key. Only the first nvdisasm is in it, as finding others outlasts a cache hit.
    fn cache_key(&self, context: ToolContext) -> Result<CacheKey, ReadError> {
        let first = context.toolchain.disassemblers().take(1);
        let key = first.fold(CacheKey::new("disassemble"), CacheKey::with_tool);
        Ok(key.with(self.bytes()?))
    }
}
