//! Runs one nvcc compile, and keeps unsafe paths away from nvcc's shell. See `model::shell`.

use std::collections::BTreeMap;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};
use std::{fs, io};

use regex::Regex;

use super::kept_ptx::{self, PtxObserver};
use super::{Nvcc, markers};
use crate::model::{shell, text};
use crate::platform::{self, NAMES, RealPath};
use crate::toolkit::{CompilerOutput, ToolError, ToolLimits, child};

/// nvcc prints this on Windows if it finds no host compiler.
const NO_HOST_COMPILER: &str = "Cannot find compiler";

/// With this flag nvcc stops just before the host compiler. The output is then all of its fatbins.
pub(crate) const ALL_DEVICE_STEPS: &str = "-cuda";

const CUBIN_ONLY: &str = "-cubin";

/// The file that a [`NvccSource::Text`] is written to.
pub(super) const COPY_NAME: &str = "source.cu";

#[derive(Debug)]
pub(crate) enum NvccSource {
    /// A file whose path passes [`Nvcc::can_compile_in_place`].
    File(PathBuf),
    Text(String),
    Ptx(String),
}

#[derive(Debug)]
pub(crate) struct NvccRequest {
    pub source: NvccSource,
    /// In-memory headers, which take precedence over files. Names are relative and have no `..`.
    pub headers: BTreeMap<String, String>,
    /// Options whose value is a path, which may contain any characters.
    pub paths: Vec<(&'static str, PathBuf)>,
    /// Flags that the caller has checked to be safe for the shell. They select the output.
    pub flags: Vec<String>,
}

/// The path of a symbolic link, and that of its target.
type Alias = (String, String);

/// A finished run of nvcc whose temporary files still exist.
struct FinishedRun {
    _folder: tempfile::TempDir,
    scratch: PathBuf,
    aliases: Vec<Alias>,
    succeeded: bool,
    log: String,
}

impl FinishedRun {
    /// Replaces each link in the temporary folder with the path that it stands for.
    fn restore(&self, text: &str) -> String {
        let replace = |text: String, (alias, path): &Alias| text.replace(alias, path);
        self.aliases.iter().fold(text.to_owned(), replace)
    }
}

/// Joins the fatbins in the order of an object: `X.fatbin`, and then `X.tile.fatbin`.
fn kept_fatbins(keep_dir: &Path) -> Option<Vec<u8>> {
    let mut paths = Vec::from_iter(keep_dir.read_dir().ok()?.flatten().map(|file| file.path()));
    paths.retain(|path| path.extension().is_some_and(|end| end == "fatbin"));
    paths.sort_by_key(|path| path.as_os_str().len());
    let mut joined = Vec::new();
    for path in paths {
        joined.extend(fs::read(path).ok()?);
    }
    (!joined.is_empty()).then_some(joined)
}

impl Nvcc {
    /// Returns true if the source's path is shell-safe. nvcc also passes on the resolved path.
    pub fn can_compile_in_place(&self, source: &Path) -> bool {
        let real = self.launch.directory.join(source).real_path();
        let is_operand = !source.to_string_lossy().starts_with(['@', '-']);
        is_operand
            && shell::is_safe_source(source)
            && real.is_ok_and(|real| shell::is_safe_source(&real))
    }

    /// Compiles only the device code, and writes only into a temporary folder.
    pub fn compile(
        &self,
        request: &NvccRequest,
        limits: &ToolLimits,
    ) -> Result<CompilerOutput, ToolError> {
        self.compile_reporting_ptx(request, limits, &|_| {})
    }

    /// Returns the device pass's preprocessed text, for a request that would make a cubin.
    pub fn preprocess(&self, request: &NvccRequest, limits: &ToolLimits) -> Option<Vec<u8>> {
        let mut flags = request.flags.clone();
        flags.retain(|flag| flag != CUBIN_ONLY);
        flags.push("-E".to_owned());
        let run = self.run(request, &flags, limits, &|_| {}).ok()?;
        let text = fs::read(run.scratch.join("out")).ok();
        text.filter(|_| run.succeeded)
    }

    /// Works like [`Self::compile`]. On the way to a cubin, `on_ptx` gets the PTX while ptxas runs.
    pub fn compile_reporting_ptx(
        &self,
        request: &NvccRequest,
        limits: &ToolLimits,
        on_ptx: PtxObserver,
    ) -> Result<CompilerOutput, ToolError> {
        let run = self.run(request, &request.flags, limits, on_ptx)?;
        let names = markers::headers_read(&run.scratch.join("kept"));
        let is_on_disk = |name: &&String| !Path::new(name).starts_with(run.scratch.join("given"));
        let on_disk = names.iter().filter(is_on_disk);
        let headers = on_disk.map(|name| self.launch.directory.join(run.restore(name)));
        let output = match request.flags.iter().any(|flag| flag == ALL_DEVICE_STEPS) {
            true => kept_fatbins(&run.scratch.join("kept")),
            false => fs::read(run.scratch.join("out")).ok(),
        };
        Ok(CompilerOutput {
            output: output.filter(|_| run.succeeded),
            log: run.restore(&run.log),
            headers: (!names.is_empty()).then(|| headers.collect()),
            lowered_names: Vec::new(),
        })
    }

