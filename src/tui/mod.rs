//! The workbench's face: drawing and keys. It decides nothing that a subcommand would also need.

mod app;
mod dialog;
mod draw;
mod editor;
mod keys;
mod mouse;
mod target;
mod terminal;
mod theme;

use std::io;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, select};

use crate::platform::signal::{CONTINUE, INTERRUPT, SUSPEND};
use crate::workbench::{Start, Workbench};
use app::{App, Request};
use terminal::Screen;

/// How often a spinner and an elapsed time are drawn. With neither on screen, nothing wakes us.
const ANIMATION: Duration = Duration::from_millis(100);

/// Runs until the user quits or `signals` yields.
pub(crate) fn run(
    start: Start,
    greeting: Option<String>,
    signals: &Receiver<i32>,
) -> io::Result<()> {
    let (mut workbench, wakes) = Workbench::new(start);
    greeting
        .into_iter()
        .for_each(|words| workbench.inform(words));
    let mut app = App::new(workbench);
    // Dropped before `app`, so that the terminal is back while the jobs wind down.
    let mut screen = Screen::open()?;
    let continued = continuations()?;
    loop {
        screen.draw(&mut app)?;
        let animation = app.is_animated().then(|| Instant::now() + ANIMATION);
        let deadline = app.workbench.deadline().into_iter().chain(animation).min();
        let timer = deadline.map_or_else(crossbeam_channel::never, crossbeam_channel::at);
        select! {
            recv(screen.input()) -> batch => {
                for event in batch.map_err(io::Error::other)?? {
                    app.handle(event);
                    app.settle();
                }
                if let Some(request) = app.request.take() {
                    let was_editing = matches!(request, Request::Edit(_));
                    fulfil(request, &mut screen, &mut app.workbench)?;
                    // A Ctrl-C that was meant for the editor reached us too.
                    if was_editing && signals.try_iter().any(|signal| signal != INTERRUPT) {
                        return Ok(());
                    }
                }
                screen.resume_input();
            }
            recv(wakes) -> _ => app.workbench.receive(),
            // Whoever stopped us may have drawn on the terminal, and changed its modes.
            recv(continued) -> _ => screen.lend(|| ())?,
            recv(signals) -> _ => return Ok(()),
            recv(timer) -> _ => {}
        }
        if app.wants_quit {
            return Ok(());
        }
        app.settle();
    }
}

fn fulfil(request: Request, screen: &mut Screen, workbench: &mut Workbench) -> io::Result<()> {
    match request {
        Request::Suspend => screen.lend(|| signal_hook::low_level::raise(SUSPEND))?,
        Request::Copy(text) => screen.copy(&text),
        Request::Edit(location) => {
            if let Err(why) = screen.lend(|| editor::open(&location))? {
                workbench.complain(why);
            }
            Ok(())
        }
    }
}

/// Yields each time that this process goes on after having been stopped.
fn continuations() -> io::Result<Receiver<i32>> {
    let mut incoming = signal_hook::iterator::Signals::new([CONTINUE])?;
    let (sender, continued) = crossbeam_channel::unbounded();
    std::thread::spawn(move || {
        incoming
            .forever()
            .try_for_each(|signal| sender.send(signal))
    });
    Ok(continued)
}
