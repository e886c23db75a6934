//! What a rule can find.

#[derive(Clone, Debug)]
pub(crate) struct Finding {
    pub pattern: Pattern,
    /// The indices of the instructions that show it. The first stands for it.
    pub at: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Pattern {
    /// With the index of the loop.
    SpillInLoop(usize),
    LocalArray,
    /// Floats are widened, combined with a constant, and narrowed again.
    Double {
        /// Otherwise it holds a library function, whose constants are not the user's.
        is_plain: bool,
    },
    SlowInLoop(Operation),
    /// With the callee, unless it goes through a pointer.
    CallInLoop(Option<String>),
    GenericAccess,
    /// The bytes of one load, and of all.
    NarrowLoads {
        each: u32,
        whole: u32,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Operation {
    IntegerDivision,
    LongDivision,
    FloatDivision,
    DoubleDivision,
    FloatRoot,
    DoublePower,
}

impl Finding {
    pub(super) fn new(pattern: Pattern, at: usize) -> Self {
        Self {
            pattern,
            at: vec![at],
        }
    }
}
