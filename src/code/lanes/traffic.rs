//! Counts the sectors or wavefronts that the memory system needs for one request of a warp.

use super::mask::{WARP_SIZE, lanes_of};
use super::value::WarpValues;
use crate::code::Instruction;

pub(crate) const SECTOR_SIZE: u32 = 32;
const BANK_COUNT: usize = 32;
const BANK_WIDTH: u32 = 4;
/// One wavefront moves at most one word of each bank.
pub(crate) const WAVEFRONT_SIZE: u32 = BANK_COUNT as u32 * BANK_WIDTH;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum AccessSpace {
    Global,
    Shared,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum AccessAction {
    Load,
    Store,
    Atomic,
    /// The hardware adds up the lanes that count at one address, as `ATOMS.POPC.INC` does.
    Count,
    /// The instruction copies from global to shared memory, as `cp.async` does.
    Copy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct AccessKind {
    pub space: AccessSpace,
    pub action: AccessAction,
    /// The bytes at each lane's address.
    pub bytes: u32,
    /// For `ldmatrix` and `stmatrix`, the number of matrices. Eight lanes give the rows of each.
    pub matrices: Option<u32>,
}

/// The sectors or wavefronts of some requests, and the fewest that could move their bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct RequestCount {
    pub requests: u32,
    pub actual: u32,
    pub ideal: u32,
}

impl AccessSpace {
    pub fn slug(self) -> &'static str {
        match self {
            Self::Global => "global",
            Self::Shared => "shared",
        }
    }

    /// Returns what the cost of a request is counted in.
    pub fn unit(self) -> &'static str {
        match self {
            Self::Global => "sector",
            Self::Shared => "wavefront",
        }
    }
}

impl AccessKind {
    /// Returns `None` unless each lane gives its own address in global or shared memory.
    pub fn of(instruction: &Instruction) -> Option<Self> {
        let (space, action) = match instruction.mnemonic() {
            "LDG" => (AccessSpace::Global, AccessAction::Load),
            "STG" => (AccessSpace::Global, AccessAction::Store),
            "ATOMG" | "RED" | "REDG" => (AccessSpace::Global, AccessAction::Atomic),
            "LDGSTS" => (AccessSpace::Global, AccessAction::Copy),
            "LDS" | "LDSM" => (AccessSpace::Shared, AccessAction::Load),
            "STS" | "STSM" => (AccessSpace::Shared, AccessAction::Store),
            "ATOMS" if instruction.has("POPC") => (AccessSpace::Shared, AccessAction::Count),
            "ATOMS" => (AccessSpace::Shared, AccessAction::Atomic),
            _ => return None,
        };
        let mut kind = Self {
            space,
            action,
            bytes: instruction.bytes_moved(),
            matrices: None,
        };
        if matches!(instruction.mnemonic(), "LDSM" | "STSM") {
            let count = instruction.modifiers().last().filter(|it| it.len() == 1);
            kind.matrices = Some(
                count
                    .and_then(|it| it.parse().ok())
                    .unwrap_or(1)
                    .clamp(1, 4),
            );
            kind.bytes = 16;
        } else if action == AccessAction::Atomic {
            kind.bytes = atomic_size(instruction).unwrap_or(kind.bytes);
        }
        Some(kind)
    }

    /// Returns the accesses that an instruction of this kind makes, in the order of its addresses.
    pub fn sides(self) -> impl Iterator<Item = Self> {
        let space = AccessSpace::Shared;
        let target = (self.action == AccessAction::Copy).then_some(Self { space, ..self });
        target.into_iter().chain([self])
    }

    pub fn is_store(self) -> bool {
        match self.action {
            AccessAction::Load => false,
            AccessAction::Copy => self.space == AccessSpace::Shared,
            AccessAction::Store | AccessAction::Atomic | AccessAction::Count => true,
        }
    }

    /// Returns the lanes whose addresses are used.
    pub fn used_lanes(self, lanes: u32) -> u32 {
        match self.matrices {
            Some(count) => lanes & u32::MAX >> (32 - 8 * count),
            None => lanes,
        }
    }

    /// Counts one request. The hardware refuses an address that is not a multiple of the size, so a
    /// sample that has one is rounded.
    pub fn count(self, addresses: &WarpValues, lanes: u32) -> RequestCount {
        let addresses = addresses.map(|address| address & !(self.bytes - 1));
        let lanes = self.used_lanes(lanes);
        let (actual, ideal) = match self.space {
            AccessSpace::Global => self.sectors(&addresses, lanes),
            AccessSpace::Shared => self.wavefronts(&addresses, lanes),
        };
        RequestCount {
            requests: 1,
            actual,
            ideal,
        }
    }

