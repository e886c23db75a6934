//! Compiling one source for a link: with NVRTC, or with nvcc if it has host code.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::SystemTime;

use regex::Regex;

use super::cache::Key;
use super::includes::{self, Includes};
use super::options::COMPILER_OPTIONS;
use super::{Context, Options, Plan, Progress};
use crate::inspect::Stamp;
use crate::model::text;
use crate::toolkit::nvrtc::{self, Compilation, Program};
use crate::toolkit::{ToolError, nvcc};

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

pub(crate) struct Compiled {
    /// The index of the source in the plan's modules.
    pub module: usize,
    pub text: String,
    /// The user's own headers, with their text.
    pub headers: Vec<(PathBuf, String)>,
    /// Such as `NVRTC 13.4`.
    pub compiler: String,
    pub used_nvcc: bool,
    /// LTO-IR, or PTX with LTO off. `None` if it did not compile.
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

pub(super) fn compile(plan: &Plan, module: usize, text: String, context: Context) -> Compiled {
    let path = &plan.modules[module].file.path;
    let started = SystemTime::now();
    let options = plan.set.options_for(path);
    let includes = includes::scan(path, &text, &options);
    (context.observer)(Progress::Read(includes.stamps.clone()));

    let job = Job {
        plan,
        path,
        options,
        started,
        includes: &includes,
        context,
    };
    let mut compiled = Compiled {
        module,
        text,
        headers: includes
            .headers
            .iter()
            .map(|header| (header.path.clone(), header.text.clone()))
            .collect(),
        compiler: String::new(),
        used_nvcc: false,
        output: None,
        log: String::new(),
        system_folders: (context.toolchain.compiler().into_iter())
            .flat_map(|compiler| compiler.includes)
            .collect(),
        failure: None,
    };
    let mut reported = compiled.take(job.with_nvrtc(&compiled.text));
    let log = &compiled.log;
    if compiled.output.is_none() && (needs_host_compiler(log) || WORTH_TRYING_NVCC.is_match(log)) {
        context.stage(format!("compiling {} with nvcc", path.display()));
        let attempt = job.with_nvcc(&compiled.text);
        compiled.used_nvcc = attempt.is_ok();
        reported = compiled.take(attempt);
    }
    job.announce_headers(reported);
    compiled
}

impl Compiled {
    /// Returns the headers that the compiler reported.
    fn take(&mut self, attempt: Result<(String, Compilation), ToolError>) -> Vec<PathBuf> {
        match attempt {
            Ok((compiler, compilation)) => {
                (self.compiler, self.output, self.log) =
                    (compiler, compilation.output, compilation.log);
                compilation.headers
            }
            Err(failure) => {
                self.failure = Some(failure);
                Vec::new()
            }
        }
    }
}

struct Job<'a> {
    plan: &'a Plan,
    path: &'a Path,
    options: Options,
    started: SystemTime,
    includes: &'a Includes,
    context: Context<'a>,
}

