//! Finds patterns in SASS that usually cost time, and that a change to the source removes. Each
//! rule returns its evidence. `explain` writes the message, and may still suppress the finding.

mod cold;
mod doubles;
mod loops;
mod memory;
mod narrow_loads;
mod pattern;

pub(crate) use cold::{cold_instructions, is_library};
pub(crate) use pattern::{CodeFinding, SlowOperation, SlowPattern};

use super::DataFlow;

pub(crate) fn find(values: &DataFlow, is_cold: &[bool]) -> Vec<CodeFinding> {
    let rules = [
        loops::spills,
        memory::local_arrays,
        doubles::find,
        loops::divisions,
        loops::calls,
        memory::generic_accesses,
        narrow_loads::find,
    ];
    let findings = rules.iter().flat_map(|rule| rule(values, is_cold));
    findings.collect()
}
