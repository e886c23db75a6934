//! Finds definitions in inputs that the linker skips.

use super::NearMissSearch;
use crate::explain::host_lto::host_lto_object;
use crate::explain::inputs::LINK_RESULT_NOTE;
use crate::explain::symbols::missing::MissingSymbol;
use crate::explain::symbols::{libraries, providers};
use crate::link::EntryChoice;
use crate::link::resolve::ResolvedModule;
use crate::model::{CodeKind, Diagnostic, DiagnosticCode, Severity};
use crate::project::InputOrigin;
use crate::source::{self, MentionKind};

impl<'a> NearMissSearch<'a> {
    fn left_out(&self) -> impl Iterator<Item = &'a ResolvedModule> {
        let modules = self.facts.resolution.modules.iter();
        modules.filter(|module| {
            let input = self.facts.input(module);
            input.pick == EntryChoice::NotRelocatable && input.tile_kernels.is_none()
        })
    }

    fn is_link_result(&self, module: &ResolvedModule) -> bool {
        let member = self.facts.input(module).member();
        let host = member.map(|member| self.facts.lookup.host_symbols(member));
        let mut host = host.iter().flatten();
        module.symbols.origin.is_linked == Some(true)
            || host.any(|symbol| symbol.is_device_link_registration())
    }

    pub(super) fn in_host_lto_object(&self, missing: &MissingSymbol) -> Option<Diagnostic> {
        let (file, member) = self.host_definer(missing)?;
        if !self.facts.lookup.is_hidden_by_host_lto(member) {
            return None;
        }
        let mut diagnostic = host_lto_object(&file.label_of(member), Severity::Error);
        let usage = missing.describe_use(self.facts);
        diagnostic.message = format!("{usage}, but {}", diagnostic.message);
        let diagnostic = missing.point_at(self.facts, diagnostic, MentionKind::Use);
        Some(diagnostic.about(&file.path))
    }

    pub(super) fn in_non_relocatable_code(&self, missing: &MissingSymbol) -> Option<Diagnostic> {
        let facts = self.facts;
        let name = missing.need.name.as_str();
        let has_it = |module: &&ResolvedModule| {
            let mut functions = module.symbols.functions.iter();
            module.definitions().any(|d| d.name() == name)
                || functions.any(|f| f.callees.iter().any(|c| c == name))
        };
        let (results, objects): (Vec<_>, Vec<_>) = self
            .left_out()
            .filter(has_it)
            .partition(|module| self.is_link_result(module));
        let by_stub = || {
            let (file, member) = self.host_definer(missing)?;
            self.left_out()
                .find(|module| facts.label(module) == file.label_of(member))
        };
        // An earlier link has a copy of each library that it used, which is not the one to link.
        let is_from_library = providers::of(name, facts.arch).is_some();
        let in_result = results.first().copied().filter(|_| !is_from_library);
        let definer = objects.first().copied().or_else(by_stub).or(in_result)?;
        if libraries::is_shared(facts, definer) {
            let group = std::slice::from_ref(missing);
            Some(libraries::only_in(facts, facts.path(definer), group))
        } else if self.is_link_result(definer) {
            Some(self.in_link_result(missing, definer))
        } else {
            Some(self.not_relocatable(missing, definer, "is in"))
        }
    }

    fn in_link_result(&self, missing: &MissingSymbol, result: &ResolvedModule) -> Diagnostic {
        let facts = self.facts;
        let usage = missing.describe_use(facts);
        let label = facts.label(result);
        let message =
            format!("{usage}, which is in {label}, but that is the result of a device link");
        let help = format!("link the objects that {label} was made from, in its place");
        let diagnostic = Diagnostic::error(DiagnosticCode::NotRelocatable, message)
            .note(LINK_RESULT_NOTE)
            .help(help);
        let diagnostic = missing.point_at(facts, diagnostic, MentionKind::Use);
        diagnostic.about(facts.path(result))
    }

    /// Blames a source that the build compiles as a whole program, and whose object did not show
    /// the symbol: it may not be built yet.
    pub(super) fn in_non_relocatable_source(&self, missing: &MissingSymbol) -> Option<Diagnostic> {
        let facts = self.facts;
        let origins = &facts.plan.set.device_link.as_ref()?.origins;
        let origin = origins.iter().find(|origin| {
            !origin.is_relocatable && {
                let text = facts.lookup.text_of(&origin.source);
                source::seems_to_export(&text, &[&missing.need.name]) == [true]
            }
        })?;
        let label = origin.source.display().to_string();
        let diagnostic = self.without_rdc(missing, "is in", &label, Some(origin));
        Some(diagnostic.about(&origin.source))
    }

    /// Blames an empty non-relocatable or PTX input. Whole-program compilation drops the functions
    /// that no kernel calls, so such an input was probably meant to provide the symbol.
    pub(super) fn maybe_in_non_relocatable_code(
        &self,
        missing: &MissingSymbol,
    ) -> Option<Diagnostic> {
        let bare_ptx = self.facts.linked().filter(|module| {
            let entry = self.facts.input(module).picked_entry();
            entry.is_some_and(|e| e.kind == CodeKind::Ptx && e.is_relocatable() != Some(true))
        });
        // An object would have a host stub for the symbol.
        let definer = self.left_out().chain(bare_ptx).find(|module| {
            let member = self.facts.input(module).member();
            let is_object = member.is_some_and(|member| !member.sections.is_empty());
            !is_object && module.definitions().next().is_none()
        })?;
        Some(self.not_relocatable(missing, definer, "was probably in"))
    }

    fn not_relocatable(
        &self,
        missing: &MissingSymbol,
        definer: &ResolvedModule,
        verb: &str,
    ) -> Diagnostic {
        let facts = self.facts;
        let origin = facts.origin_of(facts.input(definer));
        self.without_rdc(missing, verb, facts.label(definer), origin)
            .about(facts.path(definer))
    }

    fn without_rdc(
        &self,
        missing: &MissingSymbol,
        verb: &str,
        label: &str,
        origin: Option<&InputOrigin>,
    ) -> Diagnostic {
        let usage = missing.describe_use(self.facts);
        let message = format!("{usage}, which {verb} {label}, but that was compiled without -rdc");
        let help = match origin.map(|origin| (origin.source.display(), &origin.cmake_target)) {
            Some((source, Some(target))) => format!(
                "add set_target_properties({target} PROPERTIES CUDA_SEPARABLE_COMPILATION ON), which compiles {source} with -rdc=true"
            ),
            Some((source, None)) => {
                format!("compile {source} with -rdc=true (nvcc -dc instead of -c)")
            }
            None => format!("rebuild {label} with -rdc=true (nvcc -dc instead of -c)"),
        };
        let diagnostic = Diagnostic::error(DiagnosticCode::NotRelocatable, message)
            .note("whole-program code exports nothing, and drops what its own kernels do not call")
            .help(help);
        missing.point_at(self.facts, diagnostic, MentionKind::Use)
    }
}
