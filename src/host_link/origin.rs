//! Names the inputs of a link as their build does, and knows what else the command built.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use goblin::elf::sym::STT_FILE;

use super::command::{LineItem, LinkerCommand};
use super::device_links::is_device_link;
use super::facts::{BuildFile, ObjectOverwrite};
use super::files::HostBinary;
use super::resolve::{HostInput, ResolvedLink};
use super::search::library_stem;
use crate::model::capture::{CapturedProcess, CommandCapture};
use crate::model::capture_origin::BuildSystem;
use crate::model::name;
use crate::platform::RealPath;
use crate::{source, store};

/// The files that a command wrote.
pub(super) struct BuildOutputs {
    /// The steps that wrote each absolute path, in order.
    steps: HashMap<PathBuf, Vec<usize>>,
    /// The object behind each member, by the archive's path and the member's file name.
    archived: HashMap<(PathBuf, OsString), PathBuf>,
}

impl BuildOutputs {
    pub fn of(capture: &CommandCapture) -> Self {
        let mut steps: HashMap<PathBuf, Vec<usize>> = HashMap::default();
        let mut archived = HashMap::default();
        for (step, process) in capture.processes.iter().enumerate() {
            if process.name().rsplit('-').next() == Some("ar") {
                let mut files = process
                    .arguments
                    .iter()
                    .skip_while(|it| !it.ends_with(".a"));
                let Some(archive) = files.next().map(|name| process.absolute(name)) else {
                    continue;
                };
                for object in files.map(|name| process.absolute(name)) {
                    let member = object.file_name().unwrap_or_default().to_owned();
                    archived.insert((archive.clone(), member), object);
                }
                steps.entry(archive).or_default().push(step);
            } else if let Some(path) = process.output() {
                steps
                    .entry(path)
                    .or_insert_with_key(|path| capture.producers_of(path));
            }
        }
        Self { steps, archived }
    }

    /// Returns the libraries and then the objects, without those of CMake's own checks.
    pub fn linkable_files(&self) -> Vec<&Path> {
        let is_object = |path: &Path| path.extension().is_some_and(|ending| ending == "o");
        let mut paths: Vec<&Path> = self.steps.keys().map(PathBuf::as_path).collect();
        paths.retain(|path| (is_object(path) || library_stem(path).is_some()) && !is_probe(path));
        paths.sort_by_key(|&path| (is_object(path), path));
        paths
    }

    /// Returns the steps that compiled an object or a member.
    fn steps_of(&self, input: &HostInput) -> &[usize] {
        let path = match &input.member {
            Some(member) => {
                let member = Path::new(member).file_name().unwrap_or_default().to_owned();
                self.archived.get(&(input.path.clone(), member))
            }
            None => Some(&input.path),
        };
        let steps = path.and_then(|path| self.steps.get(path));
        steps.map_or(&[], Vec::as_slice)
    }

    pub fn describe(&self, link: &ResolvedLink, input: &HostInput) -> BuildFile {
        let capture = link.capture;
        let step = self.steps_of(input).last().copied();
        let compile = step.map(|step| capture.written_step(step));
        let producer = compile.map(|step| &capture.processes[step]);
        let source = match input.binary.is_object {
            true => source_name(link, input, producer),
            false => None,
        };
        let mut file = self.describe_path(link, &input.path);
        file.is_shared = !input.binary.is_object;
        file.is_device_link = input.binary.is_object && is_device_link(&input.binary);
        file.was_built_now = step.is_some();
        file.arch_flags = producer.map(arch_flags).unwrap_or_default();
        file.source = source.filter(|_| !file.is_device_link);
        if file.is_shared {
            file.library = Some(file.name.clone());
        }
        if let Some(member) = &input.member {
            let is_temporary = member.starts_with("tmpxft_");
            let shown = file
                .source
                .as_ref()
                .filter(|_| is_temporary)
                .unwrap_or(member);
            file.library = Some(file.name.clone());
            file.name = format!("{}({shown})", file.name);
        } else if compile == Some(capture.written_step(link.step)) {
            // The compiler that runs the link made this temporary object.
            let source = producer.and_then(|compile| compiled_source(compile, input));
            file.path = source.unwrap_or_else(|| link.output_path());
            match &file.source {
                Some(source) => file.name = source.clone(),
                None if file.is_device_link => file.name = "nvcc's own device link".to_owned(),
                None => {}
            }
        }
        file
    }

    /// Also names the source of a shared library that defines the symbol, if the command built it.
    pub fn describe_definer(
        &self,
        link: &ResolvedLink,
        input: &HostInput,
        symbol: &str,
    ) -> BuildFile {
        let mut file = self.describe(link, input);
        if file.is_shared {
            let sources = self.library_sources(link.capture, &input.path);
            let mut sources = sources.unwrap_or_default().into_iter();
            let source = sources.find(|source| has_definition(source, symbol));
            file.source = source.map(|source| shown_path(link, &source));
        }
        file
    }

    fn library_sources(&self, capture: &CommandCapture, library: &Path) -> Option<Vec<PathBuf>> {
        let real = library.real_path().ok()?;
        let first = *self.steps.get(library).or(self.steps.get(&real))?.last()?;
        let mut steps = first..capture.processes.len();
        let (linker, command) = steps.find_map(|step| {
            let process = &capture.processes[step];
            let command = LinkerCommand::of_step(capture, step)?;
            let output = process.absolute(&command.output).real_path().ok()?;
            (output == real).then_some((process, command))
        })?;
        let mut sources = Vec::new();
        for item in &command.items {
            if let LineItem::File(name, _) = item {
                sources.extend(capture.source_of(&linker.absolute(name)));
            }
        }
        Some(sources)
    }

