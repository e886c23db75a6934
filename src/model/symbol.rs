//! The symbols that a piece of device code defines and references.

use super::{Arch, Version};
use serde::{Deserialize, Serialize};
use std::collections::{HashMap, HashSet};
use std::fmt;
use std::ops::Range;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct CodeSymbols {
    pub functions: Vec<FunctionSymbol>,
    pub variables: Vec<VariableSymbol>,
    pub undefined: Vec<UndefinedSymbol>,
    pub origin: BuildOrigin,
}

/// What a cubin or a PTX module records about how it was built.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct BuildOrigin {
    /// The CUDA release that made a cubin.
    pub toolkit: Option<Version>,
    /// The value of `__CUDA_ARCH__` when the cubin was compiled.
    pub virtual_arch: Option<Arch>,
    /// This is true if the cubin comes from a device link. Older cubins do not record it.
    pub is_linked: Option<bool>,
    /// This is true for PTX with 32-bit addresses.
    pub is_32_bit: bool,
}

/// How a kernel does no work, typically because its body is under an `#if` for other GPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum StubKind {
    Empty,
    Trap,
    /// The kernel only makes one call, to print or to assert. Some real kernels do the same.
    Message,
}

impl StubKind {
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

impl CodeSymbols {
    /// Returns the names of the root functions and of all that they call, directly or indirectly.
    pub fn reached_from<'a>(
        modules: impl Iterator<Item = &'a Self>,
        is_root: impl Fn(&FunctionSymbol) -> bool,
    ) -> HashSet<&'a str> {
        let mut callees: HashMap<&str, Vec<&str>> = HashMap::new();
        let mut pending = Vec::new();
        for function in modules.flat_map(|symbols| &symbols.functions) {
            let known = callees.entry(&function.name).or_default();
            known.extend(function.callees.iter().map(String::as_str));
            if is_root(function) {
                pending.push(function.name.as_str());
            }
        }
        let mut reached = HashSet::new();
        while let Some(name) = pending.pop() {
            if reached.insert(name) {
                pending.extend(callees.get(name).into_iter().flatten());
            }
        }
        reached
    }

    /// Returns the names that other inputs can link against.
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
pub(crate) struct FunctionSymbol {
    pub name: String,
    pub kernel: bool,
    pub linkage: Linkage,
    pub resources: ResourceUsage,
    /// The prototype is known for PTX functions and for kernels in a cubin.
    pub prototype: Option<Prototype>,
    /// The names of the functions that this one calls directly.
    pub callees: Vec<String>,
    /// The byte range of the function's PTX text or machine code in the entry.
    pub extent: Range<usize>,
    /// The index in the cubin's symbol table, by which nvdisasm selects the function.
    pub symbol_index: Option<u32>,
    /// The number of named barriers that the function uses.
    pub barriers: u32,
    /// The offsets of the instructions that ptxas has marked as spill stores or spill loads.
    pub spill_marks: Vec<u32>,
    /// This is false if the cubin shows that the kernel uses no dynamic shared memory.
    #[serde(default)]
    pub has_room_for_dynamic_shared: bool,
    pub stub: Option<StubKind>,
    pub required: RequiredShape,
}

/// The sizes that every launch of a kernel must have. A size that is left to the launch is 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct RequiredShape {
    /// The threads of a block, in x, y and z.
    pub block: [u32; 3],
    /// The number of blocks in a cluster.
    pub cluster: u32,
}

/// The resources that a function uses. A metric that the code does not record is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ResourceUsage {
    pub registers: Option<u32>,
    /// The bytes of stack, which include callees after a link. Recursion and `alloca` leave the size unknown.
    pub stack: Option<u32>,
    /// The bytes of stack for this function alone.
    pub frame: Option<u32>,
    pub shared: Option<u32>,
    /// The size of constant bank 0, which holds a kernel's parameters.
    pub constant: Option<u32>,
    pub code_size: Option<u32>,
    /// The maximum threads per block that the launch bounds allow.
    pub max_threads: Option<u32>,
    /// Spills are read from the log of ptxas, or from the marks that a recent ptxas leaves.
    pub spills: Option<SpillBytes>,
    /// The dynamic shared memory of a launch, if Triton or a recording has given it.
    #[serde(skip)]
    pub dynamic_shared: Option<u32>,
    /// The sectors beyond the ideal, summed over the global accesses. Only an analysis fills it in.
    #[serde(skip)]
    pub extra_sectors: Option<u32>,
    /// The wavefronts beyond the ideal, summed over the shared accesses. Only an analysis fills it in.
    #[serde(skip)]
    pub extra_wavefronts: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SpillBytes {
    pub stores: u32,
    pub loads: u32,
}

/// The sizes in bytes of a function's parameters and result.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Prototype {
    pub parameters: Vec<u64>,
    /// The size is zero for a function that returns `void`.
    pub result: u64,
}

/// Formats a prototype like `(8 B, 4 B) -> 4 B`.
impl fmt::Display for Prototype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sizes: Vec<_> = self.parameters.iter().map(|n| format!("{n} B")).collect();
        match self.result {
            0 => write!(f, "({}) -> void", sizes.join(", ")),
            size => write!(f, "({}) -> {size} B", sizes.join(", ")),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct VariableSymbol {
    pub name: String,
    pub linkage: Linkage,
    pub space: MemorySpace,
    pub size: u64,
    /// A weak variable's initializer, without trailing zeros. It is `None` if it holds an address.
    pub initial: Option<Vec<u8>>,
}

impl VariableSymbol {
    pub fn initial_of(bytes: &[u8]) -> Vec<u8> {
        let last = bytes.iter().rposition(|&byte| byte != 0);
        bytes[..last.map_or(0, |last| last + 1)].to_vec()
    }
}

/// A symbol that the code references and that another input must define.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct UndefinedSymbol {
    pub name: String,
    /// The declared memory space and size, if the symbol is a variable.
    pub variable: Option<(MemorySpace, u64)>,
    pub prototype: Option<Prototype>,
    pub weak: bool,
    /// The symbol is declared as a kernel, to be launched from device code.
    pub kernel: bool,
}

impl UndefinedSymbol {
    /// Returns true unless the symbol is weak or an unsized `extern __shared__` array.
    pub fn is_required(&self) -> bool {
        !self.weak && self.variable != Some((MemorySpace::Shared, 0))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Linkage {
    #[default]
    Global,
    /// Templates and inline functions are weak, and the linker keeps one copy.
    Weak,
    /// The symbol is `static`, or in an unnamed namespace.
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
pub(crate) enum MemorySpace {
    Global,
    Constant,
    Shared,
    Managed,
}

impl MemorySpace {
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
