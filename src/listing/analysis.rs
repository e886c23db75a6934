//! Reports one function's profile, occupancy and findings, or many functions as a table.

use super::{TableBuilder, TextPage, TextRole};
use crate::code::{CodeSourceLine, InstructionMix, LoopProfile, OpcodeClass};
use crate::engine::analysis::{AssumedLaunch, FunctionAnalysis};
use crate::engine::sweep::SweepVariant;
use crate::model::occupancy::KernelOccupancy;
use crate::model::{MetricVisibility, name, text};
use unicode_width::UnicodeWidthStr;

const MAX_OPCODES: usize = 12;
const MAX_ROWS: usize = 12;
pub(crate) const STATIC_COUNTS: &str =
    "Counts are static: they show what is in the code, not how often or how long it runs.";

/// Formats a summary like `156 instructions · 36 FFMA · 12 global loads · 46 spill instructions`.
pub(super) fn loop_summary(mix: &InstructionMix) -> String {
    let main = mix.by_opcode().into_iter().find(|(opcode, _)| {
        let class = OpcodeClass::of(opcode);
        matches!(
            class,
            OpcodeClass::Float | OpcodeClass::Double | OpcodeClass::Half | OpcodeClass::Tensor
        )
    });
    let counts = [
        (mix.count("LDG") + mix.count("LDGSTS"), "global load"),
        (mix.count("LDS") + mix.count("LDSM"), "shared load"),
        (mix.count("CALL"), "call"),
        (mix.spills, "spill instruction"),
    ];
    let mut parts = vec![text::count(mix.instructions, "instruction")];
    parts.extend(main.map(|(opcode, count)| format!("{count} {opcode}")));
    for (count, noun) in counts {
        if count > 0 {
            parts.push(text::count(count, noun));
        }
    }
    parts.join(" · ")
}

fn file_and_line(place: &CodeSourceLine) -> String {
    let file = place.file.rsplit(['/', '\\']).next().unwrap_or_default();
    format!("{file}:{}", place.line)
}

/// Formats a source location, or the instruction's offset if there is none.
fn place_or_offset(place: Option<&CodeSourceLine>, offset: u32) -> String {
    place.map_or(format!("{offset:#x}"), file_and_line)
}

pub(crate) fn report(
    page: &mut TextPage,
    analysis: &FunctionAnalysis,
    launch: AssumedLaunch,
    line_of: &dyn Fn(&CodeSourceLine) -> Option<String>,
) {
    let profile = &analysis.profile;
    let resources = &analysis.function.resources;
    page.blank_line();
    page.anchor(&analysis.function.name);
    let title = name::demangle(&analysis.function.name);
    let title = TextRole::Heading.span(name::shorten(&title, page.width().saturating_sub(10)));
    page.row(vec![
        title,
        TextRole::Faint.span(format!("  {}", analysis.arch)),
    ]);
    let mut registers = text::or_dash(resources.registers);
    if let Some(peak) = &profile.peak {
        let place = place_or_offset(peak.source_line.as_ref(), peak.offset);
        registers += &format!("; at most {} are live, at {place}", peak.registers);
    }
    page.field("registers", registers);
    match resources.spills {
        Some(spills) if spills.stores + spills.loads > 0 => {
            let bytes = format!("{} B stored, {} B loaded", spills.stores, spills.loads);
            page.field_as(TextRole::Warning, "spills", &bytes);
        }
        Some(_) => page.field("spills", "none"),
        None => page.field("spills", "not recorded: needs ptxas 12.9"),
    }
    if let count @ 1.. = profile.mix.other_local_accesses() {
        let what = if analysis.can_identify_spills {
            "other than spills"
        } else {
            "that may be spills"
        };
        page.field("local memory", format!("{count} loads and stores {what}"));
    }
    if let Some(occupancy) = analysis.occupancy(launch) {
        describe_occupancy(page, &occupancy);
    }
    occupancy_by_block(page, analysis, launch);
    let classes = profile.mix.by_class().into_iter();
    let classes: Vec<_> = classes
        .map(|(class, count)| format!("{count} {}", class.slug()))
        .collect();
    let total = text::number(profile.mix.instructions);
    page.field("instructions", format!("{total}: {}", classes.join(", ")));
    let opcodes = profile.mix.by_opcode().into_iter();
    let opcodes = opcodes.map(|(opcode, count)| format!("{count} {opcode}"));
    page.field("opcodes", text::list(opcodes, MAX_OPCODES));
    loops(page, &profile.loops);
    lines(page, analysis, line_of);
}

