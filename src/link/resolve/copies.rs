//! Copies of one inline function, template or inline variable that are not the same.
//!
//! Equal source gives other code for another target, compiler or math mode, and where one input can
//! see into a callee that the other cannot. So only copies that agree in all of that are compared.
//! Machine code is never compared: it also varies with register limits.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::{Clash, Definition, Difference, ModuleSymbols, Resolution, Symbol};
use crate::format::ptx::{self, Header, Lexer};
use crate::link::Prepared;
use crate::model::{Linkage, name};

/// What `--use_fast_math` and `-fmad=false` leave in an opcode.
const MATH_MODES: [&str; 5] = [".ftz", ".approx", ".full", "mul.rn", "add.rn"];

/// A module's PTX, with the place of each function.
struct Text {
    ptx: Arc<str>,
    bodies: HashMap<String, Range<usize>>,
    defined: HashSet<String>,
    needed: HashSet<String>,
}

/// A function's text without what varies from module to module.
#[derive(Default)]
struct Body {
    tokens: Vec<String>,
    /// The functions and variables that it names.
    names: BTreeSet<String>,
}

impl Resolution {
    pub(super) fn differing_copies(&self, prepared: &Prepared) -> Vec<Clash> {
        let holders = &self.holders;
        let texts: Vec<_> = holders.iter().map(|_| OnceLock::new()).collect();
        let order = |holder: &ModuleSymbols| (holder.module, holder.unit);
        let index_of = |holder| holders.partition_point(|other| order(other) < order(holder));
        let text_of = |holder| {
            let cell = &texts[index_of(holder)];
            cell.get_or_init(|| Text::of(prepared, holder)).as_ref()
        };
        let mut clashes = Vec::new();
        for (name, copies) in self.exports() {
            let is_weak = |c: &Definition| c.linkage() == Linkage::Weak && c.holder.is_known();
            if !copies.iter().all(is_weak) || name.starts_with("__cuda") {
                continue;
            }
            let first = &copies[0];
            for other in &copies[1..] {
                let difference = by_symbols(first, other).or_else(|| {
                    let is_function = matches!(first.symbol, Symbol::Function(_));
                    if !is_function || first.holder.is_lto != other.holder.is_lto {
                        return None;
                    }
                    let differs = text_of(first.holder)?.differs(text_of(other.holder)?, name)?;
                    differs.then_some(Difference::Code)
                });
                if let Some(difference) = difference {
                    clashes.push(Clash {
                        difference,
                        name: name.to_owned(),
                        holders: [index_of(first.holder), index_of(other.holder)],
                    });
                    break;
                }
            }
        }
        clashes.sort_by(|a, b| {
            (a.holders, a.difference, &a.name).cmp(&(b.holders, b.difference, &b.name))
        });
        clashes
    }
}

fn by_symbols(first: &Definition, other: &Definition) -> Option<Difference> {
    fn differ<T: PartialEq>(a: &Option<T>, b: &Option<T>) -> bool {
        a.is_some() && b.is_some() && a != b
    }
    match (first.symbol, other.symbol) {
        (Symbol::Function(a), Symbol::Function(b)) if differ(&a.prototype, &b.prototype) => {
            match a.kernel {
                true => Some(Difference::KernelParameters),
                false => Some(Difference::Prototype),
            }
        }
        (Symbol::Variable(a), Symbol::Variable(b)) if a.size != b.size => Some(Difference::Size),
        (Symbol::Variable(a), Symbol::Variable(b)) if differ(&a.initial, &b.initial) => {
            Some(Difference::Value)
        }
        _ => None,
    }
}

impl Text {
    fn of(prepared: &Prepared, holder: &ModuleSymbols) -> Option<Self> {
        let unit = &prepared.units[holder.unit?];
        let from_unit = || unit.ptx_or_sibling(prepared.module_of(unit)).pop();
        let ptx = holder.ptx.clone().or_else(from_unit)?;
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

    /// `None` if the two cannot be compared.
    fn differs(&self, other: &Self, function: &str) -> Option<bool> {
        let our_text = &self.ptx[self.bodies.get(function)?.clone()];
        let their_text = &other.ptx[other.bodies.get(function)?.clone()];
        let header = Header::of(&self.ptx);
        if our_text == their_text || header != Header::of(&other.ptx) || header.is_debug {
            return None;
        }
        let ours = self.body(our_text);
        let theirs = other.body(their_text);
        // What one names, the other may have inlined or folded.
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

    fn body(&self, text: &str) -> Body {
        let mut lexer = Lexer::new(text);
        let mut numbers = HashMap::new();
        let mut body = Body::default();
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
                // A static function or variable is each module's own, and may have been specialized there.
                if is_global && !name::is_made_up(token) {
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
