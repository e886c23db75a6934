//! Assembles a PTX file with ptxas.

use super::run::CompileRun;
use crate::model::Version;
use crate::project::RecordedSource;
use crate::toolkit::{CompilerOutput, CompilerSetup, ToolError, ptxas};

impl CompileRun<'_> {
    /// Returns the command's own arguments, and whether `-lineinfo` was added to them.
    pub(super) fn arguments_with_lines(&self) -> (Vec<String>, bool) {
        let mut arguments = self.command.passed_on.clone();
        let has_lines = arguments.iter().any(|argument| {
            let names = ["lineinfo", "generate-line-info", "G", "g", "device-debug"];
            names.contains(&argument.trim_start_matches('-'))
        });
        let wants_lines = self.goal.is_for_analysis || self.command.options.has("lineinfo");
        if wants_lines && !has_lines {
            arguments.push("-lineinfo".to_owned());
        }
        (arguments, wants_lines && !has_lines)
    }

    /// Runs ptxas, preferably that of `release`. Returns its name and its result.
    pub fn with_ptxas(
        &self,
        release: Option<Version>,
    ) -> Result<(String, CompilerOutput), ToolError> {
        let limits = self.context.limits;
        let tool = ptxas::find(self.context.toolchain, release, limits)?;
        let (mut arguments, _) = self.arguments_with_lines();
        for limit in self.command.options.values("maxrregcount") {
            arguments.push(format!("-maxrregcount={limit}"));
        }
        if self.command.options.values("fma") == ["0"] {
            arguments.push("--fmad=false".to_owned());
        }
        arguments.extend_from_slice(self.command.options.values("Xptxas"));
        let is_placeholder = |argument: &String| argument == RecordedSource::ARCH_PLACEHOLDER;
        let place = arguments.iter().position(is_placeholder).unwrap_or(0);
        arguments.retain(|argument| !is_placeholder(argument));
        arguments.insert(place, format!("-arch={}", self.goal.arch));
        let path = self.file.path.display().to_string();
        let key = tool.key("assemble").with(format!("{arguments:?} {path}"));
        let made = self.cached(
            key.with(self.text),
            || CompilerSetup::from_options(&arguments),
            || ptxas::assemble(&tool, &path, self.text, &arguments, limits),
        )?;
        Ok((format!("ptxas {}", tool.version), made))
    }
}
