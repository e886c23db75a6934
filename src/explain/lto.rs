//! What link-time optimization could not see, and what the PTX on show stands for.

use std::collections::HashSet;

use super::facts::Facts;
use super::inputs::holdings;
use crate::link::resolve::ModuleSymbols;
use crate::link::{LinkedCode, Module, Plan, Prepared, PtxOrigin, Unit};
use crate::model::{Code, CodeKind, Diagnostic, Linkage, Severity, name, text};
use crate::project::is_device_runtime;

pub(super) fn explain(facts: &Facts) -> Vec<Diagnostic> {
    let (prepared, mut diagnostics) = (facts.prepared, Vec::new());
    if prepared.plan.wants_lto {
        let mut seen = HashSet::new();
        let needed = HashSet::<&str>::from_iter(
            facts
                .resolution
                .linked()
                .flat_map(ModuleSymbols::needs)
                .map(|need| need.name.as_str()),
        );
        let is_all_known = facts.resolution.linked().all(ModuleSymbols::is_known);
        let opaque = facts.resolution.linked().filter(|holder| !holder.is_lto);
        // LTO loses nothing by an archive's member that nothing calls, or by a module with no code.
        let opaque = opaque.filter(|holder| {
            let is_member = facts
                .module(holder)
                .member()
                .is_some_and(|member| member.name.is_some());
            let is_called =
                !is_all_known || holder.symbols.exported().any(|name| needed.contains(name));
            is_called || !(is_member || holder.symbols.functions.is_empty())
        });
        let opaque = opaque.filter_map(|holder| prepared.units.get(holder.unit?));
        // While a source is broken, nothing tells whether the device runtime is needed.
        let opaque = opaque.filter(|unit| {
            prepared.is_ready() || !is_device_runtime(&prepared.module_of(unit).file.path)
        });
        let first_of_each = opaque.filter(|unit| seen.insert(&prepared.module_of(unit).label));
        diagnostics.extend(first_of_each.map(|unit| non_lto_input(prepared, unit)));
    }
    diagnostics.extend(facts.product.and_then(about_the_ptx));
    diagnostics
}

fn non_lto_input(prepared: &Prepared, unit: &Unit) -> Diagnostic {
    let (plan, module) = (&prepared.plan, prepared.module_of(unit));
    let (label, target) = (&module.label, plan.arch);
    let lto_ir = module
        .offers
        .iter()
        .filter(|offer| offer.kind == CodeKind::LtoIr);
    let cause = match text::list(lto_ir.map(|offer| offer.arch), 4) {
        _ if module.is_source() => {
            format!("the build compiles {label} without LTO-IR for {target}")
        }
        none if none.is_empty() => format!("{label} holds only {}", kinds(module)),
        archs => format!("{label} has LTO-IR for {archs}, which does not fit {target}"),
    };
    let effect = match exported_functions(unit) {
        _ if !plan.lto => "so this link runs without LTO".to_owned(),
        none if none.is_empty() => "so LTO cannot see into it".to_owned(),
        functions => format!("so LTO cannot inline {functions}"),
    };
    let mut diagnostic = Diagnostic::warning(Code::NonLtoInput, format!("{cause}, {effect}"));
    if !module.is_source() {
        let held = holdings(module);
        diagnostic = diagnostic.note(format!("it holds {held}; the link takes its {}", unit.kind));
    }
    if !plan.lto {
        let refusal = "no input has LTO-IR that fits, and nvJitLink itself would refuse -lto";
        diagnostic = diagnostic.note(refusal);
    }
    // Nobody can rebuild NVIDIA's library, so it must not fail --deny-warnings.
    if is_device_runtime(&module.file.path) {
        diagnostic.severity = Severity::Note;
    }
    diagnostic
        .help(how_to_rebuild(module, plan))
        .about(&module.file.path)
}

fn kinds(module: &Module) -> String {
    let kinds: std::collections::BTreeSet<_> =
        module.offers.iter().map(|offer| offer.kind).collect();
    text::list(kinds, 4)
}

fn exported_functions(unit: &Unit) -> String {
    let functions = unit.symbols.iter().flat_map(|symbols| &symbols.functions);
    let exported = functions.filter(|f| !f.kernel && f.linkage == Linkage::Global);
    let names: Vec<&str> = exported.map(|function| function.name.as_str()).collect();
    let readable = |(index, mangled): (usize, &&str)| match index {
        0 | 1 => name::shorten(&name::demangle(mangled), 60),
        _ => String::new(),
    };
    text::list(names.iter().enumerate().map(readable), 2)
}

fn how_to_rebuild(module: &Module, plan: &Plan) -> String {
    if is_device_runtime(&module.file.path) {
        return "NVIDIA ships it without LTO-IR; link it only if a kernel launches another"
            .to_owned();
    }
    if module.is_source() {
        return "build it with -dlto; in CMake, set INTERPROCEDURAL_OPTIMIZATION on its target"
            .to_owned();
    }
    format!(
        "rebuild it with nvcc -dc -dlto -arch={}, or link its source instead",
        plan.arch
    )
}

fn about_the_ptx(product: &LinkedCode) -> Option<Diagnostic> {
    Some(match product.ptx_origin {
        PtxOrigin::RealLink => return None,
        PtxOrigin::KeptFunctions => {
            let message = "the set has no kernel, so the linked cubin keeps none of its functions";
            Diagnostic::new(Severity::Note, Code::NoKernel, message)
                .note("the PTX shows them as LTO optimizes them when they are kept")
                .help("add a kernel that calls them to see them inlined")
        }
        PtxOrigin::LtoInputsAlone => {
            let message = "this linker did not hand back the PTX of the mixed link";
            Diagnostic::new(Severity::Note, Code::ApproximatePtx, message)
                .note("the PTX shown is from the LTO inputs alone, and may be optimized further")
        }
    })
}
