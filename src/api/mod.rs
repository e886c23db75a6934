//! The public library. It has its own types, so that refactoring the model cannot change them.

mod error;
mod linker;
mod object;
mod options;
mod program;
mod records;
mod results;
mod toolkit;

pub use error::Error;
pub use linker::Linker;
pub use object::{ObjectCode, Origin};
pub use options::{CompileOption, FastCompile, LinkOption, Standard};
pub use program::Program;
pub use records::{Diagnostic, Entry, Function, Location};
pub use results::{LinkResult, LinkResults};
pub use toolkit::{Toolkit, isolate};
