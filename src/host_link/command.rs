//! Parses the command line of GNU ld, gold, lld and mold.

use std::path::{Path, PathBuf};

use crate::model::capture::{CapturedProcess, CommandCapture, ProcessKind};
use crate::{platform, store};

/// A response file can name itself.
const MAX_RESPONSE_FILES: usize = 1000;

/// The options whose value can be the next argument. A long option takes one dash or two.
#[rustfmt::skip]
const OPTIONS_WITH_VALUE: &[&str] = &[
    "o", "output", "l", "library", "L", "library-path", "u", "undefined", "require-defined", "e",
    "entry", "z", "m", "T", "script", "dT", "default-script", "R", "just-symbols", "rpath",
    "rpath-link", "sysroot", "wrap", "defsym", "soname", "h", "dynamic-linker", "I", "plugin",
    "plugin-opt", "version-script", "dynamic-list", "Map", "y", "trace-symbol", "a", "A", "b",
    "format", "F", "filter", "f", "auxiliary", "G", "O", "P", "audit", "depaudit", "Y", "init",
    "fini", "exclude-libs", "hash-style", "unresolved-symbols", "retain-symbols-file", "oformat",
    "export-dynamic-symbol", "export-dynamic-symbol-list", "dependency-file", "Ttext", "Tdata",
    "Tbss", "Ttext-segment", "section-start", "image-base", "mllvm", "symbol-ordering-file",
    "compress-debug-sections", "thread-count", "icf", "error-limit", "out-implib", "sort-section",
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum LinkerFlavor {
    #[default]
    Bfd,
    Gold,
    Lld,
    Mold,
}

/// The options that apply to the inputs after them.
#[derive(Clone, Copy, Default)]
pub(super) struct InputMode {
    pub is_static: bool,
    pub is_whole_archive: bool,
    pub is_as_needed: bool,
}

pub(super) enum LineItem {
    File(String, InputMode),
    /// The string is what follows `-l`.
    Library(String, InputMode),
    GroupStart,
    GroupEnd,
}

#[derive(Default)]
pub(super) struct LinkerCommand {
    pub flavor: LinkerFlavor,
    pub output: String,
    pub items: Vec<LineItem>,
    pub library_folders: Vec<String>,
    /// The folders of `-rpath-link` and `-rpath`.
    pub dependency_folders: Vec<String>,
    pub sysroot: String,
    pub entry: Option<String>,
    /// The names of `-u`, which take archive members but may stay undefined.
    pub forced_names: Vec<String>,
    pub wrapped_names: Vec<String>,
    /// The names of `--defsym`.
    pub assigned_names: Vec<String>,
    pub is_shared: bool,
    pub is_pie: bool,
    pub is_partial: bool,
    pub is_symbolic: bool,
    pub has_export_list: bool,
    pub exports_all: bool,
    pub collects_sections: bool,
    pub allows_duplicates: bool,
    pub skips_default_folders: bool,
    checks_objects: Option<bool>,
    checks_libraries: Option<bool>,
    /// The response files that could not be read.
    pub unread_files: Vec<String>,
}

impl LinkerFlavor {
    /// Returns `None` for a process that is not a linker. `ld` is often a link to another one.
    pub fn of(process: &CapturedProcess) -> Option<Self> {
        let real_name = process.program.file_name()?.to_str()?;
        let flavor = Self::from_name(real_name).filter(|_| process.kind == ProcessKind::Program)?;
        // `mold -run` only starts a build.
        let is_launcher = matches!(process.arguments.get(1)?.as_str(), "-run" | "--run");
        (!is_launcher).then_some(flavor)
    }

    fn from_name(name: &str) -> Option<Self> {
        let unversioned = name.trim_end_matches(|last: char| "-.0123456789".contains(last));
        match unversioned.rsplit('-').next()? {
            "ld" | "ld.bfd" => Some(Self::Bfd),
            "gold" | "ld.gold" => Some(Self::Gold),
            "lld" | "ld.lld" => Some(Self::Lld),
            "mold" | "ld.mold" => Some(Self::Mold),
            _ => None,
        }
    }

    /// Returns true if an archive also serves the inputs after it.
    pub fn ignores_order(self) -> bool {
        matches!(self, Self::Lld | Self::Mold)
    }
}

impl LinkerCommand {
    /// Returns a link that takes all of these files, in any order, as nvlink does.
    pub fn of_whole_files(files: &[PathBuf], output: String) -> Self {
        let mode = InputMode {
            is_whole_archive: true,
            ..InputMode::default()
        };
        let names = files.iter().map(|path| path.display().to_string());
        Self {
            flavor: LinkerFlavor::Lld,
            output,
            items: names.map(|name| LineItem::File(name, mode)).collect(),
            ..Self::default()
        }
    }

    pub fn of_step(capture: &CommandCapture, step: usize) -> Option<Self> {
        let process = &capture.processes[step];
        let mut command = Self {
            flavor: LinkerFlavor::of(process)?,
            output: "a.out".to_owned(),
            ..Self::default()
        };
        let mut pending = Vec::from_iter(process.arguments.iter().skip(1).rev().cloned());
        let mut words = Vec::new();
        let mut file_count = 0;
        while let Some(word) = pending.pop() {
            let Some(name) = word.strip_prefix('@') else {
                words.push(word);
                continue;
            };
            file_count += 1;
            let text = store::read_text(&capture.readable_path(step, Path::new(name))).ok();
            let inner = text.and_then(|text| platform::split_command_line(&text));
            match inner.filter(|_| file_count <= MAX_RESPONSE_FILES) {
                Some(inner) => pending.extend(inner.into_iter().rev()),
                None => command.unread_files.push(name.to_owned()),
            }
        }
        command.parse(words);
        Some(command)
    }

    /// Returns true if a name that an object needs must be defined.
    pub fn checks_objects(&self) -> bool {
        !self.is_partial && self.checks_objects.unwrap_or(!self.is_shared)
    }

    /// Returns true if a name that a shared library on the line needs must be defined.
    pub fn checks_libraries(&self) -> bool {
        let is_default = !self.is_shared && self.flavor != LinkerFlavor::Mold;
        !self.is_partial && self.checks_libraries.unwrap_or(is_default)
    }

    /// Replaces a leading `=` or `$SYSROOT`.
    pub fn in_sysroot(&self, path: &str) -> PathBuf {
        match path.strip_prefix('=').or(path.strip_prefix("$SYSROOT")) {
            Some(rest) => format!("{}{rest}", self.sysroot).into(),
            None => path.into(),
        }
    }

    fn parse(&mut self, words: Vec<String>) {
        let mut mode = InputMode::default();
        let mut saved_modes = Vec::new();
        let mut words = words.into_iter();
        while let Some(word) = words.next() {
            let Some(option) = word.strip_prefix("--").or(word.strip_prefix('-')) else {
                self.items.push(LineItem::File(word, mode));
                continue;
            };
            let takes_value = |name: &str| OPTIONS_WITH_VALUE.contains(&name);
            let with_equals = option.split_once('=');
            if takes_value(option) {
                self.set_value(option, &words.next().unwrap_or_default(), mode);
            } else if let Some((name, value)) =
                with_equals.filter(|(name, _)| name.len() > 1 && takes_value(name))
            {
                self.set_value(name, value, mode);
            } else if let Some((letter @ ("l" | "L" | "u" | "z" | "T" | "R" | "o"), value)) =
                word[1..].split_at_checked(1)
            {
                self.set_value(letter, value, mode);
            } else if option == "push-state" {
                saved_modes.push(mode);
            } else if option == "pop-state" {
                mode = saved_modes.pop().unwrap_or(mode);
            } else {
                self.set_flag(option, &mut mode);
            }
        }
    }

    fn set_value(&mut self, option: &str, value: &str, mode: InputMode) {
        let owned = value.to_owned();
        match (option, value) {
            ("o" | "output", _) => self.output = owned,
            ("l" | "library", _) => self.items.push(LineItem::Library(owned, mode)),
            ("T" | "script", _) => self.items.push(LineItem::File(owned, mode)),
            ("L" | "library-path", _) => self.library_folders.push(owned),
            ("rpath" | "rpath-link" | "R", _) => {
                let folders = value.split(':').map(str::to_owned);
                self.dependency_folders.extend(folders);
            }
            ("sysroot", _) => self.sysroot = value.trim_end_matches('/').to_owned(),
            ("e" | "entry", _) => self.entry = Some(owned),
            ("u" | "undefined" | "require-defined", _) => self.forced_names.push(owned),
            ("wrap", _) => self.wrapped_names.push(owned),
            ("defsym", _) => {
                let (name, target) = value.split_once('=').unwrap_or((value, ""));
                self.assigned_names.push(name.trim().to_owned());
                self.forced_names.push(target.trim().to_owned());
            }
            ("version-script" | "dynamic-list" | "exclude-libs", _) => self.has_export_list = true,
            ("z", "defs" | "undefs") => self.checks_objects = Some(value == "defs"),
            ("z", "muldefs") => self.allows_duplicates = true,
            ("unresolved-symbols", _) => {
                let checks_all = value == "report-all";
                self.checks_objects = Some(checks_all || value == "ignore-in-shared-libs");
                self.checks_libraries = Some(checks_all || value == "ignore-in-object-files");
            }
            _ => {}
        }
    }

    fn set_flag(&mut self, option: &str, mode: &mut InputMode) {
        match option {
            "Bstatic" | "static" | "dn" | "non_shared" => mode.is_static = true,
            "Bdynamic" | "dy" | "call_shared" => mode.is_static = false,
            "whole-archive" => mode.is_whole_archive = true,
            "no-whole-archive" => mode.is_whole_archive = false,
            "as-needed" => mode.is_as_needed = true,
            "no-as-needed" => mode.is_as_needed = false,
            "(" | "start-group" => self.items.push(LineItem::GroupStart),
            ")" | "end-group" => self.items.push(LineItem::GroupEnd),
            "shared" | "Bshareable" => self.is_shared = true,
            "pie" | "pic-executable" => self.is_pie = true,
            "no-pie" => self.is_pie = false,
            "r" | "i" | "relocatable" => self.is_partial = true,
            "Bsymbolic" => self.is_symbolic = true,
            "E" | "export-dynamic" => self.exports_all = true,
            "gc-sections" => self.collects_sections = true,
            "no-gc-sections" => self.collects_sections = false,
            "allow-multiple-definition" => self.allows_duplicates = true,
            "nostdlib" => self.skips_default_folders = true,
            "no-undefined" => self.checks_objects = Some(true),
            "allow-shlib-undefined" => self.checks_libraries = Some(false),
            "no-allow-shlib-undefined" => self.checks_libraries = Some(true),
            "warn-unresolved-symbols" => self.set_value("unresolved-symbols", "ignore-all", *mode),
            _ => {}
        }
    }
}
