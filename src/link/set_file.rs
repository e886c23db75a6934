//! Link sets as TOML files. `docs/link-sets.md` describes the format.
//!
//! A set may come from a stranger, so it can name no toolkit and pass no free-form compiler flag.

use std::ops::Range;
use std::path::{Path, PathBuf};

use toml_edit::{Array, Document, DocumentMut, InlineTable, Item, TableLike, Value};

use super::options::{COMPILER_OPTIONS, Setting, Takes};
use super::{Input, LinkSet, Options};
use crate::inspect::{self, SaveError};
use crate::model::{Backend, Code, Diagnostic, Location, text};

const VERSION: i64 = 1;
const LARGEST: u64 = 16 << 20;

/// A mistake, with where it is in the text.
struct Mistake(Option<Range<usize>>, String);

fn mistake<T>(span: Option<Range<usize>>, what: impl Into<String>) -> Result<T, Mistake> {
    Err(Mistake(span, what.into()))
}

/// By its name, or failing that by having the two keys that every set has.
pub(crate) fn is_set_file(path: &Path) -> bool {
    let has_keys = || {
        let small = path
            .metadata()
            .is_ok_and(|metadata| metadata.is_file() && metadata.len() < 64 << 10);
        let document = text::decode(&std::fs::read(small.then_some(path)?).ok()?)
            .parse::<DocumentMut>()
            .ok()?;
        Some(document.contains_key("version") && document.contains_key("inputs"))
    };
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
        || has_keys() == Some(true)
}

pub(crate) fn load(path: &Path) -> Result<LinkSet, Diagnostic> {
    let unreadable = |why: String| {
        Diagnostic::error(
            Code::UnreadableFile,
            format!("cannot read {}: {why}", path.display()),
        )
        .about(path)
    };
    if path
        .metadata()
        .is_ok_and(|metadata| !metadata.is_file() || metadata.len() > LARGEST)
    {
        return Err(unreadable(
            "it is no regular file of at most 16 MiB".to_owned(),
        ));
    }
    let text = text::decode(&std::fs::read(path).map_err(|error| unreadable(error.to_string()))?);
    parse(&text, &folder_of(path)).map_err(|Mistake(span, what)| {
        let at = text.floor_char_boundary(span.map_or(0, |span| span.start));
        let line_start = text[..at].rfind('\n').map_or(0, |end| end + 1);
        let mut diagnostic = Diagnostic::error(Code::InvalidLinkSet, what).about(path);
        let line = text[..at].matches('\n').count() + 1;
        diagnostic.location = Some(Location {
            path: path.to_owned(),
            line,
            column: Some(text[line_start..at].chars().count() + 1),
            text: text[line_start..].lines().next().map(str::to_owned),
        });
        diagnostic.help(format!("mend line {line} of {}", path.display()))
    })
}

/// Paths are relative to the file itself, not to a link to it.
fn folder_of(path: &Path) -> PathBuf {
    let target = path.is_symlink().then(|| path.canonicalize().ok());
    target
        .flatten()
        .as_deref()
        .unwrap_or(path)
        .with_file_name("")
}

fn parse(text: &str, base: &Path) -> Result<LinkSet, Mistake> {
    let document =
        Document::parse(text).map_err(|error| Mistake(error.span(), error.message().to_owned()))?;
    match document.get("version") {
        Some(item) if item.as_integer() == Some(VERSION) => {}
        Some(item) => {
            return mistake(
                item.span(),
                format!("this fatscope reads link sets of version {VERSION}"),
            );
        }
        None => {
            return mistake(
                None,
                format!("this is no link set: it has no `version = {VERSION}`"),
            );
        }
    }
    let mut set = LinkSet::default();
    for (key, item) in document.iter() {
        let wrong = |what: &str| Mistake(item.span(), format!("`{key}` takes {what}"));
        match key {
            "version" => {}
            "arch" => {
                set.arch = Some(
                    item.as_str()
                        .and_then(|name| name.parse().ok())
                        .ok_or_else(|| wrong("a name such as \"sm_90\""))?,
                )
            }
            "lto" => set.lto = Some(item.as_bool().ok_or_else(|| wrong("true or false"))?),
            "linker" => {
                let mut known = Backend::ALL.into_iter();
                let named = known.find(|backend| item.as_str() == Some(backend.slug()));
                set.backend = named.ok_or_else(|| wrong("\"nvjitlink\" or \"driver\""))?;
            }
            "inputs" => {
                let values = item
                    .as_array()
                    .ok_or_else(|| wrong("a list in [ ]"))?
                    .iter();
                set.inputs = values
                    .map(|value| parse_input(value, base))
                    .collect::<Result<_, _>>()?;
            }
            "options" => {
                let table = item.as_table_like().ok_or_else(|| wrong("a table"))?;
                set.options = parse_options(table, &[], Setting::all().collect(), base)?;
            }
            _ => {
                let span = document.key(key).and_then(toml_edit::Key::span);
                return mistake(
                    span,
                    format!(
                        "`{key}` is no key of a link set: those are version, arch, lto, linker, inputs and options"
                    ),
                );
            }
        }
    }
    Ok(set)
}

