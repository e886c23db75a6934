//! Plain descriptions: of a problem, an entry, a function.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::inspect::EntryRef;
use crate::model::{self, Arch, CodeKind, Severity, name, text};

/// One cause of a failure, or one thing to know about a result. It displays as rustc's do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Diagnostic {
    /// An error means that there is no result.
    pub severity: Severity,
    /// A stable name, such as `missing-definition`. `docs/diagnostics.md` lists them.
    pub code: String,
    /// What is wrong. It starts with the file and the line, if they are known.
    pub message: String,
    /// Further facts.
    pub notes: Vec<String>,
    /// What to change.
    pub help: Option<String>,
    /// The name of the input that it is about.
    pub input: Option<String>,
    /// The mangled names that it is about.
    pub symbols: Vec<String>,
    /// The line that it is about.
    #[serde(default)]
    pub location: Option<Location>,
}

/// A place in a source, a header or a PTX file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Location {
    /// The path, or the name that came with the text.
    pub file: String,
    /// From 1.
    pub line: usize,
    /// From 1, if it is known.
    pub column: Option<usize>,
}

impl Diagnostic {
    pub(super) fn of(diagnostic: &model::Diagnostic) -> Self {
        Self {
            severity: diagnostic.severity,
            code: diagnostic.code.slug().to_owned(),
            message: diagnostic.placed_message(),
            notes: diagnostic.notes.clone(),
            help: diagnostic.help.clone(),
            input: diagnostic
                .input
                .as_ref()
                .map(|path| path.display().to_string()),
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
        let (severity, code) = (self.severity.slug(), text::printable(&self.code));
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
    /// Its place in the file, for [`entry_bytes`](crate::ObjectCode::entry_bytes).
    pub index: usize,
    /// What it holds.
    pub kind: CodeKind,
    /// What it was built for.
    pub arch: Arch,
    /// The archive member that holds it.
    pub member: Option<String>,
    /// In bytes, unpacked.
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

/// A kernel or a device function. Sizes are in bytes, and `None` where the code does not tell.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Function {
    /// The symbol, by which the driver finds a kernel.
    pub name: String,
    /// Whether the host can launch it.
    pub kernel: bool,
    /// What it was built for.
    pub arch: Arch,
    /// Per thread.
    pub registers: Option<u32>,
    /// Per thread. Once it is linked, its callees count too.
    pub stack: Option<u32>,
    /// Per thread, for this function alone.
    #[serde(default)]
    pub frame: Option<u32>,
    /// As `ptxas -v` counts them. Old cubins do not record them.
    pub spill_stores: Option<u32>,
    /// The bytes that are loaded back.
    #[serde(default)]
    pub spill_loads: Option<u32>,
    /// Static shared memory per block.
    pub shared: Option<u32>,
    /// `None` for PTX.
    pub code_size: Option<u32>,
    /// Of constant bank 0, which holds a kernel's parameters.
    #[serde(default)]
    pub constant: Option<u32>,
    /// The most threads per block that its launch bounds allow.
    #[serde(default)]
    pub max_threads: Option<u32>,
}

impl Function {
    pub(super) fn of(function: &model::Function, arch: Arch) -> Self {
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

    /// The C++ signature, or the name itself if it is not mangled.
    pub fn demangled(&self) -> String {
        name::demangle(&self.name)
    }
}
