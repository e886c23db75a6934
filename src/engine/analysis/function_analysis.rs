//! Analyzes the functions of one cubin.

use super::SourceTexts;
use crate::code::{DataFlow, OpcodeClass, RoutineProfile, findings};
use crate::engine::DeviceCode;
use crate::explain::findings::{ExplainedFinding, FindingExplainer};
use crate::model::occupancy::{BlockRequirements, KernelOccupancy, RESERVED_SHARED};
use crate::model::{Arch, Diagnostic, FunctionSymbol};
use crate::toolkit::ToolContext;

/// The block size assumed for a kernel without launch bounds.
const DEFAULT_BLOCK_SIZE: u32 = 256;

/// The launch configuration assumed when computing occupancy.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct AssumedLaunch {
    pub block: Option<u32>,
    /// Dynamic shared memory, in bytes.
    pub shared: u32,
}

pub(crate) struct FunctionAnalysis {
    pub function: FunctionSymbol,
    pub arch: Arch,
    pub profile: RoutineProfile,
    pub findings: Vec<ExplainedFinding>,
    /// Whether spills can be distinguished from other accesses to local memory.
    pub can_identify_spills: bool,
    /// Whether the code is unoptimized, in which case it gets no findings.
    pub is_debug: bool,
    /// Whether the resource usage is fixed, so that a link can no longer change it.
    has_fixed_resources: bool,
    is_relocatable: bool,
}

impl FunctionAnalysis {
    pub fn occupancy(&self, launch: AssumedLaunch) -> Option<KernelOccupancy> {
        let resources = &self.function.resources;
        let mut shared = resources.shared?;
        // From sm_90 on, a linked kernel's shared memory size includes the reserved part.
        if self.arch.sm >= 90 && !self.is_relocatable {
            shared = shared.checked_sub(RESERVED_SHARED).unwrap_or(shared);
        }
        let block = launch.block.or(resources.max_threads);
        let demand = BlockRequirements {
            threads: block.unwrap_or(DEFAULT_BLOCK_SIZE),
            max_threads: resources.max_threads,
            registers: resources.registers?,
            shared: shared.saturating_add(launch.shared),
            barriers: self.function.barriers,
        };
        KernelOccupancy::of(demand, self.arch)
            .filter(|_| self.function.kernel && self.has_fixed_resources)
    }
}

/// Analyzes the wanted functions, in cubin order.
pub(crate) fn analyze_functions(
    code: &DeviceCode,
    is_wanted: &(dyn Fn(&FunctionSymbol) -> bool + Sync),
    sources: &SourceTexts,
    context: ToolContext,
) -> Result<Vec<FunctionAnalysis>, Diagnostic> {
    let arch = code.arch()?;
    let (mut functions, is_debug, is_relocatable) = code.read_cubin(|cubin| {
        let functions = cubin.symbols()?.functions;
        Ok((functions, cubin.is_debug(), cubin.is_relocatable()))
    })?;
    functions.retain(|function| function.symbol_index.is_some() && is_wanted(function));
    let analyses = code.map_routines(&functions, context, |function, mut routine| {
        sources.trim_toolkit_lines(&mut routine);
        let routine = &routine;
        let values = DataFlow::new(routine);
        let is_cold = findings::cold_instructions(routine);
        let profile = RoutineProfile::new(routine, values.live_counts().as_deref(), &is_cold);
        let found = if is_debug {
            Vec::new()
        } else {
            findings::find(&values, &is_cold)
        };
        let subject = FindingExplainer {
            function,
            routine,
            line_of: &|place| sources.line(place),
        };
        let classes = profile.mix.by_class();
        let uses_shared = classes
            .iter()
            .any(|(class, _)| *class == OpcodeClass::Shared);
        FunctionAnalysis {
            function: function.clone(),
            arch,
            findings: subject.explain(found),
            can_identify_spills: function.resources.spills.is_some()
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
pub(crate) fn is_user_function(function: &FunctionSymbol) -> bool {
    !findings::is_library(&function.name) && !crate::link::probe::is_generated(&function.name)
}