fn parse_input(value: &Value, base: &Path) -> Result<Input, Mistake> {
    let path = input_path(value).ok_or_else(|| {
        Mistake(
            value.span(),
            "an input is a path, or a table with a `path`".to_owned(),
        )
    })?;
    let mut input = Input::new(base.join(path));
    if let Some(table) = value.as_inline_table() {
        for (key, flag) in [
            ("enabled", &mut input.enabled),
            ("only-needed", &mut input.only_needed),
        ] {
            if let Some(value) = table.get(key) {
                *flag = value
                    .as_bool()
                    .ok_or_else(|| Mistake(value.span(), format!("`{key}` takes true or false")))?;
            }
        }
        input.options = parse_options(
            table,
            &["path", "enabled", "only-needed"],
            COMPILER_OPTIONS.iter().collect(),
            base,
        )?;
    }
    Ok(input)
}

fn input_path(value: &Value) -> Option<&str> {
    value
        .as_str()
        .or_else(|| value.as_inline_table()?.get("path")?.as_str())
}

fn parse_options(
    table: &dyn TableLike,
    skip: &[&str],
    known: Vec<&'static Setting>,
    base: &Path,
) -> Result<Options, Mistake> {
    let mut options = Options::default();
    for (key, item) in table.iter().filter(|(key, _)| !skip.contains(key)) {
        let Some(setting) = known.iter().find(|setting| setting.name == key) else {
            let names = skip
                .iter()
                .copied()
                .chain(known.iter().map(|setting| setting.name));
            let names = text::list(names, skip.len() + known.len());
            return mistake(
                table.key(key).and_then(toml_edit::Key::span),
                format!("`{key}` is no option here: those are {names}"),
            );
        };
        let values: Vec<&Value> = match (item.as_array(), setting.takes) {
            (Some(list), Takes::Words(_)) => list.iter().collect(),
            _ => item.as_value().into_iter().collect(),
        };
        let mut words = Vec::new();
        for value in values {
            let word = match (value, setting.takes) {
                (Value::Boolean(on), Takes::Nothing) => on.value().then(String::new),
                (_, Takes::Nothing) => {
                    return mistake(value.span(), format!("`{key}` takes true or false"));
                }
                (Value::String(word), _) if key == "include" => {
                    Some(base.join(word.value()).display().to_string())
                }
                (Value::String(word), _) => Some(word.value().clone()),
                (Value::Integer(number), _) => Some(number.value().to_string()),
                (Value::Boolean(on), _) => Some(on.value().to_string()),
                _ => return mistake(value.span(), format!("`{key}` takes a string or a number")),
            };
            words.extend(
                word.map(|word| setting.parse(&word))
                    .transpose()
                    .map_err(|why| Mistake(value.span(), why))?,
            );
        }
        options.set(setting.name, words);
    }
    Ok(options)
}

/// Edits the file in place, so that its comments and the spelling of what is unchanged stay.
pub(crate) fn save(set: &LinkSet, path: &Path) -> Result<(), SaveError> {
    let base = folder_of(path);
    let old_text = text::decode(&std::fs::read(path).unwrap_or_default());
    let old = match parse(&old_text, &base) {
        Ok(old) => old,
        Err(_) if old_text.trim().is_empty() => LinkSet::default(),
        Err(Mistake(_, what)) => {
            let source = std::io::Error::other(format!("what is in it would be lost ({what})"));
            return Err(SaveError::Io {
                path: path.to_owned(),
                source,
            });
        }
    };
    let mut document: DocumentMut = old_text.parse().unwrap_or_default();
    let root = document.as_table_mut();
    put(root, "version", Some(VERSION.into()));
    if set.arch != old.arch {
        put(root, "arch", set.arch.map(|arch| arch.to_string().into()));
    }
    put(root, "lto", set.lto.map(Value::from));
    if set.backend != old.backend {
        let is_named = set.backend != Backend::default();
        put(root, "linker", is_named.then(|| set.backend.slug().into()));
    }
    if set.inputs != old.inputs || !root.contains_key("inputs") {
        let list = input_list(set, root.get("inputs").and_then(Item::as_array), &base);
        put(root, "inputs", Some(list.into()));
    }
    if set.options != old.options
        && let Some(table) = root
            .entry("options")
            .or_insert_with(toml_edit::table)
            .as_table_like_mut()
    {
        put_options(table, &set.options, &old.options, &base);
    }
    inspect::save(path, document.to_string().as_bytes())
}

