//! Places a finding at the innermost line that the user can change.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::Path;

use super::suppression::column_of_constant;
use super::{FindingExplainer, PythonFramework};
use crate::code::CodeSourceLine;
use crate::code::findings::{CodeFinding, SlowPattern};
use crate::model::DiagnosticLocation;

/// A longer chain of calls is shown by its ends.
const MAX_SHOWN_CALLS: usize = 4;
/// A declaration is looked for at most this many lines above its use.
const MAX_DECLARATION_DISTANCE: usize = 200;

impl FindingExplainer<'_> {
    pub(super) fn place(&self, at: usize) -> Option<&CodeSourceLine> {
        let chain = &self.facts.routine.instructions[at].source_lines;
        chain.get(self.sources.innermost_own(chain))
    }

    /// Without lines, only Numba can be recognized, by the tag or the arrays in its mangled names.
    pub(super) fn framework(&self, finding: &CodeFinding) -> Option<PythonFramework> {
        let symbol = &self.facts.function.name;
        let is_numba = symbol.contains("mutable7aligned") || symbol.contains("cw51cXTL");
        match self.place(finding.instructions[0]) {
            Some(place) if !is_numba || !place.file.ends_with(".py") => {
                self.sources.framework(place)
            }
            _ => is_numba.then_some(PythonFramework::Numba),
        }
    }

    pub(super) fn location(&self, finding: &CodeFinding) -> Option<DiagnosticLocation> {
        let mut place = self.place(finding.instructions[0])?.clone();
        let mut column = None;
        match finding.pattern {
            // An operation takes the line of its result, and its constant may stand on another.
            SlowPattern::Double { .. } => {
                let places = finding.instructions.iter().filter_map(|&at| self.place(at));
                let mut constants = places.filter_map(|place| {
                    Some((place, column_of_constant(&self.sources.line(place)?)?))
                });
                if let Some((its_place, its_column)) = constants.next() {
                    place = its_place.clone();
                    column = Some(its_column);
                }
            }
            SlowPattern::SharedLimitsOccupancy { .. } => match self.framework(finding) {
                Some(_) => self.move_up_to("shared.array", &mut place),
                None => self.move_up_to("__shared__", &mut place),
            },
            _ => {}
        }
        Some(DiagnosticLocation {
            column,
            text: self.sources.line(&place),
            ..DiagnosticLocation::line(Path::new(&*place.file), place.line)
        })
    }

    fn move_up_to(&self, keyword: &str, place: &mut CodeSourceLine) {
        let mut above = place.clone();
        for line in (1..=place.line).rev().take(MAX_DECLARATION_DISTANCE) {
            above.line = line;
            let text = self.sources.line(&above).unwrap_or_default();
            if crate::source::find(&text, keyword).is_some() {
                place.line = line;
                return;
            } else if text.starts_with('}') {
                return;
            }
        }
    }

    /// Returns notes on the calls that lead to a finding's line, and on the library code inside it.
    pub(super) fn call_chain(&self, at: usize) -> Vec<String> {
        let chain = &self.facts.routine.instructions[at].source_lines;
        let own = self.sources.innermost_own(chain);
        let name = |place: &CodeSourceLine| format!("{}:{}", place.file, place.line);
        let mut notes = Vec::new();
        if own > 0 {
            notes.push(format!(
                "that instruction is inlined from {}",
                name(&chain[0])
            ));
        }
        let mut callers: Vec<_> = chain.iter().skip(own + 1).map(name).collect();
        if callers.len() > MAX_SHOWN_CALLS {
            let hidden = 2..callers.len() - 1;
            let more = format!("{} more", hidden.len());
            callers.splice(hidden, [more]);
        }
        if !callers.is_empty() {
            notes.push(format!(
                "this line is called from {}",
                callers.join(", from ")
            ));
        }
        notes
    }

    /// Sorts spills so that those of the line with the most bytes come first.
    pub(super) fn put_heaviest_line_first(&self, spills: &mut [usize]) {
        let mut bytes = HashMap::<_, u32>::new();
        for &at in spills.iter() {
            let moved = self.facts.routine.instructions[at].bytes_moved();
            *bytes.entry(self.place(at)).or_default() += moved;
        }
        spills.sort_by_cached_key(|&at| Reverse(bytes[&self.place(at)]));
    }
}
