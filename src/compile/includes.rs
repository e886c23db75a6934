//! Finding the user's headers that a source includes. NVRTC has no option to list them.
//!
//! Conditions are not evaluated, so this may find more than the compiler reads, but not less.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use encoding_rs::{Encoding, UTF_8};
use regex::Regex;

use crate::model::{Options, text};
use crate::store::{self, Stamp};

/// `#include "x"`, `#include <x>`, `__has_include("x")`, and `#include MACRO` with no name.
static INCLUDE: LazyLock<Regex> = LazyLock::new(|| {
    let opening = r"(?:#[ \t]*include(?:_next)?|__has_include[ \t]*\()(?:[ \t]|\\\r?\n|/\*.*?\*/)*";
    let name = r#"(?:"(?<quoted>[^"\n]+)"|<(?<angled>[^>\n]+)>|[A-Z_a-z])"#;
    Regex::new(&format!("{opening}{name}")).expect("the pattern is valid")
});

/// A macro that stands for a header's name, in a file or on the command line.
static NAMING_MACRO: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?m)^(?:[ \t]*#[ \t]*define[ \t]+\w+[ \t]+|\w+=)["<]([^">\n]+)[">]"#;
    Regex::new(pattern).expect("the pattern is valid")
});

#[derive(Default)]
pub(super) struct Includes {
    pub headers: Vec<Header>,
    /// Every path that was tried, found or not.
    pub stamps: Vec<(PathBuf, Stamp)>,
    /// Whether some include takes its name from a macro, which only the compiler can follow.
    pub has_computed_name: bool,
}

pub(super) struct Header {
    pub path: PathBuf,
    /// Each way in which an `#include` names it.
    pub spellings: Vec<String>,
    pub text: String,
    /// NVRTC rejects a byte order mark and a closing NUL, and takes only paths in UTF-8.
    pub is_odd: bool,
    pub is_utf_16: bool,
}

pub(super) fn scan(source: &Path, source_text: &str, options: &Options) -> Includes {
    let mut scanner = Scanner {
        folders: options.include_folders().collect(),
        found: Includes::default(),
        identities: HashMap::new(),
        tried: HashSet::new(),
        macro_names: options
            .values("define")
            .iter()
            .flat_map(|d| macro_names(d))
            .collect(),
    };
    scanner.read_includes(source, source_text);
    let mut next = 0;
    while let Some(header) = scanner.found.headers.get(next) {
        let (path, text) = (header.path.clone(), header.text.clone());
        scanner.read_includes(&path, &text);
        next += 1;
    }
    scanner.found
}

struct Scanner<'a> {
    folders: Vec<&'a Path>,
    found: Includes,
    /// Each header's index by its real path, so that `a/../b.h` and `b.h` are one.
    identities: HashMap<PathBuf, usize>,
    tried: HashSet<PathBuf>,
    macro_names: Vec<String>,
}

impl Scanner<'_> {
    fn read_includes(&mut self, includer: &Path, text: &str) {
        self.macro_names.extend(macro_names(text));
        let beside = includer.parent();
        for include in INCLUDE.captures_iter(text) {
            if let Some(name) = include.name("quoted") {
                self.resolve(name.as_str(), beside);
            } else if let Some(name) = include.name("angled") {
                self.resolve(name.as_str(), None);
            } else {
                self.found.has_computed_name = true;
                for name in self.macro_names.clone() {
                    self.resolve(&name, beside);
                }
            }
        }
    }

    fn resolve(&mut self, name: &str, beside: Option<&Path>) {
        let folders = beside.into_iter().chain(self.folders.clone());
        for folder in folders {
            let path = folder.join(name);
            if self.tried.insert(path.clone()) {
                self.found.stamps.push((path.clone(), Stamp::of(&path)));
            }
            if path.is_file() {
                return self.add(path, name);
            }
        }
    }

    fn add(&mut self, path: PathBuf, spelling: &str) {
        let identity = path.canonicalize().unwrap_or_else(|_| path.clone());
        if let Some(&index) = self.identities.get(&identity) {
            let spellings = &mut self.found.headers[index].spellings;
            if spellings.iter().all(|known| known != spelling) {
                spellings.push(spelling.to_owned());
            }
            return;
        }
        // The compiler will say so if the header cannot be read.
        let bytes = store::read_bytes(&path).unwrap_or_default();
        self.identities.insert(identity, self.found.headers.len());
        let (text, marked_as) = (text::decode(&bytes), Encoding::for_bom(&bytes));
        self.found.headers.push(Header {
            is_odd: marked_as.is_some() || bytes.ends_with(&[0]) || path.to_str().is_none(),
            is_utf_16: marked_as.is_some_and(|(encoding, _)| encoding != UTF_8),
            path,
            spellings: vec![spelling.to_owned()],
            text,
        });
    }
}

fn macro_names(text: &str) -> Vec<String> {
    let names = NAMING_MACRO.captures_iter(text);
    names.map(|captures| captures[1].to_owned()).collect()
}
