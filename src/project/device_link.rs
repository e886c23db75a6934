//! A build's device link: `nvcc -dlink`, `nvlink`, or the implicit one when nvcc links a program.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::command::{CompileCommand, typed_values};
use super::nvcc::{
    self, GencodeTargets, NvccArg, NvccInvocation, OptionEffect, UnappliedOption, harmless,
};
use crate::model::options::{COMPILER_OPTIONS, ToolOption};
use crate::model::{CodeKind, OptionValues};
use crate::platform::{self, NAMES, RealPath};

/// Nearly every device link names some of these libraries, and needs none of them.
#[rustfmt::skip]
const SYSTEM_LIBRARIES: [&str; 11] = [
    "c", "cuda", "cudadevrt", "cudart", "cudart_static", "culibos", "dl", "m", "pthread", "rt",
    "stdc++",
];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct DeviceLink {
    pub targets: GencodeTargets,
    /// Whether the command names no architecture, so that nvcc's default applies.
    pub has_default_arch: bool,
    /// The nvcc that can be asked about `targets`, if running it needs no trust.
    pub driver: Option<CompileCommand>,
    pub lto: bool,
    /// The options for the linker only. Each source has its own options.
    pub options: OptionValues,
    pub unapplied: Vec<UnappliedOption>,
    /// The input files in link order. As nvlink does, this takes each archive only once.
    pub files: Vec<PathBuf>,
    /// The `-l` libraries that are in no `-L` folder, except system libraries.
    pub missing_libraries: Vec<String>,
    pub output: Option<PathBuf>,
    /// The files that the command takes and that have no relocatable code.
    pub skipped: Vec<PathBuf>,
    pub origins: Vec<InputOrigin>,
    /// The command that goes on to the host link, if there is one.
    pub host_link_command: Option<String>,
}

/// A source that the build compiles into one of the files of a device link.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct InputOrigin {
    /// The object or the archive, as in [`DeviceLink::files`].
    pub file: PathBuf,
    pub source: PathBuf,
    pub object: Option<PathBuf>,
    pub cmake_target: Option<String>,
    pub is_relocatable: bool,
}

/// nvcc accepts these options in a link command, but does not pass them to the device linker.
#[rustfmt::skip]
const DROPPED_BY_NVCC: [&str; 7] = [
    "use-fast-math", "ftz", "fma", "prec-div", "prec-sqrt", "Ofc", "jump-table-density",
];

pub(crate) fn is_device_runtime(path: &Path) -> bool {
    path.file_stem()
        .is_some_and(|stem| stem == "libcudadevrt" || stem == "cudadevrt")
}

pub(super) fn is_archive_name(path: &Path) -> bool {
    path.extension()
        .is_some_and(|end| end == "a" || end == "lib")
}

/// Returns the library folders of nvcc's own toolkit, which nvcc adds to every link.
fn toolkit_folders(invocation: &NvccInvocation) -> Option<Vec<PathBuf>> {
    let directory = super::build::normalize_path(&invocation.directory);
    let search = std::env::join_paths(platform::absolute_entries("PATH")).ok();
    let nvcc = which::which_in(&invocation.program, search, directory).ok()?;
    let root = nvcc.real_path().ok()?.ancestors().nth(2)?.to_owned();
    let own_target = format!("targets/{}-linux/lib", std::env::consts::ARCH);
    let folders = NAMES.library_folders.iter().copied().chain([&*own_target]);
    Some(folders.map(|folder| root.join(folder)).collect())
}

impl DeviceLink {
    /// Parses a link command. `is_built_here` identifies libraries that the build has yet to make.
    /// The error is a value that is not a valid architecture.
    pub(super) fn of(
        invocation: &NvccInvocation,
        is_built_here: &dyn Fn(&Path) -> bool,
    ) -> Result<Self, String> {
        let targets = GencodeTargets::of(invocation)?;
        let mut link = Self {
            lto: invocation.has(OptionEffect::Lto) || targets.has(CodeKind::LtoIr),
            has_default_arch: targets.listed.is_empty() && targets.group.is_none(),
            targets,
            output: invocation.output(),
            ..Self::default()
        };
        let is_nvlink = invocation.program_stem() == "nvlink";
        for argument in &invocation.arguments {
            link.apply(argument, is_nvlink);
        }
        let for_nvlink = invocation.values(OptionEffect::LinkerOptions);
        let for_nvlink = for_nvlink.flat_map(|value| value.split([',', ' ']));
        let for_nvlink = for_nvlink.filter(|argument| !argument.is_empty());
        let for_nvlink: Vec<String> = for_nvlink.map(str::to_owned).collect();
        match invocation.clone().read_arguments(for_nvlink.clone()) {
            Ok(arguments) => {
                for argument in &arguments {
                    link.apply(argument, true);
                }
            }
            Err(_) => link.leave_out(for_nvlink.join(" ")),
        }
        link.find_files(invocation, is_built_here);
        Ok(link)
    }

    /// Parses the arguments of a process that has run, the first of which is its name.
    #[cfg(feature = "cli")]
    pub fn of_process(program: &Path, arguments: &[String], directory: &Path) -> Option<Self> {
        let mut invocation = NvccInvocation {
            directory: directory.to_owned(),
            program: program.display().to_string(),
            ..NvccInvocation::default()
        };
        invocation.arguments = invocation
            .read_arguments(arguments.get(1..)?.to_vec())
            .ok()?;
        Self::of(&invocation, &|_| false).ok()
    }

