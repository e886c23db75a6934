//! The performance problems that the rules can find.

use crate::code::lanes::{AccessCost, AccessKind};

#[derive(Clone, Debug)]
pub(crate) struct CodeFinding {
    pub pattern: SlowPattern,
    /// The indices of the instructions that show the problem. The first one gives its location.
    pub instructions: Vec<usize>,
    /// The part of the routine's estimated work that the problem causes.
    pub work: f64,
}

#[derive(Clone, Debug)]
pub(crate) enum SlowPattern {
    Uncoalesced {
        kind: AccessKind,
        cost: AccessCost,
        spread: LaneSpread,
    },
    BankConflict {
        kind: AccessKind,
        cost: AccessCost,
        cure: BankCure,
    },
    /// This many lanes of a warp change one address atomically.
    ContendedAtomic {
        kind: AccessKind,
        lanes: u32,
    },
    /// One address is stored to again and again, between loads that it might overlap.
    RepeatedStore,
    /// A loop's load decides whether there is another pass.
    LoadChain,
    /// Every warp takes both sides of a branch, which have this many instructions.
    DivergentBranch {
        sides: [usize; 2],
    },
    /// Shared memory leaves room for `warps`, where the other limits allow `possible`.
    SharedLimitsOccupancy {
        bytes: u32,
        warps: u32,
        possible: u32,
        /// With this many bytes for each block, twice as many warps would fit.
        bytes_to_double: u32,
    },
    /// Each `wgmma` is awaited before the next starts. A call in the kernel is the usual cause.
    SerializedWgmma {
        has_call: bool,
    },
    /// The loop with this index contains spills.
    SpillInLoop(usize),
    LocalArray,
    /// Each thread copies this many bytes of the parameter with this index to its stack.
    ParameterCopy {
        parameter: usize,
        bytes: u32,
    },
    /// Floats are widened, combined with a constant, and narrowed again.
    Double {
        /// This is false if a library function is involved, whose constants are not the user's.
        is_plain: bool,
    },
    SlowInLoop {
        operation: SlowOperation,
        is_divisor_fixed: bool,
    },
    /// A loop calls the named function, or makes an indirect call.
    CallInLoop(Option<String>),
    GenericAccess,
    /// Loads of `each` bytes could be merged into one load of `whole` bytes, but for stores between them.
    NarrowLoads {
        each: u32,
        whole: u32,
    },
    /// A kernel streams elements of this many bytes, one for each thread.
    NarrowElements(u32),
}

/// How far apart the lanes of an uncoalesced access are.
#[derive(Clone, Copy, Debug)]
pub(crate) enum LaneSpread {
    /// Neighbouring lanes are this many bytes apart, and most of the bytes between are never used.
    Sparse(u32),
    /// Each lane is in a row of its own. The rows have this many bytes, if that is known.
    Rows {
        length: Option<u32>,
        /// This is true if a loop takes each lane along its row.
        is_swept: bool,
    },
}

/// A change of a shared array's layout, which has been tried on the addresses of its accesses.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BankCure {
    /// The bytes of one row.
    pub row: u32,
    /// The bytes of padding after each row. With none, the units of a row are swizzled.
    pub padding: Option<u32>,
    /// The change keeps aligned pieces of this many bytes whole.
    pub unit: u32,
    /// The likely size of the array's elements.
    pub element: u32,
    /// The wavefronts that a request of the conflicting access takes afterwards.
    pub wavefronts: f64,
    /// The number of accesses to the array that were checked.
    pub checked: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SlowOperation {
    IntegerDivision,
    LongDivision,
    FloatDivision,
    DoubleDivision,
    FloatRoot,
    DoublePower,
}

impl CodeFinding {
    pub(super) fn new(pattern: SlowPattern, at: usize, work: f64) -> Self {
        Self {
            pattern,
            instructions: vec![at],
            work,
        }
    }
}
