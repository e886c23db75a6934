//! Turns performance findings into diagnostics with a source line, evidence and a change to try.
//!
//! Only the machine code can raise a finding. The source can only suppress one.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::facts::{readable, short_name};
use crate::code::findings::{CodeFinding, SlowOperation, SlowPattern};
use crate::code::{CodeSourceLine, InstructionMix, Routine};
use crate::model::{
    Diagnostic, DiagnosticCode, DiagnosticLocation, FunctionSymbol, Severity, text,
};
use crate::source::{self, ScannedSource};

const MAX_REGISTERS: u32 = 255;
/// Spills are only a note in a loop with more than this many instructions per spill.
const MAX_INSTRUCTIONS_PER_SPILL: usize = 50;

/// Matches a floating-point literal with no suffix, or a macro, which may expand to one.
static DOUBLE_CONSTANT: LazyLock<Regex> = LazyLock::new(|| {
    let number = r"(\d+\.\d*|\.\d+)([eE][-+]?\d+)?|\d+[eE][-+]?\d+";
    Regex::new(&format!(
        r"(^|[^\w.])(?<word>{number}|[A-Z][A-Z_\d]+)($|[^\w.])"
    ))
    .expect("the pattern is valid")
});

pub(crate) struct ExplainedFinding {
    pub diagnostic: Diagnostic,
    /// The offsets of the instructions that are the evidence.
    pub offsets: Vec<u32>,
}

pub(crate) struct FindingExplainer<'a> {
    pub function: &'a FunctionSymbol,
    pub routine: &'a Routine,
    /// Returns the text of a source line, or `None` if the source is not available.
    pub line_of: &'a dyn Fn(&CodeSourceLine) -> Option<String>,
}

