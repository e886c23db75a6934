//! Moving through SASS and its findings, and choosing a sweep.

use std::sync::Arc;

use crate::engine::analysis::Insight;
use crate::model::CodeKind;
use crate::model::{Diagnostic, name};
use crate::workbench::node::{Node, Part};
use crate::workbench::viewer::tabs;
use crate::workbench::viewer::{Landmark, SweepChoice, next_row};
use crate::workbench::{Subject, Tab, Workbench};

const NO_SASS: &str = "That works in SASS: go to the SASS tab first";

impl Workbench {
    pub fn go_to_next(&mut self, landmark: Landmark, forward: bool) {
        let Some(cursor) = self.viewer.sass_cursor() else {
            return self.complain(NO_SASS);
        };
        let Some(row) = next_row(self.viewer.reading.rows_of(landmark), cursor, forward) else {
            return self.complain(match landmark {
                Landmark::Loop => "This code has no loop",
                Landmark::Spill => "No spill is recorded in this code",
                Landmark::Finding if self.insights.is_busy() => "The analysis is not done yet",
                Landmark::Finding if matches!(self.viewer.subject, Subject::Input(_)) => {
                    "Open one function from the Functions tab to see its findings"
                }
                Landmark::Finding => "This code has no finding",
            });
        };
        self.viewer.show_in_sass(row);
        if let Some(message) = self
            .viewer
            .reading
            .message_at(row)
            .filter(|_| landmark == Landmark::Finding)
        {
            self.inform(message.to_owned());
        }
    }

    pub fn light_register(&mut self) {
        let Some(cursor) = self.viewer.sass_cursor() else {
            return self.complain(NO_SASS);
        };
        self.viewer.search = None;
        self.viewer.show_in_sass(cursor);
        let words = self.viewer.reading.light_next(cursor);
        self.inform(words.unwrap_or_else(|| "No register is lit".to_owned()));
    }

    /// Returns false if the cursor is on no branch.
    pub(super) fn follow_branch(&mut self) -> bool {
        let cursor = self
            .viewer
            .sass_cursor()
            .filter(|_| self.viewer.is_in_sass());
        let target = cursor.and_then(|row| self.viewer.reading.follow_branch(row));
        // Or the first Esc would end the search that led here.
        self.viewer.search.take_if(|_| target.is_some());
        target
            .inspect(|&row| self.viewer.show_in_sass(row))
            .is_some()
    }

    /// Puts out a register, returns from a branch, or leaves a sweep's diff.
    pub(super) fn undo_reading(&mut self) -> bool {
        let viewer = &mut self.viewer;
        viewer.reading.put_out()
            || viewer
                .reading
                .come_back()
                .inspect(|&row| viewer.show_in_sass(row))
                .is_some()
            || (viewer.tab == Tab::Sweep && viewer.sweep.compared.take().is_some())
    }

    /// Shows the instructions of a problem that is a finding. Returns false for any other.
    pub(super) fn visit_finding(&mut self, problem: &Diagnostic) -> bool {
        let mut studies = self
            .insights
            .last_of_link()
            .into_iter()
            .flat_map(|insight| &insight.studies);
        let address = studies.find_map(|study| {
            let found = study
                .findings
                .iter()
                .find(|found| found.diagnostic == *problem)?;
            Some((study.function.name.clone(), *found.offsets.first()?))
        });
        let Some((function, offset)) = address else {
            return false;
        };
        self.functions.choose(function.clone());
        self.call_up(if problem.location.is_some() {
            Tab::Source
        } else {
            Tab::Sass
        });
        self.viewer.pending_address = Some((function, offset));
        true
    }

    /// `text` is axes such as `TILE=16,32`, with spaces between them.
    pub fn sweep(&mut self, text: &str) -> Result<(), String> {
        let axes: Vec<_> = text
            .split_whitespace()
            .map(str::parse)
            .collect::<Result<_, _>>()?;
        if axes.is_empty() {
            return Err("name what to vary, and its values".to_owned());
        }
        self.viewer.sweep = SweepChoice {
            text: text.to_owned(),
            axes,
            ..SweepChoice::default()
        };
        self.call_up(Tab::Sweep);
        Ok(())
    }

    /// The variant under the cursor.
    pub(super) fn chosen_variant(&self) -> Option<usize> {
        let document = self
            .viewer
            .document()
            .filter(|_| self.viewer.tab == Tab::Sweep)?;
        document.listing()?.choice_at(document.scroll.cursor)
    }

    /// Starts the background work that what is on show calls for, and ends what it does not.
    pub(in crate::workbench) fn follow_insights(&mut self) {
        let Some(toolchain) = self.session.toolchain() else {
            return;
        };
        let (means, viewer, link) = ((toolchain, &self.jobs), &self.viewer, self.session.link());
        let selected = self
            .functions
            .selected()
            .map(|function| function.name.as_str());
        let shows = |tab| viewer.subject == Subject::Link && viewer.link_tab == tab;
        match link.latest().filter(|report| report.is_successful()) {
            None => self.insights.forget_link(),
            Some(_) if link.is_busy() => self.insights.yield_to_link(),
            Some(report) => {
                self.insights
                    .study_link(report, selected, shows(Tab::Analysis), means);
                // An instance's arguments may be what varies.
                let is_own = |function: &&str| {
                    report.product.iter().any(|code| {
                        code.symbols
                            .functions
                            .iter()
                            .any(|own| own.name == *function && own.symbol_index.is_some())
                    })
                };
                let function = selected.filter(is_own).map(name::identifier);
                let wanted = shows(Tab::Sweep).then_some((report, &viewer.sweep.axes[..]));
                self.insights.vary(wanted, function.as_deref(), means);
            }
        }
        let function = match &viewer.subject {
            Subject::Function(
                Node {
                    file,
                    part: Part::Entry(entry),
                },
                function,
            ) if matches!(viewer.function_tab, Tab::Sass | Tab::Analysis) => {
                self.files.indexed(*file).and_then(|indexed| {
                    let home = tabs::home(indexed, *entry, function, CodeKind::Sass)?;
                    Some((&indexed.file, home.index, function))
                })
            }
            _ => None,
        };
        self.insights.study_function(function, means);
        let file = viewer
            .subject
            .node()
            .and_then(|node| self.files.indexed(node.file));
        self.insights.count(
            file.map(|indexed| &indexed.file).zip(viewer.question()),
            means,
        );
    }

    /// The analysis of the very code that is on show.
    pub(in crate::workbench) fn insight_on_show(&self) -> Option<&Arc<Insight>> {
        match self.viewer.subject {
            Subject::Link => self
                .insights
                .about(self.link().last_good()?.product.as_ref()?),
            _ => self.insights.of_function()?.done(),
        }
    }
}
