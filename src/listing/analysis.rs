//! A function's profile, occupancy and findings as a report, and many of them as a table.

use super::{Page, Role, Table};
use crate::code::{Class, LoopProfile, Mix, Place};
use crate::engine::analysis::{Launch, Study};
use crate::engine::sweep::Variant;
use crate::model::occupancy::Occupancy;
use crate::model::{Reach, name, text};
use unicode_width::UnicodeWidthStr;

const MOST_OPCODES: usize = 12;
const MOST_ROWS: usize = 12;
pub(crate) const STATIC_COUNTS: &str =
    "Counts are static: they say what the code holds, not how often it runs or how long it takes.";

/// `156 instructions · 36 FFMA · 12 global loads · 46 spill instructions`.
pub(super) fn loop_summary(mix: &Mix) -> String {
    let is_work = |opcode: &str| {
        matches!(
            Class::of(opcode),
            Class::Float | Class::Double | Class::Half | Class::Tensor
        )
    };
    let main = mix
        .by_opcode()
        .into_iter()
        .find(|(opcode, _)| is_work(opcode));
    let counts = [
        (mix.count("LDG") + mix.count("LDGSTS"), "global load"),
        (mix.count("LDS") + mix.count("LDSM"), "shared load"),
        (mix.count("CALL"), "call"),
        (mix.spills, "spill instruction"),
    ];
    let mut parts = vec![text::count(mix.instructions, "instruction")];
    parts.extend(main.map(|(opcode, count)| format!("{count} {opcode}")));
    parts.extend(
        counts
            .into_iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, noun)| text::count(count, noun)),
    );
    parts.join(" · ")
}

fn short(place: &Place) -> String {
    format!(
        "{}:{}",
        place.file.rsplit(['/', '\\']).next().unwrap_or_default(),
        place.line
    )
}

pub(crate) fn report(
    page: &mut Page,
    study: &Study,
    launch: Launch,
    line_of: &dyn Fn(&Place) -> Option<String>,
) {
    let (profile, resources) = (&study.profile, &study.function.resources);
    page.gap();
    page.anchor(&study.function.name);
    let title = name::shorten(
        &name::demangle(&study.function.name),
        page.width().saturating_sub(10),
    );
    page.row(vec![
        Role::Heading.span(title),
        Role::Faint.span(format!("  {}", study.arch)),
    ]);
    let peak = profile.peak.as_ref().map(|peak| {
        let place = peak
            .place
            .as_ref()
            .map_or(format!("{:#x}", peak.offset), short);
        format!("; at most {} are live, at {place}", peak.registers)
    });
    page.field(
        "registers",
        text::figure(resources.registers) + &peak.unwrap_or_default(),
    );
    match resources.spills {
        Some(spills) if spills.stores + spills.loads > 0 => {
            page.field_as(
                Role::Warning,
                "spills",
                &format!("{} B stored, {} B loaded", spills.stores, spills.loads),
            );
        }
        Some(_) => page.field("spills", "none"),
        None => page.field("spills", "not recorded: that takes ptxas 12.9"),
    }
    if let count @ 1.. = profile.mix.other_local_accesses() {
        let what = if study.tells_spills {
            "that are no spills"
        } else {
            "that may be spills"
        };
        page.field("local memory", format!("{count} loads and stores {what}"));
    }
    study
        .occupancy(launch)
        .iter()
        .for_each(|occupancy| describe_occupancy(page, occupancy));
    occupancy_by_block(page, study, launch);
    let classes = profile
        .mix
        .by_class()
        .into_iter()
        .map(|(class, count)| format!("{count} {}", class.slug()));
    page.field(
        "instructions",
        format!(
            "{}: {}",
            text::number(profile.mix.instructions),
            Vec::from_iter(classes).join(", ")
        ),
    );
    let opcodes = profile
        .mix
        .by_opcode()
        .into_iter()
        .map(|(opcode, count)| format!("{count} {opcode}"));
    page.field("opcodes", text::list(opcodes, MOST_OPCODES));
    loops(page, &profile.loops);
    lines(page, study, line_of);
}

