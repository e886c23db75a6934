//! The documented options of the compiler and of nvJitLink. The command line and the workbench are
//! both generated from these tables.

use std::collections::BTreeMap;

use super::{Version, text};

#[derive(Debug)]
pub(crate) struct ToolOption {
    /// The name of fatscope's own flag, `--name`.
    pub name: &'static str,
    /// The flag as NVIDIA's tools spell it. The value is appended to it.
    pub flag: &'static str,
    pub takes: OptionValueKind,
    /// The first CUDA release that is known to accept the option.
    pub since: Version,
    pub about: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OptionValueKind {
    Nothing,
    Number,
    OneOf(&'static [&'static str]),
    /// The option takes any text and can be repeated. The string is the placeholder in the help.
    List(&'static str),
}

const BIT: OptionValueKind = OptionValueKind::OneOf(&["0", "1"]);

const fn option(
    name: &'static str,
    flag: &'static str,
    takes: OptionValueKind,
    (major, minor): (u16, u16),
    about: &'static str,
) -> ToolOption {
    ToolOption {
        name,
        flag,
        takes,
        since: Version::new(major, minor),
        about,
    }
}

#[rustfmt::skip]
pub(crate) static COMPILER_OPTIONS: [ToolOption; 6] = [
    option("include", "-I", OptionValueKind::List("DIR"), (12, 0),
        "Look for headers in this folder"),
    option("define", "-D", OptionValueKind::List("NAME[=VALUE]"), (12, 0),
        "Define a macro"),
    option("std", "-std=", OptionValueKind::OneOf(&["c++11", "c++14", "c++17", "c++20", "c++23"]), (12, 0),
        "The C++ standard"),
    option("use-fast-math", "--use_fast_math", OptionValueKind::Nothing, (12, 0),
        "Approximate math; implies ftz=1, prec-div=0 and prec-sqrt=0"),
    option("expt-relaxed-constexpr", "--expt-relaxed-constexpr", OptionValueKind::Nothing, (12, 0),
        "With nvcc: let device code call host constexpr functions"),
    option("expt-extended-lambda", "--expt-extended-lambda", OptionValueKind::Nothing, (12, 0),
        "With nvcc: allow __device__ lambdas in host code"),
];

#[rustfmt::skip]
pub(crate) static LINKER_OPTIONS: [ToolOption; 21] = [
    option("maxrregcount", "-maxrregcount=", OptionValueKind::Number, (12, 0),
        "Maximum registers per thread"),
    option("opt-level", "-O", OptionValueKind::OneOf(&["0", "3"]), (12, 3),
        "Optimization level under LTO"),
    option("Ofc", "-Ofc=", OptionValueKind::OneOf(&["min", "mid", "max"]), (12, 8),
        "Trade optimization for link speed"),
    option("ftz", "-ftz=", BIT, (12, 0),
        "Flush denormal floats to zero"),
    option("fma", "-fma=", BIT, (12, 0),
        "Fuse multiplies and adds"),
    option("prec-div", "-prec-div=", BIT, (12, 0),
        "Precise float division"),
    option("prec-sqrt", "-prec-sqrt=", BIT, (12, 0),
        "Precise float square root"),
    option("lineinfo", "-lineinfo", OptionValueKind::Nothing, (12, 0),
        "Keep line information in the output"),
    option("debug", "-g", OptionValueKind::Nothing, (12, 0),
        "Generate debug information"),
    option("kernels-used", "-kernels-used=", OptionValueKind::List("NAME"), (12, 3),
        "Keep only kernels whose mangled name contains this"),
    option("variables-used", "-variables-used=", OptionValueKind::List("NAME"), (12, 4),
        "Keep only variables whose mangled name contains this"),
    option("optimize-unused-variables", "-optimize-unused-variables", OptionValueKind::Nothing, (12, 0),
        "Drop variables that no device code uses"),
    option("Xptxas", "-Xptxas=", OptionValueKind::List("OPTION"), (12, 0),
        "Pass an option to the PTX assembler"),
    option("split-compile", "-split-compile=", OptionValueKind::Number, (12, 3),
        "Threads for optimization; 0 is all"),
    option("split-compile-extended", "-split-compile-extended=", OptionValueKind::Number, (12, 4),
        "A more aggressive split; may change the code"),
    option("jump-table-density", "-jump-table-density=", OptionValueKind::Number, (12, 4),
        "Case density, in percent, that makes a switch a jump table"),
    option("nvvm-latest", "-nvvm-latest", OptionValueKind::Nothing, (13, 5),
        "Use the newest optimizer on every architecture"),
    option("device-stack-protector", "-device-stack-protector", OptionValueKind::Nothing, (12, 9),
        "Add stack canaries (documented, but rejected up to 13.5)"),
    option("relocatable", "-r", OptionValueKind::Nothing, (13, 0),
        "Make a relocatable cubin that can be linked again"),
    option("time", "-time", OptionValueKind::Nothing, (12, 0),
        "Put timings in the log"),
    option("verbose", "-verbose", OptionValueKind::Nothing, (12, 0),
        "Print the linker's log"),
];

/// fatscope implements these options itself, and does not pass them to NVIDIA's tools.
#[rustfmt::skip]
pub(crate) static FATSCOPE_OPTIONS: [ToolOption; 2] = [
    option("keep-functions", "--keep-functions", OptionValueKind::Nothing, (12, 0),
        "Add a small kernel that stops LTO from removing external functions"),
    option("instantiate", "--instantiate=", OptionValueKind::List("KERNEL<ARGUMENTS>"), (12, 0),
        "Instantiate a kernel, such as 'gemm<float, 128>', or 'scale(*fp32, i32, BLOCK=256)' in Python"),
];

impl ToolOption {
    /// Checks whether the option can only be on or off.
    pub fn is_switch(&self) -> bool {
        self.takes == OptionValueKind::Nothing || self.takes == BIT
    }

