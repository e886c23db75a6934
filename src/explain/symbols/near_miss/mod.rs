//! Explains why a definition that almost matches an undefined symbol does not resolve it. Each rule
//! covers one cause, and the most certain comes first.

mod hidden;
mod incompatible;
mod left_out;

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use super::missing::MissingSymbol;
use crate::explain::facts::{LinkFacts, readable};
use crate::format::host::HostSymbol;
use crate::inspect::{CodeFile, FileMember};
use crate::link::resolve::{ResolvedModule, SymbolDefinition, SymbolRef};
use crate::model::{Diagnostic, DiagnosticCode, Linkage, SuggestedFix, name};
use crate::source::MentionKind;

/// A search of the inputs for near misses. Its indexes are built only if a symbol is missing.
pub(super) struct NearMissSearch<'a> {
    facts: &'a LinkFacts<'a>,
    by_identifier: OnceCell<HashMap<String, Vec<SymbolDefinition<'a>>>>,
    host_names: OnceCell<Vec<(&'a CodeFile, &'a FileMember, HashSet<String>)>>,
}

type Rule<'a> = fn(&NearMissSearch<'a>, &MissingSymbol) -> Option<Diagnostic>;

impl<'a> NearMissSearch<'a> {
    pub fn new(facts: &'a LinkFacts<'a>) -> Self {
        Self {
            facts,
            by_identifier: OnceCell::new(),
            host_names: OnceCell::new(),
        }
    }

    pub fn explain(&self, missing: &MissingSymbol) -> Option<Diagnostic> {
        let rules: [Rule; 12] = [
            Self::deleted_by_lto,
            Self::in_clang_code,
            Self::in_host_lto_object,
            Self::in_other_arch_namespace,
            Self::in_non_relocatable_code,
            Self::not_exported,
            Self::defined_on_host,
            Self::other_linkage,
            Self::hidden_in_source,
            Self::in_non_relocatable_source,
            Self::other_instance_or_signature,
            Self::maybe_in_non_relocatable_code,
        ];
        rules.into_iter().find_map(|rule| rule(self, missing))
    }

