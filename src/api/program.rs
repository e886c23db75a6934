//! A source with its options.

use std::fmt;
use std::path::{Component, Path};
use std::sync::Arc;

use super::{CompileOption, Diagnostic, Error, ObjectCode, Toolkit};
use crate::compile::{self, CompileGoal, CompiledSource};
use crate::engine::SystemLookup;
use crate::explain;
use crate::inspect::{self, CodeFile, ReadError};
use crate::model::options::ToolOption;
use crate::model::{Arch, FileKind, OptionValues};
use crate::project::{CompileCommand, InMemoryHeaders};
use crate::toolkit::ToolContext;
use crate::toolkit::linker::OutputKind;

/// CUDA C++ with its options. Compile it, or hand it to a [`Linker`](crate::Linker) as it is.
///
/// NVRTC compiles it, or nvcc if it has host code. The code is always relocatable.
///
/// ```
/// use fatscope::{FileKind, Program, Toolkit};
///
/// let toolkit = Toolkit::find()?;
/// # let toolkit = Toolkit::install("13.5", "target/tmp/data/fatscope/toolkits")?;
/// let program = Program::new("scale.cu", "__device__ float scale(float x) { return K * x; }")
///     .option("define", "K=3")?
///     .option("use-fast-math", "true")?;
///
/// let code = program.to_cubin(&toolkit, "sm_90".parse()?)?;
/// assert_eq!(code.kind(), FileKind::Cubin);
/// assert_eq!(code.functions()?[0].demangled(), "scale(float)");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Program {
    pub(crate) file: Arc<CodeFile>,
    pub(crate) options: OptionValues,
    pub(crate) headers: InMemoryHeaders,
}

impl Program {
    /// Creates a program from text. Quoted includes are resolved as if `name` were its path.
    pub fn new(name: impl AsRef<Path>, source: impl Into<String>) -> Self {
        Self::of(CodeFile::source(name.as_ref(), source.into().into_bytes()))
    }

    /// Reads the source now. Its headers are read when it is compiled.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let (file, _) = inspect::load(path.as_ref()).map_err(|error| Error::input(&error))?;
        if file.kind != FileKind::Source {
            return Err(Error::WrongKind {
                name: file.path.display().to_string(),
                expected: FileKind::Source,
                found: file.kind,
            });
        }
        Ok(Self::of(file))
    }

    fn of(file: CodeFile) -> Self {
        Self {
            file: Arc::new(file),
            options: OptionValues::default(),
            headers: InMemoryHeaders::new(),
        }
    }

    /// Sets an option, or appends a value to an option that may be repeated.
    #[must_use]
    pub fn with(self, option: CompileOption) -> Self {
        let (name, value) = option.name_and_value();
        self.option(name, &value)
            .expect("a typed option is a known one")
    }

    /// Adds an in-memory header, which `#include` finds under `name` before any file.
    ///
    /// The name is a relative path with no `..` in it.
    pub fn header(mut self, name: &str, text: impl Into<String>) -> Result<Self, Error> {
        let mut parts = Path::new(name).components();
        if name.is_empty() || !parts.all(|part| matches!(part, Component::Normal(_))) {
            return Err(Error::Option(format!(
                "`{name}` is not a valid header name: use a relative path without `..`"
            )));
        }
        self.headers.insert(name.to_owned(), text.into());
        Ok(self)
    }

    /// Instantiates a template kernel, such as `gemm<float, 128>`.
    ///
    /// [`ObjectCode::lowered_name`] then gives its symbol.
    #[must_use]
    pub fn name_expression(self, expression: &str) -> Self {
        self.option("instantiate", expression)
            .expect("it takes any text")
    }

    /// Sets an option of `fatscope compile` by its long name, such as `define`, `include` or `std`.
    ///
    /// A switch takes `"true"` or `"false"`. An option that may be repeated gets one more value.
    pub fn option(mut self, name: &str, value: &str) -> Result<Self, Error> {
        let added = self.options.add(ToolOption::for_compiling(), name, value);
        added.map_err(Error::Option)?;
        Ok(self)
    }

    /// Compiles to PTX.
    pub fn to_ptx(&self, toolkit: &Toolkit, arch: Arch) -> Result<ObjectCode, Error> {
        self.to_code(toolkit, arch, OutputKind::Ptx)
    }

    /// Compiles to LTO-IR. Before CUDA 12.9, nvcc wraps it in a fatbin.
    pub fn to_lto_ir(&self, toolkit: &Toolkit, arch: Arch) -> Result<ObjectCode, Error> {
        self.to_code(toolkit, arch, OutputKind::LtoIr)
    }

    /// Compiles to a relocatable cubin.
    pub fn to_cubin(&self, toolkit: &Toolkit, arch: Arch) -> Result<ObjectCode, Error> {
        self.to_code(toolkit, arch, OutputKind::Cubin)
    }

    fn to_code(
        &self,
        toolkit: &Toolkit,
        arch: Arch,
        output: OutputKind,
    ) -> Result<ObjectCode, Error> {
        let compiled = self.compile(arch, output, toolkit.context());
        let compiled = compiled.map_err(|error| Error::input(&error))?;
        if let Some(bytes) = compiled.output {
            let extension = match output {
                OutputKind::Cubin => "cubin",
                OutputKind::Ptx => "ptx",
                OutputKind::LtoIr => "ltoir",
            };
            let name = self.file.path.with_extension(extension);
            let mut code = ObjectCode::detect((name.display().to_string(), bytes))?;
            let expressions = compiled.command.options.values("instantiate");
            code.lowered = expressions.iter().cloned().zip(compiled.lowered).collect();
            return Ok(code);
        }
        let diagnostics = explain::explain_compilation(&compiled, &SystemLookup(toolkit.context()));
        match compiled.failure {
            Some(failure) if !diagnostics.iter().any(|d| d.location.is_some()) => {
                Err(Error::tool(failure))
            }
            _ => Err(Error::Compile {
                name: self.file.path.display().to_string(),
                diagnostics: diagnostics.iter().map(Diagnostic::of).collect(),
                log: compiled.log,
            }),
        }
    }

    fn compile(
        &self,
        arch: Arch,
        output: OutputKind,
        context: ToolContext,
    ) -> Result<CompiledSource, ReadError> {
        let linker = context.toolchain.nvjitlink().ok();
        let goal = CompileGoal {
            linker: linker.as_ref(),
            ..CompileGoal::new(arch, output)
        };
        let mut command = CompileCommand::standalone(&self.file.path).overlaid(&self.options);
        command.given_headers.clone_from(&self.headers);
        let mut compiled = compile::compile(&self.file, &command, goal, context)?;
        if let Some(text) = compiled
            .output
            .as_mut()
            .filter(|_| output == OutputKind::Ptx)
        {
            text.pop_if(|last| *last == 0);
        }
        Ok(compiled)
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program")
            .field("name", &self.file.path)
            .field("options", &self.options)
            .finish_non_exhaustive()
    }
}