fn describe_occupancy(page: &mut Page, occupancy: &Occupancy) {
    let Occupancy {
        block,
        blocks,
        warps,
        most_warps,
        ..
    } = *occupancy;
    let limits = text::list(&occupancy.limited_by, 5);
    match blocks {
        0 => page.field_as(
            Role::Error,
            "occupancy",
            &format!("none: a block of {block} threads cannot be launched, for its {limits}"),
        ),
        _ => {
            let (share, blocks) = (
                text::percent(warps.into(), most_warps.into()),
                text::count(blocks as usize, "block"),
            );
            page.field("occupancy", format!("{share}: {blocks} of {block} threads, {warps} of {most_warps} warps; limited by {limits}"));
        }
    }
    let registers = occupancy
        .registers_to_gain
        .map(|less| text::count(less as usize, "register"));
    let shared = occupancy
        .shared_to_gain
        .map(|less| format!("{less} B of shared memory"));
    let savings = text::list(registers.into_iter().chain(shared), 2);
    page.field_as(
        Role::Good,
        "",
        &if savings.is_empty() {
            savings
        } else {
            format!("{savings} less would gain a block")
        },
    );
}

fn loops(page: &mut Page, all: &[LoopProfile]) {
    let own = Vec::from_iter((1..).zip(all).filter(|(_, cycle)| !cycle.is_cold));
    if !own.is_empty() {
        page.gap();
    }
    for (number, cycle) in own.iter().take(MOST_ROWS * 2) {
        let place = cycle
            .place
            .as_ref()
            .map_or(format!("{:#x}", cycle.offset), short);
        let lead = format!("{}loop {number}", "  ".repeat(cycle.depth.min(8) - 1));
        let role = if cycle.mix.spills > 0 {
            Role::Warning
        } else {
            Role::Plain
        };
        page.hanging(
            Role::Faint.span(format!("{lead:<14} {place}  ")),
            role,
            &loop_summary(&cycle.mix),
        );
    }
    if let rest @ 1.. = own.len().saturating_sub(MOST_ROWS * 2) {
        page.paragraph(
            Role::Faint,
            &format!("and {} more", text::count(rest, "loop")),
        );
    }
}

fn lines(page: &mut Page, study: &Study, line_of: &dyn Fn(&Place) -> Option<String>) {
    let mut heaviest = Vec::from_iter(&study.profile.lines);
    heaviest.sort_by_key(|(_, line)| std::cmp::Reverse(line.whole.instructions));
    heaviest.truncate(MOST_ROWS);
    heaviest.sort_by_key(|(place, _)| *place);
    let Some(width) = heaviest.iter().map(|(place, _)| short(place).width()).max() else {
        return;
    };
    page.gap();
    page.row(vec![Role::Faint.span(
        " instr  spill B  the heaviest lines, with what was inlined into them",
    )]);
    for (place, line) in heaviest {
        let spills = text::figure(study.tells_spills.then_some(line.whole.spill_bytes));
        let role = if line.whole.spill_bytes > 0 {
            Role::Warning
        } else {
            Role::Faint
        };
        let source = line_of(place).unwrap_or_default().replace('\t', " ");
        page.row(vec![
            Role::Plain.span(format!("{:>6}", line.whole.instructions)),
            role.span(format!("{spills:>9}  ")),
            Role::Faint.span(format!("{:<width$}  ", short(place))),
            Role::Plain.span(text::truncate(
                source.trim(),
                page.width().saturating_sub(width + 19),
            )),
        ]);
    }
}

/// For where the diagnostics are not printed beside the report.
pub(crate) fn findings(page: &mut Page, study: &Study) {
    for diagnostic in study.findings.iter().map(|found| &found.diagnostic) {
        page.gap();
        page.run_in(
            Role::Warning.span(diagnostic.code.slug()),
            &diagnostic.placed_message(),
        );
        diagnostic
            .notes
            .iter()
            .for_each(|note| page.hanging(Role::Faint.span("  note: "), Role::Faint, note));
        diagnostic
            .help
            .iter()
            .for_each(|help| page.hanging(Role::Good.span("  help: "), Role::Plain, help));
    }
}

