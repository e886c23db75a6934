//! The options that an untrusted file may pass without the user's consent. Others can run a program
//! or write any file: for example, ptxas's `--fdevice-time-trace` overwrites the file it names.

use super::{NvccArg, OptionEffect};
use crate::model::shell;

/// The prefixes of ptxas's documented options that only tune or report, in both spellings.
#[rustfmt::skip]
const HARMLESS_FOR_PTXAS: [&str; 36] = [
    "O", "Werror", "allow-expensive", "def-", "device-", "disable-", "dlcm", "dont-merge", "dscm",
    "ewp", "extensible-whole", "flcm", "fmad", "force-", "fscm", "func-maxrregcount",
    "generate-line-info", "lineinfo", "maxntid", "maxrregcount", "minnctapersm", "no-bb-merge",
    "opt-", "optimize-", "override-", "pic", "position-independent", "preserve-relocs",
    "regUsageLevel", "register-usage", "ret", "sp-bounds", "split-compile", "suppress-", "verbose",
    "warn",
];

pub(crate) fn starts_with_any(word: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| word.starts_with(prefix))
}

/// Checks that one value of `-Xptxas` has only harmless options.
pub(crate) fn check_assembler_option(value: &str) -> Result<(), String> {
    let is_harmless = |word: &str| {
        let name = word.trim_start_matches('-');
        let is_known =
            matches!(name, "g" | "v" | "w") || starts_with_any(name, &HARMLESS_FOR_PTXAS);
        let is_plain = word
            .chars()
            .all(|letter| letter.is_ascii_alphanumeric() || "-=".contains(letter));
        is_plain && (is_known || name == word)
    };
    match value.split([',', ' ']).all(is_harmless) {
        true => Ok(()),
        false => Err(format!(
            "Xptxas {value} could touch files, so only the command line may pass it"
        )),
    }
}

/// The prefixes of the host compiler's options that only tune or report.
#[rustfmt::skip]
const HARMLESS_FOR_HOST: [&str; 38] = [
    "-O", "-g", "-m", "-w", "-pedantic", "-pipe", "-pthread", "-std=", "-stdlib=", "-fPIC", "-fPIE",
    "-fpic", "-fpie", "-fno-", "-fopenmp", "-fvisibility", "-fexceptions", "-frtti", "-fstack-protector",
    "-fstack-clash", "-fcf-protection", "-ffast-math", "-ffp-", "-ffunction-sections", "-fdata-sections",
    "-fdiagnostics-color", "-fcolor-diagnostics", "-fmessage-length", "-fomit-", "-fpermissive",
    "-fsigned-", "-funsigned-", "-fstrict-", "-funroll-", "-ftree-", "-fwrapv", "-flto", "-fsanitize=",
];

fn is_harmless_for_host(word: &str) -> bool {
    // PyTorch passes `'-fPIC'` with an extra pair of quotes.
    let unquoted = word
        .strip_prefix('\'')
        .and_then(|rest| rest.strip_suffix('\''));
    let word = unquoted.unwrap_or(word);
    // `-Wl,`, `-Wp,` and `-Wa,` pass anything on, and so do clang's `-mllvm` and `-mmlir`.
    let passes_on = word.contains(',') || starts_with_any(word, &["-mllvm", "-mmlir"]);
    let looks_harmless = ["-wrapper", "-working", "-gcc", "-gen", "-module"];
    if passes_on || starts_with_any(word, &looks_harmless) || word.contains(' ') {
        return false;
    }
    let is_warning = word.starts_with("-W") && word.len() > 3;
    let is_macro = word.len() > 2 && starts_with_any(word, &["-D", "-U"]);
    let is_known = starts_with_any(word, &HARMLESS_FOR_HOST);
    shell::is_safe_unquoted(word) && (is_warning || is_macro || is_known)
}

/// Returns whether an argument that is passed to nvcc can only change the code or the messages.
pub(crate) fn is_harmless(word: &NvccArg) -> bool {
    let (spec, value) = match word {
        NvccArg::Option(spec, value) => (spec, value.as_str()),
        NvccArg::Unknown(word) | NvccArg::File(word) => return is_harmless_for_host(word),
    };
    let mut parts = value.split([',', ' ']).filter(|part| !part.is_empty());
    let is_one_of = |part: &str, starts: &[&str]| {
        shell::is_safe_unquoted(part) && starts_with_any(part.trim_start_matches('-'), starts)
    };
    match (spec.effect, spec.long) {
        (OptionEffect::HostOptions, _) => parts.all(is_harmless_for_host),
        (OptionEffect::Typed("define") | OptionEffect::Undefine, _) => {
            shell::is_safe_definition(value)
        }
        (OptionEffect::Tuning | OptionEffect::Typed(_), _) => {
            shell::is_safe_unquoted(value)
                && !value.contains(' ')
                && parts.all(|part| !part.starts_with('-'))
        }
        (_, "Xcudafe") => parts.all(|part| is_one_of(part, &["diag_", "display_error_number"])),
        (_, "Xfatbin") => parts.all(|part| is_one_of(part, &["compress"])),
        _ => false,
    }
}
