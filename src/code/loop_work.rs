//! Counts the tensor, memory and barrier work of each loop, and picks the main loop by it.

use std::collections::BTreeMap;

use super::{CodeLoop, Instruction, OpcodeClass, Routine, is_spin_wait};

/// Trip counts are unknown, so each level of nesting is taken to repeat this often.
const ASSUMED_PASSES: u64 = 8;
/// A memory access counts as this many other instructions.
const MEMORY_WEIGHT: u64 = 4;

/// A kind of memory access. Summaries list them in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum MemoryOperation {
    TmaLoad,
    TmaStore,
    AsyncCopy,
    GlobalLoad,
    GlobalStore,
    GenericLoad,
    GenericStore,
    Atomic,
    Texture,
    MatrixLoad,
    MatrixStore,
    SharedLoad,
    SharedStore,
    TensorMemoryLoad,
    TensorMemoryStore,
    LocalLoad,
    LocalStore,
}

/// What one pass of a loop does, including one pass of each inner loop.
#[derive(Clone, Debug, Default)]
pub(crate) struct LoopWork {
    pub mmas: usize,
    /// The waits for asynchronous MMAs: `wgmma.wait_group`, or `tcgen05.commit`.
    pub mma_waits: usize,
    /// The accesses of each kind, by their bits per thread. Spills and polls are left out.
    pub memory: BTreeMap<MemoryOperation, BTreeMap<Option<u32>, usize>>,
    /// The barriers of the block or the cluster that the threads wait at.
    pub barriers: usize,
    /// The inner loops that wait for an mbarrier, and those that wait for anything else.
    pub mbarrier_waits: usize,
    pub spin_waits: usize,
}

/// How much of a function's work a loop does. Any loop with MMAs outranks all without.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct LoopWeight {
    mmas: u64,
    instructions: u64,
}

impl MemoryOperation {
    fn of(instruction: &Instruction) -> Option<Self> {
        // ptxas pads `LDGSTS` with loads that never run.
        if instruction.is_spill || instruction.guard() == "@!PT" {
            return None;
        }
        Some(match instruction.mnemonic() {
            "UTMALDG" => Self::TmaLoad,
            // The first modifier is the space of the destination.
            "UBLKCP" if instruction.modifiers().next() == Some("S") => Self::TmaLoad,
            "UTMASTG" | "UTMAREDG" | "UBLKCP" | "UBLKRED" => Self::TmaStore,
            "LDGSTS" => Self::AsyncCopy,
            "LDG" | "LDGMC" => Self::GlobalLoad,
            "STG" => Self::GlobalStore,
            "LD" => Self::GenericLoad,
            "ST" => Self::GenericStore,
            "ATOM" | "ATOMG" | "ATOMS" | "RED" | "REDG" | "REDS" | "REDAS" => Self::Atomic,
            "LDSM" => Self::MatrixLoad,
            "STSM" => Self::MatrixStore,
            "LDS" => Self::SharedLoad,
            "STS" | "STAS" => Self::SharedStore,
            "LDTM" | "LDT" => Self::TensorMemoryLoad,
            "STTM" | "STT" => Self::TensorMemoryStore,
            "LDL" => Self::LocalLoad,
            "STL" => Self::LocalStore,
            other if OpcodeClass::of(other) == OpcodeClass::Texture => Self::Texture,
            _ => return None,
        })
    }

    /// Returns true if an instruction of this kind moves a fixed number of bits for each thread.
    fn has_width(self) -> bool {
        matches!(
            self,
            Self::AsyncCopy
                | Self::GlobalLoad
                | Self::GlobalStore
                | Self::GenericLoad
                | Self::GenericStore
                | Self::SharedLoad
                | Self::SharedStore
                | Self::LocalLoad
                | Self::LocalStore
        )
    }

    /// Returns the name in JSON, and the noun in a summary.
    pub fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::TmaLoad => ("tma-load", "TMA load"),
            Self::TmaStore => ("tma-store", "TMA store"),
            Self::AsyncCopy => ("cp-async", "cp.async load"),
            Self::GlobalLoad => ("global-load", "global load"),
            Self::GlobalStore => ("global-store", "global store"),
            Self::GenericLoad => ("generic-load", "generic load"),
            Self::GenericStore => ("generic-store", "generic store"),
            Self::Atomic => ("atomic", "atomic"),
            Self::Texture => ("texture", "texture operation"),
            Self::MatrixLoad => ("ldmatrix", "ldmatrix load"),
            Self::MatrixStore => ("stmatrix", "stmatrix store"),
            Self::SharedLoad => ("shared-load", "shared load"),
            Self::SharedStore => ("shared-store", "shared store"),
            Self::TensorMemoryLoad => ("tensor-memory-load", "tensor memory load"),
            Self::TensorMemoryStore => ("tensor-memory-store", "tensor memory store"),
            Self::LocalLoad => ("local-load", "local load"),
            Self::LocalStore => ("local-store", "local store"),
        }
    }
}

