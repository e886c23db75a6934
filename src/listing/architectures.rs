//! The report that compares one link set across several architectures.

use std::collections::{BTreeSet, HashMap};
use std::iter::zip;

use super::{TableBuilder, TextPage, TextRole};
use crate::engine::BuildOutput;
use crate::model::{MetricVisibility, ResourceUsage, name, text};

/// The maximum number of kernels that get a table of their own.
const MAX_KERNELS: usize = 200;

pub(crate) fn architectures(outputs: &[&BuildOutput], width: usize) -> TextPage {
    let mut page = TextPage::new(width);
    page.heading("Totals");
    let totals = TableBuilder::new(outputs)
        .text("arch", |output| output.arch)
        .text("link", |output| match output.is_successful() {
            true if output.is_compile() => "✓ compiles",
            true => "✓ links",
            false => "✗ fails",
        })
        .text("LTO", |output| if output.is_lto() { "on" } else { "off" })
        .metrics(MetricVisibility::Brief, |output, metric| {
            let functions = output.functions().iter();
            metric.total(functions.map(|function| &function.resources))
        });
    page.table(totals);
    let legend = "Spills and code are sums, in bytes. The rest are maxima over functions.";
    page.paragraph(TextRole::Faint, legend);
    for output in outputs {
        if let Some(error) = output.diagnostics.iter().find(|d| d.is_error()) {
            let lead = TextRole::Error.span(format!("{:<9}", output.arch));
            page.hanging(lead, TextRole::Plain, &error.message_with_location());
        }
    }

    let mut kernels: Vec<HashMap<&str, &ResourceUsage>> = Vec::new();
    for output in outputs {
        let functions = output.functions().iter().filter(|function| function.kernel);
        kernels.push(functions.map(|it| (&*it.name, &it.resources)).collect());
    }
    let names: BTreeSet<&str> = kernels.iter().flat_map(HashMap::keys).copied().collect();
    let instances = outputs.iter().find(|it| it.is_successful());
    let instances = instances.map(|it| it.instance_names()).unwrap_or_default();
    for kernel in names.iter().take(MAX_KERNELS).filter(|_| names.len() > 1) {
        page.heading(&instances.fit(&name::demangle(kernel), width));
        let rows: Vec<_> = zip(outputs, &kernels)
            .filter_map(|(output, kernels)| Some((output.arch, *kernels.get(kernel)?)))
            .collect();
        let table = TableBuilder::new(&rows)
            .text("arch", |(arch, _)| arch)
            .metrics(MetricVisibility::Brief, |(_, resources), metric| {
                (metric.of)(resources)
            });
        page.table(table);
    }
    if let rest @ 1.. = names.len().saturating_sub(MAX_KERNELS) {
        page.heading(&format!("and {} more", text::count(rest, "kernel")));
    }
    page
}
