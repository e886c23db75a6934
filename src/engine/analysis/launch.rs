//! Decides how a kernel is taken to be launched: the shape of its block, and what a block needs.

use super::SourceTexts;
use crate::code::{self, DynamicSharedUse, OpcodeClass, Routine, StaticSharedLayout, lanes};
use crate::inspect::KnownLaunch;
use crate::model::launch::{BlockShapes, ShapeOrigin, threads_of};
use crate::model::occupancy::{BlockRequirements, RESERVED_SHARED};
use crate::model::{Arch, FunctionSymbol};

/// A source with more launches of one kernel than this sweeps its block, and says nothing by it.
const MAX_SOURCE_SHAPES: usize = 4;

/// What the user has said about the launch.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct AssumedLaunch {
    pub block: Option<[u32; 3]>,
    /// Dynamic shared memory, in bytes. `None` means that it is unknown.
    pub shared: Option<u32>,
    /// Whether `block` comes from a recording.
    pub is_recorded: bool,
}

/// What a kernel needs whatever its launch.
pub(super) struct KernelResources<'a> {
    function: &'a FunctionSymbol,
    static_shared: u32,
    pub dynamic_shared: DynamicSharedUse,
    moves_registers: bool,
    /// This is false if a link can still change the resources.
    are_fixed: bool,
}

impl AssumedLaunch {
    /// Takes what the user has not said from a launch that Triton or a recording knows.
    pub fn or(self, known: Option<&KnownLaunch>) -> Self {
        let block = known.and_then(|it| it.block);
        Self {
            block: self.block.or(block.filter(|&it| threads_of(it).is_some())),
            shared: self.shared.or(known.map(|it| it.shared)),
            is_recorded: self.block.is_none(),
        }
    }

    pub(super) fn block_shapes(
        self,
        function: &FunctionSymbol,
        routine: &Routine,
        sources: &SourceTexts,
    ) -> BlockShapes {
        let max_threads = function.resources.max_threads;
        let can_launch = |shape: &[u32; 3]| {
            threads_of(*shape).is_some_and(|threads| threads <= max_threads.unwrap_or(u32::MAX))
        };
        let (shapes, origin) = if let Some(block) = self.block {
            match self.is_recorded {
                true => (vec![block], ShapeOrigin::Recorded),
                false => (vec![block], ShapeOrigin::Given),
            }
        } else if can_launch(&function.required.block) {
            (vec![function.required.block], ShapeOrigin::Required)
        } else if let Some(blocks) = sources.launched_blocks(routine)
            && blocks.len() <= MAX_SOURCE_SHAPES
            && blocks.iter().all(can_launch)
        {
            (blocks, ShapeOrigin::SourceLaunch)
        } else {
            return BlockShapes::likely(lanes::last_thread_axis(routine), max_threads);
        };
        BlockShapes { shapes, origin }
    }
}

impl<'a> KernelResources<'a> {
    pub fn new(
        function: &'a FunctionSymbol,
        routine: &Routine,
        arch: Arch,
        is_relocatable: bool,
    ) -> Self {
        let size = function.resources.shared.unwrap_or(0);
        // From sm_90 on, a linked kernel's shared memory size includes the reserved part.
        let has_reserved = arch.sm >= 90 && !is_relocatable && size >= RESERVED_SHARED;
        let reserved = if has_reserved { RESERVED_SHARED } else { 0 };
        let layout = StaticSharedLayout {
            reserved,
            arrays: size - reserved,
        };
        let mnemonics = || routine.instructions.iter().map(|it| it.mnemonic());
        let uses_shared = || mnemonics().any(|it| OpcodeClass::of(it) == OpcodeClass::Shared);
        Self {
            function,
            static_shared: layout.arrays,
            dynamic_shared: match function.has_room_for_dynamic_shared {
                true => code::dynamic_shared_use(routine, layout),
                false => DynamicSharedUse::Unused,
            },
            moves_registers: mnemonics().any(|it| it == "USETMAXREG"),
            are_fixed: !is_relocatable || (function.callees.is_empty() && !uses_shared()),
        }
    }

    pub fn block(&self, threads: u32, launch: AssumedLaunch) -> Option<BlockRequirements> {
        let function = self.function;
        let max_threads = function.resources.max_threads;
        let block = BlockRequirements {
            threads,
            max_threads,
            // A required size is also recorded as the maximum.
            required_threads: max_threads.filter(|_| function.required.block[0] > 0),
            registers: function.resources.registers?,
            moves_registers: self.moves_registers,
            shared: self
                .static_shared
                .saturating_add(launch.shared.unwrap_or(0)),
            has_unknown_shared: launch.shared.is_none()
                && self.dynamic_shared != DynamicSharedUse::Unused,
            barriers: function.barriers,
            cluster: function.required.cluster,
        };
        (function.kernel && self.are_fixed).then_some(block)
    }
}
