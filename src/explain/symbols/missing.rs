//! A name that nothing defines, and the phrases for it.

use crate::explain::facts::{Facts, readable};
use crate::link::resolve::ModuleSymbols;
use crate::model::{Diagnostic, Function, Need, name, text};
use crate::source::MentionKind;

/// One name, and who needs it.
pub(super) struct Missing<'a> {
    pub need: &'a Need,
    /// Never empty.
    pub needers: Vec<&'a ModuleSymbols>,
}

impl Missing<'_> {
    pub fn first(&self) -> &ModuleSymbols {
        self.needers[0]
    }

    /// `a.o calls f(int)`, or `a.o uses the variable v`.
    pub fn demand(&self, facts: &Facts) -> String {
        let who = facts.labels(self.needers.iter().copied());
        let what = readable(&self.need.name);
        let is_called = self.need.kernel || self.callers().next().is_some();
        let plural = if who.contains(" and ") { "" } else { "s" };
        match self.need.variable {
            Some(_) => format!("{who} use{plural} the variable {what}"),
            None if !is_called => format!("{who} take{plural} the address of {what}"),
            None => format!("{who} call{plural} {what}"),
        }
    }

    fn callers(&self) -> impl Iterator<Item = &Function> {
        let functions = self.needers.iter().flat_map(|m| &m.symbols.functions);
        functions.filter(|function| function.callees.contains(&self.need.name))
    }

    /// Adds who calls it, and points at the need.
    pub fn pin(&self, facts: &Facts, mut diagnostic: Diagnostic, role: MentionKind) -> Diagnostic {
        let names = self.callers().map(|f| name::without_parameters(&f.name));
        let callers = text::list(names.map(|name| name::shorten(&name, 60)), 3);
        if !callers.is_empty() {
            diagnostic = diagnostic.note(format!("it is called from {callers}"));
        }
        facts.pin(diagnostic, self.first(), &self.need.name, role)
    }
}

pub(super) fn names_of(group: &[Missing]) -> String {
    text::list(group.iter().map(|missing| readable(&missing.need.name)), 6)
}

/// For one diagnostic that stands for several names.
pub(super) fn pin_all(facts: &Facts, mut diagnostic: Diagnostic, group: &[Missing]) -> Diagnostic {
    diagnostic.symbols = group[1..].iter().map(|m| m.need.name.clone()).collect();
    group[0].pin(facts, diagnostic, MentionKind::Use)
}
