//! How a process ended.

use std::fmt;

#[rustfmt::skip]
const SIGNAL_NAMES: [(u8, &str); 11] = [
    (1, "HUP"), (2, "INT"), (3, "QUIT"), (4, "ILL"), (6, "ABRT"), (7, "BUS"), (8, "FPE"), (9, "KILL"),
    (11, "SEGV"), (13, "PIPE"), (15, "TERM"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ProcessExit {
    Status(u8),
    Signal(u8),
}

impl ProcessExit {
    pub fn is_success(self) -> bool {
        self == Self::Status(0)
    }

    /// Returns the status that a shell reports.
    pub fn shell_status(self) -> u8 {
        match self {
            Self::Status(status) => status,
            Self::Signal(signal) => signal | 128,
        }
    }
}

impl fmt::Display for ProcessExit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Status(status) => write!(f, "exited with status {status}"),
            Self::Signal(signal) => {
                write!(f, "was killed by signal {signal}")?;
                let name = SIGNAL_NAMES.iter().find(|(number, _)| number == signal);
                name.map_or(Ok(()), |(_, name)| write!(f, " (SIG{name})"))
            }
        }
    }
}