impl LoopWork {
    /// Counts the work of the routine's loop with this index.
    pub fn of(routine: &Routine, index: usize) -> Self {
        let cycle = &routine.loops[index];
        let mut work = Self::default();
        let mut waiting_blocks: Vec<usize> = Vec::new();
        let later = routine.loops[index + 1..].iter();
        for inner in later.take_while(|inner| inner.depth > cycle.depth) {
            if !is_spin_wait(routine, inner) {
                continue;
            }
            waiting_blocks.extend(&inner.blocks);
            let mut indices = routine.loop_instructions(inner);
            if indices.any(|at| routine.instructions[at].has("PHASECHK")) {
                work.mbarrier_waits += 1;
            } else {
                work.spin_waits += 1;
            }
        }
        waiting_blocks.sort_unstable();
        for &block in &cycle.blocks {
            if waiting_blocks.binary_search(&block).is_err() {
                for at in routine.blocks[block].instructions.clone() {
                    work.add(&routine.instructions[at]);
                }
            }
        }
        work
    }

    fn add(&mut self, instruction: &Instruction) {
        match instruction.mnemonic() {
            "WARPGROUP" if instruction.has("DEPBAR") => self.mma_waits += 1,
            "UTCBAR" => self.mma_waits += 1,
            "BAR" if !instruction.has("ARV") => self.barriers += 1,
            "UCGABAR_WAIT" => self.barriers += 1,
            _ if instruction.is_mma() => self.mmas += 1,
            _ => {
                if let Some(operation) = MemoryOperation::of(instruction) {
                    let bits = operation.has_width().then(|| instruction.bytes_moved() * 8);
                    let widths = self.memory.entry(operation).or_default();
                    *widths.entry(bits).or_default() += 1;
                }
            }
        }
    }
}

/// Weighs each loop by its own instructions, without those of inner loops, and by its depth. An issue
/// loop counts with the loop around it. Spin-waits and the math library's slow paths get no weight.
pub(super) fn loop_weights(routine: &Routine, is_cold: &[bool]) -> Vec<Option<LoopWeight>> {
    let mut weights = Vec::new();
    // For each loop, this has the loop that its instructions count with.
    let mut owners = Vec::new();
    let mut enclosing: Vec<usize> = Vec::new();
    for (index, cycle) in routine.loops.iter().enumerate() {
        enclosing.truncate(cycle.depth - 1);
        let only_issues = is_issue_loop(routine, cycle);
        let is_idle = is_cold[routine.loop_header(cycle)] || is_spin_wait(routine, cycle);
        weights.push((!is_idle && !only_issues).then(LoopWeight::default));
        owners.push(match enclosing.last() {
            Some(&outer) if only_issues => outer,
            _ => index,
        });
        enclosing.push(index);
    }
    for block in &routine.blocks {
        let Some(owner) = block.innermost_loop.map(|index| owners[index]) else {
            continue;
        };
        let Some(weight) = &mut weights[owner] else {
            continue;
        };
        let passes = ASSUMED_PASSES.saturating_pow(routine.loops[owner].depth as u32);
        for at in block.instructions.clone().filter(|&at| !is_cold[at]) {
            let instruction = &routine.instructions[at];
            if instruction.is_mma() {
                weight.mmas = weight.mmas.saturating_add(passes);
            }
            let cost = MemoryOperation::of(instruction).map_or(1, |_| MEMORY_WEIGHT);
            let cost = cost.saturating_mul(passes);
            weight.instructions = weight.instructions.saturating_add(cost);
        }
    }
    weights
}

/// Returns true for the loop that ptxas puts around a uniform instruction, such as a TMA copy, to
/// issue it for each active thread in turn. There is usually only one such thread.
pub(crate) fn is_issue_loop(routine: &Routine, cycle: &CodeLoop) -> bool {
    routine.instructions[routine.back_edge(cycle)].opcode_text() == "BRA.U.ANY"
}

/// Returns the index of the loop that probably does most of the routine's work. `is_cold` marks the
/// instructions of slow paths.
pub(crate) fn main_loop(routine: &Routine, is_cold: &[bool]) -> Option<usize> {
    let weights = loop_weights(routine, is_cold);
    // Among equals, the first wins.
    let heaviest = weights.iter().flatten().max()?;
    weights.iter().position(|it| it.as_ref() == Some(heaviest))
}
