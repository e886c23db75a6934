//! Background work on the code: static analysis, sweeps and opcode searches.

use std::sync::Arc;
use std::time::Duration;

use super::background::{BackgroundValue, JobRunner, ObjectId, debounce};
use super::tables::{Answer, Counts, Question};
use crate::engine::analysis::{Insight, distinct_findings};
use crate::engine::grep::{self, Query};
use crate::engine::sweep::{self, SweepAxis, Variant};
use crate::engine::{BuildOutput, SMALL_CUBIN};
use crate::inspect::CodeFile;
use crate::inspect::index::Words;
use crate::model::{Code, CodeKind, Diagnostic};

/// This delay keeps scrolling past a function, or typing, from starting a tool.
const DEBOUNCE: Duration = Duration::from_millis(150);

#[derive(Default)]
pub(crate) struct Insights {
    of_link: BackgroundValue<LinkAnalysisKey, Insight>,
    /// The analysis of one function of a file, keyed by the file, the entry and the name.
    of_function: BackgroundValue<(ObjectId, usize, Arc<str>), Insight>,
    sweep: BackgroundValue<SweepKey, Vec<Variant>>,
    counts: BackgroundValue<(ObjectId, Question), Counts>,
}

#[derive(Clone, PartialEq)]
pub(super) struct LinkAnalysisKey {
    code: ObjectId,
    only_function: Option<String>,
    needs_lines: bool,
}

/// The output that the sweep varies, the axes, and the function to show.
type SweepKey = (ObjectId, Vec<SweepAxis>, Option<String>);

impl Insights {
    pub(super) fn receive(&mut self) {
        self.of_link.receive();
        self.of_function.receive();
        self.sweep.receive();
        self.counts.receive();
    }

    pub fn is_busy(&self) -> bool {
        self.of_link.is_running()
            || self.of_function.is_running()
            || self.sweep.is_running()
            || self.counts.is_running()
    }

    /// Cancels the analysis and the sweep, to leave the CPU to a running build.
    pub(super) fn yield_to_link(&mut self) {
        self.of_link.stop();
        self.sweep.stop();
    }

    pub(super) fn forget_link(&mut self) {
        self.of_link = BackgroundValue::default();
    }

    /// Analyzes a build's output. If its cubin is large, only `selected` is analyzed.
    pub(super) fn study_link(
        &mut self,
        report: &Arc<BuildOutput>,
        selected: Option<&str>,
        needs_lines: bool,
        runner: JobRunner,
    ) {
        let Some(product) = &report.product else {
            return self.forget_link();
        };
        let is_large = product.cubin.len() > SMALL_CUBIN;
        let only = selected.filter(|_| is_large).map(str::to_owned);
        // Source lines that were requested once stay when the user leaves the tab.
        let code = ObjectId::of(product);
        let earlier = self.of_link.key();
        let had_lines = earlier.is_some_and(|key| key.code == code && key.needs_lines);
        let needs_lines = (needs_lines || had_lines) && !report.has_source_lines();
        let key = LinkAnalysisKey {
            code,
            only_function: only.clone(),
            needs_lines,
        };
        let report = Arc::clone(report);
        self.of_link.request(key, runner, move |context| {
            debounce(DEBOUNCE, context)?;
            Insight::of_link(&report, only.as_deref(), needs_lines, context)
        });
    }

    pub(super) fn study_function(
        &mut self,
        wanted: Option<(&Arc<CodeFile>, usize, &Arc<str>)>,
        runner: JobRunner,
    ) {
        let Some((file, entry, name)) = wanted else {
            return self.of_function = BackgroundValue::default();
        };
        let key = (ObjectId::of(file), entry, Arc::clone(name));
        let file = Arc::clone(file);
        let name = Arc::clone(name);
        self.of_function.request(key, runner, move |context| {
            Insight::of_function(file.entry(entry), &name, context)
        });
    }

    pub(super) fn vary(
        &mut self,
        wanted: Option<(&Arc<BuildOutput>, &[SweepAxis])>,
        function: Option<&str>,
        runner: JobRunner,
    ) {
        let Some((report, axes)) = wanted else {
            return self.sweep.stop();
        };
        let axes = axes.to_vec();
        let function = function.map(str::to_owned);
        let key = (ObjectId::of(report), axes.clone(), function.clone());
        let report = Arc::clone(report);
        self.sweep.request(key, runner, move |context| {
            debounce(DEBOUNCE, context)?;
            let request = report.request_as_read();
            sweep::sweep(&request, &axes, function.as_deref(), context)
        });
    }

    pub(super) fn count(&mut self, wanted: Option<(&Arc<CodeFile>, Question)>, runner: JobRunner) {
        let Some((file, question)) = wanted else {
            return self.counts.stop();
        };
        let key = (ObjectId::of(file), question.clone());
        let file = Arc::clone(file);
        self.counts.request(key, runner, move |context| {
            let search = question.pattern.parse();
            let search = search.map_err(|why: String| Diagnostic::error(Code::Usage, why))?;
            debounce(DEBOUNCE, context)?;
            let query = Query {
                search: &search,
                words: &Words::default(),
            };
            let mut entries = question.entries;
            entries.retain(|&entry| file.entries[entry].kind == CodeKind::Sass);
            let mut counts = Counts::new();
            for hit in grep::grep(&file, &entries, query, context)?.hits {
                let by_function = counts.entry(hit.entry).or_default();
                by_function.insert(hit.name, hit.count);
            }
            Ok(counts)
        });
    }

    pub(super) fn of_link(&self) -> &BackgroundValue<LinkAnalysisKey, Insight> {
        &self.of_link
    }

    /// Returns the last finished analysis, which stays available while the next one runs.
    pub(super) fn last_of_link(&self) -> Option<&Arc<Insight>> {
        self.of_link.last()?.1.as_ref().ok()
    }

    /// Returns the last finished analysis, if it is of this output's code.
    pub(super) fn about(&self, output: &BuildOutput) -> Option<&Arc<Insight>> {
        let code = ObjectId::of(output.product.as_ref()?);
        let (key, _) = self.of_link.last()?;
        self.last_of_link().filter(|_| key.code == code)
    }

    pub(super) fn of_function(&self) -> &BackgroundValue<(ObjectId, usize, Arc<str>), Insight> {
        &self.of_function
    }

    pub(super) fn sweep(&self) -> &BackgroundValue<SweepKey, Vec<Variant>> {
        &self.sweep
    }

    pub(super) fn answer(&self) -> Answer {
        match (self.counts.outcome(), self.counts.stage()) {
            (Some(Ok(counts)), _) => Answer::Counted(Arc::clone(counts)),
            (Some(Err(problem)), _) => Answer::Missing(problem.message.clone()),
            (None, "") => Answer::Missing("searching…".to_owned()),
            (None, stage) => Answer::Missing(format!("{stage}…")),
        }
    }

    pub(super) fn problems(&self) -> Vec<Diagnostic> {
        let last = self.last_of_link();
        let studies = last.map_or(&[][..], |insight| &insight.studies);
        let findings = distinct_findings(studies).into_iter();
        findings.map(|(_, finding)| finding).collect()
    }
}
