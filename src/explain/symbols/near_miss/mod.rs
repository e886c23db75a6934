//! Why a definition that is nearly there does not count. Each rule is one cause, the surest first.

mod foreign;
mod hidden;

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use super::libraries;
use super::missing::Missing;
use crate::explain::facts::{Facts, readable};
use crate::format::host::HostSymbol;
use crate::inspect::{CodeFile, Member};
use crate::link::Pick;
use crate::link::resolve::{Definition, ModuleSymbols, Symbol};
use crate::model::{Code, CodeKind, Diagnostic, Fix, Linkage, name};
use crate::source::MentionKind;

/// What else the inputs hold. Each part is gathered only if some name turns out to be missing.
pub(super) struct Surroundings<'a> {
    facts: &'a Facts<'a>,
    by_identifier: OnceCell<HashMap<String, Vec<Definition<'a>>>>,
    host_names: OnceCell<Vec<(&'a CodeFile, &'a Member, HashSet<String>)>>,
}

type Rule<'a> = fn(&Surroundings<'a>, &Missing) -> Option<Diagnostic>;

impl<'a> Surroundings<'a> {
    pub fn new(facts: &'a Facts<'a>) -> Self {
        Self {
            facts,
            by_identifier: OnceCell::new(),
            host_names: OnceCell::new(),
        }
    }

    pub fn explain(&self, missing: &Missing) -> Option<Diagnostic> {
        let rules: [Rule; 10] = [
            Self::deleted_by_lto,
            Self::in_clang_code,
            Self::in_other_arch_namespace,
            Self::in_final_code,
            Self::not_exported,
            Self::on_the_host,
            Self::other_linkage,
            Self::hidden_in_source,
            Self::other_instance_or_signature,
            Self::maybe_in_final_code,
        ];
        rules.into_iter().find_map(|rule| rule(self, missing))
    }

