//! `fatscope show --stage`.

use super::inspect_args::ShowArgs;
use super::messages;
use super::resolve::resolve;
use super::result::{CommandResult, CommandStatus, EarlyExit};
use super::signals::InterruptListener;
use super::stdout::BufferedStdout;
use crate::engine;
use crate::engine::inputs::InputUse;
use crate::model::{Diagnostic, DiagnosticCode};

const HELP: &str = "name one Python source with a Triton kernel that has a signature";

pub(super) fn run(arguments: &ShowArgs, stage: &str) -> CommandResult {
    let sources = &arguments.common.sources;
    let arch = arguments.filter.arch.first().copied();
    let options = sources.input_options(InputUse::Analysis { may_link: false }, arch);
    let resolved = resolve(&sources.build.files(&arguments.common.files), &options)?;
    let request = resolved.only_request();
    let request = request.ok_or_else(|| EarlyExit::usage("--stage needs a Python source", HELP))?;
    let interrupt = InterruptListener::listen()?;
    let toolkit = sources.tools.find_toolkit(&resolved.toolkit, &interrupt)?;
    let output = messages::with_stages(&toolkit, |context| {
        engine::build(request, Default::default(), context)
    })??;

    let mut instances: Vec<_> = output.python_instances().collect();
    if let Some(wanted) = &arguments.function {
        let is_exact = instances.iter().any(|it| it.symbol == *wanted);
        instances.retain(|it| it.symbol == *wanted || (!is_exact && it.symbol.contains(wanted)));
    }
    let texts: Vec<_> = instances
        .iter()
        .filter_map(|it| it.stages.get(stage))
        .collect();
    let mut out = BufferedStdout::new();
    for line in texts.iter().flat_map(|text| text.lines()) {
        out.plain(line)?;
    }
    out.finish()?;
    let mut diagnostics = output.diagnostics.clone();
    if texts.is_empty() && output.is_successful() {
        let message = format!("there is no {stage} to show");
        diagnostics.push(Diagnostic::error(DiagnosticCode::NoMatch, message).help(HELP));
    }
    messages::report(&diagnostics);
    Ok(CommandStatus::of(&diagnostics))
}
