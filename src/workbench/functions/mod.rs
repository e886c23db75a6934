//! The list of the functions in the build's output, with its cursor and its baseline.

mod rows;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

pub(crate) use rows::FunctionListRow;

use super::scroll::{CursorMotion, ScrollState};
use crate::engine::BuildOutput;
use crate::engine::compare::pair_built_functions;
use crate::explain::KeptCall;
use crate::live::LiveLink;
use crate::model::instances::InstanceNames;
use crate::model::{FunctionSymbol, name};

#[derive(Clone, Default)]
pub(crate) enum DiffBaseline {
    /// The last build whose code differed.
    #[default]
    Previous,
    Pinned(Arc<BuildOutput>),
    /// The same set, linked without LTO.
    WithoutLto,
}

#[derive(Default)]
pub(crate) struct FunctionList {
    rows: Vec<FunctionListRow>,
    instances: InstanceNames,
    scroll: ScrollState,
    /// The selected function. It is stored by name, so that it survives a build that adds or
    /// removes others.
    chosen: Option<String>,
    baseline: DiffBaseline,
    /// The output and the baseline that `rows` were made from.
    listed: [Option<Arc<BuildOutput>>; 2],
    /// The caller and its scroll position for each call that the user has followed.
    call_history: Vec<(Option<String>, ScrollState)>,
    /// The file whose first kernel is selected when the next output arrives.
    wanted_file: Option<PathBuf>,
    /// Whether to select the function that the next output adds.
    awaits_instance: bool,
}

impl FunctionList {
    pub fn rows(&self) -> &[FunctionListRow] {
        &self.rows
    }

    pub(super) fn instances(&self) -> &InstanceNames {
        &self.instances
    }

    pub fn cursor(&self) -> usize {
        self.scroll.cursor
    }

    /// Returns the rows to draw. The selected function's row of changes stays visible with it.
    pub fn window(&mut self, height: usize) -> std::ops::Range<usize> {
        let len = self.rows.len();
        if let Some(FunctionListRow::Change(..)) = self.rows.get(self.scroll.cursor + 1) {
            self.scroll.window(len, height);
            self.scroll.reveal_next(len);
        }
        self.scroll.window(len, height)
    }

    pub fn all(&self) -> &[FunctionSymbol] {
        self.listed[0]
            .as_deref()
            .map_or(&[], BuildOutput::functions)
    }

    pub fn selected(&self) -> Option<&FunctionSymbol> {
        self.all()
            .get(self.rows.get(self.scroll.cursor)?.function())
    }

    pub(super) fn selected_name(&self) -> Option<&str> {
        Some(&self.selected()?.name)
    }

    pub(super) fn baseline(&self) -> &DiffBaseline {
        &self.baseline
    }

    pub(super) fn set_baseline(&mut self, baseline: DiffBaseline) {
        self.baseline = baseline;
    }

    /// Returns the output to compare with, or `None` if it has not been built.
    pub(super) fn baseline_output(&self) -> Option<&Arc<BuildOutput>> {
        self.listed[1].as_ref()
    }

    /// Resets the baseline and the selection, because the next build is of unrelated code.
    pub(super) fn forget(&mut self) {
        self.baseline = DiffBaseline::Previous;
        self.chosen = None;
    }

    pub(super) fn await_kernel_of(&mut self, file: Option<PathBuf>) {
        self.wanted_file = file;
    }

    pub(super) fn choose(&mut self, function: String) {
        self.chosen = Some(function);
    }

    pub(super) fn await_instance(&mut self) {
        self.awaits_instance = true;
    }

    /// Moves the cursor, and returns the call on its new row, if any.
    pub(super) fn move_cursor(&mut self, motion: CursorMotion) -> Option<KeptCall> {
        let before = self.scroll.cursor;
        self.scroll.apply(motion, self.rows.len());
        // A template's heading row cannot be selected.
        if let Some(FunctionListRow::TemplateHeading(..)) = self.rows.get(self.scroll.cursor) {
            let goes_up = matches!(motion, CursorMotion::Rows(_))
                && (1..before).contains(&self.scroll.cursor);
            self.scroll.apply(
                CursorMotion::Rows(if goes_up { -1 } else { 1 }),
                self.rows.len(),
            );
        }
        self.call_history.clear();
        self.choose_selected();
        match self.rows.get(self.scroll.cursor)? {
            &FunctionListRow::Call(_, call) => {
                self.listed[0].as_ref()?.kept_calls.get(call).cloned()
            }
            _ => None,
        }
    }

