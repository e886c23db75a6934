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
    /// Known only for a function that a link has assembled.
    pub spill_stores: Option<u32>,
    /// Static shared memory per block.
    pub shared: Option<u32>,
    /// `None` for PTX.
    pub code_size: Option<u32>,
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
            code_size: resources.code_size,
        }
    }

    /// The C++ signature, or the name itself if it is not mangled.
    pub fn demangled(&self) -> String {
        name::demangle(&self.name)
    }
}
