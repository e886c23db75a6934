//! The result of a compile or link, with its diagnostics.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::BuildRequest;
use crate::compile::CompiledSource;
use crate::compile::preview::KernelPreview;
use crate::engine::{ObjectComparison, ReplayVerdict};
use crate::explain::{self, KeptCall};
use crate::format::ptx;
use crate::inspect::CodeFile;
use crate::link::resolve::SymbolResolution;
use crate::link::{self, InputModule, LinkPlan, LinkedCode, OpenedInputs, PreparedLink};
use crate::model::instances::InstanceNames;
use crate::model::{
    Arch, CodeKind, Diagnostic, DiagnosticLocation, FunctionSymbol, Severity, Version, name, text,
};
use crate::platform::RealPath;
use crate::project::{CompileMode, GencodeTargets, UnappliedOption};
use crate::source::{self, ScannedSource};
use crate::toolkit::{VersionedTool, architectures_of};

pub(crate) struct BuildOutput {
    pub request: BuildRequest,
    pub(in crate::engine) steps: BuildSteps,
    /// The linker of a link, or the compiler of a compile.
    pub tool: ToolRelease,
    pub arch: Arch,
    /// Why that architecture was chosen, if the user named none.
    pub arch_reason: Option<String>,
    /// The architectures for which a build's device link was checked, this one among them.
    pub arch_verdicts: Vec<ArchVerdict>,
    /// The cubin, which is present only if there is no error.
    pub product: Option<Arc<LinkedCode>>,
    pub resolution: SymbolResolution,
    /// The symbols that the link needs and that no input defines.
    pub unresolved: HashSet<String>,
    pub kept_calls: Vec<KeptCall>,
    /// The diagnostics, with errors first.
    pub diagnostics: Vec<Diagnostic>,
    /// Everything that NVIDIA's tools printed.
    pub log: String,
    pub elapsed: Duration,
    /// How the code compares with the build's own object, if it is from a build.
    pub object_comparison: Option<ObjectComparison>,
    /// How the code compares with what a recorded program got.
    pub replay: Option<ReplayVerdict>,
    /// If set, only the previewed kernel is up to date, and nvcc has not compiled it yet.
    pub preview: Option<Arc<KernelPreview>>,
}

#[derive(Clone, Copy)]
pub(crate) struct ArchVerdict {
    pub arch: Arch,
    pub is_linked: bool,
}

/// The intermediate results behind a [`BuildOutput`].
#[derive(Clone)]
pub(in crate::engine) enum BuildSteps {
    /// The compile is `None` if its source could not be read.
    Compile(Arc<OpenedInputs>, Option<Arc<CompiledSource>>),
    Link(Arc<PreparedLink>),
}

/// One of NVIDIA's tools, shown as in `nvJitLink 13.5`.
#[derive(Clone)]
pub(crate) struct ToolRelease {
    pub name: &'static str,
    pub library: VersionedTool,
}

impl ToolRelease {
    /// An interpreter that has not run has not told its version.
    pub(super) const UNKNOWN_VERSION: Version = Version::new(0, 0);
    /// Triton brings its own ptxas, and is taken to know the architectures of this CUDA release.
    pub(super) const ASSUMED_CUDA: Version = Version::new(13, 0);

    pub fn architectures(&self) -> Vec<Arch> {
        match self.library.architectures() {
            none if none.is_empty() => architectures_of(Self::ASSUMED_CUDA),
            known => known,
        }
    }
}

impl fmt::Display for ToolRelease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.library.version {
            Self::UNKNOWN_VERSION => f.write_str(self.name),
            version => write!(f, "{} {version}", self.name),
        }
    }
}

impl BuildOutput {
    /// Creates an output that has the compilers' logs but no code yet.
    pub(in crate::engine) fn new(
        request: BuildRequest,
        steps: BuildSteps,
        tool: ToolRelease,
        arch: Arch,
    ) -> Self {
        let mut output = Self {
            request,
            steps,
            tool,
            arch,
            arch_reason: None,
            arch_verdicts: Vec::new(),
            product: None,
            resolution: SymbolResolution::default(),
            unresolved: HashSet::new(),
            kept_calls: Vec::new(),
            diagnostics: Vec::new(),
            log: String::new(),
            elapsed: Duration::ZERO,
            object_comparison: None,
            replay: None,
            preview: None,
        };
        let logs = output.sources().iter().map(|source| source.log.trim_end());
        let logs = logs.filter(|log| !log.is_empty());
        output.log = logs.flat_map(|log| [log, "\n"]).collect();
        output
    }

