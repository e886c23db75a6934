//! The one search over all that is open: kernels, sources and symbols.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use crate::inspect::index::{Name, Words};
use crate::model::Arch;
use crate::model::{CodeKind, name};
use crate::project;
use crate::workbench::files::Indexed;
use crate::workbench::node::{FileId, Node, Part};
use crate::workbench::{Subject, Tab, Workbench};

/// Nobody reads further. Another word narrows it down.
const MOST: usize = 300;

pub(crate) enum Destination {
    /// A function of the result.
    Linked(String),
    /// A name that an input of the link defines or needs.
    Symbol(String),
    Input(Node),
    /// A source of the project.
    Source(PathBuf),
    Function(Node, Arc<str>, Tab),
    Variable(FileId, String),
}

/// Its name, what it is, and the way there.
type Candidate = (String, String, Destination);

impl Workbench {
    pub fn prepare_destinations(&mut self) {
        self.files.index_all();
    }

    /// Those whose own name is the first word come first, then those whose name starts so.
    pub fn destinations(&self, text: &str) -> Vec<Candidate> {
        let words = Words::new(text);
        let first = text
            .split_whitespace()
            .find(|word| !word.starts_with("sm_"));
        let wanted = first.unwrap_or_default().to_ascii_lowercase();
        let mut found = self.in_the_link(&words);
        found.extend(self.among_the_files(&words));
        let unlinked = self
            .files
            .list()
            .iter()
            .filter(|file| !file.is_enabled() || self.functions.all().is_empty());
        for file in unlinked {
            // With one file open, its name would only take room from the others.
            let label = if self.files.list().len() > 1 {
                format!(", {}", file.name())
            } else {
                String::new()
            };
            let query = Query {
                words: &words,
                wanted: &wanted,
                gpu: self.session.set().arch,
            };
            found.extend(
                self.files
                    .indexed(file.id)
                    .into_iter()
                    .flat_map(|indexed| in_file(file.id, &label, indexed, query)),
            );
        }
        found.sort_by_cached_key(|(readable, ..)| distance(&name::family(readable), &wanted));
        found.truncate(MOST);
        found
    }

    fn in_the_link(&self, words: &Words) -> Vec<Candidate> {
        let (mut found, mut seen) = (Vec::new(), HashSet::new());
        let mut offer = |symbol: &str, what: &str, destination: fn(String) -> Destination| {
            let name = Name::new(symbol.into());
            if seen.insert(symbol.to_owned()) && words.are_in(&name) {
                found.push((
                    name.readable().to_owned(),
                    what.to_owned(),
                    destination(symbol.to_owned()),
                ));
            }
        };
        for function in self.functions.all() {
            offer(
                &function.name,
                if function.kernel {
                    "kernel"
                } else {
                    "function"
                },
                Destination::Linked,
            );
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
        let (mut found, mut seen) = (Vec::new(), HashSet::new());
        let mut offer = |path: &PathBuf, what: &str, destination: Destination| {
            if found.len() < MOST && words.are_in_text(&path.to_string_lossy().to_ascii_lowercase())
            {
                let shown = project::shortest(path).display().to_string();
                found.extend(
                    seen.insert(shown.clone())
                        .then(|| (shown, what.to_owned(), destination)),
                );
            }
        };
        for file in self.files.list() {
            let what = file
                .catalog()
                .map_or("file".to_owned(), |catalog| catalog.kind.to_string());
            offer(&file.path, &what, Destination::Input(Node::whole(file.id)));
            for header in self.link().headers_of(&file.path) {
                offer(
                    header,
                    "header",
                    Destination::Input(Node {
                        file: file.id,
                        part: Part::Header(header.clone()),
                    }),
                );
            }
        }
        for unit in self
            .project
            .iter()
            .flat_map(|open| &open.project().steps.units)
        {
            offer(
                &unit.source,
                "source to compile",
                Destination::Source(unit.source.clone()),
            );
        }
        found
    }

    pub fn go_to(&mut self, destination: Destination) {
        match destination {
            Destination::Linked(function) => {
                self.functions.choose(function);
                let shows_code = matches!(
                    self.viewer.link_tab(),
                    Tab::Source | Tab::Ptx | Tab::Sass | Tab::Analysis
                );
                self.call_up(if shows_code {
                    self.viewer.link_tab()
                } else {
                    Tab::Sass
                });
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
                self.viewer
                    .sheet_mut()
                    .into_iter()
                    .for_each(|sheet| sheet.set_filter(&name));
            }
        }
    }
}

fn distance(family: &str, wanted: &str) -> u8 {
    let own = family
        .rsplit([':', '/', '\\'])
        .next()
        .unwrap_or_default()
        .to_ascii_lowercase();
    match own.find(wanted) {
        _ if own == wanted => 0,
        Some(0) => 1,
        Some(_) => 2,
        None => 3,
    }
}

#[derive(Clone, Copy)]
struct Query<'a> {
    words: &'a Words,
    /// The first of them, in lower case.
    wanted: &'a str,
    gpu: Option<Arch>,
}

/// Each name once: a function in the machine code for the chosen GPU, or else in the newest.
fn in_file(file: FileId, label: &str, indexed: &Indexed, query: Query) -> Vec<Candidate> {
    let Query { words, wanted, gpu } = query;
    let (index, entries) = (&indexed.index, &indexed.file.entries);
    let merit = |entry: u32| {
        let kind = entries[entry as usize].kind;
        let arch = entries[entry as usize].arch;
        (
            kind == CodeKind::Sass,
            gpu.is_some_and(|gpu| arch.sass_runs_on(gpu)),
            arch,
        )
    };
    // For each name, its entry and whether it is a kernel. A variable is neither.
    let mut homes: Vec<Option<(u32, Option<bool>)>> = vec![None; index.names.len()];
    let functions = index
        .rows
        .iter()
        .map(|row| (row.name, row.entry, Some(row.kernel)));
    let variables = index
        .data
        .iter()
        .filter(|row| row.linkage.is_some())
        .map(|row| (row.name, row.entry, None));
    for (name, entry, is_kernel) in functions
        .chain(variables)
        .filter(|&(_, entry, _)| words.allow(merit(entry).2))
    {
        let home = &mut homes[name as usize];
        if home.is_none_or(|(known, _)| merit(known) < merit(entry)) {
            *home = Some((entry, is_kernel));
        }
    }
    let housed = index
        .names
        .iter()
        .zip(homes)
        .filter_map(|(name, home)| Some((name, home?)));
    let mut matching = Vec::from_iter(housed.filter(|(name, _)| words.are_in(name)));
    matching.sort_by_cached_key(|(name, _)| distance(name.family(), wanted));
    let describe = |(name, (entry, is_kernel)): (&Arc<Name>, (u32, Option<bool>))| {
        let (readable, (is_sass, _, arch)) = (name.readable().to_owned(), merit(entry));
        let node = Node {
            file,
            part: Part::Entry(entry as usize),
        };
        let function = Destination::Function(
            node,
            Arc::clone(&name.mangled),
            if is_sass { Tab::Sass } else { Tab::Ptx },
        );
        match is_kernel {
            Some(true) => (readable, format!("kernel, {arch}{label}"), function),
            Some(false) => (readable, format!("function, {arch}{label}"), function),
            None => (
                readable,
                format!("variable{label}"),
                Destination::Variable(file, name.mangled.to_string()),
            ),
        }
    };
    matching.into_iter().take(MOST).map(describe).collect()
}
