//! The file that the others are compared with, and its comparison with the one in view.

use std::sync::Arc;

use crate::engine::compare::{Comparison, Wish};
use crate::inspect::CodeFile;
use crate::live::{Job, Jobs};
use crate::model::{CodeKind, Diagnostic};
use crate::toolkit::{Context, Progress, Toolchain};
use crate::workbench::node::FileId;

pub(crate) enum Compared {
    /// With what it is busy with.
    Underway(String),
    Done(Arc<Comparison>),
    Failed(Box<Diagnostic>),
}

pub(crate) struct Pinned {
    file: FileId,
    wish: Wish,
    attempt: Option<Attempt>,
}

struct Attempt {
    files: [Arc<CodeFile>; 2],
    toolchain: Arc<Toolchain>,
    job: Job<Compared>,
    state: Compared,
}

impl Pinned {
    pub(super) fn new(file: FileId, wish: Wish) -> Self {
        Self {
            file,
            wish,
            attempt: None,
        }
    }

    pub fn file(&self) -> FileId {
        self.file
    }

    /// `None` unless it is of this very reading of the new file.
    pub fn compared_with(&self, new: &Arc<CodeFile>) -> Option<&Compared> {
        let attempt = self.attempt.as_ref()?;
        Arc::ptr_eq(&attempt.files[1], new).then_some(&attempt.state)
    }

    /// Goes from both PTX and SASS to SASS alone, or back.
    pub fn toggle_sass(&mut self) {
        self.wish.kind = (self.wish.kind != Some(CodeKind::Sass)).then_some(CodeKind::Sass);
        self.attempt = None;
    }

    pub(super) fn notes(&self) -> &[Diagnostic] {
        match self.attempt.as_ref().map(|attempt| &attempt.state) {
            Some(Compared::Done(comparison)) => &comparison.scope.notes,
            _ => &[],
        }
    }

    pub(super) fn receive(&mut self) {
        if let Some(attempt) = &mut self.attempt {
            while let Some(state) = attempt.job.take() {
                attempt.state = state;
            }
        }
    }

    pub(super) fn follow(
        &mut self,
        files: [Arc<CodeFile>; 2],
        toolchain: &Arc<Toolchain>,
        jobs: &Jobs,
    ) {
        let is_current = self.attempt.as_ref().is_some_and(|attempt| {
            let mut pairs = attempt.files.iter().zip(&files);
            pairs.all(|(then, now)| Arc::ptr_eq(then, now))
                && Arc::ptr_eq(&attempt.toolchain, toolchain)
        });
        if is_current {
            return;
        }

        let (wish, pair, tools) = (self.wish, files.clone(), Arc::clone(toolchain));
        let job = jobs.spawn(move |outbox| {
            let context = Context {
                toolchain: &tools,
                limits: &outbox.limits,
                observer: &|progress| {
                    if let Progress::Stage(stage) = progress {
                        outbox.send(Compared::Underway(stage));
                    }
                },
            };
            outbox.send(match Comparison::new(pair, wish, context) {
                Ok(comparison) => Compared::Done(Arc::new(comparison)),
                Err(problem) => Compared::Failed(Box::new(problem)),
            });
        });
        self.attempt = Some(Attempt {
            files,
            toolchain: Arc::clone(toolchain),
            job,
            state: Compared::Underway(String::new()),
        });
    }
}
