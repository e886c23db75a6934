//! The inputs as a tree of files, members and entries, flattened into rows.

use std::collections::HashSet;
use std::path::PathBuf;

use super::files::{OpenFile, OpenFiles};
use super::node::{FilePart, InputNode};
use super::scroll::ScrollState;
use crate::live::LiveLink;

/// Files with no more entries than this start out unfolded.
const FEW_ENTRIES: usize = 6;

pub(crate) struct InputRow {
    pub node: InputNode,
    pub depth: usize,
    /// Whether the row is unfolded, or `None` if it has no children.
    pub unfolded: Option<bool>,
}

#[derive(Default)]
pub(crate) struct InputTree {
    pub rows: Vec<InputRow>,
    pub scroll: ScrollState,
    /// The nodes that the user has toggled from their initial fold state.
    toggled: HashSet<InputNode>,
    /// The selected node. It outlives its row, so the selection returns after a file was half
    /// written.
    selected: Option<InputNode>,
}

impl InputTree {
    pub fn current(&self) -> Option<&InputRow> {
        self.rows.get(self.scroll.cursor)
    }

    /// Records the node under the cursor as selected. Call this after moving the cursor.
    pub(super) fn remember_cursor(&mut self) {
        self.selected = self.current().map(|row| row.node.clone());
    }

    pub(super) fn select(&mut self, node: InputNode) {
        self.selected = Some(node);
        self.place_cursor();
    }

    pub(super) fn toggle_fold(&mut self, node: &InputNode) {
        if !self.toggled.remove(node) {
            self.toggled.insert(node.clone());
        }
    }

    /// Returns the row of the current row's parent.
    pub(super) fn parent(&self) -> Option<usize> {
        let depth = self.current()?.depth;
        let above = &self.rows[..self.scroll.cursor];
        above.iter().rposition(|row| row.depth < depth)
    }

    pub(super) fn rebuild(&mut self, files: &OpenFiles, link: &LiveLink) {
        self.rows.clear();
        let is_short_list = files.list().len() <= 6;
        for file in files.list() {
            self.add_file(file, link.headers_of(&file.path), is_short_list);
        }
        self.place_cursor();
    }

    fn place_cursor(&mut self) {
        let Some(selected) = &self.selected else {
            return;
        };
        let row_of = |node: &InputNode| self.rows.iter().position(|row| row.node == *node);
        let row = row_of(selected).or_else(|| row_of(&InputNode::whole(selected.file)));
        let last = self.rows.len().saturating_sub(1);
        self.scroll.cursor = row.unwrap_or(self.scroll.cursor).min(last);
    }

    fn add_file(&mut self, file: &OpenFile, headers: &[PathBuf], is_short_list: bool) {
        let node = |part| InputNode::new(file.id, part);
        let catalog = file.catalog();
        let entries = catalog.map_or(0, |catalog| catalog.entries.len());
        // A bare cubin's only entry is the file itself, so it does not count as a child.
        let is_bare = catalog.is_some_and(|catalog| catalog.kind.is_bare_code());
        let children = headers.len() + if is_bare { 0 } else { entries };
        let starts_open = is_short_list && children <= FEW_ENTRIES;
        if !self.add(
            node(FilePart::Whole),
            0,
            (children > 0).then_some(starts_open),
        ) {
            return;
        }
        for header in headers {
            self.add(node(FilePart::Header(header.clone())), 1, None);
        }
        let members = catalog.iter().flat_map(|catalog| &catalog.members);
        for (index, member) in members.enumerate() {
            let depth = 1 + usize::from(member.name.is_some());
            let starts_open = (!member.entries.is_empty()).then_some(entries <= FEW_ENTRIES);
            if member.name.is_none() || self.add(node(FilePart::Member(index)), 1, starts_open) {
                for entry in member.entries.clone() {
                    self.add(node(FilePart::Entry(entry)), depth, None);
                }
            }
        }
    }

    /// Adds a row, and returns whether it is unfolded.
    fn add(&mut self, node: InputNode, depth: usize, starts_open: Option<bool>) -> bool {
        let unfolded = starts_open.map(|open| open != self.toggled.contains(&node));
        self.rows.push(InputRow {
            node,
            depth,
            unfolded,
        });
        unfolded == Some(true)
    }
}
