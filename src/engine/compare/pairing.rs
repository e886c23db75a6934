//! Matches the functions and variables of the old file with those of the new file.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::LazyLock;

use regex::Regex;

use super::change::SymbolChange;
use super::items::ComparedSymbol;
use super::scope::DiffScope;
use crate::model::name;

/// A wheel's libraries have versions and hashes in their paths.
static VERSION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"-[0-9a-f]{8}\b|\d+(\.\d+)*").expect("the pattern is valid"));

/// Returns the pairs in the order of the new file, followed by the removed items.
pub(super) fn pair([old, new]: [Vec<ComparedSymbol>; 2], scope: &DiffScope) -> Vec<SymbolChange> {
    let is_across_archs = scope.forms[0] != scope.forms[1];
    let form = |item: &ComparedSymbol| {
        let arch = (!is_across_archs).then_some(item.arch);
        (item.is_variable, item.kind, arch)
    };
    let member = |item: &ComparedSymbol| item.member.clone().filter(|_| scope.has_members);
    let exact = |item: &ComparedSymbol| (form(item), member(item), item.key);
    let mut pairs = Pairs {
        partners: vec![None; new.len()],
        is_taken: vec![false; old.len()],
        old: &old,
        new: &new,
    };

    // A name can occur several times in one member, for example once in each fatbin of a library.
    pairs.match_by(|item| (exact(item), item.entry_names, item.digests));
    pairs.match_by(|item| (exact(item), item.entry_names));
    pairs.match_by(|item| (exact(item), item.digests.code));
    pairs.match_by(exact);
    let unversioned = |item: &ComparedSymbol| match member(item) {
        Some(path) if path.contains('/') => Some(VERSION.replace_all(&path, "").into()),
        other => other,
    };
    pairs.match_by(|item| (form(item), unversioned(item), item.key));
    // Numba numbers its functions in the order in which it compiles them.
    pairs.match_by(|item| (form(item), unversioned(item), name::demangle(&item.name)));

    let partners = pairs.partners;
    let mut old: Vec<_> = old.into_iter().map(Some).collect();
    let mut changes = Vec::new();
    for (item, partner) in new.into_iter().zip(partners) {
        let partner = partner.and_then(|at| old[at].take());
        changes.push(SymbolChange::of([partner, Some(item)]));
    }
    let removed = old.into_iter().flatten();
    changes.extend(removed.map(|item| SymbolChange::of([Some(item), None])));
    changes
}

struct Pairs<'a> {
    old: &'a [ComparedSymbol],
    new: &'a [ComparedSymbol],
    /// The index of the old item that each new item is paired with.
    partners: Vec<Option<usize>>,
    is_taken: Vec<bool>,
}

impl Pairs<'_> {
    /// Pairs the unpaired items that have equal keys, in order.
    fn match_by<K: Eq + Hash>(&mut self, key: impl Fn(&ComparedSymbol) -> K) {
        if self.old.is_empty() || !self.partners.contains(&None) {
            return;
        }
        let mut waiting: HashMap<K, Vec<usize>> = HashMap::new();
        for at in (0..self.old.len()).rev().filter(|&at| !self.is_taken[at]) {
            waiting.entry(key(&self.old[at])).or_default().push(at);
        }
        for (item, partner) in self.new.iter().zip(&mut self.partners) {
            if partner.is_none()
                && let Some(at) = waiting.get_mut(&key(item)).and_then(Vec::pop)
            {
                *partner = Some(at);
                self.is_taken[at] = true;
            }
        }
    }
}
