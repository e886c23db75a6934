//! The finder's search over the kernels, sources and symbols of everything that is open.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use crate::inspect::index::{SymbolName, WordFilter};
use crate::model::{CodeKind, name};
use crate::project;
use crate::workbench::files::OpenFile;
use crate::workbench::node::{FileId, FilePart, InputNode};
use crate::workbench::{ViewerSubject, ViewerTab, Workbench};

/// The maximum number of results. Users narrow a longer list by typing another word.
const MAX_RESULTS: usize = 300;
/// A label of this width has every argument with its parameter's name.
const MAX_LABEL_WIDTH: usize = 4096;

pub(crate) enum FinderTarget {
    /// A function of the build's output.
    Linked(String),
    /// A symbol that an input of the link defines or references.
    Symbol(String),
    Input(InputNode),
    /// A source of the project.
    Source(PathBuf),
    Function(InputNode, Arc<str>, ViewerTab),
    Variable(FileId, String),
}

/// A result's display name, its description, and its destination.
type SearchResult = (String, String, FinderTarget);

impl Workbench {
    pub fn prepare_destinations(&mut self) {
        self.files.start_search();
    }

    /// Stops the work that only an open finder needs.
    pub fn end_search(&mut self) {
        self.files.end_search();
    }

    /// Says how much LTO-IR the finder has not searched, if any.
    pub fn search_status(&self) -> Option<String> {
        let mut files = self.files.list().iter();
        files.find_map(|file| self.files.lto_ir_status(file.id))
    }

    /// Fits a title or a result into `width` columns. A function's demangled name is told apart
    /// from the other instances of its template, in the build's output or in its file.
    pub fn fit_name(&self, readable: &str, width: usize) -> String {
        if self.functions.instances().contains(readable) {
            return self.functions.instances().fit(readable, width);
        }
        for file in self.files.list() {
            if let Some(indexed) = self.files.indexed(file.id)
                && indexed.index.instances.contains(readable)
            {
                return indexed.index.instances.fit(readable, width);
            }
        }
        name::shorten(&name::without_casts(readable), width)
    }

    /// Searches for `text`. Exact matches of its first word come first, then prefix matches.
    pub fn destinations(&self, text: &str) -> Vec<SearchResult> {
        let words = WordFilter::new(text);
        let first = text.split_whitespace().find(|w| !w.starts_with("sm_"));
        let first_word = first.unwrap_or_default().to_ascii_lowercase();
        let mut in_link = HashSet::new();
        let mut found = self.search_link(&words, &mut in_link);
        found.extend(self.search_files(&words));
        for file in self.files.list() {
            let is_linked = file.is_enabled() && !self.functions.all().is_empty();
            let in_link = is_linked.then_some(&in_link);
            found.extend(self.search_symbols(file, &words, &first_word, in_link));
        }
        // A function's code is a better destination than its row in a failed link's symbols.
        found.sort_by_cached_key(|(readable, _, target)| {
            let is_symbol = matches!(target, FinderTarget::Symbol(_));
            (distance(&name::family(readable), &first_word), is_symbol)
        });
        found.truncate(MAX_RESULTS);
        found
    }

    fn search_link(&self, words: &WordFilter, seen: &mut HashSet<String>) -> Vec<SearchResult> {
        let mut found = Vec::new();
        let has_names = !self.functions.instances().parameters().is_empty();
        let mut add = |symbol: &str, description: &str, destination: fn(String) -> FinderTarget| {
            let name = SymbolName::new(symbol.into());
            // The list shows an instance's arguments by name, which its symbol does not have.
            let matches_label = || {
                let label = self
                    .functions
                    .instances()
                    .fit(name.demangled(), MAX_LABEL_WIDTH);
                words.matches_text(&format!(
                    "{} {}",
                    name.searchable(),
                    label.to_ascii_lowercase()
                ))
            };
            if seen.insert(symbol.to_owned())
                && (words.matches(&name) || has_names && matches_label())
            {
                let destination = destination(symbol.to_owned());
                found.push((name.demangled().into(), description.into(), destination));
            }
        };
        for function in self.functions.all() {
            let description = match function.kernel {
                true => "kernel",
                false => "function",
            };
            add(&function.name, description, FinderTarget::Linked);
        }
        let output = self.link().latest().filter(|output| !output.is_compile());
        for module in output.iter().flat_map(|output| output.resolution.linked()) {
            let undefined = module.required_symbols().map(|symbol| symbol.name.as_str());
            for symbol in module.symbols.exported().chain(undefined) {
                add(symbol, "symbol", FinderTarget::Symbol);
            }
        }
        found
    }

    fn search_files(&self, words: &WordFilter) -> Vec<SearchResult> {
        let mut found = Vec::new();
        let mut seen = HashSet::new();
        let mut add = |path: &PathBuf, description: &str, destination: FinderTarget| {
            let text = path.to_string_lossy();
            if found.len() < MAX_RESULTS && words.matches_text(&text.to_ascii_lowercase()) {
                let shown = project::shortest_path(path).display().to_string();
                if seen.insert(shown.clone()) {
                    found.push((shown, description.to_owned(), destination));
                }
            }
        };
        for file in self.files.list() {
            let kind = file.catalog().map(|catalog| catalog.kind);
            let description = kind.map_or("file".to_owned(), |kind| kind.to_string());
            let node = InputNode::whole(file.id);
            add(&file.path, &description, FinderTarget::Input(node));
            for header in self.link().headers_of(&file.path) {
                let node = InputNode::new(file.id, FilePart::Header(header.clone()));
                add(header, "header", FinderTarget::Input(node));
            }
        }
        for unit in self.project.iter().flat_map(|p| &p.project().steps.units) {
            let destination = FinderTarget::Source(unit.source.clone());
            add(&unit.source, "source to compile", destination);
        }
        found
    }

