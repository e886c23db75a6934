//! What the driver's compiler would make of a PTX entry. `engine` learns that from ptxas.

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::model::ResourceUsage;

/// Maps the index of a PTX entry to its outcome.
pub(crate) type JitOutcomes = HashMap<usize, JitOutcome>;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum JitOutcome {
    /// It has each kernel's resources if the module declares enough memory to come near a limit.
    Accepted(HashMap<String, ResourceUsage>),
    /// It has the first error of ptxas.
    Refused(String),
    Unknown {
        problem: Arc<str>,
        fix: Arc<str>,
    },
}
