//! The assembler's options that a file may pass on. Others can read or write any file: for one,
//! `--fdevice-time-trace` replaces the file that it names.

/// How the documented options start that only tune or report, in both of their spellings.
#[rustfmt::skip]
const HARMLESS: [&str; 36] = [
    "O", "Werror", "allow-expensive", "def-", "device-", "disable-", "dlcm", "dont-merge", "dscm",
    "ewp", "extensible-whole", "flcm", "fmad", "force-", "fscm", "func-maxrregcount",
    "generate-line-info", "lineinfo", "maxntid", "maxrregcount", "minnctapersm", "no-bb-merge",
    "opt-", "optimize-", "override-", "pic", "position-independent", "preserve-relocs",
    "regUsageLevel", "register-usage", "ret", "sp-bounds", "split-compile", "suppress-", "verbose",
    "warn",
];

/// Checks one value of `Xptxas`.
pub(crate) fn check_harmless(value: &str) -> Result<(), String> {
    let is_harmless = |word: &str| {
        let name = word.trim_start_matches('-');
        let is_known =
            matches!(name, "g" | "v" | "w") || HARMLESS.iter().any(|start| name.starts_with(start));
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
