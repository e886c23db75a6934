//! Finds definitions that exist, but are not visible to other inputs.

use super::{MissingSymbol, NearMissSearch, instantiation_help};
use crate::link::resolve::SymbolDefinition;
use crate::model::{CodeKind, Diagnostic, DiagnosticCode, Linkage, name};
use crate::source::{MentionKind, SourceMention, is_macro_name, words};

impl NearMissSearch<'_> {
    pub(super) fn not_exported(&self, missing: &MissingSymbol) -> Option<Diagnostic> {
        let plain = |symbol: &str| name::demangle(symbol).replace("(anonymous namespace)::", "");
        let wanted = plain(&missing.need.name);
        let is_it = |definition: &SymbolDefinition| {
            definition.module.unit.is_some()
                && definition.linkage() == Linkage::Local
                && plain(definition.name()) == wanted
        };
        let definer = self.same_named(missing).find(is_it)?.module;
        // The source, if there is one, shows which keyword hides the definition.
        self.hidden_in_source(missing).or_else(|| {
            let facts = self.facts;
            let usage = missing.describe_use(facts);
            let label = facts.label(definer);
            let message = format!("{usage}, which {label} defines but does not export");
            let mut diagnostic = Diagnostic::error(DiagnosticCode::DefinitionNotExported, message)
                .note("it is static there, or in an unnamed namespace");
            if facts.input(definer).picked_kind() == Some(CodeKind::Ptx) {
                diagnostic = diagnostic
                    .note("in PTX it needs .visible, which nvcc writes only with -rdc=true");
            }
            diagnostic.location =
                facts.line_of(definer, &missing.need.name, MentionKind::Definition);
            let rebuild = facts.and_rebuild(definer);
            let help = format!("remove static from its definition{rebuild}");
            Some(missing.point_at(facts, diagnostic.help(help), MentionKind::Use))
        })
    }

    pub(super) fn defined_on_host(&self, missing: &MissingSymbol) -> Option<Diagnostic> {
        let (file, member) = self.host_definer(missing)?;
        let label = file.label_of(member);
        let usage = missing.describe_use(self.facts);
        let message = format!("{usage}, which {label} defines only for the host");
        let mut diagnostic = Diagnostic::error(DiagnosticCode::HostOnlyDefinition, message);
        if member.entries.is_empty() {
            let note = format!("{label} has no device code at all: it was compiled as plain C++");
            diagnostic.notes.push(note);
        }
        let specifiers = device_specifiers(missing);
        let help =
            format!("mark its definition {specifiers}, and rebuild {label} with nvcc -dc -x cu");
        Some(missing.point_at(self.facts, diagnostic.help(help), MentionKind::Use))
    }

    pub(super) fn hidden_in_source(&self, missing: &MissingSymbol) -> Option<Diagnostic> {
        let facts = self.facts;
        let symbol = &missing.need.name;
        let is_definition = |mention: &SourceMention| {
            mention.role == MentionKind::Definition
                && mention.parameters.is_some() == missing.need.variable.is_none()
                && mention.may_be(&name::demangle(symbol))
        };
        for definer in &facts.resolution.modules {
            // A module that both needs it and seems to define it has disabled that with an `#if`.
            if missing.referrers.iter().any(|m| m.index == definer.index) {
                continue;
            }
            for mention in facts.mentions(definer, symbol) {
                if is_definition(&mention)
                    && let Some((code, reason, help)) = hiding_reason(missing, &mention)
                {
                    let usage = missing.describe_use(facts);
                    let message =
                        format!("{usage}, which {} defines {reason}", facts.label(definer));
                    let mut diagnostic = Diagnostic::error(code, message).help(help);
                    diagnostic.location = Some(mention.location);
                    return Some(missing.point_at(facts, diagnostic, MentionKind::Use));
                }
            }
        }
        None
    }
}

/// Returns why a definition exports no symbol: the diagnostic code, the reason and the help.
fn hiding_reason(
    missing: &MissingSymbol,
    mention: &SourceMention,
) -> Option<(DiagnosticCode, &'static str, String)> {
    let instance = name::without_parameters(&missing.need.name);
    let unexported =
        |how, help: &str| (DiagnosticCode::DefinitionNotExported, how, help.to_owned());
    let is_for_device = mention.has(&[
        "__device__",
        "__global__",
        "__constant__",
        "__managed__",
        "__shared__",
    ]);
    // A macro in capitals may expand to `__device__`.
    let has_macro = words(&mention.head).any(is_macro_name);
    let is_variable = missing.need.variable.is_some();
    Some(match () {
        () if !is_for_device && !has_macro => {
            let help = format!("mark this definition {}", device_specifiers(missing));
            (
                DiagnosticCode::HostOnlyDefinition,
                "only for the host",
                help,
            )
        }
        () if mention.has(&["static"]) && !mention.in_class => {
            unexported("as static", "remove static from this definition")
        }
        () if mention.in_unnamed_namespace => unexported(
            "in an unnamed namespace, which makes it static",
            "move it out of the unnamed namespace",
        ),
        () if mention.has(&["template"]) && instance.contains('<') => (
            DiagnosticCode::TemplateNotInstantiated,
            "as a template but never instantiates with these arguments",
            instantiation_help(&instance),
        ),
        () if is_variable && mention.has(&["const", "constexpr"]) && !mention.has(&["extern"]) => {
            unexported(
                "as const, which makes it static",
                "write extern in front of this definition",
            )
        }
        () if mention.in_class && !is_variable => unexported(
            "inside its class, which makes it inline",
            "define it outside the class, or put the class into a header that the caller includes",
        ),
        () if mention.has(&["inline", "__forceinline__", "__inline__", "constexpr"]) => unexported(
            "as inline, which emits no symbol",
            "remove inline, or move this definition into a header that the caller includes",
        ),
        () => return None,
    })
}

fn device_specifiers(missing: &MissingSymbol) -> &'static str {
    match missing.need.variable {
        Some(_) => "__device__",
        None => "__host__ __device__",
    }
}