    pub fn all() -> impl Iterator<Item = &'static Self> {
        let nvidia = COMPILER_OPTIONS.iter().chain(&LINKER_OPTIONS);
        nvidia.chain(&FATSCOPE_OPTIONS)
    }

    /// Returns the options that apply when a source is compiled without a link.
    pub fn for_compiling() -> impl Iterator<Item = &'static Self> {
        let shared = [
            "ftz",
            "fma",
            "prec-div",
            "prec-sqrt",
            "lineinfo",
            "debug",
            "maxrregcount",
            "Xptxas",
            "instantiate",
        ];
        let linker = LINKER_OPTIONS.iter().chain(&FATSCOPE_OPTIONS);
        let linker = linker.filter(move |setting| shared.contains(&setting.name));
        COMPILER_OPTIONS.iter().chain(linker)
    }

    /// Returns true if nvcc accepts the option when it compiles a source.
    pub fn acts_on_compiler(&self) -> bool {
        let tuning = [
            "Ofc",
            "split-compile",
            "split-compile-extended",
            "jump-table-density",
        ];
        tuning.contains(&self.name) || Self::for_compiling().any(|other| other.name == self.name)
    }

    /// Returns the short form of an option that NVIDIA spells with one letter, such as `-I`.
    pub fn letter(&self) -> Option<char> {
        let mut letters = self.flag.strip_prefix('-')?.chars();
        letters.next().filter(|_| letters.next().is_none())
    }

    /// Formats the option as fatscope's command line spells it.
    pub fn spelling(&self) -> String {
        match self.letter() {
            Some(letter) => format!("-{letter}, --{}", self.name),
            None => format!("--{}", self.name),
        }
    }

    /// Validates a value and converts it for the linker, which takes 0 and 1 but not `true`.
    pub fn parse(&self, value: &str) -> Result<String, String> {
        let value = match value {
            "true" if self.takes == BIT => "1",
            "false" if self.takes == BIT => "0",
            "11" | "14" | "17" | "20" | "23" if self.name == "std" => &format!("c++{value}"),
            other => other,
        };
        match self.takes {
            OptionValueKind::Number if value.parse::<u16>().is_err() => {
                Err(format!("{} takes a whole number", self.name))
            }
            OptionValueKind::OneOf(choices) if !choices.contains(&value) => {
                Err(format!("{} takes {}", self.name, choices.join(" or ")))
            }
            _ => Ok(value.to_owned()),
        }
    }
}

