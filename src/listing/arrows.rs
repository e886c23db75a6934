//! The arrows beside SASS, from each branch to its target.

use std::collections::BTreeMap;

use super::{TextRole, TextSpan};

/// The maximum number of parallel arrows that stay readable. Further branches show only a direction.
const LANES: usize = 5;

#[derive(Clone, Copy, Default)]
struct ArrowRow {
    /// The character of each lane, starting with the one nearest to the code.
    lanes: [Option<(char, TextRole)>; LANES],
    /// The character next to the code.
    tip: Option<(char, TextRole)>,
}

pub(super) struct BranchArrows {
    rows: Vec<ArrowRow>,
    lanes: usize,
}

/// The branches that reach one row from the same direction, and so share an arrow.
struct BranchGroup {
    target: usize,
    sources: Vec<usize>,
    first: usize,
    last: usize,
    role: TextRole,
}

impl BranchArrows {
    /// Lays out `branches`, given as source and target rows. Loops get their lanes first, and short
    /// arrows get the inner lanes.
    pub fn new(rows: usize, branches: impl Iterator<Item = (usize, usize)>) -> Self {
        let mut arrows = Self {
            rows: vec![ArrowRow::default(); rows],
            lanes: 0,
        };
        let mut groups = groups(branches);
        groups.sort_by_key(|group| (group.role == TextRole::Faint, group.last - group.first));
        let mut taken: [BTreeMap<usize, usize>; LANES] = Default::default();
        for group in groups {
            let is_free = |lane: &BTreeMap<usize, usize>| {
                let nearest = lane.range(..=group.last).next_back();
                nearest.is_none_or(|(_, &last)| last < group.first)
            };
            let lane = taken.iter().position(is_free);
            if let Some(lane) = lane {
                taken[lane].insert(group.first, group.last);
                arrows.fill(lane, &group);
            }
            arrows.point(&group, lane.is_some());
        }
        arrows
    }

    fn fill(&mut self, lane: usize, group: &BranchGroup) {
        self.lanes = self.lanes.max(lane + 1);
        let lines = (group.first..group.last).map(|row| (row, '│'));
        let joints = group.sources.iter().map(|&row| (row, '├'));
        let ends = [(group.first, '╭'), (group.last, '╰')];
        for (row, shape) in lines.chain(joints).chain(ends) {
            self.rows[row].lanes[lane] = Some((shape, group.role));
        }
    }

    fn point(&mut self, group: &BranchGroup, has_lane: bool) {
        let target = &mut self.rows[group.target];
        target.tip.get_or_insert(('▶', group.role));
        let tip = match (has_lane, group.target == group.first) {
            (true, _) => '─',
            (false, true) => '↑',
            (false, false) => '↓',
        };
        for &source in &group.sources {
            self.rows[source].tip = Some((tip, group.role));
        }
    }

    pub fn spans(&self, row: usize) -> Vec<TextSpan> {
        let row = self.rows.get(row).copied().unwrap_or_default();
        let mut spans = Vec::new();
        let mut crossing = None;
        for &cell in row.lanes[..self.lanes].iter().rev().chain([&row.tip]) {
            let (shape, role) = cell.or(crossing).unwrap_or((' ', TextRole::Plain));
            if matches!(shape, '╭' | '╰' | '├') {
                crossing = Some(('─', role));
            }
            spans.push(role.span(shape));
        }
        spans
    }
}

fn groups(branches: impl Iterator<Item = (usize, usize)>) -> Vec<BranchGroup> {
    let mut grouped = BTreeMap::<_, Vec<usize>>::new();
    for (source, target) in branches {
        let goes_back = source > target;
        grouped.entry((target, goes_back)).or_default().push(source);
    }
    let group = |((target, goes_back), sources): ((usize, bool), Vec<usize>)| BranchGroup {
        first: sources.iter().copied().fold(target, usize::min),
        last: sources.iter().copied().fold(target, usize::max),
        role: if goes_back {
            TextRole::Type
        } else {
            TextRole::Faint
        },
        target,
        sources,
    };
    grouped.into_iter().map(group).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drawn(rows: usize, branches: &[(usize, usize)]) -> Vec<String> {
        let arrows = BranchArrows::new(rows, branches.iter().copied());
        let line = |row| arrows.spans(row).iter().map(|span| &*span.text).collect();
        (0..rows).map(line).collect()
    }

    #[test]
    fn a_loop_lies_inside_the_branches_that_pass_it() {
        let lines = drawn(6, &[(0, 5), (1, 5), (4, 2)]);
        assert_eq!(lines, ["╭──", "├──", "│╭▶", "││ ", "│╰─", "╰─▶"]);
    }

    #[test]
    fn a_branch_with_no_lane_keeps_its_direction() {
        let nested: Vec<_> = (0..=LANES).map(|row| (row, 20 - row)).collect();
        assert_eq!(drawn(21, &nested)[0].trim(), "↓");
    }
}
