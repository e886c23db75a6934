//! One function's source, PTX and SASS, and which of their lines belong together.
//!
//! The embedded PTX has lost its `.loc` lines, so the SASS is the link between the other two:
//! nvdisasm gives each instruction both its source lines and its PTX line.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use super::analysis::is_worse_access;
use super::rows::InstructionRows;
use super::{Listing, SassRows, SideBySide, code, readable};
use crate::code::{LineCost, Routine, findings, main_loop};
use crate::engine::analysis::{AnalyzedAccess, SourceTexts};
use crate::explain::findings::FindingSources;
use crate::format::ptx;

/// The indices of the three columns.
pub(crate) const SOURCE: usize = 0;
pub(crate) const PTX: usize = 1;
pub(crate) const SASS: usize = 2;

/// The rows of each column that correspond to the row under the cursor.
#[derive(Default)]
pub(crate) struct RelatedRows {
    /// The index of the source file to show.
    pub source: usize,
    pub rows: [Vec<usize>; 3],
}

impl SideBySide {
    /// Builds the three columns. `ptx` is the embedded text that the routine's PTX lines refer to.
    pub fn new(routine: Routine, ptx: &str, files: &SourceTexts) -> Self {
        let ptx_lines: Vec<_> = (0..routine.instructions.len())
            .map(|index| routine.ptx_line(index).map(|place| place.line))
            .collect();
        let body_length = routine.body().len();
        let has_spills = routine.body().iter().any(|it| it.is_spill);
        let main_work = main_work(&routine);
        let (indented, raw_lines) = ptx::indent_with_origins(ptx);
        let ptx = readable::ptx(&indented, &[], false);
        let rows_by_origin = ptx.rows_by_origin();
        let ptx_row = |line: usize| {
            let before = raw_lines.partition_point(|&raw| raw < line);
            let indented_line = before.checked_sub(1)?;
            let (_, &row) = rows_by_origin.range(..=indented_line).next_back()?;
            Some(row)
        };

        let mut sources: Vec<(PathBuf, Listing)> = Vec::new();
        let mut source_of = |path: &str| {
            let known = sources.iter().position(|(it, _)| it.as_os_str() == path);
            known.or_else(|| {
                let text = files.text(path.as_ref())?;
                sources.push((path.into(), code::source(path.as_ref(), &text)));
                Some(sources.len() - 1)
            })
        };
        let sass = code::sass(vec![routine]);
        let rows = sass.sass_rows.iter().flat_map(SassRows::instructions);
        let mut shares = BTreeMap::<_, LineCost>::new();
        let mut instructions = Vec::new();
        for ((sass_row, instruction), ptx_line) in rows.zip(ptx_lines) {
            // The padding has the line of the last instruction, but is no part of it.
            let is_padding = instructions.len() >= body_length;
            let chain = instruction.source_lines.iter().filter(|_| !is_padding);
            let places: Vec<_> = chain
                .filter_map(|place| Some((source_of(&place.file)?, place.line.checked_sub(1)?)))
                .collect();
            for &place in places.iter().collect::<BTreeSet<_>>() {
                shares.entry(place).or_default().add(instruction);
            }
            let ptx_row = ptx_line.and_then(ptx_row);
            let chain = &instruction.source_lines;
            let outer_lines = chain.len() - files.innermost_own(chain);
            instructions.push(InstructionRows {
                offset: instruction.offset,
                sass_row,
                ptx_row,
                own_level: places.len().saturating_sub(outer_lines),
                places,
            });
        }
        for ((source, row), share) in shares {
            sources[source].1.shares.insert(row, share);
        }
        Self {
            opening_row: heaviest_row(&instructions, &main_work),
            has_spills,
            sources,
            ptx,
            sass: Arc::new(sass),
            instructions,
        }
    }

    pub fn column(&self, column: usize, source: usize) -> Option<&Listing> {
        match column {
            SOURCE => self.sources.get(source).map(|(_, listing)| listing),
            PTX => Some(&self.ptx),
            _ => Some(&self.sass),
        }
    }

    /// Returns the SASS row that the view opens on.
    pub fn opening_row(&self) -> usize {
        self.opening_row
    }

