//! Finds definitions that exist, but were built in a way that is incompatible with the caller.

use std::sync::LazyLock;

use regex::Regex;

use super::NearMissSearch;
use crate::explain::facts::short_name;
use crate::explain::inputs::clang_offload;
use crate::explain::symbols::missing::MissingSymbol;
use crate::model::{Diagnostic, DiagnosticCode, Severity, name};
use crate::source::MentionKind;

/// Matches Thrust's and CUB's inline namespace, like `_V_300403_SM_800_900` or
/// `THRUST_200500_900_NS`.
static VERSIONED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\b(?:THRUST|CUB|_V)_(\d{6})\w*").expect("the pattern is valid"));

impl NearMissSearch<'_> {
    pub(super) fn in_clang_code(&self, missing: &MissingSymbol) -> Option<Diagnostic> {
        let facts = self.facts;
        let (file, member) = self.members().find(|(_, member)| {
            member.has_clang_offload() && facts.lookup.offloads(member, &missing.need.name)
        })?;
        let mut diagnostic = clang_offload(&file.label_of(member), Severity::Error);
        diagnostic.message = format!(
            "{}, but {}",
            missing.describe_use(facts),
            diagnostic.message
        );
        let diagnostic = missing.point_at(facts, diagnostic, MentionKind::Use);
        Some(diagnostic.about(&file.path))
    }

    pub(super) fn in_other_arch_namespace(&self, missing: &MissingSymbol) -> Option<Diagnostic> {
        let facts = self.facts;
        let wanted = name::demangle(&missing.need.name);
        let ours = VERSIONED.captures(&wanted)?;
        let is_twin = |symbol: &str| {
            VERSIONED.replace_all(&name::demangle(symbol), "") == VERSIONED.replace_all(&wanted, "")
        };
        let other = self
            .usable_same_named(missing)
            .find(|d| is_twin(d.name()))?;
        let found = name::demangle(other.name());
        let theirs = VERSIONED.captures(&found)?;
        let referrer = facts.label(missing.first());
        let definer = facts.label(other.module);
        let (how, help) = match ours[1] == theirs[1] {
            true => (
                "for different lists of architectures",
                "build both for the same list of architectures",
            ),
            false => (
                "with different versions of Thrust and CUB",
                "build both with the same toolkit, and for the same list of architectures",
            ),
        };
        let function = short_name(&missing.need.name);
        let message = format!(
            "{referrer} needs {function}, which {definer} defines, but the two were built {how}"
        );
        let diagnostic = Diagnostic::error(DiagnosticCode::ArchNamespaceMismatch, message)
            .note(format!(
                "Thrust and CUB encode the version and the architectures in a namespace name: {} in {referrer}, and {} in {definer}",
                &ours[0], &theirs[0]
            ))
            .help(help);
        Some(missing.point_at(facts, diagnostic, MentionKind::Use))
    }
}