    pub fn describe_path(&self, link: &ResolvedLink, path: &Path) -> BuildFile {
        let step = self.steps.get(path).and_then(|steps| steps.last());
        let name = shown_path(link, path);
        let built_target = match step.map(|&step| link.capture.build_system(step)) {
            Some(BuildSystem::CMake(target)) if !target.is_empty() => Some(target),
            _ => None,
        };
        let in_path = name.split_once("CMakeFiles/");
        let in_path = in_path.and_then(|(_, rest)| Some(rest.split_once(".dir/")?.0));
        let guessed = in_path.or(library_stem(path).filter(|_| Path::new(&name).is_relative()));
        BuildFile {
            cmake_target: built_target.or(guessed.map(str::to_owned)),
            library: library_stem(path).map(|_| name.clone()),
            was_built_now: step.is_some(),
            path: path.to_owned(),
            name,
            ..BuildFile::default()
        }
    }

    pub fn was_written_twice(&self, object: &HostInput) -> bool {
        self.steps_of(object).len() > 1
    }

    /// Returns the overwrite of this object by another source's. With a symbol, the lost source
    /// must mention it, because the object that would prove the definition is gone.
    pub fn overwrite_of(
        &self,
        link: &ResolvedLink,
        object: &HostInput,
        symbol: Option<&str>,
    ) -> Option<ObjectOverwrite> {
        let capture = link.capture;
        let source_of =
            |&step: &usize| compiled_source(&capture.processes[capture.written_step(step)], object);
        let (last, earlier) = self.steps_of(object).split_last()?;
        let mut lost_sources = earlier.iter().filter_map(source_of);
        let last = source_of(last)?;
        let lost = lost_sources
            .find(|lost| *lost != last && symbol.is_none_or(|symbol| mentions(lost, symbol)))?;
        Some(ObjectOverwrite {
            object: self.describe(link, object),
            lost_source: shown_path(link, &lost),
            last_source: shown_path(link, &last),
        })
    }
}

/// Returns true for a file of the checks that CMake and autoconf run.
pub(super) fn is_probe(path: &Path) -> bool {
    let marks = [
        "/CMakeScratch/",
        "/CMakeTmp/",
        "/CompilerId",
        "/conftest",
        "/meson-private/",
    ];
    let path = path.to_string_lossy();
    marks.iter().any(|mark| path.contains(mark))
}

fn has_definition(path: &Path, symbol: &str) -> bool {
    let text = store::read_text(path).unwrap_or_default();
    source::definition_in(path, &text, symbol).is_some()
}

fn mentions(source: &Path, symbol: &str) -> bool {
    let identifier = name::identifier(symbol);
    let identifier = identifier.trim_end_matches("[abi:cxx11]");
    let text = store::read_text(source).unwrap_or_default();
    let mut words = text.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    words.any(|word| word == identifier)
}

/// Shows a path inside the command's folder from where the link ran.
fn shown_path(link: &ResolvedLink, path: &Path) -> String {
    let directory = &link.process().directory;
    let is_own =
        path.starts_with(directory) || path.starts_with(&link.capture.processes[0].directory);
    let relative = pathdiff::diff_paths(path, directory).filter(|_| is_own);
    relative.as_deref().unwrap_or(path).display().to_string()
}

/// Of several sources, an object is from the one that it is named after.
fn compiled_source(compile: &CapturedProcess, object: &HostInput) -> Option<PathBuf> {
    let mut sources = Vec::from_iter(compile.sources().map(Path::new));
    if sources.len() > 1 {
        let recorded = recorded_source(&object.binary)?;
        sources.retain(|source| source.ends_with(&recorded));
    }
    Some(compile.absolute(sources.first()?))
}

fn source_name(
    link: &ResolvedLink,
    input: &HostInput,
    producer: Option<&CapturedProcess>,
) -> Option<String> {
    match producer.and_then(|compile| compiled_source(compile, input)) {
        Some(source) => Some(shown_path(link, &source)),
        None => recorded_source(&input.binary),
    }
}

/// Returns the file name that the compiler wrote into the object. For `x.cu`, nvcc's host compiler
/// writes `tmpxft_ID-6_x.cudafe1.cpp`.
fn recorded_source(object: &HostBinary) -> Option<String> {
    let file = object
        .symbols
        .iter()
        .find(|symbol| symbol.kind == STT_FILE)?;
    let Some(stem) = file.name.strip_suffix(".cudafe1.cpp") else {
        return Some(file.name.to_owned());
    };
    let after_id = stem
        .strip_prefix("tmpxft_")
        .and_then(|rest| rest.split_once('-'));
    let own = after_id.and_then(|(_, rest)| rest.split_once('_'));
    let stem = own.map_or(stem, |(_, own)| own);
    Some(format!("{}.cu", stem.split(".compute_").next()?))
}

fn arch_flags(compile: &CapturedProcess) -> String {
    let options = [
        "-arch",
        "--gpu-architecture",
        "-code",
        "-gencode",
        "--generate-code",
    ];
    let mut flags = Vec::new();
    let mut arguments = compile.arguments.iter();
    while let Some(argument) = arguments.next() {
        if options.contains(&argument.split('=').next().unwrap_or_default()) {
            flags.push(argument.as_str());
            if !argument.contains('=') {
                flags.extend(arguments.next().map(String::as_str));
            }
        }
    }
    flags.join(" ")
}
