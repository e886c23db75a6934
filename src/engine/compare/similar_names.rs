//! Pairs the instances of one template, or the overloads of one function, by their arguments.

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

/// A name is scored against at most this many others, which keeps the search linear.
const MAX_CANDIDATES: usize = 128;
/// Each round frees the names whose best candidate had a better partner.
const MAX_ROUNDS: usize = 6;

/// The hash of a word in a name, or of two words that follow each other.
type Feature = u64;

/// Takes the hashed words of each name, and returns the indices of the pairs. A name with two
/// equally good candidates stays unpaired.
pub(super) fn pair_similar(names: [Vec<&[u64]>; 2]) -> Vec<[usize; 2]> {
    let mut left = names.each_ref().map(|all| Vec::from_iter(0..all.len()));
    let mut pairs = Vec::new();
    for _ in 0..MAX_ROUNDS {
        if let [[old], [new]] = left.each_ref().map(Vec::as_slice) {
            pairs.push([*old, *new]);
            break;
        }
        let words = [0, 1].map(|side| Vec::from_iter(left[side].iter().map(|&at| names[side][at])));
        let common = common_words(&words);
        let mut found = equal_lists(&words, &common);
        if found.is_empty() {
            found = mutual_best(&common);
        }
        if found.is_empty() {
            break;
        }
        pairs.extend(found.iter().map(|&[old, new]| [left[0][old], left[1][new]]));
        for (side, left) in left.iter_mut().enumerate() {
            let taken = HashSet::from_iter(found.iter().map(|pair| left[pair[side]]));
            left.retain(|at| !taken.contains(at));
        }
    }
    pairs
}

/// Drops the words that only one side has, such as the old and the new name of a renamed type.
fn common_words(names: &[Vec<&[u64]>; 2]) -> [Vec<Vec<u64>>; 2] {
    [0, 1].map(|side| {
        let theirs: HashSet<u64> = names[1 - side].iter().copied().flatten().copied().collect();
        let keep = |name: &&[u64]| {
            name.iter()
                .copied()
                .filter(|it| theirs.contains(it))
                .collect()
        };
        names[side].iter().map(keep).collect()
    })
}

/// Pairs the names whose common words no other name has. Copies of one name pair in order.
fn equal_lists(names: &[Vec<&[u64]>; 2], common: &[Vec<Vec<u64>>; 2]) -> Vec<[usize; 2]> {
    let mut groups: HashMap<&[u64], [Vec<usize>; 2]> = HashMap::default();
    for (side, lists) in common.iter().enumerate() {
        for (index, list) in lists.iter().enumerate() {
            groups.entry(list).or_default()[side].push(index);
        }
    }
    let mut pairs = Vec::new();
    for group in groups.into_values() {
        let is_one_name = |side: usize| {
            let mut neighbours = group[side].windows(2);
            neighbours.all(|two| names[side][two[0]] == names[side][two[1]])
        };
        if is_one_name(0) && is_one_name(1) {
            pairs.extend(
                group[0]
                    .iter()
                    .zip(&group[1])
                    .map(|(&old, &new)| [old, new]),
            );
        }
    }
    pairs
}

fn mutual_best(names: &[Vec<Vec<u64>>; 2]) -> Vec<[usize; 2]> {
    let [old, new] = names
        .each_ref()
        .map(|all| Vec::from_iter(all.iter().map(|it| ScoredName::of(it))));
    let (best_new, best_old) = (best_candidates(&old, &new), best_candidates(&new, &old));
    let mut pairs = Vec::new();
    for (old, new) in best_new.into_iter().enumerate() {
        if let Some(new) = new.filter(|&new| best_old[new] == Some(old)) {
            pairs.push([old, new]);
        }
    }
    pairs
}

struct ScoredName<'a> {
    words: &'a [u64],
    /// The features, sorted.
    features: Vec<Feature>,
}

impl<'a> ScoredName<'a> {
    fn of(words: &'a [u64]) -> Self {
        let mut features = words.to_vec();
        features.extend(words.windows(2).map(|two| two[0].rotate_left(1) ^ two[1]));
        features.sort_unstable();
        Self { words, features }
    }

    /// Returns the share of features that two names have in common, and then the length of their common start.
    fn similarity(&self, other: &Self) -> (f64, usize) {
        let (ours, theirs) = (&self.features, &other.features);
        let (mut left, mut right, mut shared) = (0, 0, 0);
        while left < ours.len() && right < theirs.len() {
            let order = ours[left].cmp(&theirs[right]);
            shared += usize::from(order.is_eq());
            left += usize::from(order.is_le());
            right += usize::from(order.is_ge());
        }
        let start = self
            .words
            .iter()
            .zip(other.words)
            .take_while(|(a, b)| a == b);
        (
            2.0 * shared as f64 / (ours.len() + theirs.len()) as f64,
            start.count(),
        )
    }
}

/// Returns for each name the one most similar of `others`, among those that share its rarest features.
fn best_candidates(names: &[ScoredName], others: &[ScoredName]) -> Vec<Option<usize>> {
    let mut holders: HashMap<Feature, Vec<usize>> = HashMap::default();
    for (index, other) in others.iter().enumerate() {
        for same in other.features.chunk_by(PartialEq::eq) {
            holders.entry(same[0]).or_default().push(index);
        }
    }
    let best_for = |name: &ScoredName| {
        let mut lists: Vec<_> = name
            .features
            .iter()
            .filter_map(|it| holders.get(it))
            .collect();
        lists.sort_by_key(|list| list.len());
        let mut candidates = HashSet::<usize>::default();
        for list in lists.into_iter().filter(|it| it.len() <= MAX_CANDIDATES) {
            if candidates.len() < MAX_CANDIDATES {
                candidates.extend(list);
            }
        }
        let mut best = ((0.0, 0), None);
        for candidate in candidates {
            let score = name.similarity(&others[candidate]);
            if score > best.0 {
                best = (score, Some(candidate));
            } else if score == best.0 {
                best.1 = None;
            }
        }
        best.1
    };
    names.par_iter().map(best_for).collect()
}
