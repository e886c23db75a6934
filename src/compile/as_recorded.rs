//! Compiles a source with the compiler and the arguments that a recorded program used.

use super::run::CompileRun;
use crate::project::{CompileMode, RecordedSource, RecordedTool};
use crate::toolkit::linker::OutputKind;
use crate::toolkit::{
    CompilerOutput, LinkerLibrary, NvrtcCompiler, ToolContext, ToolError, VersionedTool, ptxas,
};

/// Returns the recorded release of NVRTC if it is installed and the linker can read its output, and
/// otherwise the NVRTC that suits the linker.
fn nvrtc_for(
    source: &RecordedSource,
    linker: Option<&LinkerLibrary>,
    context: ToolContext,
) -> Result<NvrtcCompiler, ToolError> {
    let readable = source
        .version
        .filter(|&version| linker.is_none_or(|linker| version <= linker.version));
    let exact = readable.and_then(|version| context.toolchain.compiler_of(version));
    exact.map_or_else(|| context.toolchain.compiler_for(linker), Ok)
}

pub(crate) fn recorded_compiler(
    source: &RecordedSource,
    context: ToolContext,
) -> Result<VersionedTool, ToolError> {
    match source.tool {
        RecordedTool::Ptxas => ptxas::find(context.toolchain, source.version, context.limits),
        _ => Ok(nvrtc_for(source, None, context)?.library),
    }
}

impl CompileRun<'_> {
    /// Compiles the source as the recorded program did. Returns the compiler's name and its result.
    pub fn as_recorded(
        &self,
        source: &RecordedSource,
    ) -> Result<(String, CompilerOutput), ToolError> {
        if source.tool == RecordedTool::Ptxas {
            return self.with_ptxas(source.version);
        }
        let command = self.command;
        let goal = self.goal;
        let path = self.file.path.display().to_string();
        let (mut words, adds_lines) = self.arguments_with_lines();
        let compiler = nvrtc_for(source, goal.linker, self.context)?;
        let flags = command.flags().into_iter();
        words.extend(flags.filter(|flag| flag != "-lineinfo"));
        for header in &command.pre_includes {
            words.push(format!("--pre-include={header}"));
        }
        let is_rdc = |word: &String| word.contains("rdc") || word.contains("relocatable");
        if command.mode == CompileMode::Lto
            && goal.output != OutputKind::LtoIr
            && !words.iter().any(is_rdc)
        {
            words.push("-rdc=true".to_owned());
        }
        // The recorded name ends up in the code, but added line information must name the file.
        let keeps_name =
            source.code.is_some() && !adds_lines && !goal.is_for_analysis && source.is_unedited();
        let mut made = self.run_nvrtc(&compiler, words, keeps_name.then_some(&source.name))?;
        if keeps_name && !source.name.is_empty() {
            made.log = format!("\n{}", made.log)
                .replace(&format!("\n{}(", source.name), &format!("\n{path}("));
        }
        Ok((format!("NVRTC {}", compiler.library.version), made))
    }
}
