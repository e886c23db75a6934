//! The views that need another link of the same set: the diff, and source beside code.

use std::sync::Arc;

use super::context::ViewContext;
use crate::engine::analysis::{SourceTexts, routine_with_ptx};
use crate::engine::compare::Comparison;
use crate::engine::{self, BuildOutput};
use crate::listing::{Listing, SideBySide, diff};
use crate::model::{Code, Diagnostic, Function, name};
use crate::project::LinkSet;
use crate::toolkit::Context;
use crate::workbench::functions::Baseline;
use crate::workbench::viewer::documents::{DocumentRequest, DocumentTopic};
use crate::workbench::viewer::view::{View, Wanted};

/// Links `report`'s set again, for the same target, with one change.
fn relink(
    report: &BuildOutput,
    context: Context,
    change: impl FnOnce(&mut LinkSet),
) -> Result<Arc<BuildOutput>, Diagnostic> {
    let mut request = report.request_as_read();
    change(&mut request.set);
    let other = engine::build(&request, Default::default(), context)?;
    if other.is_successful() {
        return Ok(Arc::new(other));
    }
    let first = other.diagnostics.into_iter().next();
    Err(first.unwrap_or_else(|| Diagnostic::error(Code::LinkerError, "the link failed")))
}

pub(super) fn diff(scene: &ViewContext, report: &Arc<BuildOutput>, view: &mut View) {
    let (shows_sass, width) = (scene.viewer.diffs_sass, scene.viewer.width);
    let against = match (
        scene.functions.baseline(),
        scene.functions.baseline_report(),
    ) {
        (Baseline::WithoutLto, _) => "What LTO changes",
        (Baseline::Pinned(_), _) => "Against the pinned link",
        (Baseline::Previous, Some(_)) if scene.session.is_compile() => {
            "Against the previous compile"
        }
        (Baseline::Previous, Some(_)) => "Against the previous link",
        (Baseline::Previous, None) => {
            let next = "Save an edit, and what it changed appears here.\nb pins this link as \
                        the baseline. D shows what LTO changes.";
            let next = if scene.session.never_links() {
                "Save an edit, and what it changed appears here.\nb pins this code as the baseline."
            } else {
                next
            };
            return view.wanted = Wanted::empty("Nothing to compare with yet", next);
        }
    };
    view.banner = Some(format!(
        "{against}, in {}",
        if shows_sass { "SASS" } else { "PTX" }
    ));
    let current = Arc::clone(report);
    let baseline = scene.functions.baseline_report().cloned();
    let request = DocumentRequest::page(report, width, move |page, _, context| {
        let with_lto = |on| relink(&current, context, |set| set.lto = Some(on));
        let (old, new) = match baseline {
            Some(old) => (old, Arc::clone(&current)),
            None => (with_lto(false)?, with_lto(true)?),
        };
        let code = |report: &BuildOutput| match &report.product {
            Some(linked) if shows_sass => linked.cubin.to_vec(),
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
            // A preview holds one kernel, and has not lost the others.
            comparison
                .functions
                .retain(|change| change.sides.iter().all(Option::is_some));
            comparison.variables.clear();
        }
        let shown = comparison.worst_first();
        comparison.draw(&shown, context)?;
        diff::of_link(page, &comparison, &shown);
        Ok(())
    });
    let request = request
        .depends_on(scene.functions.baseline_report())
        .about(DocumentTopic::Diff {
            against,
            in_sass: shows_sass,
        })
        .aimed_at(scene.functions.selected().map(|own| own.name.as_str()));
    view.wanted = Wanted::Document(request);
}

pub(super) fn side_by_side(report: &Arc<BuildOutput>, function: &Function) -> Wanted {
    let (current, name) = (Arc::clone(report), function.name.clone());
    let request = DocumentRequest::new(move |context| {
        let (routine, ptx) = routine_with_ptx(&current, &name, context)?;
        let sources = SourceTexts::of(&current);
        let columns = SideBySide::new(routine, &ptx, &|path| sources.text(path));
        Ok(Listing::of_columns(columns))
    });
    let topic = DocumentTopic::Function(name::demangle(&function.name));
    Wanted::Document(request.depends_on(report.product.as_ref()).about(topic))
}
