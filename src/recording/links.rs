//! A recorded linker's words as the settings of a link set.

use crate::model::options::{LINKER_OPTIONS, Takes};
use crate::project::nvcc::harmless;
use crate::project::{LinkSet, Tool};

/// Puts what it can into `set`, and returns the rest.
pub(super) fn apply(tool: Tool, words: &[String], set: &mut LinkSet) -> Vec<String> {
    let (mut words, mut left_out) = (words.iter().map(|word| word.trim()), Vec::new());
    set.lto = Some(false);
    while let Some(word) = words.next() {
        let (name, value) = word
            .trim_start_matches('-')
            .split_once('=')
            .unwrap_or((word.trim_start_matches('-'), ""));
        match name {
            "arch" if value.is_empty() => {
                set.arch = words.next().and_then(|value| value.parse().ok())
            }
            "arch" => set.arch = value.parse().ok(),
            "lto" | "dlto" => set.lto = Some(true),
            // The kind of the program's output tells the first, and the second is always passed.
            "ptx" | "no-cache" => {}
            // The rest of nvlink's words name files, or are for the host.
            _ if add_option(word, set).is_some() || tool == Tool::Nvlink => {}
            _ => left_out.push(word.to_owned()),
        }
    }
    left_out
}

fn add_option(word: &str, set: &mut LinkSet) -> Option<()> {
    let fitting = LINKER_OPTIONS.iter().filter(|option| {
        if option.takes == Takes::Nothing {
            word == option.flag
        } else {
            word.starts_with(option.flag)
        }
    });
    let option = fitting.max_by_key(|option| option.flag.len())?;
    let value = if option.takes == Takes::Nothing {
        "true"
    } else {
        &word[option.flag.len()..]
    };
    if option.name == "Xptxas" {
        harmless::check_assembler_option(value).ok()?;
    }
    set.options
        .add(LINKER_OPTIONS.iter(), option.name, value)
        .ok()
}
