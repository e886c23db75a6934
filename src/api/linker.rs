//! A link set, and its results by architecture.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{Error, LinkOption, LinkResult, LinkResults, ObjectCode, Program, Toolkit};
use crate::engine::{self, BuildOptions, BuildRequest};
use crate::model::options::ToolOption;
use crate::model::{Arch, Backend, DiagnosticCode};
use crate::project::{LinkSet, SetInput};
use crate::toolkit::nvfatbin;

/// Links any mix of compiled code and sources for any architecture. It needs no GPU and no context.
///
/// LTO is on if an input has LTO-IR or is a source. Each architecture is linked once: later calls
/// give the same result, until the set is changed.
///
/// ```
/// use fatscope::{LinkResults, Linker, Program, Toolkit};
///
/// let toolkit = Toolkit::find()?;
/// # let toolkit = Toolkit::install("13.5", "target/tmp/data/fatscope/toolkits")?;
/// let kernel = Program::new("fill.cu", "__global__ void fill(int *p) { *p = 7; }");
/// let linker = Linker::new(&toolkit).program(kernel).option("maxrregcount", "32")?;
/// let (ampere, hopper) = ("sm_80".parse()?, "sm_90".parse()?);
/// assert_eq!(linker.fatbin(&[ampere, hopper])?.entries().len(), 2);
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("fill.zip");
/// linker.results().save(&path)?;
/// let loaded = LinkResults::load(&path)?;
/// assert_eq!(loaded.get(hopper), Some(&linker.link(hopper)?));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Linker {
    toolkit: Toolkit,
    set: LinkSet,
    results: Mutex<LinkResults>,
}

impl Linker {
    /// Creates a linker with no inputs.
    pub fn new(toolkit: &Toolkit) -> Self {
        Self {
            toolkit: toolkit.clone(),
            set: LinkSet::default(),
            results: Mutex::default(),
        }
    }

    /// Adds compiled code. From a fatbin or an object, the entry that best fits the target is used.
    #[must_use]
    pub fn code(self, code: ObjectCode) -> Self {
        self.changed(|set| set.inputs.push(SetInput::in_memory(code.file)))
    }

    /// Adds a source, which is compiled for each target with its own options on top of the link's.
    #[must_use]
    pub fn program(self, program: Program) -> Self {
        let mut input = SetInput {
            options: program.options,
            ..SetInput::in_memory(program.file)
        };
        if let Some(held) = &mut input.memory {
            held.given_headers = program.headers;
        }
        self.changed(|set| set.inputs.push(input))
    }

    /// Turns link-time optimization on or off.
    #[must_use]
    pub fn lto(self, on: bool) -> Self {
        self.changed(|set| set.lto = Some(on))
    }

    /// Chooses the linker. The driver's linker uses the first GPU's primary context.
    #[must_use]
    pub fn backend(self, backend: Backend) -> Self {
        self.changed(|set| set.backend = backend)
    }

    /// Sets an option, or appends a value to an option that may be repeated.
    #[must_use]
    pub fn with(self, option: impl Into<LinkOption>) -> Self {
        let (name, value) = option.into().name_and_value();
        self.option(name, &value)
            .expect("a typed option is a known one")
    }

    /// Sets a compiler or linker option of `fatscope link` by its long name, such as `maxrregcount`.
    ///
    /// A switch takes `"true"` or `"false"`. An option that may be repeated gets one more value.
    pub fn option(mut self, name: &str, value: &str) -> Result<Self, Error> {
        let added = self.set.options.add(ToolOption::all(), name, value);
        added.map_err(Error::Option)?;
        Ok(self.changed(|_| {}))
    }

    fn changed(mut self, change: impl FnOnce(&mut LinkSet)) -> Self {
        change(&mut self.set);
        self.results = Mutex::default();
        self
    }

    /// A failed link is an `Ok` result with diagnostics. `Err` means that no linker could be run.
    pub fn link(&self, arch: Arch) -> Result<LinkResult, Error> {
        if let Some(known) = self.cache().get(arch) {
            return Ok(known.clone());
        }
        let set = LinkSet {
            arch: Some(arch),
            ..self.set.clone()
        };
        let request = BuildRequest::link(set);
        let context = self.toolkit.context();
        let output =
            engine::build(&request, BuildOptions::default(), context).map_err(Error::tool)?;
        let result = LinkResult::of(&output, context).map_err(Error::tool)?;
        // These failures may be temporary, so they are not cached.
        let transient = [
            DiagnosticCode::ToolCrashed,
            DiagnosticCode::ToolTimedOut,
            DiagnosticCode::MissingTool,
        ];
        let mut codes = output.diagnostics.iter().map(|d| d.code);
        if !codes.any(|code| transient.contains(&code)) {
            self.cache().insert(result.clone());
        }
        Ok(result)
    }

    /// Links for each architecture, and packs the cubins with nvFatbin.
    pub fn fatbin(&self, architectures: &[Arch]) -> Result<ObjectCode, Error> {
        let mut results = LinkResults::default();
        for &arch in architectures {
            results.insert(self.link(arch)?);
        }
        let mut cubins = Vec::new();
        for result in results.iter() {
            cubins.push((result.arch(), result.cubin()?));
        }
        let bytes = nvfatbin::pack(&self.toolkit.toolchain, &cubins, &self.toolkit.limits);
        ObjectCode::from_fatbin(("linked.fatbin", bytes.map_err(Error::tool)?))
    }

    /// Returns the results of every architecture that has been linked so far.
    pub fn results(&self) -> LinkResults {
        self.cache().clone()
    }

    fn cache(&self) -> MutexGuard<'_, LinkResults> {
        self.results.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
