//! One imagined launch: a block's shape, and numbers for all that the code does not fix.

use super::condition::{LaneCondition, LaneDoubt};
use super::mask::{ThreadMask, WARP_SIZE};
use super::value::{LaneNumbers, ThreadValue, ValueSources};

/// Pointers and sizes are taken to be multiples of this. Products of three of them are not zero.
const PARAMETER_ALIGNMENT: u32 = 128;
const INDEX_ALIGNMENT: u32 = 64;
/// This bank holds the addresses of variables.
const ADDRESS_BANK: u32 = 4;

pub(super) struct SampleLaunch {
    pub block: [u32; 3],
    pub warps: usize,
    pub threads: ThreadMask,
    /// The numbers that may be anything, such as a block's index, are round in one sample and just
    /// short of round in the other. These are the best and the worst case for alignment.
    pub is_round: bool,
    /// The offset in constant bank 0 of the block's size, which the grid's size follows.
    sizes_at: u32,
}

/// Scrambles a number, as the last step of MurmurHash3 does.
pub(super) fn scramble(mut number: u32) -> u32 {
    number = (number ^ number >> 16).wrapping_mul(0x85eb_ca6b);
    number = (number ^ number >> 13).wrapping_mul(0xc2b2_ae35);
    number ^ number >> 16
}

impl SampleLaunch {
    pub fn new(block: [u32; 3], sm: u32, is_round: bool) -> Self {
        let count: u32 = block.iter().product();
        Self {
            block,
            warps: (count as usize).div_ceil(WARP_SIZE),
            threads: ThreadMask::first(count),
            is_round,
            sizes_at: if sm >= 100 { 0x360 } else { 0 },
        }
    }

    /// Returns a number that may be anything. Equal seeds give equal numbers.
    pub fn any_number(&self, seed: u32) -> u32 {
        let random = scramble(seed ^ 0x9e37_79b9);
        let round = (random % 61 + 2) * INDEX_ALIGNMENT;
        match self.is_round {
            true => round,
            false => round - 1 - (random >> 31) * 2,
        }
    }

    pub fn any_value(&self, seed: u32, sources: ValueSources) -> ThreadValue {
        ThreadValue::Known(LaneNumbers::Same(self.any_number(seed)), sources)
    }

    /// Returns a pointer or a size: large, aligned, and far from those of other seeds.
    pub fn round_value(&self, seed: u32) -> ThreadValue {
        let random = scramble(seed.wrapping_mul(2) + u32::from(self.is_round));
        let number = (random >> 10 | 0x2001) * PARAMETER_ALIGNMENT;
        ThreadValue::Known(LaneNumbers::Same(number), ValueSources::PARAMETER)
    }

    pub fn constant(&self, bank: u32, offset: u32) -> ThreadValue {
        let seed = bank << 20 ^ offset & 0xf_ffff;
        match (bank, offset.wrapping_sub(self.sizes_at) / 4) {
            (0, axis @ 0..3) => ThreadValue::exact(self.block[axis as usize]),
            (0, 3..6) => self.any_value(seed, ValueSources::PARAMETER),
            (0 | ADDRESS_BANK, _) => self.round_value(seed),
            _ => self.any_value(seed, ValueSources::LOADED),
        }
    }

    /// Returns the value of a special register, such as `SR_TID.X`.
    pub fn special(&self, name: &str) -> ThreadValue {
        let [width, height, _] = self.block;
        let lane_bit = |thread: u32| 1_u32 << (thread % 32);
        match name {
            "SRZ" => ThreadValue::ZERO,
            "SR_TID.X" => self.by_thread(|thread| thread % width),
            "SR_TID.Y" => self.by_thread(|thread| thread / width % height),
            "SR_TID.Z" => self.by_thread(|thread| thread / width / height),
            "SR_LANEID" => self.by_thread(|thread| thread % 32),
            "SR_EQMASK" => self.by_thread(lane_bit),
            "SR_LTMASK" => self.by_thread(|thread| lane_bit(thread) - 1),
            "SR_GEMASK" => self.by_thread(|thread| !(lane_bit(thread) - 1)),
            _ if ["TID", "MASK", "LANE"].iter().any(|it| name.contains(it)) => ThreadValue::Unknown,
            _ => {
                let seed = name
                    .bytes()
                    .fold(0, |seed, byte| scramble(seed ^ u32::from(byte)));
                self.any_value(seed, ValueSources::POSITION)
            }
        }
    }

    fn by_thread(&self, number: impl Fn(u32) -> u32) -> ThreadValue {
        let threads = ThreadValue::per_warp(self.warps, ValueSources::EXACT, |warp| {
            std::array::from_fn(|lane| (warp * WARP_SIZE + lane) as u32)
        });
        threads.map(number)
    }

    /// Returns the value of a thread that has `one` where the condition may hold, and `other` where
    /// it may fail.
    pub fn choose(
        &self,
        condition: &LaneCondition,
        threads: &ThreadMask,
        one: &ThreadValue,
        other: &ThreadValue,
    ) -> ThreadValue {
        let may_hold = condition.may_hold & *threads;
        let may_fail = condition.may_fail & *threads;
        if one.is_same_as(other) {
            return one.clone();
        } else if may_fail.is_empty() || matches!(other, ThreadValue::Undefined) {
            return one.clone().with_sources(condition.sources());
        } else if may_hold.is_empty() || matches!(one, ThreadValue::Undefined) {
            return other.clone().with_sources(condition.sources());
        }
        let open = may_hold & may_fail;
        let mut sources = condition.sources() | one.sources() | other.sources();
        let mut takes_one = may_hold;
        if !open.is_empty() {
            sources = sources | ValueSources::POSITION;
            let prefers_one = match condition.doubt {
                LaneDoubt::Data => return ThreadValue::Unknown,
                // The two samples take different sides, so a difference in cost shows.
                _ if !one.minus(other).varies_in(&open) => self.is_round,
                // An index that is clamped to an edge keeps its value away from that edge.
                LaneDoubt::Bounds if one.varies_in(&open) != other.varies_in(&open) => {
                    one.varies_in(&open)
                }
                _ => return ThreadValue::Unknown,
            };
            if !prefers_one {
                takes_one = may_hold.without(open);
            }
        }
        let chosen = if takes_one.is_empty() {
            other.clone()
        } else if takes_one == *threads {
            one.clone()
        } else {
            one.in_threads(&takes_one, other, self.warps)
        };
        match (one, other) {
            (ThreadValue::Known(..), ThreadValue::Known(..)) => chosen.with_sources(sources),
            _ => ThreadValue::Unknown,
        }
    }
}
