//! Writes a folder with which someone else can reproduce a failed link.

use std::path::Path;

use super::BuildOutput;
use crate::link::{PreparedLink, log};
use crate::model::options::LINKER_OPTIONS;
use crate::model::{CodeKind, Diagnostic, DiagnosticCode, Severity, SuggestedFix, text};
use crate::project::{LinkSet, SetInput, set_file};
use crate::store::{self, SaveError};
use crate::toolkit::ToolContext;
use crate::toolkit::linker::LinkerInputKind;

const SET_FILE: &str = "link.toml";

/// Writes the smallest set of modules that fails, or all modules if the cause is known.
/// Returns a note or an error that reports the outcome.
pub(crate) fn write(output: &BuildOutput, folder: &Path, context: ToolContext) -> Diagnostic {
    let Some(prepared) = output.link().filter(|link| link.is_ready()) else {
        let message = "no bug report was written, because the linker did not run";
        return Diagnostic::new(Severity::Note, DiagnosticCode::BugReport, message);
    };
    let mut fixes = output.diagnostics.iter().map(|problem| &problem.fix);
    let reduced = fixes.find_map(|fix| match fix {
        Some(SuggestedFix::Report(units)) => Some(units.clone()),
        _ => None,
    });
    let units = reduced.unwrap_or_else(|| (0..prepared.units.len()).collect());
    let inputs = text::count(units.len(), "input");
    let message = format!("wrote {inputs} and a README to {}", folder.display());
    match write_units(prepared, &units, folder, context) {
        Ok(()) => Diagnostic::new(Severity::Note, DiagnosticCode::BugReport, message)
            .note("it contains the compiled inputs of the linker, and no source code"),
        Err(error) => error.to_diagnostic(),
    }
}

fn write_units(
    prepared: &PreparedLink,
    units: &[usize],
    folder: &Path,
    context: ToolContext,
) -> Result<(), SaveError> {
    let plan = &prepared.plan;
    let linker_log = match prepared.link_units(units, context) {
        Ok(reply) => log::whole(&reply),
        Err(failure) => failure.to_string(),
    };
    let is_lto_ir = |&unit: &usize| prepared.units[unit].kind == CodeKind::LtoIr;
    store::save_folder(folder, |folder| {
        let mut set = LinkSet {
            arch: Some(plan.arch),
            lto: Some(units.iter().any(is_lto_ir)),
            backend: plan.set.backend,
            ..LinkSet::default()
        };
        for setting in &LINKER_OPTIONS {
            let values = plan.options.values(setting.name).to_vec();
            set.options.set(setting.name, values);
        }
        let flags = prepared.flags_for(units).join(" ");
        let linker = &plan.linker;
        let mut readme = format!("Linker: {linker}\nOptions: {flags}\nInputs, in this order:\n");
        for (number, input) in (1..).zip(units.iter().map(|&unit| &prepared.units[unit].input)) {
            let bytes = &input.bytes[..];
            let (extension, bytes) = match input.kind {
                LinkerInputKind::Ptx => ("ptx", bytes.strip_suffix(&[0]).unwrap_or(bytes)),
                LinkerInputKind::Cubin => ("cubin", bytes),
                LinkerInputKind::LtoIr => ("ltoir", bytes),
                LinkerInputKind::Fatbin => ("fatbin", bytes),
            };
            let stem = text::sanitized_stem(Path::new(&input.name));
            let name = format!("{number}-{stem}.{extension}");
            store::save(&folder.join(&name), bytes)?;
            readme += &format!("  {name}, from {}\n", text::printable(&input.name));
            set.inputs.push(SetInput::new(folder.join(name)));
        }
        set_file::save(&set, &folder.join(SET_FILE))?;
        readme += &format!("\nTo reproduce: fatscope link {SET_FILE}\n");
        readme += &format!("\nLinker output:\n{linker_log}\n");
        store::save(&folder.join("README.txt"), readme.as_bytes())
    })
}
