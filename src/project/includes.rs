//! Finds the user's headers that a source may include, before any compiler has run.
//!
//! Conditions are not evaluated and macros are only guessed, so no cached result relies on this.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::LazyLock;

use encoding_rs::{Encoding, UTF_8};
use regex::Regex;

use super::CompileCommand;
use crate::model::text;
use crate::platform::RealPath;
use crate::store::{self, FileStamp};

/// Matches a backslash at the end of a line, which joins it to the next.
static LINE_SPLICE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\\[ \t]*\r?\n").expect("the pattern is valid"));

/// Matches `#include "x"`, `#include <x>`, `__has_include("x")`, and `#include MACRO` (no name).
static INCLUDE: LazyLock<Regex> = LazyLock::new(|| {
    let gap = r"[ \t\x0B\x0C]|/\*[^*]*\*+(?:[^/*][^*]*\*+)*/";
    let directive = format!("(?:#|%:)(?:{gap})*(?:include|import)|__has_include");
    let opening = format!(r"(?:{directive})(?<next>_next)?(?:{gap}|\()*");
    let name = r#"(?:"(?<quoted>[^"\n]+)"|<(?<angled>[^>\n]+)>|[A-Z_a-z])"#;
    Regex::new(&format!("{opening}{name}")).expect("the pattern is valid")
});

/// Matches a directive that can use `__has_include`, with the parameters of a macro that it
/// defines.
static CONDITION: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r"(?:#|%:)\s*(?:if|elif|define\s+(?<macro>\w+)(?<parameters>\(.*?\))?)(?<body>.*)";
    Regex::new(pattern).expect("the pattern is valid")
});

/// Matches `__has_include`, or a library's alias such as `_CCCL_HAS_INCLUDE`, with its argument.
static HEADER_TEST: LazyLock<Regex> = LazyLock::new(|| {
    let argument = r#"(?<open>\s*\(\s*(?:"(?<quoted>[^"]+)"|<(?<angled>[^>]+)>)?)?"#;
    Regex::new(&format!(r"(?-u:\b_\w*(?i:has_include)\w*){argument}"))
        .expect("the pattern is valid")
});

/// Matches a macro that is defined as a header's name, in a file or on the command line.
static NAMING_MACRO: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?m)^(?:[ \t]*#[ \t]*define[ \t]+\w+[ \t]+|(?:-D)?\w+=)["<]([^">\n]+)[">]"#;
    Regex::new(pattern).expect("the pattern is valid")
});

/// The host preprocessor also searches the folders in these environment variables.
const SEARCH_VARIABLES: [&str; 2] = ["CPATH", "CPLUS_INCLUDE_PATH"];

#[derive(Default)]
pub(crate) struct IncludeScan {
    /// The user's own headers.
    pub headers: Vec<UserHeader>,
    /// Every path that was tried, found or not.
    pub stamps: Vec<(PathBuf, FileStamp)>,
    /// Whether some include is not in `headers`, or takes its name from a macro.
    pub is_partial: bool,
}

pub(crate) struct UserHeader {
    pub path: PathBuf,
    /// The names by which `#include` directives refer to the header.
    pub spellings: Vec<String>,
    pub text: String,
    /// Whether NVRTC must get the header from memory. It rejects a byte order mark and a trailing
    /// NUL, does not end a line at a bare carriage return, and takes only UTF-8 paths.
    pub needs_copy: bool,
    pub is_utf_16: bool,
    /// Whether the header exists only in memory.
    pub is_given: bool,
}

impl UserHeader {
    fn add_spelling(&mut self, spelling: &str) {
        if self.spellings.iter().all(|known| known != spelling) {
            self.spellings.push(spelling.to_owned());
        }
    }
}

pub(crate) enum IncludeDirective {
    Quoted(String),
    Angled(String),
    /// An `#include_next`, which resumes the search after its own folder and so may match in any.
    Next(String),
    Computed,
}

/// The directives of the headers read so far, shared by a search through many sources.
pub(super) type DirectiveCache = HashMap<PathBuf, Rc<[IncludeDirective]>>;

/// Returns whether a folder holds a toolkit's or a package's headers, which nobody edits.
pub(crate) fn is_installed(folder: &Path, source: &Path) -> bool {
    let mut ancestors = folder.ancestors();
    let package =
        ancestors.find(|up| up.ends_with("site-packages") || up.ends_with("dist-packages"));
    let is_toolkit = |above: &Path| {
        above.join("crt/host_config.h").is_file() || above.join("cuda_fp16.h").is_file()
    };
    package.is_some_and(|package| !source.starts_with(package))
        || folder.starts_with("/usr/include")
        || is_toolkit(folder)
        || (folder.ends_with("cccl") && folder.parent().is_some_and(is_toolkit))
}

