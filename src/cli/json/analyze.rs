//! The JSON of `fatscope analyze` and `fatscope sweep`.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Number;

use super::{FunctionJson, InEntryJson};
use crate::code::{CodeSourceLine, DynamicSharedUse, InstructionMix, LoopWork};
use crate::engine::analysis::{AnalyzedAccess, FunctionAnalysis};
use crate::engine::sweep::SweepVariant;
use crate::model::occupancy::KernelOccupancy;

#[derive(Serialize)]
pub(in crate::cli) struct AnalyzeJson<'a> {
    counts: &'static str,
    functions: Vec<InEntryJson<'a, AnalysisJson<'a>>>,
}

#[derive(Serialize)]
pub(in crate::cli) struct VariantJson<'a> {
    settings: BTreeMap<&'a str, &'a str>,
    error: Option<String>,
    functions: Vec<AnalysisJson<'a>>,
}

#[derive(Serialize)]
pub(in crate::cli) struct AnalysisJson<'a> {
    #[serde(flatten)]
    function: FunctionJson<'a>,
    #[serde(flatten)]
    mix: InstructionCounts<'a>,
    unknown_opcodes: Vec<&'a str>,
    uses_dynamic_shared: Option<bool>,
    local_accesses: Option<usize>,
    peak_live: Option<Peak<'a>>,
    loops: Vec<Loop<'a>>,
    hottest_loop: Option<usize>,
    lines: Vec<Line<'a>>,
    occupancy: Option<Occupancy>,
    block: Option<BlockJson<'a>>,
    accesses: Vec<AccessJson<'a>>,
}

#[derive(Serialize)]
struct BlockJson<'a> {
    shapes: &'a [[u32; 3]],
    from: &'static str,
}

#[derive(Serialize)]
struct AccessJson<'a> {
    offset: u32,
    #[serde(flatten)]
    at: SourcePosition<'a>,
    space: &'static str,
    store: bool,
    bytes: u32,
    per_request: Option<Number>,
    ideal: Option<Number>,
    least: Option<Number>,
    most: Option<Number>,
    assumes_large_stride: bool,
}

#[derive(Serialize)]
struct InstructionCounts<'a> {
    instructions: usize,
    opcodes: &'a BTreeMap<String, usize>,
    classes: BTreeMap<&'static str, usize>,
}

#[derive(Serialize)]
struct SourcePosition<'a> {
    file: Option<&'a str>,
    line: Option<usize>,
}

#[derive(Serialize)]
struct Peak<'a> {
    registers: u16,
    offset: u32,
    #[serde(flatten)]
    at: SourcePosition<'a>,
}

#[derive(Serialize)]
struct Loop<'a> {
    depth: usize,
    offset: u32,
    #[serde(flatten)]
    mix: InstructionCounts<'a>,
    spill_bytes: Option<u32>,
    slow_path: bool,
    main: bool,
    spin_wait: bool,
    issue_loop: bool,
    #[serde(flatten)]
    work: LoopWorkJson,
    #[serde(flatten)]
    at: SourcePosition<'a>,
}

#[derive(Serialize)]
struct LoopWorkJson {
    mmas: usize,
    mma_waits: usize,
    memory: Vec<LoopAccessJson>,
    barriers: usize,
    mbarrier_waits: usize,
    spin_waits: usize,
}

#[derive(Serialize)]
struct LoopAccessJson {
    kind: &'static str,
    bits: Option<u32>,
    count: usize,
}

#[derive(Serialize)]
struct Line<'a> {
    #[serde(flatten)]
    at: SourcePosition<'a>,
    instructions: usize,
    spill_bytes: Option<u32>,
    instructions_with_inlined: usize,
    spill_bytes_with_inlined: Option<u32>,
}

#[derive(Serialize)]
struct Occupancy {
    block: u32,
    blocks: u32,
    warps: u32,
    max_warps: u32,
    limited_by: Vec<&'static str>,
    registers_to_gain: Option<u32>,
    shared_to_gain: Option<u32>,
    carve_out: u32,
    cluster: Option<u32>,
    unknown_dynamic_shared: bool,
    setmaxnreg: bool,
    upper_bound: bool,
}

impl<'a> From<&'a AnalyzedAccess> for AccessJson<'a> {
    fn from(access: &'a AnalyzedAccess) -> Self {
        let cost = access.cost;
        let certain = cost.filter(|cost| cost.are_lanes_certain);
        Self {
            offset: access.offset,
            at: access.source_lines.first().into(),
            space: access.kind.space.slug(),
            store: access.kind.is_store(),
            bytes: access.kind.bytes,
            per_request: cost.and_then(|cost| mean(cost.exact()?.per_request())),
            ideal: cost.and_then(|cost| mean(cost.least.ideal_per_request())),
            least: certain.and_then(|cost| mean(cost.least.per_request())),
            most: cost.and_then(|cost| mean(cost.most.per_request())),
            assumes_large_stride: cost.is_some_and(|cost| cost.has_unknown_stride),
        }
    }
}

/// Returns a mean as an integer if it is whole, and otherwise with two decimals.
fn mean(value: f64) -> Option<Number> {
    match value.fract() == 0.0 {
        true => Some(Number::from(value as u64)),
        false => Number::from_f64((value * 100.0).round() / 100.0),
    }
}

