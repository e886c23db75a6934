//! Names that more than one input defines.

use std::collections::BTreeMap;

use crate::explain::facts::{Facts, readable};
use crate::link::resolve::{Definition, Knowledge, ModuleSymbols, Symbol};
use crate::model::{Code, Diagnostic, Fix, Linkage, text};
use crate::source::MentionKind;

/// Two inputs, and the names that both define.
struct Clash<'a> {
    first: &'a ModuleSymbols,
    second: &'a ModuleSymbols,
    definitions: Vec<Definition<'a>>,
}

pub(super) fn explain(facts: &Facts) -> Vec<Diagnostic> {
    let (mut clashes, mut shadowed) = (BTreeMap::new(), BTreeMap::new());
    for definitions in facts
        .exports
        .values()
        .filter(|definitions| definitions.len() > 1)
    {
        let mut strong = definitions
            .iter()
            .filter(|definition| definition.linkage() == Linkage::Global);
        let Some(first) = strong.next() else { continue };
        // Among inputs of one kind the linker notices, so if it has not, there is nothing to notice.
        let is_real = |second: &&Definition| {
            let went_unheard = facts.may_have_missed_errors() && !first.holder.is_lto;
            facts.product.is_none() || went_unheard || second.holder.is_lto != first.holder.is_lto
        };
        for second in strong.filter(is_real) {
            record(&mut clashes, first, second);
        }
        let is_inlined_instead =
            |other: &&Definition| other.holder.is_lto && other.linkage() == Linkage::Weak;
        for weak in definitions
            .iter()
            .filter(is_inlined_instead)
            .filter(|_| !first.holder.is_lto)
        {
            record(&mut shadowed, first, weak);
        }
    }
    let errors = clashes
        .into_values()
        .map(|clash| clash.sorted().error(facts));
    errors
        .chain(
            shadowed
                .into_values()
                .map(|clash| clash.sorted().warning(facts)),
        )
        .collect()
}

fn record<'a>(
    clashes: &mut BTreeMap<[Option<usize>; 2], Clash<'a>>,
    first: &Definition<'a>,
    second: &Definition<'a>,
) {
    let empty = Clash {
        first: first.holder,
        second: second.holder,
        definitions: Vec::new(),
    };
    clashes
        .entry([first.holder.unit, second.holder.unit])
        .or_insert(empty)
        .definitions
        .push(*second);
}

impl Clash<'_> {
    fn sorted(mut self) -> Self {
        self.definitions.sort_by_key(Definition::name);
        self
    }

    fn names(&self) -> String {
        // A constructor has two symbols.
        let mut names: Vec<String> = self
            .definitions
            .iter()
            .map(|definition| readable(definition.name()))
            .collect();
        names.dedup();
        text::list(names, 3)
    }

    fn has_same_bytes(&self, facts: &Facts) -> bool {
        let bytes = |holder: &ModuleSymbols| match facts.source(holder) {
            Some(source) => Some(source.text.as_bytes()),
            None => Some(facts.prepared.units[holder.unit?].input.bytes.as_slice()),
        };
        bytes(self.first) == bytes(self.second)
    }

    /// Whether the second adds nothing to the first, as an object and its own source would.
    fn is_one_module(&self) -> bool {
        let strong = |holder: &ModuleSymbols| {
            holder
                .definitions()
                .filter(|d| d.linkage() == Linkage::Global)
                .count()
        };
        strong(self.second) == self.definitions.len()
            && strong(self.first) == self.definitions.len()
    }

    fn error(self, facts: &Facts) -> Diagnostic {
        let (first, second, names) = (
            facts.label(self.first),
            facts.label(self.second),
            self.names(),
        );
        let is_whole_file = |holder: &ModuleSymbols| facts.module(holder).file.bundles.len() <= 1;
        let spare = [self.second, self.first]
            .into_iter()
            .find(|holder| is_whole_file(holder));
        let drop = spare.map(|holder| Fix::Unlink(facts.path(holder).to_owned()));
        let spare = spare.map_or(second, |holder| facts.label(holder));

        let mut diagnostic = if self.has_same_bytes(facts) {
            let message = match first == second {
                true => format!("{first} is in the link twice"),
                false => format!("{second} has the same code as {first}, byte for byte"),
            };
            let mut diagnostic = Diagnostic::error(Code::SameInputTwice, message)
                .note(format!("so {names} would be defined twice"));
            diagnostic.fix = drop;
            diagnostic.help(if first == second {
                format!("name {first} only once")
            } else {
                format!("leave {spare} out of the inputs")
            })
        } else {
            let message = format!("both {first} and {second} define {names}");
            let mut diagnostic = Diagnostic::error(Code::DuplicateDefinition, message)
                .help(self.advice(facts, spare));
            diagnostic.fix = drop.filter(|_| self.is_one_module());
            diagnostic
        };
        if self.first.is_lto != self.second.is_lto {
            diagnostic = diagnostic.note("LTO code would get the LTO copy, and the rest the other");
        }
        self.pin(facts, diagnostic)
    }

    fn advice(&self, facts: &Facts, spare: &str) -> String {
        let rebuild = if facts
            .source(self.first)
            .and(facts.source(self.second))
            .is_some()
        {
            ""
        } else {
            ", and rebuild both"
        };
        match self.definitions[0].symbol {
            _ if self.is_one_module() => {
                format!("they define the same things, so leave {spare} out of the inputs")
            }
            Symbol::Function(function) if function.kernel => {
                format!("rename one kernel, or make both static{rebuild}")
            }
            Symbol::Function(_) => format!(
                "if it comes from a header, mark it inline; otherwise rename one or \
                 make it static{rebuild}"
            ),
            Symbol::Variable(_) => {
                format!("define it in one file, and declare it extern in the other{rebuild}")
            }
        }
    }

    fn warning(self, facts: &Facts) -> Diagnostic {
        let (strong, weak) = (facts.label(self.first), facts.label(self.second));
        let message = format!("both {strong} and {weak} define {}", self.names());
        let kind = if self.second.knowledge == Knowledge::Everything {
            "inline or weak copy"
        } else {
            "copy"
        };
        let diagnostic = Diagnostic::warning(Code::DuplicateDefinition, message)
            .note(format!(
                "LTO inlines the {kind} in {weak}, so the one in {strong} does not override it"
            ))
            .help(format!(
                "keep one definition, or rebuild {strong} with -dlto"
            ));
        self.pin(facts, diagnostic)
    }

    fn pin(&self, facts: &Facts, mut diagnostic: Diagnostic) -> Diagnostic {
        let name = self.definitions[0].name();
        diagnostic.symbols.extend(
            self.definitions[1..]
                .iter()
                .map(|definition| definition.name().to_owned()),
        );
        diagnostic.location = [self.second, self.first]
            .into_iter()
            .find_map(|holder| facts.line_of(holder, name, MentionKind::Definition));
        facts.pin(diagnostic, self.second, name, MentionKind::Definition)
    }
}
