//! Compiles one kernel of a source, as a preview while nvcc is still compiling all of it.
//!
//! A preview is made from a part of the source, so it can be wrong. Code that shows a preview must
//! mark it as one, and check it against nvcc's output.

mod slice;
mod with_nvcc;
mod with_nvrtc;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, PoisonError};

use regex::Regex;

use super::CompiledSource;
use crate::model::{NoPreview, PreviewMethod, name};
use crate::platform::RealPath;
use crate::store::{self, CacheKey};
use crate::toolkit::{CompilerOutput, ToolContext};

/// The demangler writes `&f(float)` where C++ has `&f`.
static ADDRESS_OF_FUNCTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(&[\w:]+)\([^()]*\)").expect("the pattern is valid"));

/// Matches the parts of a demangled name that C++ leaves out.
static UNWRITTEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\(anonymous namespace\)::|\[abi:\w+\]").expect("the pattern is valid")
});

/// The sources and kernels that nvcc could compile alone and NVRTC could not. Trying NVRTC again
/// would only hold up their next preview.
static NEEDS_NVCC: Mutex<BTreeSet<(PathBuf, String)>> = Mutex::new(BTreeSet::new());

/// The kernel to preview, and the last compile of its source.
#[derive(Clone, Copy)]
pub(crate) struct KernelPreviewRequest<'a> {
    pub earlier: &'a CompiledSource,
    /// The kernel's mangled name.
    pub kernel: &'a str,
    /// Whether any kernel of the source used dynamic shared memory when it was last compiled.
    pub uses_dynamic_shared: bool,
    /// Whether the real build leaves a core idle. Without one, only NVRTC's short compile is tried.
    pub has_free_core: bool,
}

pub(crate) struct KernelPreview {
    pub kernel: String,
    pub method: PreviewMethod,
    /// A cubin with this kernel, and with line information.
    pub cubin: Vec<u8>,
    pub log: String,
    /// The source, and then its headers, as they were read.
    pub texts: Vec<(PathBuf, String)>,
}

fn disabled_key(source: &Path, method: PreviewMethod) -> CacheKey {
    let real = source.real_path().unwrap_or_else(|_| source.to_owned());
    let key = CacheKey::new("preview differed").with(format!("{method:?}"));
    key.with(real.as_os_str().as_encoded_bytes())
}

impl KernelPreviewRequest<'_> {
    /// Compiles the kernel from the source as it is now, by the fastest method that works.
    pub fn preview(self, context: ToolContext) -> Result<KernelPreview, NoPreview> {
        if let Some(preview) = self.with_nvrtc(context) {
            return Ok(preview);
        }
        let preview = self.with_excerpt(context)?;
        let mut known = NEEDS_NVCC.lock().unwrap_or_else(PoisonError::into_inner);
        known.insert((self.source().to_owned(), self.kernel.to_owned()));
        Ok(preview)
    }

    fn needs_nvcc(self) -> bool {
        let known = NEEDS_NVCC.lock().unwrap_or_else(PoisonError::into_inner);
        known.contains(&(self.source().to_owned(), self.kernel.to_owned()))
    }

    pub fn source(&self) -> &Path {
        &self.earlier.file.path
    }

    fn is_disabled(self, method: PreviewMethod) -> bool {
        disabled_key(self.source(), method).load::<()>().is_some()
    }

    /// Returns the kernel's name as C++ spells it, with its template arguments.
    fn instance(self) -> Result<String, NoPreview> {
        let instance = name::without_parameters(self.kernel);
        let instance = UNWRITTEN.replace_all(&instance, "");
        match instance.contains(")::") || instance.contains(['{', '#']) {
            true => Err(NoPreview::LocalType),
            false => Ok(ADDRESS_OF_FUNCTION.replace_all(&instance, "$1").to_string()),
        }
    }

    /// Reads the files of the last compile again.
    fn current_texts(self) -> Vec<(PathBuf, String)> {
        let read = |(path, _): (&Path, &str)| {
            (path.to_owned(), store::read_text(path).unwrap_or_default())
        };
        self.earlier.texts().map(read).collect()
    }

    fn preview_of(
        self,
        method: PreviewMethod,
        compilation: CompilerOutput,
        texts: Vec<(PathBuf, String)>,
    ) -> Option<KernelPreview> {
        Some(KernelPreview {
            kernel: self.kernel.to_owned(),
            method,
            cubin: compilation.output?,
            log: compilation.log,
            texts,
        })
    }
}

impl KernelPreview {
    /// Turns this method off for this source, also in later runs.
    pub fn disable_for_source(&self) {
        if let Some((source, _)) = self.texts.first() {
            disabled_key(source, self.method).store(&(), &[]);
        }
    }
}