fn with_metrics<'a, R: Sync>(
    table: Table<'a, R>,
    study: fn(&'a R) -> &'a Study,
    launch: Launch,
) -> Table<'a, R> {
    table
        .metrics(Reach::Narrowest, move |row, metric| {
            (metric.of)(&study(row).function.resources)
        })
        .number("warps", move |row| {
            let occupancy = study(row).occupancy(launch);
            text::figure(occupancy.map(|own| format!("{}/{}", own.warps, own.most_warps)))
        })
        .number("instr", move |row| study(row).profile.mix.instructions)
        .number("loop", move |row| {
            let hottest = study(row).profile.hottest_loop();
            text::figure(hottest.map(|cycle| cycle.mix.instructions))
        })
        .number("findings", move |row| study(row).findings.len())
}

pub(crate) fn table<'a>(page: &mut Page, studies: impl Iterator<Item = &'a Study>, launch: Launch) {
    let width = page.width().saturating_sub(64).max(30);
    let studies: Vec<_> = studies.collect();
    let table = Table::new(&studies)
        .text("function", |study| {
            name::shorten(&name::demangle(&study.function.name), width)
        })
        .text("arch", |study| study.arch);
    page.table(with_metrics(table, |study| study, launch));
}

/// `pinned` is the variant that others are compared with.
pub(crate) fn sweep(page: &mut Page, variants: &[Variant], launch: Launch, pinned: Option<usize>) {
    // An instance's arguments may be what varies, so a lone kernel has one table whatever its name.
    let mut tables: Vec<(String, Vec<(usize, &Study)>)> = Vec::new();
    let is_single = |variant: &Variant| {
        variant
            .outcome
            .as_ref()
            .map_or(true, |built| built.studies.len() == 1)
    };
    let is_one_table = variants.iter().all(is_single);
    for (index, built) in variants
        .iter()
        .enumerate()
        .filter_map(|(index, variant)| Some((index, variant.outcome.as_ref().ok()?)))
    {
        for study in &built.studies {
            let title = name::demangle(&study.function.name);
            match tables
                .iter_mut()
                .find(|(other, _)| is_one_table || *other == title)
            {
                Some((_, rows)) => rows.push((index, study)),
                None => tables.push((title, vec![(index, study)])),
            }
        }
    }
    for (title, rows) in tables {
        let is_one_name = rows
            .iter()
            .all(|(_, study)| name::demangle(&study.function.name) == title);
        page.heading(&name::shorten(
            &if is_one_name {
                title
            } else {
                name::family(&title)
            },
            page.width(),
        ));

        let table = Table::new(&rows).text(" #  variant", |&(index, _)| {
            let mark = if pinned == Some(index) { '●' } else { ' ' };
            format!("{:>2}{mark} {}", index + 1, variants[index].label())
        });
        page.table(with_metrics(table, |(_, study)| study, launch));
        page.offer(&Vec::from_iter(rows.iter().map(|(index, _)| *index)));
    }
    for (index, variant) in variants.iter().enumerate() {
        if let Err(problem) = &variant.outcome {
            page.run_in(
                Role::Error.span(format!(
                    "{:>2}  {} fails:",
                    index + 1,
                    text::printable(&variant.label())
                )),
                &problem.placed_message(),
            );
        }
    }
    page.gap();
    page.paragraph(Role::Faint, "spill and shared are bytes; warps are per multiprocessor; loop is the instructions of the most deeply nested one.");
}

fn occupancy_by_block(page: &mut Page, study: &Study, launch: Launch) {
    let shares = [64, 128, 256, 512, 1024].into_iter().filter_map(|block| {
        let own = study
            .occupancy(Launch {
                block: Some(block),
                ..launch
            })
            .filter(|own| own.blocks > 0)?;
        Some(format!(
            "{block}: {}",
            text::percent(own.warps.into(), own.most_warps.into())
        ))
    });
    page.field("by block size", Vec::from_iter(shares).join("   "));
}
