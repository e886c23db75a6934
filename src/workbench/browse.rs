//! Going from a table's row to its code or details, and back.

use super::tables::Spot;
use super::{Event, Node, Part, Subject, Tab, Workbench};
use crate::model::{Arch, CodeKind};
use crate::toolkit::driver;

/// Assumed where the user has chosen none, and the machine has none.
const DEFAULT_GPU: Arch = Arch::plain(90);

impl Workbench {
    /// The GPU that coverage is shown for.
    pub(super) fn gpu(&self) -> Arch {
        let linked = || self.link.latest().map(|report| report.plan().arch);
        let local = || Some(driver::found()?.gpu.arch);
        self.set
            .arch
            .or_else(linked)
            .or_else(local)
            .unwrap_or(DEFAULT_GPU)
    }

    pub(super) fn look_for_gpu(&mut self) {
        let job = self.jobs.spawn(|outbox| {
            if driver::find().is_ok() {
                outbox.send(Event::Driver);
            }
        });
        self.errands.push(job);
    }

    /// Opens the selected row of a table: the level below it, or its code.
    pub fn open_row(&mut self) {
        if !self.follow_call() && !self.viewer.sheet_mut().is_some_and(|sheet| sheet.descend()) {
            self.visit_row(false);
        }
    }

    /// Shows the selected row's function or entry: its overview, or else its code.
    pub fn visit_row(&mut self, details: bool) {
        let Some((sheet, Spot { entry, function })) =
            self.viewer.sheet().and_then(|s| Some((s, s.spot()?)))
        else {
            return;
        };
        let node = Node {
            file: sheet.key.0.file,
            part: Part::Entry(entry),
        };
        let code_tab = if sheet.source.indexed.file.entries[entry].kind == CodeKind::Sass {
            Tab::Sass
        } else {
            Tab::Ptx
        };
        let (subject, tab) = match function {
            Some(name) => (
                Subject::Function(node, name),
                if details { Tab::Overview } else { code_tab },
            ),
            None => (Subject::Input(node), Tab::Overview),
        };
        self.viewer.go_to(subject, tab);
    }

    /// Undoes the last step: a search, a filter, a level of a table, a jump. False if there is none.
    pub fn go_back(&mut self) -> bool {
        let viewer = &mut self.viewer;
        (viewer.listing().is_some() && viewer.search.take().is_some())
            || viewer.sheet_mut().is_some_and(|sheet| sheet.back())
            || self.return_from_call()
            || self.viewer.retrace()
    }
}
