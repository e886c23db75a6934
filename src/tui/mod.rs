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

use crate::platform::{Stop, signal};
use crate::recording::{Entry, Recording};
use crate::workbench::job_list::JobList;
use crate::workbench::{Start, Workbench};
use app::{App, Request};
use job_list::{JobScreen, Wish};
use terminal::Screen;

/// The interval between redraws while a spinner or an elapsed time is visible. Otherwise no timer runs.
const ANIMATION: Duration = Duration::from_millis(100);

/// Runs the workbench until the user quits or a signal arrives.
pub(crate) fn run(
    start: Start,
    greeting: Option<String>,
    signals: &Receiver<Stop>,
) -> io::Result<()> {
    let (mut app, wakes) = begin(start, greeting);
    // The screen is dropped before `app`, so that the terminal is restored while the jobs shut down.
    let mut screen = Screen::open(signals)?;
    let continued = signal::continuations()?;
    drive(&mut screen, &mut app, &wakes, &continued, signals)
}

/// Shows the jobs of a recording. `open` returns the workbench's inputs for a job, or an error message.
pub(crate) fn run_recording(
    recording: Recording,
    open: &dyn Fn(&Recording, &Entry) -> Result<Start, String>,
    signals: &Receiver<Stop>,
) -> io::Result<()> {
    let mut jobs = JobScreen::new(JobList::new(recording));
    let mut screen = Screen::open(signals)?;
    let continued = signal::continuations()?;
    loop {
        screen.draw(|frame| jobs.draw(frame))?;
        let timer = jobs.list.deadline().map_or_else(never, at);
        let mut wish = None;
        select! {
            recv(screen.input()) -> batch => {
                let events = screen.accept(batch.map_err(io::Error::other)??);
                wish = events.into_iter().find_map(|event| jobs.handle(event));
                match wish {
                    Some(Wish::Quit) => return Ok(()),
                    Some(Wish::Suspend) => screen.lend(signal::suspend)??,
                    _ => {}
                }
                screen.resume_input();
            }
            recv(continued) -> _ => screen.lend(|| ())?,
            recv(signals) -> _ => return Ok(()),
            recv(timer) -> _ => {}
        }
        if let (Some(Wish::Open), Some(entry)) = (wish, jobs.list.selected()) {
            match open(jobs.list.recording().0, entry) {
                Ok(start) => {
                    let greeting = "q goes back to the recording".to_owned();
                    let (mut app, wakes) = begin(start, Some(greeting));
                    app.is_in_recording = true;
                    drive(&mut screen, &mut app, &wakes, &continued, signals)?;
                    if !app.wants_quit {
                        return Ok(());
                    }
                    screen.resume_input();
                }
                Err(why) => jobs.complaint = Some(why),
            }
        }
        jobs.list.refresh();
    }
}

fn begin(start: Start, greeting: Option<String>) -> (App, Receiver<()>) {
    let (mut workbench, wakes) = Workbench::new(start);
    if let Some(greeting) = greeting {
        workbench.inform(greeting);
    }
    (App::new(workbench), wakes)
}

/// Runs the event loop of one workbench.
fn drive(
    screen: &mut Screen,
    app: &mut App,
    wakes: &Receiver<()>,
    continued: &Receiver<()>,
    signals: &Receiver<Stop>,
) -> io::Result<()> {
    loop {
        screen.draw(|frame| draw::frame(frame, app))?;
        let animation = app.workbench.activity().map(|_| Instant::now() + ANIMATION);
        let deadline = app.workbench.deadline().into_iter().chain(animation).min();
        let timer = deadline.map_or_else(never, at);
        select! {
            recv(screen.input()) -> batch => {
                for event in screen.accept(batch.map_err(io::Error::other)??) {
                    app.handle(event);
                    app.settle();
                }
                if let Some(request) = app.request.take() {
                    let was_editing = matches!(request, Request::Edit(_));
                    fulfil(request, screen, &mut app.workbench)?;
                    // A Ctrl-C that was meant for the editor reached us too.
                    if was_editing && signals.try_iter().any(|stop| stop != Stop::Interrupt) {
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
            recv(continued) -> _ => screen.lend(|| ())?,
            recv(signals) -> _ => return Ok(()),
            recv(timer) -> _ => {}
        }
        app.settle();
    }
}

fn fulfil(request: Request, screen: &mut Screen, workbench: &mut Workbench) -> io::Result<()> {
    match request {
        Request::Suspend => screen.lend(signal::suspend)?,
        Request::Copy(text) => screen.copy(&text),
        Request::Edit(location) => {
            if let Err(why) = screen.lend(|| editor::open(&location))? {
                workbench.complain(why);
            }
            Ok(())
        }
    }
}
