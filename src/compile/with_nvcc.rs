//! Compiles with nvcc: only the device pass, and only for the requested architecture.

use std::path::{Path, PathBuf};

use super::run::{CompileRun, with_line_directive};
use crate::model::{CodeKind, Version, shell, text};
use crate::project::GencodeTarget;
use crate::store;
use crate::toolkit::linker::OutputKind;
use crate::toolkit::nvcc::{ALL_DEVICE_STEPS, Nvcc, NvccRequest, NvccSource};
use crate::toolkit::{CompilerOutput, CompilerSetup, ToolError, ToolProgress};

/// The first nvcc that is known to write LTO-IR without a fatbin around it.
const WRITES_BARE_LTO_IR: Version = Version::new(12, 9);

/// These flags do what `-lineinfo` does for every tool but tileiras.
const ORDINARY_LINES: [&str; 2] = ["-Xcicc=-generate-line-info", "-Xptxas=--generate-line-info"];

/// The code that nvcc is asked for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NvccSteps {
    Ordinary,
    /// nvcc makes Tile code beside the ordinary code only on its way to an object.
    WithTileCode,
    /// The same, but only the ordinary code gets line information.
    WithTileCodeAndNoLines,
}

impl CompileRun<'_> {
    pub fn with_nvcc(&self, nvcc: &Nvcc, steps: NvccSteps) -> Result<CompilerOutput, ToolError> {
        let refusal = |message| ToolError::Failed {
            tool: format!("nvcc {}", nvcc.version),
            message,
        };
        let request = self.nvcc_request(nvcc, steps).map_err(refusal)?;
        let key = nvcc.key("compile").with(format!("{request:?}"));
        let describe = || {
            let reported = nvcc.setup(&request, self.context.limits);
            reported.unwrap_or_else(|| self.guessed_setup(nvcc))
        };
        self.cached(key.with(self.text), describe, || {
            if !self.goal.header_overrides.is_empty()
                && let Some(header) = self.outdated_header()
            {
                let path = header.path.display();
                return Err(refusal(format!(
                    "{path} has changed since this result was made"
                )));
            }
            nvcc.compile_reporting_ptx(&request, self.context.limits, &|ptx| self.report_ptx(ptx))
        })
    }

    fn report_ptx(&self, ptx: String) {
        let path = &self.file.path;
        let name = path.file_name().unwrap_or_default().display();
        self.context.stage(format!("assembling {name} with ptxas"));
        (self.context.observer)(ToolProgress::Ptx(path.clone(), ptx));
    }

    /// Returns nvcc's source and arguments, or the reason why it must not be started.
    pub fn nvcc_request(&self, nvcc: &Nvcc, steps: NvccSteps) -> Result<NvccRequest, String> {
        self.check_inputs()?;
        let paths = self.command.path_options();
        let mut request = NvccRequest {
            source: NvccSource::File(self.operand()),
            headers: self.command.given_headers.clone(),
            paths: paths.map(|(flag, path)| (flag, path.into())).collect(),
            flags: [self.command.nvcc_flags(), self.output_flags(nvcc, steps)].concat(),
        };
        if steps == NvccSteps::WithTileCodeAndNoLines
            && let Some(at) = request.flags.iter().position(|flag| flag == "-lineinfo")
        {
            request
                .flags
                .splice(at..=at, ORDINARY_LINES.map(str::to_owned));
        }
        if let Some(copy) = self.copy_for(nvcc) {
            request.source = NvccSource::Text(copy);
            // The source's folder is searched first, as it would be for the file itself.
            let own_folder = self.command.operand.with_file_name(".");
            request.paths.insert(0, ("-I", own_folder));
        }
        Ok(request)
    }

    /// Guesses the search path: well enough to identify the user's headers, but not for caching.
    fn guessed_setup(&self, nvcc: &Nvcc) -> CompilerSetup {
        let mut system_folders: Vec<PathBuf> = nvcc.include_folders().collect();
        system_folders.extend(["/usr/include", "/usr/lib"].map(PathBuf::from));
        if let Some(list) = std::env::var_os("INCLUDE") {
            system_folders.extend(std::env::split_paths(&list));
        }
        CompilerSetup {
            folders: self.command.include_folders(),
            system_folders,
            ..CompilerSetup::default()
        }
    }

    /// Refuses headers that nvcc cannot read, and options that its shell would interpret. Only
    /// typed options are checked, as a build's pass-through flags have passed the trust check.
    fn check_inputs(&self) -> Result<(), String> {
        let options = &self.command.options;
        let mut definitions = options.values("define").iter();
        let definition = definitions.find(|word| !shell::is_safe_definition(word));
        let is_unsafe = |word: &&String| !shell::is_safe_unquoted(&word.replace('/', ""));
        let for_assembler = options.values("Xptxas").iter().find(is_unsafe);
        if let Some(word) = definition.or(for_assembler) {
            return Err(format!(
                "it would pass {word} through a shell, so it was not started"
            ));
        }
        match self.includes.headers.iter().find(|header| header.is_utf_16) {
            Some(header) => Err(format!(
                "it cannot read {}, which is in UTF-16; save that as UTF-8",
                header.path.display()
            )),
            None => Ok(()),
        }
    }

    fn operand(&self) -> PathBuf {
        match self.command.is_from_build() {
            true => self.command.operand.clone(),
            false => Path::new(".").join(&self.command.operand),
        }
    }

    /// Returns the text to compile in place of the file, if the file cannot be used as it is.
    fn copy_for(&self, nvcc: &Nvcc) -> Option<String> {
        let instances = self.instances();
        // NULs occur in UTF-16, and at the end of a dumped C string.
        let is_on_disk = store::read_bytes(&self.file.path)
            .is_ok_and(|bytes| !bytes.contains(&0) && text::decode(&bytes) == self.text);
        let is_alone = instances.is_empty() && self.command.given_headers.is_empty();
        if is_on_disk && is_alone && nvcc.can_compile_in_place(&self.operand()) {
            return None;
        }
        let mut copy = with_line_directive(&self.command.operand, self.text);
        for (index, instance) in instances.iter().enumerate() {
            copy += &format!(
                "\n#line 1 \"--instantiate\"\nvoid *__fatscope_instance_{index} = (void *){instance};\n"
            );
        }
        Some(copy)
    }

    fn output_flags(&self, nvcc: &Nvcc, steps: NvccSteps) -> Vec<String> {
        let Self { command, goal, .. } = self;
        let (kind, form) = match goal.output {
            OutputKind::LtoIr if nvcc.version >= WRITES_BARE_LTO_IR => (CodeKind::LtoIr, "-ltoir"),
            OutputKind::LtoIr => (CodeKind::LtoIr, "-fatbin"),
            OutputKind::Ptx => (CodeKind::Ptx, "-ptx"),
            OutputKind::Cubin => (CodeKind::Sass, "-cubin"),
        };
        let alone = [command.targets.target_for(kind, goal.arch)];
        let (targets, form) = match goal.fatbin_targets {
            [] => (&alone[..], form),
            packed => (packed, "-fatbin"),
        };
        let mut flags = vec![match steps {
            NvccSteps::Ordinary => form.to_owned(),
            _ => ALL_DEVICE_STEPS.to_owned(),
        }];
        flags.extend(targets.iter().copied().map(GencodeTarget::flag));
        if targets.len() > 1 {
            flags.push("--threads=0".to_owned());
        }
        flags.extend(command.rdc_flag());
        if command.is_from_build() {
            let list = command.targets.arch_list_macro(targets).replace(',', "\\,");
            flags.push(format!(
                "-Xcompiler=-U__CUDA_ARCH_LIST__,-D__CUDA_ARCH_LIST__={list}"
            ));
        } else if kind == CodeKind::LtoIr && command.options.has("debug") {
            // nvcc generates LTO-IR from debug code only if it may optimize that code.
            flags.push("-dopt=on".to_owned());
        }
        if goal.is_for_analysis {
            flags.extend(command.missing_lineinfo_flag());
            flags.push("-Xptxas=-v".to_owned());
        }
        flags
    }
}
