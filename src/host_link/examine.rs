//! Gathers the facts of a command's host links: of one that failed, and of those that only look
//! successful.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use super::command::{LineItem, LinkerCommand, LinkerFlavor};
use super::device_functions::{
    device_function_calls, is_device_function, may_have_device_function,
};
use super::device_links::{arch_flags_of, is_device_runtime, module_id};
use super::duplicates::duplicate_faults;
use super::facts::{BuildFile, HostLinkFacts, HostLinkFault, UndefinedCause, UndefinedGroup};
use super::files::{HostBinary, LinkFile, LinkFileCache, LinkInputError};
use super::origin::{BuildOutputs, is_probe};
use super::providers::ProviderSearch;
use super::resolve::ResolvedLink;
use super::undefined::{self, IndirectLibraries, UndefinedReference};
use super::{layout, search};
use crate::model::capture::CommandCapture;
use crate::model::name::REGISTRATION_PREFIX;
use crate::platform::RealPath;

pub(crate) struct HostLinkExaminer<'a> {
    capture: &'a CommandCapture,
    files: LinkFileCache,
    outputs: OnceCell<BuildOutputs>,
    /// The last link of each file that exists, if it succeeded, by the file's real path.
    finished_links: Vec<(PathBuf, usize)>,
}

impl<'a> HostLinkExaminer<'a> {
    pub fn new(capture: &'a CommandCapture) -> Self {
        let mut finished_links: Vec<(PathBuf, usize)> = Vec::new();
        for (step, process) in capture.processes.iter().enumerate() {
            let Some(command) = LinkerCommand::of_step(capture, step) else {
                continue;
            };
            let output = process.absolute(&command.output);
            if let Some(output) = output.real_path().ok().filter(|_| !is_probe(&output)) {
                finished_links.retain(|(other, _)| *other != output);
                if !process.has_failed() && !command.is_partial {
                    finished_links.push((output, step));
                }
            }
        }
        Self {
            capture,
            files: LinkFileCache::default(),
            outputs: OnceCell::new(),
            finished_links,
        }
    }

    /// Returns `None` if the step is not a host link.
    pub fn failed_link(&self, step: usize) -> Option<HostLinkFacts> {
        let link = self.resolve(step)?;
        let outputs = self.outputs();
        let indirect = IndirectLibraries::of(&link);
        let providers = ProviderSearch::new(&link, outputs, &indirect);

        // Every linker stops at an input that it cannot open.
        let mut faults = Vec::new();
        for (request, mode) in &link.unmatched_requests {
            let exact = request.strip_prefix(':').map(Path::new);
            let stem = exact.and_then(search::library_stem).unwrap_or(request);
            faults.push(HostLinkFault::LibraryNotFound {
                found: providers.locate(stem, mode.is_static),
                request: request.clone(),
                is_static: mode.is_static,
            });
        }
        let is_fatal = |(_, error): &(_, _)| !matches!(error, LinkInputError::HostLto);
        if !faults.is_empty() || link.unread.iter().any(is_fatal) {
            return Some(self.facts(&link, faults));
        }

        faults = duplicate_faults(&link, outputs);
        let checks_all = link.command.checks_objects();
        let mut references = undefined::object_references(&link, |name, is_hidden| {
            checks_all || (!link.command.is_partial && (is_hidden || module_id(name).is_some()))
        });
        // The link of a library that lacks its device link is reported by itself.
        let mut doomed_libraries = Vec::new();
        for reference in undefined::library_references(&link, &indirect) {
            let library = &reference.user.path;
            let is_doomed = module_id(&reference.name).is_some()
                && self.link_of(library).is_some()
                && !self.is_exported_by_build(&reference.name);
            match is_doomed {
                true => doomed_libraries.extend(self.linked_original(library).map(Path::to_owned)),
                false => references.push(reference),
            }
        }
        let mut groups = self.group_by_cause(&link, &providers, references);
        if faults.iter().any(is_overwrite) {
            // setuptools links such an object once for each source. What is lost says more.
            let is_lost = |it: &UndefinedGroup| matches!(it.cause, UndefinedCause::Overwritten(_));
            if !checks_all {
                let unmet = undefined::object_references(&link, |_, _| true);
                let all = self.group_by_cause(&link, &providers, unmet);
                groups.extend(all.into_iter().filter(is_lost));
            }
            if groups.iter().any(is_lost) {
                faults.retain(|fault| !is_overwrite(fault));
            }
        }
        faults.extend(groups.into_iter().map(HostLinkFault::Undefined));
        // An export list can make a name local, and its relocations valid.
        if faults.is_empty() || !link.command.has_export_list {
            faults.extend(layout::objects_without_pic(&link, outputs));
        }
        if faults.is_empty() {
            faults.extend(layout::overflow(&link, outputs));
        }
        Some(HostLinkFacts {
            doomed_libraries,
            ..self.facts(&link, faults)
        })
    }

