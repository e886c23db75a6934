//! Reports the inputs that nvlink skips, because they have no code for the link's architecture.

use std::collections::{BTreeSet, HashMap};

use super::facts::{LinkFacts, readable};
use super::inputs::describe_contents;
use crate::format::host::HostSymbol;
use crate::link::{EntryChoice, InputModule};
use crate::model::{Arch, Diagnostic, DiagnosticCode, Severity, text};

pub(super) fn explain(facts: &LinkFacts) -> Vec<Diagnostic> {
    let mut fatal = Vec::new();
    let mut with_kernels = Vec::new();
    let mut harmless = Vec::new();
    for module in &facts.plan.modules {
        match &module.misfit {
            // A damaged file may have lost the entry that would have been compatible.
            _ if !module.file.read_errors.is_empty() => {}
            Some(misfit) if misfit.is_fatal => fatal.push(module),
            Some(misfit) if misfit.has_kernel => with_kernels.push(module),
            Some(_) => harmless.push(module),
            None => {}
        }
    }
    let groups = [
        (Severity::Error, fatal),
        (Severity::Warning, with_kernels),
        (Severity::Note, harmless),
    ];
    groups
        .into_iter()
        .filter(|(_, modules)| !modules.is_empty())
        .map(|(severity, modules)| describe(facts, severity, &modules))
        .chain(registered_twice(facts))
        .collect()
}

/// Reports one source that was compiled into two inputs for different architectures. nvlink skips
/// one of them, but registers both under the same module id, which nvcc then fails to compile.
fn registered_twice(facts: &LinkFacts) -> Option<Diagnostic> {
    let modules = &facts.plan.modules;
    if modules.iter().all(|module| module.misfit.is_none()) {
        return None;
    }
    let mut by_id: HashMap<String, &InputModule> = HashMap::new();
    for module in modules {
        let is_relocatable = module.pick != EntryChoice::NotRelocatable;
        let Some(member) = module.member().filter(|_| is_relocatable) else {
            continue;
        };
        let symbols = facts.lookup.host_symbols(member).into_iter();
        for wrapper in symbols.filter(HostSymbol::is_fatbin_wrapper) {
            let first = *by_id.entry(wrapper.name).or_insert(module);
            let is_skipped = first.misfit.is_some() || module.misfit.is_some();
            if is_skipped && first.label != module.label {
                let labels = format!("{} and {}", first.label, module.label);
                let message = format!("{labels} are the same source, compiled twice");
                let diagnostic = Diagnostic::error(DiagnosticCode::SameInputTwice, message)
                    .note("they have one module id, so nvcc cannot register both")
                    .help("compile it once, with a -gencode for each architecture");
                return Some(diagnostic.about(&module.file.path));
            }
        }
    }
    None
}

fn describe(facts: &LinkFacts, severity: Severity, modules: &[&InputModule]) -> Diagnostic {
    let target = facts.arch;
    let first = modules[0];
    let labels = text::list(modules.iter().map(|module| &module.label), 3);
    let contents = describe_contents(first);
    let message = match modules.len() {
        1 => format!("{labels} has no code for {target}: it contains {contents}"),
        _ => format!("{labels} have no code for {target}: the first contains {contents}"),
    };
    let mut diagnostic = Diagnostic::new(severity, DiagnosticCode::NoCodeForArch, message);
    let misfits = modules.iter().filter_map(|module| module.misfit.as_ref());
    diagnostic.symbols = misfits.flat_map(|misfit| misfit.needed.clone()).collect();
    let effect = match severity {
        Severity::Error if diagnostic.symbols.is_empty() => "which leaves nothing to link".into(),
        Severity::Error => {
            let callers = facts.linked().filter(|module| {
                let mut needs = module.required_symbols();
                needs.any(|need| diagnostic.symbols.contains(&need.name))
            });
            let names = text::list(diagnostic.symbols.iter().map(|name| readable(name)), 3);
            format!("so {names} is undefined in {}", facts.labels(callers))
        }
        Severity::Warning => format!("so its kernels are missing from the code for {target}"),
        Severity::Note => "and no other input needs it".into(),
    };
    diagnostic
        .note(format!("nvlink skips such an input, {effect}"))
        .help(help(facts, modules, &labels))
        .about(&first.file.path)
}

fn help(facts: &LinkFacts, modules: &[&InputModule], labels: &str) -> String {
    let target = facts.arch;
    let link = facts.plan.set.device_link.as_deref();
    if link.is_some_and(|link| link.has_default_arch)
        && let Some(own) = own_architecture(modules[0])
    {
        return format!(
            "add -arch={own} to the link command: without one, nvcc links for its default, {target}"
        );
    }
    let origins = modules.iter().filter_map(|module| facts.origin_of(module));
    let targets: BTreeSet<&String> = origins.flat_map(|origin| &origin.cmake_target).collect();
    let number = target.to_string().replace("sm_", "");
    let rebuild = if targets.is_empty() {
        let virtual_arch = target.compute_name();
        format!("compile {labels} with -gencode arch={virtual_arch},code={target} too")
    } else {
        let names = Vec::from_iter(targets.into_iter().map(String::as_str)).join(" ");
        format!("add set_property(TARGET {names} APPEND PROPERTY CUDA_ARCHITECTURES {number})")
    };
    format!("{rebuild}, or remove {target} from the link's architectures")
}

fn own_architecture(module: &InputModule) -> Option<Arch> {
    match &module.command {
        Some(command) => command.targets.architectures().pop(),
        None => module.candidates.iter().map(|entry| entry.arch).max(),
    }
}