pub(crate) fn directives(text: &str) -> Rc<[IncludeDirective]> {
    let text = LINE_SPLICE.replace_all(text, "");
    let found = INCLUDE.captures_iter(&text).map(|found| {
        let quoted = found.name("quoted");
        let name = quoted.or(found.name("angled"));
        match name.map(|name| name.as_str().to_owned()) {
            None => IncludeDirective::Computed,
            Some(name) if found.name("next").is_some() => IncludeDirective::Next(name),
            Some(name) if quoted.is_some() => IncludeDirective::Quoted(name),
            Some(name) => IncludeDirective::Angled(name),
        }
    });
    found.collect()
}

/// Returns the names that `text` gives to `__has_include`, or `None` if a macro builds one.
pub(crate) fn tested_names(text: &str) -> Option<Vec<String>> {
    let mut names = Vec::new();
    if !text.contains("has_include") && !text.contains("HAS_INCLUDE") {
        return Some(names);
    }
    let text = LINE_SPLICE.replace_all(text, "");
    for line in text.lines().filter_map(|line| CONDITION.captures(line)) {
        let defined = line.name("macro").map(|name| name.as_str());
        let parameters = line.name("parameters").map(|list| list.as_str());
        let body = line["body"].trim();
        // The definition of an alias is skipped, because `HEADER_TEST` matches the alias's uses.
        let passes_on = parameters.is_some_and(|list| body == format!("__has_include{list}"));
        if passes_on && defined.is_some_and(|name| HEADER_TEST.is_match(name)) {
            continue;
        }
        for test in HEADER_TEST.captures_iter(body) {
            let before = body[..test.get(0)?.start()].trim_end_matches([' ', '(']);
            if before.ends_with("defined") || (defined.is_none() && test.name("open").is_none()) {
                continue;
            }
            // A macro can put its arguments into the name, and can be used in any folder.
            let quoted = test.name("quoted").filter(|_| defined.is_none());
            let angled = test.name("angled").filter(|_| parameters.is_none());
            names.push(quoted.or(angled)?.as_str().to_owned());
        }
    }
    Some(names)
}

fn macro_names(text: &str) -> Vec<String> {
    let names = NAMING_MACRO.captures_iter(text);
    names.map(|captures| captures[1].to_owned()).collect()
}

/// A command's include folders, each with whether it holds installed headers.
struct SearchPath(Vec<(PathBuf, bool)>);

impl SearchPath {
    fn of(command: &CompileCommand, source: &Path) -> Self {
        let mut folders = command.include_folders();
        for list in SEARCH_VARIABLES.iter().filter_map(std::env::var_os) {
            folders.extend(std::env::split_paths(&list));
        }
        let source = super::build::normalize_path(source);
        let folders = folders.into_iter().map(|folder| {
            // Only a build's nvcc is sure to report the headers that are not followed here.
            let is_installed = command.is_from_build() && is_installed(&folder, &source);
            (folder, is_installed)
        });
        Self(folders.collect())
    }

    /// Returns the user's headers that `directive` may resolve to. Calls `try_path` with each path.
    fn resolve(
        &self,
        directive: &IncludeDirective,
        beside: &Path,
        try_path: &mut dyn FnMut(&Path),
    ) -> Vec<PathBuf> {
        let (name, beside) = match directive {
            IncludeDirective::Quoted(name) => (name, Some((beside, false))),
            IncludeDirective::Angled(name) | IncludeDirective::Next(name) => (name, None),
            IncludeDirective::Computed => return Vec::new(),
        };
        let folders = self.0.iter().map(|(path, installed)| (&**path, *installed));
        let mut found = Vec::new();
        for (folder, is_installed) in beside.into_iter().chain(folders) {
            let path = folder.join(name);
            if !is_installed {
                try_path(&path);
            }
            if path.is_file() {
                found.extend((!is_installed).then_some(path));
                if !matches!(directive, IncludeDirective::Next(_)) {
                    break;
                }
            }
        }
        found
    }
}

/// Returns the `-include` files as quoted includes, since the working directory is searched first.
fn pre_includes(command: &CompileCommand) -> Rc<[IncludeDirective]> {
    let names = command.pre_includes.iter().cloned();
    names.map(IncludeDirective::Quoted).collect()
}

