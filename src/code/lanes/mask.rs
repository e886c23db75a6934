//! Sets of the threads of one block.

use std::ops::{BitAnd, BitOr};

pub(crate) const WARP_SIZE: usize = 32;
const MAX_WARPS: usize = 32;

/// One bit for each lane of each warp.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct ThreadMask(pub [u32; MAX_WARPS]);

impl ThreadMask {
    pub const NONE: Self = Self([0; MAX_WARPS]);
    pub const ALL: Self = Self([u32::MAX; MAX_WARPS]);

    /// Returns the first `count` threads.
    pub fn first(count: u32) -> Self {
        Self(std::array::from_fn(|warp| {
            let lanes = count.saturating_sub((warp * WARP_SIZE) as u32);
            1_u32.checked_shl(lanes).map_or(u32::MAX, |bit| bit - 1)
        }))
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        *self == Self::NONE
    }

    #[inline]
    pub fn without(self, other: Self) -> Self {
        Self(std::array::from_fn(|warp| self.0[warp] & !other.0[warp]))
    }

    /// Returns the index and the lanes of each warp that has a thread in the set.
    pub fn warps(&self) -> impl Iterator<Item = (usize, u32)> + Clone {
        let warps = self.0.iter().copied().enumerate();
        warps.filter(|&(_, lanes)| lanes != 0)
    }

    /// Counts the warps that have threads in both sets.
    pub fn warps_shared_with(&self, other: &Self) -> usize {
        self.warps().filter(|&(warp, _)| other.0[warp] != 0).count()
    }

    pub fn threads(&self) -> u32 {
        self.0.iter().map(|lanes| lanes.count_ones()).sum()
    }
}

/// Returns the numbers of the lanes whose bits are set.
pub(crate) fn lanes_of(mut lanes: u32) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let lane = (lanes != 0).then(|| lanes.trailing_zeros() as usize);
        lanes &= lanes.wrapping_sub(1);
        lane
    })
}

impl BitAnd for ThreadMask {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(std::array::from_fn(|warp| self.0[warp] & other.0[warp]))
    }
}

impl BitOr for ThreadMask {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(std::array::from_fn(|warp| self.0[warp] | other.0[warp]))
    }
}
