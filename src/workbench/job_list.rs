//! The list of a recording's jobs or kernels, from which the user opens one.

use std::time::{Duration, Instant};

use super::scroll::{CursorMotion, ScrollState};
use crate::inspect::index::WordFilter;
use crate::listing::{self, TableColumn};
use crate::model::instances::InstanceNames;
use crate::model::name;
use crate::recording::{JobEntry, JobRow, Recording};

/// How often a recording in progress is checked for new jobs.
const POLL_INTERVAL: Duration = Duration::from_millis(250);

pub(crate) struct JobList {
    recording: Recording,
    rows: Vec<JobRow>,
    /// The indices of the rows that pass the filter, in display order.
    shown: Vec<u32>,
    filter: String,
    is_by_time: bool,
    /// Whether the rows are the kernels that ran, and not the jobs.
    shows_kernels: bool,
    kernel_names: InstanceNames,
    pub scroll: ScrollState,
}

impl JobList {
    pub fn new(recording: Recording) -> Self {
        let mut list = Self {
            rows: recording.rows(),
            shows_kernels: !recording.kernels.is_empty(),
            kernel_names: kernel_names(&recording),
            recording,
            shown: Vec::new(),
            filter: String::new(),
            is_by_time: false,
            scroll: ScrollState::default(),
        };
        list.arrange();
        list
    }

    pub fn recording(&self) -> (&Recording, &[JobRow]) {
        (&self.recording, &self.rows)
    }

    pub fn len(&self) -> usize {
        self.shown.len()
    }

    pub fn shows_kernels(&self) -> bool {
        self.shows_kernels
    }

    /// Goes from the jobs to the kernels or back, if the recording has both.
    pub fn switch_table(&mut self) {
        self.shows_kernels = !self.shows_kernels && !self.recording.kernels.is_empty();
        self.scroll = ScrollState::default();
        self.arrange();
    }

    /// Describes the selected row in full.
    pub fn detail(&self) -> Option<String> {
        let row = *self.shown.get(self.scroll.cursor)? as usize;
        if self.shows_kernels {
            return Some(listing::recording::describe_shapes(
                &self.recording.kernels[row],
            ));
        }
        let job = &self.recording.entries[self.rows[row].entry];
        let what = listing::recording::description(&self.rows[row]);
        Some(format!("{}: {what}", job.tool.with_version(job.version)))
    }

    pub fn columns(&self) -> Vec<TableColumn<'_>> {
        let (recording, shown) = (&self.recording, &self.shown);
        let mut columns = match self.shows_kernels {
            true => listing::recording::kernel_table(recording, &self.kernel_names, shown)
                .into_screen_columns(),
            false => listing::recording::table(recording, &self.rows, shown).into_screen_columns(),
        };
        // A job's description is a sentence, which reads best at the end of the row.
        columns.rotate_left(1);
        columns
    }

    pub fn selected(&self) -> Option<&JobEntry> {
        let row = *self.shown.get(self.scroll.cursor)? as usize;
        match self.shows_kernels {
            true => self.recording.job_of(&self.recording.kernels[row]),
            false => Some(&self.recording.entries[self.rows[row].entry]),
        }
    }

    /// Returns the mangled name of the selected kernel, if the rows are kernels.
    pub fn selected_kernel(&self) -> Option<&str> {
        let row = self
            .shown
            .get(self.scroll.cursor)
            .filter(|_| self.shows_kernels)?;
        Some(&self.recording.kernels[*row as usize].name)
    }

    pub fn filter(&self) -> &str {
        &self.filter
    }

    pub fn is_by_time(&self) -> bool {
        self.is_by_time
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.recording
            .is_live
            .then(|| Instant::now() + POLL_INTERVAL)
    }

    pub fn refresh(&mut self) {
        if self.recording.has_changed()
            && let Ok(recording) = Recording::open(&self.recording.folder)
        {
            let key = |job: &JobEntry| (job.inputs_hash.clone(), job.options_hash.clone());
            let selected = self.selected().map(key);
            self.rows = recording.rows();
            self.kernel_names = kernel_names(&recording);
            self.shows_kernels = false;
            self.recording = recording;
            self.arrange();
            let rows = self.shown.iter().map(|&row| &self.rows[row as usize]);
            let mut jobs = rows.map(|row| &self.recording.entries[row.entry]);
            self.scroll.cursor = jobs.position(|job| Some(key(job)) == selected).unwrap_or(0);
        }
    }

    pub fn move_cursor(&mut self, motion: CursorMotion) {
        self.scroll.apply(motion, self.shown.len());
    }

    pub fn toggle_order(&mut self) {
        self.is_by_time ^= true;
        self.scroll = ScrollState::default();
        self.arrange();
    }

    pub fn set_filter(&mut self, text: String) {
        self.filter = text;
        self.scroll = ScrollState::default();
        self.arrange();
    }

    fn arrange(&mut self) {
        let words = WordFilter::literal(&self.filter);
        self.shown.clear();
        if self.shows_kernels {
            for (position, kernel) in (0..).zip(&self.recording.kernels) {
                if words.matches_text(&name::demangle(&kernel.name).to_lowercase()) {
                    self.shown.push(position);
                }
            }
            return;
        }
        for (position, row) in (0..).zip(&self.rows) {
            let job = &self.recording.entries[row.entry];
            let [kind, tool, status] = [job.kind.slug(), job.tool.name(), job.status.slug()];
            let fields = [&row.title, &job.name, kind, tool, status];
            if self.filter.is_empty() || words.matches_text(&fields.join(" ").to_lowercase()) {
                self.shown.push(position);
            }
        }
        if self.is_by_time {
            let time = |&position: &u32| self.rows[position as usize].elapsed_ms;
            self.shown.sort_by(|a, b| time(b).total_cmp(&time(a)));
        }
    }
}

fn kernel_names(recording: &Recording) -> InstanceNames {
    InstanceNames::of_symbols(recording.kernels.iter().map(|kernel| &*kernel.name))
}
