//! Applies a rule about one metric to each function. What cannot be compared is never a pass.

use foldhash::{HashMap, HashSet};

use super::access_metrics::FIRST_MEASURED_SM;
use super::items::{ComparedSymbol, short_name};
use super::{ChangeStatus, CodeComparison, SymbolChange};
use crate::format::data::{Digest, DigestScheme};
use crate::model::occupancy::RESERVED_SHARED;
use crate::model::{Arch, CodeKind, Metric, text};

const ONLY_PTX: &str =
    "add --sass to check only the machine code, or build SASS for that architecture too";
const NO_SASS: &str =
    "build SASS too, or guard `change`; with --sass, a bare PTX file is assembled";
const NOT_RECORDED: &str =
    "build both sides with CUDA 12.9 or later, or guard `stack` in its place";
const NO_BOUND: &str = "guard `frame` in its place, or use the new build as the baseline";
const NEW_FORM: &str =
    "name an architecture of the baseline with --arch, or use the new build as the baseline";
const NO_BASELINE: &str = "use a ceiling such as 'registers>64', which needs no baseline, or use the new build as the baseline";
const TOO_OLD: &str = "name an architecture from sm_70 on with --arch";
const NO_DISASSEMBLY: &str =
    "install nvdisasm with `fatscope setup`, or name a toolkit that has it";
const NOT_IN_SNAPSHOT: &str = "write the snapshot again with `fatscope snapshot --accesses`";
const OTHER_BLOCK: &str = "give both sides the same --block, or use the new build as the baseline";
const UNKNOWN_ACCESSES: &str =
    "look at them with `fatscope analyze`, and then use the new build as the baseline";
const UNKNOWN_UNDER_CEILING: &str =
    "guard its growth in place of a ceiling, which accepts the unknown accesses of the baseline";

#[derive(Clone, Copy, Debug)]
pub(super) enum Threshold {
    Growth(u32),
    Percent(f64),
    Ceiling(u32),
}

pub(super) enum MetricResult {
    Holds,
    Broken(String),
    /// The reason, and the way out.
    Unchecked(String, &'static str),
}

/// What one version of a function says about the metric.
#[derive(Clone, Copy, PartialEq)]
enum Value {
    Known(u32),
    /// The function has recursion or `alloca`.
    Unbounded,
    /// Another row has the value, or there is none to have, as with no launch bounds.
    Irrelevant,
    OnlyPtx,
    NotRecorded,
}

pub(super) struct MetricCheck<'a> {
    comparison: &'a CodeComparison,
    metric: Metric,
    threshold: Threshold,
    /// The newest SASS of each function, by its side, its fatbin, its name and the major architecture.
    newest_sass: HashMap<(usize, usize, Digest, u32), u32>,
    /// The removed function with the lowest value on each architecture, of all and of each name.
    lowest_removed: HashMap<(Arch, Option<Digest>), (u32, &'a str)>,
    /// The architectures on which a function was removed, each with whether its value is missing.
    removals: HashSet<(Arch, bool)>,
}

impl<'a> MetricCheck<'a> {
    pub fn new(comparison: &'a CodeComparison, metric: Metric, threshold: Threshold) -> Self {
        let mut check = Self {
            comparison,
            metric,
            threshold,
            newest_sass: HashMap::default(),
            lowest_removed: HashMap::default(),
            removals: HashSet::default(),
        };
        for change in comparison.functions.iter().chain(&comparison.on_new_forms) {
            for (side, item) in change.sides.iter().enumerate() {
                if let Some(item) = item.as_ref().filter(|it| it.has_machine_code()) {
                    let newest =
                        check
                            .newest_sass
                            .entry((side, item.fatbin, item.key, item.arch.major()));
                    let newest = newest.or_default();
                    *newest = item.arch.sm.max(*newest);
                }
            }
        }
        for change in comparison.functions.iter().chain(&comparison.on_new_forms) {
            let [Some(old), None] = &change.sides else {
                continue;
            };
            let arch = comparison.scope.new_form(old.form()).1;
            let value = check.value(0, old);
            check.removals.insert((arch, value == Value::NotRecorded));
            if let Value::Known(value) = value {
                let removed = (value, old.name.as_str());
                for name in [None, Some(old.key)] {
                    let lowest = check.lowest_removed.entry((arch, name)).or_insert(removed);
                    *lowest = removed.min(*lowest);
                }
            }
        }
        check
    }