    /// The definitions, in or out of the link, that have the same bare name.
    fn namesakes(&self, missing: &Missing) -> impl Iterator<Item = Definition<'a>> {
        let index = self.by_identifier.get_or_init(|| {
            let mut index: HashMap<_, Vec<_>> = HashMap::new();
            for definition in self
                .facts
                .resolution
                .holders
                .iter()
                .flat_map(ModuleSymbols::definitions)
            {
                index
                    .entry(name::identifier(definition.name()))
                    .or_default()
                    .push(definition);
            }
            index
        });
        let wants_variable = missing.need.variable.is_some();
        let namesakes = index
            .get(&name::identifier(&missing.need.name))
            .into_iter()
            .flatten()
            .copied();
        namesakes.filter(move |definition| {
            matches!(definition.symbol, Symbol::Variable(_)) == wants_variable
        })
    }

    fn usable_namesakes(&self, missing: &Missing) -> impl Iterator<Item = Definition<'a>> {
        self.namesakes(missing).filter(|definition| {
            definition.holder.unit.is_some() && definition.linkage() != Linkage::Local
        })
    }

    /// The object whose host symbol table has the name. nvcc also leaves a host stub for each
    /// device function, even one that it has dropped from the device code.
    fn host_home(&self, missing: &Missing) -> Option<(&'a CodeFile, &'a Member)> {
        let tables = self.host_names.get_or_init(|| {
            let files = self.facts.plan.files.iter().map(|file| &**file);
            files
                .flat_map(|file| {
                    file.members.iter().map(move |member| {
                        (file, member, {
                            let exported = self
                                .facts
                                .lookup
                                .host_symbols(member)
                                .into_iter()
                                .filter(HostSymbol::is_exported);
                            exported.map(|symbol| symbol.name).collect()
                        })
                    })
                })
                .collect()
        });
        let is_needer = |member: &Member| {
            let mut members = missing
                .needers
                .iter()
                .filter_map(|holder| self.facts.module(holder).member());
            members.any(|own| std::ptr::eq(own, member))
        };
        let homes = tables
            .iter()
            .filter(|(.., names)| names.contains(&missing.need.name));
        homes
            .min_by_key(|(_, member, _)| is_needer(member))
            .map(|&(file, member, _)| (file, member))
    }

    fn left_out(&self) -> impl Iterator<Item = &'a ModuleSymbols> {
        self.facts
            .resolution
            .holders
            .iter()
            .filter(|holder| self.facts.module(holder).pick == Pick::NotRelocatable)
    }

    fn deleted_by_lto(&self, missing: &Missing) -> Option<Diagnostic> {
        let facts = self.facts;
        let home = facts
            .exports
            .get(missing.need.name.as_str())?
            .iter()
            .find(|d| d.holder.is_lto)?
            .holder;
        let (demand, label) = (missing.demand(facts), facts.label(home));
        let caller = facts.labels(
            missing
                .needers
                .iter()
                .copied()
                .filter(|holder| !holder.is_lto),
        );
        let message = format!("{demand}, which {label} defines, but LTO has removed it");
        let diagnostic = Diagnostic::error(Code::SymbolOptimizedAway, message).note(format!(
            "the optimizer cannot see into {caller}, so it took the symbol for unused"
        ));
        let culprit = ["optimize-unused-variables", "variables-used"]
            .into_iter()
            .find(|name| facts.plan.options.has(name));
        let diagnostic = match culprit.filter(|_| missing.need.variable.is_some()) {
            Some(option) => diagnostic
                .help(format!("leave out --{option}"))
                .fix(Fix::Options(vec![(option, Vec::new())])),
            None => diagnostic
                .help(format!(
                    "rebuild {caller} with -dlto, or link with --keep-functions"
                ))
                .fix(Fix::Options(vec![("keep-functions", vec![String::new()])])),
        };
        Some(missing.pin(facts, diagnostic, MentionKind::Use))
    }

    fn in_final_code(&self, missing: &Missing) -> Option<Diagnostic> {
        let name = missing.need.name.as_str();
        let has_it = |holder: &&ModuleSymbols| {
            let mut functions = holder.symbols.functions.iter();
            holder.definitions().any(|d| d.name() == name)
                || functions.any(|f| f.callees.iter().any(|c| c == name))
        };
        let by_stub = || {
            let (file, member) = self.host_home(missing)?;
            self.left_out()
                .find(|holder| self.facts.label(holder) == file.label_of(member))
        };
        let home = self.left_out().find(has_it).or_else(by_stub)?;
        Some(self.not_relocatable(missing, home, "is in"))
    }

    /// Whole-program compilation drops a function that no kernel of its own calls. So a final or
    /// PTX input with nothing at all in it was there to provide something.
    fn maybe_in_final_code(&self, missing: &Missing) -> Option<Diagnostic> {
        let is_bare_ptx = |holder: &&ModuleSymbols| {
            let module = self.facts.module(holder);
            let entry = module
                .picked()
                .first()
                .map(|&entry| module.file.entry(entry));
            entry.is_some_and(|entry| {
                entry.kind == CodeKind::Ptx && entry.is_relocatable() != Some(true)
            })
        };
        let mut suspects = self
            .left_out()
            .chain(self.facts.resolution.linked().filter(is_bare_ptx));
        // An object would have a host stub of the name.
        let is_object = |holder: &ModuleSymbols| {
            self.facts
                .module(holder)
                .member()
                .is_some_and(|member| !member.sections.is_empty())
        };
        let home = suspects.find(|holder| {
            !is_object(holder)
                && holder.symbols.functions.is_empty()
                && holder.symbols.variables.is_empty()
        })?;
        Some(self.not_relocatable(missing, home, "was probably in"))
    }

    fn not_relocatable(&self, missing: &Missing, home: &ModuleSymbols, verb: &str) -> Diagnostic {
        if libraries::is_shared(self.facts, home) {
            return libraries::only_in(
                self.facts,
                self.facts.path(home),
                std::slice::from_ref(missing),
            );
        }
        let (facts, label) = (self.facts, self.facts.label(home));
        let message = format!(
            "{}, which {verb} {label}, but that was compiled without -rdc",
            missing.demand(facts)
        );
        let diagnostic = Diagnostic::error(Code::NotRelocatable, message)
            .note("whole-program code exports nothing, and drops what its own kernels do not call")
            .help(format!(
                "rebuild {label} with -rdc=true (nvcc -dc in place of -c)"
            ));
        missing
            .pin(facts, diagnostic, MentionKind::Use)
            .about(facts.path(home))
    }

    fn other_linkage(&self, missing: &Missing) -> Option<Diagnostic> {
        let wants_c = !name::is_mangled(&missing.need.name);
        let mut others = self
            .usable_namesakes(missing)
            .filter(|_| missing.need.variable.is_none());
        let other = others.find(|definition| name::is_mangled(definition.name()) == wants_c)?;
        let (facts, home, needer) = (self.facts, other.holder, missing.first());
        let (demand, label, found) = (
            missing.demand(facts),
            facts.label(home),
            readable(other.name()),
        );
        let mut diagnostic = if wants_c {
            let message = format!(
                "{demand} as extern \"C\", but {label} defines it as the C++ function {found}"
            );
            let help = format!(
                "put extern \"C\" on its definition{}",
                facts.then_rebuild(home)
            );
            Diagnostic::error(Code::ExternCMismatch, message).help(help)
        } else {
            let message =
                format!("{demand} as a C++ function, but {label} defines {found} as extern \"C\"");
            let help = format!(
                "put extern \"C\" on its declaration{}",
                facts.then_rebuild(needer)
            );
            Diagnostic::error(Code::ExternCMismatch, message).help(help)
        };
        diagnostic.location = facts
            .line_of(home, other.name(), MentionKind::Definition)
            .filter(|_| wants_c);
        let symbols = format!(
            "the symbol needed is {}, and the one defined is {}",
            missing.need.name,
            other.name()
        );
        Some(missing.pin(facts, diagnostic.note(symbols), MentionKind::Declaration))
    }

    fn other_instance_or_signature(&self, missing: &Missing) -> Option<Diagnostic> {
        let (facts, symbol) = (self.facts, &missing.need.name);
        let (instance, wanted) = (name::without_parameters(symbol), readable(symbol));
        let scope = |symbol: &str| name::family(&name::without_parameters(symbol));
        let likeness = |other: &Definition| {
            let common_start = other
                .name()
                .bytes()
                .zip(symbol.bytes())
                .take_while(|(a, b)| a == b)
                .count();
            (
                name::without_parameters(other.name()) == instance,
                scope(other.name()) == scope(symbol),
                common_start,
            )
        };
        let nearest = self.usable_namesakes(missing).max_by_key(likeness);
        let (same_instance, same_scope, _) = nearest.as_ref().map(likeness).unwrap_or_default();
        let is_other_template = nearest.is_some_and(|other| {
            same_scope && name::without_parameters(other.name()).contains('<')
        });
        // A well-known library brings its own instances.
        let is_nowhere =
            nearest.is_none() && super::providers::of(symbol, facts.plan.arch).is_none();
        if instance.contains('<') && !same_instance && (is_other_template || is_nowhere) {
            let message = format!(
                "{}, but no input instantiates {instance}",
                missing.demand(facts)
            );
            let mut diagnostic = Diagnostic::error(Code::TemplateNotInstantiated, message);
            diagnostic.notes.extend(nearest.map(|other| {
                format!(
                    "{} instantiates only others, such as {}",
                    facts.label(other.holder),
                    readable(other.name())
                )
            }));
            let rebuild = nearest
                .map(|other| facts.then_rebuild(other.holder))
                .unwrap_or_default();
            return Some(missing.pin(
                facts,
                diagnostic.help(instantiation_help(&instance) + &rebuild),
                MentionKind::Use,
            ));
        }
        let other = nearest?;
        let parameters = |symbol: &str| {
            name::demangle(symbol)
                .rsplit_once('(')
                .map(|(_, list)| list.replace("const", "").replace([' ', '&'], ""))
        };
        // Every program has many a `get` and an `operator+`: one difference is a near miss, two
        // are not.
        let has_same_parameters = parameters(symbol) == parameters(other.name());
        if !has_same_parameters && (!same_scope || name::identifier(symbol).starts_with("operator"))
        {
            return None;
        }
        if self.is_meant_to_differ(missing, &other, same_scope) {
            return None;
        }
        let (label, found) = (facts.label(other.holder), readable(other.name()));
        let message = format!("{}, but {label} defines {found}", missing.demand(facts));
        let plain = |text: &str| {
            text.replace("const", "")
                .replace("volatile", "")
                .replace(' ', "")
        };
        let difference = match () {
            () if !same_scope => "they are in different namespaces or classes",
            () if plain(&wanted) == plain(&found) => {
                "they differ only in const or volatile, which is part of the symbol"
            }
            () => "their parameters differ, so to C++ they are two functions",
        };
        let help = format!(
            "make the declaration match {found}{}",
            facts.then_rebuild(missing.first())
        );
        Some(
            missing.pin(
                facts,
                Diagnostic::error(Code::SignatureMismatch, message)
                    .note(difference)
                    .help(help),
                MentionKind::Declaration,
            ),
        )
    }

    /// Whether a namesake is a function of its own, such as another class's method or an overload in use.
    fn is_meant_to_differ(&self, missing: &Missing, other: &Definition, same_scope: bool) -> bool {
        let innermost = |symbol: &str| {
            name::family(&name::without_parameters(symbol))
                .rsplit("::")
                .nth(1)
                .map(str::to_owned)
        };
        let scopes = innermost(&missing.need.name).zip(innermost(other.name()));
        let is_method = |symbol: &str| symbol.starts_with("_ZNK");
        let is_sibling = match scopes {
            Some((ours, theirs)) => ours != theirs && !is_nested(&missing.need.name, other.name()),
            None => is_method(&missing.need.name) != is_method(other.name()),
        };
        let uses_both = missing
            .needers
            .iter()
            .any(|needer| needer.needs().any(|need| need.name == other.name()));
        let is_nearby = || {
            self.facts
                .lookup
                .providers(self.facts.plan, &[&missing.need.name])[0]
                .is_some()
        };
        is_sibling || uses_both || (!same_scope && is_nearby())
    }

    /// A note on a defined name that is a slip of the keyboard away.
    pub fn likely_typo(&self, missing: &Missing) -> Option<String> {
        let wanted = name::identifier(&missing.need.name).to_lowercase();
        let distance =
            |identifier: &String| strsim::osa_distance(&identifier.to_lowercase(), &wanted);
        let known = self
            .by_identifier
            .get()?
            .iter()
            .map(|(identifier, found)| (distance(identifier), identifier, found));
        let close = known
            .filter(|&(distance, ..)| distance <= wanted.len() / 5)
            .filter(|(_, identifier, _)| **identifier != name::identifier(&missing.need.name));
        let other = close
            .min_by_key(|&(distance, identifier, _)| (distance, identifier))?
            .2
            .first()?;
        Some(format!(
            "{} defines the similar {}",
            self.facts.label(other.holder),
            readable(other.name())
        ))
    }
}

fn instantiation_help(instance: &str) -> String {
    format!(
        "move the template's body into its header, or add an explicit \
         instantiation of {instance} beside the body"
    )
}

/// Whether the scope of one lies inside that of the other.
fn is_nested(one: &str, other: &str) -> bool {
    let scope = |symbol: &str| {
        let family = name::family(&name::without_parameters(symbol));
        family[..family.rfind("::").map_or(0, |at| at + 2)].to_owned()
    };
    let (one, other) = (scope(one), scope(other));
    one.starts_with(&other) || other.starts_with(&one)
}
