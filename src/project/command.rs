//! The settings with which one source is compiled, from a build, a link set or the command line.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::nvcc::{
    self, GencodeTargets, LineExpansion, NvccArg, NvccInvocation, NvccOption, OptionEffect,
    UnappliedOption, harmless,
};
use super::recorded::RecordedSource;
use crate::model::options::{OptionValueKind, ToolOption};
use crate::model::{CodeKind, OptionValues, shell};

/// Headers that exist only in memory, as a map from include name to text.
pub(crate) type InMemoryHeaders = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct CompileCommand {
    /// The source as the command spells it. `__FILE__` and static kernels' names depend on that.
    pub operand: PathBuf,
    /// The working directory, to which all paths are relative. Empty means the current folder.
    pub directory: PathBuf,
    pub compiler: CompilerChoice,
    pub host_compiler: Option<String>,
    pub environment: Vec<(String, String)>,
    pub mode: CompileMode,
    pub targets: GencodeTargets,
    pub options: OptionValues,
    pub system_includes: Vec<String>,
    pub pre_includes: Vec<String>,
    pub given_headers: InMemoryHeaders,
    /// The arguments that go to the compiler unchanged, before `options`.
    pub passed_on: Vec<String>,
    /// The arguments that could do more than change the code, such as run a program.
    pub unusual: Vec<String>,
    pub unapplied: Vec<UnappliedOption>,
    /// The file that the build writes with this command.
    pub object: Option<PathBuf>,
    /// Where the command comes from, such as `entry 3 of build/compile_commands.json`.
    pub origin: String,
    /// If this is set, the other fields are only an estimate, which `engine` replaces after trust.
    pub indirect: Option<Arc<IndirectLine>>,
    /// The estimate that this command has replaced, which is what the user has trusted.
    pub estimate: Option<Arc<CompileCommand>>,
}

/// A build's command line that has words for a shell to expand, or that runs a script around nvcc.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct IndirectLine {
    /// The absolute path of the source.
    pub source: PathBuf,
    pub directory: PathBuf,
    pub words: Vec<String>,
    pub expansion: Option<LineExpansion>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum CompilerChoice {
    /// The toolkit's NVRTC, or its nvcc if the source has host code.
    #[default]
    Automatic,
    ToolkitNvcc,
    /// NVRTC or ptxas, with exactly the recorded arguments.
    Recorded(Arc<RecordedSource>),
    /// The compiler that a build names. Running it needs the user's trust.
    Named {
        launcher: Vec<String>,
        program: String,
    },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum CompileMode {
    WholeProgram,
    #[default]
    Relocatable,
    Lto,
}

impl CompileMode {
    pub fn label(self) -> &'static str {
        match self {
            Self::WholeProgram => "whole program",
            Self::Relocatable => "relocatable",
            Self::Lto => "LTO",
        }
    }

    pub fn slug(self) -> &'static str {
        match self {
            Self::WholeProgram => "whole-program",
            Self::Relocatable => "relocatable",
            Self::Lto => "lto",
        }
    }
}

impl CompileCommand {
    /// Returns the default command, for a source that is in no build.
    pub fn standalone(source: &Path) -> Self {
        Self {
            operand: source.to_owned(),
            ..Self::default()
        }
    }

    /// Extracts the command for `operand`. The error is a value that is not a valid architecture.
    pub(super) fn of(invocation: &NvccInvocation, operand: &Path) -> Result<Self, String> {
        let targets = GencodeTargets::of(invocation)?;
        let mode = if targets.has(CodeKind::LtoIr) || invocation.has(OptionEffect::Lto) {
            CompileMode::Lto
        } else if invocation.is_relocatable() {
            CompileMode::Relocatable
        } else {
            CompileMode::WholeProgram
        };
        let mut command = Self {
            directory: invocation.directory.clone(),
            compiler: CompilerChoice::Named {
                launcher: invocation.launcher.clone(),
                program: invocation.program.clone(),
            },
            environment: invocation.environment.clone(),
            mode,
            targets,
            unapplied: invocation.unapplied.clone(),
            object: invocation.output().or(default_output(invocation, operand)),
            ..Self::standalone(operand)
        };
        for argument in &invocation.arguments {
            command.apply(argument);
        }
        if command.has_tile_code() && !command.passes_on("tile-only") {
            let implied = invocation.arguments.iter().find_map(implied_code_filter);
            command.passed_on.extend(implied.map(str::to_owned));
        }
        Ok(command)
    }

    /// Returns whether nvcc makes a second fatbin, for the source's Tile kernels.
    pub fn has_tile_code(&self) -> bool {
        (self.passes_on("enable-tile") || self.passes_on("tile-only"))
            && !self.passes_on("simt-only")
    }

