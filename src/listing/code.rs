//! Builds the listings of sources, compilers' IR and SASS.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::analysis::{access_notes, loop_summary};
use super::highlight::SyntaxGrammar;
use super::machine::{self, ListedRoutine, SassRows};
use super::rows::ListingStyle;
use super::{Listing, TextRole};
use crate::code::{self, CodeSourceLine, InstructionMix, LoopWork, Routine, WaitFinder};
use crate::engine::analysis::AnalyzedAccess;
use crate::format::{detect, tile_ir};
use crate::model::launch::BlockShapes;
use crate::model::text;
use crate::source;

pub(crate) fn source(path: &Path, text: &str) -> Listing {
    let style = if detect::is_python(path, || text.to_owned()) {
        let quotes: Vec<_> = text.match_indices(r#"""""#).map(|(at, _)| at).collect();
        let docstrings = quotes
            .as_chunks()
            .0
            .iter()
            .map(|&[start, end]| start..end + 3);
        ListingStyle::Code(SyntaxGrammar::Python, docstrings.collect())
    } else {
        ListingStyle::Code(SyntaxGrammar::Cuda, source::block_comments(text))
    };
    Listing::new(text.into(), style)
}

/// Lists a stage of Triton's compiler, whose syntax is close enough to that of Tile IR.
pub(crate) fn compiler_ir(text: &str) -> Listing {
    static LOCATION: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"(?m)^#loc.*\n| loc\((#loc\d*|"\w+"\(#loc\d*\))\)|,? !dbg !\d+"#;
        Regex::new(pattern).expect("the pattern is valid")
    });
    let text = LOCATION.replace_all(text, "");
    Listing::new(
        text.as_ref().into(),
        ListingStyle::Code(SyntaxGrammar::TileIr, Vec::new()),
    )
}

pub(crate) fn tile_ir(text: &str) -> Listing {
    let style = ListingStyle::Code(SyntaxGrammar::TileIr, Vec::new());
    let mut listing = Listing::new(text.into(), style);
    for item in tile_ir::items(text).iter().filter(|item| item.is_function) {
        listing.anchors.push((item.name.to_owned(), item.line));
    }
    listing
}

pub(crate) fn sass(routines: Vec<Routine>) -> Listing {
    let mut lines = Vec::new();
    let mut anchors = Vec::new();
    let mut listed = Vec::new();
    for routine in routines
        .into_iter()
        .filter(|it| !it.instructions.is_empty())
    {
        let mut rows = Vec::new();
        for (at, instruction) in routine.instructions.iter().enumerate() {
            for label in routine.labels_at(at) {
                if label.starts_function {
                    if !lines.is_empty() {
                        lines.push(String::new());
                    }
                    anchors.push((label.function().to_owned(), lines.len()));
                }
                lines.push(format!("{}:", label.name));
            }
            rows.push(lines.len());
            lines.push(machine::row(instruction));
        }
        listed.push(ListedRoutine::new(routine, rows));
    }
    let style = ListingStyle::Code(SyntaxGrammar::Sass, Vec::new());
    let mut listing = Listing::new(lines.join("\n").into(), style);
    for routine in &listed {
        annotate(&mut listing, routine);
    }
    listing.anchors = anchors;
    listing.sass_rows = Some(SassRows::new(listed, lines.len()));
    listing
}

fn annotate(listing: &mut Listing, listed: &ListedRoutine) {
    for (instruction, &row) in listed.routine.instructions.iter().zip(&listed.rows) {
        if instruction.is_spill {
            let is_store = instruction.mnemonic() == "STL";
            let word = if is_store { "spill" } else { "refill" };
            listing.remarks.insert(row, TextRole::Warning.span(word));
        }
        if let Some(callee) = machine::callee(instruction) {
            listing.calls.insert(row, callee.to_owned());
        }
    }
    let routine = &listed.routine;
    for (index, loop_info) in routine.loops.iter().enumerate() {
        let number = index + 1;
        let remark = if code::is_spin_wait(routine, loop_info) {
            TextRole::Faint.span(format!("loop {number}: spin-wait"))
        } else {
            let mix = InstructionMix::of_loop(routine, loop_info);
            let summary = loop_summary(&mix, &LoopWork::of(routine, index));
            TextRole::Type.span(format!("loop {number}: {summary}"))
        };
        if let Some(row) = listed.row_of_loop(loop_info) {
            listing.remarks.insert(row, remark);
        }
    }
}

type AccessesForBlocks = (BlockShapes, Vec<AnalyzedAccess>);

/// Formats SASS with each source line before the instructions that it compiles to.
pub(crate) fn interleaved(
    routines: &[Routine],
    line_of: &dyn Fn(&CodeSourceLine) -> Option<String>,
    accesses_of: &dyn Fn(&Routine) -> Option<AccessesForBlocks>,
) -> String {
    let mut lines = Vec::new();
    for routine in routines {
        let waits = WaitFinder::new(routine);
        let accesses = accesses_of(routine);
        let mut last = None;
        for (at, instruction) in routine.instructions.iter().enumerate() {
            for label in routine.labels_at(at) {
                lines.push(format!("{}:", label.name));
            }
            if let Some(place) = instruction.source_lines.first()
                && last.replace(place) != Some(place)
            {
                let source = line_of(place).unwrap_or_default().replace('\t', " ");
                let source = source.trim();
                lines.push(format!("// {}:{}  {source}", place.file, place.line));
            }
            let mut line = machine::line(instruction);
            if instruction.is_spill {
                line += "  // spill";
            }
            if let Some((shapes, accesses)) = &accesses {
                for note in access_notes(shapes, accesses, instruction.offset) {
                    line += &format!("  // {}", note.text);
                }
            }
            if let Some(wait) = machine::describe_wait(routine, &waits, at) {
                line += &format!("  // {wait}");
            }
            lines.push(line);
        }
        lines.push(String::new());
    }
    let lines = lines.iter().map(|line| text::printable(line.trim_end()));
    lines.collect::<Vec<_>>().join("\n")
}