    /// Returns each matching symbol once, preferring the SASS for the chosen GPU, then the newest.
    /// A linked file adds only the functions in its LTO-IR that are not among the names `in_link`.
    fn search_symbols(
        &self,
        file: &OpenFile,
        words: &WordFilter,
        first_word: &str,
        in_link: Option<&HashSet<String>>,
    ) -> Vec<SearchResult> {
        let Some(indexed) = self.files.indexed_with_lto_ir(file.id) else {
            return Vec::new();
        };
        let index = &indexed.index;
        let gpu = self.session.set().arch;
        let preference = |entry: u32| {
            let entry = &indexed.file.entries[entry as usize];
            let runs = gpu.is_some_and(|gpu| entry.arch.sass_runs_on(gpu));
            (entry.kind == CodeKind::Sass, runs, entry.arch)
        };
        // Each name maps to its best entry, and to whether it is a kernel (`None` for a variable).
        let mut best_entries: Vec<Option<(u32, Option<bool>)>> = vec![None; index.names.len()];
        let mut consider = |name: u32, entry, is_kernel| {
            let best = &mut best_entries[name as usize];
            if words.allows_arch(preference(entry).2)
                && best.is_none_or(|(known, _)| preference(known) < preference(entry))
            {
                *best = Some((entry, is_kernel));
            }
        };
        for row in &index.rows {
            let is_new = in_link.is_none_or(|in_link| {
                indexed.file.entries[row.entry as usize].kind == CodeKind::LtoIr
                    && !in_link.contains(&*index.name(row.name).mangled)
            });
            if is_new {
                consider(row.name, row.entry, Some(row.kernel));
            }
        }
        for row in index
            .data
            .iter()
            .filter(|row| row.linkage.is_some() && in_link.is_none())
        {
            consider(row.name, row.entry, None);
        }
        let mut matching: Vec<_> = std::iter::zip(&index.names, best_entries)
            .filter_map(|(name, best)| Some((name, best?)))
            .filter(|(name, _)| words.matches(name))
            .collect();
        matching.sort_by_cached_key(|(name, _)| distance(name.family(), first_word));
        // The file's name is left out when only one file is open, to save room.
        let label = match self.files.list() {
            [_] => String::new(),
            _ => format!(", {}", file.name()),
        };
        let mut found = Vec::new();
        for (name, (entry, is_kernel)) in matching.into_iter().take(MAX_RESULTS) {
            let (is_sass, _, arch) = preference(entry);
            let node = InputNode::new(file.id, FilePart::Entry(entry as usize));
            let tab = if is_sass {
                ViewerTab::Sass
            } else {
                ViewerTab::Ptx
            };
            let function = FinderTarget::Function(node, Arc::clone(&name.mangled), tab);
            let variable = FinderTarget::Variable(file.id, name.mangled.to_string());
            let (description, destination) = match is_kernel {
                Some(true) => (format!("kernel, {arch}{label}"), function),
                Some(false) => (format!("function, {arch}{label}"), function),
                None => (format!("variable{label}"), variable),
            };
            found.push((name.demangled().to_owned(), description, destination));
        }
        found
    }

    pub fn go_to(&mut self, destination: FinderTarget) {
        match destination {
            FinderTarget::Linked(function) => {
                self.functions.choose(function);
                let tab = self.viewer.link_tab();
                let shows_code = matches!(
                    tab,
                    ViewerTab::Source | ViewerTab::Ptx | ViewerTab::Sass | ViewerTab::Analysis
                );
                self.show_output_tab(if shows_code { tab } else { ViewerTab::Sass });
            }
            FinderTarget::Symbol(symbol) => self.viewer.go_to_symbol(symbol),
            FinderTarget::Input(node) => {
                self.viewer.set_input_tab(None);
                self.visit(node);
            }
            FinderTarget::Source(path) => _ = self.choose_file(&path),
            FinderTarget::Function(node, name, tab) => {
                self.viewer.go_to(ViewerSubject::Function(node, name), tab)
            }
            FinderTarget::Variable(file, name) => {
                self.viewer.go_to(
                    ViewerSubject::Input(InputNode::whole(file)),
                    ViewerTab::Variables,
                );
                self.settle();
                if let Some(table) = self.viewer.table_mut() {
                    table.set_filter(&name);
                }
            }
        }
    }
}

fn distance(family: &str, first_word: &str) -> u8 {
    let last = family.rsplit([':', '/', '\\']).next();
    let identifier = last.unwrap_or_default().to_ascii_lowercase();
    match identifier.find(first_word) {
        _ if identifier == first_word => 0,
        Some(0) => 1,
        Some(_) => 2,
        None => 3,
    }
}
