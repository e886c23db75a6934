//! Explains why each remaining call was not inlined by LTO.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};

use super::facts::LinkFacts;
use crate::format::ptx;
use crate::link::resolve::ResolvedModule;
use crate::model::{FunctionSymbol, name};
use crate::source::MentionKind;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct KeptCall {
    pub caller: String,
    /// The callee's symbol, or `None` for an indirect call.
    pub callee: Option<String>,
    pub reason: KeptCallReason,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum KeptCallReason {
    /// The callee is defined in this input or archive member, which has no LTO-IR.
    NonLtoInput(String),
    Noinline,
    Recursive,
    Indirect,
    Runtime,
    /// The reason is unknown, because compiled code keeps no trace of `__noinline__`.
    Optimizer,
}

impl KeptCallReason {
    pub fn slug(&self) -> &'static str {
        match self {
            Self::NonLtoInput(_) => "non-lto-input",
            Self::Noinline => "noinline",
            Self::Recursive => "recursive",
            Self::Indirect => "indirect",
            Self::Runtime => "runtime",
            Self::Optimizer => "optimizer",
        }
    }

    pub fn describe(&self) -> String {
        match self {
            Self::NonLtoInput(input) => {
                let file_name = input.rsplit(std::path::is_separator).next();
                format!("no LTO-IR in {}", file_name.unwrap_or(input))
            }
            Self::Noinline => "declared __noinline__".to_owned(),
            Self::Recursive => "recursive".to_owned(),
            Self::Indirect => "indirect".to_owned(),
            Self::Runtime => "provided by the driver".to_owned(),
            Self::Optimizer => "optimizer's choice".to_owned(),
        }
    }
}

/// Returns the calls that remain in the linked functions after LTO, in PTX order.
pub(crate) fn kept_calls(facts: &LinkFacts) -> Vec<KeptCall> {
    let Some(product) = facts.product else {
        return Vec::new();
    };
    let text = product.ptx.as_deref().unwrap_or_default();
    let functions = ptx::symbols(text).functions;
    let by_name: HashMap<&str, &FunctionSymbol> = functions.iter().map(|f| (&*f.name, f)).collect();
    let kept: HashSet<&str> = product.functions.iter().map(|f| &*f.name).collect();
    let definers = LazyCell::new(|| definers_in_sources(facts));
    let mut reasons: HashMap<&str, KeptCallReason> = HashMap::new();
    let mut calls = Vec::new();
    for function in functions.iter().filter(|f| kept.contains(&*f.name)) {
        let call = |callee, reason| KeptCall {
            caller: function.name.clone(),
            callee,
            reason,
        };
        for callee in &function.callees {
            let reason = reasons
                .entry(callee)
                .or_insert_with(|| reason(facts, callee, &by_name, &definers));
            calls.push(call(Some(callee.clone()), reason.clone()));
        }
        if ptx::has_indirect_call(&text[function.extent.clone()]) {
            calls.push(call(None, KeptCallReason::Indirect));
        }
    }
    calls
}

fn reason(
    facts: &LinkFacts,
    callee: &str,
    optimized: &HashMap<&str, &FunctionSymbol>,
    definers: &Definers,
) -> KeptCallReason {
    if !optimized.contains_key(callee) {
        return match facts.exports_of(callee).iter().find(|d| !d.module.is_lto) {
            Some(definition) => {
                KeptCallReason::NonLtoInput(facts.label(definition.module).to_owned())
            }
            None if name::is_runtime_name(callee) => KeptCallReason::Runtime,
            None => KeptCallReason::Optimizer,
        };
    }
    if reaches_itself(callee, optimized) {
        KeptCallReason::Recursive
    } else if is_declared_noinline(facts, callee, definers) {
        KeptCallReason::Noinline
    } else {
        KeptCallReason::Optimizer
    }
}

fn reaches_itself(start: &str, functions: &HashMap<&str, &FunctionSymbol>) -> bool {
    let mut seen = HashSet::new();
    let mut pending = vec![start];
    while let Some(name) = pending.pop() {
        if let Some(function) = functions.get(name) {
            let callees = function.callees.iter().map(String::as_str);
            pending.extend(callees.filter(|callee| seen.insert(*callee)));
        }
    }
    seen.contains(start)
}

/// The sources that define each function. The key is the demangled name, because LTO renames static
/// functions.
type Definers<'a> = HashMap<String, Vec<&'a ResolvedModule>>;

fn definers_in_sources<'a>(facts: &LinkFacts<'a>) -> Definers<'a> {
    let mut definers = Definers::new();
    for module in facts.linked().filter(|m| facts.input(m).is_source()) {
        for name in module.function_names() {
            definers
                .entry(name::demangle(name))
                .or_default()
                .push(module);
        }
    }
    definers
}

/// Returns true if a source defines the callee, and marks every overload of it as `__noinline__`.
fn is_declared_noinline(facts: &LinkFacts, callee: &str, definers: &Definers) -> bool {
    let mut definers = definers.get(&name::demangle(callee)).into_iter().flatten();
    definers.any(|definer| {
        let mut definitions = 0;
        let mut noinline = 0;
        for mention in facts.mentions(definer, callee) {
            let is_marked = mention.has(&["__noinline__", "noinline"]);
            definitions += usize::from(mention.role == MentionKind::Definition);
            noinline += usize::from(mention.role != MentionKind::Use && is_marked);
        }
        definitions > 0 && noinline >= definitions
    })
}
