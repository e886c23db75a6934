//! Background work on the code: static analysis, sweeps and opcode searches.

use std::sync::Arc;
use std::time::Duration;

use super::background::{BackgroundValue, JobRunner, ObjectId, debounce};
use super::gpu_tab::GpuTabCheck;
use super::tables::{OpcodeCounts, OpcodeMatches, OpcodeQuery};
use crate::engine::analysis::{AssumedLaunch, CodeAnalysis, distinct_findings};
use crate::engine::grep::{self, GrepQuery};
use crate::engine::sweep::{self, SweepAxis, SweepVariant};
use crate::engine::{BuildOutput, SMALL_CUBIN};
use crate::inspect::CodeFile;
use crate::inspect::index::WordFilter;
use crate::model::{CodeKind, Diagnostic, DiagnosticCode};

/// This delay keeps scrolling past a function, or typing, from starting a tool.
const DEBOUNCE: Duration = Duration::from_millis(150);

#[derive(Default)]
pub(crate) struct BackgroundAnalyses {
    of_link: BackgroundValue<LinkAnalysisKey, CodeAnalysis>,
    /// The analysis of one function of a file, keyed by the file, the entry and the name.
    of_function: BackgroundValue<(ObjectId, usize, Arc<str>), CodeAnalysis>,
    sweep: BackgroundValue<SweepKey, Vec<SweepVariant>>,
    counts: BackgroundValue<(ObjectId, OpcodeQuery), OpcodeCounts>,
    pub(super) gpu_check: GpuTabCheck,
}

#[derive(Clone, PartialEq)]
pub(super) struct LinkAnalysisKey {
    code: ObjectId,
    only_function: Option<String>,
    needs_lines: bool,
}

/// The output that the sweep varies, the axes, and the function to show.
type SweepKey = (ObjectId, Vec<SweepAxis>, Option<String>);

impl BackgroundAnalyses {
    pub(super) fn receive(&mut self) {
        self.of_link.receive();
        self.of_function.receive();
        self.sweep.receive();
        self.counts.receive();
        self.gpu_check.receive();
    }

    pub fn is_busy(&self) -> bool {
        self.of_link.is_running()
            || self.of_function.is_running()
            || self.sweep.is_running()
            || self.counts.is_running()
            || self.gpu_check.is_running()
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
    pub(super) fn analyze_link(
        &mut self,
        output: &Arc<BuildOutput>,
        selected: Option<&str>,
        needs_lines: bool,
        runner: JobRunner,
    ) {
        let Some(product) = &output.product else {
            return self.forget_link();
        };
        let is_large = product.cubin.len() > SMALL_CUBIN;
        let only = selected.filter(|_| is_large).map(str::to_owned);
        // Source lines that were requested once stay when the user leaves the tab.
        let code = ObjectId::of(product);
        let earlier = self.of_link.key();
        let had_lines = earlier.is_some_and(|key| key.code == code && key.needs_lines);
        let needs_lines = (needs_lines || had_lines) && !output.has_source_lines();
        let key = LinkAnalysisKey {
            code,
            only_function: only.clone(),
            needs_lines,
        };
        let output = Arc::clone(output);
        self.of_link.request(key, runner, move |context| {
            debounce(DEBOUNCE, context)?;
            CodeAnalysis::of_link(&output, only.as_deref(), needs_lines, context)
        });
    }

    pub(super) fn analyze_function(
        &mut self,
        target: Option<(&Arc<CodeFile>, usize, &Arc<str>)>,
        runner: JobRunner,
    ) {
        let Some((file, entry, name)) = target else {
            return self.of_function = BackgroundValue::default();
        };
        let key = (ObjectId::of(file), entry, Arc::clone(name));
        let file = Arc::clone(file);
        let name = Arc::clone(name);
        self.of_function.request(key, runner, move |context| {
            CodeAnalysis::of_function(file.entry(entry), &name, context)
        });
    }

    pub(super) fn run_sweep(
        &mut self,
        target: Option<(&Arc<BuildOutput>, &[SweepAxis])>,
        function: Option<&str>,
        runner: JobRunner,
    ) {
        let Some((output, axes)) = target else {
            return self.sweep.stop();
        };
        let axes = axes.to_vec();
        let function = function.map(str::to_owned);
        let key = (ObjectId::of(output), axes.clone(), function.clone());
        let output = Arc::clone(output);
        self.sweep.request(key, runner, move |context| {
            debounce(DEBOUNCE, context)?;
            let request = output.request_as_read();
            sweep::sweep(
                &request,
                &axes,
                function.as_deref(),
                AssumedLaunch::default(),
                context,
            )
        });
    }

    pub(super) fn count_opcodes(
        &mut self,
        target: Option<(&Arc<CodeFile>, OpcodeQuery)>,
        runner: JobRunner,
    ) {
        let Some((file, opcode_query)) = target else {
            return self.counts.stop();
        };
        let key = (ObjectId::of(file), opcode_query.clone());
        let file = Arc::clone(file);
        self.counts.request(key, runner, move |context| {
            let search = opcode_query.pattern.parse();
            let search = search
                .map_err(|message: String| Diagnostic::error(DiagnosticCode::Usage, message))?;
            debounce(DEBOUNCE, context)?;
            let query = GrepQuery {
                search: &search,
                words: &WordFilter::default(),
            };
            let mut entries = opcode_query.entries;
            entries.retain(|&entry| file.entries[entry].kind == CodeKind::Sass);
            let mut counts = OpcodeCounts::new();
            for hit in grep::grep(&file, &entries, query, context)?.hits {
                let by_function = counts.entry(hit.entry).or_default();
                by_function.insert(hit.name, hit.count);
            }
            Ok(counts)
        });
    }

    pub(super) fn of_link(&self) -> &BackgroundValue<LinkAnalysisKey, CodeAnalysis> {
        &self.of_link
    }

    /// Returns the last finished analysis, which stays available while the next one runs.
    pub(super) fn last_link_analysis(&self) -> Option<&Arc<CodeAnalysis>> {
        self.of_link.last()?.1.as_ref().ok()
    }

    /// Returns the last finished analysis, if it is of this output's code.
    pub(super) fn of_output(&self, output: &BuildOutput) -> Option<&Arc<CodeAnalysis>> {
        let code = ObjectId::of(output.product.as_ref()?);
        let (key, _) = self.of_link.last()?;
        self.last_link_analysis().filter(|_| key.code == code)
    }

    pub(super) fn of_function(
        &self,
    ) -> &BackgroundValue<(ObjectId, usize, Arc<str>), CodeAnalysis> {
        &self.of_function
    }

    pub(super) fn sweep(&self) -> &BackgroundValue<SweepKey, Vec<SweepVariant>> {
        &self.sweep
    }

    pub(super) fn opcode_matches(&self) -> OpcodeMatches {
        match (self.counts.outcome(), self.counts.stage()) {
            (Some(Ok(counts)), _) => OpcodeMatches::Counted(Arc::clone(counts)),
            (Some(Err(problem)), _) => OpcodeMatches::Missing(problem.message.clone()),
            (None, "") => OpcodeMatches::Missing("searching…".to_owned()),
            (None, stage) => OpcodeMatches::Missing(format!("{stage}…")),
        }
    }

    pub(super) fn problems(&self) -> Vec<Diagnostic> {
        let last = self.last_link_analysis();
        let functions = last.map_or(&[][..], |analysis| &analysis.functions);
        let findings = distinct_findings(functions).into_iter();
        findings.map(|(_, finding)| finding).collect()
    }
}
