//! Listings of source, PTX and SASS, with the place of each function.

use std::sync::Arc;

use super::Listing;
use super::Role;
use super::analysis::loop_summary;
use super::highlight::Language;
use super::machine::{self, Laid, MachineCode};
use super::rows::Style;
use crate::code::Routine;
use crate::code::{Mix, Place};
use crate::model::text;
use crate::source;

fn code(text: Arc<str>, language: Language) -> Listing {
    let block_comments = match language {
        Language::Cuda => source::block_comments(&text),
        Language::Ptx | Language::Sass => Vec::new(),
    };
    Listing::new(
        text,
        Style::Code {
            language,
            block_comments,
        },
    )
}

pub(crate) fn source(text: &str) -> Listing {
    code(text.into(), Language::Cuda)
}

pub(super) fn ptx_rows(text: Arc<str>) -> Listing {
    code(text, Language::Ptx)
}

pub(crate) fn sass(routines: Vec<Routine>) -> Listing {
    let (mut lines, mut anchors, mut laid) = (Vec::new(), Vec::new(), Vec::new());
    for routine in routines
        .into_iter()
        .filter(|routine| !routine.instructions.is_empty())
    {
        let mut rows = Vec::new();
        for (at, instruction) in routine.instructions.iter().enumerate() {
            for label in routine.labels_at(at) {
                if label.starts_function {
                    lines.extend((!lines.is_empty()).then(String::new));
                    anchors.push((label.function().to_owned(), lines.len()));
                }
                lines.push(format!("{}:", label.name));
            }
            rows.push(lines.len());
            lines.push(machine::line(instruction));
        }
        laid.push(Laid::new(routine, rows));
    }
    let mut listing = code(lines.join("\n").into(), Language::Sass);
    laid.iter().for_each(|laid| annotate(&mut listing, laid));
    listing.anchors = anchors;
    listing.machine = Some(MachineCode::new(laid, lines.len()));
    listing
}

fn annotate(listing: &mut Listing, laid: &Laid) {
    for (instruction, &row) in laid.routine.instructions.iter().zip(&laid.rows) {
        if instruction.is_spill {
            let word = if instruction.mnemonic() == "STL" {
                "spill"
            } else {
                "refill"
            };
            listing.remarks.insert(row, Role::Warning.span(word));
        }
        listing
            .calls
            .extend(machine::callee(instruction).map(|name| (row, name.to_owned())));
    }
    for (number, cycle) in (1..).zip(&laid.routine.loops) {
        let summary = loop_summary(&Mix::of_loop(&laid.routine, cycle));
        let remark = Role::Type.span(format!("loop {number}: {summary}"));
        listing
            .remarks
            .extend(laid.row_of_loop(cycle).map(|row| (row, remark)));
    }
}

/// SASS with each line of the source before the instructions that it makes.
pub(crate) fn interleaved(
    routines: &[Routine],
    line_of: &dyn Fn(&Place) -> Option<String>,
) -> String {
    let mut lines = Vec::new();
    for routine in routines {
        let mut last = None;
        for (at, instruction) in routine.instructions.iter().enumerate() {
            lines.extend(
                routine
                    .labels_at(at)
                    .iter()
                    .map(|label| format!("{}:", label.name)),
            );
            if let Some(place) = instruction.places.first()
                && last.replace(place) != Some(place)
            {
                let source = line_of(place).unwrap_or_default().replace('\t', " ");
                lines.push(format!(
                    "// {}:{}  {}",
                    place.file,
                    place.line,
                    source.trim()
                ));
            }
            let remark = if instruction.is_spill {
                "  // spill"
            } else {
                ""
            };
            lines.push(machine::line(instruction) + remark);
        }
        lines.push(String::new());
    }
    Vec::from_iter(lines.iter().map(|line| text::printable(line.trim_end()))).join("\n")
}
