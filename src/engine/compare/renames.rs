//! Finds the old name of a function whose name has changed.

use std::hash::Hash;
use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};
use regex::Regex;
use xxhash_rust::xxh3::xxh3_64;

use super::similar_names::pair_similar;
use crate::engine::BuildOutput;
use crate::format::data::{Digest, DigestScheme};
use crate::model::name;

/// This matches namespaces like `v2::`, `__4::`, `lib_1_2::` and `sm90::`.
static VERSION_NAMESPACE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)\b(?:_V|_*[vV]?\d\w*|\w*(?:_[vV]?|(?i:sm|abi|ver))\d\w*)::")
        .expect("the pattern is valid")
});

/// How an old and a new function were found to be the same one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum PairedBy {
    Name,
    /// It has the same name in another archive member.
    Member,
    Namespace,
    Parameters,
    Code,
    Template,
    /// Only the number at the end of its name differs.
    Suffix,
}

impl PairedBy {
    pub fn slug(self) -> &'static str {
        match self {
            Self::Name => "name",
            Self::Member => "member",
            Self::Namespace => "namespace",
            Self::Parameters => "parameters",
            Self::Code => "code",
            Self::Template => "template",
            Self::Suffix => "suffix",
        }
    }

    /// Returns the words that follow "paired".
    pub fn description(self) -> &'static str {
        match self {
            Self::Name => "by name",
            Self::Member => "across files",
            Self::Namespace => "across namespaces",
            Self::Parameters => "without parameters",
            Self::Code => "by equal code",
            Self::Template => "by template",
            Self::Suffix => "across a suffix",
        }
    }
}

/// The hashes of a name's parts, from the whole to the least that still identifies it.
pub(super) struct NameParts {
    unversioned: u64,
    without_namespaces: u64,
    without_parameters: u64,
    family: u64,
    identifier: u64,
    stem: u64,
    is_template: bool,
    /// The words of the name, without the namespaces of its arguments.
    words: Vec<u64>,
}

impl NameParts {
    /// The symbol may be in the form that a snapshot stores.
    pub fn of(symbol: &str) -> Self {
        let symbol = name::with_unnamed_namespace(&DigestScheme::Current.name(symbol));
        let [whole, head] = [name::demangle(&symbol), name::without_parameters(&symbol)]
            .map(|readable| VERSION_NAMESPACE.replace_all(&readable, "").into_owned());
        let family = name::family(&head);
        let identifier = family.rsplit("::").next().unwrap_or_default();
        let unnumbered = identifier.trim_end_matches(|it: char| it.is_ascii_digit() || it == '_');
        let stem = unnumbered.strip_suffix("_v").unwrap_or(unnumbered);
        let bare = name::without_namespaces(&name::without_casts(&whole));
        let scopes = family.rsplit("::").skip(1);
        let words = bare.split(|it: char| !name::is_word(it)).chain(scopes);
        let hash = |text: &str| xxh3_64(text.as_bytes());
        Self {
            unversioned: hash(&whole),
            without_namespaces: hash(&bare),
            without_parameters: hash(&head),
            family: hash(&family),
            identifier: hash(identifier),
            stem: hash(stem),
            is_template: head.ends_with('>'),
            words: words.filter(|it| !it.is_empty()).map(hash).collect(),
        }
    }
}

/// A function that has no partner of its own name.
pub(super) struct UnpairedFunction<'a> {
    pub name: &'a NameParts,
    /// A digest of its code that does not depend on its name.
    pub code: Option<Digest>,
}

/// Returns the indices of the old and the new function of each pair. The surest rule comes first,
/// so that equal code does not take a function from one that has its name.
pub(super) fn pair_renamed(sides: &[Vec<UnpairedFunction>; 2]) -> Vec<([usize; 2], PairedBy)> {
    let mut search = RenameSearch {
        sides,
        left: sides.each_ref().map(|all| Vec::from_iter(0..all.len())),
        pairs: Vec::new(),
    };
    use PairedBy::*;
    search.pair_by(Namespace, |it| Some((it.name.unversioned, it.code?)));
    search.pair_by(Namespace, |it| Some(it.name.unversioned));
    search.pair_by(Parameters, |it| Some(it.name.without_parameters));
    search.pair_by(Namespace, |it| Some(it.name.without_namespaces));
    search.pair_by(Code, |it| Some((it.name.identifier, it.code?)));
    search.pair_by(Template, |it| it.name.is_template.then_some(it.name.family));
    search.pair_by(Template, |it| {
        it.name.is_template.then_some(it.name.identifier)
    });
    search.pair_by(Code, |it| it.code);
    search.pair_by(Template, |it| Some(it.name.family));
    search.pair_by(Namespace, |it| Some(it.name.identifier));
    search.pair_by(Suffix, |it| Some(it.name.stem));
    search.pairs
}