    /// Returns `None` for a compile.
    pub fn link(&self) -> Option<&PreparedLink> {
        match &self.steps {
            BuildSteps::Compile(..) => None,
            BuildSteps::Link(prepared) => Some(prepared),
        }
    }

    /// Returns `None` for a compile.
    pub fn plan(&self) -> Option<&LinkPlan> {
        Some(&self.link()?.plan)
    }

    /// Returns `None` for a link.
    pub fn compiled(&self) -> Option<&CompiledSource> {
        self.sources().first().filter(|_| self.is_compile())
    }

    pub fn is_compile(&self) -> bool {
        self.link().is_none()
    }

    pub fn is_lto(&self) -> bool {
        self.plan().is_some_and(|plan| plan.lto)
    }

    pub fn sources(&self) -> &[CompiledSource] {
        match &self.steps {
            BuildSteps::Compile(_, Some(compiled)) => std::slice::from_ref(compiled),
            BuildSteps::Compile(_, None) => &[],
            BuildSteps::Link(prepared) => &prepared.compiled,
        }
    }

    pub fn modules(&self) -> &[InputModule] {
        match &self.steps {
            BuildSteps::Compile(inputs, _) => &inputs.modules,
            BuildSteps::Link(prepared) => &prepared.plan.modules,
        }
    }

    pub fn files(&self) -> &[Arc<CodeFile>] {
        match &self.steps {
            BuildSteps::Compile(inputs, _) => &inputs.files,
            BuildSteps::Link(prepared) => &prepared.plan.files,
        }
    }

    /// Returns a request that repeats this build, with the same architecture and input contents.
    pub fn request_as_read(&self) -> BuildRequest {
        let mut request = self.request.for_arch(Some(self.arch));
        link::pin_inputs(&mut request.set, self.sources(), self.files());
        request
    }

    /// Returns whether there is a cubin and no error.
    pub fn is_successful(&self) -> bool {
        self.product.is_some()
    }

    /// Returns whether a compile failed, which includes a link that stopped at a source's errors.
    pub fn has_failed_to_compile(&self) -> bool {
        let has_broken_source = self.sources().iter().any(CompiledSource::has_failed);
        !self.is_successful() && (self.is_compile() || has_broken_source)
    }

