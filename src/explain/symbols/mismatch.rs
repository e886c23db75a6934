//! Reports a declaration that disagrees with the definition of its symbol. The linker accepts most
//! of these, and the code then reads the wrong bytes.

use std::cell::OnceCell;
use std::collections::HashSet;

use crate::explain::assembler::has_32_bit_addresses;
use crate::explain::facts::{LinkFacts, readable};
use crate::link::resolve::{ResolvedModule, SymbolDefinition, SymbolRef};
use crate::model::{
    CodeSymbols, Diagnostic, DiagnosticCode, FunctionSymbol, Linkage, MemorySpace, Prototype,
    UndefinedSymbol, VariableSymbol, name,
};
use crate::source::{MentionKind, SourceMention, words};

pub(super) fn explain(facts: &LinkFacts) -> Vec<Diagnostic> {
    let mut diagnostics = Vec::new();
    let siblings = vec![OnceCell::new(); facts.plan.modules.len()];
    let errors = facts.log.split("Prototype doesn't match for '").skip(1);
    let reported: HashSet<&str> = errors.filter_map(|rest| rest.split('\'').next()).collect();
    for referrer in facts.linked() {
        for need in &referrer.symbols.undefined {
            let definitions = facts.exports_of(&need.name).iter();
            let Some(&definition) = definitions.min_by_key(|d| d.linkage() != Linkage::Global)
            else {
                continue;
            };
            if has_32_bit_addresses(referrer) || has_32_bit_addresses(definition.module) {
                continue;
            }
            let reference = Reference {
                facts,
                siblings: &siblings,
                linker_reports_it: reported.contains(&*need.name),
                referrer,
                need,
                definition,
            };
            if let Some(error) = reference.disagreement() {
                diagnostics.push(facts.point_at(
                    error,
                    referrer,
                    &need.name,
                    MentionKind::Declaration,
                ));
            }
        }
    }
    diagnostics
}

struct Reference<'a> {
    facts: &'a LinkFacts<'a>,
    /// For each module, the symbols of the PTX in the same fatbin as its SASS.
    siblings: &'a [OnceCell<Option<CodeSymbols>>],
    linker_reports_it: bool,
    referrer: &'a ResolvedModule,
    need: &'a UndefinedSymbol,
    definition: SymbolDefinition<'a>,
}

