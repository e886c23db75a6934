//! Finds copies of an inline function, template or inline variable that differ.
//!
//! The same source compiles differently for another target, compiler or math mode, or if only one
//! input can see a callee. So copies are compared only if all of those agree. Machine code is never
//! compared, because it also varies with register limits.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::{
    CopyDifference, CopyMismatch, ResolvedModule, SymbolDefinition, SymbolRef, SymbolResolution,
};
use crate::format::ptx::{self, PtxHeader, PtxLexer};
use crate::link::PreparedLink;
use crate::model::{Linkage, name};

/// The traces that `--use_fast_math` and `-fmad=false` leave in opcodes.
const MATH_MODES: [&str; 5] = [".ftz", ".approx", ".full", "mul.rn", "add.rn"];

/// A module's PTX, with the byte range of each function.
struct ModulePtx {
    ptx: Arc<str>,
    bodies: HashMap<String, Range<usize>>,
    defined: HashSet<String>,
    needed: HashSet<String>,
}

/// A function's tokens, without the names and numbers that vary from module to module.
#[derive(Default)]
struct FunctionTokens {
    tokens: Vec<String>,
    /// The functions and variables that it refers to.
    names: BTreeSet<String>,
}

impl SymbolResolution {
    pub(super) fn differing_copies(&self, prepared: &PreparedLink) -> Vec<CopyMismatch> {
        let modules = &self.modules;
        let texts: Vec<_> = modules.iter().map(|_| OnceLock::new()).collect();
        let order = |module: &ResolvedModule| (module.index, module.unit);
        let index_of = |module| modules.partition_point(|other| order(other) < order(module));
        let text_of = |module| {
            let cell = &texts[index_of(module)];
            cell.get_or_init(|| ModulePtx::of(prepared, module))
                .as_ref()
        };
        let mut clashes = Vec::new();
        for (name, copies) in self.exports() {
            let is_weak =
                |c: &SymbolDefinition| c.linkage() == Linkage::Weak && c.module.is_known();
            if !copies.iter().all(is_weak) || name.starts_with("__cuda") {
                continue;
            }
            let first = &copies[0];
            for other in &copies[1..] {
                let difference = by_symbols(first, other).or_else(|| {
                    let is_function = matches!(first.symbol, SymbolRef::Function(_));
                    if !is_function || first.module.is_lto != other.module.is_lto {
                        return None;
                    }
                    let differs = text_of(first.module)?.differs(text_of(other.module)?, name)?;
                    differs.then_some(CopyDifference::Code)
                });
                if let Some(difference) = difference {
                    clashes.push(CopyMismatch {
                        difference,
                        name: name.to_owned(),
                        modules: [index_of(first.module), index_of(other.module)],
                    });
                    break;
                }
            }
        }
        clashes.sort_by(|a, b| {
            (a.modules, a.difference, &a.name).cmp(&(b.modules, b.difference, &b.name))
        });
        clashes
    }
}

fn by_symbols(first: &SymbolDefinition, other: &SymbolDefinition) -> Option<CopyDifference> {
    fn differ<T: PartialEq>(a: &Option<T>, b: &Option<T>) -> bool {
        a.is_some() && b.is_some() && a != b
    }
    match (first.symbol, other.symbol) {
        (SymbolRef::Function(a), SymbolRef::Function(b)) if differ(&a.prototype, &b.prototype) => {
            match a.kernel {
                true => Some(CopyDifference::KernelParameters),
                false => Some(CopyDifference::Prototype),
            }
        }
        (SymbolRef::Variable(a), SymbolRef::Variable(b)) if a.size != b.size => {
            Some(CopyDifference::Size)
        }
        (SymbolRef::Variable(a), SymbolRef::Variable(b)) if differ(&a.initial, &b.initial) => {
            Some(CopyDifference::Value)
        }
        _ => None,
    }
}

impl ModulePtx {
    fn of(prepared: &PreparedLink, module: &ResolvedModule) -> Option<Self> {
        let unit = &prepared.units[module.unit?];
        let from_unit = || unit.ptx_or_sibling(prepared.module_of(unit)).pop();
        let ptx = module.ptx.clone().or_else(from_unit)?;
        let symbols = ptx::symbols(&ptx);
        let functions = symbols.functions.into_iter();
        let bodies: HashMap<_, _> = functions.map(|f| (f.name, f.extent)).collect();
        let variables = symbols.variables.into_iter().map(|variable| variable.name);
        let needed = symbols.undefined.into_iter().map(|need| need.name);
        Some(Self {
            defined: bodies.keys().cloned().chain(variables).collect(),
            needed: needed.collect(),
            bodies,
            ptx,
        })
    }

    /// Returns whether the two copies of `function` differ, or `None` if they cannot be compared.
    fn differs(&self, other: &Self, function: &str) -> Option<bool> {
        let our_text = &self.ptx[self.bodies.get(function)?.clone()];
        let their_text = &other.ptx[other.bodies.get(function)?.clone()];
        let header = PtxHeader::of(&self.ptx);
        if our_text == their_text || header != PtxHeader::of(&other.ptx) || header.is_debug {
            return None;
        }
        let ours = self.body(our_text);
        let theirs = other.body(their_text);
        // One copy may have inlined or folded a symbol that the other refers to.
        let is_seen_alike = |name: &String| {
            let is_in_both = ours.names.contains(name) && theirs.names.contains(name);
            match (self.defined.contains(name), other.defined.contains(name)) {
                (false, false) => true,
                (true, true) => is_in_both,
                _ => false,
            }
        };
        let modes = |text: &str| MATH_MODES.map(|mode| text.contains(mode));
        let is_fair = ours.names.union(&theirs.names).all(is_seen_alike)
            && modes(our_text) == modes(their_text);
        is_fair.then(|| ours.tokens != theirs.tokens)
    }

    fn body(&self, text: &str) -> FunctionTokens {
        let mut lexer = PtxLexer::new(text);
        let mut numbers = HashMap::new();
        let mut body = FunctionTokens::default();
        while let Some(token) = lexer.next() {
            let is_global = self.defined.contains(token) || self.needed.contains(token);
            let is_private = token.contains('$') || name::stable(token) != token;
            let is_numbered = token.starts_with(['%', '_'])
                && token.ends_with(|last: char| last.is_ascii_digit())
                || token.starts_with("prototype_");
            if matches!(token, ".loc" | ".reg") {
                lexer.skip_line();
            } else if is_private || (is_numbered && !is_global) {
                let next = numbers.len();
                let number = numbers.entry(token).or_insert(next);
                body.tokens.push(format!("#{number}"));
                // Each module has its own copy of a static symbol, and may have specialized it.
                if is_global && !name::is_compiler_generated(token) {
                    body.names.insert(token.to_owned());
                }
            } else {
                if is_global {
                    body.names.insert(token.to_owned());
                }
                body.tokens.push(token.to_owned());
            }
        }
        body
    }
}
