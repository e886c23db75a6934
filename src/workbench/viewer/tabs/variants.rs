//! The tabs that may need another build of the same set: the diff, and the source beside its code.

use std::sync::Arc;

use super::context::ViewContext;
use crate::engine::analysis::{SourceTexts, routine_with_ptx};
use crate::engine::compare::Comparison;
use crate::engine::{self, BuildOutput};
use crate::listing::{Listing, SideBySide, diff};
use crate::model::{Code, Diagnostic, Function, name};
use crate::toolkit::Context;
use crate::workbench::functions::Baseline;
use crate::workbench::viewer::documents::{DocumentRequest, DocumentTopic};
use crate::workbench::viewer::view::{View, Wanted};

/// Links the same set again for the same target, with LTO on or off.
fn relink(report: &BuildOutput, lto: bool, context: Context) -> Result<BuildOutput, Diagnostic> {
    let mut request = report.request_as_read();
    request.set.lto = Some(lto);
    let other = engine::build(&request, Default::default(), context)?;
    if other.is_successful() {
        return Ok(other);
    }
    let first = other.diagnostics.into_iter().next();
    Err(first.unwrap_or_else(|| Diagnostic::error(Code::LinkerError, "the link failed")))
}

pub(super) fn diff(scene: &ViewContext, report: &Arc<BuildOutput>, view: &mut View) {
    let in_sass = scene.viewer.diffs_sass;
    let baseline = scene.functions.baseline_report();
    let is_compile = scene.session.is_compile();
    let against = match (scene.functions.baseline(), baseline) {
        (Baseline::WithoutLto, _) => "What LTO changes",
        (Baseline::Pinned(_), _) if is_compile => "Against the pinned compile",
        (Baseline::Pinned(_), _) => "Against the pinned link",
        (Baseline::Previous, Some(_)) if is_compile => "Against the previous compile",
        (Baseline::Previous, Some(_)) => "Against the previous link",
        (Baseline::Previous, None) => {
            let keys = match scene.session.never_links() {
                true => "b pins this code as the baseline.",
                false if is_compile => {
                    "b pins this code as the baseline. D shows what LTO changes."
                }
                false => "b pins this link as the baseline. D shows what LTO changes.",
            };
            let next = format!("Save an edit, and what it changed appears here.\n{keys}");
            return view.wanted = Wanted::empty("Nothing to compare with yet", next);
        }
    };
    let kind = if in_sass { "SASS" } else { "PTX" };
    view.banner = Some(format!("{against}, in {kind}"));
    let current = Arc::clone(report);
    let old = baseline.cloned();
    let request = DocumentRequest::page(report, scene.viewer.width, move |page, _, context| {
        let with_lto = |lto| relink(&current, lto, context).map(Arc::new);
        let (old, new) = match old {
            Some(old) => (old, Arc::clone(&current)),
            None => (with_lto(false)?, with_lto(true)?),
        };
        let code = |report: &BuildOutput| match &report.product {
            Some(linked) if in_sass => linked.cubin.to_vec(),
            Some(_) => report.ptx().into_bytes(),
            None => Vec::new(),
        };
        let code = [code(&old), code(&new)];
        if code.iter().any(Vec::is_empty) {
            return Err(Diagnostic::error(Code::NoPtx, "There is no PTX to compare")
                .help("Press v to compare the SASS."));
        }
        let mut comparison =
            Comparison::of_results(code, [old.functions(), new.functions()], context)?;
        if current.preview.is_some() {
            // A preview contains only one kernel, so the others must not appear as removed.
            let changes = &mut comparison.functions;
            changes.retain(|change| change.sides.iter().all(Option::is_some));
            comparison.variables.clear();
        }
        let shown = comparison.worst_first();
        comparison.draw(&shown, context)?;
        diff::of_link(page, &comparison, &shown);
        Ok(())
    });
    let request = request
        .depends_on(baseline)
        .about(DocumentTopic::Diff { against, in_sass });
    view.wanted = Wanted::Document(request.aimed_at(scene.functions.selected_name()));
}

pub(super) fn side_by_side(report: &Arc<BuildOutput>, function: &Function) -> Wanted {
    let current = Arc::clone(report);
    let name = function.name.clone();
    let request = DocumentRequest::new(move |context| {
        let (routine, ptx) = routine_with_ptx(&current, &name, context)?;
        let sources = SourceTexts::of(&current);
        let columns = SideBySide::new(routine, &ptx, &|path| sources.text(path));
        Ok(Listing::of_columns(columns))
    });
    let topic = DocumentTopic::Function(name::demangle(&function.name));
    Wanted::Document(request.depends_on(report.product.as_ref()).about(topic))
}
