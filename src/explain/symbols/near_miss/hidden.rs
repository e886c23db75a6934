//! Definitions that are there, but that no other input can see.

use super::{Missing, Surroundings, instantiation_help};
use crate::link::resolve::Definition;
use crate::model::{Code, CodeKind, Diagnostic, Linkage, name};
use crate::source::{Mention, MentionKind, is_macro_name, words};

impl Surroundings<'_> {
    pub(super) fn not_exported(&self, missing: &Missing) -> Option<Diagnostic> {
        let plain = |symbol: &str| name::demangle(symbol).replace("(anonymous namespace)::", "");
        let wanted = plain(&missing.need.name);
        let is_it = |definition: &Definition| {
            definition.linkage() == Linkage::Local && plain(definition.name()) == wanted
        };
        let home = self.namesakes(missing).find(is_it)?.holder;
        // The source, where there is one, tells which keyword did it.
        self.hidden_in_source(missing).or_else(|| {
            let facts = self.facts;
            let demand = missing.demand(facts);
            let label = facts.label(home);
            let message = format!("{demand}, which {label} defines but does not export");
            let mut diagnostic = Diagnostic::error(Code::DefinitionNotExported, message)
                .note("it is static there, or in an unnamed namespace");
            if facts.module(home).picked_kind() == Some(CodeKind::Ptx) {
                diagnostic = diagnostic
                    .note("in PTX it needs .visible, which nvcc writes only with -rdc=true");
            }
            diagnostic.location = facts.line_of(home, &missing.need.name, MentionKind::Definition);
            let rebuild = facts.then_rebuild(home);
            let help = format!("remove static from its definition{rebuild}");
            Some(missing.pin(facts, diagnostic.help(help), MentionKind::Use))
        })
    }

    pub(super) fn on_the_host(&self, missing: &Missing) -> Option<Diagnostic> {
        let (file, member) = self.host_home(missing)?;
        let label = file.label_of(member);
        let demand = missing.demand(self.facts);
        let message = format!("{demand}, which {label} defines only for the host");
        let mut diagnostic = Diagnostic::error(Code::HostOnlyDefinition, message);
        if member.entries.is_empty() {
            let note = format!("{label} has no device code at all: it was compiled as plain C++");
            diagnostic.notes.push(note);
        }
        let marks = device_marks(missing);
        let help = format!("mark its definition {marks}, and rebuild {label} with nvcc -dc -x cu");
        Some(missing.pin(self.facts, diagnostic.help(help), MentionKind::Use))
    }

    pub(super) fn hidden_in_source(&self, missing: &Missing) -> Option<Diagnostic> {
        let facts = self.facts;
        let symbol = &missing.need.name;
        let is_definition = |mention: &Mention| {
            mention.role == MentionKind::Definition
                && mention.parameters.is_some() == missing.need.variable.is_none()
                && mention.may_be(&name::demangle(symbol))
        };
        for home in &facts.resolution.holders {
            // Whoever needs it and seems to define it has switched that definition off, with an `#if`.
            if missing.needers.iter().any(|m| m.module == home.module) {
                continue;
            }
            for mention in facts.mentions(home, symbol) {
                if is_definition(&mention)
                    && let Some((code, fault, help)) = hiding_reason(missing, &mention)
                {
                    let demand = missing.demand(facts);
                    let message = format!("{demand}, which {} defines {fault}", facts.label(home));
                    let mut diagnostic = Diagnostic::error(code, message).help(help);
                    diagnostic.location = Some(mention.location);
                    return Some(missing.pin(facts, diagnostic, MentionKind::Use));
                }
            }
        }
        None
    }
}

/// Why a definition in a source yields no symbol for others: the code, the fault, and the help.
fn hiding_reason(missing: &Missing, mention: &Mention) -> Option<(Code, &'static str, String)> {
    let instance = name::without_parameters(&missing.need.name);
    let unexported = |how, help: &str| (Code::DefinitionNotExported, how, help.to_owned());
    let is_for_device = mention.has(&[
        "__device__",
        "__global__",
        "__constant__",
        "__managed__",
        "__shared__",
    ]);
    // A macro in capitals may well stand for __device__.
    let has_macro = words(&mention.head).any(is_macro_name);
    let is_variable = missing.need.variable.is_some();
    Some(match () {
        () if !is_for_device && !has_macro => {
            let help = format!("mark this definition {}", device_marks(missing));
            (Code::HostOnlyDefinition, "only for the host", help)
        }
        () if mention.has(&["static"]) && !mention.in_class => {
            unexported("as static", "remove static from this definition")
        }
        () if mention.in_unnamed_namespace => unexported(
            "in an unnamed namespace, which makes it static",
            "move it out of the unnamed namespace",
        ),
        () if mention.has(&["template"]) && instance.contains('<') => (
            Code::TemplateNotInstantiated,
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

fn device_marks(missing: &Missing) -> &'static str {
    match missing.need.variable {
        Some(_) => "__device__",
        None => "__host__ __device__",
    }
}
