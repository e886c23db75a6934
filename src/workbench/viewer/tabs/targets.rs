//! The views of where the link runs: on several architectures, and on this machine's GPU.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::scene::Scene;
use crate::engine::{self, Report, launch};
use crate::link::{LinkedCode, Plan};
use crate::listing::{self, Listing, Page, Role};
use crate::model::{Arch, Diagnostic, Function, name, text};
use crate::project::Targets;
use crate::toolkit::Context;
use crate::toolkit::driver::load::{self, BLOCK_SIZES, Figures};
use crate::toolkit::driver::{self, Driver};
use crate::toolkit::linker::Output;
use crate::workbench::viewer::recipe::Recipe;
use crate::workbench::viewer::view::Wanted;

/// One of each generation that people deploy on.
const COMMON: [u32; 7] = [75, 80, 86, 89, 90, 100, 120];

pub(super) fn architectures(scene: &Scene, report: &Arc<Report>) -> Wanted {
    let (current, width) = (Arc::clone(report), scene.viewer.width);
    let architectures = compared(report.plan(), &scene.viewer.architectures);
    let recipe = Recipe::with_tools(move |tools, limits| {
        let context = Context::quiet(tools, limits);
        let reports =
            engine::link_for_each(&current.prepared.set_as_read(), &architectures, context)?;
        Ok(listing::architectures(&Vec::from_iter(&reports), width).finish())
    });
    Wanted::document("", recipe.of(report).for_width(width))
}

/// Those that the user named, or else the common ones and those that the inputs were built for.
fn compared(plan: &Plan, named: &[Arch]) -> Vec<Arch> {
    let mut all = BTreeSet::from_iter(named.iter().copied());
    let built = plan
        .build_targets()
        .map(Targets::architectures)
        .unwrap_or_default();
    if all.len() < 2 && built.len() > 1 {
        all.extend(built);
    } else if all.len() < 2 {
        let offers = plan.modules.iter().flat_map(|module| &module.offers);
        let known = plan.linker.architectures();
        let candidates = offers
            .map(|offer| offer.arch)
            .chain(COMMON.map(Arch::plain));
        all = candidates.filter(|arch| known.contains(arch)).collect();
    }
    all.insert(plan.arch);
    all.into_iter().collect()
}

pub(super) fn on_gpu(report: &Arc<Report>, product: &Arc<LinkedCode>, width: usize) -> Wanted {
    let (current, linked) = (Arc::clone(report), Arc::clone(product));
    let recipe = Recipe::with_tools(move |tools, limits| {
        loading(&current, &linked, Context::quiet(tools, limits), width)
    });
    Wanted::document("", recipe.of(product).for_width(width))
}

fn loading(
    report: &Report,
    product: &LinkedCode,
    context: Context,
    width: usize,
) -> Result<Listing, Diagnostic> {
    let kernels: Vec<&Function> = product
        .symbols
        .functions
        .iter()
        .filter(|f| f.kernel)
        .collect();
    let attempt = driver::find().and_then(|driver| {
        let cubin = report.prepared.plain(Output::Cubin, context)?;
        let names = kernels.iter().map(|kernel| kernel.name.clone()).collect();
        Ok((driver, load::load(&cubin, names, context.limits)?))
    });
    let (driver, loading) = attempt?;
    let explain = |rejection| launch::not_loaded(&rejection, report.plan().arch, driver);
    let loaded = loading.map_err(explain)?;

    let mut page = Page::new(width);
    page.heading(&format!("Loaded on the {}", driver.gpu.name));
    page.paragraph(
        Role::Faint,
        &format!("{}. Nothing was launched.", driver.summary()),
    );
    for (kernel, figures) in kernels.into_iter().zip(loaded) {
        page.heading(&name::shorten(&name::demangle(&kernel.name), width));
        match figures.map_err(explain) {
            Ok(figures) => describe(&mut page, &figures, driver),
            Err(problem) => {
                page.paragraph(Role::Error, &problem.message);
                page.field("help", problem.help.unwrap_or_default());
            }
        }
    }
    Ok(page.finish())
}

fn describe(page: &mut Page, figures: &Figures, driver: &Driver) {
    let most = u64::from(driver.gpu.threads_per_multiprocessor);
    let Figures {
        registers,
        local,
        shared,
        max_threads,
        best_block,
        ..
    } = figures;
    page.field(
        "uses",
        format!("{registers} registers, {local} B local, {shared} B shared"),
    );
    page.field(
        "block",
        format!("at most {max_threads} threads; the driver suggests {best_block}"),
    );
    page.field("occupancy", text::percent(figures.best_active.into(), most));
    for (block, &active) in BLOCK_SIZES
        .iter()
        .zip(&figures.active)
        .filter(|(block, _)| *block <= max_threads)
    {
        let (bar, share) = (
            text::bar(active.into(), most, 20),
            text::percent(active.into(), most),
        );
        let label = Role::Faint.span(format!("{block:>6} threads "));
        page.row(vec![
            label,
            Role::Type.span(bar),
            Role::Plain.span(format!(" {share:>6}")),
        ]);
    }
}
