//! The main loop of a worker process, which reads a task, runs it and responds.

use std::io::{self, Write};

use serde_json::Value;

use super::worker::{self, TaskResult, WORKER_SIDE, WorkerSide, WorkerTask};
use super::worker_command::ARGUMENT;
use super::{driver, nvfatbin, nvjitlink, nvrtc};
use crate::platform;

type Runner = fn(Value, &[&[u8]], bool) -> TaskResult;

const TASKS: [(&str, Runner); 8] = [
    runner::<nvjitlink::NvJitLinkTask>(),
    runner::<nvjitlink::LoadLibraryTask>(),
    runner::<nvrtc::NvrtcTask>(),
    runner::<nvfatbin::NvFatbinTask>(),
    runner::<driver::DescribeDriver>(),
    runner::<driver::link::DriverLinkTask>(),
    runner::<driver::load::LoadModuleTask>(),
    runner::<driver::launch::LaunchTask>(),
];

const fn runner<T: WorkerTask>() -> (&'static str, Runner) {
    (T::NAME, |task, attachments, is_warm_up| {
        let task: T = serde_json::from_value(task).map_err(|error| error.to_string())?;
        task.execute(attachments, is_warm_up)
    })
}

/// In a worker process, serves the request and exits. Otherwise, enables worker processes.
pub(crate) fn enable() {
    let first = std::env::args_os().nth(1);
    if first.is_none_or(|first| first != ARGUMENT) {
        WORKER_SIDE.get_or_init(|| WorkerSide::Parent);
        return;
    }
    WORKER_SIDE.get_or_init(|| WorkerSide::Worker);
    let served = platform::with_large_stack(serve);
    if let Err(error) = &served {
        eprintln!("fatscope worker: {error}");
    }
    platform::exit_immediately(served.is_err().into())
}

fn serve() -> io::Result<()> {
    let mut channel = platform::claim_stdout()?;
    loop {
        let (request, attachments) = worker::read_message(&mut io::stdin().lock())?;
        let attachments: Vec<&[u8]> = attachments.iter().map(Vec::as_slice).collect();
        let (name, task): (String, Value) = request.body;
        let known = TASKS.iter().find(|(known, _)| *known == name);
        let (_, run) = known.ok_or_else(|| io::Error::other(format!("unknown task {name}")))?;
        let (body, output) = match run(task, &attachments, request.is_warm_up) {
            _ if request.is_warm_up => continue,
            Ok((body, output)) => (Ok(body), output),
            Err(why) => (Err(why), Vec::new()),
        };
        channel.write_all(&worker::encode_header(&body, &[&output], false)?)?;
        return channel.write_all(&output);
    }
}
