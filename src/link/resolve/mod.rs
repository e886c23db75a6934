//! Who defines and who needs each name, worked out by ourselves: the linker's log blames the wrong
//! file, stops at the first fault, and passes over several.

mod copies;
mod gather;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use crate::model::{Function, Linkage, Need, Symbols, Variable};

/// Two copies of one inline function or variable that differ.
pub(crate) struct Clash {
    pub name: String,
    /// Indices of holders: the one whose copy serves all, and one with another copy.
    pub holders: [usize; 2],
    pub difference: Difference,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Difference {
    KernelParameters,
    Prototype,
    Size,
    Value,
    Code,
}

/// What is known of one module's symbols.
pub(crate) struct ModuleSymbols {
    pub module: usize,
    /// `None` if the module is not in the link, being final, unfit or broken.
    pub unit: Option<usize>,
    pub is_lto: bool,
    pub symbols: Symbols,
    pub knowledge: Knowledge,
    /// What goes to the assembler: the unit itself, or what the linker makes of its LTO-IR alone.
    pub ptx: Option<Arc<str>>,
    /// Of LTO-IR: the assembler's errors about that PTX.
    pub complaints: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Knowledge {
    Everything,
    /// Whether it defines these functions, and no more.
    Only(BTreeSet<String>),
    /// With the reason.
    Nothing(String),
}

#[derive(Clone, Copy)]
pub(crate) enum Symbol<'a> {
    Function(&'a Function),
    Variable(&'a Variable),
}

#[derive(Clone, Copy)]
pub(crate) struct Definition<'a> {
    pub holder: &'a ModuleSymbols,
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
    /// In link order.
    pub holders: Vec<ModuleSymbols>,
    /// The weak symbols whose copies differ.
    pub clashes: Vec<Clash>,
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
            holder: self,
            symbol,
        })
    }

    /// What it expects another input to define.
    pub fn needs(&self) -> impl Iterator<Item = &Need> {
        let undefined = &self.symbols.undefined;
        undefined.iter().filter(|need| need.is_required())
    }
}

impl Resolution {
    pub fn linked(&self) -> impl Iterator<Item = &ModuleSymbols> {
        self.holders.iter().filter(|holder| holder.unit.is_some())
    }

    /// The definitions in the link that other inputs can use, by name, in link order.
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

    /// The functions that some kernel calls, directly or not, and the kernels themselves.
    pub fn reached_from(&self, is_root: impl Fn(&Function) -> bool) -> HashSet<&str> {
        Symbols::reached_from(self.linked().map(|holder| &holder.symbols), is_root)
    }

    /// The functions on a cycle of calls that this one leads into, in the order in which they call.
    pub fn cycle_from<'a>(&'a self, start: &'a str) -> Option<Vec<&'a str>> {
        let mut callees: HashMap<&str, &[String]> = HashMap::new();
        for function in self.linked().flat_map(|holder| &holder.symbols.functions) {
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
