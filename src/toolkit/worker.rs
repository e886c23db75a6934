//! Where NVIDIA's libraries are called: in a fresh child that is this program again, or, in a
//! program that has not allowed that, on a thread of this process.
//!
//! nvJitLink can crash or hang, on a damaged input and also after an earlier link on the same
//! thread, and it reports some errors on standard error alone. A message to or from a child is one
//! line of JSON followed by raw attachments.

use std::ffi::OsString;
use std::io::{self, BufRead, Read, Write};
use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;
use std::thread;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::child::{self, Running};
use super::foreign::Loaded;
use super::{Limits, ToolError, driver, nvfatbin, nvjitlink, nvrtc, spares};
use crate::platform::{self, NAMES};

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
    /// Only loads this library.
    Load(OsString),
}

impl Request {
    fn warmth(&self) -> String {
        match self {
            Self::Compile(request) => request.warmth(),
            _ => String::new(),
        }
    }

    fn library(&self) -> Option<&Path> {
        match self {
            Self::Link(request) => Some(request.library.as_ref()),
            Self::Compile(request) => Some(request.library.as_ref()),
            _ => None,
        }
    }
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
    /// A request that is not answered, and that the real one follows.
    #[serde(default)]
    is_warm_up: bool,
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
        // The parent need not wait while our memory is freed.
        platform::close_outputs();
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

/// Has `count` workers for this library wait, each having handled `warm_up`.
pub(super) fn keep_ready(tool: String, library: &Path, warm_up: &Request, count: usize) {
    let warmth = warm_up.warmth();
    if let Ok(warm_up) = encode_head(warm_up, &[], true)
        && is_enabled()
    {
        let library = library.to_owned();
        spares::order(spares::Order {
            tool,
            library,
            warm_up,
            warmth,
            count,
        });
    }
}

pub(super) fn answer(body: impl Serialize, output: Vec<u8>) -> Handled {
    let body = serde_json::to_value(body).map_err(|error| error.to_string())?;
    Ok((body, output))
}

fn handle(request: &Request, attachments: &[&[u8]], is_warm_up: bool) -> Handled {
    match request {
        Request::Link(request) => nvjitlink::link_here(request, attachments),
        Request::Compile(request) => nvrtc::compile_here(request, is_warm_up),
        Request::Load(library) => Loaded::open(library).and_then(|_| answer((), Vec::new())),
        Request::Pack(request) => nvfatbin::pack_here(request, attachments),
        Request::Driver(request) => driver::handle_here(request, attachments),
    }
}

/// A new thread each time: the state that one link leaves on its thread can crash the next.
fn call_thread(request: &Request, attachments: &[&[u8]]) -> io::Result<Handled> {
    thread::scope(|scope| {
        let builder = thread::Builder::new().stack_size(STACK_SIZE);
        let thread = builder.spawn_scoped(scope, || handle(request, attachments, false))?;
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
    limits.cancel.check()?;
    let head = encode_head(request, attachments, false).map_err(ToolError::start(tool))?;
    let message = [&[head.as_slice()], attachments].concat();
    let spare = request
        .library()
        .and_then(|library| spares::take(library, request.warmth()));
    let mut worker = spare.map_or_else(|| Running::start(tool, command(tool)), Ok)?;
    let (stdout, stderr) = worker.exchange(&message, limits)?;
    let Ok((reply, mut parts)) = read_message::<Result<Value, String>>(&mut stdout.as_slice())
    else {
        return Err(child::crash(tool, worker.wait()?, stderr));
    };
    thread::spawn(move || worker.wait());
    let output = parts.pop().unwrap_or_default();
    Ok((reply.body.map(|body| (body, output)), stderr))
}

/// The tool's name is there for `ps` to show.
pub(super) fn command(tool: &str) -> Command {
    let mut command = platform::own_program();
    command.args([ARGUMENT, tool]);
    // A cached result comes without its log, and lazy loading would count towards a launch's time.
    command.env("CUDA_CACHE_DISABLE", "1");
    command.env("CUDA_MODULE_LOADING", "EAGER");
    if let Some(list) = std::env::var_os(NAMES.library_path) {
        let folders = std::env::split_paths(&list).filter(|folder| !holds_driver_stub(folder));
        command.env(
            NAMES.library_path,
            std::env::join_paths(folders).unwrap_or_default(),
        );
    }
    command
}

/// A toolkit's stub has the name that is tried first, and would hide the real driver.
fn holds_driver_stub(folder: &Path) -> bool {
    let is_versioned = folder.join(NAMES.driver).with_added_extension("1").exists();
    folder.join(NAMES.driver).exists() && (folder.ends_with("stubs") || !is_versioned)
}

fn serve() -> io::Result<()> {
    let mut channel = platform::claim_stdout()?;
    loop {
        let (request, attachments) = read_message::<Request>(&mut io::stdin().lock())?;
        let attachments: Vec<&[u8]> = attachments.iter().map(Vec::as_slice).collect();
        let (body, output) = match handle(&request.body, &attachments, request.is_warm_up) {
            _ if request.is_warm_up => continue,
            Ok((body, output)) => (Ok(body), output),
            Err(why) => (Err(why), Vec::new()),
        };
        channel.write_all(&encode_head(&body, &[&output], false)?)?;
        return channel.write_all(&output);
    }
}

fn encode_head(
    body: impl Serialize,
    attachments: &[&[u8]],
    is_warm_up: bool,
) -> io::Result<Vec<u8>> {
    let attachment_sizes = attachments.iter().map(|bytes| bytes.len()).collect();
    let mut line = serde_json::to_vec(&Envelope {
        body,
        attachment_sizes,
        is_warm_up,
    })?;
    line.push(b'\n');
    Ok(line)
}

fn read_message<T: DeserializeOwned>(
    stream: &mut impl BufRead,
) -> io::Result<(Envelope<T>, Vec<Vec<u8>>)> {
    let mut line = Vec::new();
    stream.read_until(b'\n', &mut line)?;
    let envelope: Envelope<T> = serde_json::from_slice(&line)?;
    let mut attachments = Vec::new();
    for &size in &envelope.attachment_sizes {
        let mut bytes = Vec::new();
        if stream.take(size as u64).read_to_end(&mut bytes)? < size {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        attachments.push(bytes);
    }
    Ok((envelope, attachments))
}
