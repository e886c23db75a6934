//! Regression rules, which make `diff` fail in CI when the code changes in a forbidden way.

use std::fmt;
use std::str::FromStr;

use super::{ChangeStatus, CodeComparison, SymbolChange};
use crate::model::{CodeKind, Diagnostic, DiagnosticCode, METRICS, Metric, name, text};

/// The maximum number of functions that one diagnostic names.
const MAX_NAMED: usize = 10;

#[derive(Clone, Debug)]
pub(crate) struct RegressionRule {
    /// The rule as the user wrote it, in lowercase and without spaces.
    text: String,
    condition: Condition,
}

#[derive(Clone, Copy, Debug)]
enum Condition {
    AnyChange,
    Status(ChangeStatus),
    Metric(Metric, Threshold),
}

#[derive(Clone, Copy, Debug)]
enum Threshold {
    Growth(u32),
    Percent(f64),
    Ceiling(u32),
}

pub(crate) struct RuleViolation {
    /// The index of the function, or `None` if the violation concerns the files as a whole.
    pub function: Option<usize>,
    pub message: String,
}

impl FromStr for RegressionRule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.replace(' ', "").to_ascii_lowercase();
        let (name, rest) = text.split_at(text.find(['+', '>']).unwrap_or(text.len()));
        let mut metrics = METRICS.into_iter();
        let metric = metrics.find(|metric| metric.names().contains(&name));
        let threshold = match (rest.split_at_checked(1), rest.strip_suffix('%')) {
            (None, _) => Some(Threshold::Growth(0)),
            (Some(("+", _)), Some(percent)) => {
                let percent = percent.parse::<f64>().ok();
                percent.filter(|x| x.is_finite()).map(Threshold::Percent)
            }
            (Some(("+", amount)), None) => amount.parse().ok().map(Threshold::Growth),
            (Some((_, max)), _) => max.parse().ok().map(Threshold::Ceiling),
        };
        let condition = match (&*text, metric.zip(threshold)) {
            ("change", _) => Condition::AnyChange,
            ("added", _) => Condition::Status(ChangeStatus::Added),
            ("removed", _) => Condition::Status(ChangeStatus::Removed),
            (_, Some((metric, threshold))) => Condition::Metric(metric, threshold),
            _ => {
                let metrics = text::list(METRICS.map(|metric| metric.slug), METRICS.len());
                return Err(format!(
                    "a rule is change, added, removed, or one of {metrics}, with a threshold as in registers+4, size+5% or 'registers>64'"
                ));
            }
        };
        Ok(Self { text, condition })
    }
}

impl fmt::Display for RegressionRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl RegressionRule {
    /// Returns the violations of the rule: those of the whole files, then functions, worst first.
    pub fn violations(&self, comparison: &CodeComparison) -> Vec<RuleViolation> {
        let mut all = Vec::new();
        let mut add = |function, message| all.push(RuleViolation { function, message });
        for message in self.file_violations(comparison) {
            add(None, message);
        }
        let mut changes: Vec<_> = comparison.functions.iter().enumerate().collect();
        changes.sort_by_cached_key(|(_, change)| change.rank());
        for (index, change) in changes {
            if let Some(message) = self.violation_in(change) {
                add(Some(index), message);
            }
        }
        all
    }

