//! `fatscope sweep`.

use super::analysis_args::SweepArgs;
use super::json::analyze::SweepJson;
use super::resolve::resolve;
use super::result::{CommandResult, Status, Stop};
use super::signals::Interrupt;
use super::stdout::{self, Out};
use super::{json, messages};
use crate::engine::DeviceCode;
use crate::engine::analysis::Launch;
use crate::engine::inputs::{InputUse, ResolvedInput};
use crate::engine::sweep::{self, Built, Variant};
use crate::listing::{self, Page};
use crate::model::{Code, Diagnostic, Severity};

pub(super) fn run(arguments: &SweepArgs) -> CommandResult {
    let sources = &arguments.report.sources;
    let options = sources.input_options(InputUse::Analysis { may_link: true }, arguments.arch);
    let resolved = resolve(&sources.build.files(&arguments.report.files), &options)?;
    if let Some(ResolvedInput::Binary(Err(fault))) = resolved.groups.iter().flatten().next() {
        return Err(fault.to_diagnostic().into());
    }
    let base = resolved.only_request().ok_or_else(|| {
        Stop::usage(
            "a sweep builds one source, or one link",
            "finished code cannot vary: compare two binaries with `fatscope diff`",
        )
    })?;
    let mut diagnostics = resolved.notes.clone();
    let toolkit = sources
        .tools
        .toolkit_of(&resolved.toolkit, &Interrupt::listen()?)?;
    let function = arguments.function.as_deref();
    let variants = messages::with_stages(&toolkit, |context| {
        sweep::sweep(base, &arguments.vary, function, context)
    })??;
    let built = Vec::from_iter(variants.iter().flat_map(|variant| &variant.outcome));
    match (
        &built[..],
        variants
            .first()
            .and_then(|first| first.outcome.as_ref().err()),
    ) {
        ([], Some(problem)) => return Err(problem.clone().into()),
        ([first, rest @ ..], _)
            if !rest.is_empty()
                && rest.iter().all(|other| {
                    DeviceCode::of_cubin(&other.cubin)
                        .has_same_code(&DeviceCode::of_cubin(&first.cubin))
                }) =>
        {
            let note = Diagnostic::new(
                Severity::Note,
                Code::OptionNotApplied,
                "every variant makes the same code",
            );
            diagnostics.push(note.help("a macro can vary only if the source reads it, and leaves its own value to an `#ifndef`; `__launch_bounds__` wins over a register limit; no option changes an input that is SASS already"));
        }
        _ => {}
    }
    let launch = Launch::from(&arguments.launch);
    if arguments.report.json {
        json::print(&diagnostics, SweepJson::new(&variants, launch))?;
    } else {
        let mut page = Page::new(stdout::name_width(0));
        listing::analysis::sweep(&mut page, &variants, launch, None);
        if let Some([old, new]) = arguments.diff {
            let pair = [row(&variants, old)?, row(&variants, new)?];
            let (comparison, shown) =
                messages::with_stages(&toolkit, |context| sweep::compare(pair, context))??;
            page.heading(&format!(
                "{} against {}",
                variants[old].label(),
                variants[new].label()
            ));
            listing::diff::of_link(&mut page, &comparison, &shown);
        }
        Out::page(page)?;
    }
    messages::report(&diagnostics);
    Ok(Status::of(&diagnostics))
}

fn row(variants: &[Variant], index: usize) -> Result<&Built, Stop> {
    let missing = || {
        Stop::usage(
            format!("the sweep has no row {}", index + 1),
            &format!("its rows are 1 to {}", variants.len()),
        )
    };
    Ok(variants
        .get(index)
        .ok_or_else(missing)?
        .outcome
        .as_ref()
        .map_err(Diagnostic::clone)?)
}
