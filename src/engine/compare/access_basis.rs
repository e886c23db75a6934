//! The conditions under which two versions' sectors and wavefronts can be compared.

use crate::model::Metric;

/// What a function's sectors and wavefronts were counted for, and what they leave out.
pub(super) struct AccessBasis {
    /// The shapes of the block, like `32×8,16×16`.
    pub blocks: String,
    pub unknown_global: u32,
    pub unknown_shared: u32,
}

impl AccessBasis {
    /// The names of its columns in a snapshot.
    pub const COLUMNS: [&str; 3] = ["unknown_global", "unknown_shared", "blocks"];

    pub fn to_fields(&self) -> [String; 3] {
        [
            self.unknown_global.to_string(),
            self.unknown_shared.to_string(),
            self.blocks.clone(),
        ]
    }

    pub fn from_fields([global, shared, blocks]: [Option<&str>; 3]) -> Option<Self> {
        Some(Self {
            blocks: blocks?.to_owned(),
            unknown_global: global?.parse().ok()?,
            unknown_shared: shared?.parse().ok()?,
        })
    }

    /// Returns the number of accesses that this metric leaves out.
    pub fn unknown(&self, metric: Metric) -> u32 {
        match metric.key {
            "extra_sectors" => self.unknown_global,
            _ => self.unknown_shared,
        }
    }
}
