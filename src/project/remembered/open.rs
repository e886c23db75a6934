//! Opens the remembered steps of a folder as a project.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use super::file::CaptureFile;
use super::steps::RememberedStep;
use crate::inspect::{self, LooseCodeSearch};
use crate::model::Diagnostic;
use crate::project::build::{
    BuildGraph, BuildStep, StepCommand, StepOrigin, TranslationUnit, target_of,
};
use crate::project::open::modified;
use crate::project::{Project, ProjectError, choice_note};
use crate::store::{self, FileStamp};

/// An edit to one of these files can change the commands of a build.
#[rustfmt::skip]
const BUILD_SCRIPTS: [&str; 6] = [
    "Makefile", "makefile", "GNUmakefile", "CMakeLists.txt", "setup.py", "meson.build",
];

impl Project {
    /// Opens what was captured in `folder`. Returns `None` if nothing was.
    pub fn remembered(folder: &Path) -> Result<Option<Self>, ProjectError> {
        let Some(path) = CaptureFile::path_for(folder).filter(|path| path.exists()) else {
            return Ok(None);
        };
        let stamp = FileStamp::of(&path);
        let file = match store::read_text(&path).and_then(|text| CaptureFile::parse(&text)) {
            Ok(file) => file,
            Err(source) => return Err(ProjectError::UnreadableCapture { path, source }),
        };
        let mut project = file.into_project(folder, &path);
        project.steps.read.push((path, stamp));
        let is_empty = project.steps.units.is_empty() && project.steps.links.is_empty();
        Ok((!is_empty).then_some(project))
    }

    /// Returns when the build's files, or its capture, were last written.
    pub fn last_written(&self) -> Option<SystemTime> {
        let files = self.steps.read.iter();
        files.filter_map(|(path, _)| modified(path)).max()
    }

    /// Returns a note if the build's script has been edited since its commands were captured.
    pub fn outdated_capture_note(&self) -> Option<Diagnostic> {
        let program = self.captured_program.as_ref()?;
        let captured = self.last_written();
        let mut scripts = BUILD_SCRIPTS.iter();
        let script = scripts.find(|name| modified(&self.path.join(name)) > captured)?;
        let message = format!("{script} has changed since {program} last ran nvcc under fatscope");
        Some(choice_note(message).help("if its flags have changed, capture a full rebuild"))
    }
}

impl CaptureFile {
    /// `folder` is the project's path as it is shown, and `path` is that of this file.
    pub(super) fn into_project(self, folder: &Path, path: &Path) -> Project {
        let path: Arc<Path> = path.into();
        let mut graph = BuildGraph::default();
        for (index, remembered) in self.steps.iter().enumerate() {
            let origin = StepOrigin::Entry(Arc::clone(&path), index + 1);
            remembered.add_to(&mut graph, origin, &self.folder);
        }
        // Only a device link reads archives.
        if !graph.links.is_empty() {
            for (archive, objects) in self.archives {
                let members = current_members(&archive, objects);
                graph.archives.extend(members.map(|it| (archive, it)));
            }
        }
        Project {
            captured_program: Some(self.program),
            ..Project::of(folder, graph)
        }
    }
}

impl RememberedStep {
    fn add_to(&self, graph: &mut BuildGraph, origin: StepOrigin, folder: &Path) {
        let Some(output) = self.outputs.first().filter(|_| self.directory.is_dir()) else {
            return;
        };
        let variables = self.environment.iter();
        let mut words: Vec<_> = variables
            .map(|(name, value)| format!("{name}={value}"))
            .collect();
        words.extend_from_slice(&self.arguments);
        let mut target = target_of(output).unwrap_or_default();
        // A device link is chosen by its target, so it needs a name.
        if target.is_empty() && self.links_device_code {
            let name = output.strip_prefix(folder).unwrap_or(output);
            target = name.display().to_string();
        }
        let step = BuildStep {
            directory: self.directory.clone(),
            line: StepCommand::Words(words),
            target,
            configuration: None,
            origin,
        };
        for (index, source) in self.sources.iter().enumerate() {
            if source.exists() {
                graph.units.push(TranslationUnit {
                    source: source.clone(),
                    object: Some(self.outputs.get(index).unwrap_or(output).clone()),
                    step: step.clone(),
                });
            }
        }
        if self.links_device_code {
            graph.links.push(step);
        }
    }
}

/// Returns those of `objects` that the archive has now, in its order. Returns `None` if it has
/// relocatable code from a compile that was never captured, so that it is linked as it was built.
fn current_members(archive: &Path, objects: BTreeSet<PathBuf>) -> Option<Vec<PathBuf>> {
    let Ok(file) = inspect::open_with(archive, LooseCodeSearch::Nowhere) else {
        return Some(objects.into_iter().collect());
    };
    let mut members: Vec<PathBuf> = Vec::new();
    for member in &file.members {
        let mut entries = file.entries_in(member.entries.clone());
        if entries.all(|entry| entry.is_non_relocatable()) {
            continue;
        }
        let name = Path::new(member.name.as_ref()?).file_name();
        let mut unused = objects.iter().filter(|object| !members.contains(object));
        members.push(unused.find(|object| object.file_name() == name)?.clone());
    }
    Some(members)
}
