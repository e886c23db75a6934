//! The value of one predicate in every thread of a block.

use super::mask::ThreadMask;
use super::value::{ThreadValue, ValueSources};

/// A thread is in both masks if its outcome is open.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct LaneCondition {
    pub may_hold: ThreadMask,
    pub may_fail: ThreadMask,
    /// What decides the open outcomes.
    pub doubt: LaneDoubt,
    /// This is false if the masks hold only for one sample.
    pub is_exact: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum LaneDoubt {
    /// All lanes of a warp have the same outcome.
    Uniform,
    /// An index is compared with a size. Away from the edges, all lanes have the same outcome.
    Bounds,
    /// Each lane may have its own outcome.
    Data,
}

/// The truth tables of the three inputs of `LOP3` and `PLOP3`.
pub(super) const LUT_A: u8 = 0xf0;
pub(super) const LUT_B: u8 = 0xcc;
pub(super) const LUT_C: u8 = 0xaa;

impl LaneCondition {
    pub const TRUE: Self = Self {
        may_hold: ThreadMask::ALL,
        may_fail: ThreadMask::NONE,
        doubt: LaneDoubt::Uniform,
        is_exact: true,
    };

    pub fn open(doubt: LaneDoubt) -> Self {
        Self {
            may_hold: ThreadMask::ALL,
            may_fail: ThreadMask::ALL,
            doubt,
            is_exact: false,
        }
    }

    pub fn holding_in(threads: ThreadMask, is_exact: bool) -> Self {
        Self {
            may_hold: threads,
            may_fail: ThreadMask::ALL.without(threads),
            doubt: LaneDoubt::Uniform,
            is_exact,
        }
    }

    /// Returns the condition that holds where a value is not zero, in this sample.
    pub fn from_flags(flags: &ThreadValue, warps: usize) -> Self {
        let ThreadValue::Known(numbers, _) = flags else {
            return Self::open(LaneDoubt::Data);
        };
        let mut threads = ThreadMask::NONE;
        for warp in 0..warps {
            for (lane, flag) in numbers.warp(warp).into_iter().enumerate() {
                threads.0[warp] |= u32::from(flag != 0) << lane;
            }
        }
        Self::holding_in(threads, flags.is_exact())
    }

    /// Returns 1 where the condition holds and 0 elsewhere. It must not be open in these threads.
    pub fn to_flags(&self, threads: &ThreadMask, warps: usize) -> ThreadValue {
        let flags = if (self.may_hold & *threads).is_empty() {
            ThreadValue::ZERO
        } else if (self.may_fail & *threads).is_empty() {
            ThreadValue::exact(1)
        } else {
            ThreadValue::exact(1).in_threads(&self.may_hold, &ThreadValue::ZERO, warps)
        };
        flags.with_sources(self.sources())
    }

    pub fn sources(&self) -> ValueSources {
        match self.is_exact {
            true => ValueSources::EXACT,
            false => ValueSources::POSITION,
        }
    }

    pub fn is_open_in(&self, threads: &ThreadMask) -> bool {
        !(self.may_hold & self.may_fail & *threads).is_empty()
    }

    /// Returns true if it is not known which lanes of a warp meet the condition.
    pub fn depends_on_data(&self, threads: &ThreadMask) -> bool {
        self.doubt == LaneDoubt::Data && self.is_open_in(threads)
    }

    pub fn negated(&self) -> Self {
        Self {
            may_hold: self.may_fail,
            may_fail: self.may_hold,
            ..*self
        }
    }

    pub fn and(&self, other: &Self) -> Self {
        Self::by_table([self, other, &Self::TRUE], LUT_A & LUT_B)
    }

    /// Takes `chosen` where `self` holds, and `rest` elsewhere.
    pub fn select(&self, chosen: &Self, rest: &Self) -> Self {
        Self::by_table([self, chosen, rest], LUT_A & LUT_B | !LUT_A & LUT_C)
    }

    /// Combines three conditions by a truth table.
    pub fn by_table(inputs: [&Self; 3], table: u8) -> Self {
        let mut result = Self {
            may_hold: ThreadMask::NONE,
            ..Self::TRUE
        };
        for row in 0..8 {
            let mut threads = ThreadMask::ALL;
            for (input, bit) in inputs.iter().zip([4, 2, 1]) {
                let is_set = row & bit != 0;
                threads = threads
                    & if is_set {
                        input.may_hold
                    } else {
                        input.may_fail
                    };
            }
            match table >> row & 1 {
                1 => result.may_hold = result.may_hold | threads,
                _ => result.may_fail = result.may_fail | threads,
            }
        }
        for input in inputs {
            result.is_exact &= input.is_exact;
            if input.is_open_in(&ThreadMask::ALL) {
                result.doubt = result.doubt.max(input.doubt);
            }
        }
        result
    }
}
