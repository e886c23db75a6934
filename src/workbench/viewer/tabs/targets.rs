//! The Archs tab, which builds for several architectures, and the GPU tab, which loads the code on
//! this machine.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::context::ViewContext;
use crate::engine::launch::{LoadedKernels, load_kernels};
use crate::engine::{self, BuildOutput};
use crate::listing::{self, Page, Role};
use crate::model::{Arch, name, text};
use crate::project::Targets;
use crate::workbench::viewer::documents::DocumentRequest;
use crate::workbench::viewer::view::Wanted;

/// One architecture from each GPU generation in common use.
const COMMON: [u32; 7] = [75, 80, 86, 89, 90, 100, 120];

pub(super) fn architectures(scene: &ViewContext, report: &Arc<BuildOutput>) -> Wanted {
    let width = scene.viewer.width;
    let architectures = compared(report, &scene.viewer.architectures);
    let request = DocumentRequest::page(report, width, move |page, report, context| {
        let reports = engine::build_for_each(&report.request_as_read(), &architectures, context)?;
        *page = listing::architectures(&reports.iter().collect::<Vec<_>>(), width);
        Ok(())
    });
    Wanted::Document(request)
}

/// Returns the architectures to compare: those that the user or the build names, or else the common
/// ones and those of the inputs.
fn compared(output: &BuildOutput, named: &[Arch]) -> Vec<Arch> {
    let mut all: BTreeSet<_> = named.iter().copied().collect();
    let targets = output.build_targets();
    let built = targets.map(Targets::architectures).unwrap_or_default();
    if all.len() < 2 && built.len() > 1 {
        all.extend(built);
    } else if all.len() < 2 {
        let offers = output.modules().iter().flat_map(|module| &module.offers);
        let known = output.tool.library.architectures();
        all = offers.map(|offer| offer.arch).collect();
        all.extend(COMMON.map(Arch::plain));
        all.retain(|arch| known.contains(arch));
    }
    all.insert(output.arch);
    all.into_iter().collect()
}

pub(super) fn on_gpu(report: &Arc<BuildOutput>, width: usize) -> Wanted {
    let request = DocumentRequest::page(report, width, |page, report, context| {
        describe_loaded(page, load_kernels(report, context)?);
        Ok(())
    });
    Wanted::Document(request)
}

fn describe_loaded(page: &mut Page, LoadedKernels { driver, kernels }: LoadedKernels) {
    let most = u64::from(driver.gpu.threads_per_multiprocessor);
    page.heading(&format!("Loaded on the {}", driver.gpu.name));
    let summary = format!("{}. Nothing was launched.", driver.summary());
    page.paragraph(Role::Faint, &summary);
    for (symbol, metrics) in kernels {
        page.heading(&name::shorten(&name::demangle(&symbol), page.width()));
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
}
