//! Asks the compiler for the type of a function, which no symbol records in full.

use std::sync::Arc;

use super::{CompileGoal, CompiledSource, compile};
use crate::format::ptx;
use crate::inspect::CodeFile;
use crate::model::{name, text};
use crate::toolkit::ToolContext;
use crate::toolkit::linker::OutputKind;

const PROBE: &str = "__fatscope_type";

impl CompiledSource {
    /// Returns a function's return type followed by its parameter types, as this source sees them.
    pub fn type_of(&self, symbol: &str, context: ToolContext) -> Option<Vec<String>> {
        let function = name::without_parameters(symbol);
        // Only a plain name may go into generated code.
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_:".contains(letter);
        if !function.chars().all(is_plain) {
            return None;
        }
        // The probe's mangled name spells out the types.
        let probe = format!("__device__ void {PROBE}(decltype(&::{function})) {{}}");
        let code = format!("{}\n{probe}\n", self.text);
        let source = Arc::new(CodeFile::source(&self.file.path, code.into_bytes()));
        let context = ToolContext::quiet(context.toolchain, context.limits);
        let goal = CompileGoal::new(self.arch, OutputKind::Ptx);
        let compiled = compile(&source, &self.command, goal, context).ok()?;
        let functions = ptx::symbols(&text::decode(&compiled.output?)).functions;
        let probe = functions.iter().find(|found| found.name.contains(PROBE))?;
        let pointer = name::parameter_types(&probe.name).pop()?;
        let (result, list) = pointer.split_once(" (*)(")?;
        let mut types = name::split_types(list.strip_suffix(')')?);
        types.insert(0, result.to_owned());
        Some(types)
    }
}
