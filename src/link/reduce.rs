//! The smallest set of inputs that fails as the whole link does, by delta debugging.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use regex::Regex;

use super::{Prepared, log};
use crate::model::CodeKind;
use crate::model::Severity;
use crate::platform::parallel;
use crate::toolkit::linker::Reply;
use crate::toolkit::{Context, Limits, ToolError};

const TIME_LIMIT: Duration = Duration::from_secs(20);

/// Line numbers, offsets and addresses move with the set.
static NUMBER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\b(0x[0-9a-f]+|\d+)\b").expect("the pattern is valid"));

pub(crate) struct Reduced {
    pub units: Vec<usize>,
    /// Whether each of them is needed. Otherwise the time ran out.
    pub is_smallest: bool,
}

impl Prepared {
    /// `symptom` is a line of the failed link's log, or `None` for a crash.
    pub fn reduce(&self, symptom: Option<&str>, context: Context) -> Reduced {
        let deadline = Instant::now() + TIME_LIMIT.min(context.limits.timeout);
        let symptom = symptom.map(|line| NUMBER.replace_all(line, "#"));
        context.stage("looking for the inputs that fail");
        let fails = |units: &Vec<usize>| {
            let Some(timeout) = deadline.checked_duration_since(Instant::now()) else {
                return false;
            };
            let limits = Limits {
                timeout,
                ..context.limits.clone()
            };
            match (
                self.link_units(
                    units,
                    Context {
                        limits: &limits,
                        ..context
                    },
                ),
                &symptom,
            ) {
                (Ok(reply), Some(symptom)) => log::lines(&reply, Severity::Error)
                    .iter()
                    .any(|line| NUMBER.replace_all(line, "#") == *symptom),
                (Err(ToolError::Crashed { .. }), None) => true,
                _ => false,
            }
        };
        let is_over = || Instant::now() >= deadline || context.limits.cancel.check().is_err();
        let units = smallest(Vec::from_iter(0..self.units.len()), &fails, &is_over);
        Reduced {
            is_smallest: !is_over(),
            units,
        }
    }

    /// The command line for these units alone.
    pub fn flags_for(&self, units: &[usize]) -> Vec<String> {
        let has_lto_ir = units
            .iter()
            .any(|&unit| self.units[unit].kind == CodeKind::LtoIr);
        let mut flags = self.plan.flags();
        flags.retain(|flag| has_lto_ir || flag != "-lto");
        flags
    }

    pub fn link_units(&self, units: &[usize], context: Context) -> Result<Reply, ToolError> {
        let inputs = Vec::from_iter(units.iter().map(|&unit| self.units[unit].input.clone()));
        self.call_linker(&self.flags_for(units), &inputs, context)
    }
}

/// Tries parts, and all but a part, in ever finer parts.
fn smallest(
    mut kept: Vec<usize>,
    fails: &(dyn Fn(&Vec<usize>) -> bool + Sync),
    is_over: &dyn Fn() -> bool,
) -> Vec<usize> {
    let (mut parts, at_once) = (2, parallel::cores());
    while kept.len() > 1 && !is_over() {
        let chunks = Vec::from_iter(
            kept.chunks(kept.len().div_ceil(parts))
                .map(<[usize]>::to_vec),
        );
        let without = |chunk: &Vec<usize>| {
            Vec::from_iter(kept.iter().copied().filter(|unit| !chunk.contains(unit)))
        };
        let mut trials = chunks.clone();
        trials.extend(chunks.iter().filter(|_| chunks.len() > 2).map(without));
        let failing = trials
            .chunks(at_once)
            .enumerate()
            .find_map(|(batch, trials)| {
                Some(
                    batch * at_once
                        + parallel::map(trials, fails)
                            .iter()
                            .position(|&failed| failed)?,
                )
            });
        match failing {
            Some(found) => {
                parts = if found < chunks.len() {
                    2
                } else {
                    chunks.len() - 1
                };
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
