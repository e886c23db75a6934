//! From a link set to what NVIDIA's linker makes of it. This layer finds facts; `explain` judges.
//!
//! [`Plan`] decides which code goes in, [`Prepared`] holds it compiled and checked, and
//! [`Outcome`] is the linker's answer.

mod assembler;
mod cache;
mod compile;
mod emit;
pub(crate) mod import;
pub(crate) mod log;
mod members;
pub(crate) mod options;
mod outcome;
mod pick;
mod plan;
mod prepare;
mod probe;
mod product;
mod query;
pub(crate) mod resolve;
mod set;
pub(crate) mod set_file;
mod target;

use std::path::PathBuf;

use rayon::prelude::*;

pub(crate) use compile::{Compiled, Goal, compile, needs_host_compiler};
pub(crate) use emit::{Emit, EmitError, fatbin};
pub(crate) use options::Options;
pub(crate) use outcome::Outcome;
pub(crate) use pick::{Pick, is_linkable};
pub(crate) use plan::{Conflict, Module, Plan};
pub(crate) use prepare::{Prepared, Unit};
pub(crate) use product::{Product, PtxOrigin};
pub(crate) use query::ptx_of_lto_ir;
pub(crate) use set::{Input, LinkSet};
pub(crate) use target::default_arch;

use crate::inspect::Stamp;
use crate::toolkit::{Limits, Toolchain};

/// What every step of a link needs besides its inputs.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub toolchain: &'a Toolchain,
    pub limits: &'a Limits,
    pub observer: &'a (dyn Fn(Progress) + Sync),
}

pub(crate) enum Progress {
    /// The step that has just begun, in words.
    Stage(String),
    /// Files that the result depends on, as they were when read. Those that do not exist count
    /// too: creating one would change the result.
    Read(Vec<(PathBuf, Stamp)>),
    /// The headers of one source.
    Headers(PathBuf, Vec<PathBuf>),
}

impl<'a> Context<'a> {
    /// With nobody following the progress.
    pub fn quiet(toolchain: &'a Toolchain, limits: &'a Limits) -> Self {
        Self {
            toolchain,
            limits,
            observer: &|_| {},
        }
    }

    pub fn stage(&self, words: impl Into<String>) {
        (self.observer)(Progress::Stage(words.into()));
    }
}

/// Maps on threads of its own, one per core: the work is waiting for children, which would hold up
/// the shared pool.
pub(crate) fn parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let map = || items.par_iter().with_max_len(1).map(&work).collect();
    match rayon::ThreadPoolBuilder::new().build() {
        Ok(pool) => pool.install(map),
        Err(_) => map(),
    }
}