impl FindingExplainer<'_> {
    /// Returns one diagnostic for each pattern and source line.
    pub fn explain(&self, findings: Vec<CodeFinding>) -> Vec<ExplainedFinding> {
        let mut merged: BTreeMap<(SlowPattern, Option<&CodeSourceLine>), Vec<usize>> =
            BTreeMap::new();
        for mut finding in self.with_worst_spills_only(findings) {
            if !self.is_contradicted(&finding) {
                let place = self.place(finding.instructions[0]);
                let at = merged.entry((finding.pattern, place)).or_default();
                at.append(&mut finding.instructions);
            }
        }
        let found = merged.into_iter().map(|((pattern, place), at)| {
            let mut diagnostic = self.describe(&pattern, &at);
            diagnostic.location = place.map(|place| self.location(place, &pattern));
            diagnostic.symbols.push(self.function.name.clone());
            let offsets = at.iter().map(|&at| self.routine.instructions[at].offset);
            ExplainedFinding {
                diagnostic,
                offsets: offsets.collect(),
            }
        });
        found.collect()
    }

    fn place(&self, at: usize) -> Option<&CodeSourceLine> {
        self.routine.instructions[at].source_lines.first()
    }

    fn location(&self, place: &CodeSourceLine, pattern: &SlowPattern) -> DiagnosticLocation {
        let text = (self.line_of)(place);
        let column = match (pattern, &text) {
            (SlowPattern::Double { .. }, Some(line)) => column_of_constant(line),
            _ => None,
        };
        DiagnosticLocation {
            column,
            text,
            ..DiagnosticLocation::line(Path::new(&*place.file), place.line)
        }
    }

    /// Keeps only the spills of the deepest loop, because all spills of a function have one cause.
    /// The line that spills the most bytes comes first.
    fn with_worst_spills_only(&self, mut findings: Vec<CodeFinding>) -> Vec<CodeFinding> {
        let spills = findings.extract_if(.., |finding| {
            matches!(finding.pattern, SlowPattern::SpillInLoop(_))
        });
        let worst = spills.max_by_key(|finding| {
            let cycle = self.routine.loop_at(finding.instructions[0]);
            (cycle.map(|cycle| cycle.depth), finding.instructions.len())
        });
        if let Some(mut worst) = worst {
            let mut bytes = BTreeMap::<_, u32>::new();
            for &at in &worst.instructions {
                *bytes.entry(self.place(at)).or_default() +=
                    self.routine.instructions[at].bytes_moved();
            }
            worst
                .instructions
                .sort_by_key(|&at| Reverse(bytes[&self.place(at)]));
            findings.push(worst);
        }
        findings
    }

    /// Returns true if the source shows that the pattern is intended, or comes from a library.
    fn is_contradicted(&self, finding: &CodeFinding) -> bool {
        let places = finding.instructions.iter().filter_map(|&at| self.place(at));
        let lines = places.filter_map(self.line_of);
        let lines: Vec<_> = lines.map(|line| ScannedSource::new(&line).code).collect();
        let any = |test: &dyn Fn(&str) -> bool| lines.iter().any(|line| test(line));
        let has_word = |line: &str, wanted: &str| source::words(line).any(|word| word == wanted);
        match finding.pattern {
            SlowPattern::Double { is_plain } if lines.is_empty() => !is_plain,
            SlowPattern::Double { .. } => {
                any(&|line| has_word(line, "double"))
                    || !any(&|line| DOUBLE_CONSTANT.is_match(line))
            }
            _ if lines.is_empty() => false,
            SlowPattern::SlowInLoop(SlowOperation::FloatRoot) => {
                !any(&|line| line.contains("sqrt"))
            }
            SlowPattern::SlowInLoop(SlowOperation::DoublePower) => {
                !any(&|line| line.contains("pow"))
            }
            // A device-side launch passes its arguments through a pointer from the device runtime.
            SlowPattern::GenericAccess => lines.iter().all(|line| line.contains("<<<")),
            SlowPattern::SlowInLoop(_) => !any(&|line| line.contains(['/', '%'])),
            _ => false,
        }
    }

    fn describe(&self, pattern: &SlowPattern, at: &[usize]) -> Diagnostic {
        let name = format!("`{}`", short_name(&self.function.name));
        let mix = InstructionMix::of(at.iter().map(|&at| &self.routine.instructions[at]));
        let opcodes = opcode_counts(&mix);
        let note = |code, message| Diagnostic::new(Severity::Note, code, message);
        let diagnostic = match pattern {
            &SlowPattern::SpillInLoop(cycle) => self.spills(&name, cycle, &mix, at.len()),
            SlowPattern::LocalArray => {
                let mut evidence =
                    format!("{opcodes} at an address that is known only at run time");
                if let Some(bytes) = self.function.resources.frame {
                    evidence += &format!("; its stack frame has {bytes} bytes");
                }
                let message =
                    format!("{name} keeps an array in local memory, as slow as global memory");
                let help = "index it only with constants, by unrolling the loops over it; or move it to shared memory";
                Diagnostic::warning(DiagnosticCode::LocalArray, message)
                    .note(evidence)
                    .help(help)
            }
            SlowPattern::Double { .. } => {
                let message = format!("{name} computes in double precision on float values");
                let evidence =
                    format!("{opcodes}: floats are promoted, and no result stays a double");
                let help = "add `f` to each literal, as in `0.5f`; or write `double` on its line if it is intended";
                Diagnostic::warning(DiagnosticCode::AccidentalDouble, message)
                    .note(evidence)
                    .help(help)
            }
            &SlowPattern::SlowInLoop(operation) => {
                let (code, what, help) = slow_operation(operation);
                note(code, format!("{name} has {what} in a loop")).help(help)
            }
            SlowPattern::CallInLoop(Some(callee)) => {
                let message = format!(
                    "{name} calls `{}` in every loop iteration",
                    readable(callee)
                );
                let help = "let it be inlined: remove `__noinline__`, define it in a header, or link with LTO";
                note(DiagnosticCode::CallInLoop, message).help(help)
            }
            SlowPattern::CallInLoop(None) => {
                let message = format!("{name} calls through a pointer in every loop iteration");
                let help = "pass the function as a template argument, or call it by name";
                note(DiagnosticCode::CallInLoop, message).help(help)
            }
            SlowPattern::GenericAccess => {
                let message =
                    format!("{name} uses a generic pointer that may be global, shared or local");
                let evidence = format!("{opcodes}, where LDG, STG, LDS or STS would be faster");
                let help = "use one pointer per memory space; read global memory with `__ldg`, or state it: `__builtin_assume(__isGlobal(p))`";
                note(DiagnosticCode::GenericAccess, message)
                    .note(evidence)
                    .help(help)
            }
            SlowPattern::NarrowLoads { each, whole } => {
                let wide = match whole {
                    16 => "float4",
                    8 => "float2",
                    _ => "unsigned",
                };
                let message = format!("{name} loads {whole} contiguous bytes in pieces of {each}");
                let evidence =
                    format!("{opcodes}, at an index that is a multiple of {whole} bytes");
                let help = format!(
                    "if the array is aligned to {whole} bytes, load a `{wide}` or a struct with `alignas({whole})`"
                );
                note(DiagnosticCode::NarrowLoads, message)
                    .note(evidence)
                    .help(help)
            }
        };
        let first = &self.routine.instructions[at[0]];
        let mut position = format!("`{}` at {:#x}", first.text, first.offset);
        if let Some(cycle) = self.routine.loop_at(at[0]) {
            let length = text::count(self.routine.loop_instructions(cycle).count(), "instruction");
            position += &format!(", in a loop of {length} at depth {}", cycle.depth);
        }
        diagnostic.note(position)
    }

    fn spills(&self, name: &str, cycle: usize, mix: &InstructionMix, count: usize) -> Diagnostic {
        let resources = &self.function.resources;
        let registers = resources.registers.unwrap_or(0);
        let keep_fewer = "keep fewer values live, with smaller tiles or less unrolling";
        let (cause, help) = match resources.max_threads {
            _ if registers >= MAX_REGISTERS - 1 => (
                format!("it has {registers} registers, the maximum for a thread"),
                keep_fewer.to_owned(),
            ),
            Some(threads) => (
                format!("it has {registers} registers, under launch bounds of {threads} threads"),
                format!("ask for fewer threads or blocks in `__launch_bounds__`, or {keep_fewer}"),
            ),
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
        let length = self
            .routine
            .loop_instructions(&self.routine.loops[cycle])
            .count();
        let severity = match length > count * MAX_INSTRUCTIONS_PER_SPILL {
            true => Severity::Note,
            false => Severity::Warning,
        };
        Diagnostic::new(severity, DiagnosticCode::SpillInLoop, message)
            .note(cause)
            .help(help)
    }
}

