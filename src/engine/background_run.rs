//! Captures a command that has no terminal, and hands on its output as it comes.

use std::ffi::OsString;
use std::io::{self, PipeReader, Read};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::Duration;

use crossbeam_channel::Receiver;

use super::capture::{CaptureError, CapturedRun, capture_command};
use crate::model::CancelToken;
use crate::platform::{self, ProcessExit};

/// How often the output is handed on, and a request to stop is looked for.
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// A command that prints faster than this many reads in one interval has to wait.
const BUFFERED_READS: usize = 256;

/// Runs the command to its end, or until `stop` is cancelled. Both of its output streams go to
/// `on_output`.
pub(crate) fn capture_in_background(
    program: &OsString,
    arguments: &[OsString],
    stop: &CancelToken,
    on_output: &dyn Fn(Vec<u8>),
) -> Result<CapturedRun, CaptureError> {
    let (sender, output) = crossbeam_channel::bounded(BUFFERED_READS);
    let start = |command: &mut Command| {
        let (reader, writer) = io::pipe()?;
        command.stdin(Stdio::null());
        command.stdout(writer.try_clone()?).stderr(writer);
        let child = platform::start_in_background(command);
        // The pipe closes only once our own copies of its end are gone.
        command.stdout(Stdio::null()).stderr(Stdio::null());
        // This thread is not joined, because a daemon of the build may keep the pipe open.
        thread::spawn(move || read_pipe(reader, |bytes| sender.send(bytes).is_ok()));
        child
    };
    let wait = |child| wait_for(child, &output, stop, on_output);
    capture_command(program, arguments, start, wait)
}

fn read_pipe(mut pipe: PipeReader, send: impl Fn(Vec<u8>) -> bool) {
    let mut buffer = vec![0; 64 << 10];
    loop {
        match pipe.read(&mut buffer) {
            Ok(count @ 1..) if send(buffer[..count].to_vec()) => {}
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            _ => return,
        }
    }
}

fn wait_for(
    mut child: Child,
    output: &Receiver<Vec<u8>>,
    stop: &CancelToken,
    on_output: &dyn Fn(Vec<u8>),
) -> io::Result<ProcessExit> {
    loop {
        if stop.check().is_err() {
            platform::stop_in_background(&child);
        }
        let exit = platform::poll_exit(&mut child)?;
        // After the exit, this interval lets the last output arrive.
        thread::sleep(POLL_INTERVAL);
        let bytes: Vec<u8> = output
            .try_iter()
            .take(BUFFERED_READS + 2)
            .flatten()
            .collect();
        if !bytes.is_empty() {
            on_output(bytes);
        }
        if let Some(exit) = exit {
            return Ok(exit);
        }
    }
}
