//! The value of one register in every thread of a block.

use std::ops::BitOr;
use std::rc::Rc;

use super::mask::{ThreadMask, WARP_SIZE, lanes_of};

pub(crate) type WarpValues = [u32; WARP_SIZE];

#[derive(Clone, Debug, Default)]
pub(super) enum ThreadValue {
    /// No instruction has written the register yet.
    #[default]
    Undefined,
    /// The lanes of a warp may differ in any way.
    Unknown,
    /// The numbers are exact if there are no sources, and otherwise they hold for one sample.
    Known(LaneNumbers, ValueSources),
}

#[derive(Clone, Debug)]
pub(crate) enum LaneNumbers {
    Same(u32),
    PerThread(Rc<[WarpValues]>),
}

/// What a value depends on, besides constants, the thread's index and the block's shape.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct ValueSources(u8);

impl ValueSources {
    pub const EXACT: Self = Self(0);
    /// The block's index, the pass of a loop, or the path that led here.
    pub const POSITION: Self = Self(1);
    pub const PARAMETER: Self = Self(2);
    /// A number that all lanes of the warp loaded from one address.
    pub const LOADED: Self = Self(4);
    /// The lanes differ by multiples of a number that is not known.
    pub const STRIDED: Self = Self(8);
    /// The lanes were divided, shifted or masked by a number that is not known. A sample then says
    /// nothing about how they differ.
    pub const IRREGULAR: Self = Self(16);

    pub fn has_any(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

impl BitOr for ValueSources {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl LaneNumbers {
    pub fn warp(&self, warp: usize) -> WarpValues {
        match self {
            &Self::Same(number) => [number; WARP_SIZE],
            Self::PerThread(warps) => warps[warp],
        }
    }

    /// Returns true if two of these threads are in one warp and have different numbers.
    pub fn varies_in(&self, threads: &ThreadMask) -> bool {
        let Self::PerThread(warps) = self else {
            return false;
        };
        threads.warps().any(|(warp, lanes)| {
            let first = warps[warp][lanes.trailing_zeros() as usize];
            lanes_of(lanes).any(|lane| warps[warp][lane] != first)
        })
    }
}

impl ThreadValue {
    pub const ZERO: Self = Self::exact(0);

    pub const fn exact(number: u32) -> Self {
        Self::Known(LaneNumbers::Same(number), ValueSources::EXACT)
    }

    pub fn per_warp(
        warps: usize,
        sources: ValueSources,
        numbers: impl FnMut(usize) -> WarpValues,
    ) -> Self {
        let numbers = LaneNumbers::PerThread((0..warps).map(numbers).collect());
        Self::Known(numbers, sources)
    }

    /// Applies a function in every thread.
    pub fn combine<const N: usize>(inputs: [&Self; N], apply: impl Fn([u32; N]) -> u32) -> Self {
        let mut sources = ValueSources::EXACT;
        let mut numbers = [&LaneNumbers::Same(0); N];
        let mut same = [0; N];
        let mut warps = 0;
        for (index, input) in inputs.into_iter().enumerate() {
            let Self::Known(known, its_sources) = input else {
                return Self::Unknown;
            };
            sources = sources | *its_sources;
            numbers[index] = known;
            match known {
                LaneNumbers::Same(number) => same[index] = *number,
                LaneNumbers::PerThread(all) => warps = all.len(),
            }
        }
        if warps == 0 {
            return Self::Known(LaneNumbers::Same(apply(same)), sources);
        }
        let of_warp = |warp| {
            let inputs = numbers.map(|numbers| numbers.warp(warp));
            std::array::from_fn(|lane| apply(std::array::from_fn(|input| inputs[input][lane])))
        };
        // Most upper halves of addresses end here, which makes all later work on them cheap.
        let result = Self::per_warp(warps, sources, of_warp);
        if let Self::Known(LaneNumbers::PerThread(all), _) = &result
            && all.iter().all(|warp| *warp == [all[0][0]; WARP_SIZE])
        {
            return Self::Known(LaneNumbers::Same(all[0][0]), sources);
        }
        result
    }

    pub fn map(&self, apply: impl Fn(u32) -> u32) -> Self {
        Self::combine([self], |[number]| apply(number))
    }

    pub fn minus(&self, other: &Self) -> Self {
        Self::combine([self, other], |[a, b]| a.wrapping_sub(b))
    }

    /// Takes `self` in the given threads, and `other` in the rest.
    pub fn in_threads(&self, threads: &ThreadMask, other: &Self, warps: usize) -> Self {
        let (Self::Known(chosen, sources), Self::Known(rest, more)) = (self, other) else {
            return Self::Unknown;
        };
        Self::per_warp(warps, *sources | *more, |warp| {
            let chosen = chosen.warp(warp);
            let mut numbers = rest.warp(warp);
            for lane in lanes_of(threads.0[warp]) {
                numbers[lane] = chosen[lane];
            }
            numbers
        })
    }

    pub fn sources(&self) -> ValueSources {
        match self {
            Self::Known(_, sources) => *sources,
            _ => ValueSources::LOADED | ValueSources::IRREGULAR,
        }
    }

    pub fn with_sources(self, more: ValueSources) -> Self {
        match self {
            Self::Known(numbers, sources) => Self::Known(numbers, sources | more),
            other => other,
        }
    }

    pub fn is_exact(&self) -> bool {
        self.sources() == ValueSources::EXACT
    }

    /// Returns true unless these threads are known to agree within each warp.
    pub fn varies_in(&self, threads: &ThreadMask) -> bool {
        match self {
            Self::Known(numbers, _) => numbers.varies_in(threads),
            _ => true,
        }
    }

    /// Returns the number in the first of these threads.
    pub fn first_in(&self, threads: &ThreadMask) -> Option<u32> {
        let (warp, lanes) = threads.warps().next()?;
        match self {
            Self::Known(numbers, _) => Some(numbers.warp(warp)[lanes.trailing_zeros() as usize]),
            _ => None,
        }
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Undefined, Self::Undefined) | (Self::Unknown, Self::Unknown) => true,
            (Self::Known(one, sources), Self::Known(two, others)) if sources == others => {
                match (one, two) {
                    (LaneNumbers::Same(one), LaneNumbers::Same(two)) => one == two,
                    (LaneNumbers::PerThread(one), LaneNumbers::PerThread(two)) => {
                        Rc::ptr_eq(one, two) || one == two
                    }
                    _ => false,
                }
            }
            _ => false,
        }
    }
}
