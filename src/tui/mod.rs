//! The terminal interface of the workbench: drawing and keys. It has no logic that a subcommand
//! would also need.

mod app;
mod dialog;
mod draw;
mod editor;
mod job_list;
mod keys;
mod mouse;
mod target;
mod terminal;
mod theme;

use std::io;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, at, never, select};

use crate::platform::{TerminationSignal, signal};
use crate::recording::{JobEntry, Recording};
use crate::workbench::job_list::JobList;
use crate::workbench::{StartupOptions, Workbench};
use app::{TerminalRequest, TuiApp};
use job_list::{JobListRequest, JobScreen};
use terminal::TerminalScreen;

pub(crate) use theme::ThemeChoice;

/// The interval between redraws while a spinner or an elapsed time is visible. Otherwise no timer runs.
const ANIMATION_INTERVAL: Duration = Duration::from_millis(100);

/// Runs the workbench until the user quits or a signal arrives.
pub(crate) fn run(
    start: StartupOptions,
    greeting: Option<String>,
    theme: ThemeChoice,
    signals: &Receiver<TerminationSignal>,
) -> io::Result<()> {
    let (mut app, wakes) = start_app(start, greeting);
    // The screen is dropped before `app`, so that the terminal is restored while the jobs shut down.
    let mut screen = TerminalScreen::open(theme, signals)?;
    let continued = signal::resume_events()?;
    event_loop(&mut screen, &mut app, &wakes, &continued, signals)
}

/// Shows the jobs of a recording. `open` returns the workbench's inputs for a job, or an error message.
pub(crate) fn run_recording(
    recording: Recording,
    open: &dyn Fn(&Recording, &JobEntry) -> Result<StartupOptions, String>,
    theme: ThemeChoice,
    signals: &Receiver<TerminationSignal>,
) -> io::Result<()> {
    let mut jobs = JobScreen::new(JobList::new(recording));
    let mut screen = TerminalScreen::open(theme, signals)?;
    let continued = signal::resume_events()?;
    loop {
        screen.draw(|frame| jobs.draw(frame))?;
        let timer = jobs.list.deadline().map_or_else(never, at);
        let mut request = None;
        select! {
            recv(screen.input()) -> batch => {
                let events = screen.accept(batch.map_err(io::Error::other)??);
                request = events.into_iter().find_map(|event| jobs.handle(event));
                match request {
                    Some(JobListRequest::Quit) => return Ok(()),
                    Some(JobListRequest::Suspend) => screen.release_while(signal::suspend)??,
                    _ => {}
                }
                screen.resume_input();
            }
            recv(continued) -> _ => screen.release_while(|| ())?,
            recv(signals) -> _ => return Ok(()),
            recv(timer) -> _ => {}
        }
        if let (Some(JobListRequest::Open), Some(entry)) = (request, jobs.list.selected()) {
            match open(jobs.list.recording().0, entry) {
                Ok(mut start) => {
                    start.kernel = jobs.list.selected_kernel().map(str::to_owned);
                    let greeting = "q goes back to the recording".to_owned();
                    let (mut app, wakes) = start_app(start, Some(greeting));
                    app.is_in_recording = true;
                    event_loop(&mut screen, &mut app, &wakes, &continued, signals)?;
                    if !app.wants_quit {
                        return Ok(());
                    }
                    screen.resume_input();
                }
                Err(message) => jobs.error = Some(message),
            }
        }
        jobs.list.refresh();
    }
}

fn start_app(start: StartupOptions, greeting: Option<String>) -> (TuiApp, Receiver<()>) {
    let (mut workbench, wakes) = Workbench::new(start);
    if let Some(greeting) = greeting {
        workbench.show_message(greeting);
    }
    (TuiApp::new(workbench), wakes)
}

/// Runs the event loop of one workbench.
fn event_loop(
    screen: &mut TerminalScreen,
    app: &mut TuiApp,
    wakes: &Receiver<()>,
    continued: &Receiver<()>,
    signals: &Receiver<TerminationSignal>,
) -> io::Result<()> {
    loop {
        screen.draw(|frame| draw::frame(frame, app))?;
        let animation = app
            .workbench
            .activity()
            .map(|_| Instant::now() + ANIMATION_INTERVAL);
        let deadline = app.workbench.deadline().into_iter().chain(animation).min();
        let timer = deadline.map_or_else(never, at);
        select! {
            recv(screen.input()) -> batch => {
                for event in screen.accept(batch.map_err(io::Error::other)??) {
                    app.handle(event);
                    app.settle();
                }
                if let Some(request) = app.request.take() {
                    let was_editing = matches!(request, TerminalRequest::Edit(_));
                    handle_request(request, screen, &mut app.workbench)?;
                    // A Ctrl-C that was meant for the editor reached us too.
                    if was_editing && signals.try_iter().any(|stop| stop != TerminationSignal::Interrupt) {
                        return Ok(());
                    }
                }
                // Input that is typed after `q` belongs to the shell.
                if app.wants_quit {
                    return Ok(());
                }
                screen.resume_input();
            }
            recv(wakes) -> _ => app.workbench.receive(),
            // While the process was stopped, another one may have drawn on the terminal or changed its modes.
            recv(continued) -> _ => screen.release_while(|| ())?,
            recv(signals) -> _ => return Ok(()),
            recv(timer) -> _ => {}
        }
        app.settle();
    }
}

fn handle_request(
    request: TerminalRequest,
    screen: &mut TerminalScreen,
    workbench: &mut Workbench,
) -> io::Result<()> {
    match request {
        TerminalRequest::Suspend => screen.release_while(signal::suspend)?,
        TerminalRequest::Copy(text) => screen.copy(&text),
        TerminalRequest::Edit(location) => {
            if let Err(message) = screen.release_while(|| editor::open(&location))? {
                workbench.show_error(message);
            }
            Ok(())
        }
    }
}
