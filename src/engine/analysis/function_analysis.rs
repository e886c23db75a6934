//! Analyzes the functions of one cubin.

use super::SourceTexts;
use super::accesses::{AccessTotals, AnalyzedAccess, place_accesses};
use super::launch::{AssumedLaunch, KernelResources};
use crate::code::findings::{self, RoutineFacts};
use crate::code::lanes::LaneAnalysis;
use crate::code::{DataFlow, DynamicSharedUse, Routine, RoutineProfile};
use crate::engine::DeviceCode;
use crate::explain::findings::{ExplainedFinding, FindingExplainer};
use crate::inspect::CubinNotes;
use crate::model::instances::{InstanceLabel, InstanceNames};
use crate::model::launch::BlockShapes;
use crate::model::occupancy::{BlockRequirements, KernelOccupancy};
use crate::model::{Arch, Diagnostic, FunctionSymbol, name};
use crate::toolkit::ToolContext;

pub(crate) struct FunctionAnalysis {
    pub function: FunctionSymbol,
    pub label: InstanceLabel,
    /// What tells this code from other cubins of a recording with the same kernel.
    pub variant: Option<String>,
    pub arch: Arch,
    pub profile: RoutineProfile,
    pub launch: AssumedLaunch,
    pub shapes: BlockShapes,
    /// Every global and shared access, in the order of the code.
    pub accesses: Vec<AnalyzedAccess>,
    /// The findings that are worth acting on, the heaviest first.
    pub findings: Vec<ExplainedFinding>,
    /// The findings that concern only a small share of the function's work.
    pub minor_findings: Vec<ExplainedFinding>,
    /// Whether spills can be distinguished from other accesses to local memory.
    pub can_identify_spills: bool,
    /// Whether the code is unoptimized, in which case it gets no findings.
    pub is_debug: bool,
    pub dynamic_shared: DynamicSharedUse,
    /// This is `None` for a device function, or if a link can still change the resources.
    block: Option<BlockRequirements>,
}

/// What all functions of one cubin have in common.
struct CubinAnalyzer<'a> {
    arch: Arch,
    is_debug: bool,
    is_relocatable: bool,
    /// This is true for one of NVIDIA's closed libraries, whose code its users cannot change.
    is_closed: bool,
    launch: AssumedLaunch,
    notes: &'a CubinNotes,
    sources: &'a SourceTexts<'a>,
    instances: &'a InstanceNames,
}

impl FunctionAnalysis {
    /// Returns the function's label, with its variant if it has one.
    pub fn title(&self, width: usize) -> String {
        match &self.variant {
            Some(variant) => format!("{} ({variant})", self.label.fit(width)),
            None => self.label.fit(width),
        }
    }

    pub fn occupancy(&self) -> Option<KernelOccupancy> {
        KernelOccupancy::of(self.block?, self.arch)
    }

    /// Returns the occupancy for blocks of another size.
    pub fn occupancy_with(&self, threads: u32) -> Option<KernelOccupancy> {
        KernelOccupancy::of(
            BlockRequirements {
                threads,
                ..self.block?
            },
            self.arch,
        )
    }

    /// Shows the minor findings with the others.
    pub fn include_minor_findings(&mut self) {
        self.findings.append(&mut self.minor_findings);
    }
}

/// Analyzes the wanted functions, in cubin order.
pub(crate) fn analyze_functions(
    code: &DeviceCode,
    is_wanted: &(dyn Fn(&FunctionSymbol) -> bool + Sync),
    launch: AssumedLaunch,
    sources: &SourceTexts,
    context: ToolContext,
) -> Result<Vec<FunctionAnalysis>, Diagnostic> {
    let (mut functions, is_debug, is_relocatable) = code.read_cubin(|cubin| {
        let functions = cubin.symbols()?.functions;
        Ok((functions, cubin.is_debug(), cubin.is_relocatable()))
    })?;
    let notes = &code
        .notes()
        .cloned()
        .unwrap_or_else(|| sources.cubin_notes());
    notes.apply_to(&mut functions);
    let own_instances;
    let instances = match sources.instances() {
        Some(instances) => instances,
        None => {
            own_instances = InstanceNames::of_symbols(functions.iter().map(|it| &*it.name));
            &own_instances
        }
    };
    let analyzer = CubinAnalyzer {
        arch: code.arch()?,
        is_debug,
        is_relocatable,
        is_closed: code.is_in_nvidia_library(),
        launch,
        notes,
        sources,
        instances,
    };
    functions.retain(|function| function.symbol_index.is_some() && is_wanted(function));
    let analyses = code.map_routines(&functions, context, |function, mut routine| {
        sources.trim_toolkit_lines(&mut routine);
        analyzer.analyze(function, &routine)
    });
    Ok(analyses?)
}

impl CubinAnalyzer<'_> {
    fn analyze(&self, function: &FunctionSymbol, routine: &Routine) -> FunctionAnalysis {
        let values = DataFlow::new(routine);
        let is_cold = findings::cold_instructions(routine);
        let launch = self.launch.or(self.notes.launch_of(&function.name));
        let shapes = launch.block_shapes(function, routine, self.sources);
        let lanes = LaneAnalysis::new(&values, self.arch.sm, &shapes.shapes);
        let resources = KernelResources::new(function, routine, self.arch, self.is_relocatable);
        let block = resources.block(shapes.threads(), launch);
        let label = self.instances.label(&name::demangle(&function.name));
        let mut found = Vec::new();
        if !self.is_debug && !self.is_closed {
            let known_block = block.filter(|_| shapes.is_size_known());
            let facts =
                RoutineFacts::new(function, self.arch, known_block, &values, &lanes, &is_cold);
            let explainer = FindingExplainer {
                facts: &facts,
                label: &label,
                shapes: &shapes,
                sources: self.sources,
            };
            found = explainer.explain(findings::find(&facts));
        }
        let (minor_findings, findings) = found.into_iter().partition(ExplainedFinding::is_minor);
        let accesses = place_accesses(routine, &lanes, self.sources);
        let mut measured = function.clone();
        AccessTotals::new(routine, &accesses).write_to(&mut measured.resources);
        FunctionAnalysis {
            function: measured,
            label,
            arch: self.arch,
            profile: RoutineProfile::new(routine, values.live_counts().as_deref(), &is_cold),
            launch,
            variant: self.notes.variant.clone(),
            shapes,
            accesses,
            findings,
            minor_findings,
            can_identify_spills: function.resources.spills.is_some(),
            is_debug: self.is_debug,
            dynamic_shared: resources.dynamic_shared,
            block,
        }
    }
}

/// Returns false for the math library's slow paths and for functions that fatscope generated.
pub(crate) fn is_user_function(function: &FunctionSymbol) -> bool {
    !findings::is_library(&function.name) && !crate::link::probe::is_generated(&function.name)
}
