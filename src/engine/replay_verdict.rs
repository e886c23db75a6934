//! The verdict on the replay of a recorded job.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ReplayVerdict {
    EqualBytes,
    SameCode,
    /// The replay fails, as the job did in the program.
    FailsAlike,
    /// The recording has no result to compare with.
    NoResult,
    /// The sources or options were edited after the recording.
    Changed,
    Differs,
}

impl ReplayVerdict {
    pub fn slug(self) -> &'static str {
        match self {
            Self::EqualBytes => "equal",
            Self::SameCode => "same-code",
            Self::FailsAlike => "fails-alike",
            Self::NoResult => "no-result",
            Self::Changed => "changed",
            Self::Differs => "differs",
        }
    }

    /// Returns true if the replay was compared with what happened in the program.
    pub fn is_comparison(self) -> bool {
        !matches!(self, Self::NoResult | Self::Changed)
    }

    pub fn description(self) -> &'static str {
        match self {
            Self::EqualBytes => "the same bytes as the program's",
            Self::SameCode => "the same code as the program's",
            Self::FailsAlike => "fails, as in the program",
            Self::NoResult => "no recorded result to compare with",
            Self::Changed => "changed since it was recorded",
            Self::Differs => "not what the program got",
        }
    }
}
