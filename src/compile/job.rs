//! One source's run through either compiler, or through the cache.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::Goal;
use super::includes::{self, Includes};
use crate::inspect::CodeFile;
use crate::model::options::COMPILER_OPTIONS;
use crate::model::{Options, Version, text};
use crate::store::{self, Key, Stamp};
use crate::toolkit::linker::Output;
use crate::toolkit::nvrtc::{self, Compilation, Program};
use crate::toolkit::{Compiler, Context, Progress, ToolError, nvcc};

/// The first nvcc that we know to write LTO-IR with no fatbin around it.
const WRITES_BARE_LTO_IR: Version = Version::new(12, 9);

pub(super) struct Job<'a> {
    file: &'a CodeFile,
    text: &'a str,
    options: &'a Options,
    goal: Goal<'a>,
    started: SystemTime,
    includes: Includes,
    context: Context<'a>,
}

impl<'a> Job<'a> {
    pub fn new(
        file: &'a CodeFile,
        text: &'a str,
        options: &'a Options,
        goal: Goal<'a>,
        context: Context<'a>,
    ) -> Self {
        let started = SystemTime::now();
        let includes = includes::scan(&file.path, text, options);
        (context.observer)(Progress::Read(includes.stamps.clone()));
        Self {
            file,
            text,
            options,
            goal,
            started,
            includes,
            context,
        }
    }

    pub fn header_texts(&self) -> Vec<(PathBuf, String)> {
        let headers = self.includes.headers.iter();
        headers
            .map(|header| (header.path.clone(), header.text.clone()))
            .collect()
    }

    pub fn with_nvrtc(&self, compiler: &Compiler) -> Result<(String, Compilation), ToolError> {
        let (arch, virtual_arch) = (self.goal.arch, self.goal.arch.compute_name());
        let mut options = self.common_options();
        options.retain(|option| !option.starts_with("--expt-"));
        options.extend(match self.goal.output {
            Output::LtoIr => vec!["-dlto".to_owned(), format!("-arch={virtual_arch}")],
            Output::Ptx => vec![format!("-arch={virtual_arch}")],
            Output::Cubin => vec![format!("-arch={arch}")],
        });
        options.extend(compiler.includes.iter().map(|folder| include_flag(folder)));

        // An odd header goes in cleaned, from memory, under its own name.
        let mut headers = Vec::new();
        for header in self.includes.headers.iter().filter(|h| h.is_odd) {
            let text = under_name(&header.path, &header.text);
            headers.extend(
                header
                    .spellings
                    .iter()
                    .map(|name| (name.clone(), text.clone())),
            );
            options.push(include_flag(&header.path.with_file_name(".")));
        }
        let program = Program {
            name: text::operand(&self.file.path),
            text: self.text.to_owned(),
            headers,
            options,
            output: self.goal.output,
        };
        let (library, trace_headers) = (&compiler.library, self.includes.has_computed_name);
        let key = library.key("compile").with(format!("{program:?}"));
        let compile = || nvrtc::compile(library, program, trace_headers, self.context.limits);
        Ok((
            format!("NVRTC {}", library.version),
            self.cached(key, compile)?,
        ))
    }

    pub fn with_nvcc(&self) -> Result<(String, Compilation), ToolError> {
        let (path, limits) = (&self.file.path, self.context.limits);
        let nvcc = nvcc::find(self.context.toolchain, self.goal.linker, limits)?;
        let mut options = self.common_options();
        // nvcc would split a definition at its commas.
        for define in options.iter_mut().filter(|option| option.starts_with("-D")) {
            *define = define.replace(',', "\\,");
        }
        let (arch, virtual_arch) = (self.goal.arch, self.goal.arch.compute_name());
        let lto_code = arch.to_string().replacen("sm", "lto", 1);
        let for_lto = format!("-gencode=arch={virtual_arch},code={lto_code}");
        let (form, target) = match self.goal.output {
            Output::LtoIr if nvcc.version >= WRITES_BARE_LTO_IR => ("-ltoir", for_lto),
            Output::LtoIr => ("-fatbin", for_lto),
            Output::Ptx => ("-ptx", format!("-arch={virtual_arch}")),
            Output::Cubin => ("-cubin", format!("-arch={arch}")),
        };
        options.extend([form.to_owned(), target]);

        if let Some(header) = self.includes.headers.iter().find(|header| header.is_utf_16) {
            let words = format!(
                "it cannot read {}, which is in UTF-16; save that as UTF-8",
                header.path.display()
            );
            return Err(ToolError::Failed {
                tool: format!("nvcc {}", nvcc.version),
                words,
            });
        }
        // As in UTF-16, or at the end of a dumped C string.
        let has_nul = || store::read_bytes(path).is_ok_and(|bytes| bytes.contains(&0));
        let copy = (self.file.is_in_memory() || has_nul()).then(|| under_name(path, self.text));
        if copy.is_some() {
            // Its own folder comes first, as it would for the file itself.
            options.insert(0, include_flag(&path.with_file_name(".")));
        }
        let source = copy
            .as_deref()
            .map_or(nvcc::Source::File(path), nvcc::Source::Text);
        let key = nvcc
            .key("compile")
            .with(format!("{path:?} {options:?}"))
            .with(self.text);
        let compilation = self.cached(key, || nvcc::compile(&nvcc, source, &options, limits))?;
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
            store::read_bytes(path)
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
                store::read_text(&header.path).is_ok_and(|text| text == header.text)
            };
            let mut stamps = self.includes.stamps.iter().chain(&self.file.stamps);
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

    /// The options that both compilers spell alike.
    fn common_options(&self) -> Vec<String> {
        let link = self.options;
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
        if self.goal.output == Output::Cubin {
            let limits = link.values("maxrregcount").iter();
            options.extend(limits.map(|most| format!("--maxrregcount={most}")));
            let passed_on = link.values("Xptxas").iter();
            options.extend(passed_on.map(|option| format!("--ptxas-options={option}")));
        }
        options
    }

    /// Adds, to the headers that our scan found, those of the user's that the compiler reported.
    pub fn announce_headers(&self, reported: Vec<PathBuf>) {
        let mut headers: Vec<PathBuf> = self
            .includes
            .headers
            .iter()
            .map(|h| h.path.clone())
            .collect();
        let real = |path: &Path| path.canonicalize().ok();
        let own_folders = self.options.include_folders().map(Path::to_owned);
        let own_folders = own_folders.chain([self.file.path.with_file_name(".")]);
        let own_folders: Vec<PathBuf> = own_folders.filter_map(|folder| real(&folder)).collect();
        let toolkit = self
            .context
            .toolchain
            .primary()
            .and_then(|toolkit| real(&toolkit.root));

        let mut known: Vec<PathBuf> = headers.iter().filter_map(|path| real(path)).collect();
        known.extend(real(&self.file.path));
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
        (self.context.observer)(Progress::Headers(self.file.path.to_owned(), headers));
    }
}

fn include_flag(folder: &Path) -> String {
    format!("-I{}", folder.display())
}

/// Text that a compiler reports under this path, wherever it reads it from.
fn under_name(path: &Path, text: &str) -> String {
    let name = path
        .to_string_lossy()
        .replace('\\', "\\\\")
        .replace('"', "\\\"");
    format!("#line 1 \"{}\"\n{text}", text::printable(&name))
}
