//! The options of the command line, as types.

use std::path::PathBuf;

/// An option for compiling a [`Program`](crate::Program). A [`Linker`](crate::Linker) takes these
/// too, and passes them to each of its sources.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CompileOption {
    /// Adds a folder to the include path.
    Include(PathBuf),
    /// Defines a macro, as `NAME` or `NAME=VALUE`.
    Define(String),
    /// Selects the C++ standard.
    Standard(Standard),
    /// Enables fast math, which implies `FlushToZero` and turns the two precise modes off.
    FastMath(bool),
    /// With nvcc: lets device code call the host's `constexpr` functions.
    RelaxedConstexpr(bool),
    /// With nvcc: allows `__device__` lambdas in host code.
    ExtendedLambda(bool),
    /// Flushes denormal floats to zero.
    FlushToZero(bool),
    /// Fuses multiplies and adds.
    FusedMultiplyAdd(bool),
    /// Uses precise float division.
    PreciseDivision(bool),
    /// Uses precise float square root.
    PreciseSquareRoot(bool),
    /// Keeps line information.
    LineInfo(bool),
    /// Generates debug information.
    Debug(bool),
    /// Limits the number of registers per thread.
    MaxRegisters(u16),
    /// Passes an option to ptxas.
    Ptxas(String),
}

/// An option for a [`Linker`](crate::Linker).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LinkOption {
    /// Applies a compile option to the link and to all of its sources.
    Compile(CompileOption),
    /// Turns optimization under LTO on or off.
    Optimize(bool),
    /// Trades optimization for the speed of the link.
    FastCompile(FastCompile),
    /// Keeps only the kernels whose mangled name contains one of these.
    KernelUsed(String),
    /// Keeps only the variables whose mangled name contains one of these.
    VariableUsed(String),
    /// Drops the variables that no device code uses.
    DropUnusedVariables(bool),
    /// Stops LTO from removing external functions.
    KeepFunctions(bool),
    /// Sets the number of threads for optimization. 0 uses all cores.
    SplitCompile(u16),
    /// Sets the number of threads for a more aggressive split, which may change the code.
    SplitCompileExtended(u16),
    /// Sets the case density, in percent, at which a switch becomes a jump table.
    JumpTableDensity(u16),
    /// Uses the newest optimizer on every architecture.
    NvvmLatest(bool),
    /// Adds stack canaries.
    StackProtector(bool),
    /// Makes a cubin that can be linked again.
    Relocatable(bool),
    /// Puts timings in the log.
    Time(bool),
    /// Makes the linker's log more detailed.
    Verbose(bool),
}

/// An edition of C++.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Standard {
    Cpp11,
    Cpp14,
    Cpp17,
    Cpp20,
    Cpp23,
}

/// How much optimization to trade for a faster link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names say it all")]
pub enum FastCompile {
    Min,
    Mid,
    Max,
}

impl From<CompileOption> for LinkOption {
    fn from(option: CompileOption) -> Self {
        Self::Compile(option)
    }
}

impl CompileOption {
    /// Returns the option's name in `model::options`, and its value as text.
    pub(super) fn name_and_value(self) -> (&'static str, String) {
        match self {
            Self::Include(folder) => ("include", folder.display().to_string()),
            Self::Define(definition) => ("define", definition),
            Self::Standard(edition) => ("std", format!("{edition:?}").replace("Cpp", "c++")),
            Self::FastMath(on) => ("use-fast-math", on.to_string()),
            Self::RelaxedConstexpr(on) => ("expt-relaxed-constexpr", on.to_string()),
            Self::ExtendedLambda(on) => ("expt-extended-lambda", on.to_string()),
            Self::FlushToZero(on) => ("ftz", on.to_string()),
            Self::FusedMultiplyAdd(on) => ("fma", on.to_string()),
            Self::PreciseDivision(on) => ("prec-div", on.to_string()),
            Self::PreciseSquareRoot(on) => ("prec-sqrt", on.to_string()),
            Self::LineInfo(on) => ("lineinfo", on.to_string()),
            Self::Debug(on) => ("debug", on.to_string()),
            Self::MaxRegisters(max) => ("maxrregcount", max.to_string()),
            Self::Ptxas(option) => ("Xptxas", option),
        }
    }
}

impl LinkOption {
    pub(super) fn name_and_value(self) -> (&'static str, String) {
        match self {
            Self::Compile(option) => option.name_and_value(),
            Self::Optimize(on) => ("opt-level", if on { "3" } else { "0" }.to_owned()),
            Self::FastCompile(level) => ("Ofc", format!("{level:?}").to_lowercase()),
            Self::KernelUsed(name) => ("kernels-used", name),
            Self::VariableUsed(name) => ("variables-used", name),
            Self::DropUnusedVariables(on) => ("optimize-unused-variables", on.to_string()),
            Self::KeepFunctions(on) => ("keep-functions", on.to_string()),
            Self::SplitCompile(threads) => ("split-compile", threads.to_string()),
            Self::SplitCompileExtended(threads) => ("split-compile-extended", threads.to_string()),
            Self::JumpTableDensity(percent) => ("jump-table-density", percent.to_string()),
            Self::NvvmLatest(on) => ("nvvm-latest", on.to_string()),
            Self::StackProtector(on) => ("device-stack-protector", on.to_string()),
            Self::Relocatable(on) => ("relocatable", on.to_string()),
            Self::Time(on) => ("time", on.to_string()),
            Self::Verbose(on) => ("verbose", on.to_string()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::options::{OptionValues, ToolOption};

    #[test]
    fn every_option_of_the_command_line_has_a_type_that_it_accepts() {
        use {CompileOption as C, LinkOption as L};
        let word = || "x".to_owned();
        #[rustfmt::skip]
        let compiling = [
            C::Include("x".into()), C::Define(word()), C::Standard(Standard::Cpp20), C::FastMath(true),
            C::RelaxedConstexpr(true), C::ExtendedLambda(true), C::FlushToZero(true),
            C::FusedMultiplyAdd(false), C::PreciseDivision(true), C::PreciseSquareRoot(false),
            C::LineInfo(true), C::Debug(true), C::MaxRegisters(32), C::Ptxas(word()),
        ];
        #[rustfmt::skip]
        let linking = [
            L::Optimize(false), L::FastCompile(FastCompile::Mid), L::KernelUsed(word()),
            L::VariableUsed(word()), L::DropUnusedVariables(true), L::KeepFunctions(true),
            L::SplitCompile(0), L::SplitCompileExtended(2), L::JumpTableDensity(50), L::NvvmLatest(true),
            L::StackProtector(true), L::Relocatable(true), L::Time(true), L::Verbose(true),
        ];
        let mut options = OptionValues::default();
        for (name, value) in compiling.map(C::name_and_value) {
            options
                .add(ToolOption::for_compiling(), name, &value)
                .unwrap();
        }
        for (name, value) in linking.map(L::name_and_value) {
            options.add(ToolOption::all(), name, &value).unwrap();
        }
        let untyped = ToolOption::all()
            .map(|setting| setting.name)
            .filter(|name| !options.has(name));
        assert_eq!(untyped.collect::<Vec<_>>(), ["instantiate"]);
    }
}
