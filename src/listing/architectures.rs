//! The report that compares one link set across several architectures.

use std::collections::{BTreeSet, HashMap};
use std::iter::zip;

use super::{Page, Role, Table};
use crate::engine::BuildOutput;
use crate::model::{Reach, Resources, name, text};

/// The maximum number of kernels that get a table of their own.
const MOST_KERNELS: usize = 200;

pub(crate) fn architectures(reports: &[&BuildOutput], width: usize) -> Page {
    let mut page = Page::new(width);
    page.heading("Totals");
    let totals = Table::new(reports)
        .text("arch", |report| report.arch)
        .text("link", |report| match report.is_successful() {
            true if report.is_compile() => "✓ compiles",
            true => "✓ links",
            false => "✗ fails",
        })
        .text("LTO", |report| if report.is_lto() { "on" } else { "off" })
        .metrics(Reach::Brief, |report, metric| {
            let functions = report.functions().iter();
            metric.total(functions.map(|function| &function.resources))
        });
    page.table(totals);
    let legend = "Spills and code are sums, in bytes. The rest are maxima over functions.";
    page.paragraph(Role::Faint, legend);
    for report in reports {
        if let Some(error) = report.diagnostics.iter().find(|d| d.is_error()) {
            let lead = Role::Error.span(format!("{:<9}", report.arch));
            page.hanging(lead, Role::Plain, &error.placed_message());
        }
    }

    let mut kernels: Vec<HashMap<&str, &Resources>> = Vec::new();
    for report in reports {
        let functions = report.functions().iter().filter(|function| function.kernel);
        kernels.push(functions.map(|it| (&*it.name, &it.resources)).collect());
    }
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
