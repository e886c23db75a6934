//! Saves a link set by editing its file, so that comments and unchanged values stay as written.

use std::collections::HashMap;
use std::io;
use std::path::Path;

use toml_edit::{Array, DocumentMut, InlineTable, Item, RawString, TableLike, Value};

use super::{SetFileError, VERSION, folder_of, input_path, parse, recorded};
use crate::model::options::{OptionValueKind, ToolOption};
use crate::model::{Backend, OptionValues};
use crate::platform::{self, RealPath};
use crate::project::{LinkSet, SetInput, nvcc::harmless};
use crate::store::{self, SaveError};

pub(crate) fn save(set: &LinkSet, path: &Path) -> Result<(), SaveError> {
    let refusal = |why| SaveError::at(path)(io::Error::other(why));
    let set = &set.portable().map_err(refusal)?;
    for value in set.options.values("Xptxas") {
        harmless::check_assembler_option(value).map_err(refusal)?;
    }
    store::update(path, |old| {
        let why = "it is not a valid link set, and its content would be lost";
        let new = edit(old, set, &folder_of(path)).map_err(|_| io::Error::other(why))?;
        if old.contains("\r\n") {
            return Ok(new.lines().flat_map(|line| [line, "\r\n"]).collect());
        }
        Ok(new)
    })
}

/// Returns `old_text` edited to hold `set`. Paths are written relative to `base`.
pub(crate) fn edit(old_text: &str, set: &LinkSet, base: &Path) -> Result<String, SetFileError> {
    let old = match old_text.trim() {
        "" => LinkSet::default(),
        _ => parse(old_text, base)?,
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
    if set.nvlink_rules != old.nvlink_rules {
        put(root, "nvlink-rules", set.nvlink_rules.then(|| true.into()));
    }
    if set.inputs != old.inputs || !root.contains_key("inputs") {
        let list = input_list(set, root.get("inputs").and_then(Item::as_array), base);
        put(root, "inputs", Some(list.into()));
    }
    if set.options != old.options {
        let options = root.entry("options").or_insert_with(toml_edit::table);
        if let Some(table) = options.as_table_like_mut() {
            put_options(table, &set.options, &old.options, base);
        }
    }
    match &set.recorded {
        _ if set.recorded == old.recorded => {}
        Some(job) => {
            root["recorded"] = recorded::job_table(job, &|path| relative(path, base)).into()
        }
        None => drop(root.remove("recorded")),
    }
    Ok(document.to_string())
}

/// Sets or removes a key. The comments around a replaced value are kept.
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

fn put_options(table: &mut dyn TableLike, new: &OptionValues, old: &OptionValues, base: &Path) {
    for setting in ToolOption::all() {
        let words = new.values(setting.name);
        if words == old.values(setting.name) {
            continue;
        }
        let value = words.first().map(|first| match setting.takes {
            OptionValueKind::Nothing => true.into(),
            OptionValueKind::List(_) if setting.name == "include" => words
                .iter()
                .map(|path| relative(path.as_ref(), base))
                .collect(),
            OptionValueKind::List(_) => words.iter().collect(),
            _ => first.parse::<i64>().map_or(first.into(), Value::from),
        });
        put(table, setting.name, value);
    }
}

/// Formats one input per line. Each keeps the comments above it and at the end of its line.
fn input_list(set: &LinkSet, old: Option<&Array>, base: &Path) -> Array {
    let old_values: Vec<&Value> = old.into_iter().flatten().collect();
    let text_of =
        |raw: Option<&RawString>| raw.and_then(RawString::as_str).unwrap_or("").to_owned();
    let prefixes = old_values.iter().map(|value| value.decor().prefix());
    let mut gaps: Vec<String> = prefixes.map(text_of).collect();
    let last_suffix = old_values.last().and_then(|value| value.decor().suffix());
    gaps.push(text_of(last_suffix) + &text_of(old.map(Array::trailing)));
    // The gap between two values holds the end of one line and the lines above the next value.
    let halves = |gap: usize| {
        gaps[gap].split_once('\n').map_or(("", ""), |(end, above)| {
            (end.trim_end(), above.trim_end_matches([' ', '\t']))
        })
    };

    let mut old_places = HashMap::new();
    for (place, value) in old_values.iter().enumerate() {
        if let Some(path) = input_path(value) {
            old_places.entry(base.join(path)).or_insert(place);
        }
    }
    let mut list = Array::new();
    let mut line_end = halves(0).0;
    for input in &set.inputs {
        let place = old_places.get(&input.path).copied();
        let above = place.map_or("", |place| halves(place).1);
        let prefix = format!("{line_end}\n{above}    ");
        list.push_formatted(input_value(input, base).decorated(prefix, ""));
        line_end = place.map_or("", |place| halves(place + 1).0);
    }
    list.set_trailing_comma(true);
    list.set_trailing(format!("{line_end}\n{}", halves(gaps.len() - 1).1));
    list
}

fn input_value(input: &SetInput, base: &Path) -> Value {
    let path = relative(&input.path, base);
    let mut table = InlineTable::from_iter([("path", &path)]);
    if let Some(name) = &input.name {
        table.insert("name", name.into());
    }
    if !input.enabled {
        table.insert("enabled", false.into());
    }
    if input.only_needed {
        table.insert("only-needed", true.into());
    }
    put_options(&mut table, &input.options, &OptionValues::default(), base);
    if let Some(command) = &input.command
        && let Some(source) = command.recorded()
    {
        let recorded = recorded::source_table(command, source, &|path| relative(path, base));
        table.insert("recorded", recorded.into());
    } else if let Some(command) = &input.command {
        let words = command.nvcc_arguments(|path| relative(&command.directory.join(path), base));
        table.insert("nvcc", words.iter().collect());
    }
    if table.len() == 1 {
        path.into()
    } else {
        table.into()
    }
}

fn relative(path: &Path, base: &Path) -> String {
    // Folders are resolved first, so that `..` is correct even through symbolic links.
    let real = |folder: &Path| Path::new(".").join(folder).real_path().ok();
    let resolved = || {
        let target = real(path.parent()?)?.join(path.file_name()?);
        pathdiff::diff_paths(target, real(base)?)
    };
    let found = match path.strip_prefix(base) {
        Ok(rest) if rest.is_relative() => rest.to_owned(),
        _ => resolved().unwrap_or_else(|| std::path::absolute(path).unwrap_or(path.to_owned())),
    };
    if found.as_os_str().is_empty() {
        ".".to_owned()
    } else {
        platform::portable_path(&found)
    }
}
