//! The options of nvcc and nvlink: whether each takes a value, and how fatscope treats it.

/// One option, with its long and short names. Either name takes one dash or two.
#[derive(Debug)]
pub(crate) struct NvccOption {
    pub long: &'static str,
    pub short: &'static str,
    pub takes_value: bool,
    pub effect: OptionEffect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OptionEffect {
    /// The option maps to the fatscope option of this name.
    Typed(&'static str),
    /// The option is passed to the compiler. It only tunes or reports, and touches no file.
    Tuning,
    /// The option is passed to the compiler if the user trusts it.
    Unusual,
    /// The option does not affect device code.
    Irrelevant,
    /// The option would write into the build, or produce something other than machine code.
    Refused,
    Undefine,
    SystemInclude,
    PreInclude,
    HostCompiler,
    HostOptions,
    LinkerOptions,
    OptionsFile,
    Language,
    Output,
    Library,
    LibraryFolder,
    Architecture,
    Code,
    GenerateCode,
    Relocatable,
    Lto,
    /// The option stops nvcc before the link. `Some` also turns relocatable device code on or off.
    Compiles(Option<bool>),
    DeviceLinks,
}

const fn flag(long: &'static str, short: &'static str, effect: OptionEffect) -> NvccOption {
    NvccOption {
        long,
        short,
        takes_value: false,
        effect,
    }
}

const fn value(long: &'static str, short: &'static str, effect: OptionEffect) -> NvccOption {
    NvccOption {
        takes_value: true,
        ..flag(long, short, effect)
    }
}

use OptionEffect::*;

#[rustfmt::skip]
static TABLE: &[NvccOption] = &[
    // These options select the inputs and the output.
    flag("compile", "c", Compiles(None)),
    flag("device-c", "dc", Compiles(Some(true))),
    flag("device-w", "dw", Compiles(Some(false))),
    flag("cubin", "cubin", Compiles(None)),
    flag("fatbin", "fatbin", Compiles(None)),
    flag("ptx", "ptx", Compiles(None)),
    flag("ltoir", "ltoir", Compiles(None)),
    flag("tilebc", "tilebc", Compiles(None)),
    flag("tilecubin", "tilecubin", Compiles(None)),
    flag("tilefatbin", "tilefatbin", Compiles(None)),
    flag("lib", "lib", Compiles(None)),
    flag("device-link", "dlink", DeviceLinks),
    value("relocatable-device-code", "rdc", Relocatable),
    flag("dlink-time-opt", "dlto", Lto),
    flag("link-time-opt", "lto", Lto),
    value("gpu-architecture", "arch", Architecture),
    value("gpu-code", "code", Code),
    value("generate-code", "gencode", GenerateCode),
    value("x", "x", Language),
    value("output-file", "o", Output),
    value("options-file", "optf", OptionsFile),
    value("library", "l", Library),
    value("library-path", "L", LibraryFolder),

    // These options affect the preprocessor.
    value("include-path", "I", Typed("include")),
    value("define-macro", "D", Typed("define")),
    value("undefine-macro", "U", Undefine),
    value("system-include", "isystem", SystemInclude),
    value("pre-include", "include", PreInclude),
    value("compiler-bindir", "ccbin", HostCompiler),
    value("compiler-options", "Xcompiler", HostOptions),
    value("nvlink-options", "Xnvlink", LinkerOptions),

    value("std", "std", Typed("std")),
    flag("use_fast_math", "use-fast-math", Typed("use-fast-math")),
    flag("expt-relaxed-constexpr", "expt-relaxed-constexpr", Typed("expt-relaxed-constexpr")),
    flag("expt-extended-lambda", "extended-lambda", Typed("expt-extended-lambda")),
    value("ftz", "ftz", Typed("ftz")),
    value("fmad", "fmad", Typed("fma")),
    value("prec-div", "prec-div", Typed("prec-div")),
    value("prec-sqrt", "prec-sqrt", Typed("prec-sqrt")),
    value("maxrregcount", "maxrregcount", Typed("maxrregcount")),
    value("ptxas-options", "Xptxas", Typed("Xptxas")),
    flag("generate-line-info", "lineinfo", Typed("lineinfo")),
    flag("device-debug", "G", Typed("debug")),
    value("Ofast-compile", "Ofc", Typed("Ofc")),
    value("split-compile", "split-compile", Typed("split-compile")),
    value("split-compile-extended", "split-compile-extended", Typed("split-compile-extended")),
    value("jump-table-density", "jtd", Typed("jump-table-density")),
    value("kernels-used", "kernels-used", Typed("kernels-used")),
    value("variables-used", "variables-used", Typed("variables-used")),
    flag("optimize-unused-variables", "optimize-unused-variables", Typed("optimize-unused-variables")),

    value("optimize", "O", Tuning),
    flag("debug", "g", Tuning),
    value("dopt", "dopt", Tuning),
    value("machine", "m", Tuning),
    flag("m64", "m64", Tuning),
    value("entries", "e", Tuning),
    value("default-stream", "default-stream", Tuning),
    value("stdlib", "stdlib", Tuning),
    value("Werror", "Werror", Tuning),
    value("diag-error", "diag-error", Tuning),
    value("diag-suppress", "diag-suppress", Tuning),
    value("diag-warn", "diag-warn", Tuning),
    value("fmax-errors", "fmax-errors", Tuning),
    value("frandom-seed", "frandom-seed", Tuning),
    value("fdevice-sanitize", "fdevice-sanitize", Tuning),
    value("ftemplate-backtrace-limit", "ftemplate-backtrace-limit", Tuning),
    value("ftemplate-depth", "ftemplate-depth", Tuning),
    value("optimization-info", "opt-info", Tuning),
    value("compress-mode", "compress-mode", Tuning),
    value("device-stack-protector", "device-stack-protector", Tuning),
    value("static-global-template-stub", "static-global-template-stub", Tuning),
    value("device-entity-has-hidden-visibility", "device-entity-has-hidden-visibility", Tuning),
    flag("allow-unsupported-compiler", "allow-unsupported-compiler", Tuning),
    flag("forward-unknown-to-host-compiler", "forward-unknown-to-host-compiler", Tuning),
    flag("forward-unknown-opts", "forward-unknown-opts", Tuning),
    flag("extra-device-vectorization", "extra-device-vectorization", Tuning),
    flag("extensible-whole-program", "ewp", Tuning),
    flag("gen-opt-lto", "gen-opt-lto", Tuning),
    flag("keep-device-functions", "keep-device-functions", Tuning),
    flag("no-exceptions", "noeh", Tuning),
    flag("no-host-device-initializer-list", "nohdinitlist", Tuning),
    flag("no-host-device-move-forward", "nohdmoveforward", Tuning),
    flag("no-compress", "no-compress", Tuning),
    flag("relocatable-ptx", "reloc-ptx", Tuning),
    flag("restrict", "restrict", Tuning),
    flag("source-in-ptx", "src-in-ptx", Tuning),
    flag("resource-usage", "res-usage", Tuning),
    flag("disable-warnings", "w", Tuning),
    flag("display-error-number", "err-no", Tuning),
    flag("no-display-error-number", "no-err-no", Tuning),
    flag("skip-ptx-semantics-check", "skip-ptx-semantics-check", Tuning),
    flag("enable-tile", "enable-tile", Tuning),
    flag("tile-only", "tile-only", Tuning),
    flag("simt-only", "simt-only", Tuning),
    flag("utf-8", "utf-8", Tuning),

    value("Xcudafe", "Xcudafe", Unusual),
    value("Xcicc", "Xcicc", Unusual),
    value("Xnvvm", "Xnvvm", Unusual),
    value("Xfatbin", "fatbin-options", Unusual),
    value("tileiras-options", "Xtileiras", Unusual),
    value("apply-controls", "apply-controls", Unusual),
    value("libdevice-directory", "ldir", Unusual),
    value("target-directory", "target-dir", Unusual),
    value("qpp-config", "qpp-config", Unusual),
    flag("dont-use-profile", "noprof", Unusual),

    flag("generate-dependencies-with-compile", "MD", Irrelevant),
    flag("generate-nonsystem-dependencies-with-compile", "MMD", Irrelevant),
    flag("generate-dependency-targets", "MP", Irrelevant),
    value("dependency-output", "MF", Irrelevant),
    value("dependency-target-name", "MT", Irrelevant),
    value("output-directory", "odir", Irrelevant),
    value("threads", "t", Irrelevant),
    flag("jobserver", "jobserver", Irrelevant),
    value("brief-diagnostics", "brief-diag", Irrelevant),
    flag("verbose", "v", Irrelevant),
    flag("link", "link", Irrelevant),
    flag("shared", "shared", Irrelevant),
    flag("profile", "pg", Irrelevant),
    flag("relocatable-link", "r", Irrelevant),
    flag("no-device-link", "nodlink", Compiles(None)),
    flag("forward-unknown-to-host-linker", "forward-unknown-to-host-linker", Irrelevant),
    value("linker-options", "Xlinker", Irrelevant),
    value("archive-options", "Xarchive", Irrelevant),
    value("archiver-binary", "arbin", Irrelevant),
    value("nvprune-options", "Xnvprune", Irrelevant),
    value("host-linker-script", "hls", Irrelevant),
    flag("augment-host-linker-script", "aug-hls", Irrelevant),
    value("cudart", "cudart", Irrelevant),
    value("cudadevrt", "cudadevrt", Irrelevant),
    value("input-drive-prefix", "idp", Irrelevant),
    value("dependency-drive-prefix", "ddp", Irrelevant),
    value("drive-prefix", "dp", Irrelevant),
    flag("use-local-env", "use-local-env", Irrelevant),
    value("cpu-arch", "cpu-arch", Irrelevant),
    value("register-link-binaries", "register-link-binaries", Irrelevant),
    value("host-ccbin", "host-ccbin", Irrelevant),
    value("nvvmpath", "nvvmpath", Irrelevant),
    flag("report-arch", "report-arch", Irrelevant),

    flag("save-temps", "keep", Refused),
    value("keep-dir", "keep-dir", Refused),
    flag("objdir-as-tempdir", "objtemp", Refused),
    flag("clean-targets", "clean", Refused),
    value("time", "time", Refused),
    value("fdevice-time-trace", "fdevice-time-trace", Refused),
    flag("fdevice-syntax-only", "fdevice-syntax-only", Refused),
    flag("run", "run", Refused),
    value("run-args", "run-args", Refused),
    flag("dryrun", "dryrun", Refused),
    flag("preprocess", "E", Refused),
    flag("generate-dependencies", "M", Refused),
    flag("generate-nonsystem-dependencies", "MM", Refused),
    flag("cuda", "cuda", Refused),
    flag("optix-ir", "optix-ir", Refused),
];

fn named(name: &str) -> Option<&'static NvccOption> {
    let mut specs = TABLE.iter();
    specs.find(|spec| spec.long == name || spec.short == name)
}

/// Returns the option that `word` names, and its value if that is attached.
pub(super) fn look_up(word: &str) -> Option<(&'static NvccOption, Option<&str>)> {
    let option = word.strip_prefix("--").or(word.strip_prefix('-'))?;
    let (name, attached) = match option.split_once('=') {
        Some((name, value)) => (name, Some(value)),
        None => (option, None),
    };
    if let Some(spec) = named(name).filter(|spec| spec.takes_value || attached.is_none()) {
        return Some((spec, attached));
    }
    // A one-letter option may have its value attached, as in `-O3`.
    let (letter, rest) = word[1..].split_at_checked(1)?;
    let is_number = !rest.is_empty() && rest.bytes().all(|byte| byte.is_ascii_digit());
    let can_join = "DILUl".contains(letter) || ("Omt".contains(letter) && is_number);
    Some((named(letter).filter(|_| can_join)?, Some(rest)))
}

/// Translates one of nvcc's names, given without dashes, to our name for that option.
pub(crate) fn our_name_of(name: &str) -> Option<&'static str> {
    match named(name)?.effect {
        Typed(ours) => Some(ours),
        Lto => Some("lto"),
        Architecture => Some("arch"),
        _ => None,
    }
}

/// Finds an option by its long or its short name, with any dashes.
pub(crate) fn option_named(name: &str) -> Option<&'static NvccOption> {
    let bare = name.trim_start_matches('-');
    named(bare).or_else(|| named(&bare.replace('_', "-")))
}
