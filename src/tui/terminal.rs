//! Takes over the terminal, and restores it on every way out.

use std::io::{self, BufWriter, Stdout};
use std::mem::ManuallyDrop;
use std::thread;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};
use crossterm::clipboard::CopyToClipboard;
use crossterm::event::{
    self, DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste, EnableMouseCapture,
    Event, KeyCode, KeyEvent, KeyModifiers,
};
use crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute, queue, style::Print};
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;

use super::theme::{BACKGROUND_QUERY, BackgroundReader, TerminalPalette, ThemeChoice};
use crate::platform::{NAMES, TerminationSignal, signal};

/// Enables reports of clicks and the wheel. crossterm's command would also report every pointer move.
const ENABLE_MOUSE: &str = "\x1b[?1000h\x1b[?1006h";

const REPAINT_KEY: Event = Event::Key(KeyEvent::new(KeyCode::Char('l'), KeyModifiers::CONTROL));

/// The maximum number of pending events that are handled before the next frame.
const MAX_BATCH: usize = 64;
/// The timeout for pending events. With a zero timeout, crossterm would not check for them.
const POLL_TIMEOUT: Duration = Duration::from_micros(100);

/// The time to wait for a signal that was sent together with SIGCONT.
const SIGNAL_DELAY: Duration = Duration::from_millis(100);

pub(super) struct TerminalScreen {
    /// The terminal is never dropped, because its destructor prints and so panics if it has been closed.
    terminal: ManuallyDrop<Terminal<CrosstermBackend<BufWriter<Stdout>>>>,
    input: Receiver<io::Result<Vec<Event>>>,
    resume: Sender<()>,
    palette: TerminalPalette,
    background: BackgroundReader,
    needs_repaint: bool,
    stops: Receiver<TerminationSignal>,
    /// Whether a signal asked the process to exit while the shell had the terminal.
    is_abandoned: bool,
}

impl TerminalScreen {
    pub fn open(theme: ThemeChoice, stops: &Receiver<TerminationSignal>) -> io::Result<Self> {
        let report_panic = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            leave();
            report_panic(panic);
            // The process exits, or the screen would wait forever for the job that panicked.
            std::process::exit(101);
        }));
        let (batches, input) = crossbeam_channel::bounded(1);
        let (resume, resumed) = crossbeam_channel::bounded(1);
        let screen = Self {
            terminal: ManuallyDrop::new(new_terminal()?),
            input,
            resume,
            stops: stops.clone(),
            is_abandoned: false,
            needs_repaint: false,
            palette: TerminalPalette::new(theme),
            background: BackgroundReader::default(),
        };
        enter()?;
        if screen.palette.wants_background() {
            execute!(io::stdout(), Print(BACKGROUND_QUERY))?;
        }
        // The reader pauses between batches, so that it takes no keys that are meant for the shell.
        thread::spawn(
            move || while batches.send(read_batch()).is_ok() && resumed.recv().is_ok() {},
        );
        Ok(screen)
    }

    /// Returns the channel of input batches. Call [`Self::resume_input`] after each batch.
    pub fn input(&self) -> &Receiver<io::Result<Vec<Event>>> {
        &self.input
    }

    /// Removes the terminal's answer about its background from a batch, and Ctrl-l, which makes the
    /// next frame a full repaint.
    pub fn accept(&mut self, mut batch: Vec<Event>) -> Vec<Event> {
        if let Some(colour) = self.background.take_from(&mut batch) {
            self.palette.set_background(colour);
        }
        self.needs_repaint |= batch.contains(&REPAINT_KEY);
        batch.retain(|event| *event != REPAINT_KEY);
        batch
    }

    pub fn resume_input(&self) {
        let _ = self.resume.send(());
    }

    pub fn draw(&mut self, draw: impl FnOnce(&mut ratatui::Frame)) -> io::Result<()> {
        if self.is_abandoned {
            return Ok(());
        }
        let needs_repaint = std::mem::take(&mut self.needs_repaint);
        if needs_repaint {
            *self.terminal = new_terminal()?;
        }
        // A terminal that supports synchronized updates never shows half a frame.
        let output = self.terminal.backend_mut();
        queue!(output, terminal::BeginSynchronizedUpdate)?;
        if needs_repaint {
            let erase = terminal::Clear(terminal::ClearType::FromCursorDown);
            queue!(output, cursor::MoveTo(0, 0), erase)?;
        }
        self.terminal.draw(|frame| {
            draw(frame);
            self.palette.apply(frame.buffer_mut());
        })?;
        execute!(self.terminal.backend_mut(), terminal::EndSynchronizedUpdate)
    }

    /// Restores the terminal while `other` runs, and then takes it over again.
    pub fn release_while<T>(&mut self, other: impl FnOnce() -> T) -> io::Result<T> {
        if self.await_foreground()? {
            leave();
        }
        let result = other();
        if self.await_foreground()? {
            enter()?;
            *self.terminal = new_terminal()?;
        }
        Ok(result)
    }

    /// Waits until the process is in the foreground, and suspends it again after `bg`. Returns
    /// false after `kill %1`, when the terminal must be left alone.
    fn await_foreground(&mut self) -> io::Result<bool> {
        while !self.is_abandoned && signal::is_in_background() {
            thread::sleep(SIGNAL_DELAY);
            self.is_abandoned = !self.stops.is_empty();
            if !self.is_abandoned && signal::is_in_background() {
                signal::suspend()?;
            }
        }
        Ok(!self.is_abandoned)
    }

    /// Copies text through the terminal, which also works over SSH. The terminal may silently refuse.
    pub fn copy(&self, text: &str) -> io::Result<()> {
        execute!(io::stdout(), CopyToClipboard::to_clipboard_from(text))
    }
}

impl Drop for TerminalScreen {
    fn drop(&mut self) {
        if !self.is_abandoned {
            leave();
        }
    }
}

fn new_terminal() -> io::Result<Terminal<CrosstermBackend<BufWriter<Stdout>>>> {
    let output = BufWriter::with_capacity(64 << 10, io::stdout());
    Terminal::new(CrosstermBackend::new(output))
}

fn read_batch() -> io::Result<Vec<Event>> {
    let mut batch = vec![event::read()?];
    while batch.len() < MAX_BATCH && event::poll(POLL_TIMEOUT)? {
        batch.push(event::read()?);
    }
    Ok(batch)
}

fn enter() -> io::Result<()> {
    terminal::enable_raw_mode()?;
    let clear = terminal::Clear(terminal::ClearType::All);
    execute!(io::stdout(), EnterAlternateScreen, clear)?;
    match NAMES.has_console_records {
        true => execute!(io::stdout(), EnableMouseCapture),
        false => execute!(io::stdout(), Print(ENABLE_MOUSE), EnableBracketedPaste),
    }
}

/// Restores the terminal. Errors are ignored, because they mean that the terminal is gone.
fn leave() {
    let _ = execute!(
        io::stdout(),
        DisableBracketedPaste,
        DisableMouseCapture,
        LeaveAlternateScreen,
        cursor::Show
    );
    let _ = terminal::disable_raw_mode();
}