    /// Returns whether nvcc gets this flag, as an argument or from its environment.
    fn passes_on(&self, flag: &str) -> bool {
        let is_flag = |word: &str| word.trim_start_matches('-') == flag;
        let is_in_variable = |name: &str| {
            let own = self.environment.iter().rfind(|(own, _)| own == name);
            let value = own.map(|(_, value)| value.clone());
            let value = value.or_else(|| std::env::var(name).ok());
            value.is_some_and(|value| value.split_whitespace().any(is_flag))
        };
        self.passed_on.iter().any(|word| is_flag(word))
            || is_in_variable("NVCC_PREPEND_FLAGS")
            || is_in_variable("NVCC_APPEND_FLAGS")
    }

    fn apply(&mut self, argument: &NvccArg) {
        let (spec, value) = match argument {
            NvccArg::Option(spec, value) => (*spec, value),
            NvccArg::Unknown(_) => return self.pass_on(argument),
            NvccArg::File(_) => return,
        };
        match spec.effect {
            OptionEffect::Typed("define") | OptionEffect::Undefine => {
                for item in nvcc::items(value) {
                    self.apply_macro(spec, item);
                }
            }
            OptionEffect::Typed(name) => self.apply_typed(name, value, argument),
            OptionEffect::SystemInclude => self.system_includes.extend(nvcc::paths(value)),
            OptionEffect::PreInclude => self.pre_includes.extend(nvcc::paths(value)),
            OptionEffect::HostCompiler => {
                self.host_compiler = Some(value.trim_matches('"').to_owned())
            }
            OptionEffect::HostOptions => self.apply_host_options(spec, value),
            OptionEffect::Tuning | OptionEffect::Unusual => self.pass_on(argument),
            OptionEffect::Irrelevant
            | OptionEffect::Library
            | OptionEffect::LibraryFolder
            | OptionEffect::LinkerOptions => {
                self.unapplied.push(UnappliedOption::irrelevant(argument));
            }
            OptionEffect::Refused => self.unapplied.push(UnappliedOption::new(
                argument,
                "it would write into the build, or produce no machine code",
            )),
            // The other options have already determined the mode, the targets and the object.
            _ => {}
        }
    }

    fn apply_typed(&mut self, name: &str, value: &str, argument: &NvccArg) {
        let known = || ToolOption::all().filter(|setting| setting.acts_on_compiler());
        let Some(setting) = known().find(|setting| setting.name == name) else {
            let reason = "it applies only to the device link";
            return self.unapplied.push(UnappliedOption::new(argument, reason));
        };
        for value in typed_values(setting, value) {
            if name == "Xptxas" && harmless::check_assembler_option(&value).is_err() {
                self.passed_on.push(format!("-Xptxas={value}"));
                self.unusual.push(format!("-Xptxas={value}"));
            } else if self.options.add(known(), name, &value).is_err() {
                // A value that our table does not list is passed on for the compiler to check.
                self.options.set(setting.name, Vec::new());
                self.pass_on(argument);
            }
        }
    }

    /// Returns whether the host compiler gets `-flto`, and so writes no fatbin into the object.
    pub fn hides_code_in_host_lto(&self) -> bool {
        let lists = self.passed_on.iter();
        let lists = lists.filter_map(|argument| argument.strip_prefix("-Xcompiler="));
        let mut has_lto = false;
        let mut is_fat = false;
        for option in lists.flat_map(|list| list.split([',', ' ', '"'])) {
            match option.split('=').next() {
                Some("-flto") => has_lto = true,
                Some("-fno-lto") => has_lto = false,
                Some("-ffat-lto-objects") => is_fat = true,
                Some("-fno-fat-lto-objects") => is_fat = false,
                _ => {}
            }
        }
        has_lto && !is_fat
    }