    pub fn verdict(&self) -> &'static str {
        match (self.is_successful(), self.is_compile()) {
            (true, true) => "compiled",
            (true, false) => "linked",
            _ if self.has_failed_to_compile() => "compile failed",
            _ => "link failed",
        }
    }

    /// Lists the architectures that have the same verdict as this output.
    pub fn verdict_archs(&self) -> String {
        let mut alike = self.arch_verdicts.clone();
        alike.retain(|verdict| verdict.is_linked == self.is_successful());
        match alike.is_empty() {
            true => self.arch.to_string(),
            false => text::list(alike.iter().map(|verdict| verdict.arch), 12),
        }
    }

    /// Returns the compilation mode, or `None` for a link whose sources are not from a build.
    pub fn mode(&self) -> Option<CompileMode> {
        let first = self.request.set.commands().next().map(|first| first.mode);
        match self.plan() {
            None => self.compiled().map(|source| source.command.mode).or(first),
            Some(plan) if plan.lto => first.and(Some(CompileMode::Lto)),
            Some(_) => first.and(Some(CompileMode::Relocatable)),
        }
    }

    /// Returns the architectures of the build, if the code is from one.
    pub fn build_targets(&self) -> Option<&GencodeTargets> {
        let set = self.plan().map_or(&self.request.set, |plan| &plan.set);
        link::build_targets(set, self.modules())
    }

    /// Returns whether the cubin already has line information for every source.
    pub fn has_source_lines(&self) -> bool {
        let mut forms = self
            .modules()
            .iter()
            .filter_map(|module| module.compile_target);
        !self.sources().is_empty() && forms.all(|form| form.kind == CodeKind::Sass)
    }

    /// Returns the functions of the cubin, or an empty list if there is no cubin.
    pub fn functions(&self) -> &[FunctionSymbol] {
        self.product.as_ref().map_or(&[], |code| &code.functions)
    }

    /// Returns the PTX that was assembled or, for a link without LTO, the PTX of the inputs.
    pub fn ptx(&self) -> String {
        match self.product.as_ref().and_then(|code| code.ptx.as_deref()) {
            Some(ptx) => ptx.to_owned(),
            None => self
                .link()
                .map(PreparedLink::inputs_ptx)
                .unwrap_or_default(),
        }
    }

    pub fn function_ptx(&self, name: &str) -> Option<String> {
        let text = self.ptx();
        let mut functions = ptx::symbols(&text).functions.into_iter();
        let function = functions.find(|function| function.name == name)?;
        Some(format!("{}\n", &text[function.extent]))
    }

    /// Finds the definition of a function in the sources and headers, by its name.
    pub fn definition_of(&self, symbol: &str) -> Option<DiagnosticLocation> {
        for (compiled, reply) in self.python_replies() {
            let mut instances = reply.module.iter().flat_map(|module| &module.instances);
            let instance = instances.find(|instance| instance.symbol == symbol);
            let kernel = match instance {
                Some(instance) => reply.kernel(instance.kernel_name()),
                None => reply.kernel(&name::identifier(symbol)),
            };
            if let Some(kernel) = kernel {
                return Some(explain::location_of_python_kernel(compiled, kernel));
            }
        }
        let mut texts = self.sources().iter().flat_map(|compiled| compiled.texts());
        texts.find_map(|(path, text)| source::definition_in(path, text, symbol))
    }

    /// Groups the functions by template, with the names that the sources give their parameters.
    pub fn instance_names(&self) -> InstanceNames {
        let names = InstanceNames::of_symbols(self.functions().iter().map(|it| &*it.name));
        let mut texts = BTreeMap::new();
        texts.extend(self.sources().iter().flat_map(|compiled| compiled.texts()));
        let texts: Vec<&str> = texts.into_values().collect();
        let parameters = source::template_parameters(&texts, &names.templates());
        names.with_parameters(Arc::new(parameters))
    }

    /// Returns the first compiled kernel that this source or header appears to define.
    pub fn first_kernel_of(&self, file: &Path) -> Option<String> {
        let kernels = ScannedSource::new(self.text_of(file)?).kernels();
        let mut by_identifier = HashMap::new();
        for function in self.functions() {
            let identifier = name::identifier(&function.name);
            by_identifier.entry(identifier).or_insert(&function.name);
        }
        let mut defined = kernels.iter().flat_map(|kernel| &kernel.names);
        defined.find_map(|name| by_identifier.get(name).map(ToString::to_string))
    }

    /// Returns the text that a source or header had when this output was built.
    pub fn text_of(&self, path: &Path) -> Option<&str> {
        let previewed = self.preview.iter().flat_map(|preview| &preview.texts);
        let previewed = previewed.map(|(path, text)| (path.as_path(), text.as_str()));
        let compiled = self.sources().iter().flat_map(|compiled| compiled.texts());
        let real = path.real_path().ok();
        let mut texts = previewed.chain(compiled);
        let (_, text) = texts.find(|&(other, _)| {
            let may_be_alias = other.file_name() == path.file_name() && real.is_some();
            other == path || (may_be_alias && other.real_path().ok() == real)
        })?;
        Some(text)
    }

    /// Lists the options of the build that were not applied, without duplicates.
    pub fn unapplied(&self) -> Vec<UnappliedOption> {
        let links = self.request.set.device_link.iter();
        let of_link = links.flat_map(|link| &link.unapplied);
        let commands = self.sources().iter().map(|source| &source.command);
        let of_sources = commands.flat_map(|command| &command.unapplied);
        let mut seen = HashSet::new();
        let mut all: Vec<_> = of_sources.chain(of_link).cloned().collect();
        all.retain(|unapplied| seen.insert(unapplied.option.clone()));
        all
    }

    pub fn count(&self, severity: Severity) -> usize {
        let diagnostics = self.diagnostics.iter();
        diagnostics.filter(|one| one.severity == severity).count()
    }
}
