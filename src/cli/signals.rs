//! Shuts down cleanly on Ctrl-C, SIGTERM or a closed terminal.

use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;

use crate::model::CancelToken;
use crate::platform::{TerminationSignal, signal};
use crate::toolkit::ToolLimits;

/// The time after which the process is ended by force, for example if it is blocked on a full pipe.
const GRACE_PERIOD: Duration = Duration::from_secs(5);

/// Turns signals into a cancellation, so that children are killed and scratch files are removed.
pub(super) struct InterruptListener {
    pub cancel: CancelToken,
    pub signals: Receiver<TerminationSignal>,
}

impl InterruptListener {
    pub fn listen() -> std::io::Result<Self> {
        let (sender, signals) = crossbeam_channel::unbounded();
        let cancel = CancelToken::default();
        let flag = cancel.clone();
        let mut last_interrupt: Option<Instant> = None;
        signal::on_stop(move |stop| {
            flag.cancel();
            let _ = sender.send(stop);
            // A child editor's Ctrl-C reaches us too, so only two in quick succession end us.
            if stop != TerminationSignal::Interrupt {
                thread::sleep(GRACE_PERIOD);
            } else if last_interrupt
                .replace(Instant::now())
                .is_none_or(|last| last.elapsed() > GRACE_PERIOD)
            {
                return;
            }
            signal::exit_as_signalled(stop);
        })?;
        Ok(Self { cancel, signals })
    }

    pub fn limits(&self, timeout: Duration) -> ToolLimits {
        ToolLimits::new(self.cancel.clone(), timeout)
    }
}