    /// Passes on `-Xcompiler` options, except those that write dependency files into the build.
    fn apply_host_options(&mut self, spec: &'static NvccOption, value: &str) {
        static DEPENDENCIES: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(^|[, ])-M(M?D\b|P\b|[FTQ][, ]?[^, ]*)").expect("the pattern is valid")
        });
        for found in DEPENDENCIES.find_iter(value) {
            let option = found.as_str().trim_start_matches([',', ' ']);
            self.unapplied.push(UnappliedOption::irrelevant(option));
        }
        let rest = DEPENDENCIES.replace_all(value, "");
        let rest = rest.trim_start_matches([',', ' ']);
        if !rest.is_empty() {
            self.pass_on(&NvccArg::Option(spec, rest.to_owned()));
        }
    }

    /// Applies one item of `-D` or `-U`.
    fn apply_macro(&mut self, spec: &'static NvccOption, item: &str) {
        let definition = item.replace("\\,", ",");
        // nvcc releases treat quotes differently, so a quoted definition is passed on unchanged.
        let is_plain = shell::is_safe_definition(&definition) && !item.contains('"');
        if is_plain && spec.effect != OptionEffect::Undefine {
            let _ = self.options.add(ToolOption::all(), "define", &definition);
            return;
        }
        // Pass-through arguments come first, so an earlier typed definition would override this
        // one.
        let name = definition.split(['=', '(']).next();
        let mut definitions = self.options.values("define").to_vec();
        definitions.retain(|earlier| earlier.split(['=', '(']).next() != name);
        self.options.set("define", definitions);
        self.pass_on(&NvccArg::Option(spec, item.to_owned()));
    }

    fn pass_on(&mut self, argument: &NvccArg) {
        self.passed_on.push(argument.to_string());
        if !harmless::is_harmless(argument) {
            self.unusual.push(argument.to_string());
        }
    }

    /// Returns the command with `options` on top. Their paths are relative to the current folder.
    pub fn overlaid(&self, options: &OptionValues) -> Self {
        let mut options = options.clone();
        if !self.directory.as_os_str().is_empty() {
            let absolute = |folder: &String| match std::path::absolute(folder) {
                Ok(path) => path.display().to_string(),
                Err(_) => folder.clone(),
            };
            let folders = options.values("include").iter().map(absolute).collect();
            options.set("include", folders);
        }
        for setting in ToolOption::all().filter(|setting| !setting.acts_on_compiler()) {
            options.set(setting.name, Vec::new());
        }
        Self {
            options: self.options.overlaid(&options),
            ..self.clone()
        }
    }

    /// Returns whether this is a build's command, which must be reproduced exactly.
    pub fn is_from_build(&self) -> bool {
        matches!(
            self.compiler,
            CompilerChoice::ToolkitNvcc | CompilerChoice::Named { .. }
        )
    }

    pub fn recorded(&self) -> Option<&RecordedSource> {
        match &self.compiler {
            CompilerChoice::Recorded(source) => Some(source),
            _ => None,
        }
    }

    /// Returns whether the two commands generate the same code.
    pub(super) fn compiles_like(&self, other: &Self) -> bool {
        let normalized = |command: &Self| Self {
            object: None,
            origin: String::new(),
            unapplied: Vec::new(),
            indirect: None,
            ..command.clone()
        };
        normalized(self) == normalized(other)
    }

    /// Returns the command's include folders, in search order.
    pub fn include_folders(&self) -> Vec<PathBuf> {
        let user_folders = self.options.values("include").iter();
        let folders = user_folders.chain(&self.system_includes);
        folders.map(|folder| self.directory.join(folder)).collect()
    }

    /// Returns the typed options other than folders, in a spelling that both nvcc and NVRTC take.
    /// Commas are not yet escaped for nvcc.
    pub fn flags(&self) -> Vec<String> {
        let mut flags = Vec::new();
        for setting in self.options.settings() {
            for value in self.options.values(setting.name) {
                flags.push(match setting.name {
                    "include" | "instantiate" => continue,
                    "lineinfo" if self.options.has("debug") => continue,
                    "debug" => "-G".to_owned(),
                    "fma" => format!("--fmad={}", value == "1"),
                    name @ ("ftz" | "prec-div" | "prec-sqrt") => {
                        format!("--{name}={}", value == "1")
                    }
                    "jump-table-density" => format!("--jump-table-density={value}"),
                    "Xptxas" => format!("--ptxas-options={value}"),
                    _ => format!("{}{value}", setting.flag),
                });
            }
        }
        flags
    }

    /// Returns the pass-through arguments and [`Self::flags`], escaped for nvcc.
    pub fn nvcc_flags(&self) -> Vec<String> {
        let escaped = |flag: String| match flag.starts_with("-D") {
            true => flag.replace(',', "\\,"),
            false => flag,
        };
        let typed = self.flags().into_iter().map(escaped);
        self.passed_on.iter().cloned().chain(typed).collect()
    }

    /// Returns `-rdc=true`, unless the source is compiled as a whole program.
    pub fn rdc_flag(&self) -> Option<String> {
        (self.mode != CompileMode::WholeProgram).then(|| "-rdc=true".to_owned())
    }

    /// Returns `-lineinfo`, unless the options already ask for line information.
    pub fn missing_lineinfo_flag(&self) -> Option<String> {
        let has_lines = self.options.has("debug") || self.options.has("lineinfo");
        (!has_lines).then(|| "-lineinfo".to_owned())
    }

    /// Returns the options that name a path, each with its value.
    pub fn path_options(&self) -> impl Iterator<Item = (&'static str, &String)> {
        let lists = [
            ("-I", self.options.values("include")),
            ("-isystem", &self.system_includes[..]),
            ("-include", &self.pre_includes[..]),
        ];
        lists
            .into_iter()
            .flat_map(|(flag, paths)| paths.iter().map(move |path| (flag, path)))
    }

    /// Returns nvcc's arguments without the source and the programs. `respell` maps each path.
    pub fn nvcc_arguments(&self, respell: impl Fn(&str) -> String) -> Vec<String> {
        let mut words = self.nvcc_flags();
        for (flag, path) in self.path_options() {
            let joint = if flag == "-I" { "" } else { "=" };
            let path = respell(path).replace(',', "\\,");
            words.push(format!("{flag}{joint}{path}"));
        }
        words.extend(self.targets.listed.iter().map(|target| target.flag()));
        if let Some(group) = &self.targets.group {
            words.push(format!("-arch={group}"));
        }
        words.extend(self.rdc_flag());
        if self.mode == CompileMode::Lto && self.targets.is_open() {
            words.push("-dlto".to_owned());
        }
        words
    }
}

