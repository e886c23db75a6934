//! Ending in good order on Ctrl-C, SIGTERM or a closed terminal.

use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;

use crate::model::Cancel;
use crate::platform::{Stop, signal};
use crate::toolkit::Limits;

/// After this we end whatever the cost, for example in a write to a pipe that nobody reads.
const GRACE_PERIOD: Duration = Duration::from_secs(5);

/// From now on these signals cancel work, so that children are killed and scratch files removed.
pub(super) struct InterruptListener {
    pub cancel: Cancel,
    pub signals: Receiver<Stop>,
}

impl InterruptListener {
    pub fn listen() -> std::io::Result<Self> {
        let (sender, signals) = crossbeam_channel::unbounded();
        let cancel = Cancel::default();
        let flag = cancel.clone();
        let mut last_interrupt: Option<Instant> = None;
        signal::on_stop(move |stop| {
            flag.cancel();
            let _ = sender.send(stop);
            // The Ctrl-C of an editor that we started reaches us too: only a quick second counts.
            if stop != Stop::Interrupt {
                thread::sleep(GRACE_PERIOD);
            } else if last_interrupt
                .replace(Instant::now())
                .is_none_or(|last| last.elapsed() > GRACE_PERIOD)
            {
                return;
            }
            signal::obey(stop);
        })?;
        Ok(Self { cancel, signals })
    }

    pub fn limits(&self, timeout: Duration) -> Limits {
        Limits::new(self.cancel.clone(), timeout)
    }
}
