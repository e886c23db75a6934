//! A folder with which someone else can repeat a failed link.

use std::path::Path;

use super::BuildOutput;
use crate::link::{Prepared, log};
use crate::model::CodeKind;
use crate::model::options::LINKER_OPTIONS;
use crate::model::text;
use crate::model::{Code, Diagnostic, Fix, Severity};
use crate::project::{LinkSet, SetInput, set_file};
use crate::store::{self, SaveError};
use crate::toolkit::Context;
use crate::toolkit::linker::InputKind;

const SET_FILE: &str = "link.toml";

/// Writes the fewest units that fail, or all if the fault has a cause. The answer says how that went.
pub(crate) fn write(report: &BuildOutput, folder: &Path, context: Context) -> Diagnostic {
    let Some(prepared) = report.link().filter(|link| link.is_ready()) else {
        return Diagnostic::new(
            Severity::Note,
            Code::BugReport,
            "no bug report was written, as the linker was never reached",
        );
    };
    let reduced = report
        .diagnostics
        .iter()
        .find_map(|diagnostic| match &diagnostic.fix {
            Some(Fix::Report(units)) => Some(units.clone()),
            _ => None,
        });
    let units = reduced.unwrap_or_else(|| (0..prepared.units.len()).collect());
    let message = format!(
        "wrote {} and a README to {}",
        text::count(units.len(), "input"),
        folder.display()
    );
    match write_units(prepared, &units, folder, context) {
        Ok(()) => Diagnostic::new(Severity::Note, Code::BugReport, message)
            .note("it has the compiled code that the linker was given, and no source"),
        Err(error) => error.to_diagnostic(),
    }
}

fn write_units(
    prepared: &Prepared,
    units: &[usize],
    folder: &Path,
    context: Context,
) -> Result<(), SaveError> {
    let plan = &prepared.plan;
    let said = match prepared.link_units(units, context) {
        Ok(reply) => log::whole(&reply),
        Err(failure) => failure.to_string(),
    };
    store::save_folder(folder, |folder| {
        let mut set = LinkSet {
            arch: Some(plan.arch),
            lto: Some(
                units
                    .iter()
                    .any(|&unit| prepared.units[unit].kind == CodeKind::LtoIr),
            ),
            backend: plan.set.backend,
            ..LinkSet::default()
        };
        for setting in &LINKER_OPTIONS {
            set.options
                .set(setting.name, plan.options.values(setting.name).to_vec());
        }
        let mut story = format!(
            "Linker: {}\nOptions: {}\nInputs, in this order:\n",
            plan.linker,
            prepared.flags_for(units).join(" ")
        );
        for (number, input) in (1..).zip(units.iter().map(|&unit| &prepared.units[unit].input)) {
            let (extension, bytes) = match input.kind {
                InputKind::Ptx => (
                    "ptx",
                    input.bytes.strip_suffix(&[0]).unwrap_or(&input.bytes),
                ),
                InputKind::Cubin => ("cubin", &input.bytes[..]),
                InputKind::LtoIr => ("ltoir", &input.bytes[..]),
                InputKind::Fatbin => ("fatbin", &input.bytes[..]),
            };
            let name = format!(
                "{number}-{}.{extension}",
                text::harmless_stem(Path::new(&input.name))
            );
            store::save(&folder.join(&name), bytes)?;
            story += &format!("  {name}, from {}\n", text::printable(&input.name));
            set.inputs.push(SetInput::new(folder.join(name)));
        }
        set_file::save(&set, &folder.join(SET_FILE))?;
        story +=
            &format!("\nTo repeat it: fatscope link {SET_FILE}\n\nThe linker's answer:\n{said}\n");
        store::save(&folder.join("README.txt"), story.as_bytes())
    })
}
