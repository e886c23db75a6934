//! Commands that navigate SASS and its findings, and that start a sweep.

use std::sync::Arc;

use crate::engine::analysis::CodeAnalysis;
use crate::model::{CodeKind, Diagnostic, name};
use crate::workbench::background::JobRunner;
use crate::workbench::node::FilePart;
use crate::workbench::viewer::{PendingJump, SassLandmark, SweepChoice, tabs};
use crate::workbench::{ViewerSubject, ViewerTab, Workbench};

const NO_SASS: &str = "This needs SASS: go to the SASS tab first";
const STILL_READING: &str = "The code is still being read";

impl Workbench {
    /// Says why a key for instructions did nothing.
    fn show_missing_code(&mut self, advice: &'static str) {
        self.show_error(if self.viewer.is_loading() {
            STILL_READING
        } else {
            advice
        });
    }

    /// Returns true if the viewer shows a file's text, in a set whose code has been compiled.
    pub fn is_viewing_compiled_source(&self) -> bool {
        let is_text = matches!(self.viewer.subject(), ViewerSubject::Input(_))
            && self.viewer.tab() == ViewerTab::Source;
        is_text && self.link().last_good().is_some()
    }

    pub fn go_to_next(&mut self, landmark: SassLandmark, forward: bool) {
        if self.viewer.sass_cursor().is_none() {
            return self.show_missing_code(NO_SASS);
        }
        let Some(row) = self.viewer.go_to_landmark(landmark, forward) else {
            return self.show_error(match landmark {
                SassLandmark::Loop => "This code has no loop",
                SassLandmark::Spill => "No spill is recorded in this code",
                SassLandmark::Finding if self.analyses.is_busy() => "The analysis is not done yet",
                SassLandmark::Finding
                    if matches!(self.viewer.subject(), ViewerSubject::Input(_)) =>
                {
                    "Open one function from the Functions tab to see its findings"
                }
                SassLandmark::Finding => "This code has no finding",
            });
        };
        if landmark == SassLandmark::Finding
            && let Some(message) = self.viewer.navigator().message_at(row)
        {
            self.show_message(message.to_owned());
        }
    }

    /// Goes out to the caller of the inlined line under the cursor, or back in.
    pub fn step_through_inlining(&mut self, outwards: bool) {
        let row = self
            .viewer
            .sass_cursor()
            .filter(|_| self.viewer.shows_link());
        let code = self.viewer.navigator().code();
        let address = row.and_then(|row| code?.address(row));
        let address = address.map(|(function, offset)| (function.to_owned(), offset));
        match (self.viewer.step_through_inlining(outwards), address) {
            (Some(true), _) => {}
            (Some(false), _) if outwards => {
                self.show_error("This line is not inlined into another")
            }
            (Some(false), _) => self.show_error("This instruction comes from no deeper line"),
            (None, Some((function, offset))) => {
                self.show_instruction(function, offset, ViewerTab::Source)
            }
            (None, None) if self.viewer.shows_link() => {
                self.show_missing_code("This needs an instruction: go to the Source tab first")
            }
            (None, None) => {
                self.show_error("Only compiled or linked code has its source beside it")
            }
        }
    }

    fn show_instruction(&mut self, function: String, offset: u32, tab: ViewerTab) {
        self.functions.choose(function.clone());
        self.show_output_tab(tab);
        let jump = PendingJump::Address(function, offset);
        self.viewer.jump_when_ready(Some(jump));
    }

    pub fn highlight_register(&mut self) {
        let Some(cursor) = self.viewer.sass_cursor() else {
            return self.show_missing_code(NO_SASS);
        };
        let message = self.viewer.highlight_register(cursor);
        self.show_message(message.unwrap_or_else(|| "No register is highlighted".to_owned()));
    }