/// An output that is only device code holds either the ordinary kernels or the Tile kernels.
fn implied_code_filter(argument: &NvccArg) -> Option<&'static str> {
    let NvccArg::Option(spec, _) = argument else {
        return None;
    };
    match spec.long {
        "cubin" | "fatbin" | "ptx" | "ltoir" => Some("-simt-only"),
        "tilebc" | "tilecubin" | "tilefatbin" => Some("-tile-only"),
        _ => None,
    }
}

/// Converts the value of an nvcc option to the values that [`Options::add`] takes.
pub(super) fn typed_values(setting: &ToolOption, value: &str) -> Vec<String> {
    match setting.takes {
        OptionValueKind::Nothing => vec!["true".to_owned()],
        OptionValueKind::List(_) => nvcc::paths(value).collect(),
        _ => vec![value.to_owned()],
    }
}

/// Returns the file that nvcc makes of `operand` if the command names no output.
pub(super) fn default_output(invocation: &NvccInvocation, operand: &Path) -> Option<PathBuf> {
    let mut extension = "o";
    for argument in &invocation.arguments {
        if let NvccArg::Option(spec, _) = argument {
            extension = match spec.long {
                "cubin" | "fatbin" | "ptx" | "ltoir" | "tilebc" => spec.long,
                "tilecubin" => "tile.cubin",
                "tilefatbin" => "tile.fatbin",
                _ => extension,
            };
        }
    }
    let name = match invocation.stops_at_compiling() {
        true => Path::new(operand.file_name()?).with_extension(extension),
        false => "a.out".into(),
    };
    Some(invocation.directory.join(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn command(flags: &str) -> CompileCommand {
        let words = nvcc::split(&format!("nvcc {flags} a.cu")).unwrap();
        let invocation = NvccInvocation::read(&words, Path::new("")).unwrap();
        CompileCommand::of(&invocation, Path::new("a.cu")).unwrap()
    }

    #[test]
    fn the_last_word_on_a_macro_counts() {
        assert_eq!(command("-DA=1,B -UA").nvcc_flags(), ["-UA", "-DB"]);
        assert_eq!(command("-UA -DA=2").nvcc_flags(), ["-UA", "-DA=2"]);
    }

    #[test]
    fn the_flags_of_ordinary_builds_are_not_unusual() {
        let ordinary = command(
            r#"-forward-unknown-to-host-compiler -O3 -g -Xcompiler "-Wall -Wextra" -fPIC -std=c++03
               --compiler-options -fPIC -DNAME=\"x\" -Xptxas -v --Werror all-warnings -t=0
               -Xcudafe --diag_suppress=177 -compress-mode=size -Wno-deprecated-gpu-targets"#,
        );
        assert_eq!(ordinary.unusual, [""; 0]);
    }

    #[test]
    fn whatever_could_run_or_write_is_unusual() {
        let flags = [
            "-Xcompiler=-fplugin=./x.so",
            "-Xcompiler=-wrapper,touch",
            "-Xcompiler=@flags",
            "-Xcompiler=-Wp,-MD,x",
            r"-Xcompiler=-Wp\\,-MD",
            "-Xcompiler=-B.",
            "'-Xcompiler=-O2;id'",
            "-specs=x",
            "-D@flags",
            "-U@flags",
            "'-DA=$(id)'",
            "'-O=3;id'",
            "'-e=k -o x'",
            "-Xptxas=--fdevice-time-trace=x",
            "-Xcudafe=--error_output=x",
            "-ldir=.",
        ];
        for flag in flags {
            assert!(!command(flag).unusual.is_empty(), "{flag}");
        }
    }
}
