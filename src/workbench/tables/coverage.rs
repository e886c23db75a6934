//! How each kernel runs on the chosen GPU.

use super::filter::Filter;
use super::table::{Heading, Source, Spot, Table, heading};
use crate::inspect::coverage::{Coverage, Kernel, Runs};
use crate::listing::{Role, Span};
use crate::model::{name, text};
use crate::workbench::files::Indexed;

#[derive(Default)]
pub(super) struct Kernels {
    made_from: Option<Source>,
    coverage: Coverage,
    shown: Vec<usize>,
    filter: Filter,
}

impl Kernels {
    fn kernel(&self, row: usize) -> &Kernel {
        &self.coverage.kernels[self.shown[row]]
    }
}

impl Table for Kernels {
    fn refresh(&mut self, source: &Source, filter: &str) {
        if !self
            .made_from
            .as_ref()
            .is_some_and(|old| old.is_same(source))
        {
            let Indexed {
                file, index, hosts, ..
            } = &source.indexed;
            // Half an index would call the unread entries damaged.
            self.coverage = match index.is_complete() {
                true => Coverage::of(file, index, hosts, source.entries(), source.gpu),
                false => Coverage::default(),
            };
            self.made_from = Some(source.clone());
        }
        self.filter.set(source, filter);
        let kernels = self.coverage.kernels.iter().enumerate();
        let passing = kernels
            .filter(|(_, kernel)| self.filter.passes(source, kernel.entry as u32, kernel.name));
        self.shown = passing.map(|(place, _)| place).collect();
    }

    fn headings(&self) -> Vec<Heading> {
        let is_plain = |kernel: &Kernel| {
            kernel.runs == Runs::Sass && kernel.stub.is_none() && !kernel.is_relinked
        };
        let from_width = if self.coverage.kernels.iter().all(is_plain) {
            14
        } else {
            38
        };
        vec![
            heading("kernel", 0, false, 0),
            heading("runs as", 8, false, 0),
            heading("from", from_width, false, 1),
        ]
    }

    fn len(&self) -> usize {
        self.shown.len()
    }

    fn cells(&self, source: &Source, row: usize, width: usize) -> Vec<Span> {
        let kernel = self.kernel(row);
        let role = match kernel.runs {
            Runs::No => Role::Error,
            Runs::Jit | Runs::Unknown => Role::Warning,
            Runs::Sass if kernel.stub.is_some() => Role::Warning,
            Runs::Sass => Role::Good,
        };
        let readable = name::shorten(kernel.name(&source.indexed.index).readable(), width);
        vec![
            Role::Plain.span(readable),
            role.span(kernel.runs.title()),
            Role::Faint.span(kernel.how(&source.indexed.file)),
        ]
    }

    fn summary(&self, source: &Source) -> String {
        let opaque = match self.coverage.opaque_entries {
            0 => String::new(),
            count => format!("; {} unchecked", text::count(count, "opaque entry")),
        };
        format!(
            "On {}, {}{opaque}",
            source.gpu,
            self.coverage.tally().summary()
        )
    }

    fn whole_name(&self, source: &Source, row: usize) -> String {
        let kernel = self.kernel(row);
        format!(
            "{}: {}",
            kernel.how(&source.indexed.file),
            kernel.name(&source.indexed.index).readable()
        )
    }

    fn spot(&self, source: &Source, row: usize) -> Option<Spot> {
        Some(source.spot(self.kernel(row).entry as u32, Some(self.kernel(row).name)))
    }

    fn identity(&self, row: usize) -> u64 {
        self.kernel(row).name.into()
    }
}
