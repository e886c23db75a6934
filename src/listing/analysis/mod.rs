//! Reports one function's profile, occupancy and findings, or many functions as a table.

mod access_notes;
mod accesses;
mod loops;
mod occupancy;
mod places;
mod tables;

use unicode_width::UnicodeWidthStr;

use super::{TextPage, TextRole};
use crate::code::CodeSourceLine;
use crate::engine::analysis::FunctionAnalysis;
use crate::model::text;
use places::{file_and_line, place_or_offset};

pub(super) use access_notes::is_worse_access;
pub(crate) use access_notes::{access_factor, access_notes, describe_worst_access};
pub(super) use loops::loop_summary;
pub(crate) use tables::{sweep, table};

const MAX_OPCODES: usize = 12;
const MAX_ROWS: usize = 12;
pub(crate) const STATIC_COUNTS: &str =
    "Counts are static: they show what is in the code, not how often or how long it runs.";

pub(crate) fn report(
    page: &mut TextPage,
    analysis: &FunctionAnalysis,
    line_of: &dyn Fn(&CodeSourceLine) -> Option<String>,
) {
    let profile = &analysis.profile;
    let resources = &analysis.function.resources;
    page.blank_line();
    page.anchor(&analysis.function.name);
    let title = TextRole::Heading.span(analysis.title(page.width().saturating_sub(10)));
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
    occupancy::report(page, analysis);
    let classes = profile.mix.by_class().into_iter();
    let classes: Vec<_> = classes
        .map(|(class, count)| format!("{count} {}", class.slug()))
        .collect();
    let total = text::number(profile.mix.instructions);
    page.field("instructions", format!("{total}: {}", classes.join(", ")));
    let opcodes = profile.mix.by_opcode().into_iter();
    let opcodes = opcodes.map(|(opcode, count)| format!("{count} {opcode}"));
    page.field("opcodes", text::list(opcodes, MAX_OPCODES));
    let unknown = profile.mix.unknown_opcodes();
    if !unknown.is_empty() {
        let message = format!(
            "{}, which fatscope has no class for",
            text::list(unknown, MAX_OPCODES)
        );
        page.field_as(TextRole::Warning, "unknown", &message);
    }
    loops::report(page, profile);
    accesses::report(page, analysis, line_of);
    lines(page, analysis, line_of);
}

fn lines(
    page: &mut TextPage,
    analysis: &FunctionAnalysis,
    line_of: &dyn Fn(&CodeSourceLine) -> Option<String>,
) {
    let heaviest = analysis.profile.heaviest_lines(MAX_ROWS);
    let Some(width) = heaviest
        .iter()
        .map(|line| file_and_line(line.place).width())
        .max()
    else {
        return;
    };
    page.blank_line();
    let heading = " instr  spill B  the heaviest lines, with what was inlined into them";
    page.row(vec![TextRole::Faint.span(heading)]);
    let room = page.width().saturating_sub(width + 19);
    for line in heaviest {
        let place = line.place;
        let spills = text::or_dash(
            analysis
                .can_identify_spills
                .then_some(line.cost.spill_bytes),
        );
        let role = TextRole::warning_if(line.cost.spill_bytes > 0, TextRole::Faint);
        let source = line_of(place).unwrap_or_default().replace('\t', " ");
        let innermost = line
            .innermost
            .map(|it| format!("  → {}", file_and_line(it)));
        let innermost = text::truncate(&innermost.unwrap_or_default(), room / 2);
        page.row(vec![
            TextRole::Plain.span(format!("{:>6}", line.cost.instructions)),
            role.span(format!("{spills:>9}  ")),
            TextRole::Faint.span(format!("{:<width$}  ", file_and_line(place))),
            TextRole::Plain.span(text::truncate(source.trim(), room - innermost.width())),
            TextRole::Faint.span(innermost),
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
    if !analysis.minor_findings.is_empty() {
        page.blank_line();
        let minor = analysis.minor_findings.iter().map(|found| {
            let code = found.diagnostic.code.slug();
            match &found.diagnostic.location {
                Some(location) => format!("{code} at {location}"),
                None => code.to_owned(),
            }
        });
        let message = format!(
            "Minor, beside the rest of the work: {}.",
            text::list(minor, MAX_ROWS)
        );
        page.paragraph(TextRole::Faint, &message);
    }
}
