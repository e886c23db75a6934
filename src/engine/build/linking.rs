//! Runs a link, from its inputs to its diagnostics.

use std::sync::Arc;
use std::thread;
use std::time::Instant;

use super::output::BuildSteps;
use super::{BuildOptions, BuildOutput, BuildRequest, ToolRelease};
use crate::compile::CompiledSource;
use crate::engine::SystemLookup;
use crate::explain::{self, LinkFacts};
use crate::link::resolve::SymbolResolution;
use crate::link::{
    FirstSource, LinkOutcome, LinkPlan, LinkedCode, OpenedInputs, PreparedLink, log,
};
use crate::model::Diagnostic;
use crate::platform::parallel;
use crate::toolkit::{ToolContext, ToolError};

/// Links the set while resolving its symbols in parallel. If the linker succeeds first,
/// `on_unchecked` gets its result immediately, without diagnostics. Before that, it may get the
/// first source as the output of a compile.
pub(super) fn link(
    request: &BuildRequest,
    options: BuildOptions,
    context: ToolContext,
    on_unchecked: &(dyn Fn(BuildOutput) + Sync),
) -> Result<BuildOutput, ToolError> {
    let started = Instant::now();
    let plan = LinkPlan::new(&request.set, context)?;
    let tool = linker_of(&plan);
    let on_compiled = |source: &CompiledSource| {
        if let Some(output) = unlinked_output(request, source, &tool, started) {
            on_unchecked(output);
        }
    };
    let first = options.first_source.map(|path| FirstSource {
        path,
        on_compiled: &on_compiled,
    });
    let prepared = Arc::new(PreparedLink::new(
        plan,
        options.is_for_analysis,
        first,
        context,
    ));
    let (outcome, mut resolution) = thread::scope(|scope| {
        let resolving = parallel::spawn(scope, || SymbolResolution::new(&prepared, context));
        let outcome = prepared.is_ready().then(|| prepared.link(context));
        if !resolving.is_finished() || prepared.has_large_lto_ir() {
            context.stage("checking");
            let early = unchecked_output(request, &prepared, outcome.as_ref(), started);
            if early.is_successful() {
                on_unchecked(early);
            }
        }
        match resolving.join() {
            Ok(resolution) => (outcome, resolution),
            Err(panic) => std::panic::resume_unwind(panic),
        }
    });
    context.stage("checking");
    let outcome = outcome.as_ref();
    resolution.query_large_modules(&prepared, outcome, context);
    context.limits.cancel.check()?;

    let refused = match outcome {
        Some(outcome) => &outcome.refused,
        None => &prepared.refusals_without_a_link(&resolution, context),
    };
    let lookup = SystemLookup(context);
    let facts = LinkFacts::new(&prepared, outcome, refused, &resolution, &lookup);
    let mut output = unchecked_output(request, &prepared, outcome, started);
    output.diagnostics = explain::diagnose_link(&facts, outcome);
    for input in &request.set.inputs {
        if let Some(name) = &input.name {
            for diagnostic in &mut output.diagnostics {
                diagnostic.rename_file(&input.path, name);
            }
        }
    }
    let unresolved = explain::unresolved_names(&facts);
    output.unresolved = unresolved.into_iter().map(str::to_owned).collect();
    if output.diagnostics.iter().any(Diagnostic::is_error) {
        output.product = None;
    } else {
        output.kept_calls = explain::kept_calls(&facts);
    }
    output.resolution = resolution;
    output.elapsed = started.elapsed();
    Ok(output)
}

fn linker_of(plan: &LinkPlan) -> ToolRelease {
    ToolRelease {
        name: plan.linker.backend.name(),
        library: plan.linker.library.clone(),
    }
}

/// Returns one source's relocatable cubin, or `None` if it was not compiled to one.
fn unlinked_output(
    request: &BuildRequest,
    source: &CompiledSource,
    tool: &ToolRelease,
    started: Instant,
) -> Option<BuildOutput> {
    let code = LinkedCode::of_cubin(source.output.clone()?, &source.log).ok()?;
    let inputs = OpenedInputs {
        files: vec![Arc::clone(&source.file)],
        ..OpenedInputs::default()
    };
    let steps = BuildSteps::Compile(Arc::new(inputs), Some(Arc::new(source.successful_copy()?)));
    let mut output = BuildOutput::new(request.clone(), steps, tool.clone(), source.arch);
    output.product = Some(Arc::new(code));
    output.elapsed = started.elapsed();
    Some(output)
}

fn unchecked_output(
    request: &BuildRequest,
    prepared: &Arc<PreparedLink>,
    outcome: Option<&LinkOutcome>,
    started: Instant,
) -> BuildOutput {
    let plan = &prepared.plan;
    let tool = linker_of(plan);
    let steps = BuildSteps::Link(Arc::clone(prepared));
    let mut output = BuildOutput::new(request.clone(), steps, tool, plan.arch);
    output.arch_reason.clone_from(&plan.arch_reason);
    output.product = outcome.and_then(|outcome| outcome.product.clone());
    output.elapsed = started.elapsed();
    match outcome.map(|outcome| &outcome.reply) {
        Some(Ok(reply)) => output.log += &log::whole(reply),
        Some(Err(ToolError::Crashed { stderr, .. })) => output.log += stderr,
        _ => {}
    }
    output
}
