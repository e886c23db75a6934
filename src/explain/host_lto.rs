//! Reports device code that the host compiler's `-flto` hides. The fatbin is then inside GCC's own
//! intermediate code, where no device linker looks.

use super::facts::{LinkFacts, readable};
use crate::link::resolve::ResolvedModule;
use crate::model::{Diagnostic, DiagnosticCode, Severity};

pub(super) fn explain(facts: &LinkFacts, is_nothing_left: bool) -> Vec<Diagnostic> {
    let severity = match is_nothing_left {
        true => Severity::Error,
        false => Severity::Warning,
    };
    let mut diagnostics = Vec::new();
    for file in &facts.plan.files {
        for member in &file.members {
            if facts.lookup.is_hidden_by_host_lto(member) {
                let diagnostic = host_lto_object(&file.label_of(member), severity);
                diagnostics.push(diagnostic.about(&file.path));
            }
        }
    }
    if facts.plan.set.follows_nvlink() {
        diagnostics.extend(facts.linked().filter_map(|own| of_source(facts, own)));
    }
    diagnostics
}

/// fatscope links a source's device code directly, whereas the build's link reads its object.
fn of_source(facts: &LinkFacts, module: &ResolvedModule) -> Option<Diagnostic> {
    let command = facts.input(module).command.as_ref()?;
    if !command.hides_code_in_host_lto() {
        return None;
    }
    let is_only_here = |name: &str| {
        let definitions = facts.exports_of(name);
        matches!(definitions, [only] if only.module.index == module.index)
    };
    let reached = facts.resolution.reached_from(|function| function.kernel);
    let used = facts.linked().find_map(|user| {
        let mut needs = user.required_symbols();
        let need = needs.find(|need| {
            is_only_here(&need.name) && (need.variable.is_some() || reached.contains(&*need.name))
        })?;
        Some((user, &need.name))
    });
    let label = facts.label(module);
    let mut diagnostic = host_lto_object(label, Severity::Warning);
    if let Some((user, name)) = used {
        let usage = format!("{} needs {}", facts.label(user), readable(name));
        diagnostic.message = format!("{usage}, but {}", diagnostic.message);
        diagnostic.severity = Severity::Error;
        diagnostic.symbols.push(name.clone());
    }
    Some(diagnostic.about(facts.path(module)))
}

pub(super) fn host_lto_object(label: &str, severity: Severity) -> Diagnostic {
    let message = format!(
        "{label} is compiled with the host compiler's -flto, which hides its device code from the device linker"
    );
    let help = format!(
        "compile {label} without -Xcompiler -flto, or add -Xcompiler -ffat-lto-objects; -dlto is the option for device code"
    );
    Diagnostic::new(severity, DiagnosticCode::HostLtoObject, message)
        .note("the fatbin is inside GCC's intermediate code until the host link")
        .help(help)
}
