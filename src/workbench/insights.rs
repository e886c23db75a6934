//! What is worked out about the code in the background: its analysis, a sweep, a search of its instructions.

use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use super::derived::{Basis, Derived, State};
use super::tables::{Counts, Question};
use crate::engine::analysis::{Insight, distinct_findings};
use crate::engine::grep::{self, Query};
use crate::engine::sweep::{self, SweepAxis, Variant};
use crate::engine::{BuildOutput, SMALL_CUBIN};
use crate::inspect::CodeFile;
use crate::inspect::index::Words;
use crate::link::LinkedCode;
use crate::live::Jobs;
use crate::model::{Code, CodeKind, Diagnostic};
use crate::toolkit::{Context, Toolchain};

/// Passing a function, or typing on, is no reason to start a tool.
const HESITATION: Duration = Duration::from_millis(150);

pub(super) type Means<'a> = (&'a Arc<Toolchain>, &'a Jobs);

#[derive(Default)]
pub(crate) struct Insights {
    of_link: Derived<Insight>,
    /// The last that was finished, with the code that it is of.
    shown: Option<(Arc<Insight>, Weak<LinkedCode>)>,
    studied: Weak<LinkedCode>,
    needs_lines: bool,
    of_function: Derived<Insight>,
    sweep: Derived<Vec<Variant>>,
    counts: Derived<Counts>,
}

fn hesitate(context: Context) -> Result<(), Diagnostic> {
    thread::sleep(HESITATION);
    Ok(context.limits.cancel.check()?)
}

impl Insights {
    pub(super) fn receive(&mut self) {
        self.of_link.receive();
        self.of_function.receive();
        self.sweep.receive();
        self.counts.receive();
        match self.of_link.state() {
            Some(State::Done(insight)) => {
                self.shown = Some((Arc::clone(insight), self.studied.clone()))
            }
            Some(State::Failed(_)) => self.shown = None,
            _ => {}
        }
    }

    pub fn is_busy(&self) -> bool {
        self.of_link.is_underway()
            || self.of_function.is_underway()
            || self.sweep.is_underway()
            || self.counts.is_underway()
    }

    /// While a link runs, the machine is left to it.
    pub(super) fn yield_to_link(&mut self) {
        self.of_link.stop();
        self.sweep.stop();
    }

    pub(super) fn forget_link(&mut self) {
        (self.of_link, self.shown, self.needs_lines) = Default::default();
    }

    /// Of a large result, only `selected` is studied.
    pub(super) fn study_link(
        &mut self,
        report: &Arc<BuildOutput>,
        selected: Option<&str>,
        needs_lines: bool,
        means: Means,
    ) {
        let Some(product) = &report.product else {
            return self.forget_link();
        };
        let only = selected
            .filter(|_| product.cubin.len() > SMALL_CUBIN)
            .map(str::to_owned);
        let is_same = self.studied.as_ptr() == Arc::as_ptr(product);
        let needs_lines =
            (needs_lines || (is_same && self.needs_lines)) && !report.has_source_lines();
        (self.studied, self.needs_lines) = (Arc::downgrade(product), needs_lines);
        let (basis, report) = (
            Basis::new(format!("{only:?} {needs_lines}")).of(product),
            Arc::clone(report),
        );
        self.of_link.follow(basis, means, move |context| {
            hesitate(context)?;
            Insight::of_link(&report, only.as_deref(), needs_lines, context)
        });
    }

    pub(super) fn study_function(
        &mut self,
        wanted: Option<(&Arc<CodeFile>, usize, &Arc<str>)>,
        means: Means,
    ) {
        let Some((file, entry, name)) = wanted else {
            return self.of_function = Derived::default();
        };
        let basis = Basis::new(format!("{entry} {name}")).of(file);
        let (file, name) = (Arc::clone(file), Arc::clone(name));
        self.of_function.follow(basis, means, move |context| {
            Insight::of_function(file.entry(entry), &name, context)
        });
    }

    pub(super) fn vary(
        &mut self,
        wanted: Option<(&Arc<BuildOutput>, &[SweepAxis])>,
        function: Option<&str>,
        means: Means,
    ) {
        let Some((report, axes)) = wanted else {
            return self.sweep.stop();
        };
        let basis = Basis::new(format!("{axes:?} {function:?}")).of(report);
        let (report, axes, function) = (
            Arc::clone(report),
            axes.to_vec(),
            function.map(str::to_owned),
        );
        self.sweep.follow(basis, means, move |context| {
            hesitate(context)?;
            sweep::sweep(
                &report.request_as_read(),
                &axes,
                function.as_deref(),
                context,
            )
        });
    }

    pub(super) fn count(&mut self, wanted: Option<(&Arc<CodeFile>, Question)>, means: Means) {
        let Some((file, question)) = wanted else {
            return self.counts.stop();
        };
        let (basis, file) = (
            Basis::new(format!("{question:?}")).of(file),
            Arc::clone(file),
        );
        self.counts.follow(basis, means, move |context| {
            let search = question
                .search
                .map_err(|why| Diagnostic::error(Code::Usage, why))?;
            hesitate(context)?;
            let query = Query {
                search: &search,
                words: &Words::default(),
            };
            let is_sass = |&entry: &usize| file.entries[entry].kind == CodeKind::Sass;
            let entries = Vec::from_iter(question.entries.into_iter().filter(is_sass));
            let mut counts = Counts::new();
            for hit in grep::grep(&file, &entries, query, context)?.hits {
                counts
                    .entry(hit.entry)
                    .or_default()
                    .insert(hit.name, hit.count);
            }
            Ok(counts)
        });
    }

    pub(super) fn of_link(&self) -> Option<&State<Insight>> {
        self.of_link.state()
    }

    /// The last that was finished, which stays while the next is made.
    pub(super) fn last_of_link(&self) -> Option<&Arc<Insight>> {
        Some(&self.shown.as_ref()?.0)
    }

    /// Only if it is of this very code.
    pub(super) fn about(&self, product: &Arc<LinkedCode>) -> Option<&Arc<Insight>> {
        let (insight, code) = self.shown.as_ref()?;
        (code.as_ptr() == Arc::as_ptr(product)).then_some(insight)
    }

    pub(super) fn of_function(&self) -> Option<&State<Insight>> {
        self.of_function.state()
    }

    pub(super) fn sweep(&self) -> Option<&State<Vec<Variant>>> {
        self.sweep.state()
    }

    pub(super) fn counts(&self) -> Option<&State<Counts>> {
        self.counts.state()
    }

    pub(super) fn problems(&self) -> Vec<Diagnostic> {
        let studies = self
            .last_of_link()
            .map_or(&[][..], |insight| &insight.studies);
        let findings = distinct_findings(studies).into_iter();
        findings.map(|(_, finding)| finding).collect()
    }
}
