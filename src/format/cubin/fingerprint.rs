//! Compares the code of two cubins, ignoring their line tables and the order of their sections.

use std::collections::BTreeSet;

use super::Cubin;
use crate::format::Result;
use crate::format::data::Digest;
use crate::model::name;

/// A hash of each function and data item, keyed by its demangled name, on which NVRTC and nvcc
/// agree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Fingerprint(Vec<(String, Digest)>);

impl Cubin<'_> {
    pub fn fingerprint(&self) -> Result<Fingerprint> {
        let image = self.image()?;
        let mut parts = Vec::new();
        for body in &image.functions {
            let resources = Digest::of(format!("{:?}", body.function.resources));
            parts.push((
                name::demangle(&body.function.name),
                Digest::of_parts([body.code, body.relocations, resources]),
            ));
        }
        for datum in &image.data {
            parts.push((
                name::stable(&name::demangle(&datum.name)).into_owned(),
                datum.digest,
            ));
        }
        parts.sort_unstable();
        Ok(Fingerprint(parts))
    }
}

impl Fingerprint {
    /// Returns the names of the functions and the data that differ, or that only one cubin has.
    pub fn differences<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a str> {
        let (own, others) = (BTreeSet::from_iter(&self.0), BTreeSet::from_iter(&other.0));
        own.symmetric_difference(&others)
            .map(|(name, _)| name.as_str())
            .collect()
    }

    /// Returns the hash of the function with this mangled name.
    pub fn of_function(&self, symbol: &str) -> Option<Digest> {
        let wanted = name::demangle(symbol);
        let place = self.0.partition_point(|(name, _)| *name < wanted);
        self.0
            .get(place)
            .filter(|(name, _)| *name == wanted)
            .map(|(_, hash)| *hash)
    }
}