impl Job<'_> {
    fn with_nvrtc(&self, text: &str) -> Result<(String, Compilation), ToolError> {
        let compiler = self.context.toolchain.compiler()?;
        let mut options = self.common_options();
        options.retain(|option| !option.starts_with("--expt-"));
        options.extend(self.plan.lto.then(|| "-dlto".to_owned()));
        options.push(format!("-arch={}", self.plan.arch.compute_name()));
        options.extend(compiler.includes.iter().map(|folder| include_flag(folder)));

        // A header with a byte order mark goes in without it, from memory, under its own name.
        let mut headers = Vec::new();
        for header in self
            .includes
            .headers
            .iter()
            .filter(|header| header.has_mark)
        {
            let text = format!(
                "#line 1 {:?}\n{}",
                header.path.to_string_lossy(),
                header.text
            );
            headers.extend(
                header
                    .spellings
                    .iter()
                    .map(|name| (name.clone(), text.clone())),
            );
            options.push(include_flag(&header.path.with_file_name(".")));
        }
        let program = Program {
            name: self.path.to_string_lossy().into_owned(),
            text: text.to_owned(),
            headers,
            options,
        };
        let trace_headers = self.includes.has_computed_name;
        let key = Key::new("compile", &compiler.library).with(format!("{program:?}"));
        let compilation = self.cached(key, || {
            nvrtc::compile(
                &compiler.library,
                program,
                trace_headers,
                self.context.limits,
            )
        })?;
        Ok((format!("NVRTC {}", compiler.library.version), compilation))
    }

    fn with_nvcc(&self, text: &str) -> Result<(String, Compilation), ToolError> {
        let nvcc = nvcc::find(self.context.toolchain, self.context.limits)?;
        let mut options = self.common_options();
        // nvcc would split a definition at its commas.
        for define in options.iter_mut().filter(|option| option.starts_with("-D")) {
            *define = define.replace(',', "\\,");
        }
        let (arch, virtual_arch) = (self.plan.arch, self.plan.arch.compute_name());
        // Older releases cannot write bare LTO-IR, so it comes in a fatbin.
        let lto_code = arch.to_string().replacen("sm", "lto", 1);
        options.extend(match self.plan.lto {
            true => [
                "-fatbin".to_owned(),
                format!("-gencode=arch={virtual_arch},code={lto_code}"),
            ],
            false => ["-ptx".to_owned(), format!("-arch={virtual_arch}")],
        });
        let key = Key::new("compile", &nvcc)
            .with(format!("{:?} {options:?}", self.path))
            .with(text);
        let compilation = self.cached(key, || {
            nvcc::compile(&nvcc, self.path, &options, self.context.limits)
        })?;
        Ok((format!("nvcc {}", nvcc.version), compilation))
    }

    /// `key` covers the compiler, its options and the source. This adds every header that our scan
    /// found, and checks those that the compiler reported against what they were.
    fn cached(
        &self,
        mut key: Key,
        compile: impl FnOnce() -> Result<Compilation, ToolError>,
    ) -> Result<Compilation, ToolError> {
        key = key.with(format!("{:?}", std::env::current_dir()));
        for header in &self.includes.headers {
            key = key
                .with(header.path.as_os_str().as_encoded_bytes())
                .with(&header.text);
        }
        let digest = |path: &Path| {
            std::fs::read(path)
                .ok()
                .map(|bytes| blake3::hash(&bytes).to_string())
        };
        if let Some(((log, read), output)) = key.load::<(String, Vec<(PathBuf, Option<String>)>)>()
            && read.iter().all(|(path, earlier)| digest(path) == *earlier)
        {
            let headers = read.into_iter().map(|(path, _)| path).collect();
            return Ok(Compilation {
                output: Some(output),
                log,
                headers,
            });
        }
        let compilation = compile()?;
        // A name that a macro computes may lead elsewhere tomorrow, with nothing here to show it.
        if let Some(output) = compilation
            .output
            .as_ref()
            .filter(|_| !self.includes.has_computed_name)
        {
            let read: Vec<_> = compilation
                .headers
                .iter()
                .map(|path| (path, digest(path)))
                .collect();
            // If a file changed while the compiler ran, there is no telling which version it read.
            let is_as_scanned = |header: &includes::Header| {
                std::fs::read(&header.path).is_ok_and(|bytes| text::decode(&bytes) == header.text)
            };
            let mut stamps = self.includes.stamps.iter().chain(self.source_stamps());
            let is_settled = |path: &PathBuf| Stamp::as_of(path, self.started) == Stamp::of(path);
            if stamps.all(|(path, stamp)| Stamp::of(path) == *stamp)
                && self.includes.headers.iter().all(is_as_scanned)
                && compilation.headers.iter().all(is_settled)
            {
                key.store(&(&compilation.log, read), output);
            }
        }
        Ok(compilation)
    }

    fn source_stamps(&self) -> impl Iterator<Item = &(PathBuf, Stamp)> {
        self.plan
            .files
            .iter()
            .filter(|file| file.path == self.path)
            .flat_map(|file| &file.stamps)
    }

    /// The options that both compilers spell alike.
    fn common_options(&self) -> Vec<String> {
        let link = &self.options;
        let mut options = vec!["-rdc=true".to_owned()];
        options.extend(link.flags(&COMPILER_OPTIONS));

        // Without LTO these act at compile time or not at all.
        let modes = [
            ("ftz", "ftz"),
            ("fma", "fmad"),
            ("prec-div", "prec-div"),
            ("prec-sqrt", "prec-sqrt"),
        ];
        for (ours, theirs) in modes {
            let values = link.values(ours).iter();
            options.extend(values.map(|value| format!("--{theirs}={}", value == "1")));
        }
        if link.has("debug") {
            options.push("-G".to_owned());
        } else if link.has("lineinfo") {
            options.push("-lineinfo".to_owned());
        }
        options
    }

    /// Adds, to the headers that our scan found, those of the user's that the compiler reported.
    fn announce_headers(&self, reported: Vec<PathBuf>) {
        let mut headers: Vec<PathBuf> = self
            .includes
            .headers
            .iter()
            .map(|h| h.path.clone())
            .collect();
        let real = |path: &Path| path.canonicalize().ok();
        let own_folders = self.options.include_folders().map(Path::to_owned);
        let own_folders = own_folders.chain([self.path.with_file_name(".")]);
        let own_folders: Vec<PathBuf> = own_folders.filter_map(|folder| real(&folder)).collect();
        let toolkit = self
            .context
            .toolchain
            .primary()
            .and_then(|toolkit| real(&toolkit.root));

        let mut known: Vec<PathBuf> = headers.iter().filter_map(|path| real(path)).collect();
        known.extend(real(self.path));
        let mut stamps = Vec::new();
        for path in reported.iter().filter_map(|path| real(path)) {
            let is_own = own_folders.iter().any(|folder| path.starts_with(folder))
                && toolkit.as_ref().is_none_or(|root| !path.starts_with(root));
            if is_own && !known.contains(&path) {
                stamps.push((path.clone(), Stamp::as_of(&path, self.started)));
                headers.push(path.clone());
                known.push(path);
            }
        }
        (self.context.observer)(Progress::Read(stamps));
        (self.context.observer)(Progress::Headers(self.path.to_owned(), headers));
    }
}

fn include_flag(folder: &Path) -> String {
    format!("-I{}", folder.display())
}
