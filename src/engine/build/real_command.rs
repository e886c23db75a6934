//! Replaces the estimate of a build's command with the nvcc command that it really runs.
//!
//! That is learned anew for every build, since a script or a `$(…)` can read anything.

use std::borrow::Cow;
use std::sync::Arc;

use super::BuildRequest;
use super::wrapper::{WrapperOutcome, run_wrapper};
use crate::platform::parallel;
use crate::project::nvcc::{ExpandedLine, LineExpansion, NvccInvocation};
use crate::project::{CompileCommand, IndirectLine, UnappliedOption};
use crate::store::FileStamp;
use crate::toolkit::{ToolContext, ToolError, ToolProgress, script};

pub(super) fn with_real_commands<'a>(
    request: &'a BuildRequest,
    context: ToolContext,
) -> Result<Cow<'a, BuildRequest>, ToolError> {
    if request
        .set
        .commands()
        .all(|command| command.indirect.is_none())
    {
        return Ok(Cow::Borrowed(request));
    }
    context.stage("asking the build for its command");
    let is_alone = request.set.only_input().is_some();
    let inputs = parallel::map(&request.set.inputs, |input| {
        let mut input = input.clone();
        if let Some(estimate) = input.command.as_ref().filter(|_| input.enabled)
            && let Some(line) = &estimate.indirect
        {
            match real_command(estimate, line, context)? {
                Some(command) => input.command = Some(Arc::new(command)),
                None if is_alone => {
                    let source = input.path.display();
                    let message = format!("its script has nvcc compile {source} as host code only");
                    return Err(ToolError::failed(&estimate.origin, message));
                }
                None => input.enabled = false,
            }
        }
        Ok(input)
    });
    let mut request = request.clone();
    request.set.inputs = inputs.into_iter().collect::<Result<_, _>>()?;
    Ok(Cow::Owned(request))
}

/// Returns `None` if the command compiles its source, but not as CUDA.
fn real_command(
    estimate: &Arc<CompileCommand>,
    line: &IndirectLine,
    context: ToolContext,
) -> Result<Option<CompileCommand>, ToolError> {
    let files = estimate.named_code_files().into_iter();
    let stamps = files.map(|path| (path.clone(), FileStamp::of(&path)));
    (context.observer)(ToolProgress::Read(stamps.collect()));
    estimate.check_trust().map_err(ToolError::Untrusted)?;

    let origin = &estimate.origin;
    let mut invocation = match &line.expansion {
        Some(expansion) => expand(expansion, line, origin, context)?,
        None => NvccInvocation::read(&line.words, &line.directory)
            .map_err(|error| ToolError::failed(origin, error.to_string()))?,
    };
    let object = invocation.output().or(estimate.object.clone());
    if invocation.has_wrapper() {
        match run_wrapper(&invocation, &line.source, object.as_deref(), context)? {
            WrapperOutcome::Ran(mut real) if real.compiles_as_cuda(&line.source) => {
                real.unapplied = invocation.unapplied;
                invocation = *real;
            }
            WrapperOutcome::Ran(_) => return Ok(None),
            // A wrapper that runs nvcc out of sight, as in a container, can still stand in for it.
            WrapperOutcome::Unseen(why) if invocation.compiles_as_cuda(&line.source) => {
                let reason = "its nvcc command was not seen, so an architecture or a mode that \
                              it adds is missing";
                let option = format!("{} ({why})", invocation.program);
                invocation
                    .unapplied
                    .push(UnappliedOption::new(option, reason));
            }
            WrapperOutcome::Unseen(why) => {
                let (program, source) = (&invocation.program, line.source.display());
                let message = format!("{program} was not seen to run nvcc on {source}: {why}");
                return Err(ToolError::failed(origin, message));
            }
        }
    }
    let read = invocation.options_files.clone();
    (context.observer)(ToolProgress::Read(read));
    match estimate.with_real_invocation(invocation, &line.source) {
        Ok(command) => Ok(Some(CompileCommand { object, ..command })),
        Err(error) => Err(ToolError::failed("the real command", error.to_string())),
    }
}

/// Has the shell expand the line's words, in the line's folder.
fn expand(
    expansion: &LineExpansion,
    line: &IndirectLine,
    origin: &str,
    context: ToolContext,
) -> Result<NvccInvocation, ToolError> {
    let written = Vec::from_iter(expansion.expanding_words()).join(" ");
    let refusal = |why: &str| ToolError::failed(origin, format!("cannot expand {written}: {why}"));
    let output = script::run_in_shell(&expansion.script(), &line.directory, context.limits)?;
    let expanded = ExpandedLine::parse(&output.stdout).filter(|_| output.succeeded);
    let expanded =
        expanded.ok_or_else(|| refusal(output.last_message().unwrap_or("the shell failed")))?;
    let mut invocation = NvccInvocation::of_command(&expanded.words, &expanded.directory)
        .map_err(|error| refusal(&error.to_string()))?;
    let unapplied = &mut invocation.unapplied;
    unapplied.extend(expansion.skipped.iter().map(UnappliedOption::other_command));
    for name in expanded.unset_variables {
        let reason = "it is not set in fatscope's environment, so it expands to nothing";
        unapplied.push(UnappliedOption::new(name, reason));
    }
    if let Some(message) = output.last_message() {
        let reason = "expanding it printed that message, so flags may be missing";
        unapplied.push(UnappliedOption::new(
            format!("{written} ({message})"),
            reason,
        ));
    }
    Ok(invocation)
}
