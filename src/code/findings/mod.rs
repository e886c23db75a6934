//! Finds patterns in SASS that cost time, and that a change to the source removes. Each rule returns
//! its evidence and the work that is at stake. `explain` writes the message, and may still suppress
//! the finding.

mod atomics;
mod bank_conflicts;
mod calls;
mod coalescing;
mod cold;
mod divergence;
mod divisions;
mod doubles;
mod facts;
mod generic;
mod local_memory;
mod narrow_loads;
mod occupancy;
mod pattern;
mod serial_loads;
mod wgmma;
mod work;

pub(crate) use cold::{cold_instructions, is_library};
pub(crate) use facts::RoutineFacts;
pub(crate) use pattern::{BankCure, CodeFinding, LaneSpread, SlowOperation, SlowPattern};

pub(crate) fn find(facts: &RoutineFacts) -> Vec<CodeFinding> {
    let rules = [
        coalescing::find,
        bank_conflicts::find,
        atomics::find,
        serial_loads::repeated_stores,
        serial_loads::load_chains,
        divergence::find,
        occupancy::find,
        wgmma::find,
        local_memory::spills,
        local_memory::arrays_and_parameters,
        doubles::find,
        divisions::find,
        calls::find,
        generic::find,
        narrow_loads::pieces,
        narrow_loads::narrow_elements,
    ];
    rules.iter().flat_map(|rule| rule(facts)).collect()
}
