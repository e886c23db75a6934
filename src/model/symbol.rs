//! What a piece of device code defines and needs.

use super::{Arch, Version};
use serde::{Deserialize, Serialize};
use std::collections::{HashMap, HashSet};
use std::fmt;
use std::ops::Range;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Symbols {
    pub functions: Vec<Function>,
    pub variables: Vec<Variable>,
    pub undefined: Vec<Need>,
    pub origin: Origin,
}

/// What code says of how it was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Origin {
    /// The CUDA release that made a cubin.
    pub toolkit: Option<Version>,
    /// The architecture that a cubin's `__CUDA_ARCH__` stood for.
    pub virtual_arch: Option<Arch>,
    /// Whether a cubin comes from a device link. Older ones do not tell.
    pub is_linked: Option<bool>,
    /// Of PTX.
    pub is_32_bit: bool,
}

/// A kernel that does no work, as one does whose body is under an `#if` for other GPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Stub {
    Empty,
    Trap,
    /// It makes one call to the driver, for a message or an assertion. So do some real kernels.
    Message,
}

impl Stub {
    pub fn slug(self) -> &'static str {
        match self {
            Self::Empty => "empty",
            Self::Trap => "trap",
            Self::Message => "message",
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Empty => "empty",
            Self::Trap => "only traps",
            Self::Message => "only a message",
        }
    }
}

impl Symbols {
    /// The names of the roots, and of all that they call in these modules, directly or not.
    pub fn reached_from<'a>(
        modules: impl Iterator<Item = &'a Self>,
        is_root: impl Fn(&Function) -> bool,
    ) -> HashSet<&'a str> {
        let (mut callees, mut pending) = (HashMap::<&str, Vec<&str>>::new(), Vec::new());
        for function in modules.flat_map(|symbols| &symbols.functions) {
            callees
                .entry(&function.name)
                .or_default()
                .extend(function.callees.iter().map(String::as_str));
            pending.extend(is_root(function).then_some(function.name.as_str()));
        }
        let mut reached = HashSet::new();
        while let Some(name) = pending.pop() {
            if reached.insert(name) {
                pending.extend(callees.get(name).into_iter().flatten());
            }
        }
        reached
    }

    /// The names that other inputs can use.
    pub fn exported(&self) -> impl Iterator<Item = &str> {
        let functions = self.functions.iter().map(|f| (f.linkage, &f.name));
        let variables = self.variables.iter().map(|v| (v.linkage, &v.name));
        functions
            .chain(variables)
            .filter(|(linkage, _)| *linkage != Linkage::Local)
            .map(|(_, name)| name.as_str())
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Function {
    pub name: String,
    pub kernel: bool,
    pub linkage: Linkage,
    pub resources: Resources,
    /// Known for PTX functions and for kernels in a cubin.
    pub prototype: Option<Prototype>,
    /// The names of the functions that it calls directly.
    pub callees: Vec<String>,
    /// Where its text or machine code lies in the entry.
    pub extent: Range<usize>,
    /// Its index in a cubin's symbol table, by which nvdisasm selects it.
    pub symbol_index: Option<u32>,
    /// The named barriers that it uses.
    pub barriers: u32,
    /// The offsets of the instructions that ptxas has marked as spills or refills.
    pub spill_marks: Vec<u32>,
    pub stub: Option<Stub>,
}

/// What a function uses. A figure that the code does not record is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Resources {
    pub registers: Option<u32>,
    /// Bytes of stack, callees included once linked. Recursion leaves it unknown.
    pub stack: Option<u32>,
    /// Bytes of stack for this function alone.
    pub frame: Option<u32>,
    pub shared: Option<u32>,
    /// Constant bank 0, which holds a kernel's parameters.
    pub constant: Option<u32>,
    pub code_size: Option<u32>,
    /// The most threads per block that its launch bounds allow.
    pub max_threads: Option<u32>,
    /// From the assembler's log, or from the marks that a recent one leaves in the cubin.
    pub spills: Option<Spills>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Spills {
    pub stores: u32,
    pub loads: u32,
}

/// The sizes in bytes of a function's parameters and result.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Prototype {
    pub parameters: Vec<u64>,
    /// Zero for a function without a result.
    pub result: u64,
}

/// `(8 B, 4 B) -> 4 B`.
impl fmt::Display for Prototype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sizes: Vec<String> = self
            .parameters
            .iter()
            .map(|size| format!("{size} B"))
            .collect();
        match self.result {
            0 => write!(f, "({}) -> void", sizes.join(", ")),
            size => write!(f, "({}) -> {size} B", sizes.join(", ")),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Variable {
    pub name: String,
    pub linkage: Linkage,
    pub space: Space,
    pub size: u64,
    /// Of a weak one, its first value without the zeros at the end. `None` if that holds an address.
    pub initial: Option<Vec<u8>>,
}

impl Variable {
    pub fn initial_of(bytes: &[u8]) -> Vec<u8> {
        let end = bytes
            .iter()
            .rposition(|&byte| byte != 0)
            .map_or(0, |last| last + 1);
        bytes[..end].to_vec()
    }
}

/// A name that the code uses and leaves for another input to define.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Need {
    pub name: String,
    /// The declared space and size, if it is a variable.
    pub variable: Option<(Space, u64)>,
    pub prototype: Option<Prototype>,
    pub weak: bool,
    /// Declared as a kernel, to be launched from device code.
    pub kernel: bool,
}

impl Need {
    /// Whether something has to define it. An unsized `extern __shared__` array is the launch's.
    pub fn is_required(&self) -> bool {
        !self.weak && self.variable != Some((Space::Shared, 0))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Linkage {
    #[default]
    Global,
    /// Templates and inline functions, of which the linker keeps one copy.
    Weak,
    /// `static`, or in an unnamed namespace.
    Local,
}

impl Linkage {
    pub fn slug(self) -> &'static str {
        match self {
            Self::Global => "global",
            Self::Weak => "weak",
            Self::Local => "local",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Space {
    Global,
    Constant,
    Shared,
    Managed,
}

impl Space {
    pub fn keyword(self) -> &'static str {
        match self {
            Self::Global => "__device__",
            Self::Constant => "__constant__",
            Self::Shared => "__shared__",
            Self::Managed => "__managed__",
        }
    }

    pub fn slug(self) -> &'static str {
        match self {
            Self::Global => "global",
            Self::Constant => "constant",
            Self::Shared => "shared",
            Self::Managed => "managed",
        }
    }
}
