//! Tests two pieces of device code for equality.

use std::collections::BTreeSet;

use super::Result;
use super::cubin::Cubin;
use super::data::Digest;
use super::ptx::PtxLexer;
use crate::model::name;

/// A digest of each function and datum, sorted by its readable name, which NVRTC and nvcc agree on.
/// Line tables, module ids and the order of sections do not change it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct CodeFingerprint {
    parts: Vec<(String, Digest)>,
    /// The declared variables again, without their addresses.
    variables: Vec<(String, Digest)>,
}

impl CodeFingerprint {
    /// Builds the fingerprint from the digests that `diff` compares.
    pub fn of_cubin(cubin: &Cubin) -> Result<Self> {
        let image = cubin.image()?;
        let mut parts = Vec::new();
        for body in &image.functions {
            let resources = Digest::of(format!("{:?}", body.function.resources));
            let digest = Digest::of_parts([
                body.code,
                image.register_independent_digest(body),
                resources,
            ]);
            parts.push((name::demangle(&body.function.name), digest));
        }
        let mut variables = Vec::new();
        for datum in &image.data {
            let name = name::stable(&name::demangle(&datum.name)).into_owned();
            if datum.is_variable {
                variables.push((name.clone(), datum.digest));
            }
            parts.push((name, datum.digest_with_address()));
        }
        parts.extend(image.layouts);
        parts.sort_unstable();
        variables.sort_unstable();
        Ok(Self { parts, variables })
    }

    /// Hashes all tokens except the debug information and the PTX version.
    pub fn of_ptx(ptx: &str) -> Self {
        let mut lexer = PtxLexer::new(ptx);
        let mut tokens = String::new();
        while let Some(token) = lexer.next() {
            match token {
                ".loc" | ".file" | ".version" => lexer.skip_line(),
                ".section" => {
                    lexer.find(|&token| token == "{");
                    lexer.skip_block();
                }
                _ => tokens.extend([&*name::stable(token), "\n"]),
            }
        }
        Self::of_opaque(tokens.as_bytes())
    }

    /// Hashes every byte.
    pub fn of_opaque(bytes: &[u8]) -> Self {
        Self {
            parts: vec![(String::new(), Digest::of(bytes))],
            variables: Vec::new(),
        }
    }

    /// Returns the names of the functions and data that differ, or that only one side has.
    pub fn differences<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a str> {
        let ours: BTreeSet<_> = self.parts.iter().collect();
        let theirs = other.parts.iter().collect();
        let differing = ours.symmetric_difference(&theirs);
        differing.map(|(name, _)| name.as_str()).collect()
    }

    /// Returns the digest of the function with this mangled name.
    pub fn of_function(&self, symbol: &str) -> Option<Digest> {
        let wanted = name::demangle(symbol);
        lookup(&self.parts, &wanted).next()
    }

    /// Returns true if a variable that both define differs in size or initial value.
    pub fn has_conflicting_variable(&self, other: &Self) -> bool {
        self.variables.iter().any(|(name, digest)| {
            let same_name: Vec<Digest> = lookup(&other.variables, name).collect();
            !same_name.is_empty() && !same_name.contains(digest)
        })
    }
}

fn lookup<'a>(sorted: &'a [(String, Digest)], wanted: &'a str) -> impl Iterator<Item = Digest> {
    let first = sorted.partition_point(|(name, _)| name.as_str() < wanted);
    let same_name = sorted[first..].iter();
    same_name.map_while(move |(name, digest)| (name == wanted).then_some(*digest))
}
