//! Regression rules, which make `diff` fail in CI when the code changes in a forbidden way.

use std::fmt;
use std::str::FromStr;

use super::access_metrics;
use super::items::short_name;
use super::metric_check::{MetricCheck, MetricResult, Threshold};
use super::{ChangeStatus, CodeComparison, SymbolChange};
use crate::model::{CheckOutcome, Diagnostic, DiagnosticCode, METRICS, Metric, name, text};
use crate::toolkit::ToolContext;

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

/// A place where a rule is broken, or where it could not be checked.
pub(crate) struct RulePlace<'a> {
    /// This is `None` if the place is not a function.
    pub function: Option<&'a SymbolChange>,
    pub message: String,
    /// For a place that was not checked, how to narrow the rule or to make it checkable.
    help: Option<&'static str>,
}

/// The result of one rule. Both lists have the files as a whole first, and then the worst functions.
pub(crate) struct RuleResult<'a> {
    pub rule: &'a RegressionRule,
    pub violations: Vec<RulePlace<'a>>,
    pub unchecked: Vec<RulePlace<'a>>,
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
    pub fn is_about_metric(&self) -> bool {
        matches!(self.condition, Condition::Metric(..))
    }

    fn needs_analysis(&self) -> bool {
        matches!(self.condition, Condition::Metric(metric, _) if metric.needs_analysis())
    }

    fn is_ceiling(&self) -> bool {
        matches!(self.condition, Condition::Metric(_, Threshold::Ceiling(_)))
    }

    pub fn check<'a>(&'a self, comparison: &'a CodeComparison) -> RuleResult<'a> {
        let mut result = RuleResult {
            rule: self,
            violations: Vec::new(),
            unchecked: Vec::new(),
        };
        self.check_files(comparison, &mut result);
        let mut changes: Vec<_> = comparison.functions.iter().collect();
        changes.extend(
            comparison
                .on_new_forms
                .iter()
                .filter(|_| self.is_about_metric()),
        );
        changes.sort_by_cached_key(|change| change.rank());
        if let Condition::Metric(metric, threshold) = self.condition {
            let check = MetricCheck::new(comparison, metric, threshold);
            for change in changes {
                match check.of(change) {
                    MetricResult::Holds => {}
                    MetricResult::Broken(message) => result.add_violation(Some(change), message),
                    MetricResult::Unchecked(message, help) => {
                        result.add_unchecked(Some(change), message, help);
                    }
                }
            }
        } else {
            for change in changes {
                if let Some(message) = self.forbidden_status(change) {
                    result.add_violation(Some(change), message);
                }
            }
        }
        result
    }

    fn forbidden_status(&self, change: &SymbolChange) -> Option<String> {
        // A rename removes one symbol and adds another.
        if let Some(old) = change.old_name() {
            return Some(format!("renamed from {}", short_name(old)));
        }
        match self.condition {
            Condition::AnyChange if change.is_unchanged() => None,
            Condition::AnyChange if change.status == ChangeStatus::Same => {
                Some("its metrics changed".to_owned())
            }
            Condition::Status(status) if status != change.status => None,
            _ => Some(change.status.slug().to_owned()),
        }
    }

    fn check_files(&self, comparison: &CodeComparison, result: &mut RuleResult) {
        let scope = &comparison.scope;
        let forbids_any = matches!(self.condition, Condition::AnyChange);
        for (side, status) in [(0, ChangeStatus::Removed), (1, ChangeStatus::Added)] {
            if forbids_any
                || matches!(self.condition, Condition::Status(forbidden) if forbidden == status)
            {
                let only_here = scope.forms[side].difference(&scope.forms[1 - side]);
                for (kind, arch) in scope.unshared[side].iter().chain(only_here) {
                    let message = format!("the {kind} for {arch} was {}", status.slug());
                    result.add_violation(None, message);
                }
            }
        }
        if forbids_any && scope.has_opaque_changes {
            result.add_violation(None, "opaque entries changed".to_owned());
        } else if scope.has_opaque_changes || (self.is_ceiling() && scope.has_opaque_code) {
            let message = "some entries are opaque, so their functions are not known".to_owned();
            result.add_unchecked(
                None,
                message,
                "add --sass to check only the machine code, if the files have any",
            );
        }
        for change in comparison.variables.iter().filter(|_| forbids_any) {
            let name = name::demangle(&change.item().name);
            let (arch, status) = (change.item().arch, change.status.slug());
            result.add_violation(None, format!("the variable {name} for {arch}: {status}"));
        }
    }
}

