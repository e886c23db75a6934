//! The configuration of a kernel launch.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::occupancy::MAX_BLOCK_SIZE;
use super::text;

/// The block size assumed for a kernel without launch bounds.
const DEFAULT_BLOCK_SIZE: u32 = 256;
const MAX_BLOCK_DEPTH: u32 = 64;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct LaunchShape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// The dynamic shared memory per block, in bytes.
    pub shared: u32,
    pub time_limit: Duration,
}

/// The shapes of a block that an analysis covers, and where they come from.
#[derive(Clone, Debug)]
pub(crate) struct BlockShapes {
    /// The threads in x, y and z. The first shape is the likeliest.
    pub shapes: Vec<[u32; 3]>,
    pub origin: ShapeOrigin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ShapeOrigin {
    /// The user has given it.
    Given,
    /// The kernel can be launched with no other.
    Required,
    SourceLaunch,
    /// A recorded program has launched it so.
    Recorded,
    /// The launch bounds give the number of threads, and the indices in use the likely shapes.
    LaunchBounds,
    ThreadIndices,
}

impl BlockShapes {
    /// Returns the usual shapes for a kernel that reads `threadIdx` up to this axis, counted from 0.
    pub fn likely(last_axis: usize, max_threads: Option<u32>) -> Self {
        let max_threads = max_threads.filter(|threads| (1..=MAX_BLOCK_SIZE).contains(threads));
        let threads = max_threads.unwrap_or(DEFAULT_BLOCK_SIZE);
        let mut shapes = match last_axis {
            0 if max_threads.is_some() => Vec::new(),
            0 => vec![[threads, 1, 1], [threads / 2, 1, 1]],
            1 => [32, 16, 8].map(|x| [x, threads / x, 1]).into(),
            _ => [32, 16, 8].map(|x| [x, threads / x / 2, 2]).into(),
        };
        shapes.retain(|shape| last_axis == 0 || shape.iter().product::<u32>() == threads);
        if shapes.is_empty() {
            shapes.push([threads, 1, 1]);
        }
        let origin = match max_threads {
            Some(_) => ShapeOrigin::LaunchBounds,
            None => ShapeOrigin::ThreadIndices,
        };
        Self { shapes, origin }
    }

    /// Returns the number of threads in the likeliest shape.
    pub fn threads(&self) -> u32 {
        self.shapes
            .first()
            .map_or(0, |shape| shape.iter().product())
    }

    /// Returns true if every likely block has the same number of threads.
    pub fn is_size_known(&self) -> bool {
        let mut sizes = self
            .shapes
            .iter()
            .map(|shape| shape.iter().product::<u32>());
        self.origin != ShapeOrigin::ThreadIndices && sizes.all(|size| size == self.threads())
    }

    pub fn names(&self) -> Vec<String> {
        self.shapes.iter().map(shape_name).collect()
    }

    pub fn first_name(&self) -> String {
        self.shapes.first().map(shape_name).unwrap_or_default()
    }
}

/// Returns the threads of a block, or `None` if no GPU can launch it.
pub(crate) fn threads_of([x, y, z]: [u32; 3]) -> Option<u32> {
    let threads = x.checked_mul(y)?.checked_mul(z)?;
    ((1..=MAX_BLOCK_SIZE).contains(&threads) && z <= MAX_BLOCK_DEPTH).then_some(threads)
}

/// Formats a shape like `32×8`.
pub(crate) fn shape_name(shape: &[u32; 3]) -> String {
    let axes = shape.iter().rposition(|&size| size > 1).unwrap_or(0);
    let sizes: Vec<_> = shape[..=axes].iter().map(u32::to_string).collect();
    sizes.join("×")
}

impl ShapeOrigin {
    pub fn slug(self) -> &'static str {
        match self {
            Self::Given => "given",
            Self::Required => "required",
            Self::SourceLaunch => "source",
            Self::Recorded => "recorded",
            Self::LaunchBounds => "launch-bounds",
            Self::ThreadIndices => "thread-indices",
        }
    }

    pub fn describe(self) -> &'static str {
        match self {
            Self::Given => "from --block",
            Self::Required => "as the kernel requires",
            Self::SourceLaunch => "from the launch in the source",
            Self::Recorded => "as recorded",
            Self::LaunchBounds => "from the launch bounds",
            Self::ThreadIndices => "likely for the thread indices in use",
        }
    }
}

/// Formats the shapes like `blocks of 32×8 and 16×16 threads (from the launch bounds)`.
impl fmt::Display for BlockShapes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = text::list(self.names(), 4);
        write!(f, "blocks of {names} threads ({})", self.origin.describe())
    }
}
