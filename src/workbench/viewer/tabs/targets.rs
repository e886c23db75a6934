//! The views of where the link runs: on several architectures, and on this machine's GPU.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::scene::Scene;
use crate::engine::launch::{LoadedKernels, load_kernels};
use crate::engine::{self, BuildOutput};
use crate::link::LinkedCode;
use crate::listing::{self, Listing, Page, Role};
use crate::model::{Arch, name, text};
use crate::project::Targets;
use crate::toolkit::Context;
use crate::workbench::viewer::recipe::Recipe;
use crate::workbench::viewer::view::Wanted;

/// One of each generation that people deploy on.
const COMMON: [u32; 7] = [75, 80, 86, 89, 90, 100, 120];

pub(super) fn architectures(scene: &Scene, report: &Arc<BuildOutput>) -> Wanted {
    let (current, width) = (Arc::clone(report), scene.viewer.width);
    let architectures = compared(report, &scene.viewer.architectures);
    let recipe = Recipe::with_tools(move |tools, limits| {
        let context = Context::quiet(tools, limits);
        let reports = engine::build_for_each(&current.request_as_read(), &architectures, context)?;
        Ok(listing::architectures(&Vec::from_iter(&reports), width).finish())
    });
    Wanted::document("", recipe.of(report).for_width(width))
}

/// Those that the user named, or else the common ones and those that the inputs were built for.
fn compared(output: &BuildOutput, named: &[Arch]) -> Vec<Arch> {
    let mut all = BTreeSet::from_iter(named.iter().copied());
    let built = output
        .build_targets()
        .map(Targets::architectures)
        .unwrap_or_default();
    if all.len() < 2 && built.len() > 1 {
        all.extend(built);
    } else if all.len() < 2 {
        let offers = output.modules().iter().flat_map(|module| &module.offers);
        let known = output.tool.library.architectures();
        let candidates = offers
            .map(|offer| offer.arch)
            .chain(COMMON.map(Arch::plain));
        all = candidates.filter(|arch| known.contains(arch)).collect();
    }
    all.insert(output.arch);
    all.into_iter().collect()
}

pub(super) fn on_gpu(report: &Arc<BuildOutput>, product: &Arc<LinkedCode>, width: usize) -> Wanted {
    let current = Arc::clone(report);
    let recipe = Recipe::with_tools(move |tools, limits| {
        let loaded = load_kernels(&current, Context::quiet(tools, limits))?;
        Ok(loaded_page(loaded, width))
    });
    Wanted::document("", recipe.of(product).for_width(width))
}

fn loaded_page(LoadedKernels { driver, kernels }: LoadedKernels, width: usize) -> Listing {
    let most = u64::from(driver.gpu.threads_per_multiprocessor);
    let mut page = Page::new(width);
    page.heading(&format!("Loaded on the {}", driver.gpu.name));
    let summary = format!("{}. Nothing was launched.", driver.summary());
    page.paragraph(Role::Faint, &summary);
    for (symbol, metrics) in kernels {
        page.heading(&name::shorten(&name::demangle(&symbol), width));
        let kernel = match metrics {
            Ok(kernel) => kernel,
            Err(problem) => {
                page.paragraph(Role::Error, &problem.message);
                page.field("help", problem.help.unwrap_or_default());
                continue;
            }
        };
        let uses = format!(
            "{} registers, {} B local, {} B shared",
            kernel.registers, kernel.local, kernel.shared
        );
        page.field("uses", uses);
        let block = format!(
            "at most {} threads; the driver suggests {}",
            kernel.max_threads, kernel.best_block
        );
        page.field("block", block);
        page.field("occupancy", text::percent(kernel.best_active.into(), most));
        for (block, active) in LoadedKernels::BLOCK_SIZES.into_iter().zip(kernel.active) {
            if block <= kernel.max_threads {
                page.row(vec![
                    Role::Faint.span(format!("{block:>6} threads ")),
                    Role::Type.span(text::bar(active.into(), most, 20)),
                    Role::Plain.span(format!(" {:>6}", text::percent(active.into(), most))),
                ]);
            }
        }
    }
    page.finish()
}
