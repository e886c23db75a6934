//! Reports inputs that LTO cannot optimize, and PTX that is not what the cubin was built from.

use std::collections::{BTreeSet, HashSet};

use super::facts::LinkFacts;
use super::inputs::describe_contents;
use crate::link::resolve::ResolvedModule;
use crate::link::{LinkedCode, LinkedPtxOrigin, LinkerModule, PreparedLink};
use crate::model::{CodeKind, Diagnostic, DiagnosticCode, Linkage, Severity, name, text};
use crate::project::is_device_runtime;

pub(super) fn explain(facts: &LinkFacts) -> Vec<Diagnostic> {
    let prepared = facts.prepared;
    let mut diagnostics = Vec::new();
    if facts.plan.wants_lto {
        let is_ready = prepared.is_ready();
        let mut seen = HashSet::new();
        let needs = facts.linked().flat_map(ResolvedModule::required_symbols);
        let needed: HashSet<&str> = needs.map(|need| need.name.as_str()).collect();
        let is_all_known = facts.linked().all(ResolvedModule::is_known);
        for module in facts.linked().filter(|module| !module.is_lto) {
            let Some(unit) = module.unit else { continue };
            let input = facts.input(module);
            // An archive member that nothing calls, or a module with no code, costs LTO nothing.
            let is_member = input.input.only_needed
                || input.member().is_some_and(|member| member.name.is_some());
            let is_called =
                !is_all_known || module.symbols.exported().any(|name| needed.contains(name));
            let matters = is_called || !(is_member || module.symbols.functions.is_empty());
            // While a source fails to compile, it is unknown whether the device runtime is needed.
            let may_be_unused = !is_ready && is_device_runtime(&input.file.path);
            if matters && !may_be_unused && seen.insert(&input.label) {
                diagnostics.push(non_lto_input(prepared, &prepared.units[unit]));
            }
        }
    }
    diagnostics.extend(facts.product.and_then(ptx_origin_note));
    diagnostics
}

fn non_lto_input(prepared: &PreparedLink, unit: &LinkerModule) -> Diagnostic {
    let plan = &prepared.plan;
    let module = prepared.module_of(unit);
    let label = &module.label;
    let target = plan.arch;
    let kinds: BTreeSet<_> = module
        .candidates
        .iter()
        .map(|candidate| candidate.kind)
        .collect();
    let lto_ir = module
        .candidates
        .iter()
        .filter(|c| c.kind == CodeKind::LtoIr);
    let cause = match text::list(lto_ir.map(|candidate| candidate.arch), 4) {
        _ if module.is_source() => {
            format!("the build compiles {label} without LTO-IR for {target}")
        }
        none if none.is_empty() => format!("{label} contains only {}", text::list(kinds, 4)),
        archs => format!("{label} has LTO-IR for {archs}, which is incompatible with {target}"),
    };
    let effect = match exported_functions(unit) {
        _ if !plan.lto => "so this link runs without LTO".to_owned(),
        none if none.is_empty() => "so LTO cannot see into it".to_owned(),
        functions => format!("so LTO cannot inline {functions}"),
    };
    let mut diagnostic =
        Diagnostic::warning(DiagnosticCode::NonLtoInput, format!("{cause}, {effect}"));
    if !module.is_source() {
        let held = describe_contents(module);
        diagnostic = diagnostic.note(format!(
            "it contains {held}; the link uses its {}",
            unit.kind
        ));
    }
    if !plan.lto {
        let refusal = "no input has compatible LTO-IR, and nvJitLink itself would reject -lto";
        diagnostic = diagnostic.note(refusal);
    }
    // Nobody can rebuild NVIDIA's library, so it must not fail --deny-warnings.
    let help = if is_device_runtime(&module.file.path) {
        diagnostic.severity = Severity::Note;
        "NVIDIA ships it without LTO-IR; link it only if a kernel launches another"
    } else if module.is_source() {
        "build it with -dlto; in CMake, set INTERPROCEDURAL_OPTIMIZATION on its target"
    } else {
        &format!("rebuild it with nvcc -dc -dlto -arch={target}, or link its source instead")
    };
    diagnostic.help(help).about(&module.file.path)
}

fn exported_functions(unit: &LinkerModule) -> String {
    let functions = unit.symbols.iter().flat_map(|symbols| &symbols.functions);
    let exported = functions.filter(|f| !f.kernel && f.linkage == Linkage::Global);
    let names = exported.enumerate().map(|(index, function)| match index {
        0 | 1 => name::shorten(&name::demangle(&function.name), 60),
        // The list only counts the rest, so they need no demangling.
        _ => String::new(),
    });
    text::list(names, 2)
}

fn ptx_origin_note(product: &LinkedCode) -> Option<Diagnostic> {
    Some(match product.ptx_origin {
        LinkedPtxOrigin::RealLink => return None,
        LinkedPtxOrigin::KeptFunctions => {
            let message = "the set has no kernel, so the linked cubin keeps none of its functions";
            Diagnostic::new(Severity::Note, DiagnosticCode::NoKernel, message)
                .note("the PTX shows them as LTO optimizes them when they are kept")
                .help("add a kernel that calls them to see them inlined")
        }
        LinkedPtxOrigin::LtoInputsAlone => {
            let message = "this linker did not return the PTX of the mixed link";
            Diagnostic::new(Severity::Note, DiagnosticCode::ApproximatePtx, message)
                .note("the PTX shown is from the LTO inputs alone, and may be optimized further")
        }
    })
}
