//! Finds the programs of a captured command whose work was not seen, and why.

use std::collections::HashMap;
use std::path::Path;

use crate::explain::capture::UnseenReason;
use crate::format::host;
use crate::model::capture::{CommandCapture, ProcessKind};
use crate::model::capture_roles::ProcessRole;
use crate::store;

/// The clients whose work is done by a process that they do not start.
const REMOTE_RUNNERS: [&str; 6] = ["sccache", "distcc", "docker", "podman", "ssh", "srun"];

pub(super) fn unseen_work(capture: &CommandCapture) -> Vec<(usize, UnseenReason)> {
    let mut has_children = vec![false; capture.processes.len()];
    for parent in capture.processes.iter().filter_map(|it| it.parent) {
        has_children[parent] = true;
    }
    let counts = capture.step_counts();
    let has_seen_steps = counts.compiles + counts.device_links + counts.host_links > 0;
    let mut static_programs = HashMap::new();
    let mut unseen = Vec::new();
    for (index, process) in capture.processes.iter().enumerate() {
        let name = process.name();
        let caller = capture
            .lineage(index)
            .find(|it| it.kind == ProcessKind::Program);
        let reason = match process.kind {
            ProcessKind::Fork | ProcessKind::NotStarted => continue,
            _ if matches!(name, "bazel" | "bazelisk") && !has_seen_steps => UnseenReason::Bazel,
            // A static program hands the variables on, so its children are seen.
            _ if has_children[index] => continue,
            _ if REMOTE_RUNNERS.contains(&name) => UnseenReason::OtherHost,
            ProcessKind::Program => continue,
            _ if caller.is_some_and(|it| it.name() == "fatscope") => UnseenReason::InnerCapture,
            ProcessKind::Unseen => {
                let search_path = caller.and_then(|it| it.variable("PATH"));
                let is_static = static_programs
                    .entry((&process.program, &process.directory))
                    .or_insert_with(|| {
                        is_static(&process.program, &process.directory, search_path)
                    });
                match (*is_static, process.role()) {
                    (true, ProcessRole::HostLinker) => UnseenReason::StaticLinker,
                    (true, _) => UnseenReason::StaticProgram,
                    (false, _) if index == 0 || capture.has_lost_records => continue,
                    (false, _) => UnseenReason::ClearedEnvironment,
                }
            }
        };
        unseen.push((index, reason));
    }
    unseen
}

fn is_static(program: &Path, directory: &Path, search_path: Option<&str>) -> bool {
    let search_path = search_path
        .map(Into::into)
        .or_else(|| std::env::var_os("PATH"));
    let directory = std::path::absolute(directory.join(".")).unwrap_or_default();
    let path = which::which_in(program, search_path, directory);
    let start = path
        .ok()
        .and_then(|path| store::read_start(&path, 4096).ok());
    start.is_some_and(|start| host::lacks_interpreter(&start))
}
