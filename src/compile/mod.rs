//! Compiling one source to relocatable code: with NVRTC, or with nvcc if it has host code.

mod includes;
mod job;

use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use regex::Regex;

use crate::inspect::{CodeFile, Fault};
use crate::model::{Arch, Options};
use crate::toolkit::linker::Output;
use crate::toolkit::nvrtc::Compilation;
use crate::toolkit::{Context, Linker, ToolError};
use job::Job;

/// NVRTC's complaints that nvcc may not share: a header that it lacks or that refuses it, or a
/// name that nvcc declares unasked.
static WORTH_TRYING_NVCC: LazyLock<Regex> = LazyLock::new(|| {
    let macros = r"M_[A-Z0-9_]+|INFINITY|NAN|NULL|HUGE_VALF?|[A-Z]+_(MAX|MIN|EPSILON)";
    let types = r"u?int(8|16|32|64|ptr)_t|uint|ushort|ulong|cuda[A-Z]\w+";
    let undefined = format!(r#"identifier "({macros}|{types})" is undefined"#);
    let standard_library = r#"namespace "std" has no member|must be a class or namespace name"#;
    let headers = r"(could not|cannot) open source file|#error directive.*(NVRTC|RTC)";
    Regex::new(&format!("{undefined}|{standard_library}|{headers}")).expect("the pattern is valid")
});

/// What to make of a source.
#[derive(Clone, Copy)]
pub(crate) struct Goal<'a> {
    pub arch: Arch,
    pub output: Output,
    /// The linker that has to read it, if that is known.
    pub linker: Option<&'a Linker>,
}

pub(crate) struct Compiled {
    pub file: Arc<CodeFile>,
    pub text: String,
    pub arch: Arch,
    /// The user's own headers, with their text.
    pub headers: Vec<(PathBuf, String)>,
    /// Such as `NVRTC 13.4`.
    pub compiler: String,
    pub used_nvcc: bool,
    /// `None` if it did not compile. An nvcc before 12.9 puts LTO-IR into a fatbin.
    pub output: Option<Vec<u8>>,
    pub log: String,
    /// The toolkit's header folders.
    pub system_folders: Vec<PathBuf>,
    /// Why a compiler that was needed gave no answer.
    pub failure: Option<ToolError>,
}

/// Whether NVRTC's log says that the source has host code.
pub(crate) fn needs_host_compiler(log: &str) -> bool {
    log.contains("allowed in JIT mode")
}

/// Fails only if the source cannot be read.
pub(crate) fn compile(
    file: &Arc<CodeFile>,
    options: &Options,
    goal: Goal,
    context: Context,
) -> Result<Compiled, Fault> {
    let text = file.text()?;
    let job = Job::new(file, &text, options, goal, context);
    let compiler = context.toolchain.compiler_for(goal.linker);
    let mut compiled = Compiled {
        file: Arc::clone(file),
        text: text.clone(),
        arch: goal.arch,
        headers: job.header_texts(),
        compiler: String::new(),
        used_nvcc: false,
        output: None,
        log: String::new(),
        system_folders: compiler.iter().flat_map(|c| c.includes.clone()).collect(),
        failure: None,
    };
    let mut reported = compiled.take(compiler.and_then(|compiler| job.with_nvrtc(&compiler)));
    let log = &compiled.log;
    if compiled.output.is_none() && (needs_host_compiler(log) || WORTH_TRYING_NVCC.is_match(log)) {
        context.stage(format!("compiling {} with nvcc", file.path.display()));
        let attempt = job.with_nvcc();
        compiled.used_nvcc = attempt.is_ok();
        reported = compiled.take(attempt);
    }
    job.announce_headers(reported);
    Ok(compiled)
}

impl Compiled {
    /// Returns the headers that the compiler reported.
    fn take(&mut self, attempt: Result<(String, Compilation), ToolError>) -> Vec<PathBuf> {
        match attempt {
            Ok((compiler, compilation)) => {
                self.compiler = compiler;
                self.output = compilation.output;
                self.log = compilation.log;
                compilation.headers
            }
            Err(failure) => {
                self.failure = Some(failure);
                Vec::new()
            }
        }
    }
}