/// The options that are set, by name. An option without a value is stored as one empty string.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct OptionValues {
    by_name: BTreeMap<&'static str, Vec<String>>,
    /// This is true if fatscope turned on `lineinfo` itself, and the user did not.
    pub has_added_lineinfo: bool,
}

impl OptionValues {
    /// Sets an option. An empty list of values unsets it.
    pub fn set(&mut self, name: &'static str, values: Vec<String>) {
        if values.is_empty() {
            self.by_name.remove(name);
        } else {
            self.by_name.insert(name, values);
        }
    }

    /// Sets one of the `known` options by name. Lists are appended to; switches take true or false.
    pub fn add(
        &mut self,
        known: impl Iterator<Item = &'static ToolOption>,
        name: &str,
        value: &str,
    ) -> Result<(), String> {
        let known: Vec<&ToolOption> = known.collect();
        let Some(setting) = known.iter().find(|setting| setting.name == name) else {
            let names = text::list(known.iter().map(|setting| setting.name), known.len());
            return Err(format!(
                "unknown option `{name}`; the valid options are {names}"
            ));
        };
        let values = match (setting.takes, value) {
            (OptionValueKind::Nothing, "true") => vec![String::new()],
            (OptionValueKind::Nothing, "false") => Vec::new(),
            (OptionValueKind::Nothing, _) => return Err(format!("{name} takes true or false")),
            (OptionValueKind::List(_), _) => [self.values(name), &[value.to_owned()]].concat(),
            _ => vec![setting.parse(value)?],
        };
        self.set(setting.name, values);
        Ok(())
    }

    /// Turns on `-lineinfo`, unless debug information already provides line numbers.
    pub fn add_lineinfo(&mut self) {
        if !self.has("debug") && !self.has("lineinfo") {
            self.has_added_lineinfo = true;
            self.set("lineinfo", vec![String::new()]);
        }
    }

    pub fn values(&self, name: &str) -> &[String] {
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn has(&self, name: &str) -> bool {
        self.by_name.contains_key(name)
    }

    /// Adds the math modes that `--use-fast-math` implies, unless they are set explicitly.
    pub fn with_implied(&self) -> Self {
        let mut all = self.clone();
        if self.has("use-fast-math") {
            for (name, value) in [("ftz", "1"), ("prec-div", "0"), ("prec-sqrt", "0")] {
                let values = all.by_name.entry(name);
                values.or_insert_with(|| vec![value.to_owned()]);
            }
        }
        all
    }

    /// Applies `other` on top of these options: lists are appended, and single values are replaced.
    pub fn overlaid(&self, other: &Self) -> Self {
        let mut all = self.clone();
        for setting in ToolOption::all().filter(|setting| other.has(setting.name)) {
            let values = all.by_name.entry(setting.name).or_default();
            values.retain(|_| matches!(setting.takes, OptionValueKind::List(_)));
            // A build often passes the same ptxas options to its compiler and to its device link.
            if setting.name != "Xptxas" || values != other.values(setting.name) {
                values.extend_from_slice(other.values(setting.name));
            }
        }
        all
    }

    /// Returns the options that are set, in table order.
    pub fn settings(&self) -> impl Iterator<Item = &'static ToolOption> {
        ToolOption::all().filter(|setting| self.has(setting.name))
    }

    /// Formats the options of one table as flags for NVIDIA's tools.
    pub fn flags(&self, table: &'static [ToolOption]) -> Vec<String> {
        let mut flags = Vec::new();
        for option in table {
            for value in self.values(option.name) {
                flags.push(format!("{}{value}", option.flag));
            }
        }
        flags
    }
}