struct RenameSearch<'a> {
    sides: &'a [Vec<UnpairedFunction<'a>>; 2],
    /// The indices of the functions that are still unpaired.
    left: [Vec<usize>; 2],
    pairs: Vec<([usize; 2], PairedBy)>,
}

impl RenameSearch<'_> {
    /// Pairs functions that have equal keys. Among several, the most similar names pair.
    fn pair_by<K: Eq + Hash>(
        &mut self,
        how: PairedBy,
        key: impl Fn(&UnpairedFunction) -> Option<K>,
    ) {
        let mut groups: HashMap<K, [Vec<usize>; 2]> = HashMap::default();
        for (side, left) in self.left.iter().enumerate() {
            for &index in left {
                if let Some(key) = key(&self.sides[side][index]) {
                    groups.entry(key).or_default()[side].push(index);
                }
            }
        }
        let first = self.pairs.len();
        for group in groups.values().filter(|it| !it.iter().any(Vec::is_empty)) {
            let words = [0, 1].map(|side| {
                let functions = group[side].iter().map(|&index| &self.sides[side][index]);
                functions.map(|function| &function.name.words[..]).collect()
            });
            let found = pair_similar(words).into_iter();
            let mut pairs = Vec::from_iter(found.map(|[old, new]| [group[0][old], group[1][new]]));
            if how == PairedBy::Code {
                // The code is equal whichever two of these are paired.
                let [old, new] = [0, 1].map(|side| without(&group[side], &pairs, side));
                pairs.extend(old.into_iter().zip(new).map(<[usize; 2]>::from));
            }
            self.pairs.extend(pairs.into_iter().map(|pair| (pair, how)));
        }
        let pairs = Vec::from_iter(self.pairs[first..].iter().map(|(pair, _)| *pair));
        self.left = [0, 1].map(|side| without(&self.left[side], &pairs, side));
    }
}

/// Returns the indices of one side that are in none of the pairs.
fn without(indices: &[usize], pairs: &[[usize; 2]], side: usize) -> Vec<usize> {
    let taken = HashSet::from_iter(pairs.iter().map(|pair| pair[side]));
    Vec::from_iter(indices.iter().copied().filter(|it| !taken.contains(it)))
}

/// Returns the indices of the old and the new version of each function that both builds have.
pub(crate) fn pair_built_functions(outputs: [&BuildOutput; 2]) -> Vec<[usize; 2]> {
    let functions = outputs.map(BuildOutput::functions);
    // The mangled name of a kernel in an unnamed namespace changes with every compile.
    let readable = |side: usize| functions[side].iter().map(|it| name::demangle(&it.name));
    let earlier: HashMap<String, usize> = readable(0).zip(0..).collect();
    let mut pairs = Vec::new();
    for (new, name) in readable(1).enumerate() {
        pairs.extend(earlier.get(&name).map(|&old| [old, new]));
    }
    let left = [0, 1].map(|side| without(&Vec::from_iter(0..functions[side].len()), &pairs, side));
    if left.iter().any(Vec::is_empty) {
        return pairs;
    }
    let symbols =
        [0, 1].map(|side| Vec::from_iter(left[side].iter().map(|&it| &functions[side][it].name)));
    let names = symbols
        .each_ref()
        .map(|all| Vec::from_iter(all.iter().map(|it| NameParts::of(it))));
    let unpaired = [0, 1].map(|side| {
        let product = outputs[side].product.as_ref();
        let mut unpaired = Vec::new();
        for (symbol, name) in symbols[side].iter().zip(&names[side]) {
            let code = product.and_then(|product| product.fingerprint.of_function(symbol));
            unpaired.push(UnpairedFunction { name, code });
        }
        unpaired
    });
    let renamed = pair_renamed(&unpaired).into_iter();
    pairs.extend(renamed.map(|([old, new], _)| [left[0][old], left[1][new]]));
    pairs
}
