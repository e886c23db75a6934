//! The code, the severity and the words of each finding.

use super::FindingExplainer;
use super::access_messages::FindingText;
use crate::code::InstructionMix;
use crate::code::findings::{CodeFinding, SlowOperation, SlowPattern};
use crate::explain::facts::{MAX_NAME_LENGTH, readable};
use crate::model::{Diagnostic, DiagnosticCode, Severity, text};

const MAX_REGISTERS: u32 = 255;
/// Spills are only a note in a loop with more than this many instructions per spill.
const MAX_INSTRUCTIONS_PER_SPILL: usize = 50;

pub(super) fn code_of(pattern: &SlowPattern) -> DiagnosticCode {
    match pattern {
        SlowPattern::Uncoalesced { .. } => DiagnosticCode::UncoalescedAccess,
        SlowPattern::BankConflict { .. } => DiagnosticCode::BankConflict,
        SlowPattern::ContendedAtomic { .. } => DiagnosticCode::ContendedAtomic,
        SlowPattern::RepeatedStore => DiagnosticCode::RepeatedStore,
        SlowPattern::LoadChain => DiagnosticCode::LoadChain,
        SlowPattern::DivergentBranch { .. } => DiagnosticCode::DivergentBranch,
        SlowPattern::SharedLimitsOccupancy { .. } => DiagnosticCode::SharedLimitsOccupancy,
        SlowPattern::SerializedWgmma { .. } => DiagnosticCode::SerializedWgmma,
        SlowPattern::SpillInLoop(_) => DiagnosticCode::SpillInLoop,
        SlowPattern::LocalArray => DiagnosticCode::LocalArray,
        SlowPattern::ParameterCopy { .. } => DiagnosticCode::ParameterCopy,
        SlowPattern::Double { .. } => DiagnosticCode::AccidentalDouble,
        SlowPattern::SlowInLoop {
            operation: SlowOperation::FloatRoot | SlowOperation::DoublePower,
            ..
        } => DiagnosticCode::SlowPathInLoop,
        SlowPattern::SlowInLoop { .. } => DiagnosticCode::DivisionInLoop,
        SlowPattern::CallInLoop(_) => DiagnosticCode::CallInLoop,
        SlowPattern::GenericAccess => DiagnosticCode::GenericAccess,
        SlowPattern::NarrowLoads { .. } | SlowPattern::NarrowElements(_) => {
            DiagnosticCode::NarrowLoads
        }
    }
}

impl FindingText {
    fn new(message: String, evidence: String, help: impl Into<String>) -> Self {
        Self {
            message,
            notes: Vec::from_iter(Some(evidence).filter(|it| !it.is_empty())),
            help: help.into(),
        }
    }
}

