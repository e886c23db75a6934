//! `fatscope link --watch`.

use std::path::{Path, PathBuf};

use crossbeam_channel::select;

use super::OutputRequest;
use crate::api::Toolkit;
use crate::cli::inputs::{self, Gathered};
use crate::cli::link_args::LinkArgs;
use crate::cli::result::{CommandResult, Status, Stop};
use crate::cli::signals::Interrupt;
use crate::cli::{json, messages};
use crate::model::{Diagnostic, text};
use crate::workbench::{Event, Jobs, LiveLink, Origin};

pub(super) fn watch(
    gathered: Gathered,
    arguments: &LinkArgs,
    toolkit: &Toolkit,
    request: &OutputRequest,
    interrupt: &Interrupt,
) -> CommandResult {
    let (mut jobs, messages) = Jobs::new(toolkit.limits.timeout);
    let mut link = LiveLink::new(&jobs);
    link.follow(&gathered.set, &toolkit.toolchain, &mut jobs);
    let mut origin = Origin::new(&jobs);
    origin.follow(gathered.file.into_iter().chain(gathered.project_files));
    let complain = |mistake: Diagnostic| match request.json {
        true => json::print(&[mistake], json::link::Unlinked { linked: false }),
        false => {
            messages::report(&[mistake]);
            Ok(())
        }
    };
    loop {
        let deadlines = [link.deadline(), origin.deadline()];
        let deadline = deadlines.into_iter().flatten().min();
        let timer = deadline.map_or_else(crossbeam_channel::never, crossbeam_channel::at);
        let event = select! {
            recv(messages) -> message => message.ok().and_then(|message| message.into_event()),
            recv(interrupt.signals) -> _ => return Ok(Status::Done),
            recv(timer) -> _ => None,
        };
        if let Some(Event::Origin(notice)) = &event {
            origin.notice(*notice);
        }
        if origin.has_changed() {
            match inputs::gather(&arguments.inputs, &arguments.linking) {
                Ok(gathered) => {
                    link.follow(&gathered.set, &toolkit.toolchain, &mut jobs);
                    origin.follow(gathered.file.into_iter().chain(gathered.project_files));
                }
                Err(Stop::Problem(mistake)) => complain(*mistake)?,
                Err(stop) => return Err(stop),
            }
        }
        if let Some(Event::Link(event)) = event
            && link.handle(event)
        {
            let read: Vec<PathBuf> = link.watched_files().map(Path::to_owned).collect();
            if let Some(report) = link.latest() {
                request.deliver(report, &read, toolkit.context())?;
            } else if let Some(obstacle) = link.obstacle() {
                complain(obstacle.to_diagnostic())?;
            }
            messages::report(link.watch_warning().as_slice());
            let files = text::count(read.len(), "file");
            messages::status(
                messages::FAINT,
                "watching",
                format!(" {files} for changes; Ctrl-C stops\n"),
            );
        }
        link.tick(&mut jobs);
    }
}