    fn apply(&mut self, argument: &NvccArg, is_for_nvlink: bool) {
        let (spec, value) = match argument {
            NvccArg::Option(spec, value) => (spec, value.as_str()),
            NvccArg::Unknown(_) if is_for_nvlink => return self.leave_out(argument),
            NvccArg::Unknown(_) => {
                return self.unapplied.push(UnappliedOption::irrelevant(argument));
            }
            NvccArg::File(_) => return,
        };
        match spec.effect {
            OptionEffect::Typed(name) if !is_for_nvlink && DROPPED_BY_NVCC.contains(&name) => {
                self.unapplied.push(UnappliedOption::irrelevant(argument));
            }
            OptionEffect::Typed(name) => self.apply_typed(name, value, argument),
            OptionEffect::Lto => self.lto = true,
            // nvlink's `-g` is for device code, whereas nvcc's is for host code.
            OptionEffect::Tuning if is_for_nvlink && spec.long == "debug" => {
                self.apply_typed("debug", "", argument)
            }
            OptionEffect::Irrelevant if is_for_nvlink && spec.short == "r" => {
                self.apply_typed("relocatable", "", argument)
            }
            OptionEffect::Unusual if spec.long == "Xnvvm" => self.apply_nvvm_options(value),
            OptionEffect::Tuning
            | OptionEffect::Unusual
            | OptionEffect::Irrelevant
            | OptionEffect::Refused
            | OptionEffect::HostOptions => {
                self.unapplied.push(UnappliedOption::irrelevant(argument));
            }
            _ => {}
        }
    }

    fn apply_typed(&mut self, name: &str, value: &str, argument: &NvccArg) {
        let is_compiler_option = COMPILER_OPTIONS.iter().any(|setting| setting.name == name);
        let setting = ToolOption::all().find(|setting| setting.name == name);
        let Some(setting) = setting.filter(|_| !is_compiler_option) else {
            return self.unapplied.push(UnappliedOption::irrelevant(argument));
        };
        for value in typed_values(setting, value) {
            if name == "Xptxas" && harmless::check_assembler_option(&value).is_err() {
                let reason = "it could touch files, so only the command line may pass it";
                self.unapplied
                    .push(UnappliedOption::new(format!("-Xptxas={value}"), reason));
            } else if name == "Xptxas" {
                // nvJitLink takes one ptxas argument per option.
                for part in value.split_whitespace() {
                    let _ = self.options.add(ToolOption::all(), name, part);
                }
            } else if self.options.add(ToolOption::all(), name, &value).is_err() {
                self.leave_out(argument);
            }
        }
    }

    /// Applies options like `-Xnvvm=-ftz=1`, the only way for a build's link to get a math option.
    fn apply_nvvm_options(&mut self, options: &str) {
        for option in nvcc::paths(options) {
            let (name, value) = option.split_once('=').unwrap_or_default();
            let name = name.trim_start_matches('-');
            let is_math = ["ftz", "fma", "prec-div", "prec-sqrt"].contains(&name);
            if !is_math || self.options.add(ToolOption::all(), name, value).is_err() {
                self.leave_out(format!("-Xnvvm={option}"));
            }
        }
    }

    fn leave_out(&mut self, option: impl ToString) {
        let reason = "nvJitLink has no such option";
        self.unapplied.push(UnappliedOption::new(option, reason));
    }

    fn find_files(&mut self, invocation: &NvccInvocation, is_built_here: &dyn Fn(&Path) -> bool) {
        let directory = &invocation.directory;
        let folders = invocation.values(OptionEffect::LibraryFolder);
        let folders = folders.flat_map(nvcc::paths);
        let folders: Vec<PathBuf> = folders.map(|folder| directory.join(folder)).collect();
        let toolkit = toolkit_folders(invocation).unwrap_or_default();
        for argument in &invocation.arguments {
            match argument {
                NvccArg::File(name) => self.files.push(directory.join(name)),
                NvccArg::Option(spec, names) if spec.effect == OptionEffect::Library => {
                    for name in nvcc::paths(names) {
                        let is_system = SYSTEM_LIBRARIES.contains(&&*name);
                        let files = [format!("lib{name}.a"), format!("{name}.lib")];
                        let mut paths = folders
                            .iter()
                            .chain(toolkit.iter().filter(|_| !is_system))
                            .flat_map(|folder| files.each_ref().map(|file| folder.join(file)));
                        match paths.find(|path| path.is_file() || is_built_here(path)) {
                            Some(path) => self.files.push(path),
                            None if is_system => {}
                            None => self.missing_libraries.push(name),
                        }
                    }
                }
                _ => {}
            }
        }
        // nvcc links the device runtime unless it is given `-cudadevrt none`.
        let mut arguments = invocation.arguments.iter();
        if !arguments.any(|argument| argument.to_string() == "-cudadevrt=none")
            && !self.files.iter().any(|file| is_device_runtime(file))
        {
            let mut paths = toolkit.iter().map(|folder| folder.join(NAMES.cudadevrt));
            self.files.extend(paths.find(|path| path.is_file()));
        }
        let mut seen = HashSet::new();
        self.files.retain(|path| {
            let real = path.real_path();
            let identity = real.unwrap_or_else(|_| super::build::normalize_path(path));
            !is_archive_name(path) || seen.insert(identity)
        });
    }
}