/// Keeps the comments around a value that is replaced.
fn put(table: &mut dyn TableLike, key: &str, value: Option<Value>) {
    match (table.get_mut(key).and_then(Item::as_value_mut), value) {
        (Some(old), Some(mut new)) => {
            *new.decor_mut() = old.decor().clone();
            *old = new;
        }
        (None, Some(new)) => drop(table.insert(key, new.into())),
        (_, None) => drop(table.remove(key)),
    }
}

fn put_options(table: &mut dyn TableLike, new: &Options, old: &Options, base: &Path) {
    for setting in
        Setting::all().filter(|setting| new.values(setting.name) != old.values(setting.name))
    {
        let words = new.values(setting.name);
        let word = |word: &String| {
            if setting.name == "include" {
                relative(Path::new(word), base)
            } else {
                word.clone()
            }
        };
        let value = words.first().map(|first| match setting.takes {
            Takes::Nothing => true.into(),
            Takes::Words(_) => words.iter().map(word).collect::<Array>().into(),
            _ => first
                .parse::<i64>()
                .map_or_else(|_| first.into(), Value::from),
        });
        put(table, setting.name, value);
    }
}

/// One input to a line. Each keeps the comments above it, and the one at the end of its line.
fn input_list(set: &LinkSet, old: Option<&Array>, base: &Path) -> Array {
    let old_values: Vec<&Value> = old.into_iter().flatten().collect();
    let prefix_of = |value: &&Value| {
        value
            .decor()
            .prefix()
            .and_then(|prefix| prefix.as_str())
            .unwrap_or_default()
            .to_owned()
    };
    let mut gaps: Vec<String> = old_values.iter().map(prefix_of).collect();
    let last_suffix = old_values
        .last()
        .and_then(|value| value.decor().suffix()?.as_str())
        .unwrap_or_default();
    gaps.push(
        last_suffix.to_owned()
            + old
                .and_then(|list| list.trailing().as_str())
                .unwrap_or_default(),
    );
    // A gap is the end of one line, and then the lines above the next value.
    let halves = |gap: usize| {
        gaps[gap].split_once('\n').map_or(("", ""), |(end, above)| {
            (end.trim_end(), above.trim_end_matches([' ', '\t']))
        })
    };

    let mut list = Array::new();
    let mut line_end = halves(0).0;
    for input in &set.inputs {
        let place = old_values
            .iter()
            .position(|value| input_path(value).is_some_and(|path| base.join(path) == input.path));
        let above = place.map_or("", |place| halves(place).1);
        list.push_formatted(
            input_value(input, base).decorated(format!("{line_end}\n{above}    "), ""),
        );
        line_end = place.map_or("", |place| halves(place + 1).0);
    }
    list.set_trailing_comma(true);
    list.set_trailing(format!("{line_end}\n{}", halves(gaps.len() - 1).1));
    list
}

fn input_value(input: &Input, base: &Path) -> Value {
    let path = relative(&input.path, base);
    let mut table = InlineTable::from_iter([("path", &path)]);
    put(
        &mut table,
        "enabled",
        (!input.enabled).then(|| false.into()),
    );
    put(
        &mut table,
        "only-needed",
        input.only_needed.then(|| true.into()),
    );
    put_options(&mut table, &input.options, &Options::default(), base);
    if table.len() == 1 {
        path.into()
    } else {
        table.into()
    }
}

fn relative(path: &Path, base: &Path) -> String {
    // Folders are resolved, so that `..` means what the file system means by it.
    let real = |folder: &Path| Path::new(".").join(folder).canonicalize().ok();
    let resolved = || {
        let target: PathBuf = real(path.parent()?)?.join(path.file_name()?);
        pathdiff::diff_paths(target, real(base)?)
    };
    let found = path
        .strip_prefix(base)
        .ok()
        .filter(|rest| rest.is_relative())
        .map(Path::to_owned)
        .or_else(resolved);
    let found = found
        .or_else(|| std::path::absolute(path).ok())
        .unwrap_or_else(|| path.to_owned());
    if found.as_os_str().is_empty() {
        ".".to_owned()
    } else {
        found.display().to_string()
    }
}
