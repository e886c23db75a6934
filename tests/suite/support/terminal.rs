//! The real program in a pseudo-terminal.

use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use base64::prelude::*;
use portable_pty::{Child, CommandBuilder, MasterPty, PtySize};
use regex::Regex;

use super::{PATIENCE, PROGRAM, Project, wait_until};

pub const ESCAPE: &str = "\x1b[27u";

pub struct Terminal {
    child: Process,
    master: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
    parser: vt100::Parser,
    sent: Vec<u8>,
    awaits_answer: bool,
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
        Self::of(command, project, size, &[("FATSCOPE", PROGRAM)])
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
            awaits_answer: false,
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

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self.keyboard.flush().unwrap();
        self.awaits_answer = true;
        self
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
    pub fn wait(&mut self, what: &str, is_done: impl Fn(&str) -> bool) -> &mut Self {
        let deadline = Instant::now() + PATIENCE;
        // A frame can arrive in pieces, so the screen counts only once it has come to rest.
        loop {
            while let Some(bytes) = self.next_output() {
                self.parser.process(&bytes);
                self.sent.extend(bytes);
            }
            if is_done(&self.text()) {
                return self;
            }
            assert!(
                Instant::now() < deadline,
                "gave up waiting for {what}:\n{}",
                self.text()
            );
        }
    }

    /// On a busy machine, the silence after a key is not yet rest.
    fn next_output(&mut self) -> Option<Vec<u8>> {
        let silence = match std::mem::take(&mut self.awaits_answer) {
            true => Duration::from_secs(2),
            false => Duration::from_millis(30),
        };
        self.output.recv_timeout(silence).ok()
    }

    /// The screen once no work is under way, with what varies between runs made constant.
    pub fn snapshot(&mut self) -> String {
        self.wait("work to end", |text| !text.contains(['◐', '◓', '◑', '◒']));
        let time = Regex::new(r" +(✓ linked in) [\d.]+ m?s").unwrap();
        time.replace(&self.text(), "   $1 [time]").into_owned()
    }

    /// Waits for the program to end, and checks that it has given the terminal back.
    #[cfg(unix)]
    #[track_caller]
    pub fn finish(&mut self) -> u32 {
        let status =
            wait_until("the program to end", || self.child.0.try_wait().unwrap()).exit_code();
        self.wait("the last output", |_| true);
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
