//! Looking at the processes of a running program, on Windows.

use std::ptr::{null, null_mut};

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};
use windows_sys::Win32::System::Threading::{CreateRemoteThread, OpenProcess, PROCESS_ALL_ACCESS};

use super::wait_until;

fn now() -> System {
    let mut system = System::new();
    system.refresh_processes_specifics(
        ProcessesToUpdate::All,
        true,
        ProcessRefreshKind::nothing().with_cpu(),
    );
    system
}

pub fn children_of(parent: u32) -> Vec<u32> {
    let system = now();
    let all = system.processes().values();
    let children = all.filter(|process| process.parent() == Some(Pid::from_u32(parent)));
    let workers = children.filter(|process| process.name() == "fatscope.exe");
    workers.map(|process| process.pid().as_u32()).collect()
}

/// The child that is at work, as opposed to those that wait for some.
pub fn busy_child_of(parent: u32) -> u32 {
    wait_until("a busy worker", || {
        let system = now();
        children_of(parent).into_iter().find(|&child| {
            let process = system.process(Pid::from_u32(child));
            process.is_some_and(|process| process.accumulated_cpu_time() > 1000)
        })
    })
}

pub fn wait_for_the_end_of(process: u32) {
    wait_until("a process to end", || {
        now()
            .process(Pid::from_u32(process))
            .is_none()
            .then_some(())
    });
}

/// Has the process jump to address 0.
pub fn crash(process: u32) {
    // SAFETY: the thread that has no code is in the other process.
    unsafe {
        let handle = OpenProcess(PROCESS_ALL_ACCESS, 0, process);
        assert!(!CreateRemoteThread(handle, null(), 0, None, null(), 0, null_mut()).is_null());
    }
}
