//! Decodes the 16-byte instruction words of sm_70 and later, each distinct word only once.

use foldhash::HashMap;

use crate::code::{self, Instruction};
use crate::model::Arch;
use crate::platform::parallel;
use crate::toolkit::{ToolContext, ToolError, nvdisasm};

pub(super) const WORD: usize = 16;
pub(super) const KEYS: usize = 1 << 13;
/// The mask of the instruction bits. The bits above them only control scheduling.
const INSTRUCTION_MASK: u128 = (1 << 105) - 1;
/// This many words take nvdisasm about a second.
const MAX_WORDS_PER_RUN: usize = 50_000;
/// Fewer words than this are not worth another start of nvdisasm.
const MIN_WORDS_PER_RUN: usize = 4_000;

pub(super) fn words(code: &[u8]) -> impl Iterator<Item = u128> {
    let (words, _) = code.as_chunks::<WORD>();
    words.iter().map(|&bytes| u128::from_le_bytes(bytes))
}

/// Returns the bits that almost determine the mnemonic. They narrow a search but never decide it.
pub(super) fn key(word: u128) -> usize {
    (word & 0xFFF | (word >> 91 & 1) << 12) as usize
}

pub(super) fn instruction_bits(word: u128) -> u128 {
    word & INSTRUCTION_MASK
}

/// Sample words for each key, enough to show every bit that varies both set and clear. If two
/// mnemonics share a key, both are therefore sampled.
pub(super) struct WordSamples {
    /// For each key, the bits that have been seen set and those that have been seen clear.
    seen: Vec<(u128, u128)>,
    pub words: Vec<u128>,
}

impl Default for WordSamples {
    fn default() -> Self {
        Self {
            seen: vec![(0, 0); KEYS],
            words: Vec::new(),
        }
    }
}

impl WordSamples {
    pub fn add(&mut self, word: u128) {
        let (set, clear) = &mut self.seen[key(word)];
        if instruction_bits((word & !*set) | (!word & !*clear)) != 0 {
            (*set, *clear) = (*set | word, *clear | !word);
            self.words.push(word);
        }
    }
}

/// Decodes the words with nvdisasm, and maps each word, without scheduling bits, to `visit` of it.
pub(super) fn decode<T: Send>(
    words: &[u128],
    arch: Arch,
    visit: impl Fn(&Instruction) -> T + Sync,
    context: ToolContext,
) -> Result<HashMap<u128, T>, ToolError> {
    // The runs have equal sizes, and there are enough of them to keep every core busy to the end.
    let rounds = words.len().div_ceil(MAX_WORDS_PER_RUN * parallel::cores());
    let per_run = words.len().div_ceil(rounds.max(1) * parallel::cores());
    let chunks: Vec<_> = words.chunks(per_run.max(MIN_WORDS_PER_RUN)).collect();
    let runs = parallel::map(&chunks, |words| {
        let bytes: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        let text = nvdisasm::disassemble_raw(&bytes, arch, context)?;
        let mut decoded = Vec::new();
        for instruction in code::sass::bare_instructions(&text) {
            if let Some(&word) = words.get(instruction.offset as usize / WORD) {
                decoded.push((instruction_bits(word), visit(&instruction)));
            }
        }
        match decoded.len() == words.len() {
            true => Ok(decoded),
            false => Err(ToolError::Failed {
                tool: "nvdisasm".to_owned(),
                message: "it left out some instructions".to_owned(),
            }),
        }
    });
    let runs: Vec<_> = runs.into_iter().collect::<Result<_, _>>()?;
    Ok(runs.into_iter().flatten().collect())
}
