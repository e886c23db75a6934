//! Rebuilds a link whenever its link set or its files change.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use super::jobs::{JobHandle, JobOutbox, JobSpawner};
use super::preview::{self, PreviewPartner, PreviewResult};
use super::watch::FileWatcher;
use crate::engine::{self, BuildOutput, BuildRequest, DeviceCode};
use crate::model::{Diagnostic, DiagnosticCode, NoPreview, PreviewMethod, name};
use crate::store::FileStamp;
use crate::toolkit::{ToolContext, ToolError, ToolProgress, Toolchain};

/// How long a kernel must stay selected before a worker is started for its preview.
const PREVIEW_DEBOUNCE: Duration = Duration::from_millis(150);

enum LinkEvent {
    Progress(ToolProgress),
    /// The linker succeeded, but the symbol checks or the other architectures are still running.
    /// Or, as the output of a compile, the chosen source before the rest of its link.
    Unchecked(BuildOutput),
    Preview(BuildOutput),
    Finished(Result<BuildOutput, ToolError>),
}

pub(crate) struct LiveLink {
    request: Option<(BuildRequest, Arc<Toolchain>)>,
    watcher: FileWatcher,
    run: Option<RunningBuild>,
    headers: HashMap<PathBuf, Vec<PathBuf>>,
    latest: Option<Result<Arc<BuildOutput>, ToolError>>,
    last_good: Option<Arc<BuildOutput>>,
    /// The last successful output before `last_good` whose code differed from it.
    previous: Option<Arc<BuildOutput>>,
    /// Whether `latest` is up to date with the link set and its files.
    is_current: bool,
    /// The displayed kernel, which is the one to preview.
    displayed_kernel: Option<String>,
    /// The source that the user has chosen, which a link compiles first.
    chosen_source: Option<PathBuf>,
    preview_warmup: Option<JobHandle<()>>,
    jobs: JobSpawner,
}

pub(crate) struct RunningBuild {
    job: JobHandle<LinkEvent>,
    pub started: Instant,
    pub stage: String,
    read: BTreeMap<PathBuf, FileStamp>,
    unchecked: Option<Arc<BuildOutput>>,
    preview_job: Option<JobHandle<PreviewResult>>,
    preview: Option<Arc<BuildOutput>>,
    /// Why the kernel in view has no preview, if it could be expected to have one.
    pub no_preview: Option<NoPreview>,
}

impl LiveLink {
    pub(super) fn new(jobs: &JobSpawner) -> Self {
        Self {
            request: None,
            watcher: FileWatcher::eager(jobs),
            run: None,

            headers: HashMap::new(),
            latest: None,
            last_good: None,
            previous: None,
            is_current: false,
            displayed_kernel: None,
            chosen_source: None,
            preview_warmup: None,
            jobs: jobs.clone(),
        }
    }

    /// Builds `request` from now on. An equivalent request does not restart the build.
    pub(super) fn follow(&mut self, request: &BuildRequest, toolchain: &Arc<Toolchain>) {
        let is_same = self.request.as_ref().is_some_and(|(old, old_tools)| {
            old.builds_like(request) && Arc::ptr_eq(old_tools, toolchain)
        });
        if !is_same {
            self.request = Some((request.clone(), Arc::clone(toolchain)));
            self.restart();
        }
    }

