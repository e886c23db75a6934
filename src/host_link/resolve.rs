//! Takes the inputs of a link in the linker's order, and finds which one defines each name.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use goblin::elf::sym::STB_GLOBAL;

use super::command::{InputMode, LineItem, LinkerCommand, LinkerFlavor};
use super::files::{HostBinary, LinkFile, LinkFileCache, LinkInputError, unversioned};
use super::script::LinkerScript;
use super::search;
use crate::model::capture::{CapturedProcess, CommandCapture};

/// A linker script can name itself.
const MAX_SCRIPTS: usize = 200;

/// An object, an archive's member or a shared library.
#[derive(Clone)]
pub(super) struct HostInput {
    /// The absolute path that the link used, which for a member is the archive's.
    pub path: PathBuf,
    pub member: Option<String>,
    pub binary: Rc<HostBinary>,
}

/// A file on the link line, whether or not anything of it was taken.
#[derive(Clone)]
pub(super) struct LineFile {
    pub path: PathBuf,
    pub file: LinkFile,
    mode: InputMode,
    /// How many of the needed names have been looked up in it.
    checked_names: usize,
}

pub(super) struct ResolvedLink<'a> {
    pub capture: &'a CommandCapture,
    pub step: usize,
    pub files: &'a LinkFileCache,
    pub command: LinkerCommand,
    pub folders: Vec<PathBuf>,
    pub line: Vec<LineFile>,
    pub objects: Vec<HostInput>,
    pub shared_libraries: Vec<HostInput>,
    /// The object and the symbol that define each name.
    pub definitions: HashMap<String, (usize, usize)>,
    /// Each name that two objects define, with both.
    pub duplicates: Vec<(String, [usize; 2])>,
    /// What follows each `-l` that matched no file.
    pub unmatched_requests: Vec<(String, InputMode)>,
    pub unread: Vec<(String, LinkInputError)>,
    /// The names in the order of their first use, each with the shared library that uses it.
    needed: Vec<(String, Option<usize>)>,
    needed_by_objects: HashSet<String>,
    script_count: usize,
    group_starts: Vec<usize>,
}

impl LineFile {
    pub fn is_archive(&self) -> bool {
        matches!(self.file, LinkFile::Archive(_))
    }

    /// Returns the part of this file that defines the name.
    pub fn provider_of(&self, name: &str) -> Option<HostInput> {
        match &self.file {
            LinkFile::Archive(archive) => self.part(*archive.index.get(name)?).ok(),
            file if file.defines(name) => self.part(0).ok(),
            _ => None,
        }
    }

    /// Returns all members of an archive, or else the file itself.
    pub fn parts(&self) -> impl Iterator<Item = HostInput> {
        let count = match &self.file {
            LinkFile::Archive(archive) => archive.members.len(),
            _ => 1,
        };
        (0..count).filter_map(|index| self.part(index).ok())
    }

    fn part(&self, index: usize) -> Result<HostInput, LinkInputError> {
        let (member, binary) = match &self.file {
            LinkFile::Binary(binary) => (None, binary.clone()),
            LinkFile::Archive(archive) => {
                let name = archive.members[index].name.clone();
                (Some(name), archive.member(index)?)
            }
            LinkFile::Text(_) => return Err(LinkInputError::UnknownType),
        };
        Ok(HostInput {
            path: self.path.clone(),
            member,
            binary,
        })
    }
}

impl<'a> ResolvedLink<'a> {
    pub fn new(
        capture: &'a CommandCapture,
        step: usize,
        mut command: LinkerCommand,
        files: &'a LinkFileCache,
    ) -> Self {
        let mut items = std::mem::take(&mut command.items);
        let mut link = Self {
            capture,
            step,
            files,
            folders: search::link_folders(&command, &capture.processes[step]),
            command,
            line: Vec::new(),
            objects: Vec::new(),
            shared_libraries: Vec::new(),
            definitions: HashMap::default(),
            duplicates: Vec::new(),
            unmatched_requests: Vec::new(),
            unread: Vec::new(),
            needed: Vec::new(),
            needed_by_objects: HashSet::default(),
            script_count: 0,
            group_starts: Vec::new(),
        };
        for name in &link.command.unread_files {
            link.unread.push((name.clone(), LinkInputError::Missing));
        }
        for name in link.command.forced_names.iter().chain(&link.command.entry) {
            link.needed.push((name.clone(), None));
        }
        // The linker closes a group that is left open.
        items.push(LineItem::GroupEnd);
        link.add_items(items, None);
        if link.command.flavor == LinkerFlavor::Mold {
            link.scan_libraries(0);
        }
        link
    }

