//! The initial values of PTX variables, as lines to compare with the functions that use them.

use std::collections::{BTreeSet, HashMap};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

const VALUES_PER_LINE: usize = 8;
/// A longer table is compared by its hash, since every function that uses it gets a copy.
const LONGEST_SHOWN: usize = 16 << 10;

pub(super) struct Initializers<'a>(HashMap<&'a str, Vec<String>>);

impl<'a> Initializers<'a> {
    pub fn of(ptx: &'a str) -> Self {
        let declarations = ptx
            .lines()
            .filter(|line| line.trim_start().starts_with('.'));
        let initialized = declarations.filter_map(|line| {
            let (head, values) = line.split_once('=')?;
            let name = head.split('[').next()?.split_whitespace().last()?;
            Some((name, lines(name, values.trim_matches([' ', '{', '}', ';']))))
        });
        Self(initialized.collect())
    }

    pub fn used_by(&self, function: &str) -> Vec<String> {
        let words = function.split(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '$');
        let mut seen = BTreeSet::new();
        let used = words.filter_map(|word| self.0.get(word).filter(|_| seen.insert(word)));
        used.flatten().cloned().collect()
    }
}

fn lines(name: &str, values: &str) -> Vec<String> {
    if values.len() > LONGEST_SHOWN {
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(values);
        return vec![format!("{name} = a large table with the hash {hash:016x}")];
    }
    let values: Vec<&str> = values.split(',').map(str::trim).collect();
    let line = |(row, chunk): (usize, &[&str])| {
        format!("{name}[{}] = {}", row * VALUES_PER_LINE, chunk.join(", "))
    };
    values
        .chunks(VALUES_PER_LINE)
        .enumerate()
        .map(line)
        .collect()
}
