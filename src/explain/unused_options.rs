//! Reports link options that have no effect, because the inputs are already compiled.

use super::build::not_applied;
use super::facts::LinkFacts;
use crate::link::LinkerModule;
use crate::model::options::ToolOption;
use crate::model::{CodeKind, Diagnostic, DiagnosticCode, Severity, text};
use crate::project::{UnappliedOption, is_device_runtime};

/// These options take effect only when SASS is generated.
#[rustfmt::skip]
const CODE_GENERATION: [&str; 15] = [
    "maxrregcount", "opt-level", "Ofc", "use-fast-math", "ftz", "fma", "prec-div", "prec-sqrt",
    "lineinfo", "debug", "Xptxas", "split-compile-extended", "jump-table-density", "nvvm-latest",
    "device-stack-protector",
];
#[rustfmt::skip]
const FOR_SOURCES: [&str; 5] =
    ["include", "define", "std", "expt-relaxed-constexpr", "expt-extended-lambda"];
const FOR_LTO: [&str; 2] = ["split-compile", "keep-functions"];

pub(super) fn explain(facts: &LinkFacts) -> Vec<Diagnostic> {
    let set = &facts.plan.set;
    if facts.product.is_none() {
        return Vec::new();
    }
    let mut kinds = facts.prepared.units.iter().map(|unit| unit.kind);
    let is_all_sass = facts.sources.is_empty() && kinds.all(|kind| kind == CodeKind::Sass);
    let mut unapplied = Vec::new();
    let mut diagnostics = Vec::new();
    for setting in set.options.settings() {
        let name = setting.name;
        let flags = set.options.flags(std::slice::from_ref(setting));
        let recorded = set.recorded.as_ref().map_or(&[][..], |link| &link.flags);
        // The user did not choose a recorded program's options, or the `-lineinfo` that we add.
        if flags.iter().all(|flag| recorded.contains(flag))
            || (name == "lineinfo" && set.options.has_added_lineinfo)
        {
            continue;
        }
        if is_all_sass && (FOR_SOURCES.contains(&name) || FOR_LTO.contains(&name)) {
            let reason = "every input is SASS already";
            unapplied.push(UnappliedOption::new(format!("--{name}"), reason));
        } else if CODE_GENERATION.contains(&name) {
            diagnostics.extend(not_applied_to_sass(facts, setting));
        }
    }
    diagnostics.extend(not_applied(&unapplied));
    diagnostics
}

fn not_applied_to_sass(facts: &LinkFacts, setting: &ToolOption) -> Option<Diagnostic> {
    let values = facts.plan.set.options.values(setting.name);
    let mut labels = Vec::new();
    for unit in &facts.prepared.units {
        let module = facts.prepared.module_of(unit);
        if unit.kind == CodeKind::Sass
            && !module.is_source()
            && !is_device_runtime(&module.file.path)
            && !is_satisfied(unit, setting.name, values)
        {
            labels.push(module.label.as_str());
        }
    }
    labels.dedup();
    labels.first()?;
    let option = format!("--{} {}", setting.name, values.join(" "));
    let labels = text::list(labels, 3);
    let message = format!("not applied to {labels}: {}", option.trim_end());
    let diagnostic = Diagnostic::new(Severity::Note, DiagnosticCode::OptionNotApplied, message)
        .note("the linker does not recompile an input that is SASS already")
        .help("compile the input with this option, or link its PTX or LTO-IR");
    Some(diagnostic)
}

/// Returns true if the SASS already satisfies the option, or has no code that it could change.
fn is_satisfied(unit: &LinkerModule, option: &str, values: &[String]) -> bool {
    let mut functions = unit.symbols.iter().flat_map(|symbols| &symbols.functions);
    match option {
        "debug" if unit.is_debug => true,
        "lineinfo" if !unit.ptx.is_empty() => true,
        "maxrregcount" => {
            // A limit of 0 means none.
            let limit = values[0].parse().ok().filter(|&limit| limit > 0);
            limit.is_none() || functions.all(|function| function.resources.registers <= limit)
        }
        _ => functions.next().is_none(),
    }
}
