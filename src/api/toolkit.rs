//! Finds NVIDIA's tools, and configures how they are run.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::{Diagnostic, Error};
use crate::model::{self, CancelToken, DiagnosticCode};
use crate::store;
use crate::toolkit::install::ToolkitInstall;
use crate::toolkit::{self, ToolContext, ToolLimits, Toolchain, ToolkitChoice, packages};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

/// From now on, runs each compile and each link in a child process of its own.
///
/// Call it first thing in `main`. A child is your program started again with a hidden argument, and
/// in it this function does the work and never returns. No `fatscope` binary is involved.
///
/// Without it, NVIDIA's libraries run in your process, and these are the risks:
///
/// - A crash of theirs is your crash, and a hang has no time limit. fatscope checks the inputs and
///   gives each link a new thread, which avoids the crashes that we know of.
/// - nvJitLink reports a few errors only on your standard error, and returns success. fatscope finds
///   them by itself, except a wrong prototype where an input holds SASS and no PTX.
/// - The libraries stay loaded, at about 100 MB each.
///
/// With it, successful results are also cached on disk, in the `fatscope` program's cache folder.
///
/// ```standalone_crate
/// use fatscope::{Linker, Program, Toolkit};
///
/// fn main() -> Result<(), Box<dyn std::error::Error>> {
///     fatscope::isolate();
///
///     let toolkit = Toolkit::find()?;
/// #   let toolkit = Toolkit::install("13.5", "target/tmp/data/fatscope/toolkits")?;
///     let toolkit = toolkit.timeout(std::time::Duration::from_secs(60));
///     let kernel = Program::new("k.cu", "__global__ void k(int *p) { *p = 1; }");
///     let result = Linker::new(&toolkit).program(kernel).link("sm_90".parse()?)?;
///     assert!(result.is_linked());
///     Ok(())
/// }
/// ```
pub fn isolate() {
    toolkit::enable_workers();
    // Only workers capture the errors on standard error, so only their results are safe to cache.
    store::enable_cache();
}

/// NVIDIA's linker and compilers. Finding them takes a moment, so create this once and clone it.
#[derive(Clone)]
pub struct Toolkit {
    pub(crate) toolchain: Arc<Toolchain>,
    pub(crate) limits: ToolLimits,
}

impl Toolkit {
    /// Finds the toolkit that `FATSCOPE_TOOLKIT` names, or else the newest on this machine.
    ///
    /// It is not an error if there is none, because the driver's linker needs no toolkit.
    pub fn find() -> Result<Self, Error> {
        Self::named(std::env::var_os("FATSCOPE_TOOLKIT").unwrap_or_default())
    }

    /// Finds a toolkit by its root, conda prefix or pip target folder, or by a version like `12.4`.
    pub fn named(folder_or_version: impl AsRef<Path>) -> Result<Self, Error> {
        let toolchain = Toolchain::find(&ToolkitChoice::from(folder_or_version.as_ref()));
        Ok(Self {
            toolchain: Arc::new(toolchain.map_err(Error::tool)?),
            limits: ToolLimits::new(CancelToken::default(), DEFAULT_TIMEOUT),
        })
    }

    /// Installs a release such as `13.5` under `folder`, unless it is there, as `fatscope setup` does.
    ///
    /// This runs pip or uv, downloads up to 250 MB, and implies that you accept NVIDIA's licence.
    pub fn install(release: &str, folder: impl AsRef<Path>) -> Result<Self, Error> {
        let failure = |cause: &dyn fmt::Display| {
            let diagnostic =
                model::Diagnostic::error(DiagnosticCode::MissingTool, cause.to_string());
            Error::Tool(Box::new(Diagnostic::of(&diagnostic)))
        };
        let release = packages::release(Some(release)).map_err(|error| failure(&error))?;
        let folder = std::path::absolute(folder).map_err(|error| failure(&error))?;
        let installation = ToolkitInstall::under(&folder, release);
        if !installation.is_complete() {
            let installed = installation.run(&CancelToken::default(), &|_| {});
            installed.map_err(|error| failure(&error))?;
        }
        Self::named(&installation.folder)
    }

    /// Limits each run of a tool, which by default may take five minutes. It needs [`isolate`].
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.limits.timeout = timeout;
        self
    }

    pub(crate) fn context(&self) -> ToolContext<'_> {
        ToolContext::quiet(&self.toolchain, &self.limits)
    }
}

impl fmt::Debug for Toolkit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let root = self.toolchain.primary().map(|toolkit| &toolkit.root);
        f.debug_tuple("Toolkit").field(&root).finish()
    }
}
