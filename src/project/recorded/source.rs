//! A recorded source: what its compiler may be told, and whether it has been edited.

use std::path::Path;
use std::sync::Arc;

use super::data::{RecordedSource, Tool};
use crate::model::CodeKind;
use crate::project::command::{CompileCommand, Compiler, Mode};
use crate::project::nvcc::harmless;
use crate::store;

/// How NVRTC's options start that only change the code or the messages.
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
    /// Among the words for ptxas, where the architecture goes.
    pub const ARCH_PLACE: &str = "-arch";

    /// Whether a set, which may be a stranger's, may pass this word to the compiler.
    pub fn allows(tool: Tool, word: &str) -> bool {
        let for_assembler = ["-Xptxas", "--ptxas-options"]
            .iter()
            .find_map(|start| word.strip_prefix(start));
        match (tool, for_assembler) {
            (Tool::Ptxas, _) if matches!(word, "-c" | "-m64" | Self::ARCH_PLACE) => true,
            (Tool::Ptxas, _) => {
                word.starts_with('-')
                    && !word.contains([' ', ','])
                    && harmless::check_assembler_option(word).is_ok()
            }
            (_, Some(value)) => {
                harmless::check_assembler_option(value.trim_start_matches(['=', ' '])).is_ok()
            }
            _ => {
                word.starts_with('-')
                    && HARMLESS_FOR_NVRTC
                        .iter()
                        .any(|start| word.trim_start_matches('-').starts_with(start))
            }
        }
    }

    /// `words` must be allowed.
    pub fn command(self, source: &Path, words: Vec<String>) -> CompileCommand {
        let is_relocatable = |word: &String| {
            matches!(
                word.trim_start_matches('-'),
                "dc" | "device-c" | "rdc=true" | "relocatable-device-code=true"
            )
        };
        let mode = match self.kind {
            CodeKind::LtoIr => Mode::Lto,
            _ if words.iter().any(is_relocatable) => Mode::Relocatable,
            _ => Mode::WholeProgram,
        };
        CompileCommand {
            compiler: Compiler::Recorded(Arc::new(self)),
            mode,
            passed_on: words,
            origin: "the recording".to_owned(),
            ..CompileCommand::lone(source)
        }
    }

    /// Whether the source and its headers are as they were recorded.
    pub fn is_unedited(&self) -> bool {
        let Some((path, list)) = self
            .sums
            .as_ref()
            .and_then(|path| Some((path, store::read_text(path).ok()?)))
        else {
            return false;
        };
        list.lines().all(|line| {
            line.split_once("  ").is_some_and(|(sum, file)| {
                store::read_bytes(&path.with_file_name(file))
                    .is_ok_and(|bytes| blake3::hash(&bytes).to_hex().as_str() == sum)
            })
        })
    }
}