fn describe_occupancy(page: &mut TextPage, occupancy: &KernelOccupancy) {
    let block = occupancy.block;
    let limits = text::list(&occupancy.limited_by, 5);
    if occupancy.blocks == 0 {
        let message =
            format!("none: a block of {block} threads cannot launch, limited by {limits}");
        page.field_as(TextRole::Error, "occupancy", &message);
    } else {
        let share = percent(occupancy);
        let blocks = text::count(occupancy.blocks as usize, "block");
        let warps = format!("{} of {} warps", occupancy.warps, occupancy.max_warps);
        let message = format!("{share}: {blocks} of {block} threads, {warps}; limited by {limits}");
        page.field("occupancy", message);
    }
    let registers = occupancy
        .registers_to_gain
        .map(|less| text::count(less as usize, "register"));
    let shared = occupancy
        .shared_to_gain
        .map(|less| format!("{less} B of shared memory"));
    let savings = text::list(registers.into_iter().chain(shared), 2);
    if !savings.is_empty() {
        page.field_as(
            TextRole::Good,
            "",
            &format!("{savings} less would gain a block"),
        );
    }
}

fn percent(occupancy: &KernelOccupancy) -> String {
    text::percent(occupancy.warps.into(), occupancy.max_warps.into())
}

fn loops(page: &mut TextPage, all: &[LoopProfile]) {
    let hot: Vec<_> = (1..).zip(all).filter(|(_, it)| !it.is_cold).collect();
    if !hot.is_empty() {
        page.blank_line();
    }
    for (number, loop_info) in hot.iter().take(MAX_ROWS * 2) {
        let place = place_or_offset(loop_info.source_line.as_ref(), loop_info.offset);
        let lead = format!("{}loop {number}", "  ".repeat(loop_info.depth.min(8) - 1));
        let lead = TextRole::Faint.span(format!("{lead:<14} {place}  "));
        let role = TextRole::warning_if(loop_info.mix.spills > 0, TextRole::Plain);
        page.hanging(lead, role, &loop_summary(&loop_info.mix));
    }
    if let rest @ 1.. = hot.len().saturating_sub(MAX_ROWS * 2) {
        let rest = text::count(rest, "loop");
        page.paragraph(TextRole::Faint, &format!("and {rest} more"));
    }
}

fn lines(
    page: &mut TextPage,
    analysis: &FunctionAnalysis,
    line_of: &dyn Fn(&CodeSourceLine) -> Option<String>,
) {
    let mut heaviest: Vec<_> = analysis.profile.lines.iter().collect();
    heaviest.sort_by_key(|(_, line)| std::cmp::Reverse(line.inclusive.instructions));
    heaviest.truncate(MAX_ROWS);
    heaviest.sort_by_key(|(place, _)| *place);
    let Some(width) = heaviest
        .iter()
        .map(|(place, _)| file_and_line(place).width())
        .max()
    else {
        return;
    };
    page.blank_line();
    let heading = " instr  spill B  the heaviest lines, with what was inlined into them";
    page.row(vec![TextRole::Faint.span(heading)]);
    let room = page.width().saturating_sub(width + 19);
    for (place, line) in heaviest {
        let spills = text::or_dash(
            analysis
                .can_identify_spills
                .then_some(line.inclusive.spill_bytes),
        );
        let role = TextRole::warning_if(line.inclusive.spill_bytes > 0, TextRole::Faint);
        let source = line_of(place).unwrap_or_default().replace('\t', " ");
        page.row(vec![
            TextRole::Plain.span(format!("{:>6}", line.inclusive.instructions)),
            role.span(format!("{spills:>9}  ")),
            TextRole::Faint.span(format!("{:<width$}  ", file_and_line(place))),
            TextRole::Plain.span(text::truncate(source.trim(), room)),
        ]);
    }
}

