//! Ending in good order on Ctrl-C, SIGTERM or a closed terminal.

use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;
use signal_hook::iterator::Signals;

use crate::model::Cancel;
use crate::platform::signal::{ENDING, INTERRUPT};
use crate::toolkit::Limits;

/// After this we end whatever the cost, for example in a write to a pipe that nobody reads.
const GRACE: Duration = Duration::from_secs(5);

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
        thread::spawn(move || {
            let mut last_interrupt: Option<Instant> = None;
            for signal in incoming.forever() {
                flag.cancel();
                let _ = sender.send(signal);
                // The Ctrl-C of an editor that we started reaches us too: only a quick second counts.
                if signal != INTERRUPT {
                    thread::sleep(GRACE);
                } else if last_interrupt
                    .replace(Instant::now())
                    .is_none_or(|last| last.elapsed() > GRACE)
                {
                    continue;
                }
                let _ = signal_hook::low_level::emulate_default_handler(signal);
            }
        });
        Ok(Self { cancel, signals })
    }

    pub fn limits(&self, timeout: Duration) -> Limits {
        let cancel = self.cancel.clone();
        Limits::new(cancel, timeout)
    }
}
