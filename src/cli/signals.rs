//! Ending in good order on Ctrl-C, SIGTERM or a closed terminal.

use std::time::Duration;

use crossbeam_channel::Receiver;
use signal_hook::iterator::Signals;

use crate::model::Cancel;
use crate::platform::signal::{ENDING, INTERRUPT};
use crate::toolkit::Limits;

/// From now on these signals cancel work, so that children are killed and scratch files removed.
pub(super) struct Interrupt {
    pub cancel: Cancel,
    pub signals: Receiver<i32>,
}

impl Interrupt {
    pub fn listen() -> std::io::Result<Self> {
        let mut incoming = Signals::new(ENDING)?;
        let (sender, signals) = crossbeam_channel::unbounded();
        let cancel = Cancel::default();
        let flag = cancel.clone();
        std::thread::spawn(move || {
            for (count, signal) in incoming.forever().enumerate() {
                flag.cancel();
                let _ = sender.send(signal);
                // Someone who asks a second time is not made to wait, say for a blocked write.
                if count > 0 && signal == INTERRUPT {
                    let _ = signal_hook::low_level::emulate_default_handler(signal);
                }
            }
        });
        Ok(Self { cancel, signals })
    }

    pub fn limits(&self, timeout: Duration) -> Limits {
        let cancel = self.cancel.clone();
        Limits::new(cancel, timeout)
    }
}
