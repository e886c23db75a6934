//! Finds the files of a captured command that need or define the symbols of its problems.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::explain::host_names::WantedName;
use crate::inspect::{SymbolRole, SymbolUse, visit_symbol_uses};
use crate::model::capture::{CapturedProcess, CommandCapture};
use crate::model::{CancelToken, Diagnostic};
use crate::platform::RealPath;
use crate::project::shortest_path;

/// Only this many symbols of each problem are looked up.
pub(crate) const MAX_SYMBOLS_PER_PROBLEM: usize = 40;

/// A file, or a member of an archive, that has a symbol or one of nearly the same name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SymbolHolder {
    /// The name in this file, if it differs from the one that was looked for.
    pub other_name: Option<String>,
    pub role: SymbolRole,
    /// The file as its build names it, or the source of a temporary object.
    pub label: String,
    pub is_device: bool,
    pub file: PathBuf,
    pub source: Option<PathBuf>,
}

#[derive(Default)]
pub(crate) struct SymbolHolders {
    pub by_symbol: HashMap<String, Vec<SymbolHolder>>,
    /// The files that could not be read, each with the reason.
    pub unread: Vec<String>,
}

/// A file that is searched. A temporary one is read from its copy.
struct SearchedFile {
    path: PathBuf,
    readable: PathBuf,
}

pub(crate) fn find_symbol_holders(
    capture: &CommandCapture,
    diagnostics: &[Diagnostic],
    cancel: &CancelToken,
) -> SymbolHolders {
    let mut holders = SymbolHolders::default();
    let mut symbols = BTreeSet::new();
    for diagnostic in diagnostics {
        symbols.extend(diagnostic.symbols.iter().take(MAX_SYMBOLS_PER_PROBLEM));
    }
    if symbols.is_empty() {
        return holders;
    }
    let wanted = Vec::from_iter(symbols.into_iter().map(|it| (it, WantedName::new(it))));
    let files = searched_files(capture, diagnostics);
    let unless_cancelled = files.par_iter().filter(|_| cancel.check().is_ok());
    let found: Vec<_> = unless_cancelled
        .map(|file| search_file(capture, file, &wanted))
        .collect();
    for result in found {
        match result {
            Ok(found) => {
                for (symbol, holder) in found {
                    holders.by_symbol.entry(symbol).or_default().push(holder);
                }
            }
            Err(reason) => holders.unread.push(reason),
        }
    }
    for list in holders.by_symbol.values_mut() {
        list.sort();
        list.dedup();
        // An object that went into an archive is listed once, as its member.
        let is_member = |holder: &SymbolHolder| holder.label.ends_with(')');
        let members = list.iter().filter(|holder| is_member(holder));
        let archived: HashSet<_> = members.filter_map(|it| it.source.clone()).collect();
        list.retain(|it| {
            is_member(it) || it.source.as_ref().is_none_or(|it| !archived.contains(it))
        });
    }
    holders
}

fn search_file(
    capture: &CommandCapture,
    file: &SearchedFile,
    wanted: &[(&String, WantedName)],
) -> Result<Vec<(String, SymbolHolder)>, String> {
    let mut found = Vec::new();
    let mut visit = |symbol: SymbolUse| {
        let is_definition = symbol.role != SymbolRole::Needs;
        for (name, similar) in wanted {
            if *name == symbol.name
                || (is_definition && similar.difference_from(symbol.name).is_some())
            {
                found.push(((*name).clone(), holder_of(capture, file, symbol, name)));
            }
        }
    };
    match visit_symbol_uses(&file.readable, &mut visit) {
        Ok(()) => Ok(found),
        Err(error) => Err(format!("{}: {error}", shortest_path(&file.path).display())),
    }
}

