//! The options of nvcc and nvlink: whether each takes a value, and how fatscope treats it.

/// One option, with its long and short names. Either name takes one dash or two.
#[derive(Debug)]
pub(crate) struct Spec {
    pub long: &'static str,
    pub short: &'static str,
    pub takes_value: bool,
    pub effect: Effect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    /// The option maps to the fatscope option of this name.
    Typed(&'static str),
    /// The option is passed to the compiler. It only tunes or reports, and touches no file.
    Tunes,
    /// The option is passed to the compiler if the user trusts it.
    Unusual,
    /// The option does not affect device code.
    Beside,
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

const fn flag(long: &'static str, short: &'static str, effect: Effect) -> Spec {
    Spec {
        long,
        short,
        takes_value: false,
        effect,
    }
}

const fn value(long: &'static str, short: &'static str, effect: Effect) -> Spec {
    Spec {
        takes_value: true,
        ..flag(long, short, effect)
    }
}

use Effect::*;

#[rustfmt::skip]
static TABLE: &[Spec] = &[
    // These options select the inputs and the output.
    flag("compile", "c", Compiles(None)),
    flag("device-c", "dc", Compiles(Some(true))),
    flag("device-w", "dw", Compiles(Some(false))),
    flag("cubin", "cubin", Compiles(None)),
    flag("fatbin", "fatbin", Compiles(None)),
    flag("ptx", "ptx", Compiles(None)),
    flag("ltoir", "ltoir", Compiles(None)),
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

    value("optimize", "O", Tunes),
    flag("debug", "g", Tunes),
    value("dopt", "dopt", Tunes),
    value("machine", "m", Tunes),
    flag("m64", "m64", Tunes),
    value("entries", "e", Tunes),
    value("default-stream", "default-stream", Tunes),
    value("stdlib", "stdlib", Tunes),
    value("Werror", "Werror", Tunes),
    value("diag-error", "diag-error", Tunes),
    value("diag-suppress", "diag-suppress", Tunes),
    value("diag-warn", "diag-warn", Tunes),
    value("fmax-errors", "fmax-errors", Tunes),
    value("frandom-seed", "frandom-seed", Tunes),
    value("fdevice-sanitize", "fdevice-sanitize", Tunes),
    value("ftemplate-backtrace-limit", "ftemplate-backtrace-limit", Tunes),
    value("ftemplate-depth", "ftemplate-depth", Tunes),
    value("optimization-info", "opt-info", Tunes),
    value("compress-mode", "compress-mode", Tunes),
    value("device-stack-protector", "device-stack-protector", Tunes),
    value("static-global-template-stub", "static-global-template-stub", Tunes),
    value("device-entity-has-hidden-visibility", "device-entity-has-hidden-visibility", Tunes),
    flag("allow-unsupported-compiler", "allow-unsupported-compiler", Tunes),
    flag("forward-unknown-to-host-compiler", "forward-unknown-to-host-compiler", Tunes),
    flag("forward-unknown-opts", "forward-unknown-opts", Tunes),
    flag("extra-device-vectorization", "extra-device-vectorization", Tunes),
    flag("extensible-whole-program", "ewp", Tunes),
    flag("gen-opt-lto", "gen-opt-lto", Tunes),
    flag("keep-device-functions", "keep-device-functions", Tunes),
    flag("no-exceptions", "noeh", Tunes),
    flag("no-host-device-initializer-list", "nohdinitlist", Tunes),
    flag("no-host-device-move-forward", "nohdmoveforward", Tunes),
    flag("no-compress", "no-compress", Tunes),
    flag("relocatable-ptx", "reloc-ptx", Tunes),
    flag("restrict", "restrict", Tunes),
    flag("source-in-ptx", "src-in-ptx", Tunes),
    flag("resource-usage", "res-usage", Tunes),
    flag("disable-warnings", "w", Tunes),
    flag("display-error-number", "err-no", Tunes),
    flag("no-display-error-number", "no-err-no", Tunes),
    flag("skip-ptx-semantics-check", "skip-ptx-semantics-check", Tunes),
    flag("enable-tile", "enable-tile", Tunes),
    flag("simt-only", "simt-only", Tunes),
    flag("utf-8", "utf-8", Tunes),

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

    flag("generate-dependencies-with-compile", "MD", Beside),
    flag("generate-nonsystem-dependencies-with-compile", "MMD", Beside),
    flag("generate-dependency-targets", "MP", Beside),
    value("dependency-output", "MF", Beside),
    value("dependency-target-name", "MT", Beside),
    value("output-directory", "odir", Beside),
    value("threads", "t", Beside),
    flag("jobserver", "jobserver", Beside),
    value("brief-diagnostics", "brief-diag", Beside),
    flag("verbose", "v", Beside),
    flag("link", "link", Beside),
    flag("shared", "shared", Beside),
    flag("profile", "pg", Beside),
    flag("relocatable-link", "r", Beside),
    flag("no-device-link", "nodlink", Compiles(None)),
    flag("forward-unknown-to-host-linker", "forward-unknown-to-host-linker", Beside),
    value("linker-options", "Xlinker", Beside),
    value("archive-options", "Xarchive", Beside),
    value("archiver-binary", "arbin", Beside),
    value("nvprune-options", "Xnvprune", Beside),
    value("host-linker-script", "hls", Beside),
    flag("augment-host-linker-script", "aug-hls", Beside),
    value("cudart", "cudart", Beside),
    value("cudadevrt", "cudadevrt", Beside),
    value("input-drive-prefix", "idp", Beside),
    value("dependency-drive-prefix", "ddp", Beside),
    value("drive-prefix", "dp", Beside),
    flag("use-local-env", "use-local-env", Beside),
    value("cpu-arch", "cpu-arch", Beside),
    value("register-link-binaries", "register-link-binaries", Beside),
    value("host-ccbin", "host-ccbin", Beside),
    value("nvvmpath", "nvvmpath", Beside),
    flag("report-arch", "report-arch", Beside),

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

fn named(name: &str) -> Option<&'static Spec> {
    let mut specs = TABLE.iter();
    specs.find(|spec| spec.long == name || spec.short == name)
}

/// Returns the option that `word` names, and its value if that is attached.
pub(super) fn look_up(word: &str) -> Option<(&'static Spec, Option<&str>)> {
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
