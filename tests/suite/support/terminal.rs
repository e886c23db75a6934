//! The real program in a pseudo-terminal.
//!
//! No wait depends on time. The workbench marks the end of each frame, shows a spinner while any work
//! is pending, and repaints on Ctrl-l, which proves that it has handled the keys sent before that.
//! Keys and waits let pending work end first, except `press_during_work` and `wait_during_work`.

use std::collections::VecDeque;
use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Instant;

use base64::prelude::*;
use portable_pty::{Child, CommandBuilder, MasterPty, PtySize};
use regex::Regex;

use super::{PATIENCE, PROGRAM, Project, wait_until};

pub const ESCAPE: &str = "\x1b[27u";

const SPINNER: [char; 4] = ['◐', '◓', '◑', '◒'];
const CTRL_L: &[u8] = b"\x0c";
const REPAINT: &[u8] = b"\x1b[1;1H\x1b[J";
const ALTERNATE_SCREEN: &[u8] = b"\x1b[?1049h";
const FRAME_START: &[u8] = b"\x1b[?2026h";
const FRAME_END: &[u8] = b"\x1b[?2026l";

pub struct Terminal {
    child: Process,
    master: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
    parser: vt100::Parser,
    sent: Vec<u8>,
    unparsed: VecDeque<u8>,
    is_in_frame: bool,
    /// Whether the screen may not yet show the effect of a key or a resize.
    has_unconfirmed_input: bool,
    /// A shell would take Ctrl-l for itself and draws no frames, so a wait there only looks at the text.
    is_shell: bool,
}

fn pty_size((cols, rows): (u16, u16)) -> PtySize {
    PtySize {
        rows,
        cols,
        ..PtySize::default()
    }
}

fn nonzero(value: u16) -> NonZeroU16 {
    NonZeroU16::new(value).unwrap()
}

impl Terminal {
    pub fn start(project: &Project, arguments: &str, size: (u16, u16)) -> Self {
        Self::start_with(project, arguments, size, &[])
    }

    pub fn start_with(
        project: &Project,
        arguments: &str,
        size: (u16, u16),
        variables: &[(&str, &str)],
    ) -> Self {
        let mut command = CommandBuilder::new(PROGRAM);
        command.args(shlex::split(arguments).unwrap());
        Self::of(command, project, size, variables)
    }

    /// With job control. The program is `$FATSCOPE`.
    pub fn in_a_shell(project: &Project, size: (u16, u16)) -> Self {
        let mut command = CommandBuilder::new("bash");
        command.args(["--norc", "-i"]);
        let mut terminal = Self::of(command, project, size, &[("FATSCOPE", PROGRAM)]);
        terminal.is_shell = true;
        terminal
    }

    fn of(
        mut command: CommandBuilder,
        project: &Project,
        size: (u16, u16),
        variables: &[(&str, &str)],
    ) -> Self {
        let pair = portable_pty::native_pty_system()
            .openpty(pty_size(size))
            .unwrap();
        command.cwd(project.path(""));
        command.env_clear();
        command.env("TERM", "xterm-256color");
        project
            .environment()
            .into_iter()
            .for_each(|(name, value)| command.env(name, value));
        variables
            .iter()
            .for_each(|(name, value)| command.env(name, value));

        let mut reader = pair.master.try_clone_reader().unwrap();
        let (sender, output) = mpsc::channel();
        std::thread::spawn(move || {
            let mut buffer = [0; 1 << 16];
            while let Ok(count @ 1..) = reader.read(&mut buffer) {
                if sender.send(buffer[..count].to_vec()).is_err() {
                    break;
                }
            }
        });
        Self {
            child: Process(pair.slave.spawn_command(command).unwrap()),
            keyboard: pair.master.take_writer().unwrap(),
            master: pair.master,
            output,
            sent: Vec::new(),
            unparsed: VecDeque::new(),
            is_in_frame: false,
            has_unconfirmed_input: false,
            is_shell: false,
            parser: vt100::Parser::new(nonzero(size.1), nonzero(size.0), 0),
        }
    }

    pub fn id(&self) -> u32 {
        self.child.0.process_id().unwrap()
    }

    pub fn screen(&self) -> &vt100::Screen {
        self.parser.screen()
    }

    pub fn text(&self) -> String {
        let rows = self.screen().rows(0, self.screen().size().1.get());
        rows.map(|row| row.trim_end().to_owned() + "\n").collect()
    }

    /// All that the program has written, escapes included.
    pub fn sent(&self) -> String {
        String::from_utf8_lossy(&self.sent).into_owned()
    }

