//! The functions of one cubin, from their bytes to what there is to say of them.

use super::SourceTexts;
use crate::code::{Class, Profile, Values, findings};
use crate::engine::DeviceCode;
use crate::explain::findings::{Found, Subject};
use crate::model::occupancy::{Demand, Occupancy, RESERVED_SHARED};
use crate::model::{Arch, Diagnostic, Function};
use crate::toolkit::Context;

/// The block size that is assumed of a kernel with no launch bounds.
const USUAL_BLOCK: u32 = 256;

/// How a kernel is taken to be launched.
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
    /// Whether its spills can be told from its other accesses to local memory.
    pub tells_spills: bool,
    /// Unoptimized code gets no findings.
    pub is_debug: bool,
    /// Whether a link can no longer change what it takes of a multiprocessor.
    is_settled: bool,
    is_relocatable: bool,
}

impl Study {
    pub fn occupancy(&self, launch: Launch) -> Option<Occupancy> {
        let resources = &self.function.resources;
        // From sm_90 on, a linked kernel's shared memory starts with the reserved part.
        let reserved = if self.arch.sm >= 90 && !self.is_relocatable {
            RESERVED_SHARED
        } else {
            0
        };
        let shared = resources.shared?;
        let demand = Demand {
            threads: launch
                .block
                .or(resources.max_threads)
                .unwrap_or(USUAL_BLOCK),
            max_threads: resources.max_threads,
            registers: resources.registers?,
            shared: shared
                .checked_sub(reserved)
                .unwrap_or(shared)
                .saturating_add(launch.shared),
            barriers: self.function.barriers,
        };
        Occupancy::of(demand, self.arch).filter(|_| self.function.kernel && self.is_settled)
    }
}

/// In the order of the cubin.
pub(crate) fn study(
    code: &DeviceCode,
    is_wanted: &(dyn Fn(&Function) -> bool + Sync),
    sources: &SourceTexts,
    context: Context,
) -> Result<Vec<Study>, Diagnostic> {
    let arch = code.arch()?;
    let (mut functions, is_debug, is_relocatable) = code.read_cubin(|cubin| {
        Ok((
            cubin.symbols()?.functions,
            cubin.is_debug(),
            cubin.is_relocatable(),
        ))
    })?;
    functions.retain(|function| function.symbol_index.is_some() && is_wanted(function));
    let studies = code.map_routines(&functions, context, |function, mut routine| {
        sources.keep_to_the_users(&mut routine);
        let routine = &routine;
        let (values, is_cold) = (Values::new(routine), findings::cold_instructions(routine));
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
        let is_alone = function.callees.is_empty()
            && profile
                .mix
                .by_class()
                .iter()
                .all(|(class, _)| *class != Class::Shared);
        Study {
            function: function.clone(),
            arch,
            findings: subject.explain(found),
            tells_spills: function.resources.spills.is_some()
                && function.spill_marks.len() == profile.mix.spills,
            is_debug,
            is_settled: !is_relocatable || is_alone,
            is_relocatable,
            profile,
        }
    });
    Ok(studies?)
}

/// Whether it is neither one of the math library's slow paths nor of our own making.
pub(crate) fn is_users(function: &Function) -> bool {
    !findings::is_library(&function.name) && !crate::link::probe::is_generated(&function.name)
}
