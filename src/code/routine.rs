//! One function's code.

use std::ops::Range;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Language {
    Sass,
    Ptx,
}

/// In SASS this is a whole section, with the callees that the compiler put inside it.
#[derive(Clone, Debug)]
pub(crate) struct Routine {
    pub name: String,
    pub language: Language,
    pub is_kernel: bool,
    pub instructions: Vec<Instruction>,
    /// How many of the last instructions only fill the section: NOPs and a branch to itself.
    pub padding: usize,
    /// In the order of their places.
    pub labels: Vec<Label>,
    /// In PTX, how each register was declared, by its number.
    pub declared: Vec<String>,
    /// In SASS, the lines of the embedded PTX, each with the index of its first instruction.
    pub ptx_lines: Vec<(usize, Place)>,
    pub blocks: Vec<Block>,
    /// Each loop comes before those inside it.
    pub loops: Vec<Loop>,
}

#[derive(Clone, Debug)]
pub(crate) struct Label {
    pub name: String,
    /// The index of the instruction that follows it.
    pub at: usize,
    pub starts_function: bool,
}

/// In PTX also a declaration, or a piece of the function's head.
#[derive(Clone, Debug, Default)]
pub(crate) struct Instruction {
    /// Its address, in SASS.
    pub offset: u32,
    /// On one line, without comments and the closing semicolon. The ranges below are of this.
    pub text: String,
    /// With its modifiers. What stands before it is the guard.
    pub opcode: Range<usize>,
    pub operands: Vec<Range<usize>>,
    /// The words that stand for something, in the order of the text.
    pub terms: Vec<Term>,
    /// Its line, and then the lines of the calls that it was inlined through.
    pub places: Arc<[Place]>,
    /// Whether it is from one of the toolkit's headers, which `places` may have dropped.
    pub is_from_toolkit: bool,
    /// Whether ptxas says that it spills or refills a register.
    pub is_spill: bool,
    /// Whether the width of one of its registers is only the most that it can be.
    pub has_unknown_width: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Place {
    pub file: Arc<str>,
    pub line: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Term {
    pub range: Range<usize>,
    pub meaning: Meaning,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Meaning {
    /// `width` counts it and those after it that go with it. Where that is not known, it is the
    /// most that there can be.
    Register {
        register: Register,
        width: u32,
        access: Access,
    },
    /// The index of an instruction.
    Target(usize),
    /// A function or a variable outside the routine.
    Symbol,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Register {
    pub class: RegisterClass,
    pub number: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum RegisterClass {
    General,
    Uniform,
    Predicate,
    UniformPredicate,
    Barrier,
    /// A register of PTX, or any other name that its function declares.
    Declared,
}

/// Instructions that run from the first to the last.
#[derive(Clone, Debug)]
pub(crate) struct Block {
    pub instructions: Range<usize>,
    pub successors: Vec<usize>,
    /// The innermost loop that it is in.
    pub in_loop: Option<usize>,
}

#[derive(Clone, Debug)]
pub(crate) struct Loop {
    /// The block that it is entered by.
    pub header: usize,
    /// In rising order, with those of the loops inside it.
    pub blocks: Vec<usize>,
    /// 1 for an outermost loop.
    pub depth: usize,
}

impl Routine {
    pub(super) fn new(name: &str, language: Language) -> Self {
        Self {
            name: name.to_owned(),
            language,
            is_kernel: false,
            instructions: Vec::new(),
            padding: 0,
            labels: Vec::new(),
            declared: Vec::new(),
            ptx_lines: Vec::new(),
            blocks: Vec::new(),
            loops: Vec::new(),
        }
    }

    /// The instructions without the padding.
    pub fn body(&self) -> &[Instruction] {
        &self.instructions[..self.instructions.len() - self.padding]
    }

    /// The line of the embedded PTX that an instruction was made from.
    pub fn ptx_line(&self, instruction: usize) -> Option<&Place> {
        let after = self
            .ptx_lines
            .partition_point(|(first, _)| *first <= instruction);
        self.ptx_lines[..after].last().map(|(_, place)| place)
    }

    pub fn block_index(&self, instruction: usize) -> usize {
        self.blocks
            .partition_point(|block| block.instructions.end <= instruction)
    }

    pub fn block_at(&self, instruction: usize) -> Option<&Block> {
        self.blocks.get(self.block_index(instruction))
    }

    pub fn starts_function(&self, instruction: usize) -> bool {
        self.labels_at(instruction)
            .iter()
            .any(|label| label.starts_function)
    }

    /// The name and the instructions of the routine's own function, or of a callee inside it.
    pub fn function_around(&self, instruction: usize) -> (&str, Range<usize>) {
        let (before, after) = self
            .labels
            .split_at(self.labels.partition_point(|label| label.at <= instruction));
        let first = before.iter().rfind(|label| label.starts_function);
        let end = after
            .iter()
            .find(|label| label.starts_function)
            .map_or(self.instructions.len(), |next| next.at);
        first.map_or((&self.name, 0..end), |label| {
            (label.function(), label.at..end)
        })
    }

    pub fn labels_at(&self, instruction: usize) -> &[Label] {
        let before = |at| self.labels.partition_point(|label| label.at < at);
        &self.labels[before(instruction)..before(instruction + 1)]
    }

    pub fn loop_at(&self, instruction: usize) -> Option<&Loop> {
        self.loops.get(self.block_at(instruction)?.in_loop?)
    }

    /// The last instruction that leads back to a loop's start.
    pub fn closing_branch(&self, cycle: &Loop) -> usize {
        let mut blocks = cycle.blocks.iter().map(|&block| &self.blocks[block]);
        let last = blocks.rfind(|block| block.successors.contains(&cycle.header));
        last.unwrap_or(&self.blocks[cycle.header]).instructions.end - 1
    }

    /// The indices of a loop's instructions.
    pub fn inside<'a>(&'a self, cycle: &'a Loop) -> impl Iterator<Item = usize> + Clone + 'a {
        let blocks = cycle.blocks.iter();
        blocks.flat_map(|&block| self.blocks[block].instructions.clone())
    }
}

impl Label {
    /// A function that only one kernel calls is named `$kernel$function`.
    pub fn function(&self) -> &str {
        let inner = self
            .name
            .rsplit('$')
            .next()
            .filter(|_| self.name.starts_with('$'));
        inner.unwrap_or(&self.name)
    }
}

impl Instruction {
    /// `@!P0`, or nothing.
    pub fn guard(&self) -> &str {
        self.text[..self.opcode.start].trim_end()
    }

    pub fn is_guarded(&self) -> bool {
        !matches!(self.guard(), "" | "@PT")
    }

    pub fn is_call(&self) -> bool {
        matches!(self.mnemonic(), "CALL" | "CAL" | "JCAL")
    }

    /// The bytes that a load or a store moves for each thread.
    pub fn bytes_moved(&self) -> u32 {
        let stated =
            self.modifiers()
                .find_map(|modifier| match modifier.trim_start_matches(['U', 'S']) {
                    bits @ ("8" | "16" | "64" | "128" | "256") => bits.parse::<u32>().ok(),
                    _ => None,
                });
        stated.unwrap_or(32) / 8
    }

    /// The opcode without its modifiers.
    pub fn mnemonic(&self) -> &str {
        let opcode = &self.text[self.opcode.clone()];
        opcode
            .split_once('.')
            .map_or(opcode, |(mnemonic, _)| mnemonic)
    }

    pub fn modifiers(&self) -> impl Iterator<Item = &str> + Clone {
        self.text[self.opcode.clone()].split('.').skip(1)
    }

    pub fn has(&self, modifier: &str) -> bool {
        self.modifiers().any(|own| own == modifier)
    }

    /// Whether it accesses global memory in the way of sm_8x, where the text lacks `desc[UR4]`.
    pub fn hides_descriptor(&self) -> bool {
        let is_wide = self.text.contains(".64]") || self.text.contains(".64+");
        is_wide && !self.text.contains("desc[")
    }

    /// Empty if there is none.
    pub fn operand(&self, place: usize) -> &str {
        self.operands
            .get(place)
            .map_or("", |range| &self.text[range.clone()])
    }

    pub fn terms_of(&self, operand: usize) -> impl Iterator<Item = &Term> {
        let range = self.operands.get(operand).cloned().unwrap_or_default();
        self.terms
            .iter()
            .filter(move |term| range.contains(&term.range.start))
    }

    /// Every register that it reads, or that it writes.
    pub fn registers(&self, wanted: Access) -> impl Iterator<Item = Register> {
        self.terms
            .iter()
            .flat_map(move |term| term.registers(wanted))
    }

    pub fn targets(&self) -> impl Iterator<Item = usize> {
        self.terms.iter().filter_map(|term| match term.meaning {
            Meaning::Target(target) => Some(target),
            _ => None,
        })
    }

    /// Finds the opcode and the operands of `text`.
    pub(super) fn split(text: String) -> Self {
        let word_end = |from: usize| text[from..].find(' ').map_or(text.len(), |at| from + at);
        let start = if text.starts_with('@') {
            text.len().min(word_end(0) + 1)
        } else {
            0
        };
        let opcode = start..word_end(start);
        let (mut operands, mut from, mut depth) = (Vec::new(), opcode.end, 0_usize);
        for (at, byte) in text.bytes().chain([b',']).enumerate().skip(opcode.end) {
            match byte {
                b'[' | b'(' | b'{' => depth += 1,
                b']' | b')' | b'}' => depth = depth.saturating_sub(1),
                b',' if (depth == 0 || at == text.len()) && at > from => {
                    operands.push(at - text[from..at].trim_start().len()..at);
                    from = at + 1;
                }
                _ => {}
            }
        }
        Self {
            text,
            opcode,
            operands,
            ..Self::default()
        }
    }
}

impl Term {
    pub fn registers(&self, wanted: Access) -> impl Iterator<Item = Register> + use<> {
        let run = match self.meaning {
            Meaning::Register {
                register,
                width,
                access,
            } if access == wanted => Some((register, width)),
            _ => None,
        };
        run.into_iter()
            .flat_map(|(first, width)| (0..width).map(move |step| first.plus(step)))
    }
}

impl Register {
    pub fn plus(self, step: u32) -> Self {
        Self {
            number: self.number + step,
            ..self
        }
    }
}
