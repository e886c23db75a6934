//! Finding the device links in a CMake build folder. `compile_commands.json` has none of them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::store;

static NINJA_DOLLAR: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$(?:\{([\w.-]+)\}|([\w-]+)|(.))").expect("the pattern is valid")
});

pub(crate) struct DeviceLink {
    pub target: String,
    /// Where the command runs.
    pub folder: PathBuf,
    pub words: Vec<String>,
}

pub(super) fn device_links(folder: &Path) -> Vec<DeviceLink> {
    if folder.join("build.ninja").is_file() {
        let files = ["CMakeFiles/rules.ninja", "build.ninja"].map(|name| read(&folder.join(name)));
        in_ninja(&files.join("\n"), folder)
    } else {
        from_make(folder)
    }
}

fn read(path: &Path) -> String {
    store::read_text(path).unwrap_or_default().replace('\r', "")
}

/// `CMakeFiles/app.dir/anything` belongs to the target `app`.
fn target_of(path: &Path) -> Option<String> {
    let folder = path.ancestors().find(|folder| {
        folder
            .extension()
            .is_some_and(|extension| extension == "dir")
    })?;
    Some(folder.file_stem()?.to_string_lossy().into_owned())
}

fn from_make(folder: &Path) -> Vec<DeviceLink> {
    let files = walkdir::WalkDir::new(folder)
        .sort_by_file_name()
        .into_iter()
        .flatten();
    let links = files
        .filter(|file| file.file_name() == "dlink.txt")
        .filter_map(|file| {
            Some(DeviceLink {
                target: target_of(file.path())?,
                folder: file.path().ancestors().nth(3)?.to_owned(),
                words: shlex::split(
                    read(file.path())
                        .lines()
                        .find(|line| line.contains("-dlink"))?,
                )?,
            })
        });
    links.collect()
}

/// A `rule` or `build` line, and the variables indented under it.
struct Block<'a> {
    head: &'a str,
    variables: HashMap<&'a str, &'a str>,
}

fn blocks(text: &str) -> Vec<Block<'_>> {
    let mut blocks: Vec<Block> = Vec::new();
    for line in text.lines() {
        match (
            line.strip_prefix("  ")
                .and_then(|line| line.split_once(" = ")),
            blocks.last_mut(),
        ) {
            (Some((name, value)), Some(block)) => drop(block.variables.insert(name, value)),
            _ => blocks.push(Block {
                head: line,
                variables: HashMap::new(),
            }),
        }
    }
    blocks
}

/// Reading Ninja's files needs no `ninja`, which would have to be found and trusted.
pub(crate) fn in_ninja(text: &str, folder: &Path) -> Vec<DeviceLink> {
    let text = text.replace("$\n", "");
    let blocks = blocks(&text);
    let link_of = |build: &Block| {
        // An escaped space is set aside while the line is split at the others.
        let head = build.head.strip_prefix("build ")?.replace("$ ", "\0");
        let (outputs, rest) = head
            .split_once(": ")
            .filter(|(_, rest)| rest.contains("DEVICE_LINKER"))?;
        let mut words = rest
            .split(' ')
            .take_while(|word| !word.starts_with('|'))
            .map(|word| expand(word, &|_| String::new()).replace('\0', " "));
        let rule_head = format!("rule {}", words.next()?);
        let rule = blocks.iter().find(|block| block.head == rule_head)?;
        let inputs = shlex::try_join(words.collect::<Vec<_>>().iter().map(String::as_str)).ok()?;
        let variable = |name: &str| match name {
            "in" | "in_newline" => inputs.clone(),
            "out" => "out.o".to_owned(),
            _ => expand(build.variables.get(name).unwrap_or(&""), &|_| String::new()),
        };
        // Ninja deletes a response file after use, so its content goes where it is named.
        let content = rule
            .variables
            .get("rspfile_content")
            .copied()
            .unwrap_or_default();
        let command = rule
            .variables
            .get("command")?
            .replace("--options-file $RSP_FILE", content)
            .replace("@$RSP_FILE", content);
        Some(DeviceLink {
            target: target_of(Path::new(&outputs.replace('\0', " ")))?,
            folder: folder.to_owned(),
            words: shlex::split(&expand(&command, &variable))?,
        })
    };
    blocks.iter().filter_map(link_of).collect()
}

fn expand(text: &str, variable: &dyn Fn(&str) -> String) -> String {
    let replace = |found: &Captures| match found.get(1).or(found.get(2)) {
        Some(name) => variable(name.as_str()),
        None => found[3].to_owned(),
    };
    NINJA_DOLLAR.replace_all(text, replace).into_owned()
}
