//! Computes how many blocks of a kernel are resident on one multiprocessor. The limits come from
//! the CUDA Programming Guide, and a test compares the results with the toolkit's occupancy
//! calculator.

use super::{Arch, ResourceUsage};

const WARP_SIZE: u32 = 32;
pub(crate) const MAX_BLOCK_SIZE: u32 = 1024;
/// Each partition of a multiprocessor has its own registers, and allocates them in fixed steps.
const PARTITIONS: u32 = 4;
const REGISTERS_PER_PARTITION: u32 = 16_384;
const REGISTER_ALLOCATION_UNIT: u32 = 256;
/// From sm_80 on, the system reserves this many bytes of shared memory for each block.
pub(crate) const RESERVED_SHARED: u32 = 1024;

pub(crate) const MAX_CLUSTER: u32 = 16;
/// A larger cluster launches only if the host has allowed it for that kernel.
pub(crate) const MAX_PORTABLE_CLUSTER: u32 = 8;

/// The resources that one thread block needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct BlockRequirements {
    pub threads: u32,
    /// The limit that the kernel's launch bounds set.
    pub max_threads: Option<u32>,
    /// The only size that can launch, if the kernel has `.reqntid`.
    pub required_threads: Option<u32>,
    pub registers: u32,
    /// This is true if the warps trade registers with `setmaxnreg`, whose amounts rely on the count.
    pub moves_registers: bool,
    /// The bytes of static and dynamic shared memory, excluding what the system reserves.
    pub shared: u32,
    /// This is true if the kernel may need dynamic shared memory that `shared` does not include.
    pub has_unknown_shared: bool,
    pub barriers: u32,
    /// The blocks in a cluster, or 0 if the kernel does not fix that.
    pub cluster: u32,
}

impl BlockRequirements {
    /// Returns true if it is known what another block size or fewer registers would gain.
    pub fn is_adjustable(&self) -> bool {
        !self.has_unknown_shared && !self.moves_registers
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct KernelOccupancy {
    pub demand: BlockRequirements,
    /// The bytes of shared memory that a multiprocessor is assumed to have, which is its maximum.
    pub carve_out: u32,
    /// The number of resident blocks, which is 0 if the kernel cannot be launched like this.
    pub blocks: u32,
    pub warps: u32,
    pub max_warps: u32,
    pub limited_by: Vec<&'static str>,
    /// The kernel must save this much to fit one more block. If both are set, it must save both.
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
            107 => (32, 16, 228),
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

    fn reserved(&self) -> u32 {
        if self.sm >= 80 { RESERVED_SHARED } else { 0 }
    }

    fn shared_allocation_unit(&self) -> u32 {
        if self.sm >= 80 { 128 } else { 256 }
    }

    fn blocks_by_shared(&self, bytes: u32) -> u32 {
        let taken =
            (bytes.min(1 << 30) + self.reserved()).next_multiple_of(self.shared_allocation_unit());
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

/// Returns how many warps the register file holds, at this many registers per thread.
fn warps_by_registers(registers: u32) -> u32 {
    let per_warp =
        (registers.clamp(1, 1 << 16) * WARP_SIZE).next_multiple_of(REGISTER_ALLOCATION_UNIT);
    REGISTERS_PER_PARTITION / per_warp * PARTITIONS
}

/// Returns the largest block size that the kernel's registers and launch bounds allow.
pub(crate) fn largest_block(resources: &ResourceUsage) -> Option<u32> {
    let by_registers = warps_by_registers(resources.registers?) * WARP_SIZE;
    let by_bounds = resources.max_threads.unwrap_or(MAX_BLOCK_SIZE);
    Some(by_registers.min(by_bounds).min(MAX_BLOCK_SIZE))
}

/// Returns the most shared memory that one block can have, excluding what the system reserves.
pub(crate) fn max_shared_per_block(arch: Arch) -> Option<u32> {
    Multiprocessor::of(arch).map(|sm| sm.shared - sm.reserved())
}

/// Returns the maximum numbers of resident threads and of resident blocks per multiprocessor.
pub(crate) fn capacity(arch: Arch) -> Option<(u32, u32)> {
    Multiprocessor::of(arch).map(|sm| (sm.warps * WARP_SIZE, sm.blocks))
}

impl KernelOccupancy {
    /// Returns `None` for an architecture whose limits are unknown.
    pub fn of(demand: BlockRequirements, arch: Arch) -> Option<Self> {
        let sm = Multiprocessor::of(arch)?;
        let warps = demand.threads.div_ceil(WARP_SIZE).max(1);
        let by_bounds = demand.max_threads.unwrap_or(MAX_BLOCK_SIZE);
        let is_allowed = demand.threads <= by_bounds.min(MAX_BLOCK_SIZE)
            && demand
                .required_threads
                .is_none_or(|it| it == demand.threads);
        let by_cluster = if demand.cluster > MAX_CLUSTER {
            0
        } else {
            u32::MAX
        };
        let limits = [
            ("registers", warps_by_registers(demand.registers) / warps),
            ("shared", sm.blocks_by_shared(demand.shared)),
            ("threads", if is_allowed { sm.warps / warps } else { 0 }),
            ("blocks", sm.blocks),
            ("barriers", sm.blocks_by_barriers(demand.barriers)),
            ("cluster", by_cluster),
        ];
        let blocks = limits.iter().map(|limit| limit.1).min()?;
        let limiting = limits.iter().filter(|limit| limit.1 == blocks);
        let mut occupancy = Self {
            demand,
            carve_out: sm.shared,
            blocks,
            warps: blocks * warps,
            max_warps: sm.warps,
            limited_by: limiting.map(|limit| limit.0).collect(),
            registers_to_gain: None,
            shared_to_gain: None,
        };
        let is_register_count_fixed = demand.moves_registers && limits[0].1 == blocks;
        if limits[2..].iter().all(|limit| limit.1 > blocks)
            && !demand.has_unknown_shared
            && !is_register_count_fixed
        {
            let is_enough = |&registers: &u32| warps_by_registers(registers) / warps > blocks;
            let registers = (1..=demand.registers.min(256)).rfind(is_enough)?;
            let room = sm.shared / (blocks + 1) / sm.shared_allocation_unit()
                * sm.shared_allocation_unit();
            let excess = demand.shared.saturating_sub(room - sm.reserved());
            occupancy.registers_to_gain =
                Some(demand.registers - registers).filter(|&less| less > 0);
            occupancy.shared_to_gain = Some(excess).filter(|&less| less > 0);
        }
        Some(occupancy)
    }

    /// Returns true if dynamic shared memory or the placing of clusters can lower the figure.
    pub fn is_upper_bound(&self) -> bool {
        self.blocks > 0 && (self.demand.has_unknown_shared || self.demand.cluster > 1)
    }
}
