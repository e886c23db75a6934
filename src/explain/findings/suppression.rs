//! Drops the findings that are intended, or that the user cannot act on.

use std::sync::LazyLock;

use regex::Regex;

use super::FindingExplainer;
use crate::code::InstructionOwner;
use crate::code::findings::{CodeFinding, SlowOperation, SlowPattern};
use crate::model::name;
use crate::source::{self, ScannedSource};

/// The namespaces of the toolkit's template libraries.
const TOOLKIT_NAMESPACES: [&str; 4] = ["cub::", "thrust::", "cuda::", "cooperative_groups::"];

/// Matches a floating-point literal with no suffix, or a macro, which may expand to one.
static DOUBLE_CONSTANT: LazyLock<Regex> = LazyLock::new(|| {
    let number = r"(\d+\.\d*|\.\d+)([eE][-+]?\d+)?|\d+[eE][-+]?\d+";
    Regex::new(&format!(
        r"(^|[^\w.])(?<word>{number}|[A-Z][A-Z_\d]+)($|[^\w.])"
    ))
    .expect("the pattern is valid")
});

impl FindingExplainer<'_> {
    pub(super) fn is_suppressed(&self, finding: &CodeFinding) -> bool {
        self.framework(finding)
            .is_some_and(|it| !it.lets_user_change(&finding.pattern))
            || self.is_in_toolkit_code(finding)
            || self.is_contradicted(finding)
    }

    fn is_in_toolkit_code(&self, finding: &CodeFinding) -> bool {
        let first = &self.facts.routine.instructions[finding.instructions[0]];
        let is_toolkit_kernel = || {
            let name = name::without_parameters(&self.facts.function.name);
            let name = name.strip_prefix("void ").unwrap_or(&name);
            TOOLKIT_NAMESPACES.iter().any(|it| name.starts_with(it))
        };
        match finding.pattern {
            // These have their cause in the kernel as a whole, wherever their instructions are.
            SlowPattern::SpillInLoop(_)
            | SlowPattern::ParameterCopy { .. }
            | SlowPattern::SharedLimitsOccupancy { .. }
            | SlowPattern::ContendedAtomic { .. } => is_toolkit_kernel(),
            // A library's kernel has doubles only from the user's functor.
            SlowPattern::Double { .. } if first.source_lines.is_empty() => false,
            _ if first.source_lines.is_empty() => is_toolkit_kernel(),
            SlowPattern::LocalArray
            | SlowPattern::DivergentBranch { .. }
            | SlowPattern::LoadChain => first.owner != InstructionOwner::User,
            _ => first.owner == InstructionOwner::ToolkitLibrary,
        }
    }

    /// Returns true if the source shows that the pattern is intended, or comes from the math library.
    fn is_contradicted(&self, finding: &CodeFinding) -> bool {
        let instructions = finding.instructions.iter();
        let places =
            instructions.filter_map(|&at| self.facts.routine.instructions[at].source_lines.first());
        let mut places: Vec<_> = places.collect();
        places.sort_unstable();
        places.dedup();
        let lines = || {
            let lines = places.iter().filter_map(|place| self.sources.line(place));
            lines.map(|line| ScannedSource::new(&line).code)
        };
        // Without the source, nothing is contradicted.
        let lacks = |test: &dyn Fn(&str) -> bool| {
            lines().next().is_some() && !lines().any(|line| test(&line))
        };
        if self.framework(finding).is_some() {
            let mut lines = places.iter().filter_map(|place| self.sources.line(place));
            let is_double = matches!(finding.pattern, SlowPattern::Double { .. });
            return is_double && lines.any(|line| line.contains("float64"));
        }
        match finding.pattern {
            SlowPattern::Double { .. } => {
                lines().any(|line| source::words(&line).any(|word| word == "double"))
                    || lacks(&|line| DOUBLE_CONSTANT.is_match(line) || line.contains("pow("))
            }
            SlowPattern::SlowInLoop { operation, .. } => match operation {
                SlowOperation::FloatRoot => lacks(&|line| line.contains("sqrt")),
                SlowOperation::DoublePower => lacks(&|line| line.contains("pow")),
                _ => lacks(&|line| line.contains(['/', '%'])),
            },
            // A device-side launch passes its arguments through a pointer from the device runtime.
            SlowPattern::GenericAccess => lacks(&|line| !line.contains("<<<")),
            _ => false,
        }
    }
}

/// Returns the column of the first `double` literal, or else of the first macro.
pub(super) fn column_of_constant(line: &str) -> Option<usize> {
    let matches = DOUBLE_CONSTANT.captures_iter(line);
    let words = matches.filter_map(|found| found.name("word"));
    let word = words.min_by_key(|word| word.as_str().starts_with(char::is_alphabetic))?;
    Some(line[..word.start()].chars().count() + 1)
}
