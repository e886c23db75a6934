//! Looking at the processes of a running program, on Linux.

use std::fs;
use std::process::Command;

use super::Run;
use super::wait_until;

/// The ids of a process's children, less the one that looks for a GPU.
pub fn children_of(parent: u32) -> Vec<u32> {
    let tasks = fs::read_dir(format!("/proc/{parent}/task"))
        .into_iter()
        .flatten()
        .flatten();
    let lists: String = tasks
        .filter_map(|task| fs::read_to_string(task.path().join("children")).ok())
        .collect();
    lists
        .split_whitespace()
        .filter(|id| {
            let words =
                |id: &dyn std::fmt::Display| fs::read_to_string(format!("/proc/{id}/cmdline")).ok();
            // Until it has started, a child has the words of its parent.
            words(id).is_some_and(|own| {
                !own.is_empty() && !own.contains("the driver") && Some(own) != words(&parent)
            })
        })
        .filter_map(|id| id.parse().ok())
        .collect()
}

/// A line of the kernel's account of a process, such as `VmRSS`, without its unit.
pub fn process_status(process: u32, field: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix(&format!("{field}:")))?;
    line.split_whitespace().next().map(str::to_owned)
}

/// The clock ticks for which a process has computed.
pub fn ticks_of(process: u32) -> u64 {
    let figures = fs::read_to_string(format!("/proc/{process}/stat")).unwrap_or_default();
    let times = figures.split(' ').skip(13).take(2);
    times.map(|ticks| ticks.parse::<u64>().unwrap()).sum()
}

/// The child that is at work, as opposed to those that wait for some.
pub fn busy_child_of(parent: u32) -> u32 {
    wait_until("a busy worker", || {
        children_of(parent)
            .into_iter()
            .find(|&child| ticks_of(child) > 30)
    })
}

/// Waits until every thread of a process and of its children is blocked.
pub fn wait_until_asleep(process: u32) {
    wait_until("every thread to sleep", || {
        let mut threads = children_of(process)
            .into_iter()
            .chain([process])
            .flat_map(|id| fs::read_dir(format!("/proc/{id}/task")))
            .flatten()
            .flatten();
        let is_asleep = threads.all(|thread| {
            fs::read_to_string(thread.path().join("status"))
                .is_ok_and(|status| status.contains("(sleeping)"))
        });
        is_asleep.then_some(())
    });
}

pub fn wait_for_the_end_of(process: u32) {
    wait_until("a process to end", || {
        process_status(process, "State")
            .is_none_or(|state| state == "Z")
            .then_some(())
    });
}

pub fn signal(process: u32, name: &str) {
    let mut kill = Command::new("sh");
    Run::of(kill.args(["-c", &format!("kill -s {name} {process}")])).assert_status(0);
}

#[allow(dead_code, reason = "only the tests for every system use it")]
pub fn crash(process: u32) {
    signal(process, "ABRT");
}