    /// Returns the worst access of each row of a source file, with what was inlined into the row.
    pub fn worst_accesses<'a>(
        &self,
        source: usize,
        accesses: &'a [AnalyzedAccess],
    ) -> BTreeMap<usize, &'a AnalyzedAccess> {
        let mut by_row = BTreeMap::new();
        for access in accesses {
            let all = &self.instructions;
            let Ok(at) = all.binary_search_by_key(&access.offset, |it| it.offset) else {
                continue;
            };
            for &(_, row) in all[at].places.iter().filter(|place| place.0 == source) {
                let worst = by_row.entry(row).or_insert(access);
                if is_worse_access(access, worst) {
                    *worst = access;
                }
            }
        }
        by_row
    }

    /// Returns the SASS row of the instruction at or near a row of PTX or SASS.
    pub fn instruction_near(&self, column: usize, row: usize) -> Option<usize> {
        let row = match column {
            PTX => self.ptx.rows_of_same_line(row).start,
            _ => row,
        };
        let instructions = self.instructions.iter();
        let nearest = match column {
            SOURCE => None,
            PTX => {
                instructions.min_by_key(|it| it.ptx_row.map_or(usize::MAX, |it| it.abs_diff(row)))
            }
            // A label goes with the instruction after it.
            _ => self.instruction(row).or(self.instructions.last()),
        };
        nearest.map(|it| it.sass_row)
    }

    fn instruction(&self, sass_row: usize) -> Option<&InstructionRows> {
        let all = &self.instructions;
        all.get(all.partition_point(|it| it.sass_row < sass_row))
    }

    /// Returns the source and the row of each line that an instruction comes from, the innermost first.
    pub fn places_of(&self, sass_row: usize) -> &[(usize, usize)] {
        self.instruction(sass_row).map_or(&[], |it| &it.places)
    }

    /// Returns the line this many calls below the kernel, or else the user's own innermost line.
    pub fn place_of(&self, sass_row: usize, depth: Option<usize>) -> Option<(usize, usize)> {
        let instruction = self.instruction(sass_row)?;
        let stepped = depth.map(|depth| instruction.places.len().saturating_sub(depth + 1));
        instruction
            .places
            .get(stepped.unwrap_or(instruction.own_level))
            .copied()
    }

    /// Returns all rows that come from a source line. With none, they are those that share the PTX of
    /// the instruction at `sass_row`, and the source stays the one that is `shown`.
    pub fn related_rows(
        &self,
        place: Option<(usize, usize)>,
        shown: usize,
        sass_row: Option<usize>,
    ) -> RelatedRows {
        let origin = sass_row.and_then(|row| self.instruction(row));
        let belongs = |instruction: &&InstructionRows| match place {
            Some(place) => instruction.places.contains(&place),
            None => origin.is_some_and(|origin| origin.ptx_row == instruction.ptx_row),
        };
        let mut rows: [Vec<usize>; 3] = Default::default();
        rows[SOURCE].extend(place.map(|(_, row)| row));
        for instruction in self.instructions.iter().filter(belongs) {
            rows[PTX].extend(instruction.ptx_row);
            rows[SASS].push(instruction.sass_row);
        }
        // nvdisasm names only the line, so all statements of a line of inline PTX match together.
        let first_rows = BTreeSet::from_iter(std::mem::take(&mut rows[PTX]));
        for first in first_rows {
            rows[PTX].extend(self.ptx.rows_of_same_line(first));
        }
        let source = place.map_or(shown, |(source, _)| source);
        RelatedRows { source, rows }
    }
}

/// Returns the indices of the main loop's instructions, or of all that are not in a slow path.
fn main_work(routine: &Routine) -> Vec<usize> {
    let is_cold = findings::cold_instructions(routine);
    match main_loop(routine, &is_cold) {
        Some(index) => routine.loop_instructions(&routine.loops[index]).collect(),
        None => (0..routine.body().len())
            .filter(|&at| !is_cold[at])
            .collect(),
    }
}

/// Returns the first SASS row of the user's line that has the most of these instructions.
fn heaviest_row(instructions: &[InstructionRows], work: &[usize]) -> usize {
    let mut lines = BTreeMap::new();
    for instruction in work.iter().filter_map(|&at| instructions.get(at)) {
        let place = instruction.places.get(instruction.own_level);
        let (count, _) = lines
            .entry(place)
            .or_insert((0, Reverse(instruction.sass_row)));
        *count += usize::from(place.is_some());
    }
    lines.into_values().max().map_or(0, |(_, Reverse(row))| row)
}
