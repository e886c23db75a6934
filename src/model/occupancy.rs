//! How many blocks of a kernel one multiprocessor holds at once. The limits are those of the CUDA
//! Programming Guide, and a test holds the arithmetic to the toolkit's own calculator.

use super::Arch;
use super::Resources;

const WARP: u32 = 32;
const LARGEST_BLOCK: u32 = 1024;
/// Each quarter of a multiprocessor has its own registers, and gives them to a warp in steps.
const QUARTERS: u32 = 4;
const REGISTERS_PER_QUARTER: u32 = 16_384;
const REGISTER_STEP: u32 = 256;
/// From sm_80 on, the system takes this much shared memory of each block.
pub(crate) const RESERVED_SHARED: u32 = 1024;

/// What one block asks for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Demand {
    pub threads: u32,
    /// From its launch bounds.
    pub max_threads: Option<u32>,
    pub registers: u32,
    /// Static and dynamic, without what the system reserves.
    pub shared: u32,
    pub barriers: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Occupancy {
    pub block: u32,
    /// 0 if the kernel cannot be launched like this.
    pub blocks: u32,
    pub warps: u32,
    pub most_warps: u32,
    pub limited_by: Vec<&'static str>,
    /// What it would have to give up for one more block. Where both are given, it takes both.
    pub registers_to_gain: Option<u32>,
    pub shared_to_gain: Option<u32>,
}

struct Multiprocessor {
    sm: u32,
    warps: u32,
    blocks: u32,
    shared: u32,
}

impl Multiprocessor {
    fn of(arch: Arch) -> Option<Self> {
        let (warps, blocks, kibibytes) = match arch.sm {
            70 | 72 => (64, 32, 96),
            75 => (32, 16, 64),
            80 => (64, 32, 164),
            86 | 88 => (48, 16, 100),
            87 => (48, 16, 164),
            89 | 120 | 121 => (48, 24, 100),
            90 | 100 | 103 => (64, 32, 228),
            101 | 110 => (48, 24, 228),
            _ => return None,
        };
        Some(Self {
            sm: arch.sm,
            warps,
            blocks,
            shared: kibibytes << 10,
        })
    }

    fn blocks_by_registers(&self, registers: u32, warps: u32) -> u32 {
        let per_warp = (registers.clamp(1, 1 << 16) * WARP).next_multiple_of(REGISTER_STEP);
        REGISTERS_PER_QUARTER / per_warp * QUARTERS / warps
    }

    fn reserved(&self) -> u32 {
        if self.sm >= 80 { RESERVED_SHARED } else { 0 }
    }

    fn shared_step(&self) -> u32 {
        if self.sm >= 80 { 128 } else { 256 }
    }

    fn blocks_by_shared(&self, bytes: u32) -> u32 {
        let taken = (bytes.min(1 << 30) + self.reserved()).next_multiple_of(self.shared_step());
        self.shared.checked_div(taken).unwrap_or(u32::MAX)
    }

    fn blocks_by_barriers(&self, barriers: u32) -> u32 {
        let available = match self.sm {
            ..90 => return u32::MAX,
            90 | 100 => 2 * self.blocks,
            _ => self.blocks,
        };
        available.checked_div(barriers).unwrap_or(u32::MAX)
    }
}

/// The most threads that a block of this kernel can have, going by its registers and its launch bounds.
pub(crate) fn largest_block(resources: &Resources) -> Option<u32> {
    let per_warp = (resources.registers?.clamp(1, 1 << 16) * WARP).next_multiple_of(REGISTER_STEP);
    let by_registers = REGISTERS_PER_QUARTER / per_warp * QUARTERS * WARP;
    Some(
        by_registers
            .min(LARGEST_BLOCK)
            .min(resources.max_threads.unwrap_or(u32::MAX)),
    )
}

/// The most threads and the most blocks that one multiprocessor holds.
pub(crate) fn capacity(arch: Arch) -> Option<(u32, u32)> {
    Multiprocessor::of(arch).map(|unit| (unit.warps * WARP, unit.blocks))
}

impl Occupancy {
    /// `None` for an architecture whose limits we do not know.
    pub fn of(demand: Demand, arch: Arch) -> Option<Self> {
        let unit = Multiprocessor::of(arch)?;
        let warps = demand.threads.div_ceil(WARP).max(1);
        let is_allowed = demand.threads
            <= demand
                .max_threads
                .unwrap_or(LARGEST_BLOCK)
                .min(LARGEST_BLOCK);
        let limits = [
            (
                "registers",
                unit.blocks_by_registers(demand.registers, warps),
            ),
            ("shared", unit.blocks_by_shared(demand.shared)),
            ("threads", if is_allowed { unit.warps / warps } else { 0 }),
            ("blocks", unit.blocks),
            ("barriers", unit.blocks_by_barriers(demand.barriers)),
        ];
        let blocks = limits.iter().map(|limit| limit.1).min()?;
        let tight = limits.iter().filter(|limit| limit.1 == blocks);
        let mut occupancy = Self {
            block: demand.threads,
            blocks,
            warps: blocks * warps,
            most_warps: unit.warps,
            limited_by: tight.map(|limit| limit.0).collect(),
            registers_to_gain: None,
            shared_to_gain: None,
        };
        if limits[2..].iter().all(|limit| limit.1 > blocks) {
            let is_enough = |&registers: &u32| unit.blocks_by_registers(registers, warps) > blocks;
            let registers = (1..=demand.registers.min(256)).rfind(is_enough)?;
            let room = unit.shared / (blocks + 1) / unit.shared_step() * unit.shared_step();
            let excess = demand.shared.saturating_sub(room - unit.reserved());
            occupancy.registers_to_gain =
                Some(demand.registers - registers).filter(|&less| less > 0);
            occupancy.shared_to_gain = Some(excess).filter(|&less| less > 0);
        }
        Some(occupancy)
    }
}
