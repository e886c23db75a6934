//! Parses the output of nvdisasm into routines.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use regex::{Regex, bytes};

use super::{
    CodeLabel, CodeLanguage, CodeSourceLine, Instruction, OperandTerm, Routine, ScoreboardUse,
    TermMeaning, flow, registers,
};

/// Some releases of nvdisasm print this after a spill. It is dropped, so that all give the same text.
const SPILL_ANNOTATION: &str = "(*\"SpillRefill\"*)";
/// nvdisasm names this section as the file of a PTX line.
const EMBEDDED_PTX: &str = "nv_debug_ptx_txt";
/// A call's return address is set at most this many instructions before the call.
const MAX_RETURN_ADDRESS_DISTANCE: usize = 32;

static SOURCE_LINE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""([^"]+)", line (\d+)"#).expect("the pattern is valid"));
static ESCAPE: LazyLock<bytes::Regex> =
    LazyLock::new(|| bytes::Regex::new(r"\\([0-3][0-7]{2})").expect("the pattern is valid"));

/// Returns one routine for each code section. Unrecognized lines are skipped.
pub(crate) fn parse(disassembly: &str) -> Vec<Routine> {
    let mut routines: Vec<Routine> = Vec::new();
    let mut places = LineTracker::default();
    for line in disassembly.lines().map(str::trim) {
        if let Some(section) = line.strip_prefix(".section")
            && section.starts_with(char::is_whitespace)
        {
            let name = section.trim_start().split(',').next().unwrap_or_default();
            let name = name.strip_prefix(".text.").unwrap_or(name);
            routines.push(Routine::new(name, CodeLanguage::Sass));
            places.current = Arc::default();
        }
        let Some(routine) = routines.last_mut() else {
            continue;
        };
        if let Some(comment) = line.strip_prefix("//##") {
            places.read(comment);
            let is_ptx = |place: &mut CodeSourceLine| place.file.contains(EMBEDDED_PTX);
            if let Some(place) = places.pending.pop_if(is_ptx) {
                routine.ptx_lines.push((routine.instructions.len(), place));
            }
        } else if let Some(mut instruction) = instruction(line) {
            instruction.source_lines = places.take();
            routine.instructions.push(instruction);
        } else if let Some(name) = line.strip_suffix(':')
            && !name.starts_with(".text.")
        {
            routine.labels.push(CodeLabel {
                name: name.to_owned(),
                at: routine.instructions.len(),
                starts_function: !name.starts_with('.'),
            });
        } else if line.starts_with(".other") && line.contains("STO_CUDA_ENTRY") {
            routine.is_kernel = true;
        }
    }
    routines.iter_mut().for_each(finish);
    routines
}

/// Marks the instructions at these offsets as spills.
pub(crate) fn mark_spills(routine: &mut Routine, offsets: &[u32]) {
    let instructions = &mut routine.instructions;
    for offset in offsets {
        if let Ok(at) = instructions.binary_search_by_key(offset, |it| it.offset) {
            instructions[at].is_spill = true;
        }
    }
}

/// Reads the scoreboards, which nvdisasm does not print, from machine code for sm_70 or later.
pub(crate) fn read_scoreboards(routine: &mut Routine, machine_code: &[u8]) {
    const NONE: u8 = 7;
    for instruction in &mut routine.instructions {
        let rest = machine_code.get(instruction.offset as usize..);
        let Some(&bytes) = rest.and_then(<[u8]>::first_chunk) else {
            continue;
        };
        let word = u128::from_le_bytes(bytes);
        let scoreboard_at = |bit: u32| Some((word >> bit) as u8 & 7).filter(|&it| it != NONE);
        instruction.scoreboards = ScoreboardUse {
            until_written: scoreboard_at(110),
            until_read: scoreboard_at(113),
            awaited: (word >> 116) as u8 & 0x3F,
        };
    }
}

/// Parses the instructions of a listing that has no sections, without their terms.
pub(crate) fn bare_instructions(disassembly: &str) -> impl Iterator<Item = Instruction> {
    disassembly.lines().map(str::trim).filter_map(instruction)
}

/// Parses a line like `/*0040*/ @P0 LDG.E R0, [R4] ;`. The terms are filled in later.
fn instruction(line: &str) -> Option<Instruction> {
    let (address, rest) = line.strip_prefix("/*")?.split_once("*/")?;
    let offset = u32::from_str_radix(address, 16).ok()?;
    // Before sm_70, braces enclose two instructions that issue together.
    let rest = rest.trim_start_matches([' ', '{']);
    let rest = rest.trim_end_matches([' ', '}', ';']);
    let rest = rest.trim_end_matches(SPILL_ANNOTATION);
    let mut text = String::with_capacity(rest.len());
    for word in rest.split_ascii_whitespace() {
        text.extend([if text.is_empty() { "" } else { " " }, word]);
    }
    (!text.is_empty()).then(|| Instruction {
        offset,
        ..Instruction::split(text)
    })
}

fn finish(routine: &mut Routine) {
    let labels = routine.labels.iter().map(|it| (&*it.name, it.at)).collect();
    for instruction in &mut routine.instructions {
        instruction.terms = terms(instruction, &labels);
        registers::annotate(instruction);
    }
    mark_return_addresses(&mut routine.instructions);
    routine.padding = padding(&routine.instructions);
    flow::build(routine);
}

fn terms(instruction: &Instruction, labels: &HashMap<&str, usize>) -> Vec<OperandTerm> {
    let text = &instruction.text;
    let mut terms = Vec::new();
    for range in words(text).filter(|range| range.start != instruction.opcode.start) {
        let before = &text[..range.start];
        let word = &text[range.clone()];
        // nvdisasm puts every name in parentheses, so a variable called R1 is not a register.
        let is_name = before.matches('(').count() > before.matches(')').count();
        if !is_name {
            terms.extend(registers::parse(word, range.start));
        } else if let Some(&at) = labels.get(word.strip_prefix(".text.").unwrap_or(word)) {
            let meaning = TermMeaning::Target(at);
            terms.push(OperandTerm { range, meaning });
        } else if !word.starts_with(|first: char| first.is_ascii_digit()) {
            let meaning = TermMeaning::Symbol;
            terms.push(OperandTerm { range, meaning });
        }
    }
    terms
}

fn words(text: &str) -> impl Iterator<Item = Range<usize>> {
    let is_break = |letter: char| {
        letter.is_ascii() && !letter.is_ascii_alphanumeric() && !"_$.".contains(letter)
    };
    let words = text.split(is_break).filter(|word| !word.is_empty());
    words.map(move |word| {
        let start = word.as_ptr().addr() - text.as_ptr().addr();
        start..start + word.len()
    })
}

/// Marks return addresses as branch targets, because they change when code moves. A call within
/// the section loads its return address as a plain number.
fn mark_return_addresses(instructions: &mut [Instruction]) {
    for after in 1..instructions.len() {
        if instructions[after - 1].mnemonic() != "CALL" {
            continue;
        }
        let address = format!("{:#x}", instructions[after].offset);
        let earlier = &mut instructions[after.saturating_sub(MAX_RETURN_ADDRESS_DISTANCE)..after];
        let setter = earlier.iter_mut().rfind(|setter| {
            let mut terms = setter.terms.iter();
            setter.mnemonic() == "MOV"
                && setter.operand(1) == address
                && terms.all(|term| term.range.end <= setter.operands[1].start)
        });
        if let Some(setter) = setter {
            let range = setter.operands[1].clone();
            let meaning = TermMeaning::Target(after);
            setter.terms.push(OperandTerm { range, meaning });
        }
    }
}

fn padding(instructions: &[Instruction]) -> usize {
    let last = instructions.iter().rposition(|it| it.mnemonic() != "NOP");
    let Some(last) = last else { return 0 };
    let spins = instructions[last].mnemonic() == "BRA" && instructions[last].targets().eq([last]);
    instructions.len() - last - usize::from(!spins)
}

/// Tracks the source lines in the `//##` comments, which apply until the next such comments.
#[derive(Default)]
struct LineTracker {
    current: Arc<[CodeSourceLine]>,
    pending: Vec<CodeSourceLine>,
    files: HashMap<String, Arc<str>>,
}

impl LineTracker {
    fn read(&mut self, comment: &str) {
        for found in SOURCE_LINE.captures_iter(comment) {
            let (_, [path, line]) = found.extract();
            let file = self.files.entry(path.to_owned());
            let file = Arc::clone(file.or_insert_with(|| unescaped(path).into()));
            if let Ok(line) = line.parse() {
                self.pending.push(CodeSourceLine { file, line });
            }
        }
    }

    fn take(&mut self) -> Arc<[CodeSourceLine]> {
        if !self.pending.is_empty() {
            // Each comment names a line and its call site, which the next comment repeats.
            self.pending.dedup();
            self.current = std::mem::take(&mut self.pending).into();
        }
        Arc::clone(&self.current)
    }
}

/// Decodes a path, in which the compiler writes each non-ASCII byte as an octal escape.
fn unescaped(path: &str) -> String {
    let byte = |found: &bytes::Captures| {
        let digits = found[1].iter();
        [digits.fold(0, |value, digit| value * 8 + (digit - b'0'))]
    };
    let decode =
        |path: &str| String::from_utf8(ESCAPE.replace_all(path.as_bytes(), byte).into_owned());
    // ptxas mistakes the last backslash in a file's name for the end of its folder.
    let decoded = decode(path).ok().or_else(|| {
        let (folder, name) = path.rsplit_once('/')?;
        decode(&format!("{folder}\\{name}")).ok()
    });
    decoded.unwrap_or_else(|| path.to_owned())
}
