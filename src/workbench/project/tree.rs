//! A project's targets and sources, flattened into rows.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use crate::project::Project;
use crate::workbench::scroll::{CursorMotion, ScrollState};

/// A project with more sources than this starts out folded.
const MANY_SOURCES: usize = 2000;

/// The sources of one target, or of one folder if the build names no targets.
pub(crate) struct SourceGroup {
    pub name: String,
    pub has_link: bool,
    /// The index and the label of each translation unit.
    pub sources: Vec<(usize, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ProjectRow {
    /// The group's index, and whether it is unfolded.
    Group(usize, bool),
    /// The group's index, and the source's index in the group.
    Source(usize, usize),
}

#[derive(Default)]
pub(crate) struct ProjectTree {
    pub groups: Vec<SourceGroup>,
    pub rows: Vec<ProjectRow>,
    pub scroll: ScrollState,
    pub filter: String,
    /// The groups that the user has toggled from their initial fold state.
    toggled: HashSet<String>,
    starts_folded: bool,
}

fn common_folder<'a>(sources: impl Iterator<Item = &'a PathBuf>) -> &'a Path {
    let folders = sources.filter_map(|source| source.parent());
    let common = folders.reduce(|common, folder| {
        let shared = common.ancestors().find(|above| folder.starts_with(above));
        shared.unwrap_or(common)
    });
    common.unwrap_or(Path::new(""))
}

fn groups_of(project: &Project) -> Vec<SourceGroup> {
    let units = &project.steps.units;
    let root = common_folder(units.iter().map(|unit| &unit.source));
    let root = root.parent().unwrap_or(root);
    let mut members: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    for (index, unit) in units.iter().enumerate() {
        let name = match &*unit.step.target {
            "" => {
                let folder = unit.source.with_file_name("");
                format!("{}/", folder.strip_prefix(root).unwrap_or(root).display())
            }
            target => target.to_owned(),
        };
        members.entry(name).or_default().push(index);
    }
    let links = &project.steps.links;
    let linked: HashSet<&str> = links.iter().map(|link| &*link.target).collect();
    for target in linked.iter().filter(|target| !target.is_empty()) {
        members.entry((*target).to_owned()).or_default();
    }
    let group = |(name, indices): (String, Vec<usize>)| SourceGroup {
        has_link: linked.contains(&*name),
        sources: label_sources(project, &indices),
        name,
    };
    members.into_iter().map(group).collect()
}

fn label_sources(project: &Project, indices: &[usize]) -> Vec<(usize, String)> {
    let units = &project.steps.units;
    let folder = common_folder(indices.iter().map(|&index| &units[index].source));
    let mut by_name: BTreeMap<&Path, Vec<usize>> = BTreeMap::new();
    for &index in indices {
        let source = &units[index].source;
        let name = source.strip_prefix(folder).unwrap_or(source);
        by_name.entry(name).or_default().push(index);
    }
    let mut sources = Vec::new();
    for (name, same) in by_name {
        let name = name.display();
        for (position, &index) in same.iter().enumerate() {
            let label = match same.len() {
                1 => name.to_string(),
                ..=32 => format!("{name} ({})", project.label_among(index, &same)),
                _ => format!("{name} ({})", position + 1),
            };
            sources.push((index, label));
        }
    }
    sources
}

impl ProjectTree {
    /// Rebuilds the tree, keeping the filter, the folds and the selected row. Returns whether that
    /// row still exists.
    pub(super) fn fill(&mut self, project: &Project) -> bool {
        let position = self.current().map(|row| self.names_of(row));
        self.groups = groups_of(project);
        self.starts_folded = project.steps.units.len() > MANY_SOURCES;
        self.flatten();
        let is_same = |row| Some(self.names_of(row)) == position;
        let cursor = position.as_ref().and_then(|_| self.find_row(is_same));
        self.scroll.cursor = cursor.unwrap_or(0);
        cursor.is_some()
    }

    fn find_row(&self, predicate: impl Fn(ProjectRow) -> bool) -> Option<usize> {
        self.rows.iter().copied().position(predicate)
    }

    fn names_of(&self, row: ProjectRow) -> (String, Option<String>) {
        let (ProjectRow::Group(group, _) | ProjectRow::Source(group, _)) = row;
        let source = self.source_at(row).map(|(_, label)| label.clone());
        (self.groups[group].name.clone(), source)
    }

    pub fn move_cursor(&mut self, motion: CursorMotion) {
        self.scroll.apply(motion, self.rows.len());
    }

    pub fn current(&self) -> Option<ProjectRow> {
        self.rows.get(self.scroll.cursor).copied()
    }

    pub fn source_at(&self, row: ProjectRow) -> Option<&(usize, String)> {
        match row {
            ProjectRow::Source(group, position) => self.groups[group].sources.get(position),
            ProjectRow::Group(..) => None,
        }
    }

    /// Shows only the sources whose target and name contain every word of `filter`, ignoring case.
    pub fn set_filter(&mut self, filter: &str) {
        let before = self.current();
        filter.clone_into(&mut self.filter);
        self.flatten();
        let same_row = self.find_row(|row| filter.is_empty() && Some(row) == before);
        let first_source = self.find_row(|row| matches!(row, ProjectRow::Source(..)));
        self.scroll.cursor = same_row.or(first_source).unwrap_or(0);
    }

    /// Folds or unfolds the selected group. Returns false if no group is selected or nothing
    /// changed.
    pub fn set_unfolded(&mut self, unfolded: bool) -> bool {
        match self.current() {
            Some(ProjectRow::Group(group, is)) if is != unfolded && self.filter.is_empty() => {
                self.toggle_fold(group)
            }
            _ => return false,
        }
        true
    }

    pub fn fold_or_ascend(&mut self) {
        if !self.set_unfolded(false) {
            let mut above = self.rows.iter().take(self.scroll.cursor + 1);
            let group = above.rposition(|row| matches!(row, ProjectRow::Group(..)));
            self.scroll.cursor = group.unwrap_or(0);
        }
    }

    fn toggle_fold(&mut self, group: usize) {
        let name = &self.groups[group].name;
        if !self.toggled.remove(name) {
            self.toggled.insert(name.clone());
        }
        self.flatten();
    }

    pub(super) fn reveal(&mut self, unit: usize) {
        let holds = |group: &SourceGroup| group.sources.iter().any(|(index, _)| *index == unit);
        if let Some(group) = self.groups.iter().position(holds)
            && self.rows.contains(&ProjectRow::Group(group, false))
        {
            self.toggle_fold(group);
        }
        let row = self.find_row(|row| self.source_at(row).is_some_and(|(index, _)| *index == unit));
        self.scroll.cursor = row.unwrap_or(self.scroll.cursor);
    }

    fn flatten(&mut self) {
        let filter = self.filter.to_lowercase();
        self.rows.clear();
        for (index, group) in self.groups.iter().enumerate() {
            let name = group.name.to_lowercase();
            let mut words: Vec<_> = filter.split_whitespace().collect();
            words.retain(|word| !name.contains(word));
            let passes = |label: &str| words.iter().all(|word| label.to_lowercase().contains(word));
            let positions =
                (0..group.sources.len()).filter(|&position| passes(&group.sources[position].1));
            let mut positions = positions.peekable();
            let is_unfolded =
                !filter.is_empty() || self.starts_folded == self.toggled.contains(&group.name);
            if words.is_empty() || positions.peek().is_some() {
                self.rows.push(ProjectRow::Group(index, is_unfolded));
                if is_unfolded {
                    self.rows
                        .extend(positions.map(|position| ProjectRow::Source(index, position)));
                }
            }
        }
    }
}
