//! The parsed code of one function.

use std::ops::Range;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CodeLanguage {
    Sass,
    Ptx,
}

/// The instructions of one function. In SASS this is a whole section, including the callees that
/// the compiler put inside it.
#[derive(Clone, Debug)]
pub(crate) struct Routine {
    pub name: String,
    pub language: CodeLanguage,
    pub is_kernel: bool,
    pub instructions: Vec<Instruction>,
    /// The number of trailing instructions that only pad the section: NOPs and a branch to itself.
    pub padding: usize,
    /// The labels, sorted by position.
    pub labels: Vec<CodeLabel>,
    /// In PTX, the declared type of each register, indexed by its number.
    pub declared: Vec<String>,
    /// In SASS, the lines of the embedded PTX, each with the index of its first instruction.
    pub ptx_lines: Vec<(usize, CodeSourceLine)>,
    pub blocks: Vec<BasicBlock>,
    /// The loops, with each outer loop before its inner loops.
    pub loops: Vec<CodeLoop>,
}

#[derive(Clone, Debug)]
pub(crate) struct CodeLabel {
    pub name: String,
    /// The index of the instruction that follows the label.
    pub at: usize,
    pub starts_function: bool,
}

/// One instruction. In PTX, declarations and the parts of the function's signature count too.
#[derive(Clone, Debug, Default)]
pub(crate) struct Instruction {
    /// The instruction's address, in SASS.
    pub offset: u32,
    /// The text on one line, without comments and the semicolon. The ranges below index into it.
    pub text: String,
    /// The opcode with its modifiers. Any text before it is the guard predicate.
    pub opcode: Range<usize>,
    /// The end of the opcode without its modifiers.
    pub(super) mnemonic_end: usize,
    pub operands: Vec<Range<usize>>,
    /// The registers, labels and symbols in the operands, in text order.
    pub terms: Vec<OperandTerm>,
    /// The instruction's source line, followed by the call sites that it was inlined through.
    pub source_lines: Arc<[CodeSourceLine]>,
    pub owner: InstructionOwner,
    /// This is true if ptxas marked the instruction in the cubin as a spill store or a spill load.
    pub is_spill: bool,
    pub scoreboards: ScoreboardUse,
    /// This is true if the width of one of its registers is only an upper bound.
    pub has_unknown_width: bool,
}

/// The scoreboards in an instruction's scheduling bits, which are read from sm_70 on.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ScoreboardUse {
    /// The instruction holds this one until its result is written.
    pub until_written: Option<u8>,
    /// The instruction holds this one until its operands are read.
    pub until_read: Option<u8>,
    /// The mask of those that must be free before the instruction issues.
    pub awaited: u8,
}

