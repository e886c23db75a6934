//! Where NVIDIA's libraries are called: in a fresh child that is this program again, or, in a
//! program that has not allowed that, on a thread of this process.
//!
//! nvJitLink can crash or hang, on a damaged input and also after an earlier link on the same
//! thread, and it reports some errors on standard error alone. A message to or from a child is one
//! line of JSON followed by raw attachments.

use std::io::{self, Read, Write};
use std::process::Command;
use std::sync::OnceLock;
use std::thread;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Limits, ToolError, child, driver, nvfatbin, nvjitlink, nvrtc};
use crate::platform;

/// The hidden first argument that makes the program a worker.
const ARGUMENT: &str = "--internal-fatscope-worker";
/// NVIDIA's compilers recurse deeply, and expect at least a main thread's stack.
const STACK_SIZE: usize = 64 << 20;

#[derive(PartialEq, Eq)]
enum Role {
    Parent,
    Worker,
}

/// Unset in a program that has not called [`enable`].
static ROLE: OnceLock<Role> = OnceLock::new();

#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    Link(nvjitlink::Request),
    Compile(nvrtc::Request),
    Pack(nvfatbin::Request),
    Driver(driver::Request),
}

/// What a library said and made, or why it could not be loaded.
pub(super) type Handled = Result<(Value, Vec<u8>), String>;

pub(super) struct Answer<T> {
    pub body: T,
    pub output: Vec<u8>,
    /// Always empty without a child.
    pub stderr: String,
}

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    body: T,
    attachment_sizes: Vec<usize>,
}

/// In a worker, answers its request and ends the process. Otherwise, allows workers.
pub(crate) fn enable() {
    let first = std::env::args_os().nth(1);
    if first.is_none_or(|first| first != ARGUMENT) {
        ROLE.get_or_init(|| Role::Parent);
        return;
    }
    ROLE.get_or_init(|| Role::Worker);
    let served = serve().inspect_err(|error| eprintln!("fatscope worker: {error}"));
    // SAFETY: neither call takes live data. Exit handlers are skipped because the driver's would
    // wait for an endless kernel, so what kernels have printed is flushed by hand.
    unsafe {
        libc::fflush(std::ptr::null_mut());
        libc::_exit(served.is_err().into())
    }
}

/// Whether calls are made in children.
pub(crate) fn is_enabled() -> bool {
    ROLE.get() == Some(&Role::Parent)
}

/// Whether this process goes on after a call, and so has to free what the call took.
pub(super) fn must_clean_up() -> bool {
    ROLE.get() != Some(&Role::Worker)
}

pub(super) fn call<T: DeserializeOwned>(
    tool: &str,
    request: &Request,
    attachments: &[&[u8]],
    limits: &Limits,
) -> Result<Answer<T>, ToolError> {
    let (handled, stderr) = if is_enabled() {
        call_child(tool, request, attachments, limits)?
    } else {
        let handled = call_thread(request, attachments).map_err(ToolError::start(tool))?;
        (handled, String::new())
    };
    let cannot_load = |why| ToolError::Load {
        tool: tool.to_owned(),
        why,
    };
    let (body, output) = handled.map_err(cannot_load)?;
    Ok(Answer {
        body: serde_json::from_value(body).map_err(|error| cannot_load(error.to_string()))?,
        output,
        stderr,
    })
}

pub(super) fn answer(body: impl Serialize, output: Vec<u8>) -> Handled {
    let body = serde_json::to_value(body).map_err(|error| error.to_string())?;
    Ok((body, output))
}

fn handle(request: &Request, attachments: &[&[u8]]) -> Handled {
    match request {
        Request::Link(request) => nvjitlink::link_here(request, attachments),
        Request::Compile(request) => nvrtc::compile_here(request),
        Request::Pack(request) => nvfatbin::pack_here(request, attachments),
        Request::Driver(request) => driver::handle_here(request, attachments),
    }
}

/// A new thread each time: the state that one link leaves on its thread can crash the next.
fn call_thread(request: &Request, attachments: &[&[u8]]) -> io::Result<Handled> {
    thread::scope(|scope| {
        let builder = thread::Builder::new().stack_size(STACK_SIZE);
        let thread = builder.spawn_scoped(scope, || handle(request, attachments))?;
        let panicked = |_| Err("it lacks a function that is needed".to_owned());
        Ok(thread.join().unwrap_or_else(panicked))
    })
}

fn call_child(
    tool: &str,
    request: &Request,
    attachments: &[&[u8]],
    limits: &Limits,
) -> Result<(Handled, String), ToolError> {
    let head = encode_head(request, attachments).map_err(ToolError::start(tool))?;
    let message = [&[head.as_slice()], attachments].concat();
    let output = child::run(tool, command(tool), &message, limits)?;
    let decoded = decode::<Result<Value, String>>(&output.stdout);
    match decoded.filter(|_| output.status.success()) {
        Some((body, parts)) => Ok((body.map(|body| (body, parts.concat())), output.stderr)),
        None => Err(output.into_crash(tool)),
    }
}

/// The tool's name is there for `ps` to show.
fn command(tool: &str) -> Command {
    let mut command = platform::own_program();
    command.args([ARGUMENT, tool]);
    // A cached result comes without its log, and lazy loading would count towards a launch's time.
    command.env("CUDA_CACHE_DISABLE", "1");
    command.env("CUDA_MODULE_LOADING", "EAGER");
    command
}

fn serve() -> io::Result<()> {
    let mut channel = platform::claim_stdout()?;
    let mut message = Vec::new();
    io::stdin().read_to_end(&mut message)?;
    let (request, attachments) = decode(&message).ok_or(io::ErrorKind::InvalidData)?;
    let (body, output) = match handle(&request, &attachments) {
        Ok((body, output)) => (Ok(body), output),
        Err(why) => (Err(why), Vec::new()),
    };
    channel.write_all(&encode_head(&body, &[&output])?)?;
    channel.write_all(&output)
}

fn encode_head(body: impl Serialize, attachments: &[&[u8]]) -> io::Result<Vec<u8>> {
    let attachment_sizes = attachments.iter().map(|bytes| bytes.len()).collect();
    let mut line = serde_json::to_vec(&Envelope {
        body,
        attachment_sizes,
    })?;
    line.push(b'\n');
    Ok(line)
}

fn decode<T: DeserializeOwned>(message: &[u8]) -> Option<(T, Vec<&[u8]>)> {
    let (line, mut rest) = message.split_at(memchr::memchr(b'\n', message)? + 1);
    let envelope: Envelope<T> = serde_json::from_slice(line).ok()?;
    let sizes = envelope.attachment_sizes.into_iter();
    let attachments = sizes
        .map(|size| rest.split_off(..size))
        .collect::<Option<_>>()?;
    Some((envelope.body, attachments))
}
