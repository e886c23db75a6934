//! Counts the instructions that match a search, in every function of a file.

mod by_text;
mod by_words;
mod hits;
mod words;

use std::collections::BTreeMap;

pub(crate) use hits::{GrepHit, GrepQuery, GrepResults};

use crate::inspect::CodeFile;
use crate::model::{Arch, CodeKind, Diagnostic};
use crate::toolkit::{ToolContext, ToolError};

/// From this architecture on, an instruction is one 16-byte word.
const FIRST_FIXED_WIDTH_SM: u32 = 70;

/// Searches `entries`, which must be SASS or PTX. The hits are in file order.
pub(crate) fn grep(
    file: &CodeFile,
    entries: &[usize],
    query: GrepQuery,
    context: ToolContext,
) -> Result<GrepResults, Diagnostic> {
    let mut groups: BTreeMap<(CodeKind, Arch), Vec<usize>> = BTreeMap::new();
    for entry in entries.iter().map(|&entry| file.entry(entry)) {
        let group = groups.entry((entry.kind, entry.arch)).or_default();
        group.push(entry.index);
    }
    let mut all = GrepResults::default();
    for ((kind, arch), entries) in groups {
        let has_words = kind == CodeKind::Sass && arch.sm >= FIRST_FIXED_WIDTH_SM;
        let hits = match has_words.then(|| by_words::count(file, &entries, arch, query, context)) {
            // An nvdisasm that rejects raw instructions of this architecture may still read cubins.
            None | Some(Err(ToolError::Failed { .. } | ToolError::Crashed { .. })) => {
                by_text::count(file, &entries, query, context)
            }
            Some(result) => result,
        };
        all.merge(hits?);
    }
    all.hits.sort_by_key(|hit| hit.entry);
    Ok(all)
}
