//! One link set, compared over several architectures.

use std::collections::{BTreeSet, HashMap};
use std::iter::zip;

use super::{Page, Role, Table};
use crate::engine::BuildOutput;
use crate::model::{Reach, Resources, name, text};

/// Kernels that get a table of their own.
const MOST_KERNELS: usize = 200;

pub(crate) fn architectures(reports: &[&BuildOutput], width: usize) -> Page {
    let mut page = Page::new(width);
    page.heading("The set");
    let totals = Table::new(reports)
        .text("arch", |report| report.arch)
        .text("link", |report| match report.is_successful() {
            true if report.is_compile() => "✓ compiles",
            true => "✓ links",
            false => "✗ fails",
        })
        .text("LTO", |report| if report.is_lto() { "on" } else { "off" })
        .metrics(Reach::Brief, |report, metric| {
            metric.total(
                report
                    .functions()
                    .iter()
                    .map(|function| &function.resources),
            )
        });
    page.table(totals);
    page.paragraph(
        Role::Faint,
        "Spills and code are sums, in bytes. The rest are the most of any function.",
    );
    for report in reports {
        if let Some(error) = report.diagnostics.iter().find(|d| d.is_error()) {
            let lead = Role::Error.span(format!("{:<9}", report.arch));
            page.hanging(lead, Role::Plain, &error.placed_message());
        }
    }

    let by_name = |report| -> HashMap<&str, &Resources> {
        let kernels = BuildOutput::functions(report)
            .iter()
            .filter(|function| function.kernel);
        kernels
            .map(|kernel| (kernel.name.as_str(), &kernel.resources))
            .collect()
    };
    let kernels: Vec<_> = reports.iter().copied().map(by_name).collect();
    let names: BTreeSet<&str> = kernels.iter().flat_map(HashMap::keys).copied().collect();
    for kernel in names.iter().take(MOST_KERNELS).filter(|_| names.len() > 1) {
        page.heading(&name::shorten(&name::demangle(kernel), width));
        let rows: Vec<_> = zip(reports, &kernels)
            .filter_map(|(report, kernels)| Some((report.arch, *kernels.get(kernel)?)))
            .collect();
        let table = Table::new(&rows)
            .text("arch", |(arch, _)| arch)
            .metrics(Reach::Brief, |(_, resources), metric| {
                (metric.of)(resources)
            });
        page.table(table);
    }
    if let rest @ 1.. = names.len().saturating_sub(MOST_KERNELS) {
        page.heading(&format!("and {} more", text::count(rest, "kernel")));
    }
    page
}
