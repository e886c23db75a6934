//! `fatscope link --watch`.

use std::sync::Arc;

use crossbeam_channel::{at, never, select};

use super::OutputRequest;
use crate::api::Toolkit;
use crate::cli::link_args::LinkArgs;
use crate::cli::result::{CommandResult, CommandStatus, EarlyExit};
use crate::cli::signals::InterruptListener;
use crate::cli::{json, messages};
use crate::engine::BuildRequest;
use crate::engine::inputs::ResolvedInputs;
use crate::live::{JobSpawner, LinkSession};
use crate::model::{Diagnostic, text};
use crate::project::LinkOverrides;

pub(super) fn watch(
    inputs: (ResolvedInputs, BuildRequest),
    arguments: &LinkArgs,
    toolkit: &Toolkit,
    request: &OutputRequest,
    interrupt: &InterruptListener,
) -> CommandResult {
    let (jobs, wakes) = JobSpawner::new(toolkit.limits.timeout);
    let choice = toolkit.toolchain.choice().clone();
    let toolchain = Arc::clone(&toolkit.toolchain);
    // No overrides are passed, because the request already includes the command line's options.
    let mut session = LinkSession::new(&jobs, choice, Some(toolchain), LinkOverrides::default());
    session.prefers_whole_program = false;
    follow(&mut session, inputs);
    let report_error = |error: Diagnostic| match request.json {
        true => json::print_field(&[error], "linked", false),
        false => {
            messages::report(&[error]);
            Ok(())
        }
    };
    loop {
        let timer = session.deadline().map_or_else(never, at);
        select! {
            recv(wakes) -> _ => {}
            recv(interrupt.signals) -> _ => return Ok(CommandStatus::Success),
            recv(timer) -> _ => {}
        }
        if session.origin_has_changed() {
            match arguments.resolve() {
                Ok(inputs) => follow(&mut session, inputs),
                Err(EarlyExit::Problem(error)) => report_error(*error)?,
                Err(stop) => return Err(stop),
            }
        }
        if session.receive() {
            let link = session.link();
            if let Some(output) = link.latest() {
                request.deliver(output, toolkit.context())?;
            } else if let Some(obstacle) = link.start_error() {
                report_error(obstacle.to_diagnostic())?;
            }
            messages::report(link.watch_warning().as_slice());
            let files = text::count(link.watched_files().count(), "file");
            let details = format!(" {files} for changes; Ctrl-C stops\n");
            messages::status(messages::FAINT, "watching", details);
        }
        session.keep_linked(None);
    }
}

fn follow(session: &mut LinkSession, (resolved, request): (ResolvedInputs, BuildRequest)) {
    let inputs = request.set.inputs.clone();
    *session.set_mut() = request.set;
    session.keep_linked(Some(inputs));
    session.watch_origin(resolved.origin_files);
}
