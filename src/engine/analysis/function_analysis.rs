//! Analyzes the functions of one cubin.

use super::SourceTexts;
use crate::code::{Class, Profile, Values, findings};
use crate::engine::DeviceCode;
use crate::explain::findings::{Found, Subject};
use crate::model::occupancy::{Demand, Occupancy, RESERVED_SHARED};
use crate::model::{Arch, Diagnostic, Function};
use crate::toolkit::Context;

/// The block size assumed for a kernel without launch bounds.
const DEFAULT_BLOCK_SIZE: u32 = 256;

/// The launch configuration assumed when computing occupancy.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Launch {
    pub block: Option<u32>,
    /// Dynamic shared memory, in bytes.
    pub shared: u32,
}

pub(crate) struct Study {
    pub function: Function,
    pub arch: Arch,
    pub profile: Profile,
    pub findings: Vec<Found>,
    /// Whether spills can be distinguished from other accesses to local memory.
    pub tells_spills: bool,
    /// Whether the code is unoptimized, in which case it gets no findings.
    pub is_debug: bool,
    /// Whether the resource usage is fixed, so that a link can no longer change it.
    has_fixed_resources: bool,
    is_relocatable: bool,
}

impl Study {
    pub fn occupancy(&self, launch: Launch) -> Option<Occupancy> {
        let resources = &self.function.resources;
        let mut shared = resources.shared?;
        // From sm_90 on, a linked kernel's shared memory size includes the reserved part.
        if self.arch.sm >= 90 && !self.is_relocatable {
            shared = shared.checked_sub(RESERVED_SHARED).unwrap_or(shared);
        }
        let block = launch.block.or(resources.max_threads);
        let demand = Demand {
            threads: block.unwrap_or(DEFAULT_BLOCK_SIZE),
            max_threads: resources.max_threads,
            registers: resources.registers?,
            shared: shared.saturating_add(launch.shared),
            barriers: self.function.barriers,
        };
        Occupancy::of(demand, self.arch)
            .filter(|_| self.function.kernel && self.has_fixed_resources)
    }
}

/// Analyzes the wanted functions, in cubin order.
pub(crate) fn study(
    code: &DeviceCode,
    is_wanted: &(dyn Fn(&Function) -> bool + Sync),
    sources: &SourceTexts,
    context: Context,
) -> Result<Vec<Study>, Diagnostic> {
    let arch = code.arch()?;
    let (mut functions, is_debug, is_relocatable) = code.read_cubin(|cubin| {
        let functions = cubin.symbols()?.functions;
        Ok((functions, cubin.is_debug(), cubin.is_relocatable()))
    })?;
    functions.retain(|function| function.symbol_index.is_some() && is_wanted(function));
    let analyses = code.map_routines(&functions, context, |function, mut routine| {
        sources.keep_to_the_users(&mut routine);
        let routine = &routine;
        let values = Values::new(routine);
        let is_cold = findings::cold_instructions(routine);
        let profile = Profile::new(routine, values.live_counts().as_deref(), &is_cold);
        let found = if is_debug {
            Vec::new()
        } else {
            findings::find(&values, &is_cold)
        };
        let subject = Subject {
            function,
            routine,
            line_of: &|place| sources.line(place),
        };
        let classes = profile.mix.by_class();
        let uses_shared = classes.iter().any(|(class, _)| *class == Class::Shared);
        Study {
            function: function.clone(),
            arch,
            findings: subject.explain(found),
            tells_spills: function.resources.spills.is_some()
                && function.spill_marks.len() == profile.mix.spills,
            is_debug,
            has_fixed_resources: !is_relocatable || (function.callees.is_empty() && !uses_shared),
            is_relocatable,
            profile,
        }
    });
    Ok(analyses?)
}

/// Returns false for the math library's slow paths and for functions that fatscope generated.
pub(crate) fn is_users(function: &Function) -> bool {
    !findings::is_library(&function.name) && !crate::link::probe::is_generated(&function.name)
}
