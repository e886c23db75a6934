//! The analysis of one function, and the sweep of one.

use std::sync::Arc;

use super::scene::{Scene, outcome};
use crate::engine::analysis::{Insight, Launch};
use crate::engine::sweep::{self, Variant};
use crate::listing::{self, Page, Role};
use crate::model::Diagnostic;
use crate::toolkit::Context;
use crate::workbench::viewer::recipe::Recipe;
use crate::workbench::viewer::view::{View, Wanted};

pub(super) fn of_link(scene: &Scene) -> Wanted {
    let Some(function) = scene.functions.selected() else {
        return Wanted::empty("There is no function to analyze", "Add a kernel.");
    };
    let has_it = |insight: &&Arc<Insight>| insight.study(&function.name).is_some();
    let last = scene.insights.last_of_link().filter(has_it);
    let insight = last.map_or_else(|| outcome(scene.insights.of_link(), "Analyzing…"), Ok);
    insight.map_or_else(Wanted::Empty, |insight| {
        report(insight, &function.name, scene.viewer.width)
    })
}

pub(super) fn of_function(scene: &Scene, function: &str) -> Wanted {
    let insight = outcome(scene.insights.of_function(), "Analyzing…");
    insight.map_or_else(Wanted::Empty, |insight| {
        report(insight, function, scene.viewer.width)
    })
}

fn report(insight: &Arc<Insight>, function: &str, width: usize) -> Wanted {
    if insight.study(function).is_none() {
        let next = "It lies inside the kernels that call it, or none does. Select a kernel.";
        return Wanted::empty("This function has no machine code of its own", next);
    }
    let (shown, name) = (Arc::clone(insight), function.to_owned());
    let recipe = Recipe::quick(move || {
        let mut page = Page::new(width);
        if let Some(study) = shown.study(&name) {
            listing::analysis::report(&mut page, study, Launch::default(), &|place| {
                shown.line(place)
            });
            listing::analysis::findings(&mut page, study);
        }
        page.gap();
        page.paragraph(Role::Faint, listing::analysis::STATIC_COUNTS);
        Ok(page.finish())
    });
    Wanted::document(function, recipe.of(insight).for_width(width))
}

pub(super) fn sweep(scene: &Scene, view: &mut View) {
    let (choice, width) = (&scene.viewer.sweep, scene.viewer.width);
    let variants = match outcome(scene.insights.sweep(), "Building the variants…") {
        Ok(variants) => variants,
        Err(empty) => return view.wanted = Wanted::Empty(empty),
    };
    let (shown, pinned) = (Arc::clone(variants), choice.pinned);
    view.wanted = match choice
        .compared
        .and_then(|new| variants.get(pinned).zip(variants.get(new)).zip(Some(new)))
    {
        Some(((old, new), index)) => {
            view.banner = Some(format!("{} against {}", new.label(), old.label()));
            let recipe = Recipe::with_tools(move |tools, limits| {
                let page = difference(
                    [&shown[pinned], &shown[index]],
                    width,
                    Context::quiet(tools, limits),
                );
                page.map(Page::finish)
            });
            Wanted::document(
                format!("{pinned} {index}"),
                recipe.of(variants).for_width(width),
            )
        }
        None => {
            let mut recipe = Recipe::quick(move || {
                let mut page = Page::new(width.saturating_sub(2));
                listing::analysis::sweep(&mut page, &shown, Launch::default(), Some(pinned));
                Ok(page.finish())
            });
            recipe.version.detail = format!("{width} {pinned}");
            Wanted::document("", recipe.of(variants))
        }
    };
}

fn difference(
    [old, new]: [&Variant; 2],
    width: usize,
    context: Context,
) -> Result<Page, Diagnostic> {
    let [old, new] = [old, new].map(|variant| variant.outcome.as_ref().map_err(Diagnostic::clone));
    let (comparison, shown) = sweep::compare([old?, new?], context)?;
    let mut page = Page::new(width);
    listing::diff::of_link(&mut page, &comparison, &shown);
    Ok(page)
}