    /// Returns the definitions with the same unqualified name, whether or not they are linked.
    fn same_named(&self, missing: &MissingSymbol) -> impl Iterator<Item = SymbolDefinition<'a>> {
        let index = self.by_identifier.get_or_init(|| {
            let mut index: HashMap<_, Vec<_>> = HashMap::new();
            let modules = self.facts.resolution.modules.iter();
            for definition in modules.flat_map(ResolvedModule::definitions) {
                let identifier = name::identifier(definition.name());
                index.entry(identifier).or_default().push(definition);
            }
            index
        });
        let wants_variable = missing.need.variable.is_some();
        let same_named = index.get(&name::identifier(&missing.need.name));
        let same_named = same_named.into_iter().flatten().copied();
        same_named.filter(move |d| matches!(d.symbol, SymbolRef::Variable(_)) == wants_variable)
    }

    fn usable_same_named(
        &self,
        missing: &MissingSymbol,
    ) -> impl Iterator<Item = SymbolDefinition<'a>> {
        self.same_named(missing)
            .filter(|d| d.module.unit.is_some() && d.linkage() != Linkage::Local)
    }

    fn members(&self) -> impl Iterator<Item = (&'a CodeFile, &'a FileMember)> {
        let plan = self.facts.plan;
        let files = plan.files.iter().chain(&plan.skipped_definers);
        let files = files.map(|file| &**file);
        files.flat_map(|file| file.members.iter().map(move |member| (file, member)))
    }

    /// Returns the object whose host symbol table has the symbol. nvcc leaves a host stub for each
    /// device function, even one that it drops from the device code.
    fn host_definer(&self, missing: &MissingSymbol) -> Option<(&'a CodeFile, &'a FileMember)> {
        let tables = self.host_names.get_or_init(|| {
            let tables = self.members().map(|(file, member)| {
                let symbols = self.facts.lookup.host_symbols(member);
                let exported = symbols.into_iter().filter(HostSymbol::is_exported);
                (file, member, exported.map(|symbol| symbol.name).collect())
            });
            tables.collect()
        });
        let referrers = missing.referrers.iter();
        let referrers = referrers.filter_map(|module| self.facts.input(module).member());
        let &(file, member, _) = tables
            .iter()
            .filter(|(.., names)| names.contains(&missing.need.name))
            .min_by_key(|(_, member, _)| referrers.clone().any(|m| std::ptr::eq(m, *member)))?;
        Some((file, member))
    }

    fn deleted_by_lto(&self, missing: &MissingSymbol) -> Option<Diagnostic> {
        let facts = self.facts;
        let definitions = facts.exports_of(&missing.need.name);
        let label = facts.label(definitions.iter().find(|d| d.module.is_lto)?.module);
        let usage = missing.describe_use(facts);
        let caller = facts.labels(missing.referrers.iter().copied().filter(|m| !m.is_lto));
        let message = format!("{usage}, which {label} defines, but LTO has removed it");
        let note =
            format!("the optimizer cannot see into {caller}, so it treated the symbol as unused");
        let culprit = ["optimize-unused-variables", "variables-used"]
            .into_iter()
            .find(|name| facts.plan.options.has(name));
        let (help, change) = match culprit.filter(|_| missing.need.variable.is_some()) {
            Some(option) => (format!("remove --{option}"), (option, Vec::new())),
            None => (
                format!("rebuild {caller} with -dlto, or link with --keep-functions"),
                ("keep-functions", vec![String::new()]),
            ),
        };
        let diagnostic = Diagnostic::error(DiagnosticCode::SymbolOptimizedAway, message)
            .note(note)
            .help(help)
            .fix(SuggestedFix::Options(vec![change]));
        Some(missing.point_at(facts, diagnostic, MentionKind::Use))
    }

    fn other_linkage(&self, missing: &MissingSymbol) -> Option<Diagnostic> {
        let facts = self.facts;
        let needed = &missing.need.name;
        let wants_c = !name::is_mangled(needed);
        let mut others = self
            .usable_same_named(missing)
            .filter(|_| missing.need.variable.is_none());
        let other = others.find(|definition| name::is_mangled(definition.name()) == wants_c)?;
        let defined = other.name();
        let usage = missing.describe_use(facts);
        let label = facts.label(other.module);
        let found = readable(defined);
        let (message, culprit, what) = if wants_c {
            let message = format!(
                "{usage} as extern \"C\", but {label} defines it as the C++ function {found}"
            );
            (message, other.module, "definition")
        } else {
            let message =
                format!("{usage} as a C++ function, but {label} defines {found} as extern \"C\"");
            (message, missing.first(), "declaration")
        };
        let rebuild = facts.and_rebuild(culprit);
        let note =
            format!("the referenced symbol is {needed}, and the defined symbol is {defined}");
        let mut diagnostic = Diagnostic::error(DiagnosticCode::ExternCMismatch, message)
            .help(format!("put extern \"C\" on its {what}{rebuild}"));
        if wants_c {
            diagnostic.location = facts.line_of(other.module, defined, MentionKind::Definition);
        }
        Some(missing.point_at(facts, diagnostic.note(note), MentionKind::Declaration))
    }

    fn other_instance_or_signature(&self, missing: &MissingSymbol) -> Option<Diagnostic> {
        let facts = self.facts;
        let symbol = &missing.need.name;
        let usage = missing.describe_use(facts);
        let instance = name::without_parameters(symbol);
        let likeness = |other: &SymbolDefinition| {
            let pairs = other.name().bytes().zip(symbol.bytes());
            let common_start = pairs.take_while(|(a, b)| a == b).count();
            let same_instance = name::without_parameters(other.name()) == instance;
            let same_scope = family(other.name()) == family(symbol);
            (same_instance, same_scope, common_start)
        };
        let nearest = self.usable_same_named(missing).max_by_key(likeness);
        let (same_instance, same_scope, _) = nearest.as_ref().map(likeness).unwrap_or_default();
        let is_other_template = nearest.is_some_and(|other| {
            same_scope && name::without_parameters(other.name()).contains('<')
        });
        // A well-known library provides its own template instances.
        let is_nowhere =
            nearest.is_none() && super::providers::of(symbol, facts.plan.arch).is_none();
        if instance.contains('<') && !same_instance && (is_other_template || is_nowhere) {
            let message = format!("{usage}, but no input instantiates {instance}");
            let mut diagnostic =
                Diagnostic::error(DiagnosticCode::TemplateNotInstantiated, message);
            let mut help = instantiation_help(&instance);
            if let Some(other) = nearest {
                let label = facts.label(other.module);
                let found = readable(other.name());
                let note = format!("{label} instantiates only others, such as {found}");
                diagnostic.notes.push(note);
                help += &facts.and_rebuild(other.module);
            }
            return Some(missing.point_at(facts, diagnostic.help(help), MentionKind::Use));
        }
        let other = nearest?;
        let parameters = |symbol: &str| {
            name::demangle(symbol)
                .rsplit_once('(')
                .map(|(_, list)| list.replace("const", "").replace([' ', '&'], ""))
        };
        // Names like `get` and `operator+` are common, so only a single difference is a near miss.
        let has_same_parameters = parameters(symbol) == parameters(other.name());
        let is_operator = name::identifier(symbol).starts_with("operator");
        let is_near = has_same_parameters || (same_scope && !is_operator);
        if !is_near || self.is_unrelated(missing, &other, same_scope) {
            return None;
        }
        let found = readable(other.name());
        let label = facts.label(other.module);
        let message = format!("{usage}, but {label} defines {found}");
        let plain = |text: &str| {
            text.replace("const", "")
                .replace("volatile", "")
                .replace(' ', "")
        };
        let difference = match () {
            () if !same_scope => "they are in different namespaces or classes",
            () if plain(&readable(symbol)) == plain(&found) => {
                "they differ only in const or volatile, which is part of the symbol"
            }
            () => "their parameters differ, so they are different overloads",
        };
        let rebuild = facts.and_rebuild(missing.first());
        let diagnostic = Diagnostic::error(DiagnosticCode::SignatureMismatch, message)
            .note(difference)
            .help(format!("make the declaration match {found}{rebuild}"));
        Some(missing.point_at(facts, diagnostic, MentionKind::Declaration))
    }

    /// Returns true if `other` is unrelated, such as another class's method or an overload that is
    /// in use.
    fn is_unrelated(
        &self,
        missing: &MissingSymbol,
        other: &SymbolDefinition,
        same_scope: bool,
    ) -> bool {
        let symbol = missing.need.name.as_str();
        let innermost = |symbol: &str| family(symbol).rsplit("::").nth(1).map(str::to_owned);
        let is_method = |symbol: &str| symbol.starts_with("_ZNK");
        let is_sibling = match innermost(symbol).zip(innermost(other.name())) {
            Some((ours, theirs)) => ours != theirs && !is_nested(symbol, other.name()),
            None => is_method(symbol) != is_method(other.name()),
        };
        let mut needs = missing
            .referrers
            .iter()
            .flat_map(|referrer| referrer.required_symbols());
        let uses_both = needs.any(|need| need.name == other.name());
        // A file that seems to define both is where `other` came from.
        let is_nearby = || {
            let facts = self.facts;
            let providers = facts.lookup.providers(facts.plan, &[symbol, other.name()]);
            providers[0].is_some() && providers[0] != providers[1]
        };
        is_sibling || uses_both || (!same_scope && is_nearby())
    }

    /// Returns a note about a defined symbol whose name differs only by a likely typo.
    pub fn likely_typo(&self, missing: &MissingSymbol) -> Option<String> {
        let wanted = name::identifier(&missing.need.name);
        let lowercase = wanted.to_lowercase();
        let index = self.by_identifier.get()?;
        let (_, nearest) = index
            .keys()
            .map(|name| (strsim::osa_distance(&name.to_lowercase(), &lowercase), name))
            .filter(|&(distance, name)| distance <= lowercase.len() / 5 && *name != wanted)
            .min()?;
        let other = index[nearest].first()?;
        let label = self.facts.label(other.module);
        let name = readable(other.name());
        Some(format!("{label} defines the similar {name}"))
    }
}

/// Returns the qualified name of a function, without parameters or template arguments.
fn family(symbol: &str) -> String {
    name::family(&name::without_parameters(symbol))
}

fn instantiation_help(instance: &str) -> String {
    format!(
        "move the template's body into its header, or add an explicit \
         instantiation of {instance} beside the body"
    )
}

/// Returns true if either symbol's scope is inside the other's.
fn is_nested(one: &str, other: &str) -> bool {
    let scope = |symbol: &str| {
        let family = family(symbol);
        family[..family.rfind("::").map_or(0, |at| at + 2)].to_owned()
    };
    let [one, other] = [one, other].map(scope);
    one.starts_with(&other) || other.starts_with(&one)
}