    fn sectors(self, addresses: &WarpValues, lanes: u32) -> (u32, u32) {
        let (sorted, count) = sorted(addresses, lanes);
        let mut places = 1;
        let mut sectors = 1;
        for pair in sorted[..count].windows(2) {
            places += u32::from(pair[0] != pair[1]);
            sectors += u32::from(pair[0] / SECTOR_SIZE != pair[1] / SECTOR_SIZE);
        }
        (sectors, (places * self.bytes).div_ceil(SECTOR_SIZE))
    }

    /// A wide access is served for a half or a quarter of the warp at a time.
    fn wavefronts(self, addresses: &WarpValues, lanes: u32) -> (u32, u32) {
        let mut group_size = (WAVEFRONT_SIZE / self.bytes).clamp(1, WARP_SIZE as u32);
        let may_pair = self.action == AccessAction::Load && self.matrices.is_none();
        if group_size < 32 && may_pair && has_paired_lanes(addresses, lanes) {
            group_size *= 2;
        }
        let mut actual = 0;
        let mut ideal = 0;
        for first in (0..32).step_by(group_size as usize) {
            let group = lanes & u32::MAX >> (32 - group_size) << first;
            if group != 0 {
                actual += self.deepest_bank(addresses, group);
                ideal += 1;
            }
        }
        (actual, ideal)
    }

    /// Returns the largest number of distinct words in one bank. Atomics on one word take turns too.
    fn deepest_bank(self, addresses: &WarpValues, lanes: u32) -> u32 {
        let (sorted, count) = sorted(addresses, lanes);
        let mut depths = [0; BANK_COUNT];
        let mut last_word = None;
        for address in &sorted[..count] {
            let word = address / BANK_WIDTH;
            if last_word.replace(word) != Some(word) || self.action == AccessAction::Atomic {
                depths[word as usize % BANK_COUNT] += 1;
            }
        }
        depths.into_iter().max().unwrap_or(0)
    }
}

/// Counts the sectors that a copy past L1 fetches twice, because their halves land in different
/// 32-byte units of shared memory. Rows that are padded by 16 bytes cause that.
pub(super) fn split_sectors(from: &WarpValues, to: &WarpValues, lanes: u32) -> u32 {
    let is_split = |&lane: &usize| {
        let is_other_half =
            |other: usize| from[other] == from[lane] ^ 16 && to[other] != to[lane] ^ 16;
        from[lane] & !to[lane] & 16 != 0 && lanes_of(lanes).any(is_other_half)
    };
    lanes_of(lanes).filter(is_split).count() as u32
}

/// Returns the size of a type such as `F64`, `F32x4` or `BF16x2`.
fn atomic_size(instruction: &Instruction) -> Option<u32> {
    let name = instruction
        .modifiers()
        .find_map(|it| it.trim_start_matches('B').strip_prefix('F'))?;
    let (bits, count) = name.split_once('x').unwrap_or((name, "1"));
    let bytes = u32::from(bits.parse::<u8>().ok()?) * u32::from(count.parse::<u8>().ok()?) / 8;
    Some(bytes).filter(|bytes| bytes.is_power_of_two() && *bytes <= SECTOR_SIZE)
}

/// Returns true if every lane shares its address with its neighbour, or with the one after that.
fn has_paired_lanes(addresses: &WarpValues, lanes: u32) -> bool {
    [1, 2].into_iter().any(|distance| {
        lanes_of(lanes).all(|lane| {
            let partner = lane ^ distance;
            lanes >> partner & 1 == 0 || addresses[lane] == addresses[partner]
        })
    })
}

fn sorted(addresses: &WarpValues, lanes: u32) -> (WarpValues, usize) {
    let mut sorted = [0; WARP_SIZE];
    for (place, lane) in sorted.iter_mut().zip(lanes_of(lanes)) {
        *place = addresses[lane];
    }
    let count = lanes.count_ones() as usize;
    sorted[..count].sort_unstable();
    (sorted, count)
}

impl RequestCount {
    pub fn add(&mut self, other: Self) {
        self.requests = self.requests.saturating_add(other.requests);
        self.actual = self.actual.saturating_add(other.actual);
        self.ideal = self.ideal.saturating_add(other.ideal);
    }

    pub fn per_request(self) -> f64 {
        f64::from(self.actual) / f64::from(self.requests)
    }

    pub fn ideal_per_request(self) -> f64 {
        f64::from(self.ideal) / f64::from(self.requests)
    }

    /// Returns how many times the ideal the requests take.
    pub fn ratio(self) -> f64 {
        f64::from(self.actual) / f64::from(self.ideal)
    }
}
