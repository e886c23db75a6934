//! The facts about a link that the rules work from, and the formatting that they share.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::ModuleFacts;
use crate::compile::CompiledSource;
use crate::format::host::HostSymbol;
use crate::inspect::{EntryRef, FileMember};
use crate::link::resolve::{SymbolDefinition, SymbolResolution};
use crate::link::{
    InputModule, LinkOutcome, LinkPlan, LinkedCode, PreparedLink, ReducedInputs, log,
};
use crate::model::{Arch, CodeSymbols, Version, name};
use crate::project::InputOrigin;
use crate::toolkit::Toolchain;
use crate::toolkit::linker::{LinkerInput, LinkerReply};

/// Names in messages are shortened to this length, so that a template does not bury the sentence.
pub(super) const MAX_NAME_LENGTH: usize = 140;

/// The queries that a rule may make once it has found a problem. The engine implements them.
pub(crate) trait RuleLookup {
    fn toolchain(&self) -> &Toolchain;
    fn captures_stderr(&self) -> bool;
    fn exists(&self, path: &Path) -> bool;
    /// Returns the canonical path. Like `text_of`, it is empty if there is no such file.
    fn real_path(&self, path: &Path) -> PathBuf;
    fn text_of(&self, path: &Path) -> String;
    fn build_above(&self, source: &Path) -> Option<PathBuf>;
    /// Returns, for each symbol, a file near the inputs that defines it.
    fn providers(&self, plan: &LinkPlan, names: &[&str]) -> Vec<Option<PathBuf>>;
    /// Returns the symbols of the PTX that is in the same fatbin as the linked entry.
    fn sibling_symbols(&self, module: &InputModule) -> Option<CodeSymbols>;
    fn host_symbols(&self, member: &FileMember) -> Vec<HostSymbol>;
    /// Returns true if the code in this member's clang offloading section contains the name.
    fn offloads(&self, member: &FileMember, name: &str) -> bool;
    /// Returns true if this member's device code is inside the intermediate code of GCC's `-flto`.
    fn is_hidden_by_host_lto(&self, member: &FileMember) -> bool;
    /// Links this input by itself.
    fn link_alone(
        &self,
        prepared: &PreparedLink,
        input: &LinkerInput,
        is_lto: bool,
        arch: Arch,
    ) -> Option<LinkerReply>;
    /// Returns true if adding these options changes the linked machine code.
    fn depends_on(
        &self,
        prepared: &PreparedLink,
        options: &[(&'static str, Vec<String>)],
        product: &LinkedCode,
    ) -> bool;
    /// Returns the fewest units that still log `symptom`, or that still crash the linker if it is
    /// `None`.
    fn reduce(&self, prepared: &PreparedLink, symptom: Option<&str>) -> ReducedInputs;
    /// Asks the compiler for the types of a function's result and parameters.
    fn type_of(&self, source: &CompiledSource, function: &str) -> Option<Vec<String>>;
    /// Returns the CUDA release that built the cubin.
    fn release_of(&self, cubin: EntryRef) -> Option<Version>;
}

pub(crate) struct LinkFacts<'a> {
    pub prepared: &'a PreparedLink,
    pub plan: &'a LinkPlan,
    pub exports: HashMap<&'a str, Vec<SymbolDefinition<'a>>>,
    /// The linker's reply, or `None` if the linker did not run or did not finish.
    pub reply: Option<&'a LinkerReply>,
    pub product: Option<&'a LinkedCode>,
    /// The units that the linker rejects, each with its reply.
    pub refused: &'a [(usize, LinkerReply)],
    pub log: String,
    pub lookup: &'a dyn RuleLookup,
    modules: ModuleFacts<'a>,
}

impl<'a> LinkFacts<'a> {
    pub fn new(
        prepared: &'a PreparedLink,
        outcome: Option<&'a LinkOutcome>,
        refused: &'a [(usize, LinkerReply)],
        resolution: &'a SymbolResolution,
        lookup: &'a dyn RuleLookup,
    ) -> Self {
        let reply = outcome.and_then(|outcome| outcome.reply.as_ref().ok());
        let plan = &prepared.plan;
        let mut modules =
            ModuleFacts::new(&plan.modules, &prepared.compiled, resolution, plan.arch);
        modules.is_lto = plan.lto;
        if reply.is_some_and(|reply| reply.failed_call.is_none()) {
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
        !self.lookup.captures_stderr()
    }

    /// Returns the source and the target behind a module, if it is from a build.
    pub fn origin_of(&self, module: &InputModule) -> Option<&'a InputOrigin> {
        let path = &module.file.path;
        let member = module.member().and_then(|member| member.name.as_deref());
        let mut origins = self.plan.set.device_link.as_ref()?.origins.iter();
        origins.find(|origin| {
            let object = origin.object.as_deref();
            let is_member = |name: &str| {
                object.is_some_and(|own| own.file_name() == Path::new(name).file_name())
            };
            origin.source == *path
                || object == Some(path)
                || (origin.file == *path && member.is_none_or(is_member))
        })
    }

    /// Returns the linked definitions of a symbol that other modules can use, in link order.
    pub fn exports_of(&self, name: &str) -> &[SymbolDefinition<'a>] {
        self.exports.get(name).map_or(&[], Vec::as_slice)
    }
}

impl<'a> std::ops::Deref for LinkFacts<'a> {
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