    pub fn restart(&mut self) {
        let Some((request, toolchain)) = self.request.clone() else {
            return;
        };
        self.cancel();
        self.watcher.reset();
        if request.set.enabled_inputs().next().is_none() {
            (self.latest, self.last_good) = (None, None);

            self.watcher.watch(BTreeMap::new());
            return;
        }
        let quiet_at = self.watcher.quiet_at();
        let started = Instant::now();
        let mut preview_job = None;
        let mut partner = None;
        let mut no_preview = None;
        if let Some(earlier) = self.last_good.clone().filter(|it| it.has_slow_source()) {
            if !earlier.request.as_written().builds_like(&request) {
                no_preview = Some(NoPreview::OtherOptions);
            } else if let Some(kernel) = self.displayed_kernel.clone() {
                let started = preview::start(&self.jobs, earlier, kernel, Arc::clone(&toolchain));
                (preview_job, partner) = Some(started).unzip();
            } else {
                no_preview = Some(NoPreview::NoKernel);
            }
        }
        let first_source = self.chosen_source.clone();
        let job = self.jobs.spawn(move |outbox| {
            let result = run(
                &request,
                first_source.as_deref(),
                partner,
                &toolchain,
                outbox,
            );
            // The link started before the debounce ended, so a further save can still cancel it.
            thread::sleep(quiet_at.saturating_duration_since(Instant::now()));
            outbox.send(LinkEvent::Finished(result));
        });
        self.run = Some(RunningBuild {
            job,
            started,
            stage: "reading the inputs".to_owned(),
            read: BTreeMap::new(),
            unchecked: None,
            preview_job,
            preview: None,
            no_preview,
        });
    }

    /// Drops all results, because the next request is for unrelated code.
    pub fn forget(&mut self) {
        self.cancel();
        (self.request, self.latest) = (None, None);
        (self.last_good, self.previous) = (None, None);
    }

    /// Sets the source to compile first. A first link that is under way starts again, with it.
    pub fn set_chosen_source(&mut self, source: Option<&Path>) {
        if self.chosen_source.as_deref() != source {
            self.chosen_source = source.map(Path::to_owned);
            if self.run.is_some() && self.last_good.is_none() {
                self.restart();
            }
        }
    }

    /// Sets the kernel to preview.
    pub fn set_displayed_kernel(&mut self, kernel: Option<&str>) {
        if self.displayed_kernel.as_deref() != kernel {
            (self.displayed_kernel, self.preview_warmup) = (kernel.map(str::to_owned), None);
        }
    }

    /// Starts a worker ahead of the next preview of the displayed kernel.
    pub fn prepare_preview(&mut self) {
        if self.preview_warmup.is_some() || self.is_busy() {
            return;
        }
        let earlier = self.last_good.clone().filter(|it| it.has_slow_source());
        if let Some((output, kernel)) = earlier.zip(self.displayed_kernel.clone())
            && let Some((_, toolchain)) = self.request.clone()
        {
            self.preview_warmup = Some(self.jobs.spawn(move |outbox| {
                // The delay avoids starting a worker for every kernel that the user scrolls past.
                thread::sleep(PREVIEW_DEBOUNCE);
                if outbox.limits.cancel.check().is_ok()
                    && let Ok(subject) = output.preview_subject(&kernel)
                {
                    subject.keep_ready(ToolContext::quiet(&toolchain, &outbox.limits));
                }
            }));
        }
    }

    /// Stops the running link. The next change starts another.
    pub fn cancel(&mut self) {
        self.is_current = false;
        self.preview_warmup = None;
        let unchecked = self.run.take().and_then(|run| run.unchecked);
        self.keep_if_linked(unchecked);
    }

    /// Keeps the code of one architecture on screen when the links for the others fail or stop.
    fn keep_if_linked(&mut self, early: Option<Arc<BuildOutput>>) {
        if let Some(output) = early.filter(|output| !output.arch_verdicts.is_empty()) {
            self.replace_last_good(&output);
        }
    }

    fn replace_last_good(&mut self, output: &Arc<BuildOutput>) {
        let differs = |earlier: &Arc<BuildOutput>| {
            let both = earlier.product.as_ref().zip(output.product.as_ref());
            both.is_none_or(|(old, new)| {
                old.ptx != new.ptx
                    || !DeviceCode::of_result(old).has_same_code(&DeviceCode::of_result(new))
            })
        };
        let earlier = self.last_good.replace(Arc::clone(output));
        self.previous = earlier.filter(differs).or(self.previous.take());
    }

