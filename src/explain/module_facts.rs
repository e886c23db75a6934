//! The facts about each compiled module, whether or not it is linked.

use std::cell::OnceCell;
use std::path::Path;
use std::sync::Arc;

use crate::compile::CompiledSource;
use crate::format::ptx;
use crate::link::InputModule;
use crate::link::resolve::{ResolvedModule, SymbolResolution};
use crate::model::{Arch, Diagnostic, DiagnosticLocation, FileKind, FunctionSymbol, name, text};
use crate::source::{self, MentionKind, ScannedSource, SourceMention};
use crate::toolkit::LinkerLibrary;

pub(crate) struct ModuleFacts<'a> {
    modules: &'a [InputModule],
    pub sources: &'a [CompiledSource],
    pub resolution: &'a SymbolResolution,
    pub arch: Arch,
    /// This is true if one compile made machine code for other architectures besides `arch`.
    pub has_several_archs: bool,
    pub is_lto: bool,
    /// The linker, if there was a link and it returned success.
    pub passing_linker: Option<&'a LinkerLibrary>,
    /// The scans of each module's source and headers, made on first use.
    scans: Vec<OnceCell<Vec<ScannedSource>>>,
}

impl<'a> ModuleFacts<'a> {
    pub fn new(
        modules: &'a [InputModule],
        sources: &'a [CompiledSource],
        resolution: &'a SymbolResolution,
        arch: Arch,
    ) -> Self {
        Self {
            modules,
            sources,
            resolution,
            arch,
            has_several_archs: false,
            is_lto: false,
            passing_linker: None,
            scans: modules.iter().map(|_| OnceCell::new()).collect(),
        }
    }

