//! A link from start to verdict.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{compiler, inputs, linker, lto};
use crate::link::{Context, LinkSet, Outcome, Plan, Prepared, Product, log};
use crate::model::{Diagnostic, Severity};
use crate::toolkit::ToolError;

pub(crate) struct Report {
    pub prepared: Arc<Prepared>,
    /// Present only if the link is sound.
    pub product: Option<Arc<Product>>,
    /// Errors first.
    pub diagnostics: Vec<Diagnostic>,
    /// Everything that NVIDIA's code said.
    pub log: String,
    pub elapsed: Duration,
}

/// Fails only if there is no linker or the work is cancelled. A failed link is a report.
pub(crate) fn link_and_explain(set: &LinkSet, context: Context) -> Result<Report, ToolError> {
    let started = Instant::now();
    let plan = Plan::new(set, context.toolchain.linker()?, context);
    let prepared = Arc::new(Prepared::new(plan, context));
    let outcome = prepared.is_ready().then(|| prepared.link(context));
    context.limits.cancel.check()?;

    let mut diagnostics = inputs::explain(&prepared);
    diagnostics.extend(
        prepared
            .compiled
            .iter()
            .flat_map(|c| compiler::explain(&prepared.plan, c)),
    );
    diagnostics.extend(
        outcome
            .iter()
            .flat_map(|outcome| linker::explain(&prepared, outcome)),
    );
    let product = outcome.as_ref().and_then(|outcome| outcome.product.clone());
    diagnostics.extend(lto::explain(&prepared, product.as_deref()));

    let mut distinct: Vec<Diagnostic> = Vec::new();
    for diagnostic in diagnostics {
        if !distinct.contains(&diagnostic) {
            distinct.push(diagnostic);
        }
    }
    distinct.sort_by_key(|diagnostic| diagnostic.severity);
    Ok(Report {
        product: product.filter(|_| !distinct.iter().any(Diagnostic::is_error)),
        diagnostics: distinct,
        log: whole_log(&prepared, outcome.as_ref()),
        elapsed: started.elapsed(),
        prepared,
    })
}

impl Report {
    pub fn plan(&self) -> &Plan {
        &self.prepared.plan
    }

    pub fn linked(&self) -> bool {
        self.product.is_some()
    }

    pub fn count(&self, severity: Severity) -> usize {
        self.diagnostics
            .iter()
            .filter(|d| d.severity == severity)
            .count()
    }
}

fn whole_log(prepared: &Prepared, outcome: Option<&Outcome>) -> String {
    let compilers = prepared
        .compiled
        .iter()
        .map(|compiled| compiled.log.trim_end());
    let mut whole: String = compilers
        .filter(|log| !log.is_empty())
        .flat_map(|log| [log, "\n"])
        .collect();
    match outcome.map(|outcome| &outcome.reply) {
        Some(Ok(reply)) => whole += &log::whole(reply),
        Some(Err(ToolError::Crashed { stderr, .. })) => whole += stderr,
        _ => {}
    }
    whole
}
