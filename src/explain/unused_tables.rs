//! Reports the tables and constants that an LTO link keeps although no code uses them.

use std::collections::HashSet;

use super::facts::{LinkFacts, readable};
use crate::format::ptx;
use crate::model::{Diagnostic, DiagnosticCode, Severity, SuggestedFix, text};

const OPTION: &str = "optimize-unused-variables";
/// The note needs this many bytes of initial values, or this many variables. An uninitialized buffer
/// that no kernel uses is usually the host's.
const MIN_REPORTED_SIZE: u64 = 4 << 10;
/// The headers of CUB alone bring most of a thousand constants, which nobody needs to hear of.
const MIN_REPORTED_COUNT: usize = 2000;

pub(super) fn explain(facts: &LinkFacts) -> Option<Diagnostic> {
    let product = facts.product?;
    let options = &facts.plan.options;
    // Without a kernel, or before a later link, the code that uses the tables is still to come.
    let is_final = product.functions.iter().any(|function| function.kernel)
        && !facts.plan.flags().iter().any(|flag| flag == "-r");
    if !is_final || options.has(OPTION) || options.has("variables-used") {
        return None;
    }
    let mut needed_outside = HashSet::new();
    for module in facts.linked().filter(|module| !module.is_lto) {
        needed_outside.extend(module.symbols.undefined.iter().map(|it| it.name.as_str()));
    }
    let unused = ptx::unused_variables(product.ptx.as_deref()?, |name| {
        needed_outside.contains(name)
    });
    let mut size = 0_u64;
    let mut initialized_size = 0_u64;
    for declaration in &unused {
        size = size.saturating_add(declaration.size);
        if declaration.is_initialized {
            initialized_size = initialized_size.saturating_add(declaration.size);
        }
    }
    if initialized_size < MIN_REPORTED_SIZE && unused.len() < MIN_REPORTED_COUNT {
        return None;
    }
    let message = format!(
        "the result keeps {} ({}) that no device code uses",
        text::count(unused.len(), "variable"),
        text::size(size)
    );
    let largest = unused.iter().max_by_key(|declaration| declaration.size)?;
    let note = Diagnostic::new(Severity::Note, DiagnosticCode::UnusedTables, message)
        .note(format!(
            "the largest is {}, of {}",
            readable(largest.names.first()?),
            text::size(largest.size)
        ))
        .help(format!(
            "--{OPTION} drops every unused variable, also one that only the host reads or writes"
        ))
        .fix(SuggestedFix::Options(vec![(OPTION, vec!["true".into()])]));
    Some(note)
}
