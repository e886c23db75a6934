//! The tabs that may need another build of the same set: the diff, and the source beside its code.

use std::sync::Arc;

use super::context::ViewContext;
use crate::engine::analysis::{SourceTexts, routine_with_ptx};
use crate::engine::compare::CodeComparison;
use crate::engine::{self, BuildOutput};
use crate::listing::{Listing, SideBySide, diff};
use crate::model::{Diagnostic, DiagnosticCode, FunctionSymbol, name};
use crate::toolkit::ToolContext;
use crate::workbench::functions::DiffBaseline;
use crate::workbench::viewer::documents::{DocumentKey, DocumentRequest};
use crate::workbench::viewer::view::{TabView, ViewContent};

/// Links the same set again for the same target, with LTO on or off.
fn relink(output: &BuildOutput, lto: bool, tools: ToolContext) -> Result<BuildOutput, Diagnostic> {
    let mut request = output.request_as_read();
    request.set.lto = Some(lto);
    let other = engine::build(&request, Default::default(), tools)?;
    if other.is_successful() {
        return Ok(other);
    }
    let first = other.diagnostics.into_iter().next();
    Err(first.unwrap_or_else(|| Diagnostic::error(DiagnosticCode::LinkerError, "the link failed")))
}

pub(super) fn diff(context: &ViewContext, output: &Arc<BuildOutput>, view: &mut TabView) {
    let in_sass = context.viewer.diffs_sass;
    let baseline = context.functions.baseline_output();
    let is_compile = context.session.is_compile();
    let against = match (context.functions.baseline(), baseline) {
        (DiffBaseline::WithoutLto, _) => "What LTO changes",
        (DiffBaseline::Pinned(_), _) if is_compile => "Against the pinned compile",
        (DiffBaseline::Pinned(_), _) => "Against the pinned link",
        (DiffBaseline::Previous, Some(_)) if is_compile => "Against the previous compile",
        (DiffBaseline::Previous, Some(_)) => "Against the previous link",
        (DiffBaseline::Previous, None) => {
            let keys = match context.session.never_links() {
                true => "b pins this code as the baseline.",
                false if is_compile => {
                    "b pins this code as the baseline. D shows what LTO changes."
                }
                false => "b pins this link as the baseline. D shows what LTO changes.",
            };
            let hint = format!("Save an edit, and what it changed appears here.\n{keys}");
            return view.content = ViewContent::empty("Nothing to compare with yet", hint);
        }
    };
    let kind = if in_sass { "SASS" } else { "PTX" };
    view.banner = Some(format!("{against}, in {kind}"));
    let current = Arc::clone(output);
    let old = baseline.cloned();
    let request = DocumentRequest::page(output, context.viewer.width, move |page, _, tools| {
        let with_lto = |lto| relink(&current, lto, tools).map(Arc::new);
        let (old, new) = match old {
            Some(old) => (old, Arc::clone(&current)),
            None => (with_lto(false)?, with_lto(true)?),
        };
        let code = |output: &BuildOutput| match &output.product {
            Some(linked) if in_sass => linked.cubin.to_vec(),
            Some(_) => output.ptx().into_bytes(),
            None => Vec::new(),
        };
        let code = [code(&old), code(&new)];
        if code.iter().any(Vec::is_empty) {
            return Err(
                Diagnostic::error(DiagnosticCode::NoPtx, "There is no PTX to compare")
                    .help("Press v to compare the SASS."),
            );
        }
        let mut comparison =
            CodeComparison::of_results(code, [old.functions(), new.functions()], tools)?;
        comparison.label_functions(Arc::clone(new.instance_names().parameters()));
        if current.preview.is_some() {
            // A preview contains only one kernel, so the others must not appear as removed.
            let changes = &mut comparison.functions;
            changes.retain(|change| change.sides.iter().all(Option::is_some));
            comparison.variables.clear();
        }
        let shown = comparison.worst_first();
        comparison.compute_diffs(&shown, tools)?;
        diff::link_changes(page, &comparison, &shown);
        Ok(())
    });
    let request = request
        .depends_on(baseline)
        .about(DocumentKey::Diff { against, in_sass });
    view.content = ViewContent::Document(request.scrolled_to(context.functions.selected_name()));
}

pub(super) fn side_by_side(output: &Arc<BuildOutput>, function: &FunctionSymbol) -> ViewContent {
    let current = Arc::clone(output);
    let name = function.name.clone();
    let request = DocumentRequest::new(move |tools| {
        let (routine, ptx) = routine_with_ptx(&current, &name, tools)?;
        let sources = SourceTexts::of(&current);
        let columns = SideBySide::new(routine, &ptx, &sources);
        Ok(Listing::of_columns(columns))
    });
    let topic = DocumentKey::Function(name::demangle(&function.name));
    ViewContent::Document(request.depends_on(output.product.as_ref()).about(topic))
}