    /// Looks for earlier device links among the inputs of a failed nvlink, which leaves out the
    /// objects that those cover.
    pub fn failed_device_link(&self, step: usize, inputs: &[PathBuf]) -> HostLinkFacts {
        let written = &self.capture.processes[self.capture.written_step(step)];
        let output = written
            .output()
            .unwrap_or_else(|| written.absolute("a.out"));
        let command = LinkerCommand::of_whole_files(inputs, output.display().to_string());
        let mut link = ResolvedLink::new(self.capture, step, command, &self.files);
        link.unread.clear();
        let mut uncovered = Vec::new();
        for symbol in link.objects.iter().flat_map(|it| it.binary.references()) {
            if symbol.name.starts_with(REGISTRATION_PREFIX) && !is_device_runtime(symbol.name) {
                uncovered.push(symbol.name);
            }
        }
        let mut faults = Vec::new();
        let mut later_link = None;
        for group in self.unbound_groups(&link, &uncovered) {
            match group.cause {
                UndefinedCause::StaleDeviceLink { .. } => {
                    faults.push(HostLinkFault::Undefined(group));
                }
                UndefinedCause::NoDeviceLink { others, .. } if !others.is_empty() => {
                    later_link = Some(HostLinkFault::AlreadyDeviceLinked {
                        device_links: others,
                        callers: group.references.into_iter().map(|it| it.1).collect(),
                    });
                }
                _ => {}
            }
        }
        if faults.is_empty() {
            faults.extend(later_link);
        }
        self.facts(&link, faults)
    }

    /// Returns the links that succeeded, and whose output will fail to load or will exit.
    pub fn doomed_links(&self) -> Vec<HostLinkFacts> {
        let mut doomed = Vec::new();
        for (path, step) in &self.finished_links {
            // Most outputs are cleared by their own dynamic symbols, with no input opened.
            let Ok(output) = HostBinary::open(path) else {
                continue;
            };
            let mut unbound = Vec::from_iter(output.references().map(|symbol| symbol.name));
            unbound.retain(|name| module_id(name).is_some() && !self.is_exported_by_build(name));
            let is_static = output.symbols.len() <= 1 && output.has_device_code();
            let may_call = may_have_device_function(&output)
                || is_static
                || self.imports_device_function(*step, &output);
            if unbound.is_empty() && !may_call {
                continue;
            }
            let Some(link) = self.resolve(*step) else {
                continue;
            };
            let groups = self.unbound_groups(&link, &unbound).into_iter();
            let mut faults: Vec<_> = groups.map(HostLinkFault::Undefined).collect();
            if may_call && link.unread.is_empty() {
                faults.extend(device_function_calls(&link, || self.outputs()));
            }
            if !faults.is_empty() {
                doomed.push(self.facts(&link, faults));
            }
        }
        doomed
    }

    /// Looks in the link that made this file for the reason that the loader misses these names.
    pub fn unbound_names(&self, file: &Path, names: &[&str]) -> Option<HostLinkFacts> {
        let link = self.resolve(self.link_of(file)?)?;
        let mut groups = self.unbound_groups(&link, names);
        // A module may leave names to its host, so only a certain mistake of the build counts.
        groups.retain(|group| match &group.cause {
            UndefinedCause::NotLinked(file) => file.library.is_none() && !self.is_used(file),
            UndefinedCause::NotExported { owner, .. } => !owner.is_shared,
            UndefinedCause::Unknown
            | UndefinedCause::NotInCudaLibrary(_)
            | UndefinedCause::MissingDependency { .. } => false,
            _ => true,
        });
        let faults = groups.into_iter().map(HostLinkFault::Undefined);
        Some(self.facts(&link, faults.collect()))
    }

    fn outputs(&self) -> &BuildOutputs {
        self.outputs.get_or_init(|| BuildOutputs::of(self.capture))
    }