    fn value(&self, side: usize, item: &ComparedSymbol) -> Value {
        let resources = &item.resources;
        match ((self.metric.of)(resources), self.metric.key) {
            // Before a link, only the frame is recorded.
            (Some(stack), "stack") => Value::Known(stack.max(resources.frame.unwrap_or(0))),
            (Some(value), _) => Value::Known(value),
            (None, "max_threads") => Value::Irrelevant,
            (None, "stack") if item.has_machine_code() => Value::Unbounded,
            (None, "frame") if item.has_machine_code() => Value::Known(0),
            (None, _) if item.has_machine_code() => Value::NotRecorded,
            (None, _) => {
                match self
                    .newest_sass
                    .get(&(side, item.fatbin, item.key, item.arch.major()))
                {
                    Some(&sm) if sm >= item.arch.sm => Value::Irrelevant,
                    _ => Value::OnlyPtx,
                }
            }
        }
    }

    /// Returns the old value as it would be on the architecture that it is compared with. From
    /// `sm_90` on, the figure for shared memory includes what the system reserves.
    fn baseline(&self, old: &ComparedSymbol, arch: Arch) -> Value {
        match self.value(0, old) {
            Value::Known(bytes)
                if self.metric.key == "shared" && old.arch.sm < 90 && arch.sm >= 90 =>
            {
                Value::Known(bytes.saturating_add(RESERVED_SHARED))
            }
            value => value,
        }
    }

    pub fn of(&self, change: &SymbolChange) -> MetricResult {
        let result = self.of_values(change);
        match &change.sides[1] {
            Some(new) if self.metric.needs_analysis() && new.has_machine_code() => {
                self.of_accesses(change, new, result)
            }
            _ => result,
        }
    }

    /// Corrects the result for sectors or wavefronts, whose sums cover only the accesses that are known.
    fn of_accesses(
        &self,
        change: &SymbolChange,
        new: &ComparedSymbol,
        result: MetricResult,
    ) -> MetricResult {
        use MetricResult::{Broken, Holds, Unchecked};
        let label = self.metric.label.0;
        let has_ceiling = matches!(self.threshold, Threshold::Ceiling(_));
        let old = change.sides[0].as_ref();
        let removed = |is_missing| self.removals.contains(&(new.arch, is_missing));
        let has_no_baseline = old.is_none() && !removed(true) && !removed(false);
        if !has_ceiling && (change.status == ChangeStatus::Same || has_no_baseline) {
            return Holds;
        }
        let Some(basis) = &new.access_basis else {
            return self.not_measured(new);
        };
        let unknown = basis.unknown(self.metric);
        let unknown_words = format!("the cost of {} is unknown", accesses(unknown));
        if unknown == 0 && (self.metric.of)(&new.resources) == Some(0) {
            return Holds;
        }
        if has_ceiling {
            return match result {
                Broken(_) => result,
                _ if unknown > 0 => Unchecked(unknown_words, UNKNOWN_UNDER_CEILING),
                _ => result,
            };
        }
        let mut unknown_before = 0;
        if let Some(old) = old.filter(|old| old.has_machine_code()) {
            let Some(basis) = &old.access_basis else {
                return self.not_measured(old);
            };
            unknown_before = basis.unknown(self.metric);
        }
        if let Some([old, new]) = change.differing_blocks() {
            let message = format!("its {label} are for blocks of {new}, and the old for {old}");
            return Unchecked(message, OTHER_BLOCK);
        }
        let lacks_value = |item: &ComparedSymbol| {
            item.access_basis.is_some() && (self.metric.of)(&item.resources).is_none()
        };
        match result {
            Broken(_) => result,
            _ if unknown > unknown_before || lacks_value(new) => Unchecked(
                format!("{unknown_words}, against {unknown_before} before"),
                UNKNOWN_ACCESSES,
            ),
            _ if old.is_some_and(lacks_value) => {
                Unchecked(format!("the old {label} are unknown"), UNKNOWN_ACCESSES)
            }
            Holds if old.is_none() && removed(true) => Unchecked(
                format!("it may replace a removed function whose {label} are unknown"),
                UNKNOWN_ACCESSES,
            ),
            _ => result,
        }
    }

    fn not_measured(&self, item: &ComparedSymbol) -> MetricResult {
        let label = self.metric.label.0;
        let (reason, help) = if item.arch.sm < FIRST_MEASURED_SM {
            ("are not worked out before sm_70", TOO_OLD)
        } else if item.is_from_snapshot {
            ("are not in the snapshot", NOT_IN_SNAPSHOT)
        } else {
            ("need its disassembly", NO_DISASSEMBLY)
        };
        MetricResult::Unchecked(format!("its {label} {reason}"), help)
    }

