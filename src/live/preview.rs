//! Previews the kernel in view in a job of its own, for which the real build never waits.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use crossbeam_channel::{Receiver, Sender};

use super::jobs::{JobHandle, JobOutbox, JobSpawner};
use crate::engine::BuildOutput;
use crate::model::NoPreview;
use crate::toolkit::{ToolContext, ToolLimits, Toolchain};

pub(super) type PreviewResult = Result<Arc<BuildOutput>, NoPreview>;

/// The real build's side of a preview.
pub(super) struct PreviewPartner {
    task: Arc<PreviewTask>,
    /// Takes each source with its PTX. Dropping it tells the preview that no more will come.
    ptx: Sender<(PathBuf, String)>,
}

struct PreviewTask {
    earlier: Arc<BuildOutput>,
    kernel: String,
    started: Instant,
    shown: OnceLock<Arc<BuildOutput>>,
}

/// Starts to preview a kernel of the earlier output. The job may send a reason, and later a preview.
pub(super) fn start(
    jobs: &JobSpawner,
    earlier: Arc<BuildOutput>,
    kernel: String,
    toolchain: Arc<Toolchain>,
) -> (JobHandle<PreviewResult>, PreviewPartner) {
    let task = Arc::new(PreviewTask {
        earlier,
        kernel,
        started: Instant::now(),
        shown: OnceLock::new(),
    });
    let (ptx, incoming) = crossbeam_channel::unbounded();
    let own = Arc::clone(&task);
    let job = jobs.spawn(move |outbox| own.run(&toolchain, &incoming, outbox));
    (job, PreviewPartner { task, ptx })
}

impl PreviewTask {
    fn run(
        &self,
        toolchain: &Toolchain,
        incoming: &Receiver<(PathBuf, String)>,
        outbox: &JobOutbox<PreviewResult>,
    ) {
        let limits = ToolLimits {
            needs_permit: false,
            ..outbox.limits.clone()
        };
        let context = ToolContext::quiet(toolchain, &limits);
        let subject = match self.earlier.preview_subject(&self.kernel) {
            Ok(subject) => subject,
            Err(reason) => return outbox.send(Err(reason)),
        };
        let output_of = |preview| {
            let output = self.earlier.with_preview(preview, self.started.elapsed());
            let output = Arc::new(output.ok_or(NoPreview::Failed)?);
            Ok(Arc::clone(self.shown.get_or_init(|| output)))
        };
        match subject.preview(context).and_then(output_of) {
            Ok(output) => return outbox.send(Ok(output)),
            Err(reason) => outbox.send(Err(reason)),
        }
        if let Some((_, ptx)) = incoming.iter().find(|(path, _)| path == subject.source())
            && let Some(preview) = subject.with_one_entry(ptx, context)
        {
            outbox.send(output_of(preview));
        }
    }
}

impl PreviewPartner {
    pub fn offer_ptx(&self, source: PathBuf, ptx: String) {
        // A preview that has already ended needs none.
        let _ = self.ptx.send((source, ptx));
    }

    /// Returns the kernel in view as a source has it, whose link is still to come.
    pub fn of_unlinked(&self, unlinked: &BuildOutput) -> Option<BuildOutput> {
        let task = &self.task;
        let preview = task.earlier.unlinked_preview(unlinked, &task.kernel)?;
        task.earlier.with_preview(preview, task.started.elapsed())
    }

    /// Verifies the preview, if there has been one by now.
    pub fn check(&self, output: &mut BuildOutput) {
        if let Some(preview) = self.task.shown.get() {
            output.check_preview(preview);
        }
    }
}
