//! Sorts the function table.

use super::CodeFile;
use super::index::FunctionIndex;
use crate::model::{Metric, MetricVisibility};

#[derive(Clone, Copy, Debug)]
pub(crate) enum SortColumn {
    Name,
    Arch,
    Kind,
    Metric(Metric),
}

impl SortColumn {
    /// Returns the columns of a table of this width, in order.
    pub fn within(reach: MetricVisibility) -> impl Iterator<Item = Self> {
        let metrics = Metric::within(reach).map(Self::Metric);
        [Self::Name, Self::Arch, Self::Kind]
            .into_iter()
            .chain(metrics)
    }

    pub fn slug(self) -> &'static str {
        match self {
            Self::Name => "name",
            Self::Arch => "arch",
            Self::Kind => "kind",
            Self::Metric(metric) => metric.slug,
        }
    }

    /// Sorts row indices: names and architectures ascending, and metrics descending.
    pub fn sort(self, rows: &mut [u32], file: &CodeFile, index: &FunctionIndex) {
        let ranks = match self {
            Self::Name => name_ranks(index),
            _ => Vec::new(),
        };
        rows.sort_by_cached_key(|&row_index| {
            let row = &index.rows[row_index as usize];
            let arch = file.entries[row.entry as usize].arch;
            let arch = arch.sm.saturating_mul(4).saturating_add(arch.suffix as u32);
            match self {
                Self::Name => (ranks[row.name as usize], arch),
                Self::Arch => (arch, 0),
                Self::Kind => (
                    (!row.kernel).into(),
                    row.resources.code_size.is_none().into(),
                ),
                Self::Metric(metric) => {
                    (metric.of)(&row.resources).map_or((1, 0), |value| (0, u32::MAX - value))
                }
            }
        });
    }
}

/// Returns each name's position in alphabetical order.
fn name_ranks(index: &FunctionIndex) -> Vec<u32> {
    let mut ids: Vec<u32> = (0..index.names.len() as u32).collect();
    ids.sort_unstable_by_key(|&id| index.name(id).demangled());
    let mut ranks = vec![0; ids.len()];
    for (rank, id) in (0..).zip(ids) {
        ranks[id as usize] = rank;
    }
    ranks
}
