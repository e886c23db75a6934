//! Sources whose kernels make no code until something asks for them.

use super::facts::Facts;
use crate::compile::Compiled;
use crate::model::{Code, Diagnostic, Fix, Location, Severity, text};

/// Its compiled code says that a source has no kernel; its text only says why.
pub(super) fn explain(facts: &Facts) -> Vec<Diagnostic> {
    let Some(product) = facts.product else {
        return Vec::new();
    };
    let is_alone = facts.plan.modules.len() == 1;
    let has_none = !product
        .symbols
        .functions
        .iter()
        .any(|function| function.kernel);
    let mut diagnostics = Vec::new();
    for holder in facts
        .resolution
        .linked()
        .filter(|_| !facts.plan.options.has("kernels-used"))
    {
        let symbols = &holder.symbols;
        let yields_nothing = holder.is_known()
            && symbols.exported().next().is_none()
            && !symbols.functions.iter().any(|f| f.kernel);
        if let Some(compiled) = facts
            .source(holder)
            .filter(|_| yields_nothing || (is_alone && has_none))
        {
            diagnostics.extend(without_kernels(compiled).map(|diagnostic| {
                match yields_nothing && has_none && !compiled.command.is_from_build() {
                    true => Diagnostic {
                        severity: Severity::Warning,
                        code: Code::SymbolOptimizedAway,
                        ..diagnostic
                    },
                    false => diagnostic,
                }
            }));
        }
    }
    diagnostics
}

/// A guess at an instance of each kernel that a source or its headers define, with its place.
pub(crate) fn sample_instances(compiled: &Compiled) -> Vec<(String, Location)> {
    let mut samples = Vec::new();
    for ((path, text), scanned) in compiled.texts().zip(compiled.scan()) {
        if !scanned.code.contains("__global__") {
            continue;
        }
        for kernel in scanned.kernels() {
            if (kernel.template_parameters.is_some() || kernel.has("static"))
                && let Some(sample) = kernel.sample_instance()
            {
                samples.push((sample, Location::at(path, text, kernel.extent.start)));
            }
        }
    }
    samples
}

/// For a source that compiled to no kernel. `None` if it seems to define none.
pub(crate) fn without_kernels(compiled: &Compiled) -> Option<Diagnostic> {
    let samples = sample_instances(compiled);
    let (first, location) = samples.first()?.clone();
    let names = samples
        .iter()
        .filter_map(|(sample, _)| sample.split('<').next());
    let message = format!(
        "nothing of {} is a kernel yet: a template or a static kernel makes no code until it is instantiated or launched",
        compiled.file.path.display()
    );
    let diagnostic = Diagnostic::new(Severity::Note, Code::KernelNotInstantiated, message)
        .note(format!("it has {}", text::list(names, 8)))
        .help(format!(
            "choose arguments for one, as in --instantiate '{first}'"
        ))
        .fix(Fix::Instantiate(first))
        .about(&compiled.file.path);
    Some(Diagnostic {
        location: Some(location),
        ..diagnostic
    })
}