/// Adds the findings, for front ends that do not print diagnostics beside the report.
pub(crate) fn findings(page: &mut TextPage, analysis: &FunctionAnalysis) {
    for diagnostic in analysis.findings.iter().map(|found| &found.diagnostic) {
        page.blank_line();
        let code = TextRole::Warning.span(diagnostic.code.slug());
        page.run_in(code, &diagnostic.message_with_location());
        for note in &diagnostic.notes {
            page.hanging(TextRole::Faint.span("  note: "), TextRole::Faint, note);
        }
        if let Some(help) = &diagnostic.help {
            page.hanging(TextRole::Good.span("  help: "), TextRole::Plain, help);
        }
    }
}

fn with_metrics<'a, R: Sync>(
    table: TableBuilder<'a, R>,
    analysis: fn(&'a R) -> &'a FunctionAnalysis,
    launch: AssumedLaunch,
) -> TableBuilder<'a, R> {
    table
        .metrics(MetricVisibility::Narrowest, move |row, metric| {
            (metric.of)(&analysis(row).function.resources)
        })
        .number("warps", move |row| {
            let occupancy = analysis(row).occupancy(launch);
            text::or_dash(occupancy.map(|it| format!("{}/{}", it.warps, it.max_warps)))
        })
        .number("instr", move |row| analysis(row).profile.mix.instructions)
        .number("loop", move |row| {
            let hottest = analysis(row).profile.hottest_loop();
            text::or_dash(hottest.map(|loop_info| loop_info.mix.instructions))
        })
        .number("findings", move |row| analysis(row).findings.len())
}

pub(crate) fn table<'a>(
    page: &mut TextPage,
    analyses: impl Iterator<Item = &'a FunctionAnalysis>,
    launch: AssumedLaunch,
) {
    let width = page.width().saturating_sub(64).max(30);
    let analyses: Vec<_> = analyses.collect();
    let table = TableBuilder::new(&analyses)
        .text("function", |analysis| {
            name::shorten(&name::demangle(&analysis.function.name), width)
        })
        .text("arch", |analysis| analysis.arch);
    page.table(with_metrics(table, |analysis| analysis, launch));
}

/// Adds the tables of a sweep. `pinned` is the variant that the others are compared with.
pub(crate) fn sweep(
    page: &mut TextPage,
    variants: &[SweepVariant],
    launch: AssumedLaunch,
    pinned: Option<usize>,
) {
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
    for (mut title, rows) in tables {
        let mut names = rows.iter().map(|(_, analysis)| &analysis.function.name);
        if names.any(|name| name::demangle(name) != title) {
            title = name::family(&title);
        }
        page.heading(&name::shorten(&title, page.width()));

        let table = TableBuilder::new(&rows).text(" #  variant", |&(index, _)| {
            let mark = if pinned == Some(index) { '●' } else { ' ' };
            format!("{:>2}{mark} {}", index + 1, variants[index].label())
        });
        page.table(with_metrics(table, |(_, analysis)| analysis, launch));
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
                  loop is the instruction count of the deepest loop.";
    page.paragraph(TextRole::Faint, legend);
}

fn occupancy_by_block(page: &mut TextPage, analysis: &FunctionAnalysis, mut launch: AssumedLaunch) {
    let mut shares = Vec::new();
    for block in [64, 128, 256, 512, 1024] {
        launch.block = Some(block);
        if let Some(occupancy) = analysis.occupancy(launch).filter(|it| it.blocks > 0) {
            shares.push(format!("{block}: {}", percent(&occupancy)));
        }
    }
    page.field("by block size", shares.join("   "));
}
