//! The quick way, in two passes over the machine code. The first finds the keys that occur, of which
//! nvdisasm names samples. The second takes only the words whose key could match, and has each named.

use std::sync::{Mutex, PoisonError};

use foldhash::HashMap;

use super::words::{self, KEYS, Samples, WORD, key, meaning};
use super::{Hits, Query};
use crate::format::Unpacker;
use crate::format::cubin::Cubin;
use crate::inspect::{CodeFile, EntryRef, Fault, ParallelScan};
use crate::model::{Arch, Function, text};
use crate::toolkit::{Context, ToolError};

/// A function's words that could match, each as its number among the distinct ones.
struct Candidates {
    name: String,
    words: Vec<u32>,
    spills: usize,
}

#[derive(Default)]
struct Distinct {
    numbers: HashMap<u128, u32>,
    words: Vec<u128>,
}

impl Distinct {
    fn number_of(&mut self, word: u128) -> u32 {
        *self.numbers.entry(meaning(word)).or_insert_with(|| {
            self.words.push(word);
            self.words.len() as u32 - 1
        })
    }
}

/// What the first pass learns of an entry.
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
    query: Query,
    context: Context,
) -> Result<Hits, ToolError> {
    let (scan, mut hits) = (ParallelScan::quiet(&context.limits.cancel), Hits::default());
    context.stage(format!("reading the code for {arch}"));
    let samples = Mutex::new(Samples::default());
    let surveys = scan.map(file, entries, |entry, unpacker| {
        survey(entry, unpacker, query, &samples)
    })?;
    let is_candidate = candidate_keys(
        &samples.into_inner().unwrap_or_else(PoisonError::into_inner),
        arch,
        query,
        context,
    )?;

    let mut promising = Vec::new();
    for (&entry, survey) in entries.iter().zip(surveys) {
        let survey = survey
            .map_err(|fault| hits.faults.push(fault))
            .unwrap_or_default();
        hits.unmarked += survey.unmarked;
        promising.extend(
            (survey.has_spills || survey.keys.iter().any(|&key| is_candidate[key]))
                .then_some(entry),
        );
    }
    let distinct = Mutex::new(Distinct::default());
    let lists = scan.map(file, &promising, |entry, unpacker| {
        candidates(entry, unpacker, query, &is_candidate, &distinct)
    })?;

    let distinct = distinct
        .into_inner()
        .unwrap_or_else(PoisonError::into_inner)
        .words;
    context.stage(format!(
        "naming {} for {arch}",
        text::count(distinct.len(), "distinct instruction")
    ));
    let verdicts = words::name(
        &distinct,
        arch,
        |instruction| query.search.matches(instruction),
        context,
    )?;
    let matches = Vec::from_iter(
        distinct
            .iter()
            .map(|&word| verdicts.get(&meaning(word)) == Some(&true)),
    );
    for (&entry, list) in promising.iter().zip(lists) {
        for function in list
            .map_err(|fault| hits.faults.push(fault))
            .unwrap_or_default()
        {
            let count = function
                .words
                .iter()
                .filter(|&&number| matches[number as usize])
                .count();
            hits.add(entry, function.name, count + function.spills);
        }
    }
    Ok(hits)
}

fn each_function(
    entry: EntryRef,
    unpacker: &mut Unpacker,
    query: Query,
    mut visit: impl FnMut(Function, &[u8]),
) -> Result<(), Fault> {
    let bytes = entry
        .unpack_with(&entry.member.region, unpacker)
        .map_err(|error| entry.fault(error))?;
    let functions = Cubin::parse(bytes)
        .and_then(|cubin| cubin.functions())
        .map_err(|error| entry.fault(error))?;
    for function in functions
        .into_iter()
        .filter(|function| query.takes(function))
    {
        let code = bytes.get(function.extent.clone()).unwrap_or_default();
        visit(function, code);
    }
    Ok(())
}

fn survey(
    entry: EntryRef,
    unpacker: &mut Unpacker,
    query: Query,
    all: &Mutex<Samples>,
) -> Result<Survey, Fault> {
    let (mut own, mut survey) = (Samples::default(), Survey::default());
    each_function(entry, unpacker, query, |function, code| {
        words::words(code).for_each(|word| own.add(word));
        survey.has_spills |= query.search.wants_spills() && !function.spill_marks.is_empty();
        survey.unmarked += usize::from(query.lacks_marks(&function));
    })?;
    survey.keys.extend(own.words.iter().map(|&word| key(word)));
    survey.keys.sort_unstable();
    survey.keys.dedup();
    survey.keys.shrink_to_fit();
    let mut all = all.lock().unwrap_or_else(PoisonError::into_inner);
    own.words.into_iter().for_each(|word| all.add(word));
    Ok(survey)
}

/// A key whose samples have several mnemonics may have yet another, so it always is one.
fn candidate_keys(
    samples: &Samples,
    arch: Arch,
    query: Query,
    context: Context,
) -> Result<Vec<bool>, ToolError> {
    let mut is_candidate = vec![false; KEYS];
    if query.search.reads_text() {
        let mut first = HashMap::default();
        for (word, mnemonic) in words::name(
            &samples.words,
            arch,
            |instruction| instruction.mnemonic().to_owned(),
            context,
        )? {
            is_candidate[key(word)] |= query.search.may_match(&mnemonic)
                || *first.entry(key(word)).or_insert_with(|| mnemonic.clone()) != mnemonic;
        }
    }
    Ok(is_candidate)
}

fn candidates(
    entry: EntryRef,
    unpacker: &mut Unpacker,
    query: Query,
    is_candidate: &[bool],
    distinct: &Mutex<Distinct>,
) -> Result<Vec<Candidates>, Fault> {
    let (mut all, mut own) = (Vec::new(), Distinct::default());
    each_function(entry, unpacker, query, |function, code| {
        let mut marked = if query.search.wants_spills() {
            function.spill_marks
        } else {
            Vec::new()
        };
        marked.sort_unstable();
        let is_open = |&(at, word): &(usize, u128)| {
            is_candidate[key(word)] && marked.binary_search(&((at * WORD) as u32)).is_err()
        };
        let open = words::words(code).enumerate().filter(is_open);
        let numbered = open.map(|(_, word)| own.number_of(word));
        all.push(Candidates {
            name: function.name,
            words: numbered.collect(),
            spills: marked.len(),
        });
    })?;
    all.retain(|function| function.spills > 0 || !function.words.is_empty());
    // The lock is held only for the entry's distinct words, so that workers seldom wait for it.
    let shared_numbers: Vec<u32> = {
        let mut shared = distinct.lock().unwrap_or_else(PoisonError::into_inner);
        own.words
            .iter()
            .map(|&word| shared.number_of(word))
            .collect()
    };
    for number in all.iter_mut().flat_map(|function| &mut function.words) {
        *number = shared_numbers[*number as usize];
    }
    Ok(all)
}
