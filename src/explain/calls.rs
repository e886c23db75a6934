//! Why each call is still a call after LTO.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};

use super::facts::Facts;
use crate::format::ptx;
use crate::link::resolve::ModuleSymbols;

use crate::model::{Function, name};
use crate::source::MentionKind;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct KeptCall {
    pub caller: String,
    /// `None` for a call through a pointer.
    pub callee: Option<String>,
    pub reason: Reason,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Reason {
    /// With the input or member that defines the callee.
    NonLtoInput(String),
    Noinline,
    Recursive,
    Indirect,
    Runtime,
    /// We cannot know: compiled code keeps no trace of `__noinline__`.
    Optimizer,
}

impl Reason {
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

    pub fn in_words(&self) -> String {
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

/// The calls in the optimized functions that the link kept, in the order of the PTX.
pub(crate) fn kept_calls(facts: &Facts) -> Vec<KeptCall> {
    let Some(product) = facts.product else {
        return Vec::new();
    };
    let text = product.ptx.as_deref().unwrap_or_default();
    let functions = ptx::symbols(text).functions;
    let by_name: HashMap<&str, &Function> = functions.iter().map(|f| (&*f.name, f)).collect();
    let kept: HashSet<&str> = product.functions.iter().map(|f| &*f.name).collect();
    let homes = LazyCell::new(|| homes_in_sources(facts));
    let mut reasons: HashMap<&str, Reason> = HashMap::new();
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
                .or_insert_with(|| reason(facts, callee, &by_name, &homes));
            calls.push(call(Some(callee.clone()), reason.clone()));
        }
        if ptx::has_indirect_call(&text[function.extent.clone()]) {
            calls.push(call(None, Reason::Indirect));
        }
    }
    calls
}

fn reason(
    facts: &Facts,
    callee: &str,
    optimized: &HashMap<&str, &Function>,
    homes: &Homes,
) -> Reason {
    if !optimized.contains_key(callee) {
        return match facts.exports_of(callee).iter().find(|d| !d.holder.is_lto) {
            Some(definition) => Reason::NonLtoInput(facts.label(definition.holder).to_owned()),
            None if name::is_runtime_name(callee) => Reason::Runtime,
            None => Reason::Optimizer,
        };
    }
    if reaches_itself(callee, optimized) {
        Reason::Recursive
    } else if is_declared_noinline(facts, callee, homes) {
        Reason::Noinline
    } else {
        Reason::Optimizer
    }
}

fn reaches_itself(start: &str, functions: &HashMap<&str, &Function>) -> bool {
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

/// The sources that define each function, by its readable name: LTO renames a static one.
type Homes<'a> = HashMap<String, Vec<&'a ModuleSymbols>>;

fn homes_in_sources<'a>(facts: &Facts<'a>) -> Homes<'a> {
    let mut homes = Homes::new();
    for holder in facts.linked().filter(|m| facts.module(m).is_source()) {
        for name in holder.function_names() {
            homes.entry(name::demangle(name)).or_default().push(holder);
        }
    }
    homes
}

/// Only a source that has this very function counts, and only if all its overloads there agree.
fn is_declared_noinline(facts: &Facts, callee: &str, homes: &Homes) -> bool {
    let mut homes = homes.get(&name::demangle(callee)).into_iter().flatten();
    homes.any(|home| {
        let mut definitions = 0;
        let mut noinline = 0;
        for mention in facts.mentions(home, callee) {
            let is_marked = mention.has(&["__noinline__", "noinline"]);
            definitions += usize::from(mention.role == MentionKind::Definition);
            noinline += usize::from(mention.role != MentionKind::Use && is_marked);
        }
        definitions > 0 && noinline >= definitions
    })
}
