//! An undefined symbol, and the phrases that describe it.

use crate::explain::facts::{LinkFacts, readable};
use crate::link::resolve::ResolvedModule;
use crate::model::{Diagnostic, FunctionSymbol, UndefinedSymbol, name, text};
use crate::source::MentionKind;

/// An undefined symbol and the modules that refer to it.
pub(super) struct MissingSymbol<'a> {
    pub need: &'a UndefinedSymbol,
    /// There is always at least one.
    pub referrers: Vec<&'a ResolvedModule>,
}

impl MissingSymbol<'_> {
    pub fn first(&self) -> &ResolvedModule {
        self.referrers[0]
    }

    /// Returns a phrase like `a.o calls f(int)` or `a.o uses the variable v`.
    pub fn describe_use(&self, facts: &LinkFacts) -> String {
        let who = facts.labels(self.referrers.iter().copied());
        let what = readable(&self.need.name);
        let is_called = self.need.kernel || self.callers().next().is_some();
        let plural = if who.contains(" and ") { "" } else { "s" };
        match self.need.variable {
            Some(_) => format!("{who} use{plural} the variable {what}"),
            None if !is_called => format!("{who} take{plural} the address of {what}"),
            None => format!("{who} call{plural} {what}"),
        }
    }

    fn callers(&self) -> impl Iterator<Item = &FunctionSymbol> {
        let functions = self.referrers.iter().flat_map(|m| &m.symbols.functions);
        functions.filter(|function| function.callees.contains(&self.need.name))
    }

    /// Adds the callers to a diagnostic, and points it at the first reference.
    pub fn point_at(
        &self,
        facts: &LinkFacts,
        mut diagnostic: Diagnostic,
        role: MentionKind,
    ) -> Diagnostic {
        let names = self.callers().map(|f| name::without_parameters(&f.name));
        let callers = text::list(names.map(|name| name::shorten(&name, 60)), 3);
        if !callers.is_empty() {
            diagnostic = diagnostic.note(format!("it is called from {callers}"));
        }
        facts.point_at(diagnostic, self.first(), &self.need.name, role)
    }
}

pub(super) fn names_of(group: &[MissingSymbol]) -> String {
    text::list(group.iter().map(|missing| readable(&missing.need.name)), 6)
}

/// Attaches all the symbols to one diagnostic, and points it at the first.
pub(super) fn point_at_all(
    facts: &LinkFacts,
    mut diagnostic: Diagnostic,
    group: &[MissingSymbol],
) -> Diagnostic {
    diagnostic.symbols = group[1..].iter().map(|m| m.need.name.clone()).collect();
    group[0].point_at(facts, diagnostic, MentionKind::Use)
}
