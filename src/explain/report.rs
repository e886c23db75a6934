//! A link from start to verdict.

use std::collections::HashSet;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use super::facts::Facts;
use super::{
    KeptCall, calls, compiler, dropped, inputs, linker, lto, math, resources, source, symbols,
};
use crate::link::resolve::Resolution;
use crate::link::{Outcome, Plan, Prepared, Product, log, parallel};
use crate::model::{Arch, Code, Diagnostic, Location, Severity, name};
use crate::project::LinkSet;
use crate::toolkit::{Context, ToolError};

pub(crate) struct Report {
    pub prepared: Arc<Prepared>,
    /// Present only if the link is sound.
    pub product: Option<Arc<Product>>,
    pub resolution: Resolution,
    /// The names that matter and that nothing defines.
    pub unresolved: HashSet<String>,
    pub kept_calls: Vec<KeptCall>,
    /// Errors first.
    pub diagnostics: Vec<Diagnostic>,
    /// Everything that NVIDIA's code said.
    pub log: String,
    pub elapsed: Duration,
}

/// Fails only if there is no linker or the work is cancelled. A failed link is a report.
///
/// Symbols are resolved beside the link. If the linker is done first, and content, `unchecked` gets
/// its result at once, without a verdict.
pub(crate) fn link_and_explain(
    set: &LinkSet,
    context: Context,
    unchecked: &dyn Fn(Report),
) -> Result<Report, ToolError> {
    let started = Instant::now();
    let plan = Plan::new(set, context.toolchain.linker(set.backend)?, context);
    let prepared = Arc::new(Prepared::new(plan, context));
    let report = |outcome: Option<&Outcome>, diagnostics: Vec<Diagnostic>| Report {
        prepared: Arc::clone(&prepared),
        product: (outcome.and_then(|outcome| outcome.product.clone()))
            .filter(|_| !diagnostics.iter().any(Diagnostic::is_error)),
        resolution: Resolution::default(),
        unresolved: HashSet::new(),
        kept_calls: Vec::new(),
        diagnostics,
        log: whole_log(&prepared, outcome),
        elapsed: started.elapsed(),
    };

    let (outcome, mut resolution) = thread::scope(|scope| {
        let resolving = scope.spawn(|| Resolution::new(&prepared, context));
        let outcome = prepared.is_ready().then(|| prepared.link(context));
        if !resolving.is_finished() || prepared.has_large_lto_ir() {
            context.stage("checking");
            let early = report(outcome.as_ref(), Vec::new());
            if early.linked() {
                unchecked(early);
            }
        }
        (
            outcome,
            resolving
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        )
    });
    if let Some(outcome) = &outcome {
        resolution.question_large_modules(&prepared, outcome, context);
    }
    context.limits.cancel.check()?;

    let facts = Facts::new(&prepared, outcome.as_ref(), &resolution, context);
    let diagnostics = diagnose(&facts, outcome.as_ref());
    let unresolved = symbols::unresolved_names(&facts)
        .into_iter()
        .map(str::to_owned)
        .collect();
    let is_sound = !diagnostics.iter().any(Diagnostic::is_error);
    let kept_calls = if is_sound {
        calls::kept_calls(&facts)
    } else {
        Vec::new()
    };
    context.limits.cancel.check()?;
    Ok(Report {
        kept_calls,
        resolution,
        unresolved,
        ..report(outcome.as_ref(), diagnostics)
    })
}

/// The same set for each of these architectures, in their order.
pub(crate) fn link_for_each(
    set: &LinkSet,
    architectures: &[Arch],
    context: Context,
) -> Result<Vec<Report>, ToolError> {
    let link = |&arch: &Arch| {
        let set = LinkSet {
            arch: Some(arch),
            ..set.clone()
        };
        link_and_explain(&set, context, &|_| {})
    };
    parallel(architectures, link).into_iter().collect()
}

fn diagnose(facts: &Facts, outcome: Option<&Outcome>) -> Vec<Diagnostic> {
    let rules = [
        symbols::explain,
        resources::explain,
        math::explain,
        dropped::explain,
    ];
    let causes: Vec<Diagnostic> = rules.into_iter().flat_map(|rule| rule(facts)).collect();

    let mut all = inputs::explain(facts.prepared);
    // A final input that has broken the link needs no warning that it might.
    let is_echo = |warning: &Diagnostic| {
        warning.code == Code::NotRelocatable
            && causes
                .iter()
                .any(|cause| (cause.code, &cause.input) == (warning.code, &warning.input))
    };
    all.retain(|diagnostic| !is_echo(diagnostic));
    all.extend(facts.prepared.compiled.iter().flat_map(compiler::explain));
    let unexplained = outcome.map(|outcome| linker::explain(facts, outcome, &causes));
    all.extend(causes.into_iter().chain(unexplained.unwrap_or_default()));
    all.extend(lto::explain(facts.prepared, facts.product));

    let mut seen = HashSet::new();
    all.retain(|diagnostic| {
        seen.insert((
            diagnostic.message.clone(),
            diagnostic.location.as_ref().map(ToString::to_string),
        ))
    });
    all.sort_by_key(|diagnostic| diagnostic.severity);
    all
}

impl Report {
    pub fn plan(&self) -> &Plan {
        &self.prepared.plan
    }

    /// The line of a source or a header that defines this function, going by its name.
    pub fn definition_of(&self, symbol: &str) -> Option<Location> {
        let (identifier, readable) = (name::identifier(symbol), name::demangle(symbol));
        let files = self.prepared.compiled.iter().flat_map(|compiled| {
            let headers = compiled.headers.iter().map(|(path, text)| (path, text));
            std::iter::once((&compiled.file.path, &compiled.text)).chain(headers)
        });
        let mut mentions = files
            .flat_map(|(path, text)| source::Reader::default().mentions(path, text, &identifier));
        mentions
            .find(|mention| mention.role == source::Role::Definition && mention.may_be(&readable))
            .map(|mention| mention.location)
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
