//! Everything that the rules may go by, with the phrases that they share.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::compile::Compiled;
use crate::format::host::HostSymbol;
use crate::format::ptx;
use crate::inspect::{EntryRef, Member};
use crate::link::Reduced;
use crate::link::resolve::{Definition, ModuleSymbols, Resolution};
use crate::link::{LinkedCode, Module, Outcome, Plan, Prepared, log};
use crate::model::Arch;
use crate::model::Function;
use crate::model::{Diagnostic, FileKind, Location, Symbols, Version, name, text};
use crate::source::{self, Mention, MentionKind, ScannedSource};
use crate::toolkit::Toolchain;
use crate::toolkit::linker::LinkerInput;
use crate::toolkit::linker::Reply;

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
    pub resolution: &'a Resolution,
    pub exports: HashMap<&'a str, Vec<Definition<'a>>>,
    /// `None` if the link was not tried, or the linker gave no answer.
    pub reply: Option<&'a Reply>,
    pub product: Option<&'a LinkedCode>,
    /// The units that the linker will not read, each with its answer.
    pub refused: &'a [(usize, Reply)],
    pub log: String,
    pub lookup: &'a dyn Lookup,
    /// The scans of each module's source and headers, made on first use.
    scans: Vec<OnceCell<Vec<ScannedSource>>>,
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
        Self {
            prepared,
            plan: &prepared.plan,
            resolution,
            exports: resolution.exports(),
            reply,
            product: outcome.and_then(|outcome| outcome.product.as_deref()),
            refused,
            log: reply.map(log::whole).unwrap_or_default(),
            lookup,
            scans: prepared
                .plan
                .modules
                .iter()
                .map(|_| OnceCell::new())
                .collect(),
        }
    }

    pub fn module(&self, holder: &ModuleSymbols) -> &'a Module {
        &self.plan.modules[holder.module]
    }

    pub fn label(&self, holder: &ModuleSymbols) -> &'a str {
        &self.module(holder).label
    }

    pub fn path(&self, holder: &ModuleSymbols) -> &'a Path {
        &self.module(holder).file.path
    }

    /// `a.o, b.o and c.o`, each once.
    pub fn labels<'b>(&self, holders: impl IntoIterator<Item = &'b ModuleSymbols>) -> String {
        let mut labels: Vec<&str> = holders
            .into_iter()
            .map(|holder| self.label(holder))
            .collect();
        labels.dedup();
        text::list(labels, 3)
    }

    pub fn source(&self, holder: &ModuleSymbols) -> Option<&'a Compiled> {
        self.prepared.compiled_from(self.module(holder))
    }

    /// The first input of the link that has this function.
    pub fn home_of(&self, function: &str) -> Option<&'a ModuleSymbols> {
        self.resolution
            .linked()
            .find(|holder| holder.symbols.functions.iter().any(|f| f.name == function))
    }

    /// The functions whose PTX has this text.
    pub fn functions_with<'b>(&self, holder: &'b ModuleSymbols, wanted: &str) -> Vec<&'b Function> {
        let text = holder.ptx.as_deref().unwrap_or_default();
        let has_it = |function: &&Function| {
            text.get(function.extent.clone())
                .is_some_and(|body| ptx::find(body, wanted).is_some())
        };
        holder.symbols.functions.iter().filter(has_it).collect()
    }

    /// The first line of a source, its headers or a PTX file that has this text outside a comment.
    pub fn line_with(&self, holder: &ModuleSymbols, wanted: &str) -> Option<Location> {
        let own = holder
            .ptx
            .as_deref()
            .filter(|_| self.module(holder).file.kind == FileKind::Ptx);
        if let Some(text) = own {
            let at = ptx::find(text, wanted)?;
            return Some(Location::at(self.path(holder), text, at));
        }
        self.source(holder)?
            .texts()
            .find_map(|(path, text)| Some(Location::at(path, text, source::find(text, wanted)?)))
    }

    /// `, and rebuild x.o`; nothing for a source, which links again by itself.
    pub fn then_rebuild(&self, holder: &ModuleSymbols) -> String {
        match self.module(holder).is_source() {
            true => String::new(),
            false => format!(", and rebuild {}", self.label(holder)),
        }
    }

    /// Where a source and its headers have this symbol's identifier.
    pub(super) fn mentions(&self, holder: &ModuleSymbols, symbol: &str) -> Vec<Mention> {
        let Some(compiled) = self.source(holder) else {
            return Vec::new();
        };
        let identifier = name::identifier(symbol);
        let mut mentions = Vec::new();
        for (index, (path, text)) in compiled.texts().enumerate() {
            if text.contains(&*identifier) {
                let scans = self.scans[holder.module].get_or_init(|| compiled.scan());
                mentions.extend(scans[index].mentions(path, text, &identifier));
            }
        }
        mentions
    }

    /// The line that has the symbol in this role, or failing that in any, of a source or a PTX file.
    pub(super) fn line_of(
        &self,
        holder: &ModuleSymbols,
        symbol: &str,
        role: MentionKind,
    ) -> Option<Location> {
        if self.module(holder).file.kind == FileKind::Ptx {
            let text = self.prepared.units[holder.unit?].ptx.first()?;
            let mut tokens = ptx::Lexer::new(text);
            tokens.find(|&token| token == symbol)?;
            let at = tokens.position() - symbol.len();
            return Some(Location::at(self.path(holder), text, at));
        }
        let mentions = self.mentions(holder, symbol).into_iter();
        mentions
            .min_by_key(|mention| mention.role != role)
            .map(|mention| mention.location)
    }

    /// Without a worker, what nvJitLink says only on standard error does not reach us.
    pub fn may_have_missed_errors(&self) -> bool {
        !self.lookup.hears_standard_error()
    }

    /// Whether the linker's return code was zero.
    pub fn linker_passed(&self) -> bool {
        self.reply.is_some_and(|reply| reply.refusal.is_none())
    }

    /// Points a diagnostic at a symbol in an input, and owns up if we are stricter than the linker.
    pub(super) fn pin(
        &self,
        mut diagnostic: Diagnostic,
        holder: &ModuleSymbols,
        symbol: &str,
        role: MentionKind,
    ) -> Diagnostic {
        diagnostic.location = diagnostic
            .location
            .or_else(|| self.line_of(holder, symbol, role));
        diagnostic.symbols.push(symbol.to_owned());
        if diagnostic.is_error() && self.linker_passed() {
            let linker = &self.plan.linker;
            let note = format!(
                "{linker} itself returns success for this link, and would have let it pass"
            );
            diagnostic = diagnostic.note(note);
        }
        diagnostic.about(self.path(holder))
    }
}

/// A name for a message.
pub(super) fn readable(symbol: &str) -> String {
    name::shorten(&name::demangle(symbol), LONGEST_NAME)
}
