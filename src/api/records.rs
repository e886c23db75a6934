//! The plain data types of the public library: diagnostics, entries and functions.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::inspect::EntryRef;
use crate::model::{self, Arch, CodeKind, Severity, name, text};

/// An error, a warning or a note about a result. It is displayed in the style of rustc.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Diagnostic {
    /// With the severity `Error`, there is no result.
    pub severity: Severity,
    /// A stable name, such as `missing-definition`. `docs/diagnostics.md` lists them.
    pub code: String,
    /// The description of the problem, which starts with the file and the line if they are known.
    pub message: String,
    /// Further details of the problem.
    pub notes: Vec<String>,
    /// A suggestion of what to change.
    pub help: Option<String>,
    /// The name of the input that the diagnostic is about.
    pub input: Option<String>,
    /// The mangled names that the diagnostic is about.
    pub symbols: Vec<String>,
    /// The source line that the diagnostic is about.
    #[serde(default)]
    pub location: Option<Location>,
}

/// A place in a source, a header or a PTX file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Location {
    /// The path, or the name that came with the text.
    pub file: String,
    /// The line number, counted from 1.
    pub line: usize,
    /// The column number, counted from 1, if it is known.
    pub column: Option<usize>,
}

impl Diagnostic {
    pub(super) fn of(diagnostic: &model::Diagnostic) -> Self {
        let input = diagnostic.input.as_ref();
        Self {
            severity: diagnostic.severity,
            code: diagnostic.code.slug().to_owned(),
            message: diagnostic.message_with_location(),
            notes: diagnostic.notes.clone(),
            help: diagnostic.help.clone(),
            input: input.map(|path| path.display().to_string()),
            symbols: diagnostic.symbols.clone(),
            location: diagnostic.location.as_ref().map(|location| Location {
                file: location.path.display().to_string(),
                line: location.line,
                column: location.column,
            }),
        }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let severity = self.severity.slug();
        let code = text::printable(&self.code);
        write!(f, "{severity}[{code}]: {}", text::printable(&self.message))?;
        for note in &self.notes {
            write!(f, "\n  note: {}", text::printable(note))?;
        }
        match &self.help {
            Some(help) => write!(f, "\n  help: {}", text::printable(help)),
            None => Ok(()),
        }
    }
}

/// One piece of code in a file. A cubin, a PTX module or an LTO-IR module is its own only entry.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// The entry's position in the file, for [`entry_bytes`](crate::ObjectCode::entry_bytes).
    pub index: usize,
    /// The kind of code that the entry holds.
    pub kind: CodeKind,
    /// The architecture that the entry was built for.
    pub arch: Arch,
    /// The name of the archive member that holds the entry.
    pub member: Option<String>,
    /// The unpacked size in bytes.
    pub size: u64,
}

impl Entry {
    pub(super) fn of(entry: EntryRef) -> Self {
        Self {
            index: entry.index,
            kind: entry.kind,
            arch: entry.arch,
            member: entry.member.name.clone(),
            size: entry.size(),
        }
    }
}

/// A kernel or a device function. Sizes are in bytes, and `None` if the code does not record them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Function {
    /// The symbol, by which the driver finds a kernel.
    pub name: String,
    /// This is true for a kernel, and false for a device function.
    pub kernel: bool,
    /// The architecture that the function was built for.
    pub arch: Arch,
    /// The number of registers per thread.
    pub registers: Option<u32>,
    /// The stack size per thread, which includes callees once the code is linked.
    pub stack: Option<u32>,
    /// The stack size per thread for this function alone.
    #[serde(default)]
    pub frame: Option<u32>,
    /// The bytes of spill stores, as `ptxas -v` counts them. Old cubins do not record them.
    pub spill_stores: Option<u32>,
    /// The bytes of spill loads.
    #[serde(default)]
    pub spill_loads: Option<u32>,
    /// The size of the static shared memory per block.
    pub shared: Option<u32>,
    /// The size of the machine code, which is `None` for PTX.
    pub code_size: Option<u32>,
    /// The size of constant bank 0, which holds a kernel's parameters.
    #[serde(default)]
    pub constant: Option<u32>,
    /// The maximum threads per block that the launch bounds allow.
    #[serde(default)]
    pub max_threads: Option<u32>,
}

impl Function {
    pub(super) fn of(function: &model::FunctionSymbol, arch: Arch) -> Self {
        let resources = &function.resources;
        Self {
            name: function.name.clone(),
            kernel: function.kernel,
            arch,
            registers: resources.registers,
            stack: resources.stack,
            spill_stores: resources.spills.map(|spills| spills.stores),
            shared: resources.shared,
            frame: resources.frame,
            spill_loads: resources.spills.map(|spills| spills.loads),
            constant: resources.constant,
            max_threads: resources.max_threads,
            code_size: resources.code_size,
        }
    }

    /// Returns the C++ signature, or the name itself if it is not mangled.
    pub fn demangled(&self) -> String {
        name::demangle(&self.name)
    }
}
