//! Compiles with NVRTC.

use std::path::{Path, PathBuf};

use super::run::{CompileRun, with_line_directive};
use crate::model::text;
use crate::platform;
use crate::store::{self, CacheKey};
use crate::toolkit::linker::OutputKind;
use crate::toolkit::nvrtc::{self, NvrtcProgram};
use crate::toolkit::{CompilerOutput, CompilerSetup, NvrtcCompiler, ToolError};

pub(super) fn include_flag(folder: &Path) -> String {
    format!("-I{}", folder.display())
}

impl CompileRun<'_> {
    pub fn with_nvrtc(&self, compiler: &NvrtcCompiler) -> Result<CompilerOutput, ToolError> {
        let mut options = self.command.flags();
        // NVRTC allows by default what nvcc's `--expt-` flags enable.
        options.retain(|option| !option.starts_with("--expt-"));
        options.extend(self.command.rdc_flag());
        if self.goal.is_for_analysis {
            options.extend(self.command.missing_lineinfo_flag());
            options.push("--ptxas-options=-v".to_owned());
        }
        // nvcc supports `__int128` without a flag.
        if self.texts().any(|text| text.contains("int128")) {
            options.push("--device-int128".to_owned());
        }
        self.run_nvrtc(compiler, options, None)
    }

    /// Returns whether NVRTC may have used an in-memory header in place of another of the same
    /// name, or joined the lines of a header that the scan missed. `read` starts with the scanned
    /// headers.
    pub fn nvrtc_may_misread(&self, read: &[(PathBuf, String)]) -> bool {
        let scanned = &self.includes.headers;
        for header in scanned.iter().filter(|header| header.needs_copy) {
            let others = scanned.iter().filter(|other| other.path != header.path);
            let mut names = others.flat_map(|other| &other.spellings);
            if names.any(|name| header.spellings.contains(name)) {
                return true;
            }
        }
        read.iter().skip(scanned.len()).any(|(path, _)| {
            store::read_bytes(path).is_ok_and(|bytes| text::has_bare_carriage_return(&bytes))
        })
    }

    /// Runs NVRTC with `options`, the target and the include folders. `name` defaults to the path.
    pub(super) fn run_nvrtc(
        &self,
        compiler: &NvrtcCompiler,
        mut options: Vec<String>,
        name: Option<&String>,
    ) -> Result<CompilerOutput, ToolError> {
        let virtual_arch = self.goal.arch.compute_name();
        options.extend(match self.goal.output {
            OutputKind::LtoIr => vec!["-dlto".to_owned(), format!("-arch={virtual_arch}")],
            OutputKind::Ptx => vec![format!("-arch={virtual_arch}")],
            OutputKind::Cubin => vec![format!("-arch={}", self.goal.arch)],
        });
        let own_folders = self.command.include_folders();
        let folders = own_folders.iter().chain(&compiler.includes);
        options.extend(folders.map(|folder| include_flag(folder)));

        // A header that NVRTC cannot read from disk is passed from memory, under its own name.
        let mut headers = Vec::new();
        let is_unopenable = |name: &String| platform::encode_for_nvrtc(name) != name.as_bytes();
        for header in &self.includes.headers {
            if header.needs_copy || header.spellings.iter().any(is_unopenable) {
                let text = with_line_directive(&header.path, &header.text);
                for name in &header.spellings {
                    // NVRTC rejects a repeated name. `nvrtc_may_misread` sends that case to nvcc.
                    if headers.iter().all(|(other, _)| other != name) {
                        headers.push((name.clone(), text.clone()));
                    }
                }
                if !header.is_given {
                    options.push(include_flag(&header.path.with_file_name(".")));
                }
            }
        }
        let program = NvrtcProgram {
            prelude: String::new(),
            name: name.cloned().unwrap_or(text::operand(&self.file.path)),
            text: self.text.to_owned(),
            headers,
            options,
            instances: self.instances(),
            output: self.goal.output,
        };
        let library = &compiler.library;
        let key = library.key("compile").with(format!("{program:?}"));
        let describe = || {
            let mut setup = CompilerSetup::from_options(&program.options);
            let folders = &mut setup.folders;
            folders.retain(|folder| !compiler.includes.contains(folder));
            // NVRTC also searches the folder in a recorded name.
            folders.extend(name.map(|name| Path::new(name).with_file_name("")));
            setup.system_folders.clone_from(&compiler.includes);
            setup
        };
        self.cached(key, describe, || {
            let trace_headers = self.includes.is_partial && CacheKey::has_cache();
            nvrtc::compile(library, program.clone(), trace_headers, self.context.limits)
        })
    }
}