    /// Returns whether a link has finished.
    pub(super) fn receive(&mut self) -> bool {
        if self.watcher.receive() {
            self.cancel();
        }
        while let Some(run) = &mut self.run
            && let Some(result) = run.preview_job.as_ref().and_then(JobHandle::take)
        {
            match result {
                Ok(output) => run.preview = Some(output),
                Err(reason) => run.no_preview = Some(reason),
            }
        }
        while let Some(run) = &mut self.run
            && let Some(event) = run.job.take()
        {
            match event {
                LinkEvent::Progress(progress) => self.follow_progress(progress),
                LinkEvent::Unchecked(output) => {
                    run.unchecked = Some(Arc::new(output));
                    run.preview_job = None;
                    run.preview = None;
                    run.no_preview = None;
                }
                LinkEvent::Preview(output) => run.preview = Some(Arc::new(output)),
                LinkEvent::Finished(result) => return self.finish(result),
            }
        }
        false
    }

    fn follow_progress(&mut self, progress: ToolProgress) {
        let Some(run) = &mut self.run else {
            return;
        };
        match progress {
            ToolProgress::Stage(stage) => run.stage = stage,
            ToolProgress::Ptx(..) => {}
            ToolProgress::Headers(source, headers) => drop(self.headers.insert(source, headers)),
            ToolProgress::Read(stamps) => {
                for (path, stamp) in &stamps {
                    // If two sources read one header at different times, the earlier stamp is kept.
                    run.read.entry(path.clone()).or_insert(*stamp);
                }
                // The files of the previous run stay watched until this run ends.
                if self.watcher.watch_also(stamps) {
                    self.cancel();
                }
            }
        }
    }

    fn finish(&mut self, result: Result<BuildOutput, ToolError>) -> bool {
        let Some(run) = self.run.take() else {
            return false;
        };

        // A run that could not start may have read nothing, so the earlier files stay watched.
        let has_changed = match &result {
            Ok(_) => self.watcher.watch(run.read),
            Err(_) => self.watcher.watch_also(run.read.into_iter().collect()),
        };
        // A result from files that changed while it was made is never shown.
        if has_changed {
            return false;
        }
        let result = result.map(|mut output| {
            output.elapsed = run.started.elapsed();
            Arc::new(output)
        });
        if let (Ok(output), Some((_, toolchain))) = (&result, &self.request) {
            output.prepare_next(toolchain);
        }
        match &result {
            Ok(output) if output.is_successful() => self.replace_last_good(output),
            _ => self.keep_if_linked(run.unchecked),
        }
        self.latest = Some(result);
        self.is_current = true;
        true
    }

    /// Returns when [`Self::tick`] next has something to do.
    pub(super) fn deadline(&self) -> Option<Instant> {
        self.watcher.deadline()
    }

    pub(super) fn tick(&mut self) {
        if self.watcher.has_settled() {
            self.restart();
        }
    }

    pub fn running(&self) -> Option<&RunningBuild> {
        self.run.as_ref()
    }

    /// Returns whether a link is running or about to start.
    pub fn is_busy(&self) -> bool {
        self.run.is_some() || self.watcher.is_waiting()
    }

    pub fn is_current(&self) -> bool {
        self.is_current
    }

    /// Returns the last output that finished, whether it succeeded or not.
    pub fn latest(&self) -> Option<&Arc<BuildOutput>> {
        self.latest.as_ref()?.as_ref().ok()
    }

    /// Returns the error that kept the last link from starting.
    pub fn start_error(&self) -> Option<&ToolError> {
        self.latest.as_ref()?.as_ref().err()
    }

    /// Returns the output to display, which may be unchecked: see [`Self::is_checking`].
    pub fn last_good(&self) -> Option<&Arc<BuildOutput>> {
        let unchecked = self.run.as_ref().and_then(|run| run.unchecked.as_ref());
        unchecked.or(self.preview()).or(self.last_good.as_ref())
    }

