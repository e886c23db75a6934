//! Finds the smallest set of inputs that fails like the whole link, by delta debugging.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use regex::Regex;

use super::{PreparedLink, log};
use crate::model::{CodeKind, Severity};
use crate::platform::parallel;
use crate::toolkit::linker::LinkerReply;
use crate::toolkit::{ToolContext, ToolError, ToolLimits};

const TIME_LIMIT: Duration = Duration::from_secs(20);

/// Matches line numbers, offsets and addresses, which change with the set of inputs.
static NUMBER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\b(0x[0-9a-f]+|\d+)\b").expect("the pattern is valid"));

pub(crate) struct ReducedInputs {
    pub units: Vec<usize>,
    /// Whether each unit is needed for the failure. It is false if the search timed out.
    pub is_smallest: bool,
}

impl PreparedLink {
    /// Reduces a failed link. `symptom` is a line of its log, or `None` for a crash.
    pub fn reduce(&self, symptom: Option<&str>, context: ToolContext) -> ReducedInputs {
        let deadline = Instant::now() + TIME_LIMIT.min(context.limits.timeout);
        let symptom = symptom.map(|line| NUMBER.replace_all(line, "#"));
        context.stage("looking for the inputs that fail");
        let fails = |units: &Vec<usize>| {
            let Some(timeout) = deadline.checked_duration_since(Instant::now()) else {
                return false;
            };
            let limits = &ToolLimits {
                timeout,
                ..context.limits.clone()
            };
            let reply = self.link_units(units, ToolContext { limits, ..context });
            match (reply, &symptom) {
                (Ok(reply), Some(symptom)) => log::lines(&reply, Severity::Error)
                    .iter()
                    .any(|line| NUMBER.replace_all(line, "#") == *symptom),
                (Err(ToolError::Crashed { .. }), None) => true,
                _ => false,
            }
        };
        let is_over = || Instant::now() >= deadline || context.limits.cancel.check().is_err();
        let units = smallest((0..self.units.len()).collect(), &fails, &is_over);
        ReducedInputs {
            is_smallest: !is_over(),
            units,
        }
    }

    /// Returns the linker's flags for linking only these units.
    pub fn flags_for(&self, units: &[usize]) -> Vec<String> {
        let mut kinds = units.iter().map(|&unit| self.units[unit].kind);
        let has_lto_ir = kinds.any(|kind| kind == CodeKind::LtoIr);
        let mut flags = self.plan.flags();
        flags.retain(|flag| has_lto_ir || flag != "-lto");
        flags
    }

    pub fn link_units(
        &self,
        units: &[usize],
        context: ToolContext,
    ) -> Result<LinkerReply, ToolError> {
        let inputs = units.iter().map(|&unit| self.units[unit].input.clone());
        let inputs: Vec<_> = inputs.collect();
        self.call_linker(&self.flags_for(units), &inputs, context)
    }
}

/// Runs ddmin: tries each chunk and each chunk's complement, with ever smaller chunks.
fn smallest(
    mut kept: Vec<usize>,
    fails: &(dyn Fn(&Vec<usize>) -> bool + Sync),
    is_over: &dyn Fn() -> bool,
) -> Vec<usize> {
    let batch_size = parallel::cores();
    let mut parts = 2;
    while kept.len() > 1 && !is_over() {
        let chunks = kept.chunks(kept.len().div_ceil(parts));
        let count = chunks.len();
        let mut trials: Vec<_> = chunks.clone().map(<[usize]>::to_vec).collect();
        if count > 2 {
            for chunk in chunks {
                let complement = kept.iter().filter(|unit| !chunk.contains(unit));
                trials.push(complement.copied().collect());
            }
        }
        let batches = trials.chunks(batch_size);
        let mut results = batches.flat_map(|batch| parallel::map(batch, fails));
        match results.position(|failed| failed) {
            Some(found) => {
                parts = if found < count { 2 } else { count - 1 };
                kept = trials.swap_remove(found);
            }
            None if parts >= kept.len() => break,
            None => parts = kept.len().min(parts * 2),
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_the_failure_needs_is_left() {
        for guilty in [vec![0], vec![36], vec![3, 30], vec![1, 2, 17, 35]] {
            let fails = |units: &Vec<usize>| guilty.iter().all(|unit| units.contains(unit));
            assert_eq!(smallest((0..37).collect(), &fails, &|| false), guilty);
        }
    }
}