    /// The last text that was sent to the clipboard.
    pub fn clipboard(&self) -> String {
        let sent = self.sent();
        let (_, rest) = sent.rsplit_once("\x1b]52;c;").unwrap();
        let encoded = rest.split('\x1b').next().unwrap();
        String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap()).unwrap()
    }

    /// Closes our end, as a terminal's window does, and waits for the program to end.
    pub fn close(mut self) {
        // Our reader holds it too, until it finds nobody to pass the next frame to.
        drop((self.master, self.keyboard, self.output));
        wait_until("the program to end", || self.child.0.try_wait().unwrap());
    }

    #[track_caller]
    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.wait_until_idle().press_during_work(keys)
    }

    pub fn press_during_work(&mut self, keys: &str) -> &mut Self {
        self.send(keys.as_bytes());
        self.has_unconfirmed_input = true;
        self
    }

    fn send(&mut self, bytes: &[u8]) {
        self.keyboard.write_all(bytes).unwrap();
        self.keyboard.flush().unwrap();
    }

    /// Sends a mouse button (0 is left, 65 the wheel going down) at the first place that shows `words`.
    pub fn point_at(&mut self, words: &str, button: u8) -> &mut Self {
        self.wait_for(words);
        let text = self.text();
        let (row, line) = text
            .lines()
            .enumerate()
            .find(|(_, line)| line.contains(words))
            .unwrap();
        let column = line[..line.find(words).unwrap()].chars().count();
        self.press(&format!("\x1b[<{button};{};{}M", column + 1, row + 1))
    }

    pub fn resize(&mut self, size: (u16, u16)) -> &mut Self {
        self.wait_until_idle().has_unconfirmed_input = true;
        self.parser.set_size(nonzero(size.1), nonzero(size.0));
        self.master.resize(pty_size(size)).unwrap();
        self
    }

    #[track_caller]
    pub fn wait_for(&mut self, words: &str) -> &mut Self {
        self.wait(&format!("`{words}`"), |text| text.contains(words))
    }

    #[track_caller]
    pub fn wait_while(&mut self, words: &str) -> &mut Self {
        self.wait(&format!("`{words}` to go"), |text| !text.contains(words))
    }

    #[track_caller]
    pub fn wait_until_idle(&mut self) -> &mut Self {
        self.wait("work to end", |_| true)
    }

    /// Waits for a screen that satisfies `is_done` and shows no pending work.
    #[track_caller]
    pub fn wait(&mut self, what: &str, is_done: impl Fn(&str) -> bool) -> &mut Self {
        let is_shell = self.is_shell;
        self.wait_for_frame(what, |text| {
            (is_shell || !text.contains(SPINNER)) && is_done(text)
        })
    }

    /// Stops at the first frame that shows `words`, whatever is still running.
    #[track_caller]
    pub fn wait_during_work(&mut self, words: &str) -> &mut Self {
        self.wait_for_frame(&format!("`{words}`"), |text| text.contains(words))
    }

    #[track_caller]
    fn wait_for_frame(&mut self, what: &str, is_done: impl Fn(&str) -> bool) -> &mut Self {
        let deadline = Instant::now() + PATIENCE;
        let mut awaits_repaint = false;
        loop {
            let is_workbench = self.screen().alternate_screen() && !self.is_shell;
            if is_workbench && std::mem::take(&mut self.has_unconfirmed_input) {
                self.send(CTRL_L);
                awaits_repaint = true;
            }
            let is_whole = !awaits_repaint && (!self.is_in_frame || self.is_shell);
            if is_whole && is_done(&self.text()) {
                return self;
            }
            match self.read_frame(deadline) {
                Ok(was_repainted) => awaits_repaint &= !was_repainted,
                Err(why) => panic!("gave up waiting for {what} ({why}):\n{}", self.text()),
            }
        }
    }

    /// Parses up to the end of a frame, or all that has come. Returns whether that held a repaint.
    fn read_frame(&mut self, deadline: Instant) -> Result<bool, RecvTimeoutError> {
        if self.unparsed.is_empty() {
            let left = deadline.checked_duration_since(Instant::now());
            let left = left.ok_or(RecvTimeoutError::Timeout)?;
            self.unparsed.extend(self.output.recv_timeout(left)?);
        }
        let start = self.sent.len();
        let mut was_repainted = false;
        while let Some(byte) = self.unparsed.pop_front() {
            self.sent.push(byte);
            was_repainted |= self.sent.ends_with(REPAINT);
            if self.sent.ends_with(FRAME_START) || self.sent.ends_with(ALTERNATE_SCREEN) {
                self.is_in_frame = true;
            } else if self.sent.ends_with(FRAME_END) {
                self.is_in_frame = false;
                break;
            }
        }
        self.parser.process(&self.sent[start..]);
        Ok(was_repainted)
    }

    /// The screen once no work is under way, with what varies between runs made constant.
    pub fn snapshot(&mut self) -> String {
        self.wait_until_idle();
        let time = Regex::new(r" +(✓ (?:linked|compiled) in) [\d.]+ m?s").unwrap();
        time.replace(&self.text(), "   $1 [time]").into_owned()
    }

    /// Waits for the program to end, and checks that it has given the terminal back.
    #[cfg(unix)]
    #[track_caller]
    pub fn finish(&mut self) -> u32 {
        let status =
            wait_until("the program to end", || self.child.0.try_wait().unwrap()).exit_code();
        let deadline = Instant::now() + PATIENCE;
        while self.read_frame(deadline).is_ok() {}
        let screen = self.screen();
        assert!(!screen.alternate_screen() && !screen.hide_cursor() && !screen.bracketed_paste());
        assert_eq!(screen.mouse_protocol_mode(), vt100::MouseProtocolMode::None);
        let modes = format!("{:?}", self.master.get_termios().unwrap().local_flags);
        assert!(
            modes.contains("ICANON") && modes.contains("ECHO "),
            "{modes}"
        );
        status
    }
}

struct Process(Box<dyn Child + Send + Sync>);

impl Drop for Process {
    fn drop(&mut self) {
        if let Ok(None) = self.0.try_wait() {
            let _ = self.0.kill();
        }
    }
}