    pub fn linked(&self) -> impl Iterator<Item = &'a ResolvedModule> {
        self.resolution.linked()
    }

    pub fn input(&self, module: &ResolvedModule) -> &'a InputModule {
        &self.modules[module.index]
    }

    pub fn label(&self, module: &ResolvedModule) -> &'a str {
        &self.input(module).label
    }

    pub fn path(&self, module: &ResolvedModule) -> &'a Path {
        &self.input(module).file.path
    }

    /// Formats modules like `a.o, b.o and c.o`, without consecutive repeats.
    pub fn labels<'b>(&self, modules: impl IntoIterator<Item = &'b ResolvedModule>) -> String {
        let mut labels: Vec<&str> = modules.into_iter().map(|m| self.label(m)).collect();
        labels.dedup();
        text::list(labels, 3)
    }

    pub fn source(&self, module: &ResolvedModule) -> Option<&'a CompiledSource> {
        let input = self.input(module);
        let mut sources = self.sources.iter().filter(|_| input.is_source());
        sources.find(|source| Arc::ptr_eq(&source.file, &input.file))
    }

    /// Returns the first linked module that defines this function.
    pub fn definer_of(&self, function: &str) -> Option<&'a ResolvedModule> {
        self.linked().find(|m| m.function(function).is_some())
    }

    /// Returns the module's functions whose PTX contains this text.
    pub fn functions_with<'b>(
        &self,
        module: &'b ResolvedModule,
        wanted: &str,
    ) -> Vec<&'b FunctionSymbol> {
        let text = module.ptx_text();
        let has_it = |function: &&FunctionSymbol| {
            text.get(function.extent.clone())
                .is_some_and(|body| ptx::find(body, wanted).is_some())
        };
        module.symbols.functions.iter().filter(has_it).collect()
    }

    /// Returns the first line of a source, its headers or a PTX file with this text outside a
    /// comment.
    pub fn line_with(&self, module: &ResolvedModule, wanted: &str) -> Option<DiagnosticLocation> {
        if self.input(module).file.kind == FileKind::Ptx
            && let Some(text) = &module.ptx
        {
            let at = ptx::find(text, wanted)?;
            return Some(DiagnosticLocation::at(self.path(module), text, at));
        }
        self.source(module)?.texts().find_map(|(path, text)| {
            Some(DiagnosticLocation::at(
                path,
                text,
                source::find(text, wanted)?,
            ))
        })
    }

    /// Returns the line where a function has this text. If a source and its headers have it more than
    /// once, the text cannot tell which was inlined, and the function's definition is returned.
    pub(super) fn line_in_function(
        &self,
        module: &ResolvedModule,
        function: &str,
        wanted: &str,
    ) -> Option<DiagnosticLocation> {
        if self.input(module).file.kind == FileKind::Ptx {
            let text = module.ptx_text();
            let functions = ptx::symbols(text).functions;
            let extent = &functions.iter().find(|it| it.name == function)?.extent;
            if let Some(at) = ptx::find(text.get(extent.clone())?, wanted) {
                return Some(DiagnosticLocation::at(
                    self.path(module),
                    text,
                    extent.start + at,
                ));
            }
        } else {
            let mut places = Vec::new();
            for (path, text) in self.source(module)?.texts() {
                let first = source::find(text, wanted);
                let second = first.and_then(|at| source::find(&text[at + wanted.len()..], wanted));
                if let Some(at) = first {
                    places.push((DiagnosticLocation::at(path, text, at), second.is_none()));
                }
            }
            if let [(place, true)] = &places[..] {
                return Some(place.clone());
            }
        }
        self.line_of(module, function, MentionKind::Definition)
    }

    /// Returns `, and rebuild x.o`, or nothing for a source, which every link recompiles.
    pub fn and_rebuild(&self, module: &ResolvedModule) -> String {
        self.rebuild_advice(", and", &[module])
    }

    /// Returns `{lead} rebuild a.o and b.o` for those of the modules that are not sources, if any.
    pub fn rebuild_advice(&self, lead: &str, modules: &[&ResolvedModule]) -> String {
        let prebuilt = modules.iter().filter(|m| !self.input(m).is_source());
        match self.labels(prebuilt.copied()) {
            none if none.is_empty() => none,
            labels => format!("{lead} rebuild {labels}"),
        }
    }

    /// Returns the occurrences of this symbol's identifier in a source and its headers.
    pub(super) fn mentions(&self, module: &ResolvedModule, symbol: &str) -> Vec<SourceMention> {
        let Some(compiled) = self.source(module) else {
            return Vec::new();
        };
        let identifier = name::identifier(symbol);
        let mut mentions = Vec::new();
        for (index, (path, text)) in compiled.texts().enumerate() {
            if text.contains(&*identifier) {
                let scans = self.scans[module.index].get_or_init(|| compiled.scan());
                mentions.extend(scans[index].mentions(path, text, &identifier));
            }
        }
        mentions
    }

    /// Returns the line of a source or PTX file that mentions the symbol, preferably in this role.
    pub(super) fn line_of(
        &self,
        module: &ResolvedModule,
        symbol: &str,
        role: MentionKind,
    ) -> Option<DiagnosticLocation> {
        if self.input(module).file.kind == FileKind::Ptx {
            let text = module.ptx.as_ref()?;
            let mut tokens = ptx::PtxLexer::new(text);
            tokens.find(|&token| token == symbol)?;
            let at = tokens.position() - symbol.len();
            return Some(DiagnosticLocation::at(self.path(module), text, at));
        }
        let mentions = self.mentions(module, symbol).into_iter();
        Some(mentions.min_by_key(|m| m.role != role)?.location)
    }

    /// Points a diagnostic at a symbol in a module. An error gets a note if the linker missed it.
    pub(super) fn point_at(
        &self,
        mut diagnostic: Diagnostic,
        module: &ResolvedModule,
        symbol: &str,
        role: MentionKind,
    ) -> Diagnostic {
        if diagnostic.location.is_none() {
            diagnostic.location = self.line_of(module, symbol, role);
        }
        diagnostic.symbols.push(symbol.to_owned());
        if let Some(linker) = self.passing_linker.filter(|_| diagnostic.is_error()) {
            let note = format!(
                "{linker} itself returns success for this link, and does not catch this error"
            );
            diagnostic = diagnostic.note(note);
        }
        diagnostic.about(self.path(module))
    }
}
