//! Calls NVIDIA's libraries in a worker, which is a fresh child process of this program. A program
//! that has not enabled workers uses a thread instead.
//!
//! nvJitLink can crash or hang, on a damaged input and also after an earlier link on the same
//! thread, and it reports some errors on standard error alone. A message to or from a child is one
//! line of JSON followed by raw attachments.

use std::io::{self, BufRead, Read};
use std::path::Path;
use std::sync::OnceLock;
use std::thread;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::child::{self, RunningChild};
use super::worker_command::command;
use super::{ToolError, ToolLimits, warm_workers};

/// NVIDIA's compilers recurse deeply, and expect at least a main thread's stack.
const STACK_SIZE: usize = 64 << 20;

#[derive(PartialEq, Eq)]
pub(super) enum WorkerSide {
    Parent,
    Worker,
}

/// The side that this process is on. It is unset in a program that has not called `serve::enable`.
pub(super) static WORKER_SIDE: OnceLock<WorkerSide> = OnceLock::new();

/// A call into one of NVIDIA's libraries. `serve` lists all tasks.
pub(super) trait WorkerTask: Serialize + DeserializeOwned + Sync {
    const NAME: &'static str;

    fn execute(&self, attachments: &[&[u8]], is_warm_up: bool) -> TaskResult;

    /// Returns the library that a warm worker may have loaded for this task.
    fn library(&self) -> Option<&Path> {
        None
    }

    /// Identifies the precompiled headers that this task uses. Empty means none.
    fn prelude_key(&self) -> String {
        String::new()
    }
}

/// A task's JSON response and binary output, or the reason why its library could not be loaded.
pub(super) type TaskResult = Result<(Value, Vec<u8>), String>;

pub(super) struct WorkerResponse<T> {
    pub body: T,
    pub output: Vec<u8>,
    /// The worker's standard error. It is empty if the task ran on a thread.
    pub stderr: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct MessageHeader<T> {
    pub body: T,
    attachment_sizes: Vec<usize>,
    /// A warm-up request gets no response, and the real request follows it.
    #[serde(default)]
    pub is_warm_up: bool,
}

/// Returns true if tasks run in child processes.
pub(crate) fn is_enabled() -> bool {
    WORKER_SIDE.get() == Some(&WorkerSide::Parent)
}

/// Returns true if this process continues after a task, and so must free the task's resources.
pub(super) fn must_clean_up() -> bool {
    WORKER_SIDE.get() != Some(&WorkerSide::Worker)
}

pub(super) fn call<T: DeserializeOwned>(
    tool: &str,
    request: &impl WorkerTask,
    attachments: &[&[u8]],
    limits: &ToolLimits,
) -> Result<WorkerResponse<T>, ToolError> {
    let (result, stderr) = if is_enabled() {
        call_child(tool, request, attachments, limits)?
    } else {
        let result = call_thread(request, attachments).map_err(ToolError::start(tool))?;
        (result, String::new())
    };
    let tool = || tool.to_owned();
    let cannot_load = |why| ToolError::Load { tool: tool(), why };
    let (body, output) = result.map_err(cannot_load)?;
    Ok(WorkerResponse {
        body: serde_json::from_value(body).map_err(|error| cannot_load(error.to_string()))?,
        output,
        stderr,
    })
}

/// Keeps `count` workers ready for this library, each of which has already run `warm_up`.
pub(super) fn keep_ready(tool: String, library: &Path, warm_up: &impl WorkerTask, count: usize) {
    if is_enabled()
        && let Ok(message) = encode_header(named(warm_up), &[], true)
    {
        warm_workers::prestart(warm_workers::WarmUpRequest {
            tool: tool.clone(),
            command: Box::new(move || command(&tool)),
            library: library.to_owned(),
            warm_up: message,
            prelude_key: warm_up.prelude_key(),
            count,
        });
    }
}

pub(super) fn response(body: impl Serialize, output: Vec<u8>) -> TaskResult {
    let body = serde_json::to_value(body).map_err(|error| error.to_string())?;
    Ok((body, output))
}

fn named<T: WorkerTask>(task: &T) -> (&str, &T) {
    (T::NAME, task)
}

/// Runs a task on a new thread, because the thread-local state of one link can crash the next.
fn call_thread(request: &impl WorkerTask, attachments: &[&[u8]]) -> io::Result<TaskResult> {
    thread::scope(|scope| {
        let builder = thread::Builder::new().stack_size(STACK_SIZE);
        let thread = builder.spawn_scoped(scope, || request.execute(attachments, false))?;
        let panicked = |_| Err("it lacks a required function".to_owned());
        Ok(thread.join().unwrap_or_else(panicked))
    })
}

fn call_child(
    tool: &str,
    request: &impl WorkerTask,
    attachments: &[&[u8]],
    limits: &ToolLimits,
) -> Result<(TaskResult, String), ToolError> {
    let _permit = child::ChildPermit::take(limits)?;
    let head = encode_header(named(request), attachments, false).map_err(ToolError::start(tool))?;
    let message = [&[head.as_slice()], attachments].concat();
    let library = request.library();
    let spare = library.and_then(|library| warm_workers::take(library, request.prelude_key()));
    let mut worker = spare.map_or_else(|| RunningChild::start(tool, command(tool)), Ok)?;
    let (stdout, stderr) = worker.exchange(&message, limits)?;
    let Ok((reply, mut parts)) = read_message::<Result<Value, String>>(&mut stdout.as_slice())
    else {
        return Err(child::crash(tool, worker.wait()?, stderr));
    };
    thread::spawn(move || worker.wait());
    let output = parts.pop().unwrap_or_default();
    Ok((reply.body.map(|body| (body, output)), stderr))
}

pub(super) fn encode_header(
    body: impl Serialize,
    attachments: &[&[u8]],
    is_warm_up: bool,
) -> io::Result<Vec<u8>> {
    let attachment_sizes = attachments.iter().map(|bytes| bytes.len()).collect();
    let mut line = serde_json::to_vec(&MessageHeader {
        body,
        attachment_sizes,
        is_warm_up,
    })?;
    line.push(b'\n');
    Ok(line)
}

pub(super) fn read_message<T: DeserializeOwned>(
    stream: &mut impl BufRead,
) -> io::Result<(MessageHeader<T>, Vec<Vec<u8>>)> {
    let mut line = Vec::new();
    stream.read_until(b'\n', &mut line)?;
    let envelope: MessageHeader<T> = serde_json::from_slice(&line)?;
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