    fn of_values(&self, change: &SymbolChange) -> MetricResult {
        use MetricResult::{Broken, Holds, Unchecked};
        let Some(item) = &change.sides[1] else {
            return Holds;
        };
        let label = self.metric.label.0;
        let old = change.sides[0]
            .as_ref()
            .map(|old| self.baseline(old, item.arch));
        let has_ceiling = matches!(self.threshold, Threshold::Ceiling(_));
        let is_new_form = !self.comparison.scope.forms[1].contains(&item.form());
        let cannot_grow = change.status == ChangeStatus::Same && !has_ceiling;
        match (old, self.value(1, item)) {
            (_, Value::Irrelevant) => Holds,
            (_, Value::Known(new)) => self.of_known(change, old, new, is_new_form),
            // A snapshot of version 1 gives most unbounded stacks a size.
            (_, Value::Unbounded)
                if cannot_grow && self.comparison.scheme == DigestScheme::Snapshot1 =>
            {
                Holds
            }
            (Some(Value::Known(old)), Value::Unbounded) => {
                Broken(format!("{label} {old} → unbounded"))
            }
            _ if cannot_grow => Holds,
            (Some(Value::Unbounded), Value::Unbounded) if !has_ceiling => {
                Unchecked("its stack has no bound on either side".to_owned(), NO_BOUND)
            }
            (_, Value::Unbounded) => Broken("its stack is unbounded".to_owned()),
            (_, Value::OnlyPtx) => {
                let mut forms = self.comparison.scope.forms[1].iter();
                let help = if forms.any(|form| form.0 == CodeKind::Sass) {
                    ONLY_PTX
                } else {
                    NO_SASS
                };
                Unchecked(format!("{} does not record {label}", item.kind), help)
            }
            (_, Value::NotRecorded) => {
                Unchecked(format!("its SASS does not record {label}"), NOT_RECORDED)
            }
        }
    }

    fn of_known(
        &self,
        change: &SymbolChange,
        old: Option<Value>,
        new: u32,
        is_new_form: bool,
    ) -> MetricResult {
        use MetricResult::{Broken, Holds, Unchecked};
        let label = self.metric.label.0;
        let is_spill = self.metric.warns_if_nonzero();
        match (self.threshold, old) {
            (Threshold::Ceiling(max), _) if new <= max => Holds,
            // Static kernels of several sources can have one name.
            (_, Some(Value::Known(old))) if !self.is_exceeded(old, new) => {
                self.against_removed(change, Some(change.item().key), new)
            }
            (Threshold::Ceiling(_), _) | (_, Some(Value::Known(_)))
                if !is_new_form || self.is_absolute(old) =>
            {
                Broken(match old {
                    Some(Value::Known(old)) => format!("{label} {old} → {new}"),
                    _ => format!("{label} {new}"),
                })
            }
            // Metrics differ between architectures, so growth from another one proves nothing.
            (_, Some(Value::Known(old))) => {
                let other = change.sides[0]
                    .as_ref()
                    .map_or(change.item().arch, |it| it.arch);
                let message =
                    format!("{label} {new} on a new architecture, against {old} for {other}");
                Unchecked(message, NEW_FORM)
            }
            (_, Some(Value::Unbounded | Value::Irrelevant)) => Holds,
            (_, Some(_)) if new == 0 || change.status == ChangeStatus::Same => Holds,
            (_, Some(old)) => {
                let help = if old == Value::OnlyPtx {
                    NO_BASELINE
                } else {
                    NOT_RECORDED
                };
                Unchecked(
                    format!("{label} {new}, which the baseline does not record"),
                    help,
                )
            }
            // A new function has no baseline, but it must not start out with spills.
            (_, None) if is_spill && self.is_exceeded(0, new) => {
                Broken(format!("{label} 0 → {new}"))
            }
            (_, None) => self.against_removed(change, None, new),
        }
    }

    /// Checks a function against the removed ones that it may really be: all, or those of one name.
    fn against_removed(
        &self,
        change: &SymbolChange,
        name: Option<Digest>,
        new: u32,
    ) -> MetricResult {
        match self.lowest_removed.get(&(change.item().arch, name)) {
            Some(&(old, removed)) if !change.is_identical && self.is_exceeded(old, new) => {
                let (label, removed) = (self.metric.label.0, short_name(removed));
                let message =
                    format!("{label} {new}, and it may be the removed {removed}, which had {old}");
                MetricResult::Unchecked(message, NO_BASELINE)
            }
            _ => MetricResult::Holds,
        }
    }

    /// Returns true if the limit means the same on every architecture: a ceiling, or no spills.
    fn is_absolute(&self, old: Option<Value>) -> bool {
        matches!(self.threshold, Threshold::Ceiling(_))
            || (self.metric.warns_if_nonzero() && old == Some(Value::Known(0)))
    }

    fn is_exceeded(&self, old: u32, new: u32) -> bool {
        match self.threshold {
            Threshold::Ceiling(max) => new > max,
            Threshold::Growth(max) => new.saturating_sub(old) > max,
            Threshold::Percent(max) => f64::from(new) * 100.0 > f64::from(old) * (100.0 + max),
        }
    }
}

fn accesses(count: u32) -> String {
    match count {
        1 => "1 access".to_owned(),
        _ => format!("{} accesses", text::number(count as usize)),
    }
}
