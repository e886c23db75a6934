//! `fatscope sweep`.

use super::analysis_args::SweepArgs;
use super::json::analyze::VariantJson;
use super::resolve::resolve;
use super::result::{CommandResult, CommandStatus, EarlyExit};
use super::signals::InterruptListener;
use super::stdout::{self, BufferedStdout};
use super::{json, messages};
use crate::engine::DeviceCode;
use crate::engine::analysis::AssumedLaunch;
use crate::engine::inputs::{InputUse, ResolvedInput};
use crate::engine::sweep::{self, BuiltVariant, SweepVariant};
use crate::listing::{self, TextPage};
use crate::model::{Diagnostic, DiagnosticCode, Severity};
use crate::project::SetInput;

pub(super) fn run(arguments: &SweepArgs) -> CommandResult {
    let sources = &arguments.common.sources;
    let options = sources.input_options(InputUse::Analysis { may_link: true }, arguments.arch);
    let resolved = resolve(&sources.build.files(&arguments.common.files), &options)?;
    if let Some(ResolvedInput::Binary(Err(error))) = resolved.groups.iter().flatten().next() {
        return Err(error.to_diagnostic().into());
    }
    let base = resolved.only_request().ok_or_else(|| {
        EarlyExit::usage(
            "a sweep builds one source, or one link",
            "compiled code cannot be varied: compare two binaries with `fatscope diff`",
        )
    })?;
    let mut diagnostics = resolved.notes.clone();
    let tools = &sources.tools;
    let toolkit = tools.find_toolkit(&resolved.toolkit, &InterruptListener::listen()?)?;
    let function = arguments.function.as_deref();
    let variants = messages::with_stages(&toolkit, |context| {
        let launch = AssumedLaunch::from(&arguments.launch);
        sweep::sweep(base, &arguments.vary, function, launch, context)
    })??;
    let built = variants.iter().flat_map(|variant| &variant.outcome);
    let code: Vec<_> = built.map(|b| DeviceCode::of_cubin(&b.cubin)).collect();
    if code.is_empty()
        && let Some(Err(problem)) = variants.first().map(|first| &first.outcome)
    {
        return Err(problem.clone().into());
    }
    let built = variants.iter().flat_map(|variant| &variant.outcome);
    for warning in built.flat_map(|variant| &variant.warnings) {
        if !diagnostics
            .iter()
            .any(|other| other.message == warning.message)
        {
            diagnostics.push(warning.clone());
        }
    }
    if code.len() > 1 && code[1..].iter().all(|other| other.has_same_code(&code[0])) {
        let message = "every variant compiles to the same code";
        let help = match base.set.inputs.iter().all(SetInput::is_python) {
            true => {
                "vary a constant that the kernel reads, or an option such as num_warps or fastmath"
            }
            false => {
                "a macro can vary only if the source reads it, and leaves its own value to an \
                    `#ifndef`; `__launch_bounds__` wins over a register limit; no option changes \
                    an input that is SASS already"
            }
        };
        diagnostics.push(
            Diagnostic::new(Severity::Note, DiagnosticCode::OptionNotApplied, message).help(help),
        );
    }
    if arguments.common.json {
        let rows = variants.iter().map(VariantJson::new);
        json::print_field(&diagnostics, "variants", json::StreamedArray(rows))?;
    } else {
        let mut page = TextPage::new(stdout::name_width(0));
        listing::analysis::sweep(&mut page, &variants, None);
        if let Some([old, new]) = arguments.diff {
            let pair = [row(&variants, old)?, row(&variants, new)?];
            let (comparison, shown) =
                messages::with_stages(&toolkit, |context| sweep::compare(pair, context))??;
            let [old, new] = [old, new].map(|row| variants[row].label());
            page.heading(&format!("{old} against {new}"));
            listing::diff::link_changes(&mut page, &comparison, &shown);
        }
        BufferedStdout::page(page)?;
    }
    messages::report(&diagnostics);
    Ok(CommandStatus::of(&diagnostics))
}

fn row(variants: &[SweepVariant], index: usize) -> Result<&BuiltVariant, EarlyExit> {
    let Some(variant) = variants.get(index) else {
        let message = format!("the sweep has no row {}", index + 1);
        let help = format!("its rows are 1 to {}", variants.len());
        return Err(EarlyExit::usage(message, &help));
    };
    Ok(variant.outcome.as_ref().map_err(Diagnostic::clone)?)
}
