//! Matches the functions and variables of the old file with those of the new file.

use std::collections::BTreeMap;
use std::hash::Hash;
use std::sync::{Arc, LazyLock};

use foldhash::HashMap;
use rayon::prelude::*;
use regex::Regex;

use super::change::SymbolChange;
use super::items::ComparedSymbol;
use super::renames::{NameParts, PairedBy, UnpairedFunction, pair_renamed};
use super::scope::CodeForm;
use crate::format::data::Digest;
use crate::model::{CodeKind, name};

/// A wheel's libraries have versions and hashes in their paths.
static VERSION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"-[0-9a-f]{8}\b|\d+(\.\d+)*").expect("the pattern is valid"));

/// This matches the mangled type of a lambda, and nvcc's wrapper of an extended one.
static LAMBDA: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)EUl\w*E\d*_|__nv_h?dl_tag").expect("the pattern is valid"));

/// Returns the pairs in the order of the new file, followed by the removed items. `new_forms` maps
/// each form of the old items to the one that it is compared with.
pub(super) fn pair(
    [old, new]: [Vec<ComparedSymbol>; 2],
    new_forms: &BTreeMap<CodeForm, CodeForm>,
    has_members: bool,
) -> Vec<SymbolChange> {
    let member = |item: &ComparedSymbol| item.member.clone().filter(|_| has_members);
    let unversioned_member = |item: &ComparedSymbol| match member(item) {
        Some(path) if path.contains('/') => Some(VERSION.replace_all(&path, "").into()),
        other => other,
    };
    let exact = |item: &ComparedSymbol| (member(item), item.key);
    let mut pairs = Pairs {
        partners: vec![None; new.len()],
        is_taken: vec![false; old.len()],
        sides: [&old, &new],
        new_forms,
    };

    // A name can occur several times in one member, for example once in each fatbin of a library.
    use PairedBy::{Code, Member, Name, Namespace};
    pairs.match_by(Name, |item| (exact(item), item.entry_names, item.digests));
    pairs.match_by(Name, |item| {
        (exact(item), item.entry_names, item.nameless_code)
    });
    // A lambda is named by its position in a function, which another lambda can take.
    pairs.match_by(Code, |item| {
        let is_lambda = LAMBDA.is_match(&item.name);
        let name = is_lambda.then(|| item.name.replace(|it: char| it.is_ascii_digit(), ""));
        (
            member(item),
            name.ok_or((item.key, item.entry_names)),
            item.nameless_code,
        )
    });
    pairs.match_by(Name, |item| (exact(item), item.entry_names));
    pairs.match_by(Name, |item| (exact(item), item.digests.code));
    pairs.match_by(Name, exact);
    pairs.match_by(Name, |item| (unversioned_member(item), item.key));
    let unversioned = |item: &ComparedSymbol| Digest::of(&*item.build_independent_name());
    pairs.match_by(Namespace, |item| {
        (member(item), unversioned(item), item.digests.code)
    });
    pairs.match_by(Namespace, |item| {
        (unversioned_member(item), unversioned(item))
    });
    // Numba numbers its functions in the order in which it compiles them.
    pairs.match_by(Name, |item| {
        let is_of_numba = item.name.contains("B2v") || item.name.contains("B3v");
        let readable = is_of_numba.then(|| name::demangle(&item.name));
        (unversioned_member(item), readable.ok_or(item.key))
    });
    pairs.match_by(Member, |item| (item.key, item.nameless_code));
    pairs.match_by(Member, |item| (item.key, item.entry_names));
    pairs.match_by(Member, |item| item.key);
    pairs.match_renamed(unversioned_member);
    if has_members {
        pairs.match_renamed(|_| None);
    }
    pairs.match_by(Namespace, unversioned);

    let partners = pairs.partners;
    let mut old: Vec<_> = old.into_iter().map(Some).collect();
    let mut changes = Vec::new();
    for (item, partner) in new.into_iter().zip(partners) {
        let before = partner.and_then(|(at, _)| old[at].take());
        let has_same_name = before.as_ref().is_some_and(|old| old.key == item.key);
        let paired_by = partner.map(|(_, how)| {
            if how == Code && has_same_name {
                Name
            } else {
                how
            }
        });
        changes.push(SymbolChange::of([before, Some(item)], paired_by));
    }
    let removed = old.into_iter().flatten();
    changes.extend(removed.map(|item| SymbolChange::of([Some(item), None], None)));
    changes
}

struct Pairs<'a> {
    sides: [&'a [ComparedSymbol]; 2],
    new_forms: &'a BTreeMap<CodeForm, CodeForm>,
    /// The index of the old item that each new item is paired with.
    partners: Vec<Option<(usize, PairedBy)>>,
    is_taken: Vec<bool>,
}

