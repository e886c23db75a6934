//! Disassembles the functions around the cursor early, so that the next one appears at once.

use std::sync::Arc;
use std::time::Duration;

use super::background::{BackgroundValue, JobRunner, ObjectId, debounce};
use super::tables::{EntryOrFunction, TableState};
use crate::engine::{BuildOutput, CodeUsage, DeviceCode, SMALL_CUBIN};
use crate::model::CodeKind;

/// The prefetched range moves in steps of this many rows, so that a small move does not cancel it.
const STRIDE: usize = 8;

/// This delay lets the visible code go first, and keeps scrolling from starting a tool.
const DEBOUNCE: Duration = Duration::from_millis(200);

/// The names of functions, grouped by their entry.
type Batches = Vec<(usize, Vec<Arc<str>>)>;

#[derive(Default)]
pub(super) struct Prefetcher {
    /// The running prefetch, keyed by the file or build product and the function names.
    work: BackgroundValue<(ObjectId, Batches), ()>,
    /// The last cursor row in the function list, and the build product in which it moved there.
    last_move: Option<(usize, ObjectId)>,
}

/// Returns the rows to prefetch. Most are below the cursor, where users go next.
fn around(cursor: usize, len: usize) -> impl Iterator<Item = usize> {
    let first = cursor / STRIDE * STRIDE;
    let below = first.min(len)..(first + 2 * STRIDE).min(len);
    let above = first.saturating_sub(STRIDE / 2).min(len)..first.min(len);
    below.chain(above)
}

impl Prefetcher {
    pub fn receive(&mut self) {
        self.work.receive();
    }

    pub fn stop(&mut self) {
        self.work.stop();
    }

    pub fn around_table_row(&mut self, table: &TableState, runner: JobRunner) {
        let file = &table.source.indexed.file;
        let rows = around(table.scroll.cursor, table.len());
        let mut batches = Batches::new();
        for EntryOrFunction { entry, function } in rows.filter_map(|row| table.location_at(row)) {
            let kind = file.entries[entry].kind;
            let (Some(name), CodeKind::Sass) = (function, kind) else {
                continue;
            };
            match batches.iter_mut().find(|(other, _)| *other == entry) {
                Some((_, names)) => names.push(name),
                None => batches.push((entry, vec![name])),
            }
        }
        let key = (ObjectId::of(file), batches.clone());
        let file = Arc::clone(file);
        self.work.request(key, runner, move |context| {
            debounce(DEBOUNCE, context)?;
            for (entry, names) in batches {
                context.limits.cancel.check()?;
                let code = DeviceCode::of_entry(file.entry(entry)).used_for(CodeUsage::Browsing);
                // A failure is reported when one of the functions is shown.
                _ = code.prefetch(&names, context);
            }
            Ok(())
        });
    }

    /// Prefetches from a build. `listed` has the function of each row, and `cursor` indexes it.
    pub fn around_function(
        &mut self,
        output: &BuildOutput,
        listed: &[&str],
        cursor: usize,
        runner: JobRunner,
    ) {
        let Some(code) = &output.product else {
            return self.stop();
        };
        // A rebuild alone does not start a prefetch: the cursor must also have moved since.
        self.last_move.take_if(|(row, _)| *row != cursor);
        let (_, browsed) = self.last_move.get_or_insert((cursor, ObjectId::of(code)));
        if code.cubin.len() <= SMALL_CUBIN || *browsed != ObjectId::of(code) {
            return self.stop();
        }
        let rows = around(cursor, listed.len());
        let names: Vec<Arc<str>> = rows.map(|row| listed[row].into()).collect();
        let key = (ObjectId::of(code), vec![(0, names.clone())]);
        let code = Arc::clone(code);
        self.work.request(key, runner, move |context| {
            debounce(DEBOUNCE, context)?;
            Ok(DeviceCode::of_result(&code).prefetch(&names, context)?)
        });
    }
}
