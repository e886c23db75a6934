//! Tables with one row for each function, or for each variant of a sweep.

use crate::engine::analysis::FunctionAnalysis;
use crate::engine::sweep::SweepVariant;
use crate::listing::{TableBuilder, TextPage, TextRole};
use crate::model::{METRICS, Metric, MetricVisibility, name, text};

const ACCESS_LEGEND: &str =
    "sectors and wavefronts are those beyond the ideal, summed over the accesses that are known.";

fn with_metrics<'a, R: Sync>(
    table: TableBuilder<'a, R>,
    rows: &'a [R],
    analysis: fn(&'a R) -> &'a FunctionAnalysis,
) -> TableBuilder<'a, R> {
    let resources = move |row| &analysis(row).function.resources;
    let mut table = table.metrics(MetricVisibility::Narrowest, move |row, metric| {
        (metric.of)(resources(row))
    });
    if rows
        .iter()
        .any(|row| resources(row).dynamic_shared.is_some())
    {
        table = table
            .number("dynamic", move |row| {
                text::or_dash(resources(row).dynamic_shared)
            })
            .text("fits", move |row| match analysis(row).occupancy() {
                Some(occupancy) if occupancy.blocks == 0 => "no",
                Some(_) => "yes",
                None => "-",
            });
    }
    table = table
        .number("warps", move |row| {
            let occupancy = analysis(row).occupancy();
            text::or_dash(occupancy.map(|it| {
                let bound = if it.is_upper_bound() { "≤" } else { "" };
                format!("{bound}{}/{}", it.warps, it.max_warps)
            }))
        })
        .number("instr", move |row| analysis(row).profile.mix.instructions)
        .number("loop", move |row| {
            let main = analysis(row).profile.main_loop();
            text::or_dash(main.map(|loop_info| loop_info.mix.instructions))
        })
        .number("findings", move |row| analysis(row).findings.len());
    for metric in METRICS.into_iter().filter(Metric::needs_analysis) {
        table = table.number(metric.heading, move |row| {
            text::or_dash((metric.of)(&analysis(row).function.resources))
        });
    }
    table
}

pub(crate) fn table<'a>(page: &mut TextPage, analyses: impl Iterator<Item = &'a FunctionAnalysis>) {
    let width = page.width().saturating_sub(85).max(30);
    let analyses: Vec<_> = analyses.collect();
    let table = TableBuilder::new(&analyses)
        .text("function", |analysis| analysis.title(width))
        .text("arch", |analysis| analysis.arch);
    page.table(with_metrics(table, &analyses, |analysis| analysis));
    page.blank_line();
    page.paragraph(TextRole::Faint, ACCESS_LEGEND);
}

/// Adds the tables of a sweep. `pinned` is the variant that the others are compared with.
pub(crate) fn sweep(page: &mut TextPage, variants: &[SweepVariant], pinned: Option<usize>) {
    // A sweep may vary template arguments, so a single kernel gets one table even if its name changes.
    let mut tables: Vec<(String, Vec<(usize, &FunctionAnalysis)>)> = Vec::new();
    let mut outcomes = variants.iter().flat_map(|variant| &variant.outcome);
    let is_one_table = outcomes.all(|built| built.analyses.len() == 1);
    for (index, variant) in variants.iter().enumerate() {
        let Ok(built) = &variant.outcome else {
            continue;
        };
        for analysis in &built.analyses {
            let title = name::demangle(&analysis.function.name);
            let mut known = tables.iter_mut();
            match known.find(|(other, _)| is_one_table || *other == title) {
                Some((_, rows)) => rows.push((index, analysis)),
                None => tables.push((title, vec![(index, analysis)])),
            }
        }
    }
    for (title, rows) in tables {
        let mut labels = rows.iter().map(|(_, analysis)| &analysis.label);
        let heading = match labels.next() {
            Some(first) if labels.all(|label| label.readable() == title) => first.fit(page.width()),
            _ => name::shorten(&name::family(&title), page.width()),
        };
        page.heading(&heading);

        let table = TableBuilder::new(&rows).text(" #  variant", |&(index, _)| {
            let mark = if pinned == Some(index) { '●' } else { ' ' };
            format!("{:>2}{mark} {}", index + 1, variants[index].label())
        });
        page.table(with_metrics(table, &rows, |(_, analysis)| analysis));
        page.make_selectable(&rows.iter().map(|(index, _)| *index).collect::<Vec<_>>());
    }
    for (index, variant) in variants.iter().enumerate() {
        if let Err(problem) = &variant.outcome {
            let label = variant.label();
            let lead = format!("{:>2}  {} fails:", index + 1, text::printable(&label));
            page.run_in(TextRole::Error.span(lead), &problem.message_with_location());
        }
    }
    page.blank_line();
    let legend = "spill and shared are bytes; warps are per multiprocessor; \
                  loop is the instruction count of the main loop.";
    page.paragraph(TextRole::Faint, legend);
    page.paragraph(TextRole::Faint, ACCESS_LEGEND);
}