    /// Returns what nvcc prints with one more flag, in a form that is the same on every run.
    pub(super) fn report(
        &self,
        request: &NvccRequest,
        flag: &str,
        limits: &ToolLimits,
    ) -> Option<String> {
        let mut flags = request.flags.clone();
        flags.retain(|flag| !flag.starts_with("--threads"));
        flags.push(flag.to_owned());
        let run = self.run(request, &flags, limits, &|_| {}).ok()?;
        let scratch = regex::escape(&run.scratch.to_string_lossy());
        let temporary_file = Regex::new(&format!(r#"@?{scratch}[^\s"']*"#)).ok()?;
        let report = run.restore(&run.log);
        Some(temporary_file.replace_all(&report, "").into_owned())
    }

    fn run(
        &self,
        request: &NvccRequest,
        flags: &[String],
        limits: &ToolLimits,
        on_ptx: PtxObserver,
    ) -> Result<FinishedRun, ToolError> {
        let tool = format!("nvcc {}", self.version);
        let folder = child::scratch_folder(&tool)?;
        let scratch = folder.path().real_path().map_err(ToolError::start(&tool))?;
        if !shell::is_safe_value(&scratch) {
            let (path, variable) = (scratch.display(), NAMES.temporary[0]);
            let message = format!(
                "it would pass the temporary folder {path} through a shell; \
                 set {variable} to another folder"
            );
            return Err(ToolError::failed(tool, message));
        }
        let (output, keep_dir) = (scratch.join("out"), scratch.join("kept"));
        let staged = self.stage(request, &scratch, &keep_dir);
        let (operands, aliases) = staged.map_err(ToolError::scratch(&tool))?;

        let mut command = self.launch.command();
        child::set_temporary_folder(&mut command, &scratch);
        command.args(self.host_compiler_flag()).args(flags);
        if !matches!(request.source, NvccSource::Ptx(_)) {
            command.args(["-x", "cu"]);
        }
        command.args(["--keep", "--keep-dir"]);
        command.arg(&keep_dir).arg("-o").arg(&output).args(operands);
        let compile = || child::run(&tool, command, &[], limits);
        let finished = match flags.iter().any(|flag| flag == CUBIN_ONLY) {
            true => kept_ptx::observe(&keep_dir, on_ptx, compile)?,
            false => compile()?,
        };
        if !finished.status.success() {
            child::check_disk_space(&tool, &scratch)?;
        }

        let log = finished.stderr + &text::decode(&finished.stdout);
        if log.contains(NO_HOST_COMPILER) {
            let problem = format!("{tool} needs a host C++ compiler");
            return Err(ToolError::missing(problem, NAMES.host_compiler_advice));
        }
        Ok(FinishedRun {
            _folder: folder,
            scratch,
            aliases,
            succeeded: finished.status.success(),
            log,
        })
    }

    /// Writes the in-memory files, and returns the arguments that name files. A path that is not
    /// shell-safe is replaced by a link in `scratch`.
    fn stage(
        &self,
        request: &NvccRequest,
        scratch: &Path,
        keep_dir: &Path,
    ) -> io::Result<(Vec<PathBuf>, Vec<Alias>)> {
        fs::create_dir(keep_dir)?;
        let mut arguments = Vec::new();
        let mut aliases = Vec::new();
        let header_folder = scratch.join("given");
        for (name, text) in &request.headers {
            let path = header_folder.join(name);
            fs::create_dir_all(path.with_file_name(""))?;
            fs::write(path, text)?;
        }
        if !request.headers.is_empty() {
            let folder = header_folder.display();
            for separator in ['/', MAIN_SEPARATOR] {
                aliases.push((format!("{folder}{separator}"), String::new()));
            }
            arguments.extend(["-I".into(), header_folder]);
        }
        for (index, (flag, path)) in request.paths.iter().enumerate() {
            let is_empty = path.as_os_str().is_empty();
            let mut value = if is_empty { ".".into() } else { path.clone() };
            if !shell::is_safe_value(&value) {
                value = scratch.join(format!("{index}-include"));
                let target = std::path::absolute(self.launch.directory.join(path))?;
                platform::create_link(&target, &value)?;
                aliases.push((value.display().to_string(), path.display().to_string()));
            }
            arguments.extend([flag.into(), value]);
        }
        arguments.push(match &request.source {
            NvccSource::File(path) => path.clone(),
            NvccSource::Text(text) => {
                let copy = scratch.join(COPY_NAME);
                fs::write(&copy, text)?;
                copy
            }
            NvccSource::Ptx(text) => {
                let copy = scratch.join(COPY_NAME).with_extension("ptx");
                fs::write(&copy, text)?;
                copy
            }
        });
        Ok((arguments, aliases))
    }
}
