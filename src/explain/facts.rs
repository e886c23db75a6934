//! Everything that the rules may go by, with the phrases that they share.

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

/// Names in messages are cut to this, so that a template does not bury the sentence.
const LONGEST_NAME: usize = 140;

/// What a rule may ask about the world, once it has found a fault. The engine answers.
pub(crate) trait Lookup {
    fn toolchain(&self) -> &Toolchain;
    fn hears_standard_error(&self) -> bool;
    fn exists(&self, path: &Path) -> bool;
    /// Empty, like the next, if there is no such file.
    fn real_path(&self, path: &Path) -> PathBuf;
    fn text_of(&self, path: &Path) -> String;
    fn build_above(&self, source: &Path) -> Option<PathBuf>;
    /// For each name, a file near the link that defines it.
    fn providers(&self, plan: &Plan, names: &[&str]) -> Vec<Option<PathBuf>>;
    /// Those of the PTX beside the entry that is linked.
    fn sibling_symbols(&self, module: &Module) -> Option<Symbols>;
    fn host_symbols(&self, member: &Member) -> Vec<HostSymbol>;
    /// Whether clang's offloaded code in this member has the name.
    fn offloads(&self, member: &Member, name: &str) -> bool;
    /// The linker's answer to this input by itself.
    fn link_alone(
        &self,
        prepared: &Prepared,
        input: &LinkerInput,
        is_lto: bool,
        arch: Arch,
    ) -> Option<Reply>;
    /// Whether the link gives other machine code with these options.
    fn depends_on(
        &self,
        prepared: &Prepared,
        options: &[(&'static str, Vec<String>)],
        product: &LinkedCode,
    ) -> bool;
    /// The fewest units that still give this line, or with none that still crash the linker.
    fn reduce(&self, prepared: &Prepared, symptom: Option<&str>) -> Reduced;
    /// The compiler's word on the types of a function's result and parameters.
    fn type_of(&self, source: &Compiled, function: &str) -> Option<Vec<String>>;
    /// The CUDA release that made it.
    fn release_of(&self, cubin: EntryRef) -> Option<Version>;
}

pub(crate) struct Facts<'a> {
    pub prepared: &'a Prepared,
    pub plan: &'a Plan,
    pub exports: HashMap<&'a str, Vec<Definition<'a>>>,
    /// `None` if the link was not tried, or the linker gave no answer.
    pub reply: Option<&'a Reply>,
    pub product: Option<&'a LinkedCode>,
    /// The units that the linker will not read, each with its answer.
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

    /// Without a worker, what nvJitLink says only on standard error does not reach us.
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

/// A name for a message.
pub(super) fn readable(symbol: &str) -> String {
    name::shorten(&name::demangle(symbol), LONGEST_NAME)
}

/// Formats a function for a message, without its parameters.
pub(super) fn short_name(symbol: &str) -> String {
    readable(&name::without_parameters(symbol))
}
