//! Gives the advice on a Python kernel in the terms of its framework.

use crate::code::findings::{LaneSpread, SlowOperation, SlowPattern};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum PythonFramework {
    Numba,
    Triton,
}

impl PythonFramework {
    /// Returns false for the patterns that follow from layouts and schedules which Triton chooses.
    pub(super) fn lets_user_change(self, pattern: &SlowPattern) -> bool {
        match pattern {
            SlowPattern::SpillInLoop(_)
            | SlowPattern::Uncoalesced { .. }
            | SlowPattern::Double { .. }
            | SlowPattern::SlowInLoop { .. } => true,
            SlowPattern::ParameterCopy { .. } | SlowPattern::GenericAccess => false,
            _ => self == Self::Numba,
        }
    }

    /// Returns `None` if the advice for C++ names nothing of that language.
    pub(super) fn help(self, pattern: &SlowPattern) -> Option<&'static str> {
        use PythonFramework::{Numba, Triton};
        Some(match (self, pattern) {
            (Numba, SlowPattern::SpillInLoop(_)) => {
                "raise `max_registers` or loosen `launch_bounds` in `@cuda.jit`, or keep fewer values live"
            }
            (Triton, SlowPattern::SpillInLoop(_)) => {
                "raise `num_warps` or lower the block sizes, so that each thread holds fewer elements"
            }
            (
                Numba,
                SlowPattern::Uncoalesced {
                    spread: LaneSpread::Rows { .. },
                    ..
                },
            ) => {
                "use the first result of `cuda.grid` as the last index of a C-ordered array, as in `a[y, x]`"
            }
            (Triton, SlowPattern::Uncoalesced { .. }) => {
                "let `tl.arange` run along the dimension whose stride is 1, and make that stride a `tl.constexpr`"
            }
            (Numba, SlowPattern::Double { .. }) => {
                "wrap each literal, as in `float32(0.5)`, and each integer that meets a float32; or write `float64` on its line if it is intended"
            }
            (Triton, SlowPattern::Double { .. }) => {
                "convert with `.to(tl.float32)`, or pass the scalar as fp32; or write `float64` on its line if it is intended"
            }
            (
                _,
                SlowPattern::SlowInLoop {
                    operation,
                    is_divisor_fixed,
                },
            ) => {
                return self.help_for_operation(*operation, *is_divisor_fixed);
            }
            (_, SlowPattern::ContendedAtomic { .. }) => {
                "combine the values first, with `cuda.shfl_down_sync` or a shared array, and let one thread do the atomic"
            }
            (_, SlowPattern::RepeatedStore) => {
                "keep the result in a local variable, and store it once"
            }
            (_, SlowPattern::DivergentBranch { .. }) => {
                "give each warp one side: branch on `cuda.threadIdx.x // 32`, and deal out the elements to match"
            }
            (_, SlowPattern::LocalArray) => {
                "index the `cuda.local.array` or tuple only with constants, or make it a `cuda.shared.array`"
            }
            (_, SlowPattern::CallInLoop(_)) => {
                "let it be inlined: give its decorator `forceinline=True`, or link it as a source or as LTO-IR"
            }
            (_, SlowPattern::NarrowLoads { .. }) => {
                "read them all into local variables before the first store"
            }
            (_, SlowPattern::NarrowElements(_)) => {
                "let each thread take several elements, or view the array as a wider type"
            }
            _ => return None,
        })
    }

    fn help_for_operation(
        self,
        operation: SlowOperation,
        is_divisor_fixed: bool,
    ) -> Option<&'static str> {
        use PythonFramework::{Numba, Triton};
        use SlowOperation::{
            DoubleDivision, DoublePower, FloatDivision, FloatRoot, IntegerDivision, LongDivision,
        };
        Some(match (self, operation, is_divisor_fixed) {
            (Triton, IntegerDivision | LongDivision, true) => "make the divisor a `tl.constexpr`",
            (Numba, IntegerDivision | LongDivision, true) => {
                "make the divisor a global constant; or convert both sides with `uint32`, since Python's integers have 64 bits"
            }
            (Numba, FloatDivision, false) | (Numba, FloatRoot, _) => {
                "give the decorator `fastmath=True`, if 2 ulp will do"
            }
            (Triton, FloatDivision, false) => "use `/` in place of `tl.div_rn`, if 2 ulp will do",
            (Triton, FloatRoot, _) => "use `tl.sqrt` in place of `tl.sqrt_rn`, if 2 ulp will do",
            (_, DoubleDivision, false) => "combine divisions into one, or compute in float32",
            (_, DoublePower, _) => {
                "multiply out a small integer exponent, or make both operands float32"
            }
            _ => return None,
        })
    }
}