impl From<KernelOccupancy> for Occupancy {
    fn from(occupancy: KernelOccupancy) -> Self {
        let demand = occupancy.demand;
        Self {
            block: demand.threads,
            blocks: occupancy.blocks,
            warps: occupancy.warps,
            max_warps: occupancy.max_warps,
            registers_to_gain: occupancy.registers_to_gain,
            shared_to_gain: occupancy.shared_to_gain,
            carve_out: occupancy.carve_out,
            cluster: Some(demand.cluster).filter(|&blocks| blocks > 0),
            unknown_dynamic_shared: demand.has_unknown_shared,
            setmaxnreg: demand.moves_registers,
            upper_bound: occupancy.is_upper_bound(),
            limited_by: occupancy.limited_by,
        }
    }
}

impl From<&LoopWork> for LoopWorkJson {
    fn from(work: &LoopWork) -> Self {
        let mut memory = Vec::new();
        for (operation, widths) in &work.memory {
            let (kind, _) = operation.names();
            for (&bits, &count) in widths {
                memory.push(LoopAccessJson { kind, bits, count });
            }
        }
        Self {
            mmas: work.mmas,
            mma_waits: work.mma_waits,
            memory,
            barriers: work.barriers,
            mbarrier_waits: work.mbarrier_waits,
            spin_waits: work.spin_waits,
        }
    }
}

impl<'a> AnalyzeJson<'a> {
    pub fn new(functions: Vec<InEntryJson<'a, AnalysisJson<'a>>>) -> Self {
        Self {
            counts: "static",
            functions,
        }
    }
}

impl<'a> VariantJson<'a> {
    pub fn new(variant: &'a SweepVariant) -> Self {
        let settings = variant.settings.iter();
        let error = variant.outcome.as_ref().err();
        let analyses = variant.outcome.iter().flat_map(|built| &built.analyses);
        Self {
            settings: settings.map(|value| (&*value.name, &*value.text)).collect(),
            error: error.map(|problem| problem.message_with_location()),
            functions: analyses.map(AnalysisJson::new).collect(),
        }
    }
}

impl<'a> From<&'a InstructionMix> for InstructionCounts<'a> {
    fn from(mix: &'a InstructionMix) -> Self {
        let classes = mix.by_class().into_iter();
        Self {
            instructions: mix.instructions,
            opcodes: &mix.opcodes,
            classes: classes.map(|(class, n)| (class.slug(), n)).collect(),
        }
    }
}

impl<'a> From<Option<&'a CodeSourceLine>> for SourcePosition<'a> {
    fn from(place: Option<&'a CodeSourceLine>) -> Self {
        Self {
            file: place.map(|place| &*place.file),
            line: place.map(|place| place.line),
        }
    }
}

impl<'a> AnalysisJson<'a> {
    pub fn new(analysis: &'a FunctionAnalysis) -> Self {
        let profile = &analysis.profile;
        let if_known = |bytes| analysis.can_identify_spills.then_some(bytes);
        let loops = profile
            .loops
            .iter()
            .enumerate()
            .map(|(index, code_loop)| Loop {
                depth: code_loop.depth,
                offset: code_loop.offset,
                mix: (&code_loop.mix).into(),
                spill_bytes: if_known(code_loop.mix.spill_stores + code_loop.mix.spill_loads),
                slow_path: code_loop.is_cold,
                main: profile.main_loop_index == Some(index),
                spin_wait: code_loop.is_spin_wait,
                issue_loop: code_loop.is_issue_loop,
                work: (&code_loop.work).into(),
                at: code_loop.source_line.as_ref().into(),
            });
        let lines = profile.lines.iter().map(|(place, line)| Line {
            at: Some(place).into(),
            instructions: line.exclusive.instructions,
            spill_bytes: if_known(line.exclusive.spill_bytes),
            instructions_with_inlined: line.inclusive.instructions,
            spill_bytes_with_inlined: if_known(line.inclusive.spill_bytes),
        });
        Self {
            function: FunctionJson::linked(&analysis.function, analysis.arch).with_analysis(),
            mix: (&profile.mix).into(),
            unknown_opcodes: profile.mix.unknown_opcodes(),
            uses_dynamic_shared: match analysis.dynamic_shared {
                _ if !analysis.function.kernel => None,
                DynamicSharedUse::Unused => Some(false),
                DynamicSharedUse::Possible => None,
                DynamicSharedUse::Used => Some(true),
            },
            local_accesses: analysis
                .can_identify_spills
                .then(|| profile.mix.other_local_accesses()),
            peak_live: profile.peak.as_ref().map(|peak| Peak {
                registers: peak.registers,
                offset: peak.offset,
                at: peak.source_line.as_ref().into(),
            }),
            loops: loops.collect(),
            hottest_loop: profile
                .main_loop()
                .map(|code_loop| code_loop.mix.instructions),
            lines: lines.collect(),
            occupancy: analysis.occupancy().map(Occupancy::from),
            block: analysis.function.kernel.then(|| BlockJson {
                shapes: &analysis.shapes.shapes,
                from: analysis.shapes.origin.slug(),
            }),
            accesses: analysis.accesses.iter().map(AccessJson::from).collect(),
        }
    }
}