    /// Remembers the current function and selects `callee`. With `None`, the selection stays.
    pub(super) fn follow_call(&mut self, callee: Option<String>, from: ScrollState) {
        self.call_history.push((self.chosen.clone(), from));
        self.chosen = callee.or(self.chosen.take());
    }

    pub(super) fn is_in_call(&self) -> bool {
        !self.call_history.is_empty()
    }

    /// Selects the last caller again, and returns the scroll position of its call.
    pub(super) fn return_from_call(&mut self) -> Option<ScrollState> {
        let (function, scroll) = self.call_history.pop()?;
        self.chosen = function;
        Some(scroll)
    }

    /// Lists the latest successful output if it has changed, and keeps the cursor on the same
    /// function.
    pub(super) fn update(&mut self, link: &mut LiveLink) {
        link.set_displayed_kernel(self.chosen.as_deref());
        let is_new = self.list(link);
        if let Some(output) = link.last_good()
            && let Some(file) = self.wanted_file.take()
        {
            self.chosen = output.first_kernel_of(&file).or(self.chosen.take());
        }
        if is_new || self.chosen.is_none() || self.selected_name() != self.chosen.as_deref() {
            self.place_cursor();
        }
        link.set_displayed_kernel(self.chosen.as_deref());
        link.prepare_preview();
    }

    /// Rebuilds the rows if the output or the baseline has changed, and returns whether it did.
    fn list(&mut self, link: &LiveLink) -> bool {
        let baseline = match &self.baseline {
            DiffBaseline::Previous => link.previous(),
            DiffBaseline::Pinned(output) => Some(output),
            DiffBaseline::WithoutLto => None,
        };
        let now = [link.last_good().cloned(), baseline.cloned()];
        let address = |output: &Option<Arc<BuildOutput>>| output.as_ref().map(Arc::as_ptr);
        if now.iter().map(address).eq(self.listed.iter().map(address)) {
            return false;
        }

        if let (Some(old), Some(new)) = (&self.listed[0], &now[0])
            && !Arc::ptr_eq(old, new)
        {
            let successor = match std::mem::take(&mut self.awaits_instance) {
                true => first_added(old, new),
                false => self.chosen.as_deref().and_then(|it| new_name(it, old, new)),
            };
            self.chosen = successor.or(self.chosen.take());
        }
        let [current, baseline] = now.each_ref().map(Option::as_deref);
        self.instances = current.map(BuildOutput::instance_names).unwrap_or_default();
        self.rows = current.map_or(Vec::new(), |output| {
            rows::rows_of(output, baseline, &self.instances)
        });
        self.listed = now;
        true
    }

    fn place_cursor(&mut self) {
        let chosen = self.chosen.as_deref().unwrap_or_default();
        let names = || self.all().iter().map(|function| &function.name);
        let index = names().position(|name| name == chosen);
        // The mangled name of a kernel in an unnamed namespace changes with every compile.
        let index = index.or_else(|| {
            let readable = name::demangle(chosen);
            names().position(|symbol| name::demangle(symbol) == readable)
        });
        if index.is_none()
            || self
                .rows
                .get(self.scroll.cursor)
                .map(FunctionListRow::function)
                != index
        {
            let row = self.rows.iter().position(|row| {
                !matches!(row, FunctionListRow::TemplateHeading(..))
                    && index.is_none_or(|index| row.function() == index)
            });
            self.scroll.cursor = row.unwrap_or(0);
        }
        if index.is_some() || self.chosen.is_none() {
            self.choose_selected();
        }
    }

    fn choose_selected(&mut self) {
        self.chosen = self.selected_name().map(str::to_owned);
    }
}

/// Returns the name that a function has now, if a save has renamed it or changed its template arguments.
fn new_name(symbol: &str, old: &BuildOutput, new: &BuildOutput) -> Option<String> {
    if new
        .functions()
        .iter()
        .any(|function| function.name == symbol)
    {
        return None;
    }
    let mut pairs = pair_built_functions([old, new]).into_iter();
    let [_, index] = pairs.find(|&[index, _]| old.functions()[index].name == symbol)?;
    Some(new.functions()[index].name.clone())
}

fn first_added(old: &BuildOutput, new: &BuildOutput) -> Option<String> {
    let readable = |function: &FunctionSymbol| name::demangle(&function.name);
    let old = old.product.as_ref()?;
    let known: HashSet<_> = old.functions.iter().map(readable).collect();
    let mut functions = new.product.as_ref()?.functions.iter();
    let added = functions.find(|function| !known.contains(&readable(function)))?;
    Some(added.name.clone())
}
