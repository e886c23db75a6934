//! What is known of each compiled module, whether or not it is linked.

use std::cell::OnceCell;
use std::path::Path;
use std::sync::Arc;

use crate::compile::Compiled;
use crate::format::ptx;
use crate::link::Module;
use crate::link::resolve::{ModuleSymbols, Resolution};
use crate::model::{Arch, Diagnostic, FileKind, Function, Location, name, text};
use crate::source::{self, Mention, MentionKind, ScannedSource};
use crate::toolkit::LinkerLibrary;

pub(crate) struct ModuleFacts<'a> {
    modules: &'a [Module],
    pub sources: &'a [Compiled],
    pub resolution: &'a Resolution,
    pub arch: Arch,
    pub is_lto: bool,
    /// The linker, if there was a link and it returned success.
    pub passing_linker: Option<&'a LinkerLibrary>,
    /// The scans of each module's source and headers, made on first use.
    scans: Vec<OnceCell<Vec<ScannedSource>>>,
}

impl<'a> ModuleFacts<'a> {
    pub fn new(
        modules: &'a [Module],
        sources: &'a [Compiled],
        resolution: &'a Resolution,
        arch: Arch,
    ) -> Self {
        Self {
            modules,
            sources,
            resolution,
            arch,
            is_lto: false,
            passing_linker: None,
            scans: modules.iter().map(|_| OnceCell::new()).collect(),
        }
    }

    pub fn linked(&self) -> impl Iterator<Item = &'a ModuleSymbols> {
        self.resolution.linked()
    }

    pub fn module(&self, holder: &ModuleSymbols) -> &'a Module {
        &self.modules[holder.module]
    }

    pub fn label(&self, holder: &ModuleSymbols) -> &'a str {
        &self.module(holder).label
    }

    pub fn path(&self, holder: &ModuleSymbols) -> &'a Path {
        &self.module(holder).file.path
    }

    /// `a.o, b.o and c.o`, each once.
    pub fn labels<'b>(&self, holders: impl IntoIterator<Item = &'b ModuleSymbols>) -> String {
        let mut labels: Vec<&str> = holders.into_iter().map(|m| self.label(m)).collect();
        labels.dedup();
        text::list(labels, 3)
    }

    pub fn source(&self, holder: &ModuleSymbols) -> Option<&'a Compiled> {
        let module = self.module(holder);
        let mut sources = self.sources.iter().filter(|_| module.is_source());
        sources.find(|source| Arc::ptr_eq(&source.file, &module.file))
    }

    /// The first input of the link that has this function.
    pub fn home_of(&self, function: &str) -> Option<&'a ModuleSymbols> {
        self.linked().find(|m| m.function(function).is_some())
    }

    /// The functions whose PTX has this text.
    pub fn functions_with<'b>(&self, holder: &'b ModuleSymbols, wanted: &str) -> Vec<&'b Function> {
        let text = holder.ptx_text();
        let has_it = |function: &&Function| {
            text.get(function.extent.clone())
                .is_some_and(|body| ptx::find(body, wanted).is_some())
        };
        holder.symbols.functions.iter().filter(has_it).collect()
    }

    /// The first line of a source, its headers or a PTX file that has this text outside a comment.
    pub fn line_with(&self, holder: &ModuleSymbols, wanted: &str) -> Option<Location> {
        if self.module(holder).file.kind == FileKind::Ptx
            && let Some(text) = &holder.ptx
        {
            let at = ptx::find(text, wanted)?;
            return Some(Location::at(self.path(holder), text, at));
        }
        self.source(holder)?
            .texts()
            .find_map(|(path, text)| Some(Location::at(path, text, source::find(text, wanted)?)))
    }

    /// `, and rebuild x.o`; nothing for a source, which links again by itself.
    pub fn then_rebuild(&self, holder: &ModuleSymbols) -> String {
        self.rebuild_advice(", and", &[holder])
    }

    /// Returns `{lead} rebuild a.o and b.o` for those of the modules that are not sources, if any.
    pub fn rebuild_advice(&self, lead: &str, holders: &[&ModuleSymbols]) -> String {
        let prebuilt = holders.iter().filter(|m| !self.module(m).is_source());
        match self.labels(prebuilt.copied()) {
            none if none.is_empty() => none,
            labels => format!("{lead} rebuild {labels}"),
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
            let text = holder.ptx.as_ref()?;
            let mut tokens = ptx::Lexer::new(text);
            tokens.find(|&token| token == symbol)?;
            let at = tokens.position() - symbol.len();
            return Some(Location::at(self.path(holder), text, at));
        }
        let mentions = self.mentions(holder, symbol).into_iter();
        Some(mentions.min_by_key(|m| m.role != role)?.location)
    }

    /// Points a diagnostic at a symbol in an input, and owns up if we are stricter than the linker.
    pub(super) fn pin(
        &self,
        mut diagnostic: Diagnostic,
        holder: &ModuleSymbols,
        symbol: &str,
        role: MentionKind,
    ) -> Diagnostic {
        if diagnostic.location.is_none() {
            diagnostic.location = self.line_of(holder, symbol, role);
        }
        diagnostic.symbols.push(symbol.to_owned());
        if let Some(linker) = self.passing_linker.filter(|_| diagnostic.is_error()) {
            let note = format!(
                "{linker} itself returns success for this link, and does not catch this error"
            );
            diagnostic = diagnostic.note(note);
        }
        diagnostic.about(self.path(holder))
    }
}
