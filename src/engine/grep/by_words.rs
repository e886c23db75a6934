//! Searches SASS in two passes over its encoding. The first collects the opcode keys, and nvdisasm
//! decodes samples of each. The second decodes only the words whose key could match.

use std::sync::{Mutex, PoisonError};

use foldhash::HashMap;

use super::words::{self, KEYS, WORD, WordSamples, instruction_bits, key};
use super::{GrepQuery, GrepResults};
use crate::code::Instruction;
use crate::format::PayloadUnpacker;
use crate::format::cubin::Cubin;
use crate::inspect::{CodeFile, EntryRef, ParallelScan, ReadError};
use crate::model::{Arch, FunctionSymbol, text};
use crate::toolkit::{ToolContext, ToolError};

/// The words of a function that could match, as indices into the distinct words.
struct Candidates {
    name: String,
    words: Vec<u32>,
    spills: usize,
}

#[derive(Default)]
struct DistinctWords {
    numbers: HashMap<u128, u32>,
    words: Vec<u128>,
}

impl DistinctWords {
    fn number_of(&mut self, word: u128) -> u32 {
        let bits = instruction_bits(word);
        *self.numbers.entry(bits).or_insert_with(|| {
            self.words.push(word);
            self.words.len() as u32 - 1
        })
    }
}

/// The result of the first pass over an entry.
#[derive(Default)]
struct Survey {
    keys: Vec<usize>,
    has_spills: bool,
    unmarked: usize,
}

pub(super) fn count(
    file: &CodeFile,
    entries: &[usize],
    arch: Arch,
    query: GrepQuery,
    context: ToolContext,
) -> Result<GrepResults, ToolError> {
    let scan = ParallelScan::quiet(&context.limits.cancel);
    let mut hits = GrepResults::default();
    context.stage(format!("reading the code for {arch}"));
    let samples = Mutex::new(WordSamples::default());
    let surveys = scan.map(file, entries, |entry, unpacker| {
        survey(entry, unpacker, query, &samples)
    })?;
    let samples = samples.into_inner().unwrap_or_else(PoisonError::into_inner);
    let is_candidate = candidate_keys(&samples, arch, query, context)?;

    let mut promising = Vec::new();
    for (&entry, survey) in entries.iter().zip(surveys) {
        let survey = hits.ok_or_record(survey);
        hits.without_spill_marks += survey.unmarked;
        if survey.has_spills || survey.keys.iter().any(|&key| is_candidate[key]) {
            promising.push(entry);
        }
    }
    let distinct = Mutex::new(DistinctWords::default());
    let lists = scan.map(file, &promising, |entry, unpacker| {
        candidates(entry, unpacker, query, &is_candidate, &distinct)
    })?;

    let distinct = distinct.into_inner();
    let distinct = distinct.unwrap_or_else(PoisonError::into_inner).words;
    let total = text::count(distinct.len(), "distinct instruction");
    context.stage(format!("decoding {total} for {arch}"));
    let verdicts = words::decode(&distinct, arch, |one| query.search.matches(one), context)?;
    let is_match = |&word: &u128| verdicts.get(&instruction_bits(word)) == Some(&true);
    let matches: Vec<_> = distinct.iter().map(is_match).collect();
    for (&entry, list) in promising.iter().zip(lists) {
        for function in hits.ok_or_record(list) {
            let numbers = function.words.iter();
            let count = numbers.filter(|&&number| matches[number as usize]).count();
            hits.add(entry, function.name, count + function.spills);
        }
    }
    Ok(hits)
}

fn each_function(
    entry: EntryRef,
    unpacker: &mut PayloadUnpacker,
    query: GrepQuery,
    mut visit: impl FnMut(FunctionSymbol, &[u8]),
) -> Result<(), ReadError> {
    let fault = |error| entry.read_error(error);
    let bytes = entry.unpack_with(&entry.member.region, unpacker);
    let bytes = bytes.map_err(fault)?;
    let functions = Cubin::parse(bytes).and_then(|cubin| cubin.functions());
    let functions = functions.map_err(fault)?.into_iter();
    for function in functions.filter(|function| query.selects(function)) {
        let code = bytes.get(function.extent.clone()).unwrap_or_default();
        visit(function, code);
    }
    Ok(())
}

fn survey(
    entry: EntryRef,
    unpacker: &mut PayloadUnpacker,
    query: GrepQuery,
    all: &Mutex<WordSamples>,
) -> Result<Survey, ReadError> {
    let mut local = WordSamples::default();
    let mut survey = Survey::default();
    each_function(entry, unpacker, query, |function, code| {
        words::words(code).for_each(|word| local.add(word));
        survey.has_spills |= query.search.wants_spills() && !function.spill_marks.is_empty();
        survey.unmarked += usize::from(query.lacks_spill_marks(&function));
    })?;
    survey.keys = local.words.iter().map(|&word| key(word)).collect();
    survey.keys.sort_unstable();
    survey.keys.dedup();
    survey.keys.shrink_to_fit();
    let mut all = all.lock().unwrap_or_else(PoisonError::into_inner);
    local.words.into_iter().for_each(|word| all.add(word));
    Ok(survey)
}

/// Returns whether each key could match. A key whose samples have several mnemonics may have still
/// others, so it is always a candidate.
fn candidate_keys(
    samples: &WordSamples,
    arch: Arch,
    query: GrepQuery,
    context: ToolContext,
) -> Result<Vec<bool>, ToolError> {
    let mut is_candidate = vec![false; KEYS];
    if query.search.reads_text() {
        let mut first = HashMap::default();
        let mnemonic_of = |instruction: &Instruction| instruction.mnemonic().to_owned();
        for (word, mnemonic) in words::decode(&samples.words, arch, mnemonic_of, context)? {
            is_candidate[key(word)] |= query.search.may_match(&mnemonic)
                || *first.entry(key(word)).or_insert_with(|| mnemonic.clone()) != mnemonic;
        }
    }
    Ok(is_candidate)
}

fn candidates(
    entry: EntryRef,
    unpacker: &mut PayloadUnpacker,
    query: GrepQuery,
    is_candidate: &[bool],
    distinct: &Mutex<DistinctWords>,
) -> Result<Vec<Candidates>, ReadError> {
    let mut all = Vec::new();
    let mut local = DistinctWords::default();
    each_function(entry, unpacker, query, |function, code| {
        let mut marked = function.spill_marks;
        if !query.search.wants_spills() {
            marked.clear();
        }
        marked.sort_unstable();
        let needs_decoding = |&(at, word): &(usize, u128)| {
            is_candidate[key(word)] && marked.binary_search(&((at * WORD) as u32)).is_err()
        };
        let open = words::words(code).enumerate().filter(needs_decoding);
        let numbered = open.map(|(_, word)| local.number_of(word));
        all.push(Candidates {
            name: function.name,
            words: numbered.collect(),
            spills: marked.len(),
        });
    })?;
    all.retain(|function| function.spills > 0 || !function.words.is_empty());
    // The lock is held only for the entry's distinct words, so that workers seldom wait for it.
    let mut shared = distinct.lock().unwrap_or_else(PoisonError::into_inner);
    let shared_numbers = local.words.iter().map(|&word| shared.number_of(word));
    let shared_numbers: Vec<u32> = shared_numbers.collect();
    drop(shared);
    for number in all.iter_mut().flat_map(|function| &mut function.words) {
        *number = shared_numbers[*number as usize];
    }
    Ok(all)
}
