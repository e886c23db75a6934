//! Waits for the user's program, and passes on the signals that were sent to fatscope alone.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{fs, io, thread};

use libc::c_int;
use rustix::process::{Pid, getpgid, getpgrp};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

use super::{ProcessExit, poll_exit};

/// With the real-time signals, these are all that another process has a reason to send.
#[rustfmt::skip]
const FORWARDED: [c_int; 14] = [
    libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT, libc::SIGUSR1, libc::SIGUSR2, libc::SIGALRM,
    libc::SIGXCPU, libc::SIGXFSZ, libc::SIGVTALRM, libc::SIGPROF, libc::SIGIO, libc::SIGPWR, libc::SIGWINCH,
];

/// `timeout` and schedulers signal a process first, and the rest of its job just afterwards.
const GROUP_DELAY: Duration = Duration::from_millis(20);

/// Catches the signals that would end fatscope, so that they can be forwarded to the program.
pub(crate) struct SignalRelay {
    signals: SignalsInfo<WithRawSiginfo>,
    witness: Option<GroupWitness>,
    /// The signals that an earlier witness got, and that have not been handled yet.
    witnessed: u64,
    was_interrupted: bool,
}

/// A signal does not say whether it was sent to the whole process group, and so to the program too.
/// This idle member of the group blocks all signals, and those that it has got stay pending.
struct GroupWitness(Child);

impl GroupWitness {
    fn start() -> Option<Self> {
        let mut command = Command::new(super::find_program("cat").unwrap_or("/bin/cat".into()));
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        // SAFETY: both functions may be called after a fork, and write only to the set.
        unsafe {
            command.pre_exec(|| {
                let mut all = std::mem::zeroed();
                libc::sigfillset(&mut all);
                libc::sigprocmask(libc::SIG_SETMASK, &all, std::ptr::null_mut());
                Ok(())
            });
        }
        command.spawn().ok().map(Self)
    }
}

impl Drop for GroupWitness {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn signal_mask(process: &str, field: &str) -> u64 {
    let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix(field));
    mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok())
        .unwrap_or(0)
}

fn bit(signal: c_int) -> u64 {
    1 << (signal - 1)
}

impl SignalRelay {
    /// A signal that is ignored, as under `nohup`, stays ignored, and the program inherits that.
    pub fn new() -> io::Result<Self> {
        let ignored = signal_mask("self", "SigIgn:");
        let signals = FORWARDED
            .into_iter()
            .chain(libc::SIGRTMIN()..=libc::SIGRTMAX());
        let handled = signals.filter(|&signal| ignored & bit(signal) == 0);
        let signals = SignalsInfo::new([libc::SIGCHLD])?;
        for signal in handled {
            // An emulator may keep a real-time signal for itself.
            let _ = signals.add_signal(signal);
        }
        Ok(Self {
            signals,
            witness: GroupWitness::start(),
            witnessed: 0,
            was_interrupted: false,
        })
    }

    /// Returns whether Ctrl-C has reached fatscope itself.
    pub fn was_interrupted(mut self) -> bool {
        let mut pending = self.signals.pending();
        self.was_interrupted || pending.any(|sent| sent.si_signo == libc::SIGINT)
    }

    pub fn wait_for(&mut self, mut program: Child) -> io::Result<ProcessExit> {
        loop {
            if let Some(exit) = poll_exit(&mut program)? {
                return Ok(exit);
            }
            let received = self
                .signals
                .wait()
                .filter(|it| it.si_signo != libc::SIGCHLD);
            let mut received: Vec<_> = received.collect();
            if !received.is_empty() {
                thread::sleep(GROUP_DELAY);
                received.extend(
                    self.signals
                        .pending()
                        .filter(|it| it.si_signo != libc::SIGCHLD),
                );
                self.forward(&received, Pid::from_child(&program));
            }
        }
    }

    fn forward(&mut self, received: &[libc::siginfo_t], program: Pid) {
        if let Some(witness) = std::mem::replace(&mut self.witness, GroupWitness::start()) {
            self.witnessed |= signal_mask(&witness.0.id().to_string(), "ShdPnd:");
        }
        let is_in_group = getpgid(Some(program)).is_ok_and(|group| group == getpgrp());
        let mut handled = 0;
        for sent in received {
            let signal = sent.si_signo;
            self.was_interrupted |= signal == libc::SIGINT;
            let was_for_group = self.witnessed & bit(signal) != 0;
            let is_repeat = was_for_group && handled & bit(signal) != 0;
            // What the kernel sends is from the terminal, or is about fatscope's own limits.
            if sent.si_code <= 0 && !(was_for_group && is_in_group) && !is_repeat {
                // SAFETY: the call takes no pointer, and the child has not been reaped.
                unsafe { libc::kill(program.as_raw_nonzero().get(), signal) };
            }
            handled |= bit(signal);
        }
        self.witnessed &= !handled;
    }
}
