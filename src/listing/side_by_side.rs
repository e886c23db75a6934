//! One function's source, PTX and SASS, and which of their lines belong together.
//!
//! The embedded PTX has lost its `.loc` lines, so the SASS is the link between the other two:
//! nvdisasm gives each instruction both its source lines and its PTX line.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::analysis::is_worse_access;
use super::rows::InstructionRows;
use super::{Listing, SassRows, SideBySide, code, readable};
use crate::code::{LineCost, Routine};
use crate::engine::analysis::AnalyzedAccess;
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
    pub fn new(routine: Routine, ptx: &str, text_of: &dyn Fn(&Path) -> Option<String>) -> Self {
        let ptx_lines: Vec<_> = (0..routine.instructions.len())
            .map(|index| routine.ptx_line(index).map(|place| place.line))
            .collect();
        let body_length = routine.body().len();
        let (indented, raw_lines) = ptx::indent_with_origins(ptx);
        let ptx = readable::ptx(&indented, &[], false);
        let ptx_row = |line: usize| {
            let before = raw_lines.partition_point(|&raw| raw < line);
            let indented_line = before.checked_sub(1)?;
            let rows = ptx.origins.partition_point(|&from| from <= indented_line);
            rows.checked_sub(1)
        };

        let mut sources: Vec<(PathBuf, Listing)> = Vec::new();
        let mut source_of = |path: &str| {
            let known = sources.iter().position(|(it, _)| it.as_os_str() == path);
            known.or_else(|| {
                let text = text_of(path.as_ref())?;
                sources.push((path.into(), code::source(&text)));
                Some(sources.len() - 1)
            })
        };
        let sass = code::sass(vec![routine]);
        let rows = sass.sass_rows.iter().flat_map(SassRows::instructions);
        let mut shares = BTreeMap::<_, LineCost>::new();
        let mut instructions = Vec::new();
        for ((sass_row, instruction), ptx_line) in rows.zip(ptx_lines) {
            let chain = instruction.source_lines.iter();
            let places: Vec<_> = chain
                .filter_map(|place| Some((source_of(&place.file)?, place.line.checked_sub(1)?)))
                .collect();
            if instructions.len() < body_length {
                for &place in places.iter().collect::<BTreeSet<_>>() {
                    shares.entry(place).or_default().add(instruction);
                }
            }
            let ptx_row = ptx_line.and_then(ptx_row);
            instructions.push(InstructionRows {
                offset: instruction.offset,
                sass_row,
                ptx_row,
                places,
            });
        }
        for ((source, row), share) in shares {
            sources[source].1.shares.insert(row, share);
        }
        Self {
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

    /// Returns the SASS row of the first instruction that has a source line.
    pub fn first_row(&self) -> usize {
        let first = self.instructions.iter().find(|it| !it.places.is_empty());
        first.map_or(0, |first| first.sass_row)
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

    /// Returns all rows that come from the same source line as `row`. `source` is the visible file.
    pub fn related_rows(&self, column: usize, source: usize, row: usize) -> RelatedRows {
        let instructions = self.instructions.iter();
        let origin = match column {
            SOURCE => None,
            // A PTX line with no instruction of its own goes with the nearest that has one.
            PTX => instructions
                .min_by_key(|i| i.ptx_row.map_or(usize::MAX, |other| other.abs_diff(row))),
            _ => instructions.min_by_key(|i| i.sass_row.abs_diff(row)),
        };
        let place = origin.map_or(Some((source, row)), |origin| origin.places.first().copied());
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
        rows[PTX].sort_unstable();
        let source = place.map_or(source, |(source, _)| source);
        RelatedRows { source, rows }
    }
}
