//! Finding the headers that a source may include, and every path at which one is looked for.
//!
//! A compiler says what it read, but not where it looked in vain, and nothing once it has failed.
//! Conditions are not evaluated, so this may find more than the compiler reads.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::LazyLock;

use encoding_rs::{Encoding, UTF_8};
use regex::Regex;

use super::CompileCommand;
use crate::model::text;
use crate::platform::RealPath;
use crate::store::{self, Stamp};

/// `#include "x"`, `#include <x>`, `__has_include("x")`, and `#include MACRO` with no name.
static INCLUDE: LazyLock<Regex> = LazyLock::new(|| {
    let directive = r"(?:#|%:)[ \t]*(?:include|import)|__has_include";
    let opening = format!(r"(?:{directive})(?<next>_next)?(?:[ \t(]|\\\r?\n|/\*.*?\*/)*");
    let name = r#"(?:"(?<quoted>[^"\n]+)"|<(?<angled>[^>\n]+)>|[A-Z_a-z])"#;
    Regex::new(&format!("{opening}{name}")).expect("the pattern is valid")
});

/// A macro that stands for a header's name, in a file or on the command line.
static NAMING_MACRO: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?m)^(?:[ \t]*#[ \t]*define[ \t]+\w+[ \t]+|(?:-D)?\w+=)["<]([^">\n]+)[">]"#;
    Regex::new(pattern).expect("the pattern is valid")
});

/// The host's preprocessor also looks in the folders that these list.
const SEARCH_VARIABLES: [&str; 2] = ["CPATH", "CPLUS_INCLUDE_PATH"];

#[derive(Default)]
pub(crate) struct Includes {
    /// The user's own.
    pub headers: Vec<Header>,
    /// Every path that was tried, found or not.
    pub stamps: Vec<(PathBuf, Stamp)>,
    /// Whether some include takes its name from a macro, which only the compiler can follow.
    pub has_computed_name: bool,
}

pub(crate) struct Header {
    pub path: PathBuf,
    /// Each way in which an `#include` names it.
    pub spellings: Vec<String>,
    pub text: String,
    /// NVRTC rejects a byte order mark and a closing NUL, and takes only paths in UTF-8.
    pub is_odd: bool,
    pub is_utf_16: bool,
    /// Whether it exists only in memory.
    pub is_given: bool,
}

impl Header {
    fn add_spelling(&mut self, spelling: &str) {
        if self.spellings.iter().all(|known| known != spelling) {
            self.spellings.push(spelling.to_owned());
        }
    }
}

enum Directive {
    Quoted(String),
    Angled(String),
    /// Goes on from where its own file was found, so any folder may serve it.
    Next(String),
    Computed,
}

/// The directives of the headers seen so far, for a search through many sources.
#[derive(Default)]
pub(super) struct Known(HashMap<PathBuf, Rc<[Directive]>>);

/// Whether a folder holds a toolkit's or a package's headers, which nobody edits.
pub(crate) fn is_installed(folder: &Path, source: &Path) -> bool {
    let package = folder
        .ancestors()
        .find(|above| above.ends_with("site-packages") || above.ends_with("dist-packages"));
    let is_toolkits = |above: &Path| {
        above.join("crt/host_config.h").is_file() || above.join("cuda_fp16.h").is_file()
    };
    package.is_some_and(|package| !source.starts_with(package))
        || folder.starts_with("/usr/include")
        || is_toolkits(folder)
        || (folder.ends_with("cccl") && folder.parent().is_some_and(is_toolkits))
}

fn directives(text: &str) -> Rc<[Directive]> {
    let found = INCLUDE.captures_iter(text).map(|found| {
        let (quoted, angled) = (found.name("quoted"), found.name("angled"));
        match quoted.or(angled).map(|name| name.as_str().to_owned()) {
            None => Directive::Computed,
            Some(name) if found.name("next").is_some() => Directive::Next(name),
            Some(name) if quoted.is_some() => Directive::Quoted(name),
            Some(name) => Directive::Angled(name),
        }
    });
    found.collect()
}

fn macro_names(text: &str) -> Vec<String> {
    let names = NAMING_MACRO.captures_iter(text);
    names.map(|captures| captures[1].to_owned()).collect()
}

/// Where a command looks for headers, each folder with whether it is an installed one.
struct SearchPath(Vec<(PathBuf, bool)>);

impl SearchPath {
    fn of(command: &CompileCommand, source: &Path) -> Self {
        let lists = SEARCH_VARIABLES.iter().filter_map(std::env::var_os);
        let listed = lists.flat_map(|list| Vec::from_iter(std::env::split_paths(&list)));
        let folders = command.include_folders().into_iter().chain(listed);
        let source = super::build::tidy(source);
        Self(Vec::from_iter(folders.map(|folder| {
            // Only a build's nvcc is sure to report the headers that are not followed here.
            let is_installed = command.is_from_build() && is_installed(&folder, &source);
            (folder, is_installed)
        })))
    }

    /// The user's headers that `directive` may lead to. `try_path` hears of each place.
    fn resolve(
        &self,
        directive: &Directive,
        beside: &Path,
        try_path: &mut dyn FnMut(&Path),
    ) -> Vec<PathBuf> {
        let (name, beside) = match directive {
            Directive::Quoted(name) => (name, Some((beside, false))),
            Directive::Angled(name) | Directive::Next(name) => (name, None),
            Directive::Computed => return Vec::new(),
        };
        let folders = self
            .0
            .iter()
            .map(|(folder, is_installed)| (folder.as_path(), *is_installed));
        let mut found = Vec::new();
        for (folder, is_installed) in beside.into_iter().chain(folders) {
            let path = folder.join(name);
            if !is_installed {
                try_path(&path);
            }
            if path.is_file() {
                found.extend((!is_installed).then_some(path));
                if !matches!(directive, Directive::Next(_)) {
                    break;
                }
            }
        }
        found
    }
}

