//! The text that the typed command has printed.

use std::sync::{Arc, LazyLock};

use regex::Regex;

/// Only this much of the end of the output is kept.
const MAX_BYTES: usize = 1 << 20;

/// Matches a terminal's colour codes and links, and the text that a carriage return overwrites.
static INVISIBLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(\x07|\x1b\\)|(?m)^.*\r")
        .expect("the pattern is valid")
});

#[derive(Default)]
pub(super) struct CommandOutput {
    bytes: Vec<u8>,
    is_cut: bool,
    text: Arc<String>,
}

impl CommandOutput {
    pub fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        if let Some(excess @ 1..) = self.bytes.len().checked_sub(MAX_BYTES) {
            let line_end = memchr::memchr(b'\n', &self.bytes[excess..]);
            self.bytes.drain(..excess + line_end.map_or(0, |at| at + 1));
            self.is_cut = true;
        }
        let text = String::from_utf8_lossy(&self.bytes).replace("\r\n", "\n");
        let mut text = INVISIBLE.replace_all(text.trim_end(), "").into_owned();
        if self.is_cut {
            text.insert_str(0, "[earlier output is left out]\n");
        }
        self.text = Arc::new(text);
    }

    pub fn text(&self) -> &Arc<String> {
        &self.text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colours_and_overwritten_progress_are_left_out() {
        let mut output = CommandOutput::default();
        output.push(b"[1/2] a\r[2/2] \x1b[01;3");
        output.push(b"1mb\x1b[m\x1b[K\r\ndone\n");
        assert_eq!(**output.text(), "[2/2] b\ndone");
    }

    #[test]
    fn only_the_end_of_a_long_output_is_kept() {
        let mut output = CommandOutput::default();
        output.push(("line\n".repeat(MAX_BYTES / 4) + "last").as_bytes());
        let text = output.text();
        assert!(text.starts_with("[earlier output is left out]\nline\n") && text.ends_with("last"));
        assert!(text.len() < MAX_BYTES + 100);
    }
}
