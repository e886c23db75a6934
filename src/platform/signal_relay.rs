//! Waits for the user's program and forwards signals to it, as a shell would.

use std::process::Child;
use std::{fs, io};

use rustix::process::{Pid, Signal, kill_process};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

use super::{ProcessExit, poll_exit};

const FORWARDED: [Signal; 7] = [
    Signal::INT,
    Signal::TERM,
    Signal::HUP,
    Signal::QUIT,
    Signal::USR1,
    Signal::USR2,
    Signal::ALARM,
];

/// Catches the signals that would end fatscope, so that they can be forwarded to the program.
pub(crate) struct SignalRelay {
    signals: SignalsInfo<WithRawSiginfo>,
    was_interrupted: bool,
}

impl SignalRelay {
    /// A signal that is ignored, as under `nohup`, stays ignored, and the program inherits that.
    pub fn new() -> io::Result<Self> {
        let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
        let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
        let ignored = mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
        let signals = FORWARDED.into_iter().chain([Signal::XFSZ]);
        let handled = signals.map(Signal::as_raw);
        let handled = handled.filter(|signal| ignored.unwrap_or(0) >> (signal - 1) & 1 == 0);
        Ok(Self {
            signals: SignalsInfo::new(handled.chain([Signal::CHILD.as_raw()]))?,
            was_interrupted: false,
        })
    }

    /// Returns whether Ctrl-C has reached fatscope itself.
    pub fn was_interrupted(mut self) -> bool {
        let mut pending = self.signals.pending();
        self.was_interrupted || pending.any(|sent| sent.si_signo == Signal::INT.as_raw())
    }

    pub fn wait_for(&mut self, mut program: Child) -> io::Result<ProcessExit> {
        loop {
            if let Some(exit) = poll_exit(&mut program)? {
                return Ok(exit);
            }
            // Signals from the terminal reach the program directly, so they are not forwarded.
            for sent in self.signals.wait() {
                self.was_interrupted |= sent.si_signo == Signal::INT.as_raw();
                if let Some(&signal) = FORWARDED.iter().find(|it| it.as_raw() == sent.si_signo)
                    && sent.si_code <= 0
                {
                    let _ = kill_process(Pid::from_child(&program), signal);
                }
            }
        }
    }
}