impl FindingExplainer<'_> {
    pub(super) fn describe(&self, finding: &CodeFinding) -> Diagnostic {
        let FindingText {
            message,
            notes,
            help,
        } = self.words(finding);
        let in_python = self
            .framework(finding)
            .and_then(|it| it.help(&finding.pattern));
        let help = in_python.map_or(help, str::to_owned);
        let diagnostic =
            Diagnostic::new(self.severity(finding), code_of(&finding.pattern), message);
        Diagnostic {
            notes,
            ..diagnostic.help(help)
        }
    }

    /// A finding is a note if the code may have to be that way, or if its cure changes the results.
    fn severity(&self, finding: &CodeFinding) -> Severity {
        let routine = self.facts.routine;
        match finding.pattern {
            SlowPattern::SpillInLoop(cycle) => {
                let length = routine.loop_instructions(&routine.loops[cycle]).count();
                match length > finding.instructions.len() * MAX_INSTRUCTIONS_PER_SPILL {
                    true => Severity::Note,
                    false => Severity::Warning,
                }
            }
            SlowPattern::LoadChain
            | SlowPattern::SharedLimitsOccupancy { .. }
            | SlowPattern::SlowInLoop { .. }
            | SlowPattern::CallInLoop(_)
            | SlowPattern::GenericAccess
            | SlowPattern::NarrowLoads { .. }
            | SlowPattern::NarrowElements(_) => Severity::Note,
            _ => Severity::Warning,
        }
    }

    fn words(&self, finding: &CodeFinding) -> FindingText {
        let name = format!("`{}`", self.label.fit_without_parameters(MAX_NAME_LENGTH));
        let instructions = finding.instructions.iter();
        let mix = InstructionMix::of(instructions.map(|&at| &self.facts.routine.instructions[at]));
        let opcodes = opcode_counts(&mix);
        match finding.pattern {
            SlowPattern::Uncoalesced { kind, cost, spread } => self.uncoalesced(&name, kind, cost, spread),
            SlowPattern::BankConflict { kind, cost, cure } => self.bank_conflict(&name, kind, cost, cure),
            SlowPattern::ContendedAtomic { kind, lanes } => self.contended_atomic(&name, kind, lanes),
            SlowPattern::RepeatedStore => FindingText::new(
                format!("{name} stores a running result after every step"),
                "the address stays the same, but the next loads might read it, so they wait for the store".to_owned(),
                "keep the result in a local variable and store it once, or declare the pointer parameters `__restrict__`",
            ),
            SlowPattern::LoadChain => FindingText::new(
                format!("{name} has a loop whose loads each wait for the one before"),
                "the loaded value decides whether the loop goes on, so only one load is in flight".to_owned(),
                "load several elements in each pass before testing any, if they may all be read; or store the length",
            ),
            SlowPattern::DivergentBranch { sides: [longer, shorter] } => FindingText::new(
                format!("{name} has a branch that splits every warp"),
                match shorter {
                    0 => format!("some lanes idle through {longer} instructions, for {}", self.shapes),
                    _ => format!("each warp runs sides of {longer} and {shorter} instructions in turn, for {}", self.shapes),
                },
                "give each warp one side: branch on `threadIdx.x / 32`, and deal out the elements to match",
            ),
            SlowPattern::SharedLimitsOccupancy { bytes, warps, possible, bytes_to_double } => FindingText::new(
                format!("{name} has so much shared memory that few warps fit"),
                format!(
                    "{} bytes for each block leave room for {warps} warps, where its registers allow {possible}, for {}",
                    text::number(bytes as usize),
                    self.shapes
                ),
                format!(
                    "size the arrays for what a launch needs: {} bytes would double the warps; or use larger blocks",
                    text::number(bytes_to_double as usize)
                ),
            ),
            SlowPattern::SerializedWgmma { has_call } => FindingText::new(
                format!("{name} waits for each `wgmma` before it starts the next"),
                format!("{opcodes}, each followed by a full wait; ptxas does this if it cannot keep the accumulators in place"),
                match has_call {
                    true => "remove the calls from the kernel, such as `printf`, `assert` or a function that is not inlined",
                    false => "commit several products together, and do not touch their accumulators until `wgmma.wait_group`",
                },
            ),
            SlowPattern::SpillInLoop(cycle) => self.spills(&name, cycle, &mix),
            SlowPattern::LocalArray => {
                let mut evidence = format!("{opcodes} at an address that is known only at run time");
                if let Some(bytes) = self.facts.function.resources.frame {
                    evidence += &format!("; its stack frame has {bytes} bytes");
                }
                FindingText::new(
                    format!("{name} keeps an array in local memory, as slow as global memory"),
                    evidence,
                    "index it only with constants, by unrolling the loops over it; or move it to shared memory",
                )
            }
            SlowPattern::ParameterCopy { parameter, bytes } => FindingText::new(
                format!("{name} copies a parameter to the stack of every thread"),
                format!("{opcodes} copy {bytes} bytes of parameter {}, whose address is taken", parameter + 1),
                "declare it `const __grid_constant__`, if the kernel does not change it",
            ),
            SlowPattern::Double { is_plain } => FindingText::new(
                format!("{name} computes in double precision on float values"),
                format!("{opcodes}: floats are promoted, and no result stays a double"),
                match is_plain {
                    true => "add `f` to each literal, as in `0.5f`; or write `double` on its line if it is intended",
                    false => "add `f` to each literal, as in `0.5f`, so that the division or math function is that of floats; or write `double` on its line if it is intended",
                },
            ),
            SlowPattern::SlowInLoop { operation, is_divisor_fixed } => {
                let (what, help) = slow_operation(operation, is_divisor_fixed);
                FindingText::new(format!("{name} has {what} in a loop"), String::new(), help)
            }
            SlowPattern::CallInLoop(Some(ref callee)) => FindingText::new(
                format!("{name} calls `{}` in every loop iteration", readable(callee)),
                String::new(),
                "let it be inlined: remove `__noinline__`, define it in a header, or link with LTO",
            ),
            SlowPattern::CallInLoop(None) => FindingText::new(
                format!("{name} calls through a pointer in every loop iteration"),
                String::new(),
                "pass the function as a template argument, or call it by name",
            ),
            SlowPattern::GenericAccess => FindingText::new(
                format!("{name} uses a generic pointer that may be global, shared or local"),
                format!("{opcodes}, where LDG, STG, LDS or STS would be faster"),
                "use one pointer per memory space; read global memory with `__ldg`, or state it: `__builtin_assume(__isGlobal(p))`",
            ),
            SlowPattern::NarrowLoads { each, whole } => FindingText::new(
                format!("{name} loads {whole} contiguous bytes in pieces of {each}"),
                format!("{opcodes}, each after a store that might change what it reads"),
                format!("before the first store, load them into a local variable of a type with `alignas({whole})`, if the array is aligned so"),
            ),
            SlowPattern::NarrowElements(bytes) => FindingText::new(
                format!("{name} streams only {} for each thread", text::count(bytes as usize, "byte")),
                format!("{opcodes}: too few bytes are in flight to keep the memory busy"),
                format!("let each thread take {} elements, as one `uint4`", 16 / bytes),
            ),
        }
    }

    fn spills(&self, name: &str, cycle: usize, mix: &InstructionMix) -> FindingText {
        const REGISTERS_PER_SM: u32 = 64 * 1024;
        let resources = &self.facts.function.resources;
        let registers = resources.registers.unwrap_or(0);
        let keep_fewer = "keep fewer values live, with smaller tiles or less unrolling";
        let (cause, help) = match resources.max_threads {
            _ if registers >= MAX_REGISTERS - 1 => (
                format!("it has {registers} registers, the maximum for a thread"),
                keep_fewer.to_owned(),
            ),
            Some(threads) => {
                let mut cause = format!(
                    "it has {registers} registers, under launch bounds of {threads} threads"
                );
                let blocks = REGISTERS_PER_SM / (threads * registers).max(1);
                if blocks > 1 {
                    cause += &format!(", to fit {blocks} such blocks on an SM");
                }
                let help = format!(
                    "ask for fewer threads or blocks in `__launch_bounds__`, or {keep_fewer}"
                );
                (cause, help)
            }
            None => (
                format!("it has {registers} registers"),
                format!(
                    "raise `--maxrregcount`, or declare a small block with `__launch_bounds__(128, 1)`; or {keep_fewer}"
                ),
            ),
        };
        let message = format!(
            "{name} spills registers in loop {}: {} bytes stored and {} loaded",
            cycle + 1,
            mix.spill_stores,
            mix.spill_loads
        );
        FindingText::new(message, cause, help)
    }
}