impl CodeComparison {
    /// Measures sectors and wavefronts in the functions for which one of these rules needs them.
    pub fn measure_accesses(
        &mut self,
        rules: &[RegressionRule],
        block: Option<[u32; 3]>,
        context: ToolContext,
    ) -> Result<(), Diagnostic> {
        if !rules.iter().any(RegressionRule::needs_analysis) {
            return Ok(());
        }
        let has_ceiling = rules
            .iter()
            .any(|it| it.needs_analysis() && it.is_ceiling());
        // An added function is only ever compared with a removed one.
        let mut all = self.functions.iter().chain(&self.on_new_forms);
        let has_removed = all.any(|change| change.sides[1].is_none());
        for (side, file) in self.files.iter().enumerate() {
            let mut items = Vec::new();
            for change in self.functions.iter_mut().chain(&mut self.on_new_forms) {
                let is_needed = match change.status {
                    _ if has_ceiling && side == 1 => true,
                    ChangeStatus::Same => false,
                    ChangeStatus::Added => has_removed,
                    ChangeStatus::Changed | ChangeStatus::Removed => true,
                };
                if is_needed {
                    items.extend(&mut change.sides[side]);
                }
            }
            access_metrics::measure(file, items, block, context)?;
        }
        Ok(())
    }
}

impl<'a> RuleResult<'a> {
    fn add_violation(&mut self, function: Option<&'a SymbolChange>, message: String) {
        self.violations.push(RulePlace {
            function,
            message,
            help: None,
        });
    }

    fn add_unchecked(
        &mut self,
        function: Option<&'a SymbolChange>,
        message: String,
        help: &'static str,
    ) {
        self.unchecked.push(RulePlace {
            function,
            message,
            help: Some(help),
        });
    }

    pub fn outcome(&self) -> CheckOutcome {
        if !self.violations.is_empty() {
            CheckOutcome::Fail
        } else if !self.unchecked.is_empty() {
            CheckOutcome::Incomplete
        } else {
            CheckOutcome::Pass
        }
    }

    /// Returns an error for the violations, and one for each reason that a place was not checked.
    pub fn to_diagnostics(&self) -> Vec<Diagnostic> {
        let mut diagnostics = Vec::new();
        if !self.violations.is_empty() {
            let places = Vec::from_iter(&self.violations);
            let error = self.error(DiagnosticCode::RuleBroken, "is broken", &places);
            diagnostics.push(error.help("if this is intended, use the new build as the baseline"));
        }
        let mut places = Vec::from_iter(&self.unchecked);
        places.sort_by_key(|place| place.help);
        for places in places.chunk_by(|one, next| one.help == next.help) {
            let error = self.error(DiagnosticCode::NotCompared, "could not be checked", places);
            diagnostics.push(error.help(places[0].help.unwrap_or_default()));
        }
        diagnostics
    }

    fn error(&self, code: DiagnosticCode, state: &str, places: &[&RulePlace]) -> Diagnostic {
        let count = text::count(places.len(), "place");
        let message = format!("the rule `{}` {state} in {count}", self.rule);
        let mut diagnostic = Diagnostic::error(code, message);
        for place in places.iter().take(MAX_NAMED) {
            let mut note = place.message.clone();
            if let Some(item) = place.function.map(SymbolChange::item) {
                note = format!("{} for {}: {note}", short_name(&item.name), item.arch);
                diagnostic.symbols.push(item.name.clone());
            }
            diagnostic.notes.push(note);
        }
        diagnostic
    }
}
