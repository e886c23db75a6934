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
use crate::model::Linkage;
use crate::model::name;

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
struct Body {
    tokens: Vec<String>,
    /// The functions and variables that it names.
    names: BTreeSet<String>,
}

impl Resolution {
    pub(super) fn differing_copies(&self, prepared: &Prepared) -> Vec<Clash> {
        let texts = Vec::from_iter(self.holders.iter().map(|_| OnceLock::new()));
        let index_of = |holder: &ModuleSymbols| {
            self.holders
                .partition_point(|other| (other.module, other.unit) < (holder.module, holder.unit))
        };
        let text_of = |holder: &ModuleSymbols| {
            texts[index_of(holder)]
                .get_or_init(|| Text::of(prepared, holder))
                .as_ref()
        };
        let compare = |first: &Definition, other: &Definition| {
            by_symbols(first, other).or_else(|| {
                let is_comparable = matches!(first.symbol, Symbol::Function(_))
                    && first.holder.is_lto == other.holder.is_lto;
                let texts =
                    is_comparable.then(|| text_of(first.holder).zip(text_of(other.holder)))??;
                texts
                    .0
                    .differs(texts.1, first.name())?
                    .then_some(Difference::Code)
            })
        };
        let mut clashes = Vec::new();
        for (name, copies) in self.exports() {
            let (first, others) = (&copies[0], &copies[1..]);
            if copies
                .iter()
                .all(|copy| copy.linkage() == Linkage::Weak && copy.holder.is_known())
                && !name.starts_with("__cuda")
            {
                clashes.extend(others.iter().find_map(|other| {
                    Some(Clash {
                        difference: compare(first, other)?,
                        name: name.to_owned(),
                        holders: [index_of(first.holder), index_of(other.holder)],
                    })
                }));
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
            Some(if a.kernel {
                Difference::KernelParameters
            } else {
                Difference::Prototype
            })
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
        let ptx = holder
            .ptx
            .clone()
            .or_else(|| unit.ptx_or_sibling(prepared.module_of(unit)).pop())?;
        let symbols = ptx::symbols(&ptx);
        let bodies = HashMap::from_iter(
            symbols
                .functions
                .into_iter()
                .map(|function| (function.name, function.extent)),
        );
        let variables = symbols.variables.into_iter().map(|variable| variable.name);
        Some(Self {
            defined: bodies.keys().cloned().chain(variables).collect(),
            needed: symbols
                .undefined
                .into_iter()
                .map(|need| need.name)
                .collect(),
            bodies,
            ptx,
        })
    }

    /// `None` if the two cannot be compared.
    fn differs(&self, other: &Self, function: &str) -> Option<bool> {
        let texts = [
            &self.ptx[self.bodies.get(function)?.clone()],
            &other.ptx[other.bodies.get(function)?.clone()],
        ];
        let header = Header::of(&self.ptx);
        if texts[0] == texts[1] || header != Header::of(&other.ptx) || header.is_debug {
            return None;
        }
        let (ours, theirs) = (self.body(texts[0]), other.body(texts[1]));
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
            && modes(texts[0]) == modes(texts[1]);
        is_fair.then(|| ours.tokens != theirs.tokens)
    }

    fn body(&self, text: &str) -> Body {
        let (mut lexer, mut numbers) = (Lexer::new(text), HashMap::new());
        let mut body = Body {
            tokens: Vec::new(),
            names: BTreeSet::new(),
        };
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
                body.tokens
                    .push(format!("#{}", numbers.entry(token).or_insert(next)));
                // A static function or variable is each module's own, and may have been specialized there.
                body.names
                    .extend((is_global && !name::is_made_up(token)).then(|| token.to_owned()));
            } else {
                body.names.extend(is_global.then(|| token.to_owned()));
                body.tokens.push(token.to_owned());
            }
        }
        body
    }
}