impl Reference<'_> {
    fn disagreement(&self) -> Option<Diagnostic> {
        match (self.need.variable, self.definition.symbol) {
            (Some(declared), SymbolRef::Variable(variable)) => {
                self.of_variables(declared, variable)
            }
            (None, SymbolRef::Function(function)) if function.kernel == self.need.kernel => {
                self.of_functions(function)
            }
            (declared, symbol) => {
                let declared = match declared {
                    Some(_) => "as a variable",
                    None => function_kind(self.need.kernel),
                };
                let defined = match symbol {
                    SymbolRef::Function(function) => function_kind(function.kernel),
                    SymbolRef::Variable(_) => "as a variable",
                };
                Some(self.error(DiagnosticCode::SymbolKindMismatch, declared, defined))
            }
        }
    }

    fn error(&self, code: DiagnosticCode, declared: &str, defined: &str) -> Diagnostic {
        let facts = self.facts;
        let definer = self.definition.module;
        let name = readable(&self.need.name);
        let referrer = facts.label(self.referrer);
        let label = facts.label(definer);
        let message =
            format!("{referrer} declares {name} {declared}, but {label} defines it {defined}");
        let rebuild = facts.rebuild_advice(", and", &[self.referrer, definer]);
        let help = format!(
            "make the declaration and the definition agree, ideally with a shared header{rebuild}"
        );
        let diagnostic = Diagnostic::error(code, message).help(help);
        match facts.line_of(definer, &self.need.name, MentionKind::Definition) {
            Some(line) => diagnostic.note(format!("the definition is at {line}")),
            None => diagnostic,
        }
    }

    fn of_variables(
        &self,
        (space, size): (MemorySpace, u64),
        variable: &VariableSymbol,
    ) -> Option<Diagnostic> {
        if space != variable.space {
            let [declared, defined] =
                [space, variable.space].map(|space| format!("as {}", space.keyword()));
            return Some(self.error(DiagnosticCode::MemorySpaceMismatch, &declared, &defined));
        }
        // An array may be declared without its length.
        let [declared, defined] = [size, variable.size].map(|size| format!("with {size} bytes"));
        (size != 0 && size != variable.size)
            .then(|| self.error(DiagnosticCode::VariableSizeMismatch, &declared, &defined))
    }

    fn of_functions(&self, function: &FunctionSymbol) -> Option<Diagnostic> {
        let name = &self.need.name;
        // SASS has no readable prototypes, but the PTX in the same fatbin does.
        let is_in_doubt = self.linker_reports_it || self.facts.may_have_missed_errors();
        let sibling =
            |module: &ResolvedModule| is_in_doubt.then(|| self.sibling_ptx(module)).flatten();
        let declared = self.need.prototype.clone().or_else(|| {
            let mut needs = sibling(self.referrer)?.undefined.iter();
            needs.find(|need| need.name == *name)?.prototype.clone()
        });
        let defined = function.prototype.clone().or_else(|| {
            let mut functions = sibling(self.definition.module)?.functions.iter();
            functions.find(|f| f.name == *name)?.prototype.clone()
        });
        match (declared, defined) {
            (Some(declared), Some(defined)) if declared != defined && !function.kernel => {
                let [ours, theirs] = [&declared, &defined].map(|p| format!("as {p}"));
                let mut diagnostic = self.error(DiagnosticCode::PrototypeMismatch, &ours, &theirs);
                if is_numba_convention(&declared, &defined) {
                    diagnostic = diagnostic.note(
                        "the caller passes a pointer for the result first, and expects \
                         a status back, as Numba does",
                    );
                    let rebuild = self.facts.and_rebuild(self.definition.module);
                    diagnostic = diagnostic.help(format!(
                        "define it as int {}(T *result, …), storing through result and \
                         returning 0{rebuild}",
                        name::identifier(name)
                    ));
                }
                Some(diagnostic.note("the sizes are those of its parameters and its result"))
            }
            (declared, defined)
                if self.linker_reports_it
                    && (declared.is_none() || declared != defined || self.is_only_user()) =>
            {
                let defined = "with other parameters or another result";
                Some(self.error(
                    DiagnosticCode::PrototypeMismatch,
                    "with one prototype",
                    defined,
                ))
            }
            _ => self.of_source_types(),
        }
    }

    fn is_only_user(&self) -> bool {
        let needs_it = |module: &&ResolvedModule| {
            module
                .required_symbols()
                .any(|need| need.name == self.need.name)
        };
        self.facts.linked().filter(needs_it).count() == 1
    }

    fn sibling_ptx(&self, module: &ResolvedModule) -> Option<&CodeSymbols> {
        let read = || self.facts.lookup.sibling_symbols(self.facts.input(module));
        self.siblings[module.index].get_or_init(read).as_ref()
    }

    /// Compares the types in the sources, because `int` and `float` have the same size. The text
    /// only decides whether to ask the compiler, which has the last word.
    fn of_source_types(&self) -> Option<Diagnostic> {
        let only = |module, role| {
            let mut found = self.facts.mentions(module, &self.need.name);
            found.retain(|mention| mention.role == role && mention.parameters.is_some());
            found.pop().filter(|_| found.is_empty())
        };
        let user = self.facts.source(self.referrer)?;
        let definer = self.facts.source(self.definition.module)?;
        let declared = only(self.referrer, MentionKind::Declaration)?;
        let defined = only(self.definition.module, MentionKind::Definition)?;
        first_clash(&written_types(&declared), &written_types(&defined))?;
        let type_in = |source| self.facts.lookup.type_of(source, &self.need.name);
        let (place, ours, theirs) = first_clash(&type_in(user)?, &type_in(definer)?)?;
        let ours = match place {
            0 => format!("with a result of type {ours}"),
            _ => format!("with parameter {place} of type {ours}"),
        };
        Some(self.error(
            DiagnosticCode::PrototypeMismatch,
            &ours,
            &format!("with {theirs}"),
        ))
    }
}

/// Returns the result type and the parameter types as written, split at commas.
fn written_types(mention: &SourceMention) -> Vec<String> {
    let parameters = name::split_types(mention.parameters.as_deref().unwrap_or_default());
    [vec![mention.head.clone()], parameters].concat()
}

/// Returns the first position where one side passes an integer by value and the other a float.
fn first_clash(
    declared: &[String],
    defined: &[String],
) -> Option<(usize, &'static str, &'static str)> {
    let scalar = |text: &str| {
        let named = |&word: &&str| words(text).any(|other| other == word);
        ["float", "double", "long", "int", "unsigned"]
            .into_iter()
            .find(named)
            .filter(|_| !text.contains(['*', '&', '[', '<', '>']))
    };
    let is_real = |word: &str| matches!(word, "float" | "double");
    let pairs = declared.iter().zip(defined).enumerate();
    pairs
        .filter_map(|(place, (ours, theirs))| Some((place, scalar(ours)?, scalar(theirs)?)))
        .find(|(_, ours, theirs)| is_real(ours) != is_real(theirs))
}

fn is_numba_convention(declared: &Prototype, defined: &Prototype) -> bool {
    declared.result == 4 && declared.parameters.split_first() == Some((&8, &defined.parameters[..]))
}

fn function_kind(kernel: bool) -> &'static str {
    if kernel {
        "as a __global__ kernel"
    } else {
        "as a __device__ function"
    }
}