fn holder_of(
    capture: &CommandCapture,
    file: &SearchedFile,
    symbol: SymbolUse,
    wanted: &str,
) -> SymbolHolder {
    let mut label = shortest_path(&file.path).display().to_string();
    let mut object = Some(file.path.clone());
    if let Some(member) = symbol.member {
        label = format!("{label}({member})");
        object = archived_object(capture, &file.path, member);
    }
    let source = object.and_then(|object| capture.source_of(&object));
    let source = source
        .filter(|it| it.is_file())
        .map(|it| shortest_path(&it));
    if let Some(source) = source.as_ref().filter(|_| file.readable != file.path) {
        label = source.display().to_string();
    }
    SymbolHolder {
        other_name: (symbol.name != wanted).then(|| symbol.name.to_owned()),
        role: symbol.role,
        label,
        is_device: symbol.is_device,
        file: shortest_path(&file.path),
        source,
    }
}

/// Returns the object that the command put into an archive under this name.
fn archived_object(capture: &CommandCapture, archive: &Path, member: &str) -> Option<PathBuf> {
    capture.processes.iter().find_map(|process| {
        let mut arguments = process.arguments.iter();
        let object = arguments.find(|word| Path::new(word).ends_with(member))?;
        let mut arguments = process.arguments.iter();
        let is_of_archive = arguments.any(|word| process.absolute(word) == archive);
        is_of_archive.then(|| process.absolute(object))
    })
}

/// Returns the inputs and outputs of every link, the libraries that failed programs loaded, and the
/// files that the problems name.
fn searched_files(capture: &CommandCapture, diagnostics: &[Diagnostic]) -> Vec<SearchedFile> {
    let mut files = Vec::new();
    let mut seen = HashSet::new();
    let mut add = |path: PathBuf, readable: PathBuf| {
        let is_probe = path.iter().any(|name| name == "CMakeScratch");
        if !is_probe && readable.is_file() && seen.insert(readable.real_path().ok()) {
            files.push(SearchedFile { path, readable });
        }
    };
    for (index, process) in capture.processes.iter().enumerate() {
        for name in files_of(process) {
            let path = process.absolute(&name);
            let copy = capture.readable_path(index, &name);
            let is_copy = copy != process.directory.join(&name);
            // Of the temporary files, only those made from the user's sources mean anything to them.
            if !is_copy {
                add(path.clone(), path);
            } else if path.extension().is_some_and(|it| it == "o")
                && capture.source_of(&path).is_some()
                && !path.to_string_lossy().ends_with("_dlink.o")
            {
                add(path, copy);
            }
        }
    }
    for diagnostic in diagnostics {
        let texts = diagnostic.notes.iter().chain([&diagnostic.message]);
        let words = texts.chain(&diagnostic.help).flat_map(|it| it.split(' '));
        let names = words.map(|word| Path::new(word.trim_matches([',', ';', ':', '`', '(', ')'])));
        for name in names.chain(diagnostic.input.as_deref()) {
            if let Some(command) = capture.processes.first() {
                add(command.absolute(name), command.absolute(name));
            }
        }
    }
    files
}

fn files_of(process: &CapturedProcess) -> Vec<PathBuf> {
    let is_binary = |word: &&String| {
        let endings = [".o", ".a", ".so"];
        !word.starts_with('-')
            && (endings.iter().any(|ending| word.ends_with(ending)) || word.contains(".so."))
    };
    let arguments = process.arguments.iter().skip(1);
    let mut files: Vec<PathBuf> = arguments.filter(is_binary).map(PathBuf::from).collect();
    files.extend(libraries_of(process));
    if process.has_failed() {
        files.extend(process.startup_libraries.iter().flatten().cloned());
        for load in &process.loads {
            files.extend_from_slice(&load.opened);
        }
    }
    files
}

/// Returns the first match of each `-l` in the `-L` folders.
fn libraries_of(process: &CapturedProcess) -> Vec<PathBuf> {
    let values = |flag: &'static str| {
        let words = process.arguments.iter().enumerate();
        words.filter_map(move |(index, word)| match word.strip_prefix(flag)? {
            "" => process.arguments.get(index + 1).map(String::as_str),
            attached => Some(attached),
        })
    };
    let mut libraries = Vec::new();
    for name in values("-l") {
        let folders = values("-L").map(|folder| process.absolute(folder));
        let mut paths = folders
            .flat_map(|folder| ["so", "a"].map(|end| folder.join(format!("lib{name}.{end}"))));
        libraries.extend(paths.find(|path| path.is_file()));
    }
    libraries
}
