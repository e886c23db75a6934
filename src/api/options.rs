//! The options of the command line, as types.

use std::path::PathBuf;

/// What a [`Program`](crate::Program) is compiled with. A [`Linker`](crate::Linker) takes these too,
/// and gives them to each of its sources.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CompileOption {
    /// One more folder to look for headers in.
    Include(PathBuf),
    /// One more macro: `NAME` or `NAME=VALUE`.
    Define(String),
    /// The C++ standard.
    Standard(Standard),
    /// Approximate math. It implies `FlushToZero`, and turns the two precise modes off.
    FastMath(bool),
    /// With nvcc: lets device code call the host's `constexpr` functions.
    RelaxedConstexpr(bool),
    /// With nvcc: allows `__device__` lambdas in host code.
    ExtendedLambda(bool),
    /// Flushes denormal floats to zero.
    FlushToZero(bool),
    /// Fuses multiplies and adds.
    FusedMultiplyAdd(bool),
    /// Precise float division.
    PreciseDivision(bool),
    /// Precise float square root.
    PreciseSquareRoot(bool),
    /// Keeps line information.
    LineInfo(bool),
    /// Makes debug information.
    Debug(bool),
    /// The most registers per thread.
    MaxRegisters(u16),
    /// One more option for the PTX assembler.
    Ptxas(String),
}

/// What a [`Linker`](crate::Linker) links with.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LinkOption {
    /// For the link and all its sources.
    Compile(CompileOption),
    /// Whether LTO optimizes.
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
    /// Threads for optimization; 0 is all.
    SplitCompile(u16),
    /// Threads for a more aggressive split, which may change the code.
    SplitCompileExtended(u16),
    /// The density of cases, in percent, that makes a switch a jump table.
    JumpTableDensity(u16),
    /// Uses the newest optimizer on every architecture.
    NvvmLatest(bool),
    /// Adds stack canaries.
    StackProtector(bool),
    /// Makes a cubin that can be linked again.
    Relocatable(bool),
    /// Puts timings in the log.
    Time(bool),
    /// Has the linker say more in the log.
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

/// How much optimization to give up.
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
    /// Its name and its value in `model::options`.
    pub(super) fn spelled(self) -> (&'static str, String) {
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
            Self::MaxRegisters(most) => ("maxrregcount", most.to_string()),
            Self::Ptxas(option) => ("Xptxas", option),
        }
    }
}

impl LinkOption {
    pub(super) fn spelled(self) -> (&'static str, String) {
        match self {
            Self::Compile(option) => option.spelled(),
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
    use crate::model::options::{Options, Setting};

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
        let mut options = Options::default();
        for (name, value) in compiling.map(C::spelled) {
            options.add(Setting::for_compiling(), name, &value).unwrap();
        }
        for (name, value) in linking.map(L::spelled) {
            options.add(Setting::all(), name, &value).unwrap();
        }
        let untyped = Setting::all()
            .map(|setting| setting.name)
            .filter(|name| !options.has(name));
        assert_eq!(Vec::from_iter(untyped), ["instantiate"]);
    }
}