impl Pairs<'_> {
    fn unpaired(&self) -> [Vec<usize>; 2] {
        let old = (0..self.is_taken.len()).filter(|&at| !self.is_taken[at]);
        let new = (0..self.partners.len()).filter(|&at| self.partners[at].is_none());
        [old.collect(), new.collect()]
    }

    /// Returns the form of the new file in which an item is compared.
    fn form(&self, side: usize, index: usize) -> CodeForm {
        let own = self.sides[side][index].form();
        let mapped = self.new_forms.get(&own).filter(|_| side == 0);
        mapped.copied().unwrap_or(own)
    }

    fn join(&mut self, [old, new]: [usize; 2], how: PairedBy) {
        self.partners[new] = Some((old, how));
        self.is_taken[old] = true;
    }

    /// Pairs the unpaired items of one form that have equal keys, in order.
    fn match_by<K: Eq + Hash>(&mut self, how: PairedBy, key: impl Fn(&ComparedSymbol) -> K) {
        let [old, new] = self.unpaired();
        if old.is_empty() || new.is_empty() {
            return;
        }
        let full_key = |pairs: &Self, side: usize, index: usize| {
            let item = &pairs.sides[side][index];
            (item.is_variable, pairs.form(side, index), key(item))
        };
        let mut waiting: HashMap<_, Vec<usize>> = HashMap::default();
        for at in old.into_iter().rev() {
            waiting.entry(full_key(self, 0, at)).or_default().push(at);
        }
        for new in new {
            if let Some(old) = waiting.get_mut(&full_key(self, 1, new)).and_then(Vec::pop) {
                self.join([old, new], how);
            }
        }
    }

    /// Pairs the remaining functions of each member. A rename that one form shows holds for all.
    fn match_renamed(&mut self, member: impl Fn(&ComparedSymbol) -> Option<Arc<str>>) {
        let sides = self.sides;
        let mut groups: BTreeMap<_, [Vec<usize>; 2]> = BTreeMap::new();
        for (side, indices) in self.unpaired().into_iter().enumerate() {
            for index in indices
                .into_iter()
                .filter(|&at| !sides[side][at].is_variable)
            {
                let form = self.form(side, index);
                // Equal SASS is the surest sign, so SASS goes first.
                let key = (form.0 != CodeKind::Sass, form, member(&sides[side][index]));
                groups.entry(key).or_default()[side].push(index);
            }
        }
        groups.retain(|_, group| !group.iter().any(Vec::is_empty));
        let mut symbols = HashMap::default();
        for (group, side) in groups.values().flat_map(|it| it.iter().zip(sides)) {
            symbols.extend(group.iter().map(|&at| (side[at].key, &side[at].name)));
        }
        let symbols = Vec::from_iter(symbols).into_par_iter();
        let names: Vec<_> = symbols.map(|(key, it)| (key, NameParts::of(it))).collect();
        let names = HashMap::from_iter(names);

        let mut old_keys: HashMap<Digest, (Digest, PairedBy)> = HashMap::default();
        for mut group in groups.into_values() {
            self.match_known_renames(&mut group, &old_keys);
            let unpaired = [0, 1].map(|side| {
                let items = group[side].iter().map(|&at| &sides[side][at]);
                Vec::from_iter(items.map(|item| UnpairedFunction {
                    name: &names[&item.key],
                    code: Some(item.nameless_code),
                }))
            });
            for ([old, new], how) in pair_renamed(&unpaired) {
                let [old, new] = [group[0][old], group[1][new]];
                old_keys.insert(sides[1][new].key, (sides[0][old].key, how));
                self.join([old, new], how);
            }
        }
    }

    /// Pairs the items of a group whose old name is known, and takes them out of it.
    fn match_known_renames(
        &mut self,
        [old, new]: &mut [Vec<usize>; 2],
        old_keys: &HashMap<Digest, (Digest, PairedBy)>,
    ) {
        let mut waiting: HashMap<Digest, Vec<usize>> = HashMap::default();
        for &at in old.iter().rev() {
            waiting.entry(self.sides[0][at].key).or_default().push(at);
        }
        for &at in new.iter() {
            if let Some(&(key, how)) = old_keys.get(&self.sides[1][at].key)
                && let Some(partner) = waiting.get_mut(&key).and_then(Vec::pop)
            {
                self.join([partner, at], how);
            }
        }
        old.retain(|&at| !self.is_taken[at]);
        new.retain(|&at| self.partners[at].is_none());
    }
}
