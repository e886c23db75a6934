//! A diff as rows, with the operands that changed picked out.

use super::align::{Edit, masked};
use super::{FunctionDiff, Status};
use crate::listing::readable::Polish;
use crate::listing::{Page, Role, Span};
use crate::model::{Resources, name, text};

const CONTEXT: usize = 3;

/// The figures that differ, such as `regs 24 → 32 (+8)`, or with `is_brief` only `regs +8`.
pub(crate) fn deltas(old: &Resources, new: &Resources, is_brief: bool) -> Vec<Span> {
    let figures = |r: &Resources| {
        [
            r.spills.map(|spills| spills.stores),
            r.registers,
            r.stack,
            r.shared,
            r.code_size,
        ]
    };
    let named = ["spill", "regs", "stack", "shared", "code"]
        .into_iter()
        .zip(figures(old).into_iter().zip(figures(new)));
    let changed = named
        .filter_map(|(what, (old, new))| Some((what, old?, new?)))
        .filter(|(_, old, new)| old != new);
    let describe = |(what, old, new): (&str, u32, u32)| {
        let delta = i64::from(new) - i64::from(old);
        let (role, what) = match what {
            "spill" if old == 0 => (Role::Error, "NEW SPILL"),
            _ if delta > 0 => (Role::Warning, what),
            _ => (Role::Good, what),
        };
        role.span(if is_brief {
            format!("{what} {delta:+}  ")
        } else {
            format!("{what} {old} → {new} ({delta:+})  ")
        })
    };
    changed.map(describe).collect()
}

pub(crate) fn page(diffs: &[FunctionDiff], width: usize) -> Page {
    let mut page = Page::new(width);
    let is_quiet = |diff: &&FunctionDiff| {
        diff.status == Status::Same && deltas(&diff.old, &diff.new, true).is_empty()
    };
    let mut polish = Polish::default();
    for diff in diffs.iter().filter(|diff| !is_quiet(diff)) {
        page.anchor(&diff.name);
        let title = name::shorten(
            &name::demangle(&diff.name),
            width.saturating_sub(24).max(20),
        );
        page.row(vec![
            Role::Heading.span(title),
            Role::Faint.span(format!("  {}", diff.status.slug())),
            Role::Good.span(format!("  +{}", diff.lines_added)),
            Role::Removed.span(format!(" -{}", diff.lines_removed)),
        ]);
        let figures = deltas(&diff.old, &diff.new, false);
        if !figures.is_empty() {
            page.row(figures);
        }
        if diff.status == Status::Changed {
            add_hunks(&mut page, &diff.edits, &mut polish);
        }
        page.row(Vec::new());
    }
    let same = diffs.iter().filter(is_quiet).count();
    if same > 0 {
        page.paragraph(
            Role::Faint,
            &format!("{} unchanged", text::count(same, "function")),
        );
    }
    page
}

fn add_hunks(page: &mut Page, edits: &[(Edit, String)], polish: &mut Polish) {
    let near = |at: usize| &edits[at.saturating_sub(CONTEXT)..edits.len().min(at + CONTEXT + 1)];
    let mut was_shown = true;
    for (at, (edit, line)) in edits.iter().enumerate() {
        let is_shown = near(at).iter().any(|(edit, _)| *edit != Edit::Same);
        if is_shown && !was_shown {
            page.row(vec![Role::Faint.span("  ⋯")]);
        }
        was_shown = is_shown;
        let (mark, role) = match edit {
            Edit::Same if is_shown => ("  ", Role::Faint),
            Edit::Same => continue,
            Edit::Added => ("+ ", Role::Good),
            Edit::Removed => ("- ", Role::Removed),
        };
        let twin = counterpart(edits, at).map(|twin| polish.line(twin).into_owned());
        page.row(
            [
                vec![role.span(mark)],
                operands(&polish.line(line), twin.as_deref(), role),
            ]
            .concat(),
        );
    }
}

/// The nearest statement with the same opcode on the other side of the same change.
fn counterpart(edits: &[(Edit, String)], at: usize) -> Option<&str> {
    let (edit, line) = edits.get(at).filter(|(edit, _)| *edit != Edit::Same)?;
    let is_changed = |(other, _): &&(Edit, String)| *other != Edit::Same;
    let around = edits[..at]
        .iter()
        .rev()
        .take_while(is_changed)
        .take(20)
        .chain(edits[at + 1..].iter().take_while(is_changed).take(20));
    let mut twins = around
        .filter(|(other, text)| other != edit && text.split(' ').next() == line.split(' ').next());
    twins.next().map(|(_, text)| text.as_str())
}

fn operands(line: &str, twin: Option<&str>, role: Role) -> Vec<Span> {
    let mut others = twin.into_iter().flat_map(|twin| twin.split(' '));
    let only_registers_differ = twin.is_some_and(|twin| masked(twin) == masked(line));
    let spans = line.split(' ').flat_map(|word| {
        let differs = |other: &str| {
            if only_registers_differ {
                other != word
            } else {
                masked(other) != masked(word)
            }
        };
        let is_picked = others.next().is_some_and(differs);
        [
            if is_picked { Role::Picked } else { role }.span(word),
            role.span(" "),
        ]
    });
    spans.collect()
}
