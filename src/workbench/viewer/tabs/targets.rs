//! The Archs tab, which builds for several architectures, and the GPU tab, which loads the code on
//! this machine.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::context::ViewContext;
use crate::engine::launch::{LoadedKernels, load_kernels};
use crate::engine::{self, BuildOutput};
use crate::listing::{self, TextPage, TextRole};
use crate::model::{Arch, name, text};
use crate::project::GencodeTargets;
use crate::workbench::viewer::documents::DocumentRequest;
use crate::workbench::viewer::view::ViewContent;

/// One architecture from each GPU generation in common use.
const COMMON_ARCHS: [u32; 7] = [75, 80, 86, 89, 90, 100, 120];

pub(super) fn architectures(context: &ViewContext, output: &Arc<BuildOutput>) -> ViewContent {
    let width = context.viewer.width;
    let architectures = compared(output, &context.viewer.architectures);
    let request = DocumentRequest::page(output, width, move |page, output, tools| {
        let outputs = engine::build_for_each(&output.request_as_read(), &architectures, tools)?;
        *page = listing::architectures(&outputs.iter().collect::<Vec<_>>(), width);
        Ok(())
    });
    ViewContent::Document(request)
}

/// Returns the architectures to compare: those that the user or the build names, or else the common
/// ones and those of the inputs.
fn compared(output: &BuildOutput, named: &[Arch]) -> Vec<Arch> {
    let mut all: BTreeSet<_> = named.iter().copied().collect();
    let targets = output.build_targets();
    let built = targets
        .map(GencodeTargets::architectures)
        .unwrap_or_default();
    if all.len() < 2 && built.len() > 1 {
        all.extend(built);
    } else if all.len() < 2 {
        let entries = output
            .modules()
            .iter()
            .flat_map(|module| &module.candidates);
        let known = output.tool.architectures();
        all = entries.map(|entry| entry.arch).collect();
        all.extend(COMMON_ARCHS.map(Arch::plain));
        all.retain(|arch| known.contains(arch));
    }
    all.insert(output.arch);
    all.into_iter().collect()
}

pub(super) fn on_gpu(output: &Arc<BuildOutput>, width: usize) -> ViewContent {
    let request = DocumentRequest::page(output, width, |page, output, tools| {
        describe_loaded(page, load_kernels(output, tools)?);
        Ok(())
    });
    ViewContent::Document(request)
}

fn describe_loaded(page: &mut TextPage, LoadedKernels { driver, kernels }: LoadedKernels) {
    let max_threads = u64::from(driver.gpu.threads_per_multiprocessor);
    page.heading(&format!("Loaded on the {}", driver.gpu.name));
    let summary = format!("{}. Nothing was launched.", driver.summary());
    page.paragraph(TextRole::Faint, &summary);
    for (symbol, metrics) in kernels {
        page.heading(&name::shorten(&name::demangle(&symbol), page.width()));
        let kernel = match metrics {
            Ok(kernel) => kernel,
            Err(problem) => {
                page.paragraph(TextRole::Error, &problem.message);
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
        page.field(
            "occupancy",
            text::percent(kernel.best_active.into(), max_threads),
        );
        for (block, active) in LoadedKernels::BLOCK_SIZES.into_iter().zip(kernel.active) {
            if block <= kernel.max_threads {
                page.row(vec![
                    TextRole::Faint.span(format!("{block:>6} threads ")),
                    TextRole::Type.span(text::bar(active.into(), max_threads, 20)),
                    TextRole::Plain
                        .span(format!(" {:>6}", text::percent(active.into(), max_threads))),
                ]);
            }
        }
    }
}
