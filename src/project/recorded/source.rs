//! The arguments that a recorded source may pass to its compiler, and detection of edits to it.

use std::path::Path;
use std::sync::Arc;

use super::data::{RecordedSource, RecordedTool};
use crate::model::CodeKind;
use crate::project::command::{CompileCommand, CompileMode, CompilerChoice};
use crate::project::nvcc::harmless;
use crate::store;

/// The prefixes of NVRTC's options that only change the code or the messages.
#[rustfmt::skip]
const HARMLESS_FOR_NVRTC: [&str; 51] = [
    "D", "G", "Ofast-compile", "Ofc", "U", "brief-diag", "builtin-", "default-device", "define-macro", "device-as-default",
    "device-c", "device-debug", "device-float128", "device-int128", "device-stack-protector", "device-w", "dc", "diag-",
    "disable-warnings", "display-error", "dopt", "dw", "err-no", "ewp", "extensible-whole", "extra-device-vect", "fmad", "frandom-seed",
    "ftz", "generate-line-info", "jump-table-density", "jtd", "lineinfo", "maxrregcount", "minimal", "modify-stack-limit",
    "no-display-error", "no-err-no", "no-source-include", "opt-info", "optimization-info", "prec-", "rdc",
    "relocatable-device-code", "restrict", "split-compile", "std", "undefine-macro", "use_fast_math", "version-ident", "w",
];

impl RecordedSource {
    /// Marks the position of the architecture among the arguments for ptxas.
    pub const ARCH_PLACEHOLDER: &str = "-arch";

    /// Returns whether a link set, which may be untrusted, may pass this argument to the compiler.
    pub fn allows(tool: RecordedTool, word: &str) -> bool {
        let is_harmless = |value| harmless::check_assembler_option(value).is_ok();
        if tool == RecordedTool::Ptxas {
            return matches!(word, "-c" | "-m64" | Self::ARCH_PLACEHOLDER)
                || (word.starts_with('-') && !word.contains([' ', ',']) && is_harmless(word));
        }
        let long_form = word.strip_prefix("--ptxas-options");
        if let Some(value) = word.strip_prefix("-Xptxas").or(long_form) {
            return is_harmless(value.trim_start_matches(['=', ' ']));
        }
        let name = word.trim_start_matches('-');
        word.starts_with('-') && harmless::starts_with_any(name, &HARMLESS_FOR_NVRTC)
    }

    /// Makes the command that replays the compilation. [`Self::allows`] must accept all of `words`.
    pub fn command(self, source: &Path, words: Vec<String>) -> CompileCommand {
        let mut names = words.iter().map(|word| word.trim_start_matches('-'));
        let rdc_names = ["dc", "device-c", "rdc=true", "relocatable-device-code=true"];
        let mode = match self.kind {
            CodeKind::LtoIr => CompileMode::Lto,
            _ if names.any(|name| rdc_names.contains(&name)) => CompileMode::Relocatable,
            _ => CompileMode::WholeProgram,
        };
        CompileCommand {
            compiler: CompilerChoice::Recorded(Arc::new(self)),
            mode,
            passed_on: words,
            origin: "the recording".to_owned(),
            ..CompileCommand::standalone(source)
        }
    }

    /// Returns whether the source and its headers are unchanged since the recording.
    pub fn is_unedited(&self) -> bool {
        let Some(path) = &self.sums else {
            return false;
        };
        let is_unchanged = |line: &str| {
            line.split_once("  ").is_some_and(|(sum, file)| {
                store::read_bytes(&path.with_file_name(file))
                    .is_ok_and(|bytes| blake3::hash(&bytes).to_hex().as_str() == sum)
            })
        };
        store::read_text(path).is_ok_and(|list| list.lines().all(is_unchanged))
    }
}
