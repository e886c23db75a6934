//! A project's targets and sources, flattened into rows.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use crate::project::Project;
use crate::workbench::scroll::{Motion, Scroll};

/// A project with more sources than this starts out folded.
const MANY_SOURCES: usize = 2000;

/// A target, or a folder where the build names no targets.
pub(crate) struct Group {
    pub name: String,
    pub has_link: bool,
    /// Each unit's index, with what to call it.
    pub sources: Vec<(usize, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ProjectRow {
    /// With whether it is unfolded.
    Group(usize, bool),
    /// The group, and the place among its sources.
    Source(usize, usize),
}

#[derive(Default)]
pub(crate) struct ProjectTree {
    pub groups: Vec<Group>,
    pub rows: Vec<ProjectRow>,
    pub scroll: Scroll,
    pub filter: String,
    /// The groups that the user has folded or unfolded, away from how they start out.
    flipped: HashSet<String>,
    starts_folded: bool,
}

fn common_folder<'a>(sources: impl Iterator<Item = &'a PathBuf>) -> &'a Path {
    let folders = sources.filter_map(|source| source.parent());
    let common = folders.reduce(|common, folder| {
        let mut above = common.ancestors();
        above
            .find(|above| folder.starts_with(above))
            .unwrap_or(common)
    });
    common.unwrap_or(Path::new(""))
}

fn groups_of(project: &Project) -> Vec<Group> {
    let (units, links) = (&project.steps.units, &project.steps.links);
    let root = common_folder(units.iter().map(|unit| &unit.source));
    let root = root.parent().unwrap_or(root);
    let mut members: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    for (index, unit) in units.iter().enumerate() {
        let name = match &*unit.step.target {
            "" => format!(
                "{}/",
                unit.source
                    .with_file_name("")
                    .strip_prefix(root)
                    .unwrap_or(root)
                    .display()
            ),
            target => target.to_owned(),
        };
        members.entry(name).or_default().push(index);
    }
    let linked = HashSet::<&str>::from_iter(links.iter().map(|link| &*link.target));
    for target in linked.iter().filter(|target| !target.is_empty()) {
        members.entry((*target).to_owned()).or_default();
    }
    let group = |(name, indices): (String, Vec<usize>)| Group {
        has_link: linked.contains(&*name),
        sources: labelled(project, &indices),
        name,
    };
    members.into_iter().map(group).collect()
}

fn labelled(project: &Project, indices: &[usize]) -> Vec<(usize, String)> {
    let units = &project.steps.units;
    let folder = common_folder(indices.iter().map(|&index| &units[index].source));
    let mut by_name: BTreeMap<&Path, Vec<usize>> = BTreeMap::new();
    for &index in indices {
        let source = &units[index].source;
        by_name
            .entry(source.strip_prefix(folder).unwrap_or(source))
            .or_default()
            .push(index);
    }
    let mut sources = Vec::new();
    for (name, same) in by_name {
        sources.extend(
            same.iter()
                .enumerate()
                .map(|(place, &index)| match same.len() {
                    1 => (index, name.display().to_string()),
                    ..=32 => (
                        index,
                        format!("{} ({})", name.display(), project.label_among(index, &same)),
                    ),
                    _ => (index, format!("{} ({})", name.display(), place + 1)),
                }),
        );
    }
    sources
}

impl ProjectTree {
    /// Keeps the filter, the folds, and the cursor's row. Returns whether that is still there.
    pub(super) fn fill(&mut self, project: &Project) -> bool {
        let place = self.current().map(|row| self.names_of(row));
        self.groups = groups_of(project);
        self.starts_folded = project.steps.units.len() > MANY_SOURCES;
        self.flatten();
        let same = |&row: &ProjectRow| Some(self.names_of(row)) == place;
        let cursor = place.is_some().then(|| self.rows.iter().position(same));
        self.scroll.cursor = cursor.flatten().unwrap_or(0);
        cursor.flatten().is_some()
    }

    fn names_of(&self, row: ProjectRow) -> (String, Option<String>) {
        let (ProjectRow::Group(group, _) | ProjectRow::Source(group, _)) = row;
        let source = self.source_at(row).map(|(_, label)| label.clone());
        (self.groups[group].name.clone(), source)
    }

    pub fn move_cursor(&mut self, motion: Motion) {
        self.scroll.apply(motion, self.rows.len());
    }

    pub fn current(&self) -> Option<ProjectRow> {
        self.rows.get(self.scroll.cursor).copied()
    }

    pub fn source_at(&self, row: ProjectRow) -> Option<&(usize, String)> {
        match row {
            ProjectRow::Source(group, place) => self.groups[group].sources.get(place),
            ProjectRow::Group(..) => None,
        }
    }

    /// Keeps the sources whose target and name have all its words, in any case.
    pub fn set_filter(&mut self, filter: &str) {
        let before = self.current();
        filter.clone_into(&mut self.filter);
        self.flatten();
        let stays = |row: &ProjectRow| filter.is_empty() && Some(*row) == before;
        let is_source = |row: &ProjectRow| matches!(row, ProjectRow::Source(..));
        let rows = || self.rows.iter();
        self.scroll.cursor = rows()
            .position(stays)
            .or(rows().position(is_source))
            .unwrap_or(0);
    }

    /// Returns false if the cursor is on no group, or that is this way already.
    pub fn set_unfolded(&mut self, unfolded: bool) -> bool {
        match self.current() {
            Some(ProjectRow::Group(group, is)) if is != unfolded && self.filter.is_empty() => {
                self.flip(group)
            }
            _ => return false,
        }
        true
    }

    pub fn fold_or_ascend(&mut self) {
        if !self.set_unfolded(false) {
            let mut above = self.rows.iter().take(self.scroll.cursor + 1);
            self.scroll.cursor = above
                .rposition(|row| matches!(row, ProjectRow::Group(..)))
                .unwrap_or(0);
        }
    }

    fn flip(&mut self, group: usize) {
        let name = &self.groups[group].name;
        if !self.flipped.remove(name) {
            self.flipped.insert(name.clone());
        }
        self.flatten();
    }

    pub(super) fn reveal(&mut self, unit: usize) {
        let holds = |group: &Group| group.sources.iter().any(|(index, _)| *index == unit);
        let group = self.groups.iter().position(holds);
        if let Some(group) =
            group.filter(|&group| self.rows.contains(&ProjectRow::Group(group, false)))
        {
            self.flip(group);
        }
        let is_it =
            |&row: &ProjectRow| self.source_at(row).is_some_and(|(index, _)| *index == unit);
        self.scroll.cursor = self
            .rows
            .iter()
            .position(is_it)
            .unwrap_or(self.scroll.cursor);
    }

    fn flatten(&mut self) {
        let filter = self.filter.to_lowercase();
        self.rows.clear();
        for (index, group) in self.groups.iter().enumerate() {
            let name = group.name.to_lowercase();
            let words = Vec::from_iter(
                filter
                    .split_whitespace()
                    .filter(|word| !name.contains(word)),
            );
            let passes = |label: &str| words.iter().all(|word| label.to_lowercase().contains(word));
            let places = (0..group.sources.len()).filter(|&place| passes(&group.sources[place].1));
            let sources = Vec::from_iter(places.map(|place| ProjectRow::Source(index, place)));
            let is_unfolded =
                !filter.is_empty() || self.starts_folded == self.flipped.contains(&group.name);
            if words.is_empty() || !sources.is_empty() {
                self.rows.push(ProjectRow::Group(index, is_unfolded));
                self.rows
                    .extend(sources.into_iter().filter(|_| is_unfolded));
            }
        }
    }
}
