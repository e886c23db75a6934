//! Produces the requested output from a finished link, and reports the result.

use std::path::Path;

use anstyle::Style;

use crate::cli::json::link::LinkJson;
use crate::cli::result::{CommandResult, CommandStatus, EarlyExit};
use crate::cli::stdout::{self, BufferedStdout};
use crate::cli::{json, messages};
use crate::engine::{self, BuildOutput, EmitError, EmitFormat};
use crate::listing;
use crate::model::{Arch, Diagnostic, DiagnosticCode, Severity, text};
use crate::project::CompileMode;
use crate::store;
use crate::toolkit::ToolContext;

/// The linker's log is printed if any of these options is set.
const LOGGING_OPTIONS: [&str; 3] = ["verbose", "time", "Xptxas"];

/// What `link` has to produce, and where to put it.
#[derive(Default)]
pub(in crate::cli) struct OutputRequest<'a> {
    /// The output format. `None` selects the table that compares architectures.
    pub emit: Option<EmitFormat>,
    pub file: Option<&'a Path>,
    /// The architectures after the first.
    pub other_archs: Vec<Arch>,
    pub json: bool,
    pub deny_warnings: bool,
    pub bug_report: Option<&'a Path>,
    /// The notes from resolving the inputs.
    pub notes: Vec<Diagnostic>,
}

impl OutputRequest<'_> {
    /// Links for the other architectures too, then writes the output and prints the report.
    pub(super) fn deliver(&self, first: &BuildOutput, context: ToolContext) -> CommandResult {
        let others = engine::build_for_each(&first.request, &self.other_archs, context)?;
        let outputs: Vec<&BuildOutput> = [first].into_iter().chain(&others).collect();
        let mut diagnostics = [&first.diagnostics[..], &self.notes].concat();
        for diagnostic in others.iter().flat_map(|output| &output.diagnostics) {
            if !diagnostics.contains(diagnostic) {
                diagnostics.push(diagnostic.clone());
            }
        }
        let mut result = None;
        match self.produce(&outputs, context) {
            Ok(bytes) => result = bytes,
            Err(EarlyExit::Problem(problem)) => diagnostics.push(*problem),
            Err(stop) => return Err(stop),
        }
        if let Some(folder) = self.bug_report
            && let Some(failed) = outputs.iter().find(|output| !output.is_successful())
        {
            diagnostics.push(engine::bug_report::write(failed, folder, context));
        }
        let status = CommandStatus::of(&diagnostics);
        let printed = result.as_deref().filter(|_| self.file.is_none());
        if self.json {
            let sass = printed.filter(|_| self.emit == Some(EmitFormat::Sass));
            let body = LinkJson::new(&outputs, sass.map(String::from_utf8_lossy));
            json::print(&diagnostics, body)?;
            return Ok(status);
        }
        if let Some(bytes) = printed {
            messages::print_code(bytes)?;
        } else if self.emit.is_none() {
            BufferedStdout::page(listing::architectures(&outputs, stdout::name_width(0)))?;
        }
        let options = first.request.set.linker_options();
        if LOGGING_OPTIONS.iter().any(|name| options.has(name)) {
            for output in &outputs {
                messages::status(Style::new(), "", &output.log);
            }
        }
        messages::report(&diagnostics);
        let is_withheld =
            status != CommandStatus::Success && outputs.iter().all(|output| output.is_successful());
        for output in &outputs {
            summarize(output, is_withheld);
        }
        self.add_remarks(first, result.as_deref(), status);
        Ok(status)
    }

    /// Returns the bytes of the output, and saves them if a file was named.
    fn produce(
        &self,
        outputs: &[&BuildOutput],
        context: ToolContext,
    ) -> Result<Option<Vec<u8>>, EarlyExit> {
        if !outputs.iter().all(|output| output.is_successful()) {
            return Ok(None);
        }
        let warnings = outputs.iter().map(|r| r.count(Severity::Warning)).sum();
        if self.deny_warnings && warnings > 0 {
            let warnings = text::count(warnings, "warning");
            let message = format!("--deny-warnings fails this link for its {warnings}");
            let diagnostic = Diagnostic::error(DiagnosticCode::DeniedWarnings, message);
            return Err(diagnostic.help("follow the help of each warning").into());
        }
        let bytes = match self.emit {
            None => return Ok(None),
            Some(EmitFormat::Fatbin) => engine::fatbin(outputs, context)?,
            Some(emit) => match outputs[0].emit(emit, context) {
                Ok(bytes) => bytes,
                Err(EmitError::Tool(error)) => return Err(error.into()),
                Err(EmitError::NoPtx) if self.file.is_none() => return Ok(None),
                Err(error) => return Err(error.to_diagnostic().into()),
            },
        };
        if let Some(file) = self.file {
            store::save(file, &bytes)?;
        }
        Ok(Some(bytes))
    }

    fn add_remarks(&self, output: &BuildOutput, result: Option<&[u8]>, status: CommandStatus) {
        let arch = output.arch;
        let remark = |message: String| messages::status(Style::new(), "  ", message);
        if let Some(reason) = &output.arch_reason
            && !output.modules().is_empty()
        {
            remark(format!(
                "{arch} was chosen because {reason}; use --arch for another"
            ));
        }
        if let Some(built) = &output.object_comparison {
            remark(built.to_string());
        }
        if status == CommandStatus::Success
            && let Some(plan) = output.plan().filter(|plan| !plan.lto)
            && self.emit == Some(EmitFormat::Ptx)
        {
            let shown = match result {
                Some(_) => "this is the inputs' own PTX",
                None => "no input holds PTX: try --emit sass",
            };
            let state = plan.lto_state();
            remark(format!(
                "LTO is {state}, so there is no optimized PTX; {shown}"
            ));
        }
        if let (Some(file), Some(bytes), Some(emit)) = (self.file, result, self.emit) {
            let form = emit.extension();
            let size = text::size(bytes.len() as u64);
            remark(format!("wrote {size} of {form} to {}", file.display()));
        }
    }
}

/// Prints the summary line. `is_withheld` means that it linked, but an error prevented the output.
fn summarize(output: &BuildOutput, is_withheld: bool) {
    let time = text::duration(output.elapsed);
    let lto = if output.is_lto() { "LTO" } else { "LTO off" };
    let lto = output.mode().map_or(lto, CompileMode::label);
    let archs = output.verdict_archs();
    let mut details = format!(" {archs} · {lto} · {} · {time}", output.tool);
    for severity in [Severity::Error, Severity::Warning] {
        if let count @ 1.. = output.count(severity) {
            details += &format!(" · {}", text::count(count, severity.slug()));
        }
    }
    match output.is_successful() {
        true if is_withheld => messages::status(messages::BAD, "no output", details),
        true => messages::status(messages::GOOD, output.verdict(), details),
        false => messages::status(messages::BAD, output.verdict(), details),
    }
}
