//! Works out the address of every lane in each global and shared access, from the SASS alone.
//!
//! A walk runs the integer instructions of one block. What the code does not fix, such as a parameter
//! or the block's index, gets a sample value, and each value remembers what it depends on. A cost
//! counts as known only if it is the same in every sample. docs/analysis.md states the assumptions.

mod access;
mod analysis;
mod arithmetic;
mod choices;
mod condition;
mod decode;
mod machine;
mod mask;
mod memory;
mod order;
mod sample;
mod state;
mod tally;
mod traffic;
mod value;
mod walk;

pub(crate) use access::{AccessCost, AddressSample, MemoryAccess};
pub(crate) use analysis::{LaneAnalysis, last_thread_axis};
pub(crate) use mask::lanes_of;
pub(crate) use tally::BranchSplit;
pub(crate) use traffic::{AccessAction, AccessKind, AccessSpace, SECTOR_SIZE, WAVEFRONT_SIZE};