/// Formats opcode counts like `3 LDL and 2 STL`.
fn opcode_counts(mix: &InstructionMix) -> String {
    let counts = mix.by_opcode();
    text::list(counts.iter().map(|(op, count)| format!("{count} {op}")), 4)
}

/// Returns the name of an operation, and its cure.
fn slow_operation(
    operation: SlowOperation,
    is_divisor_fixed: bool,
) -> (&'static str, &'static str) {
    match (operation, is_divisor_fixed) {
        (SlowOperation::IntegerDivision, true) => (
            "an integer division by a variable",
            "make the divisor a constant or a template argument; for a power of two, shift or mask",
        ),
        (SlowOperation::IntegerDivision, false) => (
            "an integer division by a changing value",
            "store a multiplier and a shift beside each divisor; for powers of two, shift or mask",
        ),
        (SlowOperation::LongDivision, true) => (
            "a 64-bit division by a variable",
            "make the divisor a constant or a template argument; 32-bit integers divide several times as fast",
        ),
        (SlowOperation::LongDivision, false) => (
            "a 64-bit division by a changing value",
            "use 32-bit integers if the values fit, which divide several times as fast",
        ),
        (SlowOperation::FloatDivision, true) => (
            "a precise float division",
            "multiply by a reciprocal computed before the loop, since the divisor does not change",
        ),
        (SlowOperation::FloatDivision, false) => (
            "a precise float division",
            "use `__fdividef`, or `rsqrtf(x)` for `1 / sqrtf(x)`, if 2 ulp will do",
        ),
        (SlowOperation::DoubleDivision, true) => (
            "a double division",
            "multiply by a reciprocal computed before the loop, since the divisor does not change",
        ),
        (SlowOperation::DoubleDivision, false) => (
            "a double division",
            "combine divisions into one, or use `rsqrt(x)` for `1 / sqrt(x)`",
        ),
        (SlowOperation::FloatRoot, _) => (
            "a precise square root",
            "use `x * rsqrtf(x)` for x above 0, or `--prec-sqrt 0`, if 2 ulp will do",
        ),
        (SlowOperation::DoublePower, _) => (
            "a call of the double `pow`",
            "multiply out a small integer exponent, or use `powf`",
        ),
    }
}
