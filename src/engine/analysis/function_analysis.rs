//! Analyzes the functions of one cubin.

use super::SourceTexts;
use crate::code::{
    self, DataFlow, DynamicSharedUse, OpcodeClass, RoutineProfile, StaticSharedLayout, findings,
};
use crate::engine::DeviceCode;
use crate::explain::findings::{ExplainedFinding, FindingExplainer};
use crate::model::occupancy::{
    BlockRequirements, BlockSizeOrigin, KernelOccupancy, RESERVED_SHARED,
};
use crate::model::{Arch, Diagnostic, FunctionSymbol};
use crate::toolkit::ToolContext;

/// The block size assumed for a kernel without launch bounds.
const DEFAULT_BLOCK_SIZE: u32 = 256;

/// The launch configuration assumed when computing occupancy.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct AssumedLaunch {
    pub block: Option<u32>,
    /// Dynamic shared memory, in bytes. `None` means that it is unknown.
    pub shared: Option<u32>,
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
    pub dynamic_shared: DynamicSharedUse,
    static_shared: StaticSharedLayout,
}

impl FunctionAnalysis {
    pub fn occupancy(&self, launch: AssumedLaunch) -> Option<KernelOccupancy> {
        let resources = &self.function.resources;
        let required = self.function.required;
        // A required size is also recorded as the maximum.
        let required_threads = resources.max_threads.filter(|_| required.block[0] > 0);
        let (threads, threads_origin) =
            match (launch.block, required_threads, resources.max_threads) {
                (Some(threads), ..) => (threads, BlockSizeOrigin::Option),
                (_, Some(threads), _) => (threads, BlockSizeOrigin::RequiredSize),
                (.., Some(threads)) => (threads, BlockSizeOrigin::LaunchBounds),
                _ => (DEFAULT_BLOCK_SIZE, BlockSizeOrigin::Default),
            };
        let demand = BlockRequirements {
            threads,
            threads_origin,
            max_threads: resources.max_threads,
            required_threads,
            registers: resources.registers?,
            moves_registers: self.profile.mix.count("USETMAXREG") > 0,
            shared: self
                .static_shared
                .arrays
                .saturating_add(launch.shared.unwrap_or(0)),
            has_unknown_shared: launch.shared.is_none()
                && self.dynamic_shared != DynamicSharedUse::Unused,
            barriers: self.function.barriers,
            cluster: required.cluster,
        };
        KernelOccupancy::of(demand, self.arch)
            .filter(|_| self.function.kernel && self.has_fixed_resources)
    }
}

fn static_shared(
    function: &FunctionSymbol,
    arch: Arch,
    is_relocatable: bool,
) -> StaticSharedLayout {
    let size = function.resources.shared.unwrap_or(0);
    // From sm_90 on, a linked kernel's shared memory size includes the reserved part.
    let has_reserved = arch.sm >= 90 && !is_relocatable && size >= RESERVED_SHARED;
    let reserved = if has_reserved { RESERVED_SHARED } else { 0 };
    StaticSharedLayout {
        reserved,
        arrays: size - reserved,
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
        let static_shared = static_shared(function, arch, is_relocatable);
        let dynamic_shared = match function.has_room_for_dynamic_shared {
            true => code::dynamic_shared_use(routine, static_shared),
            false => DynamicSharedUse::Unused,
        };
        FunctionAnalysis {
            function: function.clone(),
            arch,
            findings: subject.explain(found),
            can_identify_spills: function.resources.spills.is_some(),
            is_debug,
            has_fixed_resources: !is_relocatable || (function.callees.is_empty() && !uses_shared),
            dynamic_shared,
            static_shared,
            profile,
        }
    });
    Ok(analyses?)
}

/// Returns false for the math library's slow paths and for functions that fatscope generated.
pub(crate) fn is_user_function(function: &FunctionSymbol) -> bool {
    !findings::is_library(&function.name) && !crate::link::probe::is_generated(&function.name)
}