    /// Shows the instructions that a finding is about. Returns false if `problem` is not a finding.
    pub(super) fn visit_finding(&mut self, problem: &Diagnostic) -> bool {
        let last = self.analyses.last_link_analysis();
        let mut functions = last.into_iter().flat_map(|analysis| &analysis.functions);
        let address = functions.find_map(|analyzed| {
            let mut findings = analyzed.findings.iter();
            // The problem also names the other functions that have the finding.
            let found = findings.find(|finding| {
                let own = &finding.diagnostic;
                (own.code, &own.message, &own.location)
                    == (problem.code, &problem.message, &problem.location)
            })?;
            Some((analyzed.function.name.clone(), *found.offsets.first()?))
        });
        let Some((function, offset)) = address else {
            return false;
        };
        let tab = if problem.location.is_some() {
            ViewerTab::Source
        } else {
            ViewerTab::Sass
        };
        self.show_instruction(function, offset, tab);
        true
    }

    /// Starts a sweep. `text` lists axes such as `TILE=16,32`, separated by spaces.
    pub fn sweep(&mut self, text: &str) -> Result<(), String> {
        let axes = text.split_whitespace().map(str::parse);
        let axes = axes.collect::<Result<Vec<_>, _>>()?;
        if axes.is_empty() {
            return Err("name a setting to vary, and its values".to_owned());
        }
        *self.viewer.sweep_mut() = SweepChoice {
            text: text.to_owned(),
            axes,
            ..SweepChoice::default()
        };
        self.show_output_tab(ViewerTab::Sweep);
        Ok(())
    }

    /// Returns the sweep variant under the cursor.
    pub(super) fn chosen_variant(&self) -> Option<usize> {
        let is_sweep = self.viewer.tab() == ViewerTab::Sweep;
        let document = self.viewer.document().filter(|_| is_sweep)?;
        document.listing()?.choice_at(document.scroll.cursor)
    }

    /// Starts the background analyses that the visible tab needs, and cancels the others.
    pub(in crate::workbench) fn update_analyses(&mut self) {
        let Some(runner) = JobRunner::new(&self.session, &self.jobs) else {
            return;
        };
        let viewer = &self.viewer;
        let link = self.session.link();
        let selected = self.functions.selected_name();
        let shows = |tab| viewer.shows_link() && viewer.link_tab() == tab;
        match link.latest().filter(|output| output.is_successful()) {
            None => self.analyses.forget_link(),
            Some(_) if link.is_busy() => self.analyses.yield_to_link(),
            Some(output) => {
                self.analyses
                    .analyze_link(output, selected, shows(ViewerTab::Analysis), runner);
                // The sweep gets only the identifier, since it may vary the template arguments.
                let symbols = output.product.iter().map(|code| &code.symbols);
                let mut defined = symbols.flat_map(|symbols| &symbols.functions);
                let function = selected
                    .filter(|name| defined.any(|f| f.name == *name && f.symbol_index.is_some()))
                    .map(name::identifier);
                let target = shows(ViewerTab::Sweep).then_some((output, &viewer.sweep().axes[..]));
                self.analyses.run_sweep(target, function.as_deref(), runner);
            }
        }
        let node = viewer.subject().node();
        let indexed = node.and_then(|node| self.files.indexed(node.file));
        let function = if let ViewerSubject::Function(node, function) = viewer.subject()
            && let FilePart::Entry(entry) = node.part
            && matches!(viewer.function_tab(), ViewerTab::Sass | ViewerTab::Analysis)
            && let Some(indexed) = indexed
        {
            let found = tabs::entry_with_function(indexed, entry, function, CodeKind::Sass);
            found.map(|entry| (&indexed.file, entry.index, function))
        } else {
            None
        };
        self.analyses.analyze_function(function, runner);
        let file = indexed.map(|indexed| &indexed.file);
        self.analyses
            .count_opcodes(file.zip(viewer.opcode_query()), runner);
        let on_gpu_tab = node.filter(|_| viewer.shows_gpu_tab());
        let target = indexed.zip(on_gpu_tab.map(|node| &node.part));
        let gpu = self.session.gpu();
        self.analyses.gpu_check.update(target, gpu, runner);
    }

    /// Returns the analysis of the visible code, and never that of an earlier build.
    pub(in crate::workbench) fn visible_analysis(&self) -> Option<&Arc<CodeAnalysis>> {
        match self.viewer.subject() {
            ViewerSubject::Link => self.analyses.of_output(self.link().last_good()?),
            _ => self.analyses.of_function().value(),
        }
    }
}