    pub fn process(&self) -> &'a CapturedProcess {
        &self.capture.processes[self.step]
    }

    pub fn output_path(&self) -> PathBuf {
        self.process().absolute(&self.command.output)
    }

    /// Opens a file that is not on the line, such as a library that the link could have used.
    pub fn open(&self, path: &Path) -> Result<LineFile, LinkInputError> {
        let file = self
            .files
            .open(&self.capture.readable_path(self.step, path))?;
        Ok(LineFile {
            path: self.process().absolute(path),
            file,
            mode: InputMode::default(),
            checked_names: 0,
        })
    }

    /// Returns the name that an object's undefined symbol stands for, after `--wrap`.
    pub fn referenced_name<'n>(&self, name: &'n str) -> Cow<'n, str> {
        let name = unversioned(name);
        let is_wrapped = |name: &str| self.command.wrapped_names.iter().any(|it| it == name);
        match name.strip_prefix("__real_") {
            Some(real) if is_wrapped(real) => real.into(),
            _ if is_wrapped(name) => format!("__wrap_{name}").into(),
            _ => name.into(),
        }
    }

    pub fn shared_provider(&self, name: &str) -> Option<&HostInput> {
        let mut libraries = self.shared_libraries.iter();
        libraries.find(|library| library.binary.definition(name).is_some())
    }

    pub fn is_defined(&self, name: &str) -> bool {
        self.definitions.contains_key(name)
            || self.shared_provider(name).is_some()
            || self.command.assigned_names.iter().any(|own| own == name)
    }

    fn add_items(&mut self, items: Vec<LineItem>, script: Option<&Path>) {
        for item in items {
            match item {
                LineItem::GroupStart => self.group_starts.push(self.line.len()),
                LineItem::GroupEnd => {
                    if let Some(start) = self.group_starts.pop() {
                        self.scan_libraries_unless_mold(start);
                    }
                }
                LineItem::File(name, mode) => self.add_file(&self.locate(&name, script), mode),
                LineItem::Library(request, mode) => match self.find_library(&request, mode) {
                    Some(path) => self.add_file(&path, mode),
                    None => self.unmatched_requests.push((request, mode)),
                },
            }
        }
    }

    /// A name in a script may lie in the sysroot, beside the script or in a `-L` folder.
    fn locate(&self, name: &str, script: Option<&Path>) -> PathBuf {
        let plain = self.command.in_sysroot(name);
        let Some(script) = script else {
            return plain;
        };
        let mut places = vec![
            script.with_file_name(name),
            self.process().directory.join(name),
        ];
        if name.starts_with('/') && script.starts_with(&self.command.sysroot) {
            places.insert(0, format!("{}{name}", self.command.sysroot).into());
        }
        places.extend(self.folders.iter().map(|folder| folder.join(name)));
        places.into_iter().find(|it| it.is_file()).unwrap_or(plain)
    }

    fn find_library(&self, request: &str, mode: InputMode) -> Option<PathBuf> {
        let names = search::file_names(request, mode.is_static);
        let folders = self.folders.iter();
        let mut paths = folders.flat_map(|folder| names.iter().map(|name| folder.join(name)));
        paths.find(|path| {
            path.is_file() && !matches!(self.files.open(path), Err(LinkInputError::OtherMachine))
        })
    }

    fn add_file(&mut self, path: &Path, mode: InputMode) {
        let mut entry = match self.open(path) {
            Ok(entry) => entry,
            Err(error) => return self.unread.push((path.display().to_string(), error)),
        };
        entry.mode = mode;
        match &entry.file {
            LinkFile::Text(text) => return self.add_script(&entry.path, text, mode),
            LinkFile::Archive(archive) if mode.is_whole_archive => {
                for member in 0..archive.members.len() {
                    self.take(&entry, member);
                }
            }
            LinkFile::Binary(binary) if binary.is_object => self.take(&entry, 0),
            _ => {}
        }
        self.line.push(entry);
        match self.command.flavor.ignores_order() {
            true => self.scan_libraries_unless_mold(0),
            false => self.scan_libraries(self.line.len() - 1),
        }
    }

    fn add_script(&mut self, path: &Path, text: &str, mode: InputMode) {
        self.script_count += 1;
        let script = LinkerScript::parse(text, mode).filter(|_| self.script_count <= MAX_SCRIPTS);
        let Some(script) = script else {
            let name = path.display().to_string();
            return self.unread.push((name, LinkInputError::UnknownType));
        };
        for folder in script.library_folders {
            let folder = self.command.in_sysroot(&folder);
            self.folders.push(self.process().directory.join(folder));
        }
        self.command.assigned_names.extend(script.assigned_names);
        self.add_items(script.items, Some(path));
    }

    /// mold reads all objects before it takes anything from a library.
    fn scan_libraries_unless_mold(&mut self, start: usize) {
        if self.command.flavor != LinkerFlavor::Mold {
            self.scan_libraries(start);
        }
    }

    /// Takes what is needed from the libraries from this place on, until they have no more.
    fn scan_libraries(&mut self, start: usize) {
        loop {
            let needed_count = self.needed.len();
            for place in start..self.line.len() {
                self.scan_library(place);
            }
            if self.needed.len() == needed_count {
                return;
            }
        }
    }

    fn scan_library(&mut self, place: usize) {
        let mut next = self.line[place].checked_names;
        match self.line[place].file.clone() {
            LinkFile::Archive(archive) => {
                while let Some((name, _)) = self.needed.get(next) {
                    next += 1;
                    if let Some(&member) = archive.index.get(name)
                        && !self.is_defined(name)
                    {
                        self.take(&self.line[place].clone(), member);
                    }
                }
            }
            LinkFile::Binary(binary) if !binary.is_object => {
                let mut taken = self.shared_libraries.iter();
                let is_taken = taken.any(|other| Rc::ptr_eq(&other.binary, &binary));
                // Only GNU ld forgets a library that nothing before it needs.
                let can_drop =
                    self.line[place].mode.is_as_needed && self.command.flavor == LinkerFlavor::Bfd;
                if !is_taken && (!can_drop || self.is_library_needed(&binary, next)) {
                    self.take(&self.line[place].clone(), 0);
                }
                next = self.needed.len();
            }
            _ => {}
        }
        self.line[place].checked_names = next;
    }

    fn is_library_needed(&self, library: &HostBinary, first_name: usize) -> bool {
        self.needed[first_name..].iter().any(|(name, user)| {
            let is_listed_by_user = user.is_some_and(|user| {
                let listed = &self.shared_libraries[user].binary.dynamic.needed;
                library.dynamic.soname.iter().any(|it| listed.contains(it))
            });
            library.definition(name).is_some() && !is_listed_by_user && !self.is_defined(name)
        })
    }

    fn take(&mut self, entry: &LineFile, member: usize) {
        match (entry.part(member), &entry.file) {
            (Ok(input), _) if input.binary.is_object => self.add_object(input),
            (Ok(input), _) => {
                let user = Some(self.shared_libraries.len());
                let names = input.binary.references().map(|it| it.name.to_owned());
                self.needed.extend(names.map(|name| (name, user)));
                self.shared_libraries.push(input);
            }
            (Err(error), LinkFile::Archive(archive)) => {
                let name = format!("{}({})", entry.path.display(), archive.members[member].name);
                if self.unread.iter().all(|(other, _)| *other != name) {
                    self.unread.push((name, error));
                }
            }
            (Err(_), _) => {}
        }
    }

    fn add_object(&mut self, input: HostInput) {
        let object = self.objects.len();
        let binary = input.binary.clone();
        self.objects.push(input);
        for index in 1..binary.symbols.len() {
            let symbol = binary.symbols.get(index);
            if !symbol.is_defined() {
                let name = self.referenced_name(symbol.name).into_owned();
                if !symbol.is_weak() && self.needed_by_objects.insert(name.clone()) {
                    self.needed.push((name, None));
                }
            } else if !symbol.is_local() {
                self.define(symbol.name, object, index);
            }
        }
    }

    fn define(&mut self, name: &str, object: usize, symbol: usize) {
        let is_strong = |(object, symbol): (usize, usize)| {
            let binary = &self.objects[object].binary;
            let section = binary.section_of(symbol);
            binary.symbols.get(symbol).binding == STB_GLOBAL
                && section.is_some_and(|section| !binary.sections[section].is_comdat())
        };
        let bare = unversioned(name);
        match self.definitions.get(bare).copied() {
            Some(_) if !is_strong((object, symbol)) || bare != name => {}
            Some(first) if is_strong(first) => {
                if !self.command.allows_duplicates && first.0 != object {
                    self.duplicates.push((name.to_owned(), [first.0, object]));
                }
            }
            _ => _ = self.definitions.insert(bare.to_owned(), (object, symbol)),
        }
    }
}