/// The files that `-include` names are looked for in the command's own folder first.
fn pre_includes(command: &CompileCommand) -> Rc<[Directive]> {
    command
        .pre_includes
        .iter()
        .cloned()
        .map(Directive::Quoted)
        .collect()
}

/// Whether `source` may include the header with this real path.
pub(super) fn reaches(
    source: &Path,
    text: &str,
    command: &CompileCommand,
    header: &Path,
    known: &mut Known,
) -> bool {
    let (search, mut seen) = (SearchPath::of(command, source), HashSet::new());
    let mut pending = vec![
        (command.directory.clone(), pre_includes(command)),
        (source.with_file_name(""), directives(text)),
    ];
    while let Some((beside, own)) = pending.pop() {
        for path in own
            .iter()
            .flat_map(|directive| search.resolve(directive, &beside, &mut |_| {}))
        {
            let Some(real) = path
                .real_path()
                .ok()
                .filter(|real| seen.insert(real.clone()))
            else {
                continue;
            };
            if real == header {
                return true;
            }
            let read = || directives(&store::read_text(&path).unwrap_or_default());
            pending.push((
                path.with_file_name(""),
                Rc::clone(known.0.entry(real).or_insert_with(read)),
            ));
        }
    }
    false
}

/// `held` is the text to take for some headers, in place of what is on disk.
pub(crate) fn scan(
    source: &Path,
    text: &str,
    command: &CompileCommand,
    held: &[(PathBuf, String)],
) -> Includes {
    let definitions = command
        .options
        .values("define")
        .iter()
        .chain(&command.passed_on);
    let mut scanner = Scanner {
        search: SearchPath::of(command, source),
        held,
        found: Includes::default(),
        identities: HashMap::new(),
        tried: HashSet::new(),
        macro_names: definitions
            .flat_map(|definition| macro_names(definition))
            .collect(),
    };
    scanner
        .found
        .headers
        .extend(command.given_headers.iter().map(|(name, text)| Header {
            path: name.into(),
            spellings: vec![name.clone()],
            text: text.clone(),
            is_odd: true,
            is_utf_16: false,
            is_given: true,
        }));
    for directive in pre_includes(command).iter() {
        scanner.follow(directive, &command.directory);
    }
    scanner.read_includes(source, text);
    let mut next = 0;
    while let Some(header) = scanner.found.headers.get(next) {
        let (path, text) = (header.path.clone(), header.text.clone());
        scanner.read_includes(&path, &text);
        next += 1;
    }
    scanner.found
}

struct Scanner<'a> {
    search: SearchPath,
    held: &'a [(PathBuf, String)],
    found: Includes,
    /// Each header's index by its real path, so that `a/../b.h` and `b.h` are one.
    identities: HashMap<PathBuf, usize>,
    tried: HashSet<PathBuf>,
    macro_names: Vec<String>,
}

impl Scanner<'_> {
    fn read_includes(&mut self, includer: &Path, text: &str) {
        self.macro_names.extend(macro_names(text));
        let beside = includer.parent().unwrap_or(includer);
        for directive in directives(text).iter() {
            self.follow(directive, beside);
        }
    }

    fn follow(&mut self, directive: &Directive, beside: &Path) {
        let (Directive::Quoted(name) | Directive::Angled(name) | Directive::Next(name)) = directive
        else {
            self.found.has_computed_name = true;
            for name in self.macro_names.clone() {
                self.follow(&Directive::Quoted(name), beside);
            }
            return;
        };
        let mut given = self
            .found
            .headers
            .iter_mut()
            .take_while(|header| header.is_given);
        if let Some(header) =
            given.find(|header| header.path == Path::new(name) || header.path == beside.join(name))
        {
            return header.add_spelling(name);
        }
        let found = self.search.resolve(directive, beside, &mut |path| {
            if self.tried.insert(path.to_owned()) {
                self.found.stamps.push((path.to_owned(), Stamp::of(path)));
            }
        });
        for path in found {
            self.add(path, name);
        }
    }

    fn add(&mut self, path: PathBuf, spelling: &str) {
        let identity = path.real_path().unwrap_or_else(|_| path.clone());
        if let Some(&index) = self.identities.get(&identity) {
            return self.found.headers[index].add_spelling(spelling);
        }
        // The compiler will say so if the header cannot be read.
        let bytes = store::read_bytes(&path).unwrap_or_default();
        self.identities.insert(identity, self.found.headers.len());
        let (text, marked_as) = (text::decode(&bytes), Encoding::for_bom(&bytes));
        let held = self
            .held
            .iter()
            .find(|(other, held)| *other == path && *held != text);
        self.found.headers.push(Header {
            is_odd: held.is_some()
                || marked_as.is_some()
                || bytes.ends_with(&[0])
                || path.to_str().is_none(),
            is_given: false,
            is_utf_16: marked_as.is_some_and(|(encoding, _)| encoding != UTF_8),
            path,
            spellings: vec![spelling.to_owned()],
            text: held.map_or(text, |(_, held)| held.clone()),
        });
    }
}