/// Returns the column of the first `double` literal, or else of the first macro.
fn column_of_constant(line: &str) -> Option<usize> {
    let matches = DOUBLE_CONSTANT.captures_iter(line);
    let words = matches.filter_map(|found| found.name("word"));
    let word = words.min_by_key(|word| word.as_str().starts_with(char::is_alphabetic))?;
    Some(line[..word.start()].chars().count() + 1)
}

/// Formats opcode counts like `3 LDL and 2 STL`.
fn opcode_counts(mix: &InstructionMix) -> String {
    let counts = mix.by_opcode();
    text::list(counts.iter().map(|(op, count)| format!("{count} {op}")), 4)
}

fn slow_operation(operation: SlowOperation) -> (DiagnosticCode, &'static str, &'static str) {
    match operation {
        SlowOperation::IntegerDivision => (
            DiagnosticCode::DivisionInLoop,
            "an integer division by a variable",
            "make the divisor a constant or a template argument; for a power of two, shift or mask",
        ),
        SlowOperation::LongDivision => (
            DiagnosticCode::DivisionInLoop,
            "a 64-bit division by a variable",
            "make the divisor a constant or a template argument; 32-bit integers divide several times as fast",
        ),
        SlowOperation::FloatDivision => (
            DiagnosticCode::DivisionInLoop,
            "a precise float division",
            "multiply by a reciprocal computed before the loop, or use `__fdividef` if 2 ulp will do",
        ),
        SlowOperation::DoubleDivision => (
            DiagnosticCode::DivisionInLoop,
            "a double division",
            "multiply by a reciprocal computed before the loop",
        ),
        SlowOperation::FloatRoot => (
            DiagnosticCode::SlowPathInLoop,
            "a precise square root",
            "use `x * rsqrtf(x)` for x above 0, or `--prec-sqrt 0`, if 2 ulp will do",
        ),
        SlowOperation::DoublePower => (
            DiagnosticCode::SlowPathInLoop,
            "a call of the double `pow`",
            "multiply out a small integer exponent, or use `powf`",
        ),
    }
}