    /// Returns the preview while nvcc is running, if it is of the displayed kernel.
    pub fn preview(&self) -> Option<&Arc<BuildOutput>> {
        let output = self.run.as_ref()?.preview.as_ref()?;
        let kernel = &output.preview.as_ref()?.kernel;
        let displayed = self.displayed_kernel.as_ref()?;
        (kernel == displayed || name::demangle(kernel) == name::demangle(displayed))
            .then_some(output)
    }

    /// Returns the words that mark the displayed code, if it is not yet the real result.
    pub fn preview_banner(&self) -> Option<&'static str> {
        let method = match &self.run.as_ref()?.unchecked {
            Some(output) => output.is_compile().then_some(PreviewMethod::Unlinked)?,
            None => self.preview()?.preview.as_ref()?.method,
        };
        Some(match method {
            PreviewMethod::Nvrtc => " preview: by NVRTC, until nvcc's code replaces it ",
            PreviewMethod::Excerpt => " preview: compiled alone, until the whole source is ",
            PreviewMethod::OneEntry => " preview: assembled alone, until the whole source is ",
            PreviewMethod::Unlinked => " preview: not linked yet, while other sources compile ",
        })
    }

    /// Returns the output that the displayed one is compared with.
    pub fn previous(&self) -> Option<&Arc<BuildOutput>> {
        if self.is_checking() {
            self.last_good.as_ref()
        } else {
            self.previous.as_ref()
        }
    }

    pub fn is_checking(&self) -> bool {
        self.preview().is_some() || self.run.as_ref().is_some_and(|run| run.unchecked.is_some())
    }

    /// Returns whether `last_good` is out of date with the link set and its files.
    pub fn is_stale(&self) -> bool {
        let latest_is_good = self.latest().is_some_and(|output| output.is_successful());
        self.last_good.is_some() && !self.is_checking() && !(self.is_current && latest_is_good)
    }

    pub fn headers_of(&self, source: &Path) -> &[PathBuf] {
        self.headers.get(source).map_or(&[], Vec::as_slice)
    }

    pub fn watched_files(&self) -> impl Iterator<Item = &Path> {
        self.watcher.existing_files()
    }

    pub fn watch_warning(&self) -> Option<Diagnostic> {
        let reason = self.watcher.polling_reason()?;
        let message =
            format!("the system cannot report file changes ({reason}), so files are polled");
        let help = "raise fs.inotify.max_user_watches and max_user_instances for quicker re-links";
        Some(Diagnostic::warning(DiagnosticCode::CannotWatch, message).help(help))
    }
}

/// Runs one build. `partner` is the preview that runs beside it.
fn run(
    request: &BuildRequest,
    first_source: Option<&Path>,
    partner: Option<PreviewPartner>,
    toolchain: &Toolchain,
    outbox: &JobOutbox<LinkEvent>,
) -> Result<BuildOutput, ToolError> {
    let context = ToolContext {
        toolchain,
        limits: &outbox.limits,
        observer: &|progress| match (progress, &partner) {
            (ToolProgress::Ptx(source, ptx), Some(partner)) => partner.offer_ptx(source, ptx),
            (progress, _) => outbox.send(LinkEvent::Progress(progress)),
        },
    };
    let send_early = |early: BuildOutput| match &partner {
        // After a save, the other sources' functions stay in the list.
        Some(partner) if early.is_compile() => {
            if let Some(preview) = partner.of_unlinked(&early) {
                outbox.send(LinkEvent::Preview(preview));
            }
        }
        _ => outbox.send(LinkEvent::Unchecked(early)),
    };
    let mut output = engine::build_with_verdict(request, first_source, context, &send_early)?;
    if let Some(partner) = &partner {
        partner.check(&mut output);
    }
    Ok(output)
}
