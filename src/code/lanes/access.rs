//! What is known of the cost of one global or shared access.

use super::mask::{ThreadMask, lanes_of};
use super::traffic::{AccessKind, AccessSpace, RequestCount, split_sectors};
use super::value::{LaneNumbers, WarpValues};
use crate::model::text;

#[derive(Clone, Copy, Debug)]
pub(crate) struct MemoryAccess {
    /// The index of the instruction.
    pub instruction: usize,
    pub kind: AccessKind,
    /// The cost is `None` if the addresses are unknown, or if no thread gets here.
    pub cost: Option<AccessCost>,
}

/// The mean cost of a request in the best and in the worst case. The cases differ in the shape of the
/// block, in its place in the grid, and in the pass of a loop.
#[derive(Clone, Copy, Debug)]
pub(crate) struct AccessCost {
    pub least: RequestCount,
    pub most: RequestCount,
    /// This is false if data decides which lanes take part. The counts then hold for all of them.
    pub are_lanes_certain: bool,
    /// This is true if lanes differ by multiples of a parameter, which is taken to be large.
    pub has_unknown_stride: bool,
}

/// The addresses of one execution of an access, in every warp of a block.
#[derive(Clone, Debug)]
pub(crate) struct AddressSample {
    pub(super) base: LaneNumbers,
    pub(super) offset: u32,
    pub threads: ThreadMask,
    /// This is true for the block whose index and other unknown numbers are round.
    pub is_round: bool,
}

impl AccessCost {
    /// Returns the count if it is the same in every case.
    pub fn exact(&self) -> Option<RequestCount> {
        let is_constant = self.least.per_request() == self.most.per_request();
        // Fewer lanes cannot make a request cheaper than one unit.
        let is_certain = self.are_lanes_certain || self.most.actual == self.most.requests;
        (is_constant && is_certain).then_some(self.least)
    }

    /// Formats the cost like `32 sectors`, `4 to 5 sectors` or `up to 4 sectors`.
    pub fn describe(&self, space: AccessSpace) -> String {
        let most = text::decimal_count(self.most.per_request(), space.unit());
        match self.exact() {
            Some(_) => most,
            None if !self.are_lanes_certain => format!("up to {most}"),
            None => format!("{} to {most}", text::decimal(self.least.per_request())),
        }
    }

    /// Returns the best case, if even that takes at least twice the ideal.
    pub fn waste(&self) -> Option<RequestCount> {
        let is_wasteful = self.least.ratio() >= 2.0 && self.most.ratio() >= 2.0;
        (self.are_lanes_certain && is_wasteful).then_some(self.least)
    }
}

impl AddressSample {
    /// Returns the addresses and the active lanes of each warp.
    pub fn warps(&self) -> impl Iterator<Item = (WarpValues, u32)> + Clone {
        let warps = self.threads.warps();
        warps.map(|(warp, lanes)| (self.of_warp(warp), lanes))
    }

    fn of_warp(&self, warp: usize) -> WarpValues {
        self.base.warp(warp).map(|it| it.wrapping_add(self.offset))
    }

    pub(super) fn sectors_split_by(&self, destination: &Self) -> u32 {
        let mut count = 0;
        for (warp, lanes) in self.threads.warps() {
            let [from, to] = [self, destination].map(|side| side.of_warp(warp).map(|it| it & !15));
            count += split_sectors(&from, &to, lanes);
        }
        count
    }

    /// Returns the addresses of all active threads.
    pub fn addresses(&self) -> impl Iterator<Item = u32> + Clone {
        let warps = self.warps();
        warps.flat_map(|(all, lanes)| lanes_of(lanes).map(move |lane| all[lane]))
    }

    /// Counts the requests after applying a change to each address.
    pub fn count_with(&self, kind: AccessKind, change: impl Fn(u32) -> u32) -> RequestCount {
        let mut count = RequestCount::default();
        for (addresses, lanes) in self.warps() {
            count.add(kind.count(&addresses.map(&change), lanes));
        }
        count
    }
}