/// Whose source an instruction comes from. The toolkit's lines are left out of its chain.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum InstructionOwner {
    #[default]
    User,
    /// A small function of the toolkit, such as `atomicAdd`, that does what its caller asks.
    Intrinsic,
    /// CUB, Thrust, libcu++ or cooperative groups.
    ToolkitLibrary,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct CodeSourceLine {
    pub file: Arc<str>,
    pub line: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct OperandTerm {
    pub range: Range<usize>,
    pub meaning: TermMeaning,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TermMeaning {
    /// The term names `width` consecutive registers. An unknown width is set to its upper bound.
    Register {
        register: Register,
        width: u32,
        access: RegisterAccess,
    },
    /// The term is a branch target, with this instruction index.
    Target(usize),
    /// The term names a function or a variable outside the routine.
    Symbol,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RegisterAccess {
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
    /// The name is a PTX register, or anything else that the function declares.
    Declared,
}

/// A basic block: instructions that always run from the first to the last.
#[derive(Clone, Debug)]
pub(crate) struct BasicBlock {
    pub instructions: Range<usize>,
    pub successors: Vec<usize>,
    /// The index of the innermost loop that contains the block.
    pub innermost_loop: Option<usize>,
}

#[derive(Clone, Debug)]
pub(crate) struct CodeLoop {
    /// The block through which control enters the loop.
    pub header: usize,
    /// The loop's blocks in ascending order, including those of inner loops.
    pub blocks: Vec<usize>,
    /// The depth is 1 for an outermost loop.
    pub depth: usize,
}

impl Routine {
    pub(super) fn new(name: &str, language: CodeLanguage) -> Self {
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

    /// Returns the instructions without the padding.
    pub fn body(&self) -> &[Instruction] {
        &self.instructions[..self.instructions.len() - self.padding]
    }

    /// Returns the line of the embedded PTX that an instruction was compiled from.
    pub fn ptx_line(&self, instruction: usize) -> Option<&CodeSourceLine> {
        let lines = &self.ptx_lines;
        let after = lines.partition_point(|(first, _)| *first <= instruction);
        lines[..after].last().map(|(_, place)| place)
    }

    pub fn block_index(&self, instruction: usize) -> usize {
        self.blocks
            .partition_point(|block| block.instructions.end <= instruction)
    }

    pub fn block_at(&self, instruction: usize) -> Option<&BasicBlock> {
        self.blocks.get(self.block_index(instruction))
    }

    pub fn starts_function(&self, instruction: usize) -> bool {
        let labels = self.labels_at(instruction);
        labels.iter().any(|label| label.starts_function)
    }

    /// Returns the name and the range of the function that contains an instruction, which is the
    /// routine's own function or a callee inside it.
    pub fn enclosing_function(&self, instruction: usize) -> (&str, Range<usize>) {
        let split = self.labels.partition_point(|label| label.at <= instruction);
        let (before, after) = self.labels.split_at(split);
        let next = after.iter().find(|label| label.starts_function);
        let end = next.map_or(self.instructions.len(), |next| next.at);
        match before.iter().rfind(|label| label.starts_function) {
            Some(label) => (label.function(), label.at..end),
            None => (&self.name, 0..end),
        }
    }

    pub fn labels_at(&self, instruction: usize) -> &[CodeLabel] {
        let before = |at| self.labels.partition_point(|label| label.at < at);
        &self.labels[before(instruction)..before(instruction + 1)]
    }

    pub fn loop_at(&self, instruction: usize) -> Option<&CodeLoop> {
        self.loops.get(self.block_at(instruction)?.innermost_loop?)
    }

    /// Returns the instruction through which control enters a loop.
    pub fn loop_header(&self, cycle: &CodeLoop) -> usize {
        self.blocks[cycle.header].instructions.start
    }

    /// Returns the index of the loop directly around each loop.
    pub fn outer_loops(&self) -> Vec<Option<usize>> {
        let mut open = Vec::new();
        let mut outer = Vec::new();
        for (index, cycle) in self.loops.iter().enumerate() {
            open.truncate(cycle.depth - 1);
            outer.push(open.last().copied());
            open.push(index);
        }
        outer
    }

    /// Returns the name of the function that an instruction calls, unless the call is indirect.
    pub fn callee(&self, at: usize) -> Option<&str> {
        let instruction = &self.instructions[at];
        let named = instruction.terms_of(0).next()?;
        match named.meaning {
            TermMeaning::Target(target) => self
                .starts_function(target)
                .then(|| self.enclosing_function(target).0),
            TermMeaning::Symbol => Some(&instruction.text[named.range.clone()]),
            TermMeaning::Register { .. } => None,
        }
    }

    /// Returns the last instruction that branches back to a loop's header.
    pub fn back_edge(&self, cycle: &CodeLoop) -> usize {
        let mut blocks = cycle.blocks.iter().map(|&block| &self.blocks[block]);
        let last = blocks.rfind(|block| block.successors.contains(&cycle.header));
        last.unwrap_or(&self.blocks[cycle.header]).instructions.end - 1
    }

    /// Returns the indices of a loop's instructions.
    pub fn loop_instructions<'a>(
        &'a self,
        cycle: &'a CodeLoop,
    ) -> impl Iterator<Item = usize> + Clone + 'a {
        let blocks = cycle.blocks.iter();
        blocks.flat_map(|&block| self.blocks[block].instructions.clone())
    }
}

impl CodeLabel {
    /// Returns the function's name. One that only one kernel calls is labelled `$kernel$function`.
    pub fn function(&self) -> &str {
        match self.name.rsplit_once('$') {
            Some((_, inner)) if self.name.starts_with('$') => inner,
            _ => &self.name,
        }
    }
}

impl Instruction {
    /// Returns the guard predicate, such as `@!P0`, or an empty string.
    pub fn guard(&self) -> &str {
        self.text[..self.opcode.start].trim_end()
    }

    pub fn is_guarded(&self) -> bool {
        !matches!(self.guard(), "" | "@PT")
    }

    pub fn is_call(&self) -> bool {
        matches!(self.mnemonic(), "CALL" | "CAL" | "JCAL")
    }

    /// Returns true for a matrix product on the tensor cores.
    pub fn is_mma(&self) -> bool {
        self.mnemonic().ends_with("MMA")
    }

    /// Returns the bytes that a load or a store moves per thread.
    pub fn bytes_moved(&self) -> u32 {
        let bits = self
            .modifiers()
            .map(|it| it.trim_start_matches(['U', 'S']))
            .find(|bits| matches!(*bits, "8" | "16" | "64" | "128" | "256"));
        bits.and_then(|bits| bits.parse().ok()).unwrap_or(32) / 8
    }

    /// Returns the opcode with its modifiers.
    pub fn opcode_text(&self) -> &str {
        &self.text[self.opcode.clone()]
    }

    /// Returns the opcode without its modifiers.
    pub fn mnemonic(&self) -> &str {
        &self.text[self.opcode.start..self.mnemonic_end]
    }

    pub fn modifiers(&self) -> impl Iterator<Item = &str> + Clone {
        // On such short text, a set of characters is found faster than a single one.
        self.text[self.mnemonic_end..self.opcode.end]
            .split(['.'])
            .skip(1)
    }

    pub fn has(&self, modifier: &str) -> bool {
        self.modifiers().any(|other| other == modifier)
    }

    /// Returns true for a global access on sm_8x, whose text omits the `desc[UR4]` that it reads.
    pub fn hides_descriptor(&self) -> bool {
        let is_wide = self.text.contains(".64]") || self.text.contains(".64+");
        is_wide && !self.text.contains("desc[")
    }

    /// Returns an empty string if there is no such operand.
    pub fn operand(&self, index: usize) -> &str {
        let range = self.operands.get(index);
        range.map_or("", |range| &self.text[range.clone()])
    }

    pub fn terms_of(&self, operand: usize) -> impl Iterator<Item = &OperandTerm> {
        let range = self.operands.get(operand).cloned().unwrap_or_default();
        let terms = self.terms.iter();
        terms.filter(move |term| range.contains(&term.range.start))
    }

    /// Splits the last address, such as `[R2.64+UR4+0x8]`, into its registers and its offset.
    pub fn address(&self) -> Option<(&str, i64)> {
        let (inside, _) = self.text.rsplit_once('[')?.1.split_once(']')?;
        let (registers, last) = inside.rsplit_once('+').unwrap_or(("", inside));
        Some(parse_integer(last).map_or((inside, 0), |offset| (registers, offset)))
    }

    /// Returns the registers of the last address.
    pub fn address_registers(&self) -> impl Iterator<Item = Register> {
        let inside = self.text.rfind('[').unwrap_or(0)..self.text.rfind(']').unwrap_or(0);
        let terms = self.terms.iter();
        let terms = terms.filter(move |term| inside.contains(&term.range.start));
        terms.flat_map(|term| term.registers(RegisterAccess::Read))
    }

    /// Returns the registers that an operand names. A register range gives only its first.
    pub fn registers_in(&self, operand: usize) -> impl Iterator<Item = Register> {
        self.terms_of(operand)
            .filter_map(|term| match term.meaning {
                TermMeaning::Register { register, .. } => Some(register),
                _ => None,
            })
    }

    pub fn accesses(&self, register: Register, access: RegisterAccess) -> bool {
        self.registers(access).any(|other| other == register)
    }

    /// Returns every register that the instruction reads, or that it writes.
    pub fn registers(&self, wanted: RegisterAccess) -> impl Iterator<Item = Register> {
        let terms = self.terms.iter();
        terms.flat_map(move |term| term.registers(wanted))
    }

    pub fn targets(&self) -> impl Iterator<Item = usize> {
        self.terms.iter().filter_map(OperandTerm::target)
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
        let dot = text[opcode.clone()].find(['.']);
        let mnemonic_end = dot.map_or(opcode.end, |dot| start + dot);
        let mut operands = Vec::new();
        let mut from = opcode.end;
        let mut depth = 0_usize;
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
            mnemonic_end,
            operands,
            ..Self::default()
        }
    }
}

impl OperandTerm {
    pub fn target(&self) -> Option<usize> {
        match self.meaning {
            TermMeaning::Target(target) => Some(target),
            _ => None,
        }
    }

    pub fn registers(&self, wanted: RegisterAccess) -> impl Iterator<Item = Register> + use<> {
        let run = match self.meaning {
            TermMeaning::Register {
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
    /// Returns true for a general or a uniform register.
    pub fn holds_data(&self) -> bool {
        matches!(self.class, RegisterClass::General | RegisterClass::Uniform)
    }

    pub fn plus(self, step: u32) -> Self {
        let number = self.number + step;
        Self { number, ..self }
    }
}

/// Parses an integer operand like `-0x10`.
pub(super) fn parse_integer(text: &str) -> Option<i64> {
    let digits = text.trim_start_matches('-').strip_prefix("0x")?;
    let number = u64::from_str_radix(digits, 16).ok()? as i64;
    Some(match text.starts_with('-') {
        true => number.wrapping_neg(),
        false => number,
    })
}
