//! A link from start to verdict.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use super::Built;
use super::Machine;
use super::replay::{self, Replay};
use crate::compile::preview::Preview;
use crate::explain::{self, Facts, KeptCall};
use crate::link::resolve::Resolution;
use crate::link::{LinkedCode, Outcome, Plan, Prepared, log};
use crate::model::{Arch, Diagnostic, Function, Location, Severity, name};
use crate::platform::RealPath;
use crate::platform::parallel;
use crate::project::{LinkSet, Unapplied};
use crate::source::{self, ScannedSource};
use crate::store::Stamp;
use crate::toolkit::{Context, Progress, ToolError};

pub(crate) struct Report {
    pub prepared: Arc<Prepared>,
    /// Present only if the link is sound.
    pub product: Option<Arc<LinkedCode>>,
    pub resolution: Resolution,
    /// The names that matter and that nothing defines.
    pub unresolved: HashSet<String>,
    pub kept_calls: Vec<KeptCall>,
    /// Errors first.
    pub diagnostics: Vec<Diagnostic>,
    /// Everything that NVIDIA's code said.
    pub log: String,
    pub elapsed: Duration,
    /// How it compares with what the build has made, if it is from a build.
    pub built: Option<Built>,
    /// How it compares with what a recorded program got.
    pub replay: Option<Replay>,
    /// With this, only that kernel is new, and it is not yet nvcc's.
    pub preview: Option<Arc<Preview>>,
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
    let plan = Plan::new(set, context)?;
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
        built: None,
        replay: None,
        preview: None,
    };

    let (outcome, mut resolution) = thread::scope(|scope| {
        let resolving = parallel::spawn(scope, || Resolution::new(&prepared, context));
        let outcome = prepared.is_ready().then(|| prepared.link(context));
        let is_slow_to_check = !resolving.is_finished() || prepared.has_large_lto_ir();
        if is_slow_to_check && !prepared.plan.is_unlinked() {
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
    resolution.question_large_modules(&prepared, outcome.as_ref(), context);
    context.limits.cancel.check()?;

    let machine = Machine(context);
    let singly = match outcome {
        None => prepared.refusals_without_a_link(&resolution, context),
        Some(_) => Vec::new(),
    };
    let refused = outcome.as_ref().map_or(&singly, |outcome| &outcome.refused);
    let facts = Facts::new(&prepared, outcome.as_ref(), refused, &resolution, &machine);
    let mut diagnostics = explain::diagnose(&facts, outcome.as_ref());
    let unresolved = explain::unresolved_names(&facts)
        .into_iter()
        .map(str::to_owned)
        .collect();
    let is_sound = !diagnostics.iter().any(Diagnostic::is_error);
    let (replay, remarks) = replay::judge(&prepared, is_sound, context).unzip();
    diagnostics.extend(remarks.unwrap_or_default());
    diagnostics.sort_by_key(|diagnostic| diagnostic.severity);
    let kept_calls = if is_sound {
        explain::kept_calls(&facts)
    } else {
        Vec::new()
    };
    let built = facts
        .product
        .filter(|_| is_sound)
        .and_then(|product| compare_with_build(&prepared, product, context));
    context.limits.cancel.check()?;
    Ok(Report {
        built,
        replay,
        kept_calls,
        resolution,
        unresolved,
        ..report(outcome.as_ref(), diagnostics)
    })
}

/// The build's file is watched too, so that a rebuild shows.
fn compare_with_build(
    prepared: &Prepared,
    product: &LinkedCode,
    context: Context,
) -> Option<Built> {
    let started = SystemTime::now();
    let built = prepared.compare_with_build(product)?;
    let stamp = Stamp::as_of(&built.object, started);
    (context.observer)(Progress::Read(vec![(built.object.clone(), stamp)]));
    Some(built)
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
    parallel::map(architectures, link).into_iter().collect()
}

impl Report {
    pub fn plan(&self) -> &Plan {
        &self.prepared.plan
    }

    /// The same code with source lines. These would end up in what the user writes, so they are added in
    /// a link of their own. Where that fails, it is the code as it is.
    pub fn with_source_lines(&self, context: Context) -> Option<Arc<LinkedCode>> {
        let own = self.product.clone()?;
        if self.prepared.has_source_lines()
            || self.prepared.compiled.is_empty()
            || self.preview.is_some()
        {
            return Some(own);
        }
        let mut set = self.prepared.set_as_read();
        set.options.add_lines();
        let again = link_and_explain(&set, context, &|_| {}).ok();
        again.and_then(|report| report.product).or(Some(own))
    }

    /// Empty if the link failed.
    pub fn functions(&self) -> &[Function] {
        self.product
            .as_ref()
            .map_or(&[], |linked| &linked.functions)
    }

    /// The line of a source or a header that defines this function, going by its name.
    pub fn definition_of(&self, symbol: &str) -> Option<Location> {
        let mut texts = self
            .prepared
            .compiled
            .iter()
            .flat_map(|compiled| compiled.texts());
        texts.find_map(|(path, text)| source::definition_in(path, text, symbol))
    }

    /// The first kernel of the result that this source or header seems to define.
    pub fn first_kernel_of(&self, file: &Path) -> Option<String> {
        let (kernels, functions) = (
            ScannedSource::new(self.text_of(file)?).kernels(),
            &self.product.as_ref()?.functions,
        );
        let identifiers = Vec::from_iter(
            functions
                .iter()
                .map(|function| name::identifier(&function.name)),
        );
        let mut defined = kernels.iter().flat_map(|kernel| &kernel.names);
        let place = defined.find_map(|name| identifiers.iter().position(|own| own == name))?;
        Some(functions[place].name.clone())
    }

    /// The text that a source or a header had for this result.
    pub fn text_of(&self, path: &Path) -> Option<&str> {
        let previewed = self.preview.iter().flat_map(|preview| &preview.texts);
        let previewed = previewed.map(|(path, text)| (path.as_path(), text.as_str()));
        let compiled = self
            .prepared
            .compiled
            .iter()
            .flat_map(|compiled| compiled.texts());
        let real = path.real_path().ok();
        let is_it = |other: &Path| {
            other == path
                || (other.file_name() == path.file_name()
                    && real.is_some()
                    && other.real_path().ok() == real)
        };
        previewed
            .chain(compiled)
            .find(|(other, _)| is_it(other))
            .map(|(_, text)| text)
    }

    /// The options of the build that do not act here, each once.
    pub fn unapplied(&self) -> Vec<Unapplied> {
        let of_link = self
            .plan()
            .set
            .device_link
            .iter()
            .flat_map(|link| &link.unapplied);
        let of_sources = self
            .prepared
            .compiled
            .iter()
            .flat_map(|compiled| &compiled.command.unapplied);
        let mut seen = HashSet::new();
        of_sources
            .chain(of_link)
            .filter(|unapplied| seen.insert(&unapplied.option))
            .cloned()
            .collect()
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
