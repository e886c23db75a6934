//! Resolves symbols independently of the linker, whose log blames the wrong file, stops at the
//! first error, and misses several kinds of error.

mod copies;
mod gather;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use crate::model::{CodeSymbols, FunctionSymbol, Linkage, UndefinedSymbol, VariableSymbol};

/// Two copies of one inline function or variable that differ.
pub(crate) struct CopyMismatch {
    pub name: String,
    /// The indices of the module whose copy the linker keeps, and of one with a different copy.
    pub modules: [usize; 2],
    pub difference: CopyDifference,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum CopyDifference {
    KernelParameters,
    Prototype,
    Size,
    Value,
    Code,
}

/// The symbols of one module, as far as they are known.
pub(crate) struct ResolvedModule {
    pub index: usize,
    /// The index of its unit, or `None` if it is non-relocatable, incompatible or damaged.
    pub unit: Option<usize>,
    pub is_lto: bool,
    pub symbols: CodeSymbols,
    pub coverage: SymbolCoverage,
    /// The assembler's input: the unit itself, or the PTX from optimizing its LTO-IR alone.
    pub ptx: Option<Arc<str>>,
    /// For LTO-IR, the assembler's errors about that PTX.
    pub assembler_errors: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum SymbolCoverage {
    Complete,
    /// Only these function names were looked up.
    Only(BTreeSet<String>),
    /// The symbols could not be listed, for this reason.
    Unlisted(String),
}

#[derive(Clone, Copy)]
pub(crate) enum SymbolRef<'a> {
    Function(&'a FunctionSymbol),
    Variable(&'a VariableSymbol),
}

#[derive(Clone, Copy)]
pub(crate) struct SymbolDefinition<'a> {
    pub module: &'a ResolvedModule,
    pub symbol: SymbolRef<'a>,
}

impl<'a> SymbolDefinition<'a> {
    pub fn name(&self) -> &'a str {
        match self.symbol {
            SymbolRef::Function(function) => &function.name,
            SymbolRef::Variable(variable) => &variable.name,
        }
    }

    pub fn linkage(&self) -> Linkage {
        match self.symbol {
            SymbolRef::Function(function) => function.linkage,
            SymbolRef::Variable(variable) => variable.linkage,
        }
    }
}

#[derive(Default)]
pub(crate) struct SymbolResolution {
    /// All modules, in link order.
    pub modules: Vec<ResolvedModule>,
    /// The weak symbols whose copies differ.
    pub clashes: Vec<CopyMismatch>,
}

impl ResolvedModule {
    pub fn is_known(&self) -> bool {
        self.coverage == SymbolCoverage::Complete
    }

    pub fn has_kernel(&self) -> bool {
        self.symbols.functions.iter().any(|f| f.kernel)
    }

    /// Returns the module's PTX, or an empty string if it has none.
    pub fn ptx_text(&self) -> &str {
        self.ptx.as_deref().unwrap_or_default()
    }

    pub fn function(&self, name: &str) -> Option<&FunctionSymbol> {
        self.symbols.functions.iter().find(|f| f.name == name)
    }

    pub fn function_names(&self) -> impl Iterator<Item = &str> {
        self.symbols.functions.iter().map(|f| f.name.as_str())
    }

    pub fn definitions(&self) -> impl Iterator<Item = SymbolDefinition<'_>> {
        let functions = self.symbols.functions.iter().map(SymbolRef::Function);
        let symbols = functions.chain(self.symbols.variables.iter().map(SymbolRef::Variable));
        symbols.map(|symbol| SymbolDefinition {
            module: self,
            symbol,
        })
    }

    /// Returns the undefined symbols that another input must define.
    pub fn required_symbols(&self) -> impl Iterator<Item = &UndefinedSymbol> {
        let undefined = &self.symbols.undefined;
        undefined.iter().filter(|need| need.is_required())
    }
}

impl SymbolResolution {
    pub fn linked(&self) -> impl Iterator<Item = &ResolvedModule> {
        self.modules.iter().filter(|module| module.unit.is_some())
    }

    /// Returns the linked definitions that other inputs can use, by name and in link order.
    pub fn exports(&self) -> HashMap<&str, Vec<SymbolDefinition<'_>>> {
        let mut exports: HashMap<_, Vec<_>> = HashMap::new();
        for definition in self.linked().flat_map(ResolvedModule::definitions) {
            if definition.linkage() != Linkage::Local {
                let name = definition.name();
                exports.entry(name).or_default().push(definition);
            }
        }
        exports
    }

    /// Returns the roots and every function that they call, directly or indirectly.
    pub fn reached_from(&self, is_root: impl Fn(&FunctionSymbol) -> bool) -> HashSet<&str> {
        CodeSymbols::reached_from(self.linked().map(|module| &module.symbols), is_root)
    }

    /// Returns the functions of a call cycle that `start` reaches, in call order.
    pub fn cycle_from<'a>(&'a self, start: &'a str) -> Option<Vec<&'a str>> {
        let mut callees: HashMap<&str, &[String]> = HashMap::new();
        for function in self.linked().flat_map(|module| &module.symbols.functions) {
            callees.entry(&function.name).or_insert(&function.callees);
        }
        let onward = |name| callees.get(name).copied().unwrap_or_default().iter();
        let mut path = vec![(start, onward(start))];
        let mut is_on_path = HashMap::from([(start, true)]);
        while let Some((caller, pending)) = path.last_mut() {
            let Some(next) = pending.next() else {
                is_on_path.insert(caller, false);
                path.pop();
                continue;
            };
            match is_on_path.get(next.as_str()) {
                Some(true) => {
                    let names = path.iter().map(|(name, _)| *name);
                    return Some(names.skip_while(|name| name != next).collect());
                }
                Some(false) => {}
                None => {
                    is_on_path.insert(next, true);
                    path.push((next, onward(next)));
                }
            }
        }
        None
    }
}
