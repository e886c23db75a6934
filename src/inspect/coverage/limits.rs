//! The limits that no launch of a kernel can exceed. They were measured on an H200.

use crate::model::occupancy::{self, MAX_BLOCK_SIZE, MAX_CLUSTER, RESERVED_SHARED};
use crate::model::{Arch, RequiredShape, ResourceUsage, text};

/// A thread has 512 KiB of local memory, of which the driver keeps a little.
pub(crate) const MAX_STACK: u32 = 523_712;
/// The driver's linker allows no more than this on any GPU, although its compiler does.
const MAX_LINKED_SHARED: u32 = 48 << 10;
const MAX_BLOCK_DEPTH: u32 = 64;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("it needs {} {unit}, and the limit is {}", text::number(*.needed as usize), text::number(*.limit as usize))]
pub(crate) struct ExceededLimit {
    needed: u32,
    limit: u32,
    unit: &'static str,
    pub fix: &'static str,
}

/// Returns the first limit of `gpu` that a kernel exceeds.
pub(super) fn exceeded(
    resources: &ResourceUsage,
    required: RequiredShape,
    gpu: Arch,
) -> Option<ExceededLimit> {
    // From sm_90 on, a cubin's size includes what the system reserves.
    let reserved = if gpu.sm >= 90 { RESERVED_SHARED } else { 0 };
    let static_shared = resources.shared.unwrap_or(0).saturating_sub(reserved);
    let max_shared = occupancy::max_shared_per_block(gpu).unwrap_or(u32::MAX);
    let smaller_block = "require a smaller block";
    let limits = [
        ExceededLimit {
            needed: stack_size(resources),
            limit: MAX_STACK,
            unit: "bytes of stack",
            fix: "move its large local arrays to global memory",
        },
        ExceededLimit {
            needed: static_shared,
            limit: max_shared,
            unit: "bytes of static shared memory",
            fix: "shrink its __shared__ arrays",
        },
        ExceededLimit {
            needed: static_shared.saturating_add(resources.dynamic_shared.unwrap_or(0)),
            limit: max_shared,
            unit: "bytes of shared memory",
            fix: "launch it with less dynamic shared memory; in Triton, lower num_stages or the block sizes",
        },
        ExceededLimit {
            needed: required.cluster,
            limit: MAX_CLUSTER,
            unit: "blocks in a cluster",
            fix: "lower its __cluster_dims__; every GPU with clusters allows 8 blocks",
        },
        ExceededLimit {
            needed: required.block.into_iter().fold(1, u32::saturating_mul),
            limit: MAX_BLOCK_SIZE,
            unit: "threads in a block",
            fix: smaller_block,
        },
        ExceededLimit {
            needed: required.block[2],
            limit: MAX_BLOCK_DEPTH,
            unit: "threads in the z dimension of a block",
            fix: smaller_block,
        },
    ];
    limits.into_iter().find(|it| it.needed > it.limit)
}

/// Checks a kernel's static shared memory against the limit of the driver's link at load time.
pub(super) fn exceeded_in_link(shared: u64) -> Option<ExceededLimit> {
    (shared > MAX_LINKED_SHARED.into()).then(|| ExceededLimit {
        needed: shared.try_into().unwrap_or(u32::MAX),
        limit: MAX_LINKED_SHARED,
        unit: "bytes of static shared memory",
        fix: "use extern __shared__, or device-link the program for this GPU",
    })
}

/// Returns the least stack that a function needs. With recursion, only its own frame is known.
pub(super) fn stack_size(resources: &ResourceUsage) -> u32 {
    resources.stack.max(resources.frame).unwrap_or(0)
}
