//! Waiting for the user's own program, as a shell would.

use std::os::unix::process::ExitStatusExt;
use std::process::Child;

use std::{fs, io};

use rustix::process::{Pid, Signal, kill_process};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

const PASSED_ON: [Signal; 7] = [
    Signal::INT,
    Signal::TERM,
    Signal::HUP,
    Signal::QUIT,
    Signal::USR1,
    Signal::USR2,
    Signal::ALARM,
];

/// While this lives, signals that would end us are kept for the program.
pub(crate) struct SignalRelay(SignalsInfo<WithRawSiginfo>);

impl SignalRelay {
    /// One that is ignored, as under `nohup`, stays so, and the program inherits that.
    pub fn new() -> io::Result<Self> {
        let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
        let ignored = status
            .lines()
            .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
        let heard = PASSED_ON
            .iter()
            .chain(&[Signal::XFSZ])
            .map(|signal| signal.as_raw());
        let heard = heard.filter(|signal| ignored.unwrap_or(0) >> (signal - 1) & 1 == 0);
        SignalsInfo::new(heard.chain([Signal::CHILD.as_raw()])).map(Self)
    }

    /// The program's exit status, or 128 plus its signal.
    pub fn wait_for(mut self, mut program: Child) -> io::Result<u8> {
        loop {
            if let Some(status) = program.try_wait()? {
                return Ok(status
                    .code()
                    .or(status.signal().map(|signal| 128 + signal))
                    .unwrap_or(1) as u8);
            }
            // What the terminal sends has reached the program too.
            for sent in self.0.wait().filter(|signal| signal.si_code <= 0) {
                let signal = PASSED_ON
                    .into_iter()
                    .find(|signal| signal.as_raw() == sent.si_signo);
                signal
                    .into_iter()
                    .for_each(|signal| _ = kill_process(Pid::from_child(&program), signal));
            }
        }
    }
}