/// Returns whether `source` may include the header with this real path.
pub(super) fn reaches(
    source: &Path,
    text: &str,
    command: &CompileCommand,
    header: &Path,
    known: &mut DirectiveCache,
) -> bool {
    let search = SearchPath::of(command, source);
    let mut seen = HashSet::new();
    let mut pending = vec![
        (command.directory.clone(), pre_includes(command)),
        (source.with_file_name(""), directives(text)),
    ];
    while let Some((beside, own)) = pending.pop() {
        let resolve = |directive| search.resolve(directive, &beside, &mut |_| {});
        for path in own.iter().flat_map(resolve) {
            let Ok(real) = path.real_path() else {
                continue;
            };
            if real == header {
                return true;
            }
            if seen.insert(real.clone()) {
                let read = || directives(&store::read_text(&path).unwrap_or_default());
                let nested = known.entry(real).or_insert_with(read);
                pending.push((path.with_file_name(""), Rc::clone(nested)));
            }
        }
    }
    false
}

/// Finds the user's headers of `source`. The texts in `held` replace those files on disk.
pub(crate) fn scan(
    source: &Path,
    text: &str,
    command: &CompileCommand,
    held: &[(PathBuf, String)],
) -> IncludeScan {
    let defined = command.options.values("define").iter();
    let definitions = defined.chain(&command.passed_on);
    let mut scanner = Scanner {
        search: SearchPath::of(command, source),
        held,
        found: IncludeScan::default(),
        identities: HashMap::new(),
        tried: HashSet::new(),
        macro_names: definitions.flat_map(|text| macro_names(text)).collect(),
    };
    for (name, text) in &command.given_headers {
        scanner.found.headers.push(UserHeader {
            path: name.into(),
            spellings: vec![name.clone()],
            text: text.clone(),
            needs_copy: true,
            is_utf_16: false,
            is_given: true,
        });
    }
    for directive in pre_includes(command).iter() {
        scanner.follow(directive, &command.directory);
    }
    scanner.read_includes(source, text);
    let mut next = 0;
    while let Some(header) = scanner.found.headers.get(next) {
        scanner.read_includes(&header.path.clone(), &header.text.clone());
        next += 1;
    }
    scanner.found
}

struct Scanner<'a> {
    search: SearchPath,
    held: &'a [(PathBuf, String)],
    found: IncludeScan,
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

    fn follow(&mut self, directive: &IncludeDirective, beside: &Path) {
        let (IncludeDirective::Quoted(name)
        | IncludeDirective::Angled(name)
        | IncludeDirective::Next(name)) = directive
        else {
            self.found.is_partial = true;
            for name in self.macro_names.clone() {
                self.follow(&IncludeDirective::Quoted(name), beside);
            }
            return;
        };
        for header in self.found.headers.iter_mut().take_while(|it| it.is_given) {
            if header.path == Path::new(name) || header.path == beside.join(name) {
                return header.add_spelling(name);
            }
        }
        let found = self.search.resolve(directive, beside, &mut |path| {
            if self.tried.insert(path.to_owned()) {
                self.found
                    .stamps
                    .push((path.to_owned(), FileStamp::of(path)));
            }
        });
        self.found.is_partial |= found.is_empty();
        for path in found {
            self.add(path, name);
        }
    }

    fn add(&mut self, path: PathBuf, spelling: &str) {
        let identity = path.real_path().unwrap_or_else(|_| path.clone());
        if let Some(&index) = self.identities.get(&identity) {
            return self.found.headers[index].add_spelling(spelling);
        }
        // The compiler will report a header that cannot be read.
        let bytes = store::read_bytes(&path).unwrap_or_default();
        self.identities.insert(identity, self.found.headers.len());
        let text = text::decode(&bytes);
        let marked_as = Encoding::for_bom(&bytes);
        let mut held = self.held.iter();
        let held = held.find(|(other, held)| *other == path && *held != text);
        self.found.headers.push(UserHeader {
            needs_copy: held.is_some()
                || marked_as.is_some()
                || bytes.ends_with(&[0])
                || text::has_bare_carriage_return(&bytes)
                || path.to_str().is_none(),
            is_given: false,
            is_utf_16: marked_as.is_some_and(|(encoding, _)| encoding != UTF_8),
            path,
            spellings: vec![spelling.to_owned()],
            text: held.map_or(text, |(_, held)| held.clone()),
        });
    }
}
