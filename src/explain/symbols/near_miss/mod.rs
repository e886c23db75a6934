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
            let holders = self.facts.resolution.holders.iter();
            for definition in holders.flat_map(ModuleSymbols::definitions) {
                let identifier = name::identifier(definition.name());
                index.entry(identifier).or_default().push(definition);
            }
            index
        });
        let wants_variable = missing.need.variable.is_some();
        let namesakes = index.get(&name::identifier(&missing.need.name));
        let namesakes = namesakes.into_iter().flatten().copied();
        namesakes.filter(move |d| matches!(d.symbol, Symbol::Variable(_)) == wants_variable)
    }

    fn usable_namesakes(&self, missing: &Missing) -> impl Iterator<Item = Definition<'a>> {
        self.namesakes(missing)
            .filter(|d| d.holder.unit.is_some() && d.linkage() != Linkage::Local)
    }

    fn members(&self) -> impl Iterator<Item = (&'a CodeFile, &'a Member)> {
        let files = self.facts.plan.files.iter().map(|file| &**file);
        files.flat_map(|file| file.members.iter().map(move |member| (file, member)))
    }

    /// The object whose host symbol table has the name. nvcc also leaves a host stub for each
    /// device function, even one that it has dropped from the device code.
    fn host_home(&self, missing: &Missing) -> Option<(&'a CodeFile, &'a Member)> {
        let tables = self.host_names.get_or_init(|| {
            let tables = self.members().map(|(file, member)| {
                let symbols = self.facts.lookup.host_symbols(member);
                let exported = symbols.into_iter().filter(HostSymbol::is_exported);
                (file, member, exported.map(|symbol| symbol.name).collect())
            });
            tables.collect()
        });
        let needers = missing.needers.iter();
        let needers = needers.filter_map(|holder| self.facts.module(holder).member());
        let &(file, member, _) = tables
            .iter()
            .filter(|(.., names)| names.contains(&missing.need.name))
            .min_by_key(|(_, member, _)| needers.clone().any(|m| std::ptr::eq(m, *member)))?;
        Some((file, member))
    }

    fn left_out(&self) -> impl Iterator<Item = &'a ModuleSymbols> {
        let holders = self.facts.resolution.holders.iter();
        holders.filter(|holder| self.facts.module(holder).pick == Pick::NotRelocatable)
    }

    fn deleted_by_lto(&self, missing: &Missing) -> Option<Diagnostic> {
        let facts = self.facts;
        let definitions = facts.exports_of(&missing.need.name);
        let label = facts.label(definitions.iter().find(|d| d.holder.is_lto)?.holder);
        let demand = missing.demand(facts);
        let caller = facts.labels(missing.needers.iter().copied().filter(|m| !m.is_lto));
        let message = format!("{demand}, which {label} defines, but LTO has removed it");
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
        let diagnostic = Diagnostic::error(Code::SymbolOptimizedAway, message)
            .note(note)
            .help(help)
            .fix(Fix::Options(vec![change]));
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
        let bare_ptx = self.facts.linked().filter(|holder| {
            let entry = self.facts.module(holder).picked_entry();
            entry.is_some_and(|e| e.kind == CodeKind::Ptx && e.is_relocatable() != Some(true))
        });
        // An object would have a host stub of the name.
        let home = self.left_out().chain(bare_ptx).find(|holder| {
            let member = self.facts.module(holder).member();
            let is_object = member.is_some_and(|member| !member.sections.is_empty());
            !is_object && holder.definitions().next().is_none()
        })?;
        Some(self.not_relocatable(missing, home, "was probably in"))
    }

    fn not_relocatable(&self, missing: &Missing, home: &ModuleSymbols, verb: &str) -> Diagnostic {
        let facts = self.facts;
        let path = facts.path(home);
        if libraries::is_shared(facts, home) {
            return libraries::only_in(facts, path, std::slice::from_ref(missing));
        }
        let demand = missing.demand(facts);
        let label = facts.label(home);
        let message = format!("{demand}, which {verb} {label}, but that was compiled without -rdc");
        let help = format!("rebuild {label} with -rdc=true (nvcc -dc instead of -c)");
        let diagnostic = Diagnostic::error(Code::NotRelocatable, message)
            .note("whole-program code exports nothing, and drops what its own kernels do not call")
            .help(help);
        missing.pin(facts, diagnostic, MentionKind::Use).about(path)
    }

    fn other_linkage(&self, missing: &Missing) -> Option<Diagnostic> {
        let facts = self.facts;
        let needed = &missing.need.name;
        let wants_c = !name::is_mangled(needed);
        let mut others = self
            .usable_namesakes(missing)
            .filter(|_| missing.need.variable.is_none());
        let other = others.find(|definition| name::is_mangled(definition.name()) == wants_c)?;
        let defined = other.name();
        let demand = missing.demand(facts);
        let label = facts.label(other.holder);
        let found = readable(defined);
        let (message, culprit, what) = if wants_c {
            let message = format!(
                "{demand} as extern \"C\", but {label} defines it as the C++ function {found}"
            );
            (message, other.holder, "definition")
        } else {
            let message =
                format!("{demand} as a C++ function, but {label} defines {found} as extern \"C\"");
            (message, missing.first(), "declaration")
        };
        let rebuild = facts.then_rebuild(culprit);
        let note = format!("the referenced symbol is {needed}, and the defined symbol is {defined}");
        let mut diagnostic = Diagnostic::error(Code::ExternCMismatch, message)
            .help(format!("put extern \"C\" on its {what}{rebuild}"));
        if wants_c {
            diagnostic.location = facts.line_of(other.holder, defined, MentionKind::Definition);
        }
        Some(missing.pin(facts, diagnostic.note(note), MentionKind::Declaration))
    }

    fn other_instance_or_signature(&self, missing: &Missing) -> Option<Diagnostic> {
        let facts = self.facts;
        let symbol = &missing.need.name;
        let demand = missing.demand(facts);
        let instance = name::without_parameters(symbol);
        let likeness = |other: &Definition| {
            let pairs = other.name().bytes().zip(symbol.bytes());
            let common_start = pairs.take_while(|(a, b)| a == b).count();
            let same_instance = name::without_parameters(other.name()) == instance;
            let same_scope = family(other.name()) == family(symbol);
            (same_instance, same_scope, common_start)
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
            let message = format!("{demand}, but no input instantiates {instance}");
            let mut diagnostic = Diagnostic::error(Code::TemplateNotInstantiated, message);
            let mut help = instantiation_help(&instance);
            if let Some(other) = nearest {
                let label = facts.label(other.holder);
                let found = readable(other.name());
                let note = format!("{label} instantiates only others, such as {found}");
                diagnostic.notes.push(note);
                help += &facts.then_rebuild(other.holder);
            }
            return Some(missing.pin(facts, diagnostic.help(help), MentionKind::Use));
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
        let is_operator = name::identifier(symbol).starts_with("operator");
        let is_near = has_same_parameters || (same_scope && !is_operator);
        if !is_near || self.is_meant_to_differ(missing, &other, same_scope) {
            return None;
        }
        let found = readable(other.name());
        let label = facts.label(other.holder);
        let message = format!("{demand}, but {label} defines {found}");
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
        let rebuild = facts.then_rebuild(missing.first());
        let diagnostic = Diagnostic::error(Code::SignatureMismatch, message)
            .note(difference)
            .help(format!("make the declaration match {found}{rebuild}"));
        Some(missing.pin(facts, diagnostic, MentionKind::Declaration))
    }

    /// Whether a namesake is a function of its own, such as another class's method or an overload in use.
    fn is_meant_to_differ(&self, missing: &Missing, other: &Definition, same_scope: bool) -> bool {
        let symbol = missing.need.name.as_str();
        let innermost = |symbol: &str| family(symbol).rsplit("::").nth(1).map(str::to_owned);
        let is_method = |symbol: &str| symbol.starts_with("_ZNK");
        let is_sibling = match innermost(symbol).zip(innermost(other.name())) {
            Some((ours, theirs)) => ours != theirs && !is_nested(symbol, other.name()),
            None => is_method(symbol) != is_method(other.name()),
        };
        let mut needs = missing.needers.iter().flat_map(|needer| needer.needs());
        let uses_both = needs.any(|need| need.name == other.name());
        let is_nearby = || self.facts.lookup.providers(self.facts.plan, &[symbol])[0].is_some();
        is_sibling || uses_both || (!same_scope && is_nearby())
    }

    /// A note on a defined name that is a slip of the keyboard away.
    pub fn likely_typo(&self, missing: &Missing) -> Option<String> {
        let wanted = name::identifier(&missing.need.name);
        let lowercase = wanted.to_lowercase();
        let index = self.by_identifier.get()?;
        let (_, nearest) = index
            .keys()
            .map(|name| (strsim::osa_distance(&name.to_lowercase(), &lowercase), name))
            .filter(|&(distance, name)| distance <= lowercase.len() / 5 && *name != wanted)
            .min()?;
        let other = index[nearest].first()?;
        let label = self.facts.label(other.holder);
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

/// Whether the scope of one lies inside that of the other.
fn is_nested(one: &str, other: &str) -> bool {
    let scope = |symbol: &str| {
        let family = family(symbol);
        family[..family.rfind("::").map_or(0, |at| at + 2)].to_owned()
    };
    let [one, other] = [one, other].map(scope);
    one.starts_with(&other) || other.starts_with(&one)
}
