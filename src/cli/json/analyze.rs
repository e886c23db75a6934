//! The JSON of `fatscope analyze` and `fatscope sweep`.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Function, Placed};
use crate::code::{Mix, Place};
use crate::engine::analysis::{Launch, Study};
use crate::engine::sweep::Variant;

#[derive(Serialize)]
pub(in crate::cli) struct AnalyzeJson<'a> {
    counts: &'static str,
    functions: Vec<Placed<'a, Analyzed<'a>>>,
}

#[derive(Serialize)]
pub(in crate::cli) struct Row<'a> {
    settings: BTreeMap<&'a str, &'a str>,
    error: Option<String>,
    functions: Vec<Analyzed<'a>>,
}

#[derive(Serialize)]
pub(in crate::cli) struct Analyzed<'a> {
    #[serde(flatten)]
    function: Function<'a>,
    #[serde(flatten)]
    mix: Counts<'a>,
    local_accesses: Option<usize>,
    peak_live: Option<Peak<'a>>,
    loops: Vec<Loop<'a>>,
    hottest_loop: Option<usize>,
    lines: Vec<Line<'a>>,
    occupancy: Option<Occupancy>,
}

#[derive(Serialize)]
struct Counts<'a> {
    instructions: usize,
    opcodes: &'a BTreeMap<String, usize>,
    classes: BTreeMap<&'static str, usize>,
}

#[derive(Serialize)]
struct At<'a> {
    file: Option<&'a str>,
    line: Option<usize>,
}

#[derive(Serialize)]
struct Peak<'a> {
    registers: u16,
    offset: u32,
    #[serde(flatten)]
    at: At<'a>,
}

#[derive(Serialize)]
struct Loop<'a> {
    depth: usize,
    offset: u32,
    #[serde(flatten)]
    mix: Counts<'a>,
    spill_bytes: Option<u32>,
    slow_path: bool,
    #[serde(flatten)]
    at: At<'a>,
}

#[derive(Serialize)]
struct Line<'a> {
    #[serde(flatten)]
    at: At<'a>,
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
}

impl<'a> AnalyzeJson<'a> {
    pub fn new(functions: Vec<Placed<'a, Analyzed<'a>>>) -> Self {
        Self {
            counts: "static",
            functions,
        }
    }
}

impl<'a> Row<'a> {
    pub fn new(variant: &'a Variant, launch: Launch) -> Self {
        let settings = variant.settings.iter();
        let error = variant.outcome.as_ref().err();
        let studies = variant.outcome.iter().flat_map(|built| &built.studies);
        Self {
            settings: settings.map(|value| (&*value.name, &*value.text)).collect(),
            error: error.map(|problem| problem.placed_message()),
            functions: studies.map(|study| Analyzed::new(study, launch)).collect(),
        }
    }
}

impl<'a> From<&'a Mix> for Counts<'a> {
    fn from(mix: &'a Mix) -> Self {
        let classes = mix.by_class().into_iter();
        Self {
            instructions: mix.instructions,
            opcodes: &mix.opcodes,
            classes: classes.map(|(class, n)| (class.slug(), n)).collect(),
        }
    }
}

impl<'a> From<Option<&'a Place>> for At<'a> {
    fn from(place: Option<&'a Place>) -> Self {
        Self {
            file: place.map(|place| &*place.file),
            line: place.map(|place| place.line),
        }
    }
}

impl<'a> Analyzed<'a> {
    pub fn new(study: &'a Study, launch: Launch) -> Self {
        let profile = &study.profile;
        let if_told = |bytes| study.tells_spills.then_some(bytes);
        let loops = profile.loops.iter().map(|cycle| Loop {
            depth: cycle.depth,
            offset: cycle.offset,
            mix: (&cycle.mix).into(),
            spill_bytes: if_told(cycle.mix.spill_stores + cycle.mix.spill_loads),
            slow_path: cycle.is_cold,
            at: cycle.place.as_ref().into(),
        });
        let lines = profile.lines.iter().map(|(place, line)| Line {
            at: Some(place).into(),
            instructions: line.own.instructions,
            spill_bytes: if_told(line.own.spill_bytes),
            instructions_with_inlined: line.whole.instructions,
            spill_bytes_with_inlined: if_told(line.whole.spill_bytes),
        });
        Self {
            function: Function::linked(&study.function, study.arch),
            mix: (&profile.mix).into(),
            local_accesses: study
                .tells_spills
                .then(|| profile.mix.other_local_accesses()),
            peak_live: profile.peak.as_ref().map(|peak| Peak {
                registers: peak.registers,
                offset: peak.offset,
                at: peak.place.as_ref().into(),
            }),
            loops: loops.collect(),
            hottest_loop: profile.hottest_loop().map(|cycle| cycle.mix.instructions),
            lines: lines.collect(),
            occupancy: study.occupancy(launch).map(|own| Occupancy {
                block: own.block,
                blocks: own.blocks,
                warps: own.warps,
                max_warps: own.most_warps,
                limited_by: own.limited_by,
                registers_to_gain: own.registers_to_gain,
                shared_to_gain: own.shared_to_gain,
            }),
        }
    }
}
