//! Resolves symbols independently of the linker, whose log blames the wrong file, stops at the
//! first error, and misses several kinds of error.

mod copies;
mod gather;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use crate::model::{Function, Linkage, Need, Symbols, Variable};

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
pub(crate) struct ModuleSymbols {
    pub module: usize,
    /// The index of its unit, or `None` if it is non-relocatable, incompatible or damaged.
    pub unit: Option<usize>,
    pub is_lto: bool,
    pub symbols: Symbols,
    pub knowledge: Knowledge,
    /// The assembler's input: the unit itself, or the PTX from optimizing its LTO-IR alone.
    pub ptx: Option<Arc<str>>,
    /// For LTO-IR, the assembler's errors about that PTX.
    pub assembler_errors: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Knowledge {
    Everything,
    /// Only these function names were looked up.
    Only(BTreeSet<String>),
    /// The symbols could not be listed, for this reason.
    Nothing(String),
}

#[derive(Clone, Copy)]
pub(crate) enum Symbol<'a> {
    Function(&'a Function),
    Variable(&'a Variable),
}

#[derive(Clone, Copy)]
pub(crate) struct Definition<'a> {
    pub module: &'a ModuleSymbols,
    pub symbol: Symbol<'a>,
}

impl<'a> Definition<'a> {
    pub fn name(&self) -> &'a str {
        match self.symbol {
            Symbol::Function(function) => &function.name,
            Symbol::Variable(variable) => &variable.name,
        }
    }

    pub fn linkage(&self) -> Linkage {
        match self.symbol {
            Symbol::Function(function) => function.linkage,
            Symbol::Variable(variable) => variable.linkage,
        }
    }
}

#[derive(Default)]
pub(crate) struct Resolution {
    /// All modules, in link order.
    pub holders: Vec<ModuleSymbols>,
    /// The weak symbols whose copies differ.
    pub clashes: Vec<CopyMismatch>,
}

impl ModuleSymbols {
    pub fn is_known(&self) -> bool {
        self.knowledge == Knowledge::Everything
    }

    pub fn has_kernel(&self) -> bool {
        self.symbols.functions.iter().any(|f| f.kernel)
    }

    /// Returns the module's PTX, or an empty string if it has none.
    pub fn ptx_text(&self) -> &str {
        self.ptx.as_deref().unwrap_or_default()
    }

    pub fn function(&self, name: &str) -> Option<&Function> {
        self.symbols.functions.iter().find(|f| f.name == name)
    }

    pub fn function_names(&self) -> impl Iterator<Item = &str> {
        self.symbols.functions.iter().map(|f| f.name.as_str())
    }

    pub fn definitions(&self) -> impl Iterator<Item = Definition<'_>> {
        let functions = self.symbols.functions.iter().map(Symbol::Function);
        let symbols = functions.chain(self.symbols.variables.iter().map(Symbol::Variable));
        symbols.map(|symbol| Definition {
            module: self,
            symbol,
        })
    }

    /// Returns the undefined symbols that another input must define.
    pub fn needs(&self) -> impl Iterator<Item = &Need> {
        let undefined = &self.symbols.undefined;
        undefined.iter().filter(|need| need.is_required())
    }
}

impl Resolution {
    pub fn linked(&self) -> impl Iterator<Item = &ModuleSymbols> {
        self.holders.iter().filter(|module| module.unit.is_some())
    }

    /// Returns the linked definitions that other inputs can use, by name and in link order.
    pub fn exports(&self) -> HashMap<&str, Vec<Definition<'_>>> {
        let mut exports: HashMap<_, Vec<_>> = HashMap::new();
        for definition in self.linked().flat_map(ModuleSymbols::definitions) {
            if definition.linkage() != Linkage::Local {
                let name = definition.name();
                exports.entry(name).or_default().push(definition);
            }
        }
        exports
    }

    /// Returns the roots and every function that they call, directly or indirectly.
    pub fn reached_from(&self, is_root: impl Fn(&Function) -> bool) -> HashSet<&str> {
        Symbols::reached_from(self.linked().map(|module| &module.symbols), is_root)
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