    fn resolve(&self, step: usize) -> Option<ResolvedLink<'_>> {
        let command = LinkerCommand::of_step(self.capture, step)?;
        Some(ResolvedLink::new(self.capture, step, command, &self.files))
    }

    /// Returns the real path of the link's output that this file is, or is a copy of. setuptools
    /// and `install` copy a library before anything loads it.
    pub fn linked_original(&self, file: &Path) -> Option<&Path> {
        let file = file.real_path().ok()?;
        let size_of = |path: &Path| path.metadata().map(|it| it.len()).ok();
        let mut outputs = self.finished_links.iter().map(|(path, _)| path.as_path());
        outputs.clone().find(|path| *path == file).or_else(|| {
            outputs.rfind(|it| it.file_name() == file.file_name() && size_of(it) == size_of(&file))
        })
    }

    fn link_of(&self, file: &Path) -> Option<usize> {
        let original = self.linked_original(file)?;
        let found = self
            .finished_links
            .iter()
            .find(|(path, _)| path == original);
        found.map(|(_, step)| *step)
    }

    /// Looks only at the shared libraries that the output lists, which many links have in common.
    fn imports_device_function(&self, step: usize, output: &HostBinary) -> bool {
        let Some(command) = LinkerCommand::of_step(self.capture, step) else {
            return false;
        };
        let process = &self.capture.processes[step];
        let mut folders = search::link_folders(&command, process);
        for item in &command.items {
            if let LineItem::File(name, _) = item
                && name.contains(".so")
            {
                folders.extend(process.absolute(name).parent().map(Path::to_owned));
            }
        }
        folders.push(process.directory.clone());
        output.dynamic.needed.iter().any(|soname| {
            let mut paths = folders.iter().map(|folder| folder.join(soname));
            let library = paths
                .find(|path| path.is_file())
                .map(|path| self.files.open(&path));
            let Some(Ok(LinkFile::Binary(library))) = library else {
                return false;
            };
            let mut imports = output
                .references()
                .filter_map(|it| library.definition(it.name));
            may_have_device_function(&library) && imports.any(|it| is_device_function(&library, it))
        })
    }

    /// A program can hold the device link of its shared library.
    fn is_exported_by_build(&self, name: &str) -> bool {
        let mut outputs = self.finished_links.iter();
        outputs.any(|(path, _)| self.files.open(path).is_ok_and(|file| file.defines(name)))
    }

    /// Returns true if any link or archive of the command took this object.
    fn is_used(&self, object: &BuildFile) -> bool {
        self.capture.processes.iter().any(|process| {
            let mut inputs = process.arguments.iter().map(|it| process.absolute(it));
            (LinkerFlavor::of(process).is_some() || process.name().ends_with("ar"))
                && inputs.any(|input| input == object.path)
        })
    }

    fn unbound_groups(&self, link: &ResolvedLink, names: &[&str]) -> Vec<UndefinedGroup> {
        if names.is_empty() {
            return Vec::new();
        }
        let indirect = IndirectLibraries::of(link);
        let mut references = undefined::object_references(link, |name, _| names.contains(&name));
        references.retain(|reference| {
            let mut libraries = indirect.found.iter();
            libraries.all(|library| library.binary.definition(&reference.name).is_none())
        });
        let providers = ProviderSearch::new(link, self.outputs(), &indirect);
        self.group_by_cause(link, &providers, references)
    }

    fn group_by_cause(
        &self,
        link: &ResolvedLink,
        providers: &ProviderSearch,
        references: Vec<UndefinedReference>,
    ) -> Vec<UndefinedGroup> {
        let mut groups: Vec<UndefinedGroup> = Vec::new();
        let mut group_of_name = foldhash::HashMap::default();
        for reference in references {
            let group = *group_of_name
                .entry(reference.name.clone())
                .or_insert_with(|| {
                    let cause = providers.cause_of(&reference);
                    let known = groups.iter().position(|group| group.cause == cause);
                    known.unwrap_or_else(|| {
                        let references = Vec::new();
                        groups.push(UndefinedGroup { cause, references });
                        groups.len() - 1
                    })
                });
            let group = &mut groups[group];
            let mut user = self.outputs().describe(link, &reference.user);
            // A second run of a failed build compiles nothing, so only the object has the answer.
            if matches!(group.cause, UndefinedCause::NoDeviceLink { .. })
                && group.references.is_empty()
                && !user.was_built_now
                && !user.is_shared
            {
                user.arch_flags = arch_flags_of(&reference.user).unwrap_or_default();
            }
            group.references.push((reference.name, user));
        }
        groups
    }

    fn facts(&self, link: &ResolvedLink, faults: Vec<HostLinkFault>) -> HostLinkFacts {
        let outputs = self.outputs();
        let is_unknown = |fault: &HostLinkFault| matches!(fault, HostLinkFault::Undefined(group) if group.cause == UndefinedCause::Unknown);
        let mut definitions = Vec::new();
        for entry in link.line.iter().filter(|_| faults.iter().any(is_unknown)) {
            let (file, names) = match (&entry.file, entry.parts().next()) {
                (LinkFile::Archive(archive), _) => {
                    (outputs.describe_path(link, &entry.path), &archive.index)
                }
                (LinkFile::Binary(binary), Some(input)) => {
                    (outputs.describe(link, &input), binary.definitions())
                }
                _ => continue,
            };
            let mut names = Vec::from_iter(names.keys().cloned());
            names.sort_unstable();
            definitions.push((file, names));
        }
        let mut output = outputs.describe_path(link, &link.output_path());
        output.is_shared = link.command.is_shared;
        let callers = self.capture.lineage(link.step).skip(1).map(|it| it.name());
        let mut callers = callers.take(6).filter(|name| *name != "collect2");
        let compiler = callers.next().unwrap_or_default();
        HostLinkFacts {
            output,
            build_system: self.capture.build_system(link.step),
            driver: callers
                .find(|name| *name == "nvcc")
                .unwrap_or(compiler)
                .to_owned(),
            has_failed: link.process().has_failed(),
            faults,
            definitions,
            doomed_libraries: Vec::new(),
            unread: link.unread.clone(),
        }
    }
}

fn is_overwrite(fault: &HostLinkFault) -> bool {
    matches!(
        fault,
        HostLinkFault::ListedTwice {
            overwrite: Some(_),
            ..
        }
    )
}
