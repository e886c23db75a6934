//! The performance problems that the rules can find.

#[derive(Clone, Debug)]
pub(crate) struct CodeFinding {
    pub pattern: SlowPattern,
    /// The indices of the instructions that show the problem. The first one gives its location.
    pub instructions: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum SlowPattern {
    /// The loop with this index contains spills.
    SpillInLoop(usize),
    LocalArray,
    /// Floats are widened, combined with a constant, and narrowed again.
    Double {
        /// This is false if a library function is involved, whose constants are not the user's.
        is_plain: bool,
    },
    SlowInLoop(SlowOperation),
    /// A loop calls the named function, or makes an indirect call.
    CallInLoop(Option<String>),
    GenericAccess,
    /// Loads of `each` bytes could be merged into one load of `whole` bytes.
    NarrowLoads {
        each: u32,
        whole: u32,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum SlowOperation {
    IntegerDivision,
    LongDivision,
    FloatDivision,
    DoubleDivision,
    FloatRoot,
    DoublePower,
}

impl CodeFinding {
    pub(super) fn new(pattern: SlowPattern, at: usize) -> Self {
        let at = vec![at];
        Self {
            pattern,
            instructions: at,
        }
    }
}
