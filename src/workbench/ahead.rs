//! Disassembling the neighbours of the selected function, so that the next one is there at once.

use std::sync::Arc;
use std::time::Duration;

use super::background::{BackgroundValue, JobRunner, ObjectId, debounce};
use super::tables::Sheet;
use crate::engine::{BuildOutput, CodeUsage, DeviceCode, SMALL_CUBIN};
use crate::model::CodeKind;

/// The neighbours stay the same within this many rows, so that a step does not stop their batch.
const STRIDE: usize = 8;

/// What is on show goes first, and scrolling past a row is no reason to start a tool.
const DEBOUNCE: Duration = Duration::from_millis(200);

/// The names of functions, grouped by their entry.
type Batches = Vec<(usize, Vec<Arc<str>>)>;

#[derive(Default)]
pub(super) struct Ahead {
    /// The key is the file or the result, and the functions.
    work: BackgroundValue<(ObjectId, Batches), ()>,
    /// The last cursor among a result's functions, and the result in which it moved there.
    last_move: Option<(usize, ObjectId)>,
}

/// Mostly below, where people go next.
fn around(cursor: usize, len: usize) -> impl Iterator<Item = usize> {
    let first = cursor / STRIDE * STRIDE;
    let below = first.min(len)..(first + 2 * STRIDE).min(len);
    let above = first.saturating_sub(STRIDE / 2).min(len)..first.min(len);
    below.chain(above)
}

impl Ahead {
    pub fn receive(&mut self) {
        self.work.receive();
    }

    pub fn stop(&mut self) {
        self.work.stop();
    }

    pub fn follow_table(&mut self, sheet: &Sheet, runner: JobRunner) {
        let file = &sheet.source.indexed.file;
        let rows = around(sheet.scroll.cursor, sheet.len());
        let mut batches = Batches::new();
        for spot in rows.filter_map(|row| sheet.spot_at(row)) {
            let kind = file.entries[spot.entry].kind;
            let (Some(name), CodeKind::Sass) = (spot.function, kind) else {
                continue;
            };
            match batches.iter_mut().find(|(entry, _)| *entry == spot.entry) {
                Some((_, names)) => names.push(name),
                None => batches.push((spot.entry, vec![name])),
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

    /// `listed` are the result's functions as they are listed, and `cursor` is among them.
    pub fn follow_result(
        &mut self,
        output: &BuildOutput,
        listed: &[&str],
        cursor: usize,
        runner: JobRunner,
    ) {
        let Some(code) = &output.product else {
            return self.stop();
        };
        // A save alone is no sign that the user will look at other functions.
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
