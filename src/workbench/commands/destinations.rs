//! The finder's search over the kernels, sources and symbols of everything that is open.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use crate::inspect::index::{Name, Words};
use crate::model::{CodeKind, name};
use crate::project;
use crate::workbench::files::OpenFile;
use crate::workbench::node::{FileId, Node, Part};
use crate::workbench::{Subject, Tab, Workbench};

/// The maximum number of results. Users narrow a longer list by typing another word.
const MOST: usize = 300;

pub(crate) enum Destination {
    /// A function of the build's output.
    Linked(String),
    /// A symbol that an input of the link defines or references.
    Symbol(String),
    Input(Node),
    /// A source of the project.
    Source(PathBuf),
    Function(Node, Arc<str>, Tab),
    Variable(FileId, String),
}

/// A result's display name, its description, and its destination.
type Candidate = (String, String, Destination);

impl Workbench {
    pub fn prepare_destinations(&mut self) {
        self.files.index_all();
    }

    /// Searches for `text`. Names that equal its first word come first, then names that start with
    /// it.
    pub fn destinations(&self, text: &str) -> Vec<Candidate> {
        let words = Words::new(text);
        let first = text.split_whitespace().find(|w| !w.starts_with("sm_"));
        let wanted = first.unwrap_or_default().to_ascii_lowercase();
        let mut found = self.in_the_link(&words);
        found.extend(self.among_the_files(&words));
        for file in self.files.list() {
            if !file.is_enabled() || self.functions.all().is_empty() {
                found.extend(self.in_file(file, &words, &wanted));
            }
        }
        found.sort_by_cached_key(|(readable, ..)| distance(&name::family(readable), &wanted));
        found.truncate(MOST);
        found
    }

    fn in_the_link(&self, words: &Words) -> Vec<Candidate> {
        let mut found = Vec::new();
        let mut seen = HashSet::new();
        let mut offer = |symbol: &str, what: &str, destination: fn(String) -> Destination| {
            let name = Name::new(symbol.into());
            if seen.insert(symbol.to_owned()) && words.are_in(&name) {
                let readable = name.readable().to_owned();
                found.push((readable, what.to_owned(), destination(symbol.to_owned())));
            }
        };
        for function in self.functions.all() {
            let what = match function.kernel {
                true => "kernel",
                false => "function",
            };
            offer(&function.name, what, Destination::Linked);
        }
        let report = self.link().latest().filter(|report| !report.is_compile());
        for holder in report.iter().flat_map(|report| report.resolution.linked()) {
            let needed = holder.needs().map(|need| need.name.as_str());
            for symbol in holder.symbols.exported().chain(needed) {
                offer(symbol, "symbol", Destination::Symbol);
            }
        }
        found
    }

    fn among_the_files(&self, words: &Words) -> Vec<Candidate> {
        let mut found = Vec::new();
        let mut seen = HashSet::new();
        let mut offer = |path: &PathBuf, what: &str, destination: Destination| {
            if found.len() < MOST && words.are_in_text(&path.to_string_lossy().to_ascii_lowercase())
            {
                let shown = project::shortest(path).display().to_string();
                if seen.insert(shown.clone()) {
                    found.push((shown, what.to_owned(), destination));
                }
            }
        };
        for file in self.files.list() {
            let kind = file.catalog().map(|catalog| catalog.kind);
            let what = kind.map_or("file".to_owned(), |kind| kind.to_string());
            offer(&file.path, &what, Destination::Input(Node::whole(file.id)));
            for header in self.link().headers_of(&file.path) {
                let node = Node::new(file.id, Part::Header(header.clone()));
                offer(header, "header", Destination::Input(node));
            }
        }
        for unit in self.project.iter().flat_map(|p| &p.project().steps.units) {
            let destination = Destination::Source(unit.source.clone());
            offer(&unit.source, "source to compile", destination);
        }
        found
    }