    fn violation_in(&self, change: &SymbolChange) -> Option<String> {
        let (metric, threshold) = match self.condition {
            Condition::AnyChange if change.is_unchanged() => return None,
            Condition::AnyChange if change.status == ChangeStatus::Same => {
                return Some("its metrics changed".to_owned());
            }
            Condition::Status(status) if status != change.status => return None,
            Condition::AnyChange | Condition::Status(_) => {
                return Some(change.status.slug().to_owned());
            }
            Condition::Metric(metric, threshold) => (metric, threshold),
        };
        let [old, new] = change.resources().map(|side| (metric.of)(&side));
        let label = metric.label.0;
        let has_code = change.resources()[1].code_size.is_some();
        // A new function has no baseline, but it must not start out with spills.
        let old = old
            .or((change.status == ChangeStatus::Added && metric.warns_if_nonzero()).then_some(0));
        let is_broken = match (threshold, old, new) {
            (_, Some(old), None) if has_code && metric.key == "stack" => {
                return Some(format!("{label} {old} → unbounded"));
            }
            (Threshold::Ceiling(max), _, Some(new)) => new > max,
            (Threshold::Growth(max), Some(old), Some(new)) => new.saturating_sub(old) > max,
            (Threshold::Percent(max), Some(old), Some(new)) => {
                f64::from(new) * 100.0 > f64::from(old) * (100.0 + max)
            }
            _ => false,
        };
        is_broken.then(|| format!("{label} {} → {}", text::or_dash(old), text::or_dash(new)))
    }

    fn file_violations(&self, comparison: &CodeComparison) -> Vec<String> {
        let scope = &comparison.scope;
        let forbids_any = matches!(self.condition, Condition::AnyChange);
        let mut all = Vec::new();
        for (side, status) in [(0, ChangeStatus::Removed), (1, ChangeStatus::Added)] {
            if forbids_any
                || matches!(self.condition, Condition::Status(forbidden) if forbidden == status)
            {
                let only_here = scope.forms[side].difference(&scope.forms[1 - side]);
                for (kind, arch) in scope.unshared[side].iter().chain(only_here) {
                    all.push(format!("the {kind} for {arch} was {}", status.slug()));
                }
            }
        }
        if forbids_any {
            if scope.has_opaque_changes {
                all.push("opaque entries changed".to_owned());
            }
            for change in &comparison.variables {
                let name = name::demangle(&change.item().name);
                let arch = change.item().arch;
                let status = change.status.slug();
                all.push(format!("the variable {name} for {arch}: {status}"));
            }
        }
        all
    }

    /// Returns an error if the rule is violated, or a warning if the files lack the metric it needs.
    pub fn verdict(
        &self,
        comparison: &CodeComparison,
        breaches: &[RuleViolation],
    ) -> Option<Diagnostic> {
        if breaches.is_empty() {
            return self.missing_metric_warning(comparison);
        }
        let places = text::count(breaches.len(), "place");
        let message = format!("the rule `{self}` is broken in {places}");
        let mut diagnostic = Diagnostic::error(DiagnosticCode::RuleBroken, message);
        for breach in breaches.iter().take(MAX_NAMED) {
            let mut note = breach.message.clone();
            if let Some(index) = breach.function {
                let item = comparison.functions[index].item();
                let name = name::shorten(&name::demangle(&item.name), 100);
                note = format!("{name} for {}: {note}", item.arch);
                diagnostic.symbols.push(item.name.clone());
            }
            diagnostic.notes.push(note);
        }
        Some(diagnostic.help("if this is intended, use the new build as the baseline"))
    }

    fn missing_metric_warning(&self, comparison: &CodeComparison) -> Option<Diagnostic> {
        let Condition::Metric(metric, _) = self.condition else {
            return None;
        };
        // PTX has no metrics, but the same function's SASS for another architecture may.
        let mut forms = comparison.scope.forms[1].iter();
        let has_sass = forms.any(|form| form.0 == CodeKind::Sass);
        let unchecked = comparison.functions.iter().filter(|change| {
            let [old, new] = change.resources();
            let is_unknown = (metric.of)(&old).is_none() || (metric.of)(&new).is_none();
            let is_relevant = change.status == ChangeStatus::Changed && metric.weight > 0;
            is_unknown && is_relevant && (!has_sass || new.code_size.is_some())
        });
        let count = unchecked.count();
        let message = format!(
            "the rule `{self}` could not be checked on {}, for which that metric is not recorded",
            text::count(count, "changed function")
        );
        (count > 0).then(|| Diagnostic::warning(DiagnosticCode::NotCompared, message))
    }
}
