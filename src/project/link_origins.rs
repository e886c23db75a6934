//! Relates a device link to the rest of its build: where its inputs come from, whether their
//! objects are current, and what the build leaves unlinked.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::build::{BuildStep, TranslationUnit, normalize_path};
use super::device_link::InputOrigin;
use super::nvcc::OptionEffect;
use super::open::modified;
use super::{
    CompileMode, DeviceLink, Project, ProjectError, choice_note, includes, is_cmake_folder,
    shortest_path,
};
use crate::model::{Diagnostic, text};
use crate::{inspect, platform, store};

impl TranslationUnit {
    pub(super) fn is_relocatable(&self) -> bool {
        self.read(true)
            .is_ok_and(|(command, _)| command.mode != CompileMode::WholeProgram)
    }

    /// Returns why the object cannot stand for the source. Headers are found by their `#include`s.
    fn why_outdated(&self) -> Option<String> {
        let object = self.object.as_deref()?;
        let Some(built) = modified(object) else {
            let source = shortest_path(&self.source);
            let reason = format!("{} is not compiled yet", source.display());
            return self.is_relocatable().then_some(reason);
        };
        let (command, _) = self.read(true).ok()?;
        let text = store::read_text(&self.source).unwrap_or_default();
        let headers = includes::scan(&self.source, &text, &command, &[]).headers;
        let mut files = vec![self.source.clone()];
        files.extend(headers.into_iter().map(|header| header.path));
        let edited = files.iter().find(|file| modified(file) > Some(built))?;
        Some(newer_than(edited, object))
    }
}

fn newer_than(newer: &Path, older: &Path) -> String {
    let [newer, older] = [newer, older].map(|path| shortest_path(&normalize_path(path)));
    format!("{} is newer than {}", newer.display(), older.display())
}

impl Project {
    /// Returns the unit's target, if CMake made the build.
    fn cmake_target_of(&self, unit: &TranslationUnit) -> Option<String> {
        let mut folders = unit.object.iter().flat_map(|object| object.iter());
        let is_cmake = folders.any(|name| name == "CMakeFiles") || is_cmake_folder(&self.folder());
        Some(unit.step.target.clone()).filter(|target| is_cmake && !target.is_empty())
    }

    /// Returns the sources behind the link's files.
    pub(super) fn origins_of(&self, link: &DeviceLink) -> Vec<InputOrigin> {
        let producers = self.producers();
        let mut origins = Vec::new();
        for file in &link.files {
            for unit in producers(file).unwrap_or_default().0 {
                origins.push(InputOrigin {
                    file: file.clone(),
                    source: shortest_path(&unit.source),
                    object: unit.object.as_deref().map(shortest_path),
                    cmake_target: self.cmake_target_of(unit),
                    is_relocatable: unit.is_relocatable(),
                });
            }
        }
        origins
    }

    /// Returns why the built objects of this link cannot stand for its sources.
    pub fn why_objects_are_outdated(&self, step: &BuildStep) -> Option<String> {
        let (link, _) = self.read_link(step, true).ok()?;
        let producers = self.producers();
        let mut units = Vec::new();
        for file in &link.files {
            let (own, _) = producers(file).unwrap_or_default();
            units.extend(own.into_iter().map(|unit| (file, unit)));
        }
        units.par_iter().find_map_first(|&(file, unit)| {
            let name = shortest_path(&normalize_path(file));
            if normalize_path(file) == unit.source {
                return Some(format!("the build keeps no object of {}", name.display()));
            }
            unit.why_outdated().or_else(|| {
                let object = unit.object.as_deref().filter(|_| unit.is_relocatable())?;
                match modified(file) {
                    None => Some(format!("{} is not built yet", name.display())),
                    built => (modified(object) > built).then(|| newer_than(object, file)),
                }
            })
        })
    }

    /// Returns the command that builds the project, if that may run a host linker.
    pub fn host_link_command(&self) -> Option<String> {
        if self.is_pasted() {
            let compiles = self.steps.units.iter().map(|unit| &unit.step);
            let step = self.steps.links.iter().chain(compiles).next()?;
            let invocation = step.invocation().ok()?;
            let stops_early = invocation.stops_at_compiling()
                || invocation.has(OptionEffect::DeviceLinks)
                || invocation.program_stem() == "nvlink";
            let words = step.words().ok().filter(|_| !stops_early)?;
            return Some(pasteable(&words));
        }
        let folder = shortest_path(&self.folder());
        let name = folder.display().to_string();
        Some(if self.captured_program.as_deref() == Some("make") {
            pasteable(&["make".into(), "-C".into(), name])
        } else if is_cmake_folder(&folder) {
            pasteable(&["cmake".into(), "--build".into(), name])
        } else if folder.join("build.ninja").is_file() {
            pasteable(&["ninja".into(), "-C".into(), name])
        } else {
            "COMMAND".to_owned()
        })
    }

