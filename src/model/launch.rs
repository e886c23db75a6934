//! The configuration of a kernel launch.

use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct LaunchShape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// The dynamic shared memory per block, in bytes.
    pub shared: u32,
    pub time_limit: Duration,
}
