//! Searches the inputs that a linker skips for the symbols that a link lacks, so that a diagnostic
//! can name the input that was meant to provide them. A complete link never opens these inputs.

use std::sync::Arc;

use super::module::modules_of;
use super::{EntryChoice, InputModule, LinkPlan};
use crate::inspect::{self, CodeFile, FileMember, LooseCodeSearch};
use crate::model::{FileKind, UndefinedSymbol, name};
use crate::platform::parallel;
use crate::project::SetInput;
use crate::toolkit::{ToolContext, ToolProgress};

/// Returns whether this non-relocatable module may have one of the symbols.
pub(super) fn may_define(module: &InputModule, missing: &[UndefinedSymbol]) -> bool {
    !missing.is_empty()
        && module.pick == EntryChoice::NotRelocatable
        && module
            .member()
            .is_some_and(|member| member.sections.is_empty() || has_host_symbol(member, missing))
}

/// Adds to the plan those files of a build's link that have no relocatable code, but know one of
/// the symbols.
pub(super) fn add_skipped_definers(
    plan: &mut LinkPlan,
    missing: &[UndefinedSymbol],
    context: ToolContext,
) {
    let Some(link) = plan.set.device_link.clone().filter(|_| !missing.is_empty()) else {
        return;
    };
    let definers = parallel::map(&link.skipped, |path| {
        let file = inspect::open_with(path, LooseCodeSearch::Nowhere).ok()?;
        is_definer(&file, missing).then(|| Arc::new(file))
    });
    for file in definers.into_iter().flatten() {
        (context.observer)(ToolProgress::Read(file.stamps.clone()));
        let input = Arc::new(SetInput {
            only_needed: true,
            ..SetInput::new(file.path.clone())
        });
        for mut module in modules_of(&input, &file, &plan.set) {
            module.pick = EntryChoice::NotRelocatable;
            if may_define(&module, missing) {
                plan.modules.push(module);
            }
        }
        plan.skipped_definers.push(file);
    }
}

fn is_definer(file: &CodeFile, missing: &[UndefinedSymbol]) -> bool {
    let mut members = file.members.iter();
    members.any(|member| {
        let is_bare_code = member.sections.is_empty() && !member.entries.is_empty();
        is_bare_code || has_host_symbol(member, missing)
    })
}

/// nvcc leaves a host stub for each device function, and a static shadow for each device variable.
/// The result of a device link has neither, so it is always a candidate.
fn has_host_symbol(member: &FileMember, missing: &[UndefinedSymbol]) -> bool {
    let is_object = !member.kind.is_some_and(FileKind::is_end_product);
    let symbols = member.host_symbols();
    let mut defined = symbols.iter().filter(|symbol| symbol.is_defined);
    defined.any(|symbol| {
        let is_shadow_of = |need: &UndefinedSymbol| {
            need.variable.is_some()
                && symbol.is_local
                && symbol.name.len().abs_diff(need.name.len()) <= MAX_STATIC_PREFIX
                && name::demangle(&symbol.name) == name::demangle(&need.name)
        };
        let mut needs = missing.iter();
        (is_object && symbol.is_device_link_registration())
            || needs.any(|need| need.name == symbol.name || is_shadow_of(need))
    })
}

/// The most that a name grows when it is mangled as a static one, as from `table` to `_ZL5table`.
const MAX_STATIC_PREFIX: usize = 6;
