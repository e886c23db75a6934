//! Measures the metrics that need disassembly: the sectors and wavefronts beyond the ideal.
//!
//! No source file is read, so the figures depend only on the machine code and on `--block`.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::access_basis::AccessBasis;
use super::items::ComparedSymbol;
use crate::engine::analysis::{AccessTotals, AssumedLaunch, SourceTexts, analyze_accesses};
use crate::engine::{CodeUsage, DeviceCode};
use crate::inspect::{CodeFile, EntryRef};
use crate::model::{CodeKind, Diagnostic, name};
use crate::platform::parallel;
use crate::toolkit::ToolContext;

/// The lanes of older code are not worked out.
pub(super) const FIRST_MEASURED_SM: u32 = 70;

/// Fills in the metrics of those of these functions of `file` that have machine code.
pub(super) fn measure<'a>(
    file: &CodeFile,
    items: impl IntoIterator<Item = &'a mut ComparedSymbol>,
    block: Option<[u32; 3]>,
    context: ToolContext,
) -> Result<(), Diagnostic> {
    let mut by_entry: BTreeMap<usize, Vec<&mut ComparedSymbol>> = BTreeMap::new();
    for item in items {
        if !item.is_from_snapshot
            && item.has_machine_code()
            && let Some(entry) = machine_code_of(file, item)
            && entry.arch.sm >= FIRST_MEASURED_SM
        {
            by_entry.entry(entry.index).or_default().push(item);
        }
    }
    context.stage(format!("measuring the accesses of {}", file.path.display()));
    let entries = Vec::from_iter(by_entry.iter());
    let measured = parallel::try_map(&entries, |&(&entry, items)| {
        measure_entry(file.entry(entry), items, block, context)
    })?;
    let items = by_entry.into_values().flatten();
    for (item, result) in items.zip(measured.into_iter().flatten()) {
        if let Some((totals, basis)) = result {
            totals.write_to(&mut item.resources);
            item.access_basis = Some(basis);
        }
    }
    Ok(())
}

/// Returns the item's own entry, or for PTX the SASS beside it, whose metrics it shares.
fn machine_code_of<'a>(file: &'a CodeFile, item: &ComparedSymbol) -> Option<EntryRef<'a>> {
    let own = file.entry(item.entry);
    if own.kind == CodeKind::Sass {
        return Some(own);
    }
    let siblings = own.fatbin.entries.clone().map(|index| file.entry(index));
    let twins = siblings.filter(|it| it.kind == CodeKind::Sass && it.arch == own.arch);
    twins.min_by_key(|it| it.is_relocatable_copy())
}

type Measurement = (AccessTotals, Arc<AccessBasis>);

/// Returns one result for each item.
fn measure_entry(
    entry: EntryRef,
    items: &[&mut ComparedSymbol],
    block: Option<[u32; 3]>,
    context: ToolContext,
) -> Result<Vec<Option<Measurement>>, Diagnostic> {
    context.limits.cancel.check()?;
    let code = DeviceCode::of_entry(entry).used_for(CodeUsage::Scan);
    let mut results = HashMap::new();
    for item in items {
        results.insert(name::stable(&item.name).into_owned(), Vec::new());
    }
    let all = code.functions()?;
    let mut functions = all.clone();
    functions.retain(|function| results.contains_key(&*name::stable(&function.name)));
    functions.sort_by_key(|function| function.extent.start);
    let launch = AssumedLaunch {
        block,
        ..AssumedLaunch::default()
    };
    let sources = SourceTexts::default();
    let measured = code.map_routines(&functions, context, |function, routine| {
        let (shapes, accesses) = analyze_accesses(function, &routine, entry.arch, launch, &sources);
        let totals = AccessTotals::new(&routine, &accesses);
        let basis = AccessBasis {
            blocks: shapes.names().join(","),
            unknown_global: totals.global.unknown,
            unknown_shared: totals.shared.unknown,
        };
        (function.name.clone(), (totals, Arc::new(basis)))
    })?;
    for (function, measurement) in measured {
        if let Some(namesakes) = results.get_mut(&*name::stable(&function)) {
            namesakes.push(measurement);
        }
    }

    // A linked cubin can have several static functions of one name, which are in the same order.
    let mut in_order = Vec::new();
    for item in items {
        let name = name::stable(&item.name);
        let namesakes = results.get(&*name).map_or(&[][..], Vec::as_slice);
        let mut position = 0;
        if namesakes.len() > 1 && item.kind == CodeKind::Sass {
            let earlier = all.iter().take(item.index);
            position = earlier.filter(|it| name::stable(&it.name) == name).count();
        }
        in_order.push(namesakes.get(position).cloned());
    }
    Ok(in_order)
}
