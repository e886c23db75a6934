//! Which file of the crate uses an item of which other.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use regex::Regex;

/// By the module's path, such as `link::plan`.
pub struct Sources(BTreeMap<String, Source>);

struct Source {
    /// Without comments and tests.
    code: String,
    /// The full path behind each name that `use` brings in.
    uses: BTreeMap<String, Vec<String>>,
    /// The paths in the rest of its code.
    mentions: Vec<Vec<String>>,
}

impl Sources {
    pub fn read() -> Self {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
        let ignored =
            Regex::new(r"(?m)^\s*//.*|pub\(in [^)]*\)|#\[cfg\(test\)\]\nmod tests(?s:.*)").unwrap();
        let import = Regex::new(r"(?m)^\s*(?:pub\S* )?\s*use ([^;]*);").unwrap();
        let path = Regex::new(r"\b[a-z_]\w*(?:::\w+)+").unwrap();
        let mut sources = BTreeMap::new();
        for file in walkdir::WalkDir::new(&root).min_depth(2) {
            let file = file.unwrap().into_path();
            let name = file.strip_prefix(&root).unwrap().to_str().unwrap();
            let Some(name) = name.strip_suffix(".rs") else {
                continue;
            };
            let text = std::fs::read_to_string(&file).unwrap();
            let code = ignored.replace_all(&text, "").into_owned();
            let trees = import
                .captures_iter(&code)
                .flat_map(|found| expand(&found[1]));
            let rest = import.replace_all(&code, "");
            let source = Source {
                uses: trees.collect(),
                mentions: path
                    .find_iter(&rest)
                    .map(|found| segments(found.as_str()))
                    .collect(),
                code: code.clone(),
            };
            sources.insert(name.trim_end_matches("/mod").replace('/', "::"), source);
        }
        Self(sources)
    }

    pub fn code(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0
            .iter()
            .map(|(module, source)| (module.as_str(), source.code.as_str()))
    }

    /// A re-export is followed to the file that defines the item, and is itself no use of it.
    pub fn imports(&self) -> BTreeSet<(&str, &str)> {
        let mut imports = BTreeSet::new();
        let declaration = Regex::new(r"(pub\S* use|\bmod) ").unwrap();
        for (module, source) in &self.0 {
            let statements = source.code.split_inclusive(';');
            let body =
                String::from_iter(statements.filter(|statement| !declaration.is_match(statement)));
            let words = BTreeSet::from_iter(
                body.split(|letter: char| !letter.is_alphanumeric() && letter != '_'),
            );
            let used = source
                .uses
                .iter()
                .filter(|(name, _)| words.contains(name.as_str()));
            for path in used.map(|(_, path)| path).chain(&source.mentions) {
                let home = self.home(module, path).filter(|home| home != module);
                imports.extend(home.map(|home| (module.as_str(), home)));
            }
        }
        imports
    }

    /// The file that defines what `path` names in `module`. `None` for a module or another crate.
    fn home(&self, module: &str, path: &[String]) -> Option<&str> {
        let (first, rest) = path.split_first()?;
        let child = [module, first].join("::");
        let child = child.trim_start_matches("::");
        let onward = match first.as_str() {
            "crate" => "",
            "self" => module,
            "super" => module.rsplit_once("::").map_or("", |(parent, _)| parent),
            _ if self.0.contains_key(child) => child,
            _ => {
                let (name, source) = self.0.get_key_value(module)?;
                return match source.uses.get(first) {
                    Some(full) if full[0] == *first => None,
                    Some(full) => self.home(module, &[full, rest].concat()),
                    None => Some(name),
                };
            }
        };
        self.home(onward, rest)
    }
}

fn segments(path: &str) -> Vec<String> {
    let parts = path.split("::").map(|part| part.trim().to_owned());
    parts.filter(|part| part != "self").collect()
}

/// Each name that `a::{b, c::d as e}` brings in, with its path.
fn expand(tree: &str) -> Vec<(String, Vec<String>)> {
    let (mut prefixes, mut current, mut found) = (vec![String::new()], String::new(), Vec::new());
    for letter in tree.chars().chain([',']) {
        if !"{},".contains(letter) {
            current.push(letter);
            continue;
        }
        let word = std::mem::take(&mut current);
        let full = format!("{}{}", prefixes.last().unwrap(), word.trim());
        if letter == '{' {
            prefixes.push(full);
        } else if !word.trim().is_empty() {
            let (path, alias) = full.split_once(" as ").unwrap_or((&full, ""));
            let path = segments(path);
            let name = if alias.is_empty() {
                path.last().unwrap()
            } else {
                alias
            };
            found.push((name.to_owned(), path));
        }
        if letter == '}' {
            prefixes.pop();
        }
    }
    found
}
