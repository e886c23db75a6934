//! Reads the inputs and the assigned names of a linker script, such as `libc.so`.

use super::command::{InputMode, LineItem};

#[derive(Default)]
pub(super) struct LinkerScript {
    pub items: Vec<LineItem>,
    pub library_folders: Vec<String>,
    pub assigned_names: Vec<String>,
}

impl LinkerScript {
    /// Returns `None` for text that has no command of a linker script.
    pub fn parse(text: &str, mode: InputMode) -> Option<Self> {
        let tokens = tokenize(text);
        let mut script = Self::default();
        let mut has_command = tokens.is_empty();
        // Each open parenthesis is listed by the word before it.
        let mut open: Vec<&str> = Vec::new();
        for (index, &token) in tokens.iter().enumerate() {
            let previous = index.checked_sub(1).map_or("", |before| tokens[before]);
            match (token, open.last().copied()) {
                ("(", _) => {
                    open.push(previous);
                    has_command |= matches!(previous, "INPUT" | "GROUP" | "OUTPUT_FORMAT");
                    if previous == "GROUP" {
                        script.items.push(LineItem::GroupStart);
                    }
                }
                (")", command) => {
                    open.pop();
                    if command == Some("GROUP") {
                        script.items.push(LineItem::GroupEnd);
                    }
                }
                ("=", _) => {
                    has_command = true;
                    script.assigned_names.push(previous.to_owned());
                }
                ("SECTIONS" | "VERSION", None) => has_command = true,
                ("AS_NEEDED", _) => {}
                (_, Some("SEARCH_DIR")) => script.library_folders.push(token.to_owned()),
                (_, Some(command @ ("INPUT" | "GROUP" | "AS_NEEDED"))) => {
                    let mut mode = mode;
                    mode.is_as_needed |= command == "AS_NEEDED";
                    script.items.push(match token.strip_prefix("-l") {
                        Some(name) => LineItem::Library(name.to_owned(), mode),
                        None => LineItem::File(token.to_owned(), mode),
                    });
                }
                _ => {}
            }
        }
        has_command.then_some(script)
    }
}

fn tokenize(mut text: &str) -> Vec<&str> {
    let is_separator = |letter: char| letter.is_whitespace() || ",;{}".contains(letter);
    let mut tokens = Vec::new();
    loop {
        text = text.trim_start_matches(is_separator);
        if text.is_empty() {
            return tokens;
        } else if let Some(comment) = text.strip_prefix("/*") {
            text = comment.split_once("*/").map_or("", |(_, rest)| rest);
        } else if let Some(quoted) = text.strip_prefix('"') {
            let (token, rest) = quoted.split_once('"').unwrap_or((quoted, ""));
            tokens.push(token);
            text = rest;
        } else {
            let end = text.find(|letter| is_separator(letter) || "()=".contains(letter));
            let (token, rest) = text.split_at(end.unwrap_or(text.len()).max(1));
            tokens.push(token);
            text = rest;
        }
    }
}
