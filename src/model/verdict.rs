//! The verdict of a check, with what it covered.

use super::{Diagnostic, DiagnosticCode, Severity, text};

/// The variants are ordered from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum CheckOutcome {
    Pass,
    /// Nothing failed, but a part of the input was not checked.
    Incomplete,
    Fail,
}

/// The outcome is derived, so no caller can make a pass of a check that has an unchecked part.
#[derive(Clone, Debug)]
pub(crate) struct CheckVerdict {
    checked: usize,
    /// What `checked` counts, in the singular.
    unit: &'static str,
    has_failed: bool,
    unchecked: Vec<Diagnostic>,
}

impl CheckOutcome {
    pub fn slug(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Incomplete => "incomplete",
            Self::Fail => "fail",
        }
    }
}

impl CheckVerdict {
    /// Takes all diagnostics of the run. An error with one of the `failures` codes fails the check.
    /// Any other error is an unchecked part, and so is a warning that says that something was skipped.
    pub fn new(
        (checked, unit): (usize, &'static str),
        failures: &[DiagnosticCode],
        diagnostics: &[Diagnostic],
    ) -> Self {
        let mut has_failed = false;
        let mut unchecked = Vec::new();
        for diagnostic in diagnostics {
            match diagnostic.severity {
                Severity::Error if failures.contains(&diagnostic.code) => has_failed = true,
                Severity::Error => unchecked.push(diagnostic.clone()),
                Severity::Warning if is_gap(diagnostic.code) => unchecked.push(diagnostic.clone()),
                _ => {}
            }
        }
        Self {
            checked,
            unit,
            has_failed,
            unchecked,
        }
    }

    /// Fails the check for a reason that has no error of its own.
    pub fn fail_if(mut self, has_failed: bool) -> Self {
        self.has_failed |= has_failed;
        self
    }

    pub fn outcome(&self) -> CheckOutcome {
        if self.has_failed {
            CheckOutcome::Fail
        } else if self.unchecked.is_empty() {
            CheckOutcome::Pass
        } else {
            CheckOutcome::Incomplete
        }
    }

    pub fn is_pass(&self) -> bool {
        self.outcome() == CheckOutcome::Pass
    }

    pub fn checked(&self) -> usize {
        self.checked
    }

    /// Returns the diagnostic of each part that was not checked.
    pub fn unchecked(&self) -> &[Diagnostic] {
        &self.unchecked
    }

    /// Formats the coverage like `12 kernels checked, and 1 part not checked`.
    pub fn coverage(&self) -> String {
        let checked = text::count(self.checked, self.unit);
        match self.unchecked.len() {
            0 => format!("{checked} checked, and nothing left out"),
            parts => {
                let parts = text::count(parts, "part");
                format!("{checked} checked, and {parts} not checked")
            }
        }
    }
}

/// Returns true for the warnings that stand for a part of the input that was skipped.
fn is_gap(code: DiagnosticCode) -> bool {
    use DiagnosticCode::*;
    matches!(
        code,
        IncompleteRecording
            | KernelNotInstantiated
            | NotChecked
            | NotCompared
            | OpaqueEntries
            | SpillsNotCounted
            | UnknownOnGpu
    )
}
