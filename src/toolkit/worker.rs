//! This program as its own child: the one place where NVIDIA's libraries are loaded.
//!
//! nvJitLink can crash or hang, on a damaged input and also after an earlier link in the same
//! process, and it reports some errors on standard error alone. So each request gets a fresh
//! process. A message is one line of JSON followed by raw attachments.

use std::io::{self, Read, Write};
use std::process::{Command, ExitCode};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Limits, ToolError, child, nvjitlink, nvrtc, platform};

/// The hidden first argument that makes the program a worker.
pub(crate) const ARGUMENT: &str = "--internal-worker";

#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    Link(nvjitlink::Request),
    Compile(nvrtc::Request),
}

/// What a library said and made. `Err` in its place means that it could not be loaded.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Reply {
    /// The call that returned an error, if one did.
    pub refusal: Option<Refusal>,
    pub error_log: String,
    pub info_log: String,
    #[serde(skip)]
    pub stderr: String,
    #[serde(skip)]
    pub output: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Refusal {
    pub stage: Stage,
    pub status: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Stage {
    Options,
    /// With the input's index.
    Input(usize),
    Work,
}

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    body: T,
    attachment_sizes: Vec<usize>,
}

pub(super) fn command(tool: &str) -> Result<Command, ToolError> {
    let mut command = platform::own_program().map_err(ToolError::start(tool))?;
    command.arg(ARGUMENT);
    Ok(command)
}

/// The parent's side.
pub(super) fn call(
    tool: &str,
    command: Command,
    request: &Request,
    attachments: &[&[u8]],
    limits: &Limits,
) -> Result<Reply, ToolError> {
    let head = encode_head(request, attachments).map_err(ToolError::start(tool))?;
    let message = [&[head.as_slice()], attachments].concat();
    let output = child::run(tool, command, &message, limits)?;
    let decoded = decode::<Result<Reply, String>>(&output.stdout);
    match decoded.filter(|_| output.status.success()) {
        Some((Ok(mut reply), attachments)) => {
            reply.output = attachments.concat();
            reply.stderr = output.stderr;
            Ok(reply)
        }
        Some((Err(why), _)) => Err(ToolError::Load {
            tool: tool.to_owned(),
            why,
        }),
        None => Err(output.into_crash(tool)),
    }
}

/// The child's side: answers one request.
pub(crate) fn serve() -> ExitCode {
    match answer() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("fatscope worker: {error}");
            ExitCode::FAILURE
        }
    }
}

fn answer() -> io::Result<()> {
    let mut channel = platform::claim_stdout()?;
    let mut message = Vec::new();
    io::stdin().read_to_end(&mut message)?;
    let (request, attachments) = decode(&message).ok_or(io::ErrorKind::InvalidData)?;
    let reply = match request {
        Request::Link(request) => nvjitlink::link_here(&request, &attachments),
        Request::Compile(request) => nvrtc::compile_here(&request),
    };
    let output = reply.as_ref().map_or(&[][..], |reply| &reply.output);
    channel.write_all(&encode_head(&reply, &[output])?)?;
    channel.write_all(output)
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

/// Strings for C, which keep their array of pointers alive with them.
pub(super) struct CStrings {
    _strings: Vec<std::ffi::CString>,
    pointers: Vec<*const std::ffi::c_char>,
}

impl CStrings {
    pub fn new<'a>(texts: impl IntoIterator<Item = &'a String>) -> Self {
        let without_nuls = |text: &String| std::ffi::CString::new(text.replace('\0', " "));
        let strings: Vec<_> = texts.into_iter().flat_map(without_nuls).collect();
        Self {
            pointers: strings.iter().map(|string| string.as_ptr()).collect(),
            _strings: strings,
        }
    }

    pub fn pointers(&self) -> &[*const std::ffi::c_char] {
        &self.pointers
    }
}

/// Loads a library for the rest of the process: NVIDIA's do not all survive being unloaded.
pub(super) fn load(path: &std::ffi::OsStr) -> Result<&'static libloading::Library, String> {
    // SAFETY: this runs the library's initializers. It is one of NVIDIA's, from a toolkit that the
    // user installed or named, and the worst that it can do here is crash a worker.
    match unsafe { libloading::Library::new(path) } {
        Ok(library) => Ok(Box::leak(Box::new(library))),
        Err(error) => {
            let cause = std::error::Error::source(&error).map(ToString::to_string);
            Err(cause.unwrap_or_else(|| error.to_string()))
        }
    }
}
