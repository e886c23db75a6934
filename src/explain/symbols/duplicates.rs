//! Reports symbols that more than one input defines.

use std::collections::BTreeMap;

use crate::explain::facts::{LinkFacts, readable};
use crate::link::resolve::{ResolvedModule, SymbolDefinition, SymbolRef};
use crate::model::{Diagnostic, DiagnosticCode, Linkage, SuggestedFix, text};
use crate::source::MentionKind;

/// Two modules, and the symbols that both define.
struct Duplicates<'a> {
    first: &'a ResolvedModule,
    second: &'a ResolvedModule,
    definitions: Vec<SymbolDefinition<'a>>,
}

pub(super) fn explain(facts: &LinkFacts) -> Vec<Diagnostic> {
    let mut clashes = BTreeMap::new();
    let mut shadowed = BTreeMap::new();
    for definitions in facts.exports.values().filter(|all| all.len() > 1) {
        let mut strong = definitions
            .iter()
            .filter(|d| d.linkage() == Linkage::Global);
        let Some(first) = strong.next() else { continue };
        // The linker catches duplicates unless only one is LTO-IR, so its success rules out the
        // rest.
        let may_be_unreported = facts.may_have_missed_errors() && !first.module.is_lto;
        for second in strong {
            let is_mixed = second.module.is_lto != first.module.is_lto;
            if facts.product.is_none() || may_be_unreported || is_mixed {
                record(&mut clashes, first, second);
            }
        }
        for other in definitions {
            if other.linkage() == Linkage::Weak && other.module.is_lto && !first.module.is_lto {
                record(&mut shadowed, first, other);
            }
        }
    }
    for clash in clashes.values_mut().chain(shadowed.values_mut()) {
        clash.definitions.sort_by_key(SymbolDefinition::name);
    }
    let errors = clashes.into_values().map(|clash| clash.error(facts));
    let warnings = shadowed.into_values().map(|clash| clash.warning(facts));
    errors.chain(warnings).collect()
}

fn record<'a>(
    clashes: &mut BTreeMap<[Option<usize>; 2], Duplicates<'a>>,
    first: &SymbolDefinition<'a>,
    second: &SymbolDefinition<'a>,
) {
    let empty = Duplicates {
        first: first.module,
        second: second.module,
        definitions: Vec::new(),
    };
    let key = [first.module.unit, second.module.unit];
    let clash = clashes.entry(key).or_insert(empty);
    clash.definitions.push(*second);
}

impl Duplicates<'_> {
    fn names(&self) -> String {
        // A constructor has two symbols.
        let symbols = self.definitions.iter().map(SymbolDefinition::name);
        let mut names: Vec<String> = symbols.map(readable).collect();
        names.dedup();
        text::list(names, 3)
    }

    fn has_same_bytes(&self, facts: &LinkFacts) -> bool {
        let bytes = |module: &ResolvedModule| match facts.source(module) {
            Some(source) => Some(source.text.as_bytes()),
            None => Some(facts.prepared.units[module.unit?].input.bytes.as_slice()),
        };
        bytes(self.first) == bytes(self.second)
    }

    /// Returns true if both define exactly the same strong symbols, like an object and its source.
    fn is_one_module(&self) -> bool {
        [self.first, self.second].into_iter().all(|module| {
            let strong = module
                .definitions()
                .filter(|d| d.linkage() == Linkage::Global);
            strong.count() == self.definitions.len()
        })
    }

    fn error(self, facts: &LinkFacts) -> Diagnostic {
        let first = facts.label(self.first);
        let second = facts.label(self.second);
        let names = self.names();
        let is_whole_file = |module: &&ResolvedModule| facts.input(module).file.fatbins.len() <= 1;
        let redundant = [self.second, self.first].into_iter().find(is_whole_file);
        let drop = redundant.map(|module| SuggestedFix::Unlink(facts.path(module).to_owned()));
        let redundant = redundant.map_or(second, |module| facts.label(module));

        let mut diagnostic = if self.has_same_bytes(facts) {
            let message = match first == second {
                true => format!("{first} is in the link twice"),
                false => format!("{second} has the same code as {first}, byte for byte"),
            };
            let mut diagnostic = Diagnostic::error(DiagnosticCode::SameInputTwice, message)
                .note(format!("so {names} would be defined twice"));
            diagnostic.fix = drop;
            diagnostic.help(if first == second {
                format!("list {first} only once")
            } else {
                format!("leave {redundant} out of the inputs")
            })
        } else {
            let message = format!("both {first} and {second} define {names}");
            let mut diagnostic = Diagnostic::error(DiagnosticCode::DuplicateDefinition, message)
                .help(self.advice(facts, redundant));
            diagnostic.fix = drop.filter(|_| self.is_one_module());
            diagnostic
        };
        if self.first.is_lto != self.second.is_lto {
            diagnostic = diagnostic.note("LTO code would get the LTO copy, and the rest the other");
        }
        self.point_at(facts, diagnostic)
    }

    fn advice(&self, facts: &LinkFacts, redundant: &str) -> String {
        let are_sources = facts.source(self.first).is_some() && facts.source(self.second).is_some();
        let rebuild = if are_sources {
            ""
        } else {
            ", and rebuild both"
        };
        match self.definitions[0].symbol {
            _ if self.is_one_module() => {
                format!("they define the same symbols, so leave {redundant} out of the inputs")
            }
            SymbolRef::Function(function) if function.kernel => {
                format!("rename one kernel, or make both static{rebuild}")
            }
            SymbolRef::Function(_) => format!(
                "if it comes from a header, mark it inline; otherwise rename one or \
                 make it static{rebuild}"
            ),
            SymbolRef::Variable(_) => {
                format!("define it in one file, and declare it extern in the other{rebuild}")
            }
        }
    }

    fn warning(self, facts: &LinkFacts) -> Diagnostic {
        let strong = facts.label(self.first);
        let weak = facts.label(self.second);
        let message = format!("both {strong} and {weak} define {}", self.names());
        let kind = if self.second.is_known() {
            "inline or weak copy"
        } else {
            "copy"
        };
        let note = format!(
            "LTO inlines the {kind} in {weak}, so the one in {strong} does not override it"
        );
        let help = format!("keep one definition, or rebuild {strong} with -dlto");
        let diagnostic = Diagnostic::warning(DiagnosticCode::DuplicateDefinition, message);
        self.point_at(facts, diagnostic.note(note).help(help))
    }

    fn point_at(&self, facts: &LinkFacts, mut diagnostic: Diagnostic) -> Diagnostic {
        let name = self.definitions[0].name();
        let others = self.definitions[1..].iter().map(SymbolDefinition::name);
        diagnostic.symbols = others.map(str::to_owned).collect();
        diagnostic.location = [self.second, self.first]
            .into_iter()
            .find_map(|module| facts.line_of(module, name, MentionKind::Definition));
        facts.point_at(diagnostic, self.second, name, MentionKind::Definition)
    }
}
