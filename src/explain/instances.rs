//! Reports sources whose kernels generate no code until they are instantiated or launched.

use super::facts::LinkFacts;
use super::python;
use crate::compile::CompiledSource;
use crate::model::{Diagnostic, DiagnosticCode, DiagnosticLocation, Severity, SuggestedFix, text};
use crate::toolkit::python::PythonKernel;

/// The compiled code decides that a source has no kernel. The source text only gives the reason.
pub(super) fn explain(facts: &LinkFacts) -> Vec<Diagnostic> {
    let Some(product) = facts.product else {
        return Vec::new();
    };
    if facts.plan.options.has("kernels-used") {
        return Vec::new();
    }
    let is_alone = facts.plan.modules.len() == 1;
    let has_none = !product.symbols.functions.iter().any(|f| f.kernel);
    let mut diagnostics = Vec::new();
    for module in facts.linked() {
        let exports_nothing = module.symbols.exported().next().is_none();
        let yields_nothing = module.is_known() && exports_nothing && !module.has_kernel();
        if (yields_nothing || (is_alone && has_none))
            && let Some(compiled) = facts.source(module)
            && let Some(mut diagnostic) = without_kernels(compiled)
        {
            if yields_nothing && has_none && !compiled.command.is_from_build() {
                diagnostic.severity = Severity::Warning;
                diagnostic.code = DiagnosticCode::SymbolOptimizedAway;
            }
            diagnostics.push(diagnostic);
        }
    }
    diagnostics
}

/// Guesses an instance of each template or static kernel in a source and its headers, and returns
/// it with the kernel's location.
pub(crate) fn sample_instances(compiled: &CompiledSource) -> Vec<(String, DiagnosticLocation)> {
    if let Some(reply) = &compiled.python {
        let mut kernels: Vec<_> = reply.kernels.iter().collect();
        kernels.sort_by_key(|kernel| kernel.has_signature);
        let located = |it: &PythonKernel| (it.sample.clone(), python::location_of(compiled, it));
        return kernels.into_iter().map(located).collect();
    }
    let mut samples = Vec::new();
    for ((path, text), scanned) in compiled.texts().zip(compiled.scan()) {
        if !scanned.code.contains("__global__") {
            continue;
        }
        for kernel in scanned.kernels() {
            if (kernel.template_parameters.is_some() || kernel.has("static"))
                && let Some(sample) = kernel.sample_instance()
            {
                samples.push((
                    sample,
                    DiagnosticLocation::at(path, text, kernel.extent.start),
                ));
            }
        }
    }
    samples
}

/// Explains why a source compiled to no kernel. Returns `None` if it seems to define none.
pub(crate) fn without_kernels(compiled: &CompiledSource) -> Option<Diagnostic> {
    let samples = sample_instances(compiled);
    let (first, location) = samples
        .first()
        .filter(|_| compiled.python.is_none())?
        .clone();
    let names = samples
        .iter()
        .filter_map(|(name, _)| name.split('<').next());
    let message = format!(
        "{} instantiates no kernel: a template or a static kernel generates no code until it is instantiated or launched",
        compiled.file.path.display()
    );
    let help = format!("choose arguments for one, as in --instantiate '{first}'");
    let mut diagnostic = Diagnostic::new(
        Severity::Note,
        DiagnosticCode::KernelNotInstantiated,
        message,
    )
    .note(format!("it defines {}", text::list(names, 8)))
    .help(help)
    .fix(SuggestedFix::Instantiate(first));
    diagnostic.location = Some(location);
    Some(diagnostic.about(&compiled.file.path))
}
