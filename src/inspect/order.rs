//! Sorting the function table.

use super::CodeFile;
use super::index::{Index, Row};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Column {
    Name,
    Arch,
    Kind,
    Registers,
    Stack,
    Shared,
    Constant,
    Size,
    Threads,
}

impl Column {
    pub const ALL: [Self; 9] = [
        Self::Name,
        Self::Arch,
        Self::Kind,
        Self::Registers,
        Self::Stack,
        Self::Shared,
        Self::Constant,
        Self::Size,
        Self::Threads,
    ];

    pub fn slug(self) -> &'static str {
        match self {
            Self::Name => "name",
            Self::Arch => "arch",
            Self::Kind => "kind",
            Self::Registers => "registers",
            Self::Stack => "stack",
            Self::Shared => "shared",
            Self::Constant => "constant",
            Self::Size => "size",
            Self::Threads => "threads",
        }
    }

    /// The row's figure in this column, if it is a column of figures and the entry holds it.
    pub fn figure(self, row: &Row) -> Option<u32> {
        let resources = &row.resources;
        match self {
            Self::Name | Self::Arch | Self::Kind => None,
            Self::Registers => resources.registers,
            Self::Stack => resources.stack,
            Self::Shared => resources.shared,
            Self::Constant => resources.constant,
            Self::Size => resources.code_size,
            Self::Threads => resources.max_threads,
        }
    }

    /// Sorts indices of rows: names and architectures rising, figures largest first.
    pub fn sort(self, places: &mut [u32], file: &CodeFile, index: &Index) {
        let ranks = if self == Self::Name {
            name_ranks(index)
        } else {
            Vec::new()
        };
        places.sort_by_cached_key(|&place| {
            let row = &index.rows[place as usize];
            let entry = &file.entries[row.entry as usize];
            let arch = entry
                .arch
                .sm
                .saturating_mul(4)
                .saturating_add(entry.arch.suffix as u32);
            match self {
                Self::Name => (ranks[row.name as usize], arch),
                Self::Arch => (arch, 0),
                Self::Kind => (
                    u32::from(!row.kernel),
                    u32::from(row.resources.code_size.is_none()),
                ),
                _ => self
                    .figure(row)
                    .map_or((1, 0), |figure| (0, u32::MAX - figure)),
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