    /// Returns false for a compilation database alone, which lists no links even if there are some.
    pub fn lists_links(&self) -> bool {
        let mut files = self.steps.read.iter();
        files.any(|(path, _)| path.extension().is_none_or(|end| end != "json"))
    }

    /// Returns the relocatable units that none of the build's device links takes.
    fn unlinked_units(&self) -> Vec<&TranslationUnit> {
        let producers = self.producers();
        let mut linked = HashSet::new();
        for step in &self.steps.links {
            let Ok((link, _)) = self.read_link(step, true) else {
                return Vec::new();
            };
            for file in &link.files {
                let (units, _) = producers(file).unwrap_or_default();
                linked.extend(units.into_iter().map(std::ptr::from_ref));
            }
        }
        let mut units: Vec<&TranslationUnit> = self.steps.units.iter().collect();
        units.retain(|&unit| !linked.contains(&std::ptr::from_ref(unit)));
        units
            .into_par_iter()
            .filter(|unit| unit.is_relocatable())
            .collect()
    }

    /// Returns a note on the relocatable code that the build's device links leave out.
    pub fn unlinked_code_note(&self) -> Option<Diagnostic> {
        let units = Some(self.unlinked_units()).filter(|units| !units.is_empty())?;
        let sources = units.iter().map(|unit| shortest_path(&unit.source));
        let names = text::list(sources.map(|path| path.display().to_string()), 3);
        let message = format!("no device link of the build takes the relocatable code of {names}");
        Some(choice_note(message).note("a program that uses that code needs one"))
    }

    /// Makes the error for a missing device link name the sources that need one. This reads every
    /// command of the build.
    pub fn with_unlinked_sources(&self, error: ProjectError) -> ProjectError {
        if !matches!(error, ProjectError::NoLink(_)) {
            return error;
        }
        let units = self.unlinked_units();
        let Some(first) = units.first() else {
            return error;
        };
        let sources = units.iter().map(|unit| shortest_path(&unit.source));
        ProjectError::NeverLinked {
            project: self.name(),
            sources: sources.collect(),
            cmake_target: self.cmake_target_of(first),
            lists_links: self.lists_links(),
        }
    }

    /// Removes the steps in which nvcc links a program that has no relocatable code, or whose code
    /// an earlier step has linked. The others get the program's name, if they have no target.
    pub(super) fn settle_implied_links(&mut self) {
        let mut explicit_outputs = HashSet::new();
        let mut implied = Vec::new();
        for (index, step) in self.steps.links.iter().enumerate() {
            let Ok((link, invocation)) = self.read_link(step, false) else {
                continue;
            };
            if invocation.has(OptionEffect::DeviceLinks) || invocation.program_stem() == "nvlink" {
                explicit_outputs.extend(link.output.as_deref().map(normalize_path));
            } else {
                implied.push((index, link));
            }
        }
        if implied.is_empty() {
            return;
        }
        let producers = self.producers();
        let has_relocatable_code = |file: &PathBuf| match producers(file) {
            Some((units, _)) => units.iter().any(|unit| unit.is_relocatable()),
            None if super::is_device_runtime(file) => false,
            None => inspect::open_with(file, inspect::LooseCodeSearch::Nowhere)
                .is_ok_and(|file| file.is_linkable() && !file.entries.is_empty()),
        };
        let mut verdicts = Vec::new();
        for (index, link) in implied {
            let mut files = link.files.iter();
            let is_repeat = files.any(|file| explicit_outputs.contains(&normalize_path(file)));
            let is_needed = !is_repeat && link.files.iter().any(has_relocatable_code);
            verdicts.push((index, is_needed, link.output));
        }
        drop(producers);
        for (index, is_needed, output) in verdicts.into_iter().rev() {
            let step = &mut self.steps.links[index];
            if !is_needed {
                self.steps.links.remove(index);
            } else if step.target.is_empty()
                && let Some(output) = output
            {
                let name = output.strip_prefix(&step.directory).unwrap_or(&output);
                step.target = name.display().to_string();
            }
        }
    }
}

fn pasteable(words: &[String]) -> String {
    let is_plain = |word: &String| {
        let is_safe = |letter: char| letter.is_alphanumeric() || "-_=+,./:@".contains(letter);
        !word.is_empty() && word.chars().all(is_safe)
    };
    if words.iter().all(is_plain) {
        return words.join(" ");
    }
    let quoted = platform::join_command_line(words.iter().map(String::as_str));
    quoted.unwrap_or_else(|| "COMMAND".to_owned())
}