    /// Returns each matching symbol of a file once. It prefers the SASS for the chosen GPU, then
    /// the newest.
    fn in_file(&self, file: &OpenFile, words: &Words, wanted: &str) -> Vec<Candidate> {
        let Some(indexed) = self.files.indexed(file.id) else {
            return Vec::new();
        };
        let index = &indexed.index;
        let gpu = self.session.set().arch;
        let merit = |entry: u32| {
            let entry = &indexed.file.entries[entry as usize];
            let runs = gpu.is_some_and(|gpu| entry.arch.sass_runs_on(gpu));
            (entry.kind == CodeKind::Sass, runs, entry.arch)
        };
        // Each name maps to its best entry and to whether it is a kernel, which is `None` for a
        // variable.
        let mut homes: Vec<Option<(u32, Option<bool>)>> = vec![None; index.names.len()];
        let mut consider = |name: u32, entry, is_kernel| {
            let home = &mut homes[name as usize];
            if words.allow(merit(entry).2)
                && home.is_none_or(|(known, _)| merit(known) < merit(entry))
            {
                *home = Some((entry, is_kernel));
            }
        };
        for row in &index.rows {
            consider(row.name, row.entry, Some(row.kernel));
        }
        for row in index.data.iter().filter(|row| row.linkage.is_some()) {
            consider(row.name, row.entry, None);
        }
        let mut matching: Vec<_> = std::iter::zip(&index.names, homes)
            .filter_map(|(name, home)| Some((name, home?)))
            .filter(|(name, _)| words.are_in(name))
            .collect();
        matching.sort_by_cached_key(|(name, _)| distance(name.family(), wanted));
        // The file's name is left out when only one file is open, to save room.
        let label = match self.files.list() {
            [_] => String::new(),
            _ => format!(", {}", file.name()),
        };
        let mut found = Vec::new();
        for (name, (entry, is_kernel)) in matching.into_iter().take(MOST) {
            let (is_sass, _, arch) = merit(entry);
            let node = Node::new(file.id, Part::Entry(entry as usize));
            let tab = if is_sass { Tab::Sass } else { Tab::Ptx };
            let function = Destination::Function(node, Arc::clone(&name.mangled), tab);
            let variable = Destination::Variable(file.id, name.mangled.to_string());
            let (what, destination) = match is_kernel {
                Some(true) => (format!("kernel, {arch}{label}"), function),
                Some(false) => (format!("function, {arch}{label}"), function),
                None => (format!("variable{label}"), variable),
            };
            found.push((name.readable().to_owned(), what, destination));
        }
        found
    }

    pub fn go_to(&mut self, destination: Destination) {
        match destination {
            Destination::Linked(function) => {
                self.functions.choose(function);
                let tab = self.viewer.link_tab();
                let shows_code = matches!(tab, Tab::Source | Tab::Ptx | Tab::Sass | Tab::Analysis);
                self.call_up(if shows_code { tab } else { Tab::Sass });
            }
            Destination::Symbol(symbol) => self.viewer.go_to_symbol(symbol),
            Destination::Input(node) => {
                self.viewer.set_input_tab(None);
                self.visit(node);
            }
            Destination::Source(path) => _ = self.choose_file(&path),
            Destination::Function(node, name, tab) => {
                self.viewer.go_to(Subject::Function(node, name), tab)
            }
            Destination::Variable(file, name) => {
                self.viewer
                    .go_to(Subject::Input(Node::whole(file)), Tab::Variables);
                self.settle();
                if let Some(sheet) = self.viewer.sheet_mut() {
                    sheet.set_filter(&name);
                }
            }
        }
    }
}

fn distance(family: &str, wanted: &str) -> u8 {
    let last = family.rsplit([':', '/', '\\']).next();
    let own = last.unwrap_or_default().to_ascii_lowercase();
    match own.find(wanted) {
        _ if own == wanted => 0,
        Some(0) => 1,
        Some(_) => 2,
        None => 3,
    }
}
