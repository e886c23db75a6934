//! The facts about a link that the rules work from, and the formatting that they share.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::ModuleFacts;
use crate::compile::Compiled;
use crate::format::host::HostSymbol;
use crate::inspect::{EntryRef, Member};
use crate::link::resolve::{Definition, Resolution};
use crate::link::{LinkedCode, Module, Outcome, Plan, Prepared, Reduced, log};
use crate::model::{Arch, Symbols, Version, name};
use crate::toolkit::Toolchain;
use crate::toolkit::linker::{LinkerInput, Reply};

/// Names in messages are shortened to this length, so that a template does not bury the sentence.
const MAX_NAME_LENGTH: usize = 140;

/// The queries that a rule may make once it has found a problem. The engine implements them.
pub(crate) trait Lookup {
    fn toolchain(&self) -> &Toolchain;
    fn hears_standard_error(&self) -> bool;
    fn exists(&self, path: &Path) -> bool;
    /// Returns the canonical path. Like `text_of`, it is empty if there is no such file.
    fn real_path(&self, path: &Path) -> PathBuf;
    fn text_of(&self, path: &Path) -> String;
    fn build_above(&self, source: &Path) -> Option<PathBuf>;
    /// Returns, for each symbol, a file near the inputs that defines it.
    fn providers(&self, plan: &Plan, names: &[&str]) -> Vec<Option<PathBuf>>;
    /// Returns the symbols of the PTX that is in the same fatbin as the linked entry.
    fn sibling_symbols(&self, module: &Module) -> Option<Symbols>;
    fn host_symbols(&self, member: &Member) -> Vec<HostSymbol>;
    /// Returns true if the code in this member's clang offloading section contains the name.
    fn offloads(&self, member: &Member, name: &str) -> bool;
    /// Links this input by itself.
    fn link_alone(
        &self,
        prepared: &Prepared,
        input: &LinkerInput,
        is_lto: bool,
        arch: Arch,
    ) -> Option<Reply>;
    /// Returns true if adding these options changes the linked machine code.
    fn depends_on(
        &self,
        prepared: &Prepared,
        options: &[(&'static str, Vec<String>)],
        product: &LinkedCode,
    ) -> bool;
    /// Returns the fewest units that still log `symptom`, or that still crash the linker if it is
    /// `None`.
    fn reduce(&self, prepared: &Prepared, symptom: Option<&str>) -> Reduced;
    /// Asks the compiler for the types of a function's result and parameters.
    fn type_of(&self, source: &Compiled, function: &str) -> Option<Vec<String>>;
    /// Returns the CUDA release that built the cubin.
    fn release_of(&self, cubin: EntryRef) -> Option<Version>;
}

pub(crate) struct Facts<'a> {
    pub prepared: &'a Prepared,
    pub plan: &'a Plan,
    pub exports: HashMap<&'a str, Vec<Definition<'a>>>,
    /// The linker's reply, or `None` if the linker did not run or did not finish.
    pub reply: Option<&'a Reply>,
    pub product: Option<&'a LinkedCode>,
    /// The units that the linker rejects, each with its reply.
    pub refused: &'a [(usize, Reply)],
    pub log: String,
    pub lookup: &'a dyn Lookup,
    modules: ModuleFacts<'a>,
}

impl<'a> Facts<'a> {
    pub fn new(
        prepared: &'a Prepared,
        outcome: Option<&'a Outcome>,
        refused: &'a [(usize, Reply)],
        resolution: &'a Resolution,
        lookup: &'a dyn Lookup,
    ) -> Self {
        let reply = outcome.and_then(|outcome| outcome.reply.as_ref().ok());
        let plan = &prepared.plan;
        let mut modules =
            ModuleFacts::new(&plan.modules, &prepared.compiled, resolution, plan.arch);
        modules.is_lto = plan.lto;
        if reply.is_some_and(|reply| reply.refusal.is_none()) {
            modules.passing_linker = Some(&plan.linker);
        }
        Self {
            prepared,
            plan,
            exports: resolution.exports(),
            reply,
            product: outcome.and_then(|outcome| outcome.product.as_deref()),
            refused,
            log: reply.map(log::whole).unwrap_or_default(),
            lookup,
            modules,
        }
    }

    /// Returns true if there is no worker process, so errors that nvJitLink prints only to stderr
    /// are lost.
    pub fn may_have_missed_errors(&self) -> bool {
        !self.lookup.hears_standard_error()
    }

    /// Returns the linked definitions of a symbol that other modules can use, in link order.
    pub fn exports_of(&self, name: &str) -> &[Definition<'a>] {
        self.exports.get(name).map_or(&[], Vec::as_slice)
    }
}

impl<'a> std::ops::Deref for Facts<'a> {
    type Target = ModuleFacts<'a>;

    fn deref(&self) -> &Self::Target {
        &self.modules
    }
}

/// Demangles and shortens a symbol for a message.
pub(super) fn readable(symbol: &str) -> String {
    name::shorten(&name::demangle(symbol), MAX_NAME_LENGTH)
}

/// Formats a function for a message, without its parameters.
pub(super) fn short_name(symbol: &str) -> String {
    readable(&name::without_parameters(symbol))
}
