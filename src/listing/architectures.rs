//! One link set, compared over several architectures.

use std::collections::{BTreeSet, HashMap};

use super::{Page, Role};
use crate::engine::Report;
use crate::model::{Metric, Reach, Resources, name, text};

/// Kernels that get a table of their own.
const MOST_KERNELS: usize = 200;

pub(crate) fn architectures(reports: &[&Report], width: usize) -> Page {
    let mut page = Page::new(width);
    page.heading("The set");
    let rows: Vec<_> = reports.iter().map(|report| set_row(report)).collect();
    page.table(&titles(&["arch", "link", "LTO"]), 3, &rows);
    page.paragraph(
        Role::Faint,
        "Spills and code are sums, in bytes. The rest are the most of any function.",
    );
    for report in reports {
        if let Some(error) = report.diagnostics.iter().find(|d| d.is_error()) {
            let lead = Role::Error.span(format!("{:<9}", report.plan().arch));
            page.hanging(lead, Role::Plain, &error.placed_message());
        }
    }

    let by_name = |report| -> HashMap<&str, &Resources> {
        let kernels = Report::functions(report)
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
        let rows = reports
            .iter()
            .zip(&kernels)
            .filter_map(|(report, kernels)| {
                let cells = Vec::from_iter(Metric::cells(Reach::Brief, kernels.get(kernel)?));
                Some([&[report.plan().arch.to_string()][..], &cells].concat())
            });
        page.table(&titles(&["arch"]), 1, &rows.collect::<Vec<_>>());
    }
    if let rest @ 1.. = names.len().saturating_sub(MOST_KERNELS) {
        page.heading(&format!("and {} more", text::count(rest, "kernel")));
    }
    page
}

fn set_row(report: &Report) -> Vec<String> {
    let verdict = if report.linked() {
        "✓ links"
    } else {
        "✗ fails"
    };
    let lto = if report.plan().lto { "on" } else { "off" };
    let words = [
        report.plan().arch.to_string(),
        verdict.to_owned(),
        lto.to_owned(),
    ];
    let resources = || {
        Report::functions(report)
            .iter()
            .map(|function| &function.resources)
    };
    let totals = Metric::within(Reach::Brief).map(|metric| text::figure(metric.total(resources())));
    words.into_iter().chain(totals).collect()
}

fn titles(words: &[&'static str]) -> Vec<&'static str> {
    words
        .iter()
        .copied()
        .chain(Metric::headings(Reach::Brief))
        .collect()
}
