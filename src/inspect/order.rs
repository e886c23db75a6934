//! Sorting the function table.

use super::CodeFile;
use super::index::Index;
use crate::model::{Metric, Reach};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Column {
    Name,
    Arch,
    Kind,
    Figure(Metric),
}

impl Column {
    pub const WORDS: [Self; 3] = [Self::Name, Self::Arch, Self::Kind];

    /// Those of a table with this much room, in their order.
    pub fn within(reach: Reach) -> impl Iterator<Item = Self> {
        Self::WORDS
            .into_iter()
            .chain(Metric::within(reach).map(Self::Figure))
    }

    pub fn slug(self) -> &'static str {
        match self {
            Self::Name => "name",
            Self::Arch => "arch",
            Self::Kind => "kind",
            Self::Figure(metric) => metric.slug,
        }
    }

    /// Sorts indices of rows: names and architectures rising, figures largest first.
    pub fn sort(self, places: &mut [u32], file: &CodeFile, index: &Index) {
        let ranks = match self {
            Self::Name => name_ranks(index),
            _ => Vec::new(),
        };
        places.sort_by_cached_key(|&place| {
            let row = &index.rows[place as usize];
            let arch = file.entries[row.entry as usize].arch;
            let arch = arch.sm.saturating_mul(4).saturating_add(arch.suffix as u32);
            match self {
                Self::Name => (ranks[row.name as usize], arch),
                Self::Arch => (arch, 0),
                Self::Kind => (
                    u32::from(!row.kernel),
                    u32::from(row.resources.code_size.is_none()),
                ),
                Self::Figure(metric) => {
                    (metric.of)(&row.resources).map_or((1, 0), |figure| (0, u32::MAX - figure))
                }
            }
        });
    }
}

/// Each name's place in alphabetical order.
fn name_ranks(index: &Index) -> Vec<u32> {
    let mut ids: Vec<u32> = (0..index.names.len() as u32).collect();
    ids.sort_unstable_by_key(|&id| index.name(id).readable());
    let mut ranks = vec![0; ids.len()];
    (0..)
        .zip(ids)
        .for_each(|(rank, id)| ranks[id as usize] = rank);
    ranks
}
